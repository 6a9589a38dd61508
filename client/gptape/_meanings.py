"""Finds what a framework's Python function computes, as gptape's operators."""

import itertools
import math
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gptape._client import Client
from gptape._errors import Error, InvalidTree
from gptape._nodes import ARITIES
from gptape._population import Column, Op, Population, Tokens, from_tokens

# A function, or its name, to an operator's name or an expression in a, b, c, ...
Operators = Mapping[Any, str]

_OPERANDS = "abcdefgh"

# Tried after the single operators.
_USUAL_FORMS = {
    1: [
        "a",
        "evogp_max(a, 0)",
        "evogp_min(a, 0)",
        "a == 0",
        "sign(a) * floor(abs(a))",
        "2 ^ a",
        "exp(-a)",
        "exp(-a^2)",
        "log2(abs(a))",
        "log10(abs(a))",
    ],
    2: [
        "evogp_max(b, a)",  # Python's max and min keep their first operand beside a NaN.
        "evogp_min(b, a)",
        "if(b != b, a, evogp_max(a, b))",
        "if(b != b, a, evogp_min(a, b))",
        "abs(a) ^ b",
        "(a + b) / 2",
        "(a != 0) * (b != 0)",
        "max(a != 0, b != 0)",
        "(a != 0) != (b != 0)",
        "1 - a * b",
        "1 - max(a, b)",
    ],
    3: ["if(a != 0, b, c)", "if(a >= 0, b, c)", "if(a < 0, b, c)", "a + b + c", "a * b * c"],
    4: [f"if(a {test} b, c, d)" for test in ("<", "<=", ">", ">=")],
}

_ORDINARY = [0.0, 1.0, -1.0, 2.0, -2.0, 3.0, 0.5, -0.5, 2.5, 0.3, -0.7, 0.9, 1.7, -4.2, 11.0]
_EDGE_SIZES = [5e-324, 1e-200, 1e-12, 1e-9, 1.001e-9, 1e-6, 1e-3, 1.000001e-3, 0.01, 150.0, 800.0, 1e6, 1e12, 1e200]
_EDGES = [*_EDGE_SIZES, *(-size for size in _EDGE_SIZES), -0.0, math.inf, -math.inf, math.nan]
_MOST_POINTS = 2500
_FEWEST_ANSWERS = 5


# An expression whose columns are its operands.
Meaning = Tokens


class NotNumeric(Error):
    """A function has no value on the operands that it was tried on."""


def sample_values(table: NDArray[Any]) -> list[float]:
    """A few of the data's values, to check functions on."""
    places = np.random.default_rng(0).integers(table.size, size=16)
    return [float(value) for value in table.flat[places]]


def find_meaning(
    client: Client,
    name: str,
    function: Callable[..., Any],
    is_boolean: Sequence[bool],
    samples: Sequence[float],
    operators: Operators | None,
) -> Meaning:
    """Takes the caller's entry for the function if there is one, and otherwise looks for a match.

    Either way the function must agree with it on ordinary values and on `samples` of the data. A match must also
    agree on edge values. `is_boolean` tells for each operand whether it is only ever true or false.
    """
    arity = len(is_boolean)
    if not 0 < arity <= len(_OPERANDS):
        raise Error(f"{name} has {arity} operands; gptape can map functions of 1 to {len(_OPERANDS)}")
    given = next((text for key, text in (operators or {}).items() if key is function or key == name), None)
    texts = (
        [given]
        if given is not None
        else [op for op in ARITIES if ARITIES[op] == arity] + _USUAL_FORMS.get(arity, ["a"])
    )
    texts = [f"{text}({', '.join(_OPERANDS[:arity])})" if text in ARITIES else text for text in texts]

    usual = _points(is_boolean, [*_ORDINARY, *(_EDGES if given is None else [])])
    mismatches = []
    for points, expected in _behaviours(name, function, usual + _points(is_boolean, samples)):
        try:
            meanings, actual = _evaluate(client, texts, points)
        except InvalidTree as error:
            raise Error(f"{name} is mapped to {given!r}, at {error.problems[0]}") from None
        # Two ways to write one formula round differently where terms cancel.
        relative, absolute = (1e-11, 1e-300) if given is None else (1e-9, 1e-12)
        agrees = np.isclose(actual, expected, relative, absolute, equal_nan=True)
        # NumPy and C disagree on which value that is not finite some powers of infinity have.
        agrees |= np.isinf(points).any(axis=1) & ~np.isfinite(expected) & ~np.isfinite(actual)
        best = int(np.argmax(agrees.sum(axis=1)))
        if agrees[best].all():
            return meanings[best]

        at = int(np.argmin(agrees[best]))
        call = f"{name}({', '.join(map(repr, points[at]))})"
        mismatches.append(f"{call} is {expected[at]}, and {texts[best]} gives {actual[best, at]}")
        if given is None:
            likeness = f"just like {name}: {mismatches[0]}" if agrees[best].mean() > 0.5 else f"like {name}"
            raise Error(
                f'gptape has no operator {likeness}; map it with operators={{"{name}": "a formula in a, b, ..."}}'
            )
    raise Error(mismatches[0])


def _points(is_boolean: Sequence[bool], numbers: Sequence[float]) -> list[tuple[Any, ...]]:
    domains: list[Sequence[Any]] = [[False, True] if boolean else numbers for boolean in is_boolean]
    if len(domains) <= 2 or all(is_boolean):
        return list(itertools.product(*domains))
    chance = random.Random(0)
    return [tuple(map(chance.choice, domains)) for _ in range(_MOST_POINTS)]


def _behaviours(
    name: str, function: Callable[..., Any], points: list[tuple[Any, ...]]
) -> Iterator[tuple[list[tuple[Any, ...]], NDArray[np.float64]]]:
    """Yields the points at which the function has a real value, and those values: on numbers, then on arrays.

    Python numbers come first, since a protection that catches ZeroDivisionError only works on them.
    """
    failures: list[Exception] = []
    has_worked = False
    for as_operand in (lambda value: value, lambda value: np.array([value])):
        answers = []
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            for point in points:
                try:
                    value = function(*map(as_operand, point))
                    value = value.item() if isinstance(value, np.ndarray) else value
                    answers += [] if isinstance(value, complex) else [(point, float(value))]
                except (ArithmeticError, ValueError) as error:  # Outside its domain.
                    failures.append(error)
                except Exception as error:
                    failures.append(error)
                    answers = []
                    break
        if len(answers) >= min(_FEWEST_ANSWERS, len(points)):
            has_worked = True
            yield [point for point, _ in answers], np.array([value for _, value in answers])
    if not has_worked:
        raise NotNumeric(
            f"{name} cannot be mapped, because it does not turn numbers into a real number: {failures[:1]}"
        )


def _evaluate(client: Client, texts: list[str], points: list[tuple[Any, ...]]) -> tuple[list[Meaning], NDArray[Any]]:
    """Data must be finite, so each operand is uploaded as a quotient."""
    values = np.array(points, float)
    arity = values.shape[1]
    finite = np.isfinite(values)
    data = client.upload(
        np.hstack([np.where(finite, values, np.nan_to_num(np.sign(values))), finite]),
        labels=[*_OPERANDS[:arity], *(f"divisor of {operand}" for operand in _OPERANDS[:arity])],
    )
    try:
        meanings = _meanings_of(data.parse(texts, variables="labels"))
        quotients: dict[object, Tokens] = {Column(at): [Op.DIV, Column(at), Column(arity + at)] for at in range(arity)}
        trees = ([token for node in meaning for token in quotients.get(node, [node])] for meaning in meanings)
        return meanings, data.predict(from_tokens(trees))
    finally:
        data.drop()


def _meanings_of(parsed: Population) -> list[Meaning]:
    def apply(name: str, *operands: Meaning) -> Meaning:
        return [Op[name.upper()], *itertools.chain(*operands)]

    trees = map(parsed._tree, range(len(parsed)))
    return [tree.fold(lambda column: [Column(column)], lambda constant: [constant], apply) for tree in trees]
