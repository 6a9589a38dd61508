"""What a server answers."""

import enum
import functools
import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gptape._population import Population
from gptape.v1 import gptape_pb2 as pb

HIGHER_IS_BETTER = ("r2", "pearson", "spearman", "gplearn_spearman", "accuracy")


class Status(enum.IntEnum):
    """How scoring a tree went. A tree that is NON_FINITE or INVALID has the worst fitness."""

    OK = pb.STATUS_OK
    NON_FINITE = pb.STATUS_NON_FINITE
    INVALID = pb.STATUS_INVALID
    TOO_MANY_CONSTANTS = pb.STATUS_TOO_MANY_CONSTANTS


@dataclass(frozen=True)
class Timing:
    """The server's seconds, added up over the requests that a call took."""

    compile: float
    device: float
    total: float


@dataclass(frozen=True, eq=False)
class Scores:
    """Each array has one entry a tree."""

    fitness: NDArray[np.float64]
    status: NDArray[np.uint8]
    """Values of `Status`: `scores.status == Status.OK` is a mask."""
    slope: NDArray[np.float64] | None
    intercept: NDArray[np.float64] | None
    problems: dict[int, str]
    """Why each invalid tree is, by index."""
    timing: Timing


@dataclass(frozen=True, eq=False)
class Fit(Scores):
    """Trees with fitted constants, and the scores that `evaluate` gives them."""

    trees: Population

    @functools.cached_property
    def constants(self) -> list[NDArray[np.float64]]:
        """Each tree's, fitted or not, in the order of its nodes. In text, that is from left to right."""
        return [self.trees.constants[first:last] for first, last in itertools.pairwise(self.trees._starts[2].tolist())]


@dataclass(frozen=True)
class DatasetInfo:
    short_id: str
    dtype: str
    rows: int
    columns: int
    bytes: int


@dataclass(frozen=True)
class Info:
    version: str
    device: str
    """ "cpu" or "cuda:N"."""
    device_description: str
    memory_used: int
    """The bytes that datasets take."""
    memory_limit: int
    datasets: list[DatasetInfo]
    operators: dict[str, int]
    """Each operator's number of operands, by name."""
    limits: dict[str, int]
