#pragma once

// The functions of the operator table, on packs. A row's value never depends on its neighbours: they only
// decide whether a slower path runs, which gives ordinary rows the same bits.

#include "core/operators/operators.hpp"
#include "cuda/kernels/elementary.cuh"
#include "cuda/kernels/special.hpp"
#include "cuda/kernels/stash.cuh"

namespace gptape::cuda {

#define GPTAPE_BINARY(symbol)                                    \
  template <AnyPack P>                                           \
  GPTAPE_DEVICE auto operator symbol(const P& a, const P& b) {   \
    return map([](auto x, auto y) { return x symbol y; }, a, b); \
  }
GPTAPE_BINARY(+)
GPTAPE_BINARY(-)
GPTAPE_BINARY(*)
GPTAPE_BINARY(<)
GPTAPE_BINARY(<=)
GPTAPE_BINARY(>)
GPTAPE_BINARY(>=)
GPTAPE_BINARY(==)
#undef GPTAPE_BINARY

// CUDA's own function, which is within 4 ULP.
#define GPTAPE_LIBRARY(function)                         \
  template <AnyPack P>                                   \
  GPTAPE_DEVICE P function(const P& a) {                 \
    return map([](auto x) { return ::function(x); }, a); \
  }
GPTAPE_LIBRARY(abs)
GPTAPE_LIBRARY(floor)
GPTAPE_LIBRARY(ceil)
GPTAPE_LIBRARY(cbrt)
GPTAPE_LIBRARY(log1p)
GPTAPE_LIBRARY(asin)
GPTAPE_LIBRARY(acos)
GPTAPE_LIBRARY(atan)
GPTAPE_LIBRARY(sinh)
GPTAPE_LIBRARY(cosh)
GPTAPE_LIBRARY(erf)
GPTAPE_LIBRARY(asinh)
GPTAPE_LIBRARY(acosh)
GPTAPE_LIBRARY(atanh)
GPTAPE_LIBRARY(log2)
GPTAPE_LIBRARY(log10)
GPTAPE_LIBRARY(rint)
#undef GPTAPE_LIBRARY

template <AnyPack P>
GPTAPE_DEVICE P erfc(const P& a) {
  return map([]<class T>(T x) { return static_cast<T>(sizeof(T) == 4 ? ::erfc(double{x}) : special::erfc(x)); }, a);
}

template <AnyPack P>
GPTAPE_DEVICE P tgamma(const P& a) {
  return map([]<class T>(T x) { return static_cast<T>(sizeof(T) == 4 ? ::tgamma(double{x}) : special::gamma(x)); }, a);
}

template <AnyPack P>
GPTAPE_DEVICE P fmod(const P& a, const P& b) {
  return map([](auto x, auto y) { return ::fmod(x, y); }, a, b);
}

template <AnyPack P>
GPTAPE_DEVICE P copysign(const P& magnitude, const P& sign) {
  return map([](auto x, auto y) { return ::copysign(x, y); }, magnitude, sign);
}

// The special function unit's approximations, for math="fast". All flush subnormals to zero.
#define GPTAPE_APPROXIMATION(function, instruction)          \
  GPTAPE_DEVICE float function(float x) {                    \
    float result;                                            \
    asm(instruction ".f32 %0, %1;" : "=f"(result) : "f"(x)); \
    return result;                                           \
  }
GPTAPE_APPROXIMATION(rough_exp2, "ex2.approx.ftz")
GPTAPE_APPROXIMATION(rough_log2, "lg2.approx.ftz")
GPTAPE_APPROXIMATION(rough_sqrt, "sqrt.approx.ftz")
GPTAPE_APPROXIMATION(rough_tanh, "tanh.approx")
#undef GPTAPE_APPROXIMATION

template <AnyPack P>
GPTAPE_DEVICE P operator-(const P& a) {
  return map([](auto x) { return -x; }, a);
}

template <AnyPack Mask, AnyPack P>
GPTAPE_DEVICE P select(const Mask& condition, const P& chosen, const P& otherwise) {
  return map([](bool holds, auto x, auto y) { return holds ? x : y; }, condition, chosen, otherwise);
}

template <AnyPack P>
GPTAPE_DEVICE auto is_untaken(const P& a) {
  return map([]<class T>(T x) { return std::bit_cast<Bits<T>>(x) == kUntakenBits<T>; }, a);
}

template <AnyPack P>
GPTAPE_DEVICE P operator/(const P& a, const P& b) {
  if constexpr (P::kIsFast) {
    return map([](float x, float y) { return x * elementary::rough_reciprocal(y); }, a, b);
  } else {
    // A whole pack's dividends are stashed and tested first, so that the quotients can take their registers.
    constexpr bool kStashes = P::kSize == kRowsPerThread<typename P::Value>;
    using Dividends = Stash<P, Shelf::kDividends>;
    if constexpr (kStashes) Dividends::put(a);
    if (all_rows([](auto x) { return elementary::dividend_fits(x); }, a)) [[likely]] {
      const P q = map([](auto x, auto y) { return elementary::quotient(x, y); }, a, b);
      if (all_rows([](auto y, auto z) { return elementary::quotient_fits(y, z); }, b, q)) [[likely]] {
        return q;
      }
    }
    const auto divide = [](auto x, auto y) { return x / y; };
    if constexpr (kStashes) {
      return map_in_loop<2>(divide, Dividends::take(), b);
    } else {
      return map_in_loop<1>(divide, a, b);
    }
  }
}

// `common` wherever `covers` holds, and `rare` elsewhere.
template <AnyPack P, class Covers, class Common, class Rare>
GPTAPE_DEVICE P guarded(const P& a, Covers covers, Common common, Rare rare) {
  if (all_rows(covers, a)) [[likely]] {
    return map(common, a);
  }
  return map_in_loop<1>([=](auto x) { return covers(x) ? common(x) : rare(x); }, a);
}

// One copy of the code serves both sine and cosine.
template <AnyPack P>
GPTAPE_DEVICE P sine(const P& a, bool is_cosine) {
  using T = typename P::Value;
  if constexpr (P::kIsFast) {
    return is_cosine ? map([](float x) { return __cosf(x); }, a) : map([](float x) { return __sinf(x); }, a);
  } else {
    const T phase = is_cosine ? 0.5 : 0;
    return guarded(
        a, [](T x) { return elementary::sine_covers(x); }, [=](T x) { return elementary::sine(x, phase); },
        [=](T x) { return elementary::huge_sine(x, is_cosine); });
  }
}

template <AnyPack P>
GPTAPE_DEVICE P sin(const P& a) {
  return sine(a, false);
}

template <AnyPack P>
GPTAPE_DEVICE P cos(const P& a) {
  return sine(a, true);
}

template <AnyPack P>
GPTAPE_DEVICE P tan(const P& a) {
  if constexpr (P::kIsFast) {
    return sin(a) / cos(a);
  } else {
    return map([](auto x) { return ::tan(x); }, a);
  }
}

template <AnyPack P>
GPTAPE_DEVICE P exp(const P& a) {
  if constexpr (P::kIsFast) {
    return map([](float x) { return rough_exp2(x * std::numbers::log2e_v<float>); }, a);
  } else {
    return map([](auto x) { return elementary::exponential(x); }, a);
  }
}

template <AnyPack P>
GPTAPE_DEVICE P log(const P& a) {
  if constexpr (P::kIsFast) {
    return map([](float x) { return rough_log2(x) * std::numbers::ln2_v<float>; }, a);
  } else {
    return guarded(
        a, [](auto x) { return elementary::logarithm_covers(x); }, [](auto x) { return elementary::logarithm(x); },
        [](auto x) { return elementary::extreme_logarithm(x); });
  }
}

template <AnyPack P>
GPTAPE_DEVICE P sqrt(const P& a) {
  if constexpr (P::kIsFast) {
    return map([](float x) { return rough_sqrt(x); }, a);
  } else {
    return map([](auto x) { return elementary::root(x); }, a);
  }
}

template <AnyPack P>
GPTAPE_DEVICE P tanh(const P& a) {
  if constexpr (P::kIsFast) {
    return map([](float x) { return rough_tanh(x); }, a);
  } else {
    return map([](auto x) { return ::tanh(x); }, a);
  }
}

GPTAPE_DEVICE float rough_pow(float base, float exponent) {
  if (exponent == 0 || base == 1) return 1;
  const float magnitude = rough_exp2(exponent * rough_log2(fabsf(base)));
  if (!(base < 0)) return magnitude;
  if (exponent != truncf(exponent)) return NAN;
  return exponent * 0.5F == truncf(exponent * 0.5F) ? magnitude : -magnitude;
}

template <AnyPack P>
GPTAPE_DEVICE P pow(const P& a, const P& b) {
  if constexpr (P::kIsFast) {
    return map([](float x, float y) { return rough_pow(x, y); }, a, b);
  } else {
    return map([](auto x, auto y) { return ::pow(x, y); }, a, b);
  }
}

template <Op kOp, AnyPack V>
GPTAPE_DEVICE V apply(const V& a, const V& b) {
  using T = typename V::Value;
  [[maybe_unused]] const V& c = b;  // No instruction has a third operand.
  GPTAPE_OPERATORS(GPTAPE_RETURN_MEANING)
}

template <Op kOp, bool kByB, AnyPack V>
GPTAPE_DEVICE V derivative(const V& a, const V& b, const V& r) {
  using T = typename V::Value;
  GPTAPE_OPERATORS(GPTAPE_RETURN_DERIVATIVE)
}

}  // namespace gptape::cuda
