#pragma once

#include <cmath>

// The operator table: X(enumerator, name, arity, cost, meaning, by a, by b).
//
// A row's position is its opcode on the wire, so new rows go last. `cost` is roughly the GPU instructions
// that a row of data takes; it sizes launches and ranks subtrees for sharing.
//
// `meaning` is an expression in the operands a, b and c, of a type V that each back end supplies: a scalar,
// a SIMD vector or a GPU thread's rows. A back end that lacks a function used here does not compile.
//
// The last two are its derivatives by a and by b, which may also use its result r. They need not be finite where there
// is none. Operators of three operands have no use for them, since the compiler takes those apart.
// clang-format off
#define GPTAPE_PUBLIC_OPERATORS(X)                                                                                     \
  X(kAdd,           "add",             2,   1, a + b, V(1), V(1))                                                      \
  X(kSub,           "sub",             2,   1, a - b, V(1), V(-1))                                                     \
  X(kMul,           "mul",             2,   1, a * b, b, a)                                                            \
  X(kDiv,           "div",             2,   9, a / b, V(1) / b, -r / b)                                                \
  X(kPow,           "pow",             2,  70, pow(a, b), b * pow(a, b - V(1)), r * log(a))                            \
  X(kAq,            "aq",              2,  20, a / sqrt(V(1) + b * b),                                                 \
                                               V(1) / sqrt(V(1) + b * b), -r * b / (V(1) + b * b))                     \
  X(kMin,           "min",             2,   4, select(a < b, a, select(a == a, b, a)),                                 \
                                               select(a < b, V(1), V(0)), select(a < b, V(0), V(1)))                   \
  X(kMax,           "max",             2,   4, select(a > b, a, select(a == a, b, a)),                                 \
                                               select(a > b, V(1), V(0)), select(a > b, V(0), V(1)))                   \
  X(kNeg,           "neg",             1,   1, -a, V(-1), V(0))                                                        \
  X(kAbs,           "abs",             1,   1, abs(a), copysign(V(1), a), V(0))                                        \
  X(kInv,           "inv",             1,   8, V(1) / a, -r * r, V(0))                                                 \
  X(kSquare,        "square",          1,   1, a * a, a + a, V(0))                                                     \
  X(kCube,          "cube",            1,   2, a * a * a, V(3) * a * a, V(0))                                          \
  X(kSqrt,          "sqrt",            1,   9, sqrt(a), V(0.5) / r, V(0))                                              \
  X(kCbrt,          "cbrt",            1,  20, cbrt(a), V(1) / (V(3) * r * r), V(0))                                   \
  X(kExp,           "exp",             1,  10, exp(a), r, V(0))                                                        \
  X(kLog,           "log",             1,  16, log(a), V(1) / a, V(0))                                                 \
  X(kLog1p,         "log1p",           1,  30, log1p(a), V(1) / (V(1) + a), V(0))                                      \
  X(kLogAbs,        "logabs",          1,  16, log(abs(a)), V(1) / a, V(0))                                            \
  X(kSqrtAbs,       "sqrtabs",         1,   9, sqrt(abs(a)), copysign(V(0.5), a) / r, V(0))                            \
  X(kSin,           "sin",             1,  16, sin(a), cos(a), V(0))                                                   \
  X(kCos,           "cos",             1,  16, cos(a), -sin(a), V(0))                                                  \
  X(kTan,           "tan",             1,  35, tan(a), V(1) + r * r, V(0))                                             \
  X(kAsin,          "asin",            1,  30, asin(a), V(1) / sqrt((V(1) - a) * (V(1) + a)), V(0))                    \
  X(kAcos,          "acos",            1,  30, acos(a), V(-1) / sqrt((V(1) - a) * (V(1) + a)), V(0))                   \
  X(kAtan,          "atan",            1,  25, atan(a), V(1) / (V(1) + a * a), V(0))                                   \
  X(kSinh,          "sinh",            1,  30, sinh(a), cosh(a), V(0))                                                 \
  X(kCosh,          "cosh",            1,  20, cosh(a), sinh(a), V(0))                                                 \
  X(kTanh,          "tanh",            1,  20, tanh(a), V(4) * GPTAPE_BELL(a + a), V(0))                               \
  X(kSigmoid,       "sigmoid",         1,  22, select(a > V(0), V(1), exp(-abs(a))) / (V(1) + exp(-abs(a))),           \
                                               GPTAPE_BELL(a), V(0))                                                   \
  X(kErf,           "erf",             1,  30, erf(a), V(M_2_SQRTPI) * exp(-a * a), V(0))                              \
  X(kFloor,         "floor",           1,   4, floor(a), V(0), V(0))                                                   \
  X(kCeil,          "ceil",            1,   4, ceil(a), V(0), V(0))                                                    \
  X(kSign,          "sign",            1,   4, select(a > V(0), V(1), select(a < V(0), V(-1), abs(a))), V(0), V(0))    \
  X(kLt,            "lt",              2,   2, select(a < b, V(1), V(0)), V(0), V(0))                                  \
  X(kLe,            "le",              2,   2, select(a <= b, V(1), V(0)), V(0), V(0))                                 \
  X(kGt,            "gt",              2,   2, select(a > b, V(1), V(0)), V(0), V(0))                                  \
  X(kGe,            "ge",              2,   2, select(a >= b, V(1), V(0)), V(0), V(0))                                 \
  X(kEq,            "eq",              2,   2, select(a == b, V(1), V(0)), V(0), V(0))                                 \
  X(kNe,            "ne",              2,   2, select(a == b, V(0), V(1)), V(0), V(0))                                 \
  X(kIf,            "if",              3,   4, select(a > V(0), b, c), V(0), V(0))                                     \
  X(kGplearnDiv,    "gplearn_div",     2,  12,                                                                         \
    select(abs(b) > V(0.001), a, V(1)) / select(abs(b) > V(0.001), b, V(1)),                                           \
    select(abs(b) > V(0.001), V(1) / b, V(0)), select(abs(b) > V(0.001), -r / b, V(0)))                                \
  X(kGplearnInv,    "gplearn_inv",     1,  12,                                                                         \
    select(abs(a) > V(0.001), V(1) / select(abs(a) > V(0.001), a, V(1)), V(0)),                                        \
    -r * r, V(0))                                                                                                      \
  X(kGplearnLog,    "gplearn_log",     1,  18, log(select(abs(a) > V(0.001), abs(a), V(1))),                           \
                                               select(abs(a) > V(0.001), V(1) / a, V(0)), V(0))                        \
  X(kLog2,          "log2",            1,  25, log2(a), V(M_LOG2E) / a, V(0))                                          \
  X(kLog10,         "log10",           1,  25, log10(a), V(M_LOG10E) / a, V(0))                                        \
  X(kAsinh,         "asinh",           1,  50, asinh(a), V(1) / cosh(r), V(0))                                         \
  X(kAcosh,         "acosh",           1,  50, acosh(a), V(1) / sinh(r), V(0))                                         \
  X(kAtanh,         "atanh",           1,  50, atanh(a), V(1) / ((V(1) - a) * (V(1) + a)), V(0))                       \
  X(kErfc,          "erfc",            1, 100, erfc(a), V(-M_2_SQRTPI) * exp(-a * a), V(0))                            \
  X(kGamma,         "gamma",           1, 200, tgamma(a), r * GPTAPE_DIGAMMA(a), V(0))                                 \
  X(kRound,         "round",           1,   4, rint(a), V(0), V(0))                                                    \
  X(kMod,           "mod",             2,  70, GPTAPE_FLOORED(fmod(a, b), b), V(1), rint((r - a) / b))                 \
  X(kRelu,          "relu",            1,   2, select(a <= V(0), V(0), a), select(a <= V(0), V(0), V(1)), V(0))        \
  X(kMulAdd,        "muladd",          3,   2, a * b + c, V(0), V(0))                                                  \
  X(kFinite,        "finite",          1,   2, a - (a - a), V(1), V(0))                                                \
  X(kDeapDiv,       "deap_div",        2,  12, select(b == V(0), V(1), a) / select(b == V(0), V(1), b),                \
                                               select(b == V(0), V(0), V(1) / b), select(b == V(0), V(0), -r / b))     \
  X(kDeapNumpyDiv,  "deap_numpy_div",  2,  12, GPTAPE_OR_ONE(a / b),                                                   \
                                               select(r == a / b, V(1) / b, V(0)), select(r == a / b, -r / b, V(0)))   \
  X(kEvogpDiv,      "evogp_div",       2,  12, select(b == V(0), V(T(NAN)), a / b), V(1) / b, -r / b)                  \
  X(kEvogpInv,      "evogp_inv",       1,  12, select(a == V(0), V(T(NAN)), V(1) / a), -r * r, V(0))                   \
  X(kEvogpLooseDiv, "evogp_loose_div", 2,  12, a / GPTAPE_LOOSE(b),                                                    \
                                               V(1) / GPTAPE_LOOSE(b), select(abs(b) <= V(1e-9), V(0), -r / b))        \
  X(kEvogpLooseInv, "evogp_loose_inv", 1,  12, V(1) / GPTAPE_LOOSE(a), select(abs(a) <= V(1e-9), V(0), -r * r), V(0))  \
  X(kEvogpLoosePow, "evogp_loose_pow", 2,  70, select(abs(a) + abs(b) == V(0), V(0), pow(abs(a), b)),                  \
                                               b * pow(abs(a), b - V(1)) * copysign(V(1), a), r * log(abs(a)))         \
  X(kEvogpLooseLog, "evogp_loose_log", 1,  18, select(a == V(0), V(-1e9), log(abs(a))), V(1) / a, V(0))                \
  X(kEvogpMin,      "evogp_min",       2,   2, select(a <= b, a, b),                                                   \
                                               select(a <= b, V(1), V(0)), select(a <= b, V(0), V(1)))                 \
  X(kEvogpMax,      "evogp_max",       2,   2, select(a >= b, a, b),                                                   \
                                               select(a >= b, V(1), V(0)), select(a >= b, V(0), V(1)))                 \
  X(kEvogpLt,       "evogp_lt",        2,   2, select(a < b, V(1), V(-1)), V(0), V(0))                                 \
  X(kEvogpLe,       "evogp_le",        2,   2, select(a <= b, V(1), V(-1)), V(0), V(0))                                \
  X(kEvogpGt,       "evogp_gt",        2,   2, select(a > b, V(1), V(-1)), V(0), V(0))                                 \
  X(kEvogpGe,       "evogp_ge",        2,   2, select(a >= b, V(1), V(-1)), V(0), V(0))                                \
  X(kPysrLt,        "pysr_lt",         2,   4, GPTAPE_OR_NAN(select(a < b, V(1), V(0))), V(0), V(0))                   \
  X(kPysrLe,        "pysr_le",         2,   4, GPTAPE_OR_NAN(select(a <= b, V(1), V(0))), V(0), V(0))                  \
  X(kPysrGt,        "pysr_gt",         2,   4, GPTAPE_OR_NAN(select(a > b, V(1), V(0))), V(0), V(0))                   \
  X(kPysrGe,        "pysr_ge",         2,   4, GPTAPE_OR_NAN(select(a >= b, V(1), V(0))), V(0), V(0))                  \
  X(kPysrAnd,       "pysr_and",        2,   8, GPTAPE_OR_NAN(select(a > V(0), select(b > V(0), V(1), V(0)), V(0))),    \
                                               V(0), V(0))                                                             \
  X(kPysrOr,        "pysr_or",         2,   8, GPTAPE_OR_NAN(select(a > V(0), V(1), select(b > V(0), V(1), V(0)))),    \
                                               V(0), V(0))                                                             \
  X(kPysrCond,      "pysr_cond",       2,   4, GPTAPE_OR_NAN(select(a > V(0), b, V(0))),                               \
                                               V(0), select(a > V(0), V(1), V(0)))                                     \
  X(kPysrPow,       "pysr_pow",        2,  70, GPTAPE_OR_NAN(pow(a, b)), b * pow(a, b - V(1)), r * log(a))             \
  X(kPysrAtanhClip, "pysr_atanh_clip", 1,  60, atanh(a + V(1) - V(2) * floor((a + V(1)) * V(0.5)) - V(1)),             \
                                               V(0.5) + V(0.5) * cosh(r + r), V(0))

// Parts of meanings. Those that use a value twice name it, so that it is computed once.
#define GPTAPE_OR_NAN(value) select(a == a, select(b == b, value, b), a)
#define GPTAPE_OR_ONE(value) ({ const V v = value; select(abs(v) < V(T(INFINITY)), v, V(1)); })
#define GPTAPE_FLOORED(remainder, b) \
  ({ const V r = remainder; select(r == V(0), copysign(V(0), b), select(r == copysign(r, b), r, r + b)); })
#define GPTAPE_LOOSE(divisor) select(abs(divisor) <= V(1e-9), copysign(V(1e-9), divisor), divisor)

// Parts of derivatives. The sigmoid's slope, in a form that keeps its digits far from 0.
#define GPTAPE_BELL(x) ({ const V e = exp(-abs(x)); e / ((V(1) + e) * (V(1) + e)); })
// By reflection to above 0, ten steps up, and the asymptotic series.
#define GPTAPE_DIGAMMA(x) ({                                                                                           \
  V z = select(x < V(0), V(1) - x, x);                                                                                 \
  V sum = select(x < V(0), V(M_PI) / tan(V(M_PI) * (x - rint(x))), V(0));                                              \
  for (int step = 0; step < 10; ++step, z = z + V(1)) sum = sum + V(1) / z;                                            \
  const V s = V(1) / (z * z);                                                                                          \
  const V tail = V(1.0 / 252) - s * (V(1.0 / 240) - s * (V(1.0 / 132) - s * V(691.0 / 32760)));                        \
  log(z) - V(0.5) / z - s * (V(1.0 / 12) - s * (V(1.0 / 120) - s * tail)) - sum; })

// Operators that only the compiler emits. It writes if(a, b, c) as else(then(a, b), c), so that no
// instruction has three operands.
#define GPTAPE_INTERNAL_OPERATORS(X)                                                                                   \
  X(kSet,           "set",             2,   0, b, V(0), V(1))                                                          \
  X(kThen,          "then",            2,   2, select(a > V(0), b, V(untaken<T>())),                                   \
                                               V(0), select(a > V(0), V(1), V(0)))                                     \
  X(kElse,          "else",            2,   2, select(is_untaken(a), b, a),                                            \
                                               select(is_untaken(a), V(0), V(1)), select(is_untaken(a), V(1), V(0)))

#define GPTAPE_OPERATORS(X) GPTAPE_PUBLIC_OPERATORS(X) GPTAPE_INTERNAL_OPERATORS(X)

// Each expands the table to the body of a function template that has `Op kOp`, types T and V, and a, b and c. The
// second also needs r, and `bool kByB`.
#define GPTAPE_RETURN_MEANING(enumerator, name, arity, cost, meaning, ...) \
  if constexpr (kOp == Op::enumerator) return meaning;
#define GPTAPE_RETURN_DERIVATIVE(enumerator, name, arity, cost, meaning, by_a, by_b) \
  if constexpr (kOp == Op::enumerator && !kByB) return by_a;                         \
  if constexpr (kOp == Op::enumerator && kByB) return by_b;
// clang-format on
