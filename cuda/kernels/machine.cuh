#pragma once

// Runs one program on one tile. All lanes of a warp follow the same instructions, so dispatch never
// diverges, and is paid once for a whole pack of rows.
//
// Size matters as much as speed here. A multiprocessor caches 32 KiB of machine code, 2,048 instructions,
// and runs at a quarter of its speed once the code in use reaches 40 KiB. So handlers share their parts.

#include "core/tape/instruction.hpp"
#include "cuda/kernels/operators.cuh"
#include "cuda/kernels/registers.cuh"

namespace gptape::cuda {

template <AnyPack P>
class Machine : Registers<P> {
 public:
  using T = typename P::Value;

  // `tile` and `spills` point to this thread's first value.
  GPTAPE_DEVICE Machine(const T* tile, T* spills) : tile_(tile), spills_(spills) {}

  GPTAPE_DEVICE P run(const Instruction<T>* first) {
    Registers<P>::template forget<kAccumulator>();
    Registers<P>::template forget<kSlot0>();
    at_ = first - 1;
    for (;;) {
      fetch();
      run_common_instructions();
      if (current_.handler() == kEnd) return get<kAccumulator>();
      run_other_instruction();
    }
  }

 private:
  using Slot1 = Stash<P, Shelf::kSlot1>;

  // A loop of its own keeps this code in one piece. Scattered pieces would compete for the same cache sets.
  GPTAPE_DEVICE void run_common_instructions() {
    for (;;) {
      // An instruction that starts a subtree lies past the jump table, whose range check thus finds it.
      // clang-format off
      switch (current_.head % 256) {
#define GPTAPE_OPERANDS(X, op, reversed) \
        X(op, kColumn, reversed) X(op, kConstant, reversed) X(op, kSlot0, reversed) X(op, kSlot1, reversed)
// A short operator is copied into each of its handlers. Exact division is long, and follows the switch.
#define GPTAPE_SHORT(op, source, reversed)                                \
        case handler_of(op, Operand::source, reversed):                   \
          run_short<op, reversed>(operand<Operand::source>());            \
          continue;
#define GPTAPE_DIVISION(op, source, reversed)                             \
        case handler_of(op, Operand::source, reversed):                   \
          if constexpr (P::kIsFast) {                                     \
            run_short<op, reversed>(operand<Operand::source>());          \
            continue;                                                     \
          }                                                               \
          put_in_place<Operand::source, reversed>();                      \
          break;
        GPTAPE_OPERANDS(GPTAPE_SHORT, Op::kAdd, false)
        GPTAPE_OPERANDS(GPTAPE_SHORT, Op::kMul, false)
        GPTAPE_OPERANDS(GPTAPE_SHORT, Op::kSub, false)
        GPTAPE_OPERANDS(GPTAPE_SHORT, Op::kSub, true)
        GPTAPE_OPERANDS(GPTAPE_DIVISION, Op::kDiv, false)
        GPTAPE_OPERANDS(GPTAPE_DIVISION, Op::kDiv, true)
#undef GPTAPE_DIVISION
#undef GPTAPE_SHORT
        // clang-format on
        case kUnary:
          if (!run_common_function()) return;
          continue;
        default:
          if (current_.start() == Start::kNone) return;
          start_subtree();
          continue;
      }
      fetch();
      set<kAccumulator>(apply<Op::kDiv>(get<kAccumulator>(), get<kRight>()));
    }
  }

  GPTAPE_DEVICE bool run_common_function() {
    const Op op = current_.op();
    if (op == Op::kSin || op == Op::kCos) {
      run_common([=](const auto& a) { return sine(a, op == Op::kCos); });
    } else if (op == Op::kExp) {
      run_common([](const auto& a) { return exp(a); });
    } else if (op == Op::kLog || op == Op::kLogAbs) {
      if (op == Op::kLogAbs) set<kAccumulator>(abs(get<kAccumulator>()));
      run_common([](const auto& a) { return log(a); });
    } else {
      return false;
    }
    return true;
  }

  template <class Function>
  GPTAPE_DEVICE void run_common(Function function) {
    fetch();
    constexpr int kRows = P::kIsFast ? P::kSize : P::kSize / 2;
    set<kAccumulator>(in_loop<kRows>(function, get<kAccumulator>()));
  }

  static constexpr bool is_common(Op op) {
    return op <= Op::kDiv || op == Op::kSin || op == Op::kCos || op == Op::kExp || op == Op::kLog || op == Op::kLogAbs;
  }

  GPTAPE_DEVICE void run_other_instruction() {
    switch (current_.handler()) {
#define GPTAPE_GENERAL(op, source, reversed) \
  case handler_of(op, Operand::source, reversed): put_in_place<Operand::source, reversed>(); break;
      GPTAPE_OPERANDS(GPTAPE_GENERAL, Op::kSet, false)
      GPTAPE_OPERANDS(GPTAPE_GENERAL, Op::kSet, true)
#undef GPTAPE_GENERAL
#undef GPTAPE_OPERANDS
      case kSpill: return store(column_at(spills_, current_.payload()), get<kAccumulator>());
      case kReload: return set<kSlot0>(load<P, false>(column_at(spills_, current_.payload())));
      default: return run_any<1>(current_.op());
    }
    run_any<2>(current_.op());
  }

  template <Register kRegister>
  static GPTAPE_DEVICE P get() {
    return Registers<P>::template get<kRegister>();
  }

  template <Register kRegister>
  static GPTAPE_DEVICE void set(const P& pack) {
    Registers<P>::template set<kRegister>(pack);
  }

  // Each handler fetches for itself, once it has used the old instruction, so no register is copied. A
  // double constant is left behind: the path from the L1 cache to the registers is the busiest there is.
  GPTAPE_DEVICE void fetch() {
    const uint2 words = __ldg(reinterpret_cast<const uint2*>(++at_));
    current_ = {words.x, {words.y}};
  }

  GPTAPE_DEVICE void start_subtree() {
    // The barriers cost nothing, but keep the saves from being predicated, when every start would pay for
    // both.
    if (current_.start() == Start::kSaveToSlot0) {
      set<kSlot0>(get<kAccumulator>());
      __syncwarp();
    } else if (current_.start() == Start::kSaveToSlot1) {
      Slot1::put(get<kAccumulator>());
      __syncwarp();
    }
    set<kAccumulator>(load<P>(column_at(tile_, current_.start_column())));
    current_.head &= ~Instruction<T>::kStartMask;
  }

  template <Operand kOperand>
  GPTAPE_DEVICE P operand() const {
    if constexpr (kOperand == Operand::kColumn) {
      return load<P>(column_at(tile_, current_.payload()));
    } else if constexpr (kOperand == Operand::kSlot0) {
      return get<kSlot0>();
    } else if constexpr (kOperand == Operand::kSlot1) {
      return Slot1::take();
    } else if constexpr (sizeof(T) == 4) {
      return P(__uint_as_float(current_.payload()));
    } else {
      return P(__ldg(reinterpret_cast<const double*>(&at_->words[Instruction<T>::kConstantWord])));
    }
  }

  // The left operand goes in the accumulator, and the right one in kRight.
  template <Operand kOperand, bool kIsReversed>
  GPTAPE_DEVICE void put_in_place() {
    if constexpr (kIsReversed) set<kRight>(get<kAccumulator>());
    set<kIsReversed ? kAccumulator : kRight>(operand<kOperand>());
  }

  template <Op kOp, bool kIsReversed>
  GPTAPE_DEVICE void run_short(const P& other) {
    fetch();
    const P own = get<kAccumulator>();
    set<kAccumulator>(kIsReversed ? apply<kOp>(other, own) : apply<kOp>(own, other));
  }

  template <int kArity>
  static GPTAPE_DEVICE void run_any(Op op) {
    switch (op) {
#define GPTAPE_CASE(enumerator, name, arity, ...)                                               \
  case Op::enumerator:                                                                          \
    if constexpr (arity == kArity && !is_common(Op::enumerator)) run_in_loop<Op::enumerator>(); \
    break;
      GPTAPE_OPERATORS(GPTAPE_CASE)
#undef GPTAPE_CASE
      default: break;
    }
  }

  // The costlier an operator, the fewer rows its code is repeated for. That also keeps its demand for registers
  // from pushing the common instructions' values out to memory.
  static constexpr int rows_at_once(Op op) {
    const int cost = info(op).cost;
    return cost < 8 ? P::kSize : cost < 25 ? P::kSize / 4 : cost < 50 ? P::kSize / 8 : 1;
  }

  template <Op kOp>
  static GPTAPE_DEVICE void run_in_loop() {
    constexpr int kRows = rows_at_once(kOp);
    const auto function = [](const auto& a, const auto& b) { return apply<kOp>(a, b); };
    set<kAccumulator>(in_loop<kRows>(function, get<kAccumulator>(), info(kOp).arity == 1 ? P(0) : get<kRight>()));
  }

  const T* tile_;
  T* spills_;
  const Instruction<T>* at_;
  Instruction<float> current_;  // The first eight bytes are alike in both types.
};

}  // namespace gptape::cuda
