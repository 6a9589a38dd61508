#include "core/cpu/linearizer.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "core/fitting/derivatives.hpp"
#include "core/host_array.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/linearizer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace gptape::cpu::HWY_NAMESPACE {

template <class T>
using PassRows = std::array<T, kPassRows>;

// The machine for differentiate(), on one pass of rows at a time.
template <class T>
class Linearizer {
 public:
  explicit Linearizer(const Linearization<T>& job) : job_(job), columns_(job.trials.columns(job.trials.most_uses)) {
    for (std::size_t index = 0; index < values_.size(); ++index) values_[index] = &buffers_[index];
  }

  void run(std::size_t chunk, std::size_t number) {
    const Search& search = job_.trials.searches[number];
    if (search.is_done) return;
    const Trial& trial = job_.trials.list[number];
    const unsigned columns = job_.trials.columns(trial.uses);
    double* sums = job_.trials.sums + chunk * job_.sums_stride + trial.sums;
    std::fill_n(sums, triangle(columns), 0);

    const std::size_t end = std::min((chunk + 1) * job_.chunk_rows, job_.rows);
    for (std::size_t row = chunk * job_.chunk_rows; row < end; row += kPassRows) {
      data_ = job_.tiles + place_of<T>(row, 0, job_.width);
      differentiate(job_.code + trial.code, job_.trials.tried_parameters(trial), *this);
      find_root_weights(number, row);
      finish_columns(trial.uses, job_.trials.edge_flags(trial), search.line);
      for (unsigned column = 0; column < columns; ++column) add_products(column, sums + triangle(column));
    }
  }

  template <Side kSide>
  void load(unsigned column) {
    side(kSide).rows = data_ + column * kTileRows<T>;
  }

  template <Side kSide>
  void fill(T value) {
    Value& filled = side(kSide);
    set_all(filled.own_rows, value);
    set_all(filled.factor, 1);
    filled.rows = filled.own_rows.data();
  }

  void push(unsigned depth) { std::swap(values_[0], values_[2 + depth]); }
  void pop(unsigned depth) { std::swap(values_[1], values_[2 + depth]); }
  void swap() { std::swap(values_[0], values_[1]); }

  void take_right_factor() {
    for (std::size_t at = 0; at < kPassRows; at += V::kCount) {
      hn::Store(hn::Load(Tag(), &side(Side::kRight).factor[at]), Tag(), &side(Side::kLeft).factor[at]);
    }
  }

  void apply(Op op, bool by_left, bool by_right) {
    switch (op) {
#define GPTAPE_CASE(enumerator, name, arity, ...)                              \
  case Op::enumerator:                                                         \
    if constexpr (arity < 3) apply_to_rows<Op::enumerator>(by_left, by_right); \
    break;
      GPTAPE_OPERATORS(GPTAPE_CASE)
#undef GPTAPE_CASE
      default: break;
    }
  }

  void settle(unsigned left_first, unsigned left_uses, unsigned right_first, unsigned right_uses) {
    multiply(left_first, left_uses, side(Side::kLeft).factor);
    multiply(right_first, right_uses, side(Side::kRight).factor);
    set_all(side(Side::kLeft).factor, 1);
  }

 private:
  using V = Lanes<T>;
  using Tag = typename V::Tag;

  struct Value {
    alignas(64) PassRows<T> own_rows;
    PassRows<T> factor;
    const T* rows;  // Its own, or a column's.
  };

  Value& side(Side which) { return *values_[static_cast<std::size_t>(which)]; }

  static void set_all(PassRows<T>& rows, T value) {
    for (std::size_t at = 0; at < kPassRows; at += V::kCount) hn::Store(V(value).vector, Tag(), &rows[at]);
  }

  template <Op kOp>
  HWY_NOINLINE void apply_to_rows(bool by_left, bool by_right) {
    constexpr bool kIsBinary = info(kOp).arity == 2;
    Value& left = side(Side::kLeft);
    Value& right = side(kIsBinary ? Side::kRight : Side::kLeft);
    const T* as = std::exchange(left.rows, left.own_rows.data());
    const T* bs = kIsBinary ? right.rows : as;
    for (std::size_t at = 0; at < kPassRows; at += V::kCount) {
      const V a = hn::Load(Tag(), as + at);
      const V b = hn::Load(Tag(), bs + at);
      const V r = HWY_NAMESPACE::apply<kOp>(a, b);
      hn::Store(r.vector, Tag(), &left.own_rows[at]);
      if (by_left) multiply(&left.factor[at], derivative<kOp, false>(a, b, r));
      if (kIsBinary && by_right) multiply(&right.factor[at], derivative<kOp, true>(a, b, r));
    }
  }

  static HWY_INLINE void multiply(T* place, V by) { hn::Store(hn::Load(Tag(), place) * by.vector, Tag(), place); }

  static HWY_INLINE double settled(double column, double factor, unsigned uses) {
    return is_unwritten(uses) ? factor : column * factor;
  }

  void multiply(unsigned first, unsigned uses, const PassRows<T>& factor) {
    for (PassRows<double>& column : std::span(columns_).subspan(first, uses)) {
#pragma omp simd
      for (std::size_t row = 0; row < kPassRows; ++row) column[row] = settled(column[row], factor[row], uses);
    }
  }

  void find_root_weights(std::size_t trial, std::size_t first_row) {
    const bool is_even = !job_.weighted && job_.masks == nullptr && first_row + kPassRows <= job_.rows;
    if (std::exchange(is_even_, is_even) && is_even) return;
    for (std::size_t row = 0; row < kPassRows; ++row) root_weights_[row] = root_weight(job_, trial, first_row + row);
  }

  static bool is_all_finite(const PassRows<double>& column) {
    const Lanes<double>::Tag tag;
    auto are_finite = hn::IsFinite(hn::Zero(tag));
    for (std::size_t at = 0; at < kPassRows; at += Lanes<double>::kCount) {
      are_finite = hn::And(are_finite, hn::IsFinite(hn::Load(tag, &column[at])));
    }
    return hn::AllTrue(tag, are_finite);
  }

  void finish_columns(unsigned uses, double* edge_flags, const FitLine line) {
    const Value& result = side(Side::kLeft);
    for (unsigned use = 0; use < uses; ++use) {
      PassRows<double>& column = columns_[use];
#pragma omp simd
      for (std::size_t row = 0; row < kPassRows; ++row) {
        column[row] = settled(column[row], root_weights_[row] * result.factor[row], uses);
      }
      if (is_all_finite(column)) continue;
      for (double& derivative : column) derivative = is_usable(derivative) ? derivative : 0;
      std::atomic_ref(edge_flags[use]).store(1, std::memory_order_relaxed);
    }

    // Without linear scaling, the residual takes the prediction's place.
    const T* predictions = result.rows;
    const T* target = data_ + job_.target_column * kTileRows<T>;
    double* centred = columns_[uses].data();
    double* residuals = columns_[job_.trials.columns(uses) - 1].data();
    if (job_.trials.scales()) columns_[uses + 1] = root_weights_;
#pragma omp simd
    for (std::size_t row = 0; row < kPassRows; ++row) {
      const RowTerms terms(predictions[row], target[row], root_weights_[row], line);
      centred[row] = terms.prediction;
      residuals[row] = terms.residual;
    }
  }

  // Of a column with itself and with each one before it.
  void add_products(unsigned column, double* sums) const {
    const Lanes<double>::Tag tag;
    constexpr std::size_t kLanes = Lanes<double>::kCount;
    for (unsigned other = 0; other <= column; ++other) {
      std::array<hn::Vec<Lanes<double>::Tag>, 4> chains{};
      for (std::size_t first = 0; first < kPassRows; first += chains.size() * kLanes) {
#pragma GCC unroll 4
        for (std::size_t chain = 0; chain < chains.size(); ++chain) {
          const std::size_t at = first + chain * kLanes;
          chains[chain] =
              hn::MulAdd(hn::Load(tag, &columns_[column][at]), hn::Load(tag, &columns_[other][at]), chains[chain]);
        }
      }
      sums[other] += hn::GetLane(hn::SumOfLanes(tag, (chains[0] + chains[1]) + (chains[2] + chains[3])));
    }
  }

  static constexpr std::size_t kValues = 2 + kSlots + kMaxSpills;

  alignas(64) PassRows<double> root_weights_;
  std::array<Value, kValues> buffers_;
  std::array<Value*, kValues> values_;  // Left, right, then the stack. They change places instead of being copied.
  const Linearization<T>& job_;
  HostArray<PassRows<double>> columns_;
  const T* data_ = nullptr;  // The pass's first value of column 0.
  bool is_even_ = false;     // All root weights are 1.
};

// Work is numbered chunk by chunk, so a thread runs many trials on a chunk while that is in its cache.
template <class T>
void linearize(const Linearization<T>& job) {
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, job.chunks() * job.trials.count, 4), [&](const auto& range) {
    Linearizer<T> linearizer(job);
    for (std::size_t at = range.begin(); at < range.end(); ++at) {
      linearizer.run(at / job.trials.count, at % job.trials.count);
    }
  });
}

void find_linearizers(Linearizers& found) { found = {linearize<float>, linearize<double>}; }

}  // namespace gptape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gptape::cpu {

HWY_EXPORT(find_linearizers);

Linearizers best_linearizers() {
  Linearizers found{};
  HWY_DYNAMIC_DISPATCH(find_linearizers)(found);
  return found;
}

}  // namespace gptape::cpu
#endif
