#pragma once

#include "core/fitting/derivatives.hpp"
#include "cuda/kernels/operators.cuh"
#include "cuda/kernels/sheet.cuh"

namespace gptape::cuda {

// A value and its factor, in columns of doubles.
template <class T>
inline constexpr unsigned kColumnsPerWaitingValue = 2 * sizeof(T) / sizeof(double);

// The machine for differentiate(), on a lane's rows of one pass. Its stack follows the matrix on the sheet.
template <class T>
class DualMachine {
 public:
  // `data` points to the lane's first value of column 0.
  GPTAPE_DEVICE DualMachine(const T* data, const Sheet& sheet, unsigned matrix_columns)
      : data_(data), sheet_(sheet), stack_(matrix_columns) {}

  template <Side kSide>
  GPTAPE_DEVICE void load(unsigned column) {
    side<kSide>().value = read(column);
  }

  template <Side kSide>
  GPTAPE_DEVICE void fill(T value) {
    side<kSide>() = {P(value), P(1)};
  }

  GPTAPE_DEVICE void push(unsigned depth) { sheet_.write(stack_ + depth * kColumnsPerWaitingValue<T>, left_); }
  GPTAPE_DEVICE void pop(unsigned depth) { right_ = sheet_.read<Dual>(stack_ + depth * kColumnsPerWaitingValue<T>); }
  GPTAPE_DEVICE void swap() { std::swap(left_, right_); }
  GPTAPE_DEVICE void take_right_factor() { left_.factor = right_.factor; }

  GPTAPE_DEVICE void apply(Op op, bool by_left, bool by_right) {
    switch (op) {
#define GPTAPE_CASE(enumerator, name, arity, ...)                              \
  case Op::enumerator:                                                         \
    if constexpr (arity < 3) apply_to_rows<Op::enumerator>(by_left, by_right); \
    break;
      GPTAPE_OPERATORS(GPTAPE_CASE)
#undef GPTAPE_CASE
      default: __builtin_unreachable();
    }
  }

  GPTAPE_DEVICE void settle(unsigned left_first, unsigned left_uses, unsigned right_first, unsigned right_uses) {
    const auto as_it_is = [](unsigned /*use*/, const Sheet::Rows& rows) { return rows; };
    multiply(left_first, left_uses, widened(left_.factor), as_it_is);
    multiply(right_first, right_uses, widened(right_.factor), as_it_is);
    left_.factor = P(1);
  }

  GPTAPE_DEVICE void finish_columns(unsigned uses, double* edge_flags, unsigned target_column,
                                    const Sheet::Rows& root_weights, const FitLine& line, bool scales) {
    multiply(0, uses, root_weights * widened(left_.factor), [&](unsigned use, const Sheet::Rows& rows) {
      if (all_rows([&](double x) { return is_usable(x) || !sheet_.has_own_rows(); }, rows)) return rows;
      if (threadIdx.x == 0) __stcg(edge_flags + use, 1.0);
      return map([](double x) { return is_usable(x) ? x : 0; }, rows);
    });
    const P target = read(target_column);
    Sheet::Rows centred, residuals;
#pragma unroll
    for (int row = 0; row < P::kSize; ++row) {
      const RowTerms terms(left_.value[row], target[row], root_weights[row], line);
      centred[row] = terms.prediction;
      residuals[row] = terms.residual;
    }
    if (scales) {
      sheet_.write(uses, centred);
      sheet_.write(uses + 1, root_weights);
    }
    sheet_.write(stack_ - 1, residuals);
  }

 private:
  using P = Pack<T, Math::kAccurate, Sheet::kRowsPerLane>;

  struct Dual {
    P value;
    P factor;
  };

  template <Side kSide>
  GPTAPE_DEVICE Dual& side() {
    return kSide == Side::kLeft ? left_ : right_;
  }

  GPTAPE_DEVICE P read(unsigned column) const { return cuda::load<P, true, 1>(column_at(data_, column)); }

  static GPTAPE_DEVICE Sheet::Rows widened(const P& pack) {
    return map([](T x) { return double{x}; }, pack);
  }

  GPTAPE_DEVICE void multiply(unsigned first, unsigned uses, const Sheet::Rows& factor, const auto& finish) const {
    const auto write = [&](unsigned column, const Sheet::Rows& rows) { sheet_.write(column, finish(column, rows)); };
    if (is_unwritten(uses)) return write(first, factor);
#pragma unroll 1
    for (unsigned column = first; column < first + uses; ++column) write(column, sheet_.read(column) * factor);
  }

  // Costly operators take one row at a time, which keeps their code short and their registers few.
  template <Op kOp>
  GPTAPE_DEVICE void apply_to_rows(bool by_left, bool by_right) {
    constexpr bool kIsBinary = info(kOp).arity == 2;
    constexpr int kRows = info(kOp).cost < 20 ? P::kSize : 1;
    const P a = left_.value;
    const P b = kIsBinary ? right_.value : a;
    const P r = in_loop<kRows>([](const auto&... operands) { return cuda::apply<kOp>(operands...); }, a, b);
    const auto partial = [&]<bool kByB>() {
      return in_loop<kRows>([](const auto&... values) { return derivative<kOp, kByB>(values...); }, a, b, r);
    };
    if (by_left) left_.factor = left_.factor * partial.template operator()<false>();
    if (kIsBinary && by_right) right_.factor = right_.factor * partial.template operator()<true>();
    left_.value = r;
  }

  const T* data_;
  const Sheet& sheet_;
  unsigned stack_;
  Dual left_{};
  Dual right_{};
};

}  // namespace gptape::cuda
