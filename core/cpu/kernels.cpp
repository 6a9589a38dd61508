#include "core/cpu/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/data/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace gptape::cpu::HWY_NAMESPACE {

constexpr int kVectorsPerTurn = 2;

// Reads rows and constants alike, by staying on a copy of a constant. That saves a loop for each mix of them.
template <class T>
class Reader {
 public:
  static constexpr std::size_t kRows = kVectorsPerTurn * Lanes<T>::kCount;

  HWY_INLINE Reader(const Input<T>& input, T* room)
      : next_(input.is_constant ? room : input.values), step_(!input.is_constant * kRows) {
    T first;
    std::memcpy(&first, input.values, sizeof first);
    for (std::size_t at = 0; at < kRows; at += Lanes<T>::kCount) hn::Store(Lanes<T>(first).vector, Tag(), room + at);
  }
  HWY_INLINE Lanes<T> operator[](std::size_t at) const { return hn::Load(Tag(), next_ + at); }
  HWY_INLINE void advance() { next_ += step_; }

 private:
  using Tag = typename Lanes<T>::Tag;

  const T* next_;
  std::size_t step_;
};

template <unsigned kLink, class T>
HWY_INLINE Lanes<T> follow(Lanes<T> own, const Reader<T>& other, std::size_t at) {
  constexpr auto kOp = static_cast<Op>(static_cast<unsigned>(Op::kAdd) + kLink / 2);
  if constexpr (kLink == kNoLink) {
    return own;
  } else {
    return kLink % 2 == 0 ? apply<kOp>(own, other[at]) : apply<kOp>(other[at], own);
  }
}

template <Op kOp, unsigned kSecond, unsigned kThird, class T>
void apply_to_rows(T* out, const Input<T>* inputs, std::size_t rows) {
  HWY_ALIGN std::array<std::array<T, Reader<T>::kRows>, 4> rooms;
  Reader<T> a(inputs[0], rooms[0].data());
  Reader<T> b(inputs[1], rooms[1].data());
  Reader<T> c(inputs[2], rooms[2].data());
  Reader<T> d(inputs[3], rooms[3].data());
  for (const T* end = out + rows; out != end; out += Reader<T>::kRows) {
#pragma GCC unroll kVectorsPerTurn
    for (std::size_t at = 0; at < Reader<T>::kRows; at += Lanes<T>::kCount) {
      const Lanes<T> result = follow<kThird>(follow<kSecond>(apply<kOp>(a[at], b[at]), c, at), d, at);
      hn::Store(result.vector, typename Lanes<T>::Tag(), out + at);
    }
    a.advance(), b.advance(), c.advance(), d.advance();
  }
}

// The number of running sums is the same on every target, and so is the order of addition.
template <Reduction kReduction, bool kWeighted, class T>
HWY_INLINE void add_rows(const T* predictions, const T* target, const T* weights, std::size_t rows, const Line line,
                         double* sums) {
  using S = SumType<kReduction, T>;
  constexpr std::size_t kChains = sizeof(S) == 4 ? 64 : 16;
  constexpr int kSums = sum_count(kReduction);
  std::array<std::array<S, kChains>, kSums> chains{};
  for (std::size_t first = 0; first < rows; first += kChains) {
#pragma omp simd
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      const std::size_t row = first + chain;
      for_each_term<kReduction>(predictions[row], target[row], kWeighted ? weights[row] : T{1}, line,
                                [&](int sum, S weighted, S factor) { chains[sum][chain] += weighted * factor; });
    }
  }
  for (int sum = 0; sum < kSums; ++sum) {
#pragma GCC unroll 6
    for (std::size_t half = kChains / 2; half > 0; half /= 2) {
      for (std::size_t chain = 0; chain < half; ++chain) chains[sum][chain] += chains[sum][chain + half];
    }
    sums[sum] = chains[sum][0];
  }
}

template <bool kTakesLargest, class T>
double add_losses(const T* predictions, const T* target, const T* weights, std::size_t rows, const Line line,
                  const Loss loss) {
  using V = Lanes<double>;
  HWY_ALIGN std::array<double, kTileRows<T>> losses;
  HWY_ALIGN std::array<double, kTileRows<T>> ys;
  HWY_ALIGN std::array<double, kTileRows<T>> zs;
#pragma omp simd
  for (std::size_t row = 0; row < rows; ++row) {
    ys[row] = target[row];
    zs[row] = predictions[row];
    losses[row] = residual_size(zs[row], ys[row], line);
  }
  const V::Tag tag;
  const V delta(loss.delta);
  for (std::size_t row = 0; row < rows; row += V::kCount) {
    const V r = hn::Load(tag, &losses[row]);
    const V y = hn::Load(tag, &ys[row]);
    const V z = hn::Load(tag, &zs[row]);
#define GPTAPE_LOSS(enumerator, ...) \
  if (loss.kind == LossKind::enumerator) hn::Store((__VA_ARGS__).vector, tag, &losses[row]);
    GPTAPE_LOSSES(GPTAPE_LOSS)
#undef GPTAPE_LOSS
  }

  std::array<double, 16> chains{};
  for (std::size_t first = 0; first < rows; first += chains.size()) {
#pragma omp simd
    for (std::size_t chain = 0; chain < chains.size(); ++chain) {
      const std::size_t row = first + chain;
      const double term = loss_term(kTakesLargest, losses[row], predictions[row], line.weight(weights[row]));
      chains[chain] = combine(kTakesLargest, chains[chain], term);
    }
  }
  return std::accumulate(chains.begin(), chains.end(), 0.0,
                         [](double a, double b) { return combine(kTakesLargest, a, b); });
}

template <Reduction kReduction, class T>
bool reduce(const T* predictions, const T* target, const T* weights, std::size_t rows, const Line& line,
            [[maybe_unused]] const Loss& loss, double* sums) {
  if constexpr (kReduction == Reduction::kLosses) {
    sums[0] = (loss.takes_largest() ? add_losses<true, T> : add_losses<false, T>)(predictions, target, weights, rows,
                                                                                  line, loss);
  } else if (weights == nullptr) {
    add_rows<kReduction, false>(predictions, target, weights, rows, line, sums);
  } else {
    add_rows<kReduction, true>(predictions, target, weights, rows, line, sums);
  }
  if (std::isfinite(sums[0])) return true;

  unsigned non_finite = 0;
  for (std::size_t row = 0; row < rows; ++row) non_finite += std::isfinite(predictions[row]) ? 0 : 1;
  sums[0] = non_finite == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  return non_finite == 0;
}

template <Op kOp, class T>
void enter(Kernels<T>& kernels) {
  auto& loops = kernels.apply[static_cast<std::size_t>(kOp)];
  if constexpr (info(kOp).arity < 3) loops[kNoLink][kNoLink] = apply_to_rows<kOp, kNoLink, kNoLink, T>;
  if constexpr (family_of(kOp) < kGeneralFamily) {
    // Addition and multiplication are never reversed.
    [&]<unsigned... kLink>(std::integer_sequence<unsigned, kLink...>) {
      const auto enter_after = [&]<unsigned kSecond>() {
        loops[kSecond][kNoLink] = apply_to_rows<kOp, kSecond, kNoLink, T>;
        ((loops[kSecond][kLink] = apply_to_rows<kOp, kSecond, kLink, T>), ...);
      };
      (enter_after.template operator()<kLink>(), ...);
    }
    (std::integer_sequence<unsigned, 0, 2, 3, 4, 6, 7>());
  }
}

template <class T>
Kernels<T> make_kernels() {
  using enum Reduction;
  Kernels<T> kernels{.reduce = {nullptr, reduce<kSquares, T>, reduce<kMagnitudes, T>, reduce<kMoments, T>,
                                reduce<kCareful, T>, reduce<kLosses, T>}};
#define GPTAPE_ENTER(enumerator, ...) enter<Op::enumerator>(kernels);
  GPTAPE_OPERATORS(GPTAPE_ENTER)
#undef GPTAPE_ENTER
  return kernels;
}

void describe(Target& target) {
  target = {HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET), Lanes<float>::kCount * sizeof(float),
            make_kernels<float>(), make_kernels<double>()};
}

}  // namespace gptape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gptape::cpu {

HWY_EXPORT(describe);

Target best_target() {
  Target target{};
  HWY_DYNAMIC_DISPATCH(describe)(target);
  return target;
}

}  // namespace gptape::cpu
#endif
