// The functions of the operator table, on SIMD vectors. Highway includes this once for each target.

#if defined(GPTAPE_CPU_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef GPTAPE_CPU_LANES_INL
#undef GPTAPE_CPU_LANES_INL
#else
#define GPTAPE_CPU_LANES_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <limits>

#include "core/operators/scalar.hpp"

HWY_BEFORE_NAMESPACE();
namespace gptape::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Lanes {
  using Tag = hn::ScalableTag<T>;
  static constexpr std::size_t kCount = hn::MaxLanes(Tag());

  hn::Vec<Tag> vector;

  HWY_INLINE Lanes(hn::Vec<Tag> values) : vector(values) {}  // NOLINT(*-explicit-*): wraps each result.
  HWY_INLINE explicit Lanes(T value) : vector(hn::Set(Tag(), value)) {}
};

#define GPTAPE_BINARY(symbol, Result)                         \
  template <class T>                                          \
  HWY_INLINE Result operator symbol(Lanes<T> a, Lanes<T> b) { \
    return a.vector symbol b.vector;                          \
  }
GPTAPE_BINARY(+, Lanes<T>)
GPTAPE_BINARY(-, Lanes<T>)
GPTAPE_BINARY(*, Lanes<T>)
GPTAPE_BINARY(<, auto)
GPTAPE_BINARY(<=, auto)
GPTAPE_BINARY(>, auto)
GPTAPE_BINARY(>=, auto)
GPTAPE_BINARY(==, auto)
#undef GPTAPE_BINARY

template <class T>
HWY_INLINE Lanes<T> operator/(Lanes<T> a, Lanes<T> b) {
#if HWY_TARGET == HWY_EMU128  // Its own division gives 0 for a divisor of 0.
  for (std::size_t lane = 0; lane < Lanes<T>::kCount; ++lane) a.vector.raw[lane] /= b.vector.raw[lane];
  return a;
#else
  return a.vector / b.vector;
#endif
}

#define GPTAPE_HIGHWAY(name, op, Operation) \
  template <class T>                        \
  HWY_INLINE Lanes<T> name(Lanes<T> a) {    \
    return hn::Operation(a.vector);         \
  }
GPTAPE_HIGHWAY(operator-, Op::kNeg, Neg)
GPTAPE_HIGHWAY(abs, Op::kAbs, Abs)

template <class T>
HWY_INLINE Lanes<T> copysign(Lanes<T> magnitude, Lanes<T> sign) {
  return hn::CopySign(magnitude.vector, sign.vector);
}

template <class Mask, class T>
HWY_INLINE Lanes<T> select(Mask condition, Lanes<T> chosen, Lanes<T> otherwise) {
  return hn::IfThenElse(condition, chosen.vector, otherwise.vector);
}

template <class T>
HWY_INLINE auto is_untaken(Lanes<T> a) {
  const typename Lanes<T>::Tag tag;
  const hn::RebindToUnsigned<decltype(tag)> bits;
  return hn::RebindMask(tag, hn::BitCast(bits, a.vector) == hn::Set(bits, kUntakenBits<T>));
}

template <class T, class Function>
HWY_NOINLINE Lanes<T> map_lanes(Function function, Lanes<T> a, Lanes<T> b) {
  const typename Lanes<T>::Tag tag;
  std::array<T, Lanes<T>::kCount> left;
  std::array<T, Lanes<T>::kCount> right;
  hn::StoreU(a.vector, tag, left.data());
  hn::StoreU(b.vector, tag, right.data());
  for (std::size_t lane = 0; lane < left.size(); ++lane) left[lane] = function(left[lane], right[lane]);
  return hn::LoadU(tag, left.data());
}

template <class T>
HWY_INLINE Lanes<T> lane_by_lane(Op op, Lanes<T> a, Lanes<T> b) {
  return map_lanes([op](T x, T y) { return apply_scalar(op, x, y); }, a, b);
}

// A fused multiply-add gives the remainder exactly while the quotient is a small integer, even one too high.
template <class T>
HWY_INLINE Lanes<T> fmod(Lanes<T> a, Lanes<T> b) {
  const Lanes<T> turns = hn::Trunc((abs(a) / abs(b)).vector);
  const Lanes<T> rest = hn::NegMulAdd(turns.vector, abs(b).vector, abs(a).vector);
  const auto is_exact = hn::And(turns < Lanes<T>(1 / std::numeric_limits<T>::epsilon()), rest < abs(b));
  if (HWY_NATIVE_FMA && hn::AllTrue(typename Lanes<T>::Tag(), is_exact)) {
    return copysign(select(rest < Lanes<T>(T{0}), rest + abs(b), rest), a);
  }
  return map_lanes([](T x, T y) { return std::fmod(x, y); }, a, b);
}

// SLEEF's "finz" forms give a lane the same bits whatever the other lanes hold; its default forms do not.
// Its header hides them from a file that is compiled for several targets, so they are declared here.
#undef GPTAPE_SLEEF_NAMES
#if HWY_TARGET == HWY_AVX3
#define GPTAPE_SLEEF_NAMES(X, name, ulp) \
  X(float, name, Sleef_finz_##name##f16_##ulp##avx512f) X(double, name, Sleef_finz_##name##d8_##ulp##avx512f)
#elif HWY_TARGET == HWY_AVX2
#define GPTAPE_SLEEF_NAMES(X, name, ulp) \
  X(float, name, Sleef_finz_##name##f8_##ulp##avx2) X(double, name, Sleef_finz_##name##d4_##ulp##avx2)
#elif HWY_TARGET == HWY_NEON || HWY_TARGET == HWY_NEON_WITHOUT_AES
#define GPTAPE_SLEEF_NAMES(X, name, ulp) \
  X(float, name, Sleef_finz_##name##f4_##ulp##advsimd) X(double, name, Sleef_finz_##name##d2_##ulp##advsimd)
#endif

#ifdef GPTAPE_SLEEF_NAMES

template <class T>
using Raw = decltype(Lanes<T>::vector.raw);

#define GPTAPE_SLEEF_UNARY(T, name, symbol) \
  extern "C" Raw<T> symbol(Raw<T>);         \
  HWY_INLINE Lanes<T> sleef_##name(Lanes<T> a) { return decltype(a.vector){symbol(a.vector.raw)}; }
#define GPTAPE_SLEEF_BINARY(T, name, symbol)                       \
  extern "C" Raw<T> symbol(Raw<T>, Raw<T>);                        \
  HWY_INLINE Lanes<T> sleef_##name(Lanes<T> a, Lanes<T> b) {       \
    return decltype(a.vector){symbol(a.vector.raw, b.vector.raw)}; \
  }
#define GPTAPE_FUNCTION(name, op, ulp, limit)       \
  GPTAPE_SLEEF_NAMES(GPTAPE_SLEEF_UNARY, name, ulp) \
  template <class T>                                \
  HWY_INLINE Lanes<T> name(Lanes<T> a) {            \
    return mend<op>(a, sleef_##name(a), limit);     \
  }
#define GPTAPE_NATIVE GPTAPE_HIGHWAY

// Magnitudes between which SLEEF overflows or underflows wrongly, for float32 and float64.
struct Gap {
  double from32 = 0, to32 = 0, from64 = 0, to64 = 0;
};

template <Op kOp, class T>
HWY_INLINE Lanes<T> mend(Lanes<T> a, Lanes<T> result, Gap gap) {
  if constexpr (kOp == Op::kGamma) {  // Where it underflows, SLEEF loses the sign.
    const Lanes<T> half = a * Lanes<T>(T{0.5});
    const Lanes<T> sign = Lanes<T>(T{0.5}) - (half - Lanes<T>(hn::Floor(half.vector)));
    result = select(result == Lanes<T>(T{0}), copysign(result, sign), result);
  }
  if (gap.from32 == 0) return result;
  const auto in_gap = hn::And(abs(a) > Lanes<T>(sizeof(T) == 4 ? gap.from32 : gap.from64),
                              abs(a) <= Lanes<T>(sizeof(T) == 4 ? gap.to32 : gap.to64));
  return hn::AllFalse(typename Lanes<T>::Tag(), in_gap) ? result : select(in_gap, lane_by_lane(kOp, a, a), result);
}

GPTAPE_SLEEF_NAMES(GPTAPE_SLEEF_BINARY, pow, u10)
GPTAPE_FUNCTION(log, Op::kLog, u35, Gap())

// SLEEF also overflows within about 1e-13 of the largest double.
template <class T>
HWY_INLINE Lanes<T> pow(Lanes<T> a, Lanes<T> b) {
  const typename Lanes<T>::Tag tag;
  const Lanes<T> result = sleef_pow(a, b);
  if (sizeof(T) == 4 || hn::AllFalse(tag, hn::IsInf(result.vector))) return result;
  const auto in_gap = hn::And(hn::IsInf(result.vector), abs(sleef_log(abs(a)) * b) < Lanes<T>(709.783));
  return hn::AllFalse(tag, in_gap) ? result : select(in_gap, lane_by_lane(Op::kPow, a, b), result);
}

#else  // The portable target.

#define GPTAPE_FUNCTION(name, op, ...)   \
  template <class T>                     \
  HWY_INLINE Lanes<T> name(Lanes<T> a) { \
    return lane_by_lane(op, a, a);       \
  }
#define GPTAPE_NATIVE GPTAPE_FUNCTION

GPTAPE_FUNCTION(log, Op::kLog)

template <class T>
HWY_INLINE Lanes<T> pow(Lanes<T> a, Lanes<T> b) {
  return lane_by_lane(Op::kPow, a, b);
}

#endif

GPTAPE_NATIVE(sqrt, Op::kSqrt, Sqrt)
GPTAPE_NATIVE(floor, Op::kFloor, Floor)
GPTAPE_NATIVE(ceil, Op::kCeil, Ceil)
GPTAPE_NATIVE(rint, Op::kRound, Round)
GPTAPE_FUNCTION(cbrt, Op::kCbrt, u10, Gap())
GPTAPE_FUNCTION(exp, Op::kExp, u10, Gap())
GPTAPE_FUNCTION(log1p, Op::kLog1p, u10, (Gap{1e37, 3.4028234e38, 1e306, 1.7976931348623157e308}))
GPTAPE_FUNCTION(sin, Op::kSin, u35, Gap())
GPTAPE_FUNCTION(cos, Op::kCos, u35, Gap())
GPTAPE_FUNCTION(tan, Op::kTan, u35, Gap())
GPTAPE_FUNCTION(asin, Op::kAsin, u35, Gap())
GPTAPE_FUNCTION(acos, Op::kAcos, u35, Gap())
GPTAPE_FUNCTION(atan, Op::kAtan, u35, Gap())
GPTAPE_FUNCTION(sinh, Op::kSinh, u35, (Gap{87, 90, 708, 711}))
GPTAPE_FUNCTION(cosh, Op::kCosh, u35, (Gap{87, 90, 708, 711}))
GPTAPE_FUNCTION(tanh, Op::kTanh, u35, Gap())
GPTAPE_FUNCTION(asinh, Op::kAsinh, u10, (Gap{1e18, INFINITY, 1e153, INFINITY}))
GPTAPE_FUNCTION(acosh, Op::kAcosh, u10, (Gap{1e18, INFINITY, 1e153, INFINITY}))
GPTAPE_FUNCTION(atanh, Op::kAtanh, u10, Gap())
GPTAPE_FUNCTION(log2, Op::kLog2, u10, Gap())
GPTAPE_FUNCTION(log10, Op::kLog10, u10, Gap())
GPTAPE_FUNCTION(erf, Op::kErf, u10, Gap())
GPTAPE_FUNCTION(erfc, Op::kErfc, u15, Gap())
GPTAPE_FUNCTION(tgamma, Op::kGamma, u10, (Gap{33, 44, 170, 186}))
#undef GPTAPE_FUNCTION
#undef GPTAPE_NATIVE

template <Op kOp, class T>
HWY_INLINE Lanes<T> apply(Lanes<T> a, Lanes<T> b) {
  using V = Lanes<T>;
  [[maybe_unused]] const V& c = b;  // No instruction has a third operand.
  GPTAPE_OPERATORS(GPTAPE_RETURN_MEANING)
}

template <Op kOp, bool kByB, class T>
HWY_INLINE Lanes<T> derivative([[maybe_unused]] Lanes<T> a, [[maybe_unused]] Lanes<T> b, [[maybe_unused]] Lanes<T> r) {
  using V = Lanes<T>;
  GPTAPE_OPERATORS(GPTAPE_RETURN_DERIVATIVE)
}

}  // namespace gptape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
