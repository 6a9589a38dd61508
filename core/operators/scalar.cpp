#include "core/operators/scalar.hpp"

#include <cmath>

namespace gptape {
namespace {

using std::abs, std::acos, std::asin, std::atan, std::ceil, std::cos, std::exp, std::floor, std::log, std::sin,
    std::sqrt, std::tan;

// The C library's forms of these err by 2 ULP or more, so they are computed in a wider type.
#define GPTAPE_WIDENED(function)                                                   \
  float function(float x) { return static_cast<float>(std::function(double{x})); } \
  double function(double x) { return static_cast<double>(std::function(x * 1.0L)); }
GPTAPE_WIDENED(acosh)
GPTAPE_WIDENED(asinh)
GPTAPE_WIDENED(atanh)
GPTAPE_WIDENED(cbrt)
GPTAPE_WIDENED(erfc)
GPTAPE_WIDENED(log10)
GPTAPE_WIDENED(tgamma)
GPTAPE_WIDENED(cosh)
GPTAPE_WIDENED(sinh)
GPTAPE_WIDENED(tanh)
#undef GPTAPE_WIDENED

template <class T>
T pow(T base, T exponent) {
  return exponent == 2 ? base * base : std::pow(base, exponent);
}

template <class T>
T select(bool condition, T chosen, T otherwise) {
  return condition ? chosen : otherwise;
}

template <class T>
bool is_untaken(T value) {
  return std::bit_cast<Bits<T>>(value) == kUntakenBits<T>;
}

}  // namespace

template <class T>
T apply_scalar(Op op, T a, T b, T c) {
  using V = T;
  using std::copysign, std::erf, std::fmod, std::log1p, std::log2, std::rint;
  switch (op) {
#define GPTAPE_CASE(enumerator, name, arity, cost, meaning, ...) \
  case Op::enumerator: return meaning;
    GPTAPE_OPERATORS(GPTAPE_CASE)
#undef GPTAPE_CASE
    default: throw std::logic_error("a leaf is not an operator");
  }
}

template float apply_scalar(Op, float, float, float);
template double apply_scalar(Op, double, double, double);

}  // namespace gptape
