"""Turns trees into SymPy expressions."""

import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
from sympy import Abs, S

from gptape._dataset import Dataset, Variables
from gptape._from_sympy import column_names
from gptape._requests import Trees
from gptape._sympy_where import as_piecewise_if_safe, where


def _where(test: Callable[[Any, Any], Any], a: Any, b: Any, chosen: Any, otherwise: Any) -> Any:
    """SymPy refuses to compare a NaN."""
    holds = test is sympy.Ne if S.NaN in (a, b) else test(a, b)
    return where(holds, chosen, otherwise)


def _flag(test: Callable[[Any, Any], Any], otherwise: int) -> Callable[[Any, Any], Any]:
    return lambda a, b: _where(test, a, b, 1, otherwise)


def _passing_nan(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: S.NaN if S.NaN in (a, b) else function(a, b)


def _div(a: Any, b: Any) -> Any:
    return a * S.Infinity if b.is_zero else a / b


def _log(a: Any) -> Any:
    return -S.Infinity if a.is_zero else sympy.log(a)


def _pow(a: Any, b: Any) -> Any:
    """Whole exponents are kept exact, so that x^2 prints and differentiates as such."""
    is_small_integer = b.is_Float and abs(b) < 100 and float(b).is_integer()
    return a ** (sympy.Integer(b) if is_small_integer and not a.is_number else b)


def _loose(b: Any) -> Any:
    return _where(sympy.Le, Abs(b), 1e-9, _where(sympy.Lt, b, 0, -1e-9, 1e-9), b)


def _round(a: Any) -> Any:
    """Ties go to the even side."""
    return _where(sympy.Eq, _mod(a, S(2)), S.Half, sympy.floor(a), sympy.floor(a + S.Half))


def _mod(a: Any, b: Any) -> Any:
    return (
        S.NaN if b.is_zero or not all(each.is_finite is not False and each is not S.NaN for each in (a, b)) else a % b
    )


_TESTS = {"lt": sympy.Lt, "le": sympy.Le, "gt": sympy.Gt, "ge": sympy.Ge}
_SAME_NAME = "sqrt exp sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc gamma floor sign".split()


_MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in _SAME_NAME},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: _flag(test, 0) for name, test in {**_TESTS, "eq": sympy.Eq, "ne": sympy.Ne}.items()},
    **{f"evogp_{name}": _flag(test, -1) for name, test in _TESTS.items()},
    **{f"pysr_{name}": _passing_nan(_flag(test, 0)) for name, test in _TESTS.items()},
    "div": _div,
    "pow": _pow,
    "mod": _mod,
    "log": _log,
    "round": _round,
    "aq": lambda a, b: a / sympy.sqrt(1 + b**2),
    "min": _passing_nan(sympy.Min),
    "max": _passing_nan(sympy.Max),
    "inv": lambda a: _div(S.One, a),
    "square": lambda a: a**2,
    "cube": lambda a: a**3,
    "cbrt": lambda a: sympy.sign(a) * sympy.cbrt(Abs(a)),
    "log1p": lambda a: _log(1 + a),
    "log2": lambda a: _log(a) / sympy.log(2),
    "log10": lambda a: _log(a) / sympy.log(10),
    "logabs": lambda a: _log(Abs(a)),
    "sqrtabs": lambda a: sympy.sqrt(Abs(a)),
    "sigmoid": lambda a: 1 / (1 + sympy.exp(-a)),
    "ceil": sympy.ceiling,
    "if": lambda a, b, c: _where(sympy.Gt, a, 0, b, c),
    "relu": lambda a: _passing_nan(sympy.Max)(a, 0),
    "muladd": lambda a, b, c: a * b + c,
    "finite": lambda a: S.NaN if a.is_infinite else a,
    "gplearn_div": lambda a, b: _where(sympy.Gt, Abs(b), 0.001, _div(a, b), 1),
    "gplearn_inv": lambda a: _where(sympy.Gt, Abs(a), 0.001, _div(S.One, a), 0),
    "gplearn_log": lambda a: _where(sympy.Gt, Abs(a), 0.001, _log(Abs(a)), 0),
    "deap_div": lambda a, b: _where(sympy.Eq, b, 0, 1, _div(a, b)),
    "deap_numpy_div": lambda a, b: S.One if S.NaN in (a, b) else _where(sympy.Eq, b, 0, 1, _div(a, b)),
    "evogp_div": lambda a, b: S.NaN if b.is_zero else a / b,
    "evogp_inv": lambda a: S.NaN if a.is_zero else 1 / a,
    "evogp_loose_div": lambda a, b: a / _loose(b),
    "evogp_loose_inv": lambda a: 1 / _loose(a),
    "evogp_loose_pow": lambda a, b: _where(sympy.Eq, Abs(a) + Abs(b), 0, 0, _pow(Abs(a), b)),
    "evogp_loose_log": lambda a: _where(sympy.Eq, a, 0, -1e9, _log(Abs(a))),
    "evogp_min": lambda a, b: b if S.NaN in (a, b) else sympy.Min(a, b),
    "evogp_max": lambda a, b: b if S.NaN in (a, b) else sympy.Max(a, b),
    "pysr_and": _passing_nan(lambda a, b: where((a > 0) & (b > 0), 1, 0)),
    "pysr_or": _passing_nan(lambda a, b: where((a > 0) | (b > 0), 1, 0)),
    "pysr_cond": _passing_nan(lambda a, b: _where(sympy.Gt, a, 0, b, 0)),
    "pysr_pow": _passing_nan(_pow),
    "pysr_atanh_clip": lambda a: sympy.atanh(_mod(a + 1, S(2)) - 1),
}


def expressions(trees: Trees, data: Dataset, dialect: str = "standard", *, variables: Variables = "auto") -> list[Any]:
    """Gives each tree as a SymPy expression in the dataset's labels, or else in x0, x1, ...

    Protected operators become Piecewise, or `where` if nested. SymPy simplifies as it builds, so x/x becomes 1.
    """
    packed = data.parse(trees, dialect, variables=variables)
    data.predict(packed, rows=[])  # Raises for a malformed tree.
    symbols = [sympy.Symbol(name) for name in packed.labels or column_names(data)]

    def apply(name: str, *operands: Any) -> Any:
        return _real(_MEANINGS[name](*operands))

    return [
        as_piecewise_if_safe(packed._tree(index).fold(symbols.__getitem__, sympy.Float, apply))
        for index in range(len(packed))
    ]


def _real(value: Any) -> Any:
    """Keeps constants to what a float can be. SymPy's grow without bound, and leave the real line."""
    if value.has(sympy.AccumBounds, S.ComplexInfinity, S.ImaginaryUnit):
        return S.NaN
    if not value.is_number or value.is_Integer:
        return value
    number = complex(value)
    return sympy.Float(number.real if number.imag == 0 else math.nan)
