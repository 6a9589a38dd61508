"""The requests and answers of evaluate and fit_constants."""

import copy
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gptape._connection import enum_choices
from gptape._errors import Error, choose
from gptape._population import Population
from gptape._results import Scores, Timing
from gptape.v1 import gptape_pb2 as pb

MATH = enum_choices(pb.Math, "MATH_")
_METRICS = enum_choices(pb.Metric, "METRIC_")

Fixed = ArrayLike | Sequence[ArrayLike | None] | None


def scoring_request(metric: str, linear_scaling: bool, math: str, huber_delta: float) -> pb.EvaluateRequest:
    if not (isinstance(huber_delta, numbers.Real) and 0 < huber_delta < np.inf):
        raise Error(f"huber_delta must be a finite number above 0, not {huber_delta!r}")
    return pb.EvaluateRequest(
        math=choose("math", math, MATH),
        metric=choose("metric", metric, _METRICS),
        linear_scaling=_flag("linear_scaling", linear_scaling),
        huber_delta=float(huber_delta),
    )


def fit_request(
    iterations: int, restarts: int, seed: int, fit_weights: bool, fit_exponents: bool
) -> pb.FitConstantsRequest:
    return pb.FitConstantsRequest(
        iterations=_whole("iterations", iterations, 1, 32),
        restarts=_whole("restarts", restarts, 0, 32),
        seed=_whole("seed", seed, 0, 64),
        fix_weights=not _flag("fit_weights", fit_weights),
        fit_exponents=_flag("fit_exponents", fit_exponents),
    )


def fit_options(fit_constants: bool | int) -> dict[str, Any]:
    """Reads an adapter's option, which is True or a number of iterations."""
    if isinstance(fit_constants, bool | np.bool_):
        return {}
    return {"iterations": _whole("fit_constants, if not True or False,", fit_constants, 0, 32)}


def joined_scores(answers: Sequence[pb.EvaluateResponse], linear_scaling: bool, problems: dict[int, str]) -> Scores:
    def joined(field: str, dtype: str = "<f8") -> NDArray[Any]:
        return np.concatenate([np.frombuffer(getattr(answer, field), dtype) for answer in answers])

    return Scores(
        fitness=joined("fitness"),
        status=joined("status", "u1"),
        slope=joined("slope") if linear_scaling else None,
        intercept=joined("intercept") if linear_scaling else None,
        problems=problems,
        timing=Timing(
            *(sum(getattr(answer.timing, stage) for answer in answers) for stage in ("compile", "device", "total"))
        ),
    )


def fitted_trees(
    population: Population, answers: Sequence[pb.FitConstantsResponse], labels: tuple[str, ...] | None
) -> Population:
    """Trees without labels take the dataset's, so that their text names its columns."""
    trees = copy.copy(population)
    trees.constants = np.concatenate([np.frombuffer(answer.constants, "<f8") for answer in answers])
    if trees.labels is None and labels is not None and trees.columns.max(initial=0) < len(labels):
        trees.labels = labels
    return trees


def flat_mask(fixed: Fixed, population: Population) -> NDArray[np.bool_] | None:
    """Gives one boolean for each constant of the population."""
    if fixed is None:
        return None
    if not isinstance(fixed, list | tuple | np.ndarray) or getattr(fixed, "ndim", 1) == 0:
        raise Error(f"fixed must be a list or an array, not {type(fixed).__name__}")
    if len(fixed) == 0 or np.isscalar(fixed[0]):
        return _booleans("fixed", fixed, len(population.constants), "the trees have")
    if len(fixed) != len(population):
        raise Error(f"fixed has {len(fixed)} entries, and there are {len(population)} trees")
    counts = np.diff(population._starts[2]).tolist()
    return np.concatenate(
        [
            np.zeros(count, bool)
            if mask is None or population.lengths[tree] == 0
            else _booleans(f"fixed[{tree}]", mask, count, "the tree has")
            for tree, (mask, count) in enumerate(zip(fixed, counts, strict=True))
        ]
    )


def _booleans(name: str, values: Any, count: int, whose: str) -> NDArray[np.bool_]:
    is_mask = isinstance(values, np.ndarray) and values.dtype == bool and values.ndim == 1
    if not is_mask and not (np.iterable(values) and all(isinstance(each, bool | np.bool_) for each in values)):
        raise Error(f"{name} must hold True or False for each constant, not {values!r:.60}")
    mask = np.asarray(values if is_mask else list(values), bool)
    if len(mask) != count:
        raise Error(f"{name} has {len(mask)} entries, and {whose} {count} constants")
    return mask


def _flag(name: str, value: object) -> bool:
    if value is not None and not isinstance(value, int | np.bool_):
        raise Error(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def _whole(name: str, value: object, least: int, bits: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= int(value) < 2**bits:
        raise Error(f"{name} must be a whole number of at least {least} and below 2^{bits}, not {value!r:.60}")
    return int(value)
