"""Gives gplearn's programs the fitness that gplearn would."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from gplearn import fitness
from numpy.typing import NDArray

from gptape._client import Client
from gptape._errors import Error
from gptape._meanings import Operators, find_meaning, sample_values
from gptape._population import Op, Population
from gptape._rows import TreeMasks, pack_mask
from gptape._scoring import fit_options
from gptape._vocabulary import LITERAL, Vocabulary, locate_constants

_Result = TypeVar("_Result")

_METRICS = {
    fitness.mean_absolute_error.function: "mae",
    fitness.mean_square_error.function: "mse",
    fitness.root_mean_square_error.function: "rmse",
    fitness.weighted_pearson.function: "pearson",
    fitness.weighted_spearman.function: "gplearn_spearman",
    fitness.log_loss.function: "log_loss",
}
_LEAST_PROBABILITY = 1e-15
_PREDICTIONS_AT_ONCE = 10_000_000


class Scorer:
    """Holds one fit's data on the server, until it is dropped."""

    def __init__(
        self,
        client: Client,
        X: NDArray[Any],
        y: NDArray[Any],
        weights: NDArray[Any] | None,
        params: dict[str, Any],
        operators: Operators | None,
    ) -> None:
        self._y, self._weights = y, weights
        self._metric = params["_metric"]
        self._name = _METRICS.get(self._metric.function)
        self._client, self._operators = client, operators
        self._samples = sample_values(X)
        self._vocabulary = Vocabulary()
        self._codes: dict[Any, int] = {column: self._vocabulary.add_column(column) for column in range(X.shape[1])}
        self._by_function: dict[Any, int] = {}
        for function in params["function_set"]:
            self._learn(function)

        # Nodes to put in front of each program.
        self._head = [self._learn(params["_transformer"])] if params["_transformer"] else []
        if self._name == "gplearn_spearman":
            self._head = self._clip(-np.finfo(float).max, np.finfo(float).max) + self._head  # It ranks infinities.
        if self._name == "log_loss":
            X, y = np.column_stack([X, 1 - y, 2 * y - 1]), np.zeros(len(y))
            self._head = self._log_of_likelihood(X.shape[1] - 2) + self._head
            self._root = [self._vocabulary.add_operator(Op.SQRTABS)]
        self.data = client.upload(X, y, weights, dtype=np.float64)

    def encode(self, programs: Sequence[Any], front: Sequence[int] = ()) -> Population:
        head = [*front, *self._head]
        trees = [program.program for program in programs]
        nodes: list[Any] = functools.reduce(operator.iadd, trees, [])
        table, kinds = self._codes, set(map(type, self._codes))
        try:
            # 1 is a column and 1.0 a constant, but they are the same key.
            codes = self._vocabulary.pack([table[node] if type(node) in kinds else LITERAL for node in nodes])
        except KeyError as unknown:  # A warm start brings functions of its own.
            self._learn(unknown.args[0])
            return self.encode(programs, front)
        literals = [nodes[place] for place in np.flatnonzero(codes == LITERAL).tolist()]
        lengths = np.array(list(map(len, trees)))
        if head:
            starts = np.repeat(np.cumsum(lengths) - lengths, len(head))
            codes = np.insert(codes, starts, np.tile(head, len(trees)))
        return self._vocabulary.population(codes, literals, (lengths + len(head)).tolist())

    def score(self, programs: Sequence[Any], is_subsampled: bool, fit_constants: bool | int) -> None:
        """Sets each program's raw_fitness_, and its oob_fitness_ if it has rows of its own."""
        population = self.encode(programs) if self._name else None
        masks = np.array([self._own_rows(program) for program in programs]) if is_subsampled else None
        if fit_constants:
            if population is None:
                raise Error("fit_constants needs one of gplearn's own metrics")
            population = self._fit(programs, population, masks, fit_options(fit_constants))

        def assign(attribute: str, masks: NDArray[np.uint8] | None) -> None:
            values = None if population is None else self._by_server(population, masks)
            if values is None:
                values = self._by_own_function(programs, masks)
            for program, value in zip(programs, values.tolist(), strict=True):
                setattr(program, attribute, value)

        assign("raw_fitness_", masks)
        if masks is not None:
            assign("oob_fitness_", ~masks)

    def _fit(
        self, programs: Sequence[Any], population: Population, masks: NDArray[np.uint8] | None, options: dict[str, Any]
    ) -> Population:
        """Writes fitted constants into the programs, and gives them packed."""
        owners, places = locate_constants(population)
        places -= len(self._head)
        model = population
        if self._name == "log_loss":  # The squares of these roots add up to the loss.
            model, options = self.encode(programs, self._root), {**options, "metric": "mse"}
        is_correlation = self._metric.greater_is_better  # Which has no sign, like one after linear scaling.
        fit = self._call(
            self.data.fit_constants, model, masks, fixed=places < 0, linear_scaling=is_correlation, **options
        )
        if fit is None:
            return population
        if self._name == "gplearn_spearman":  # The line's sign need not be that of the ranks' correlation.
            before, after = (np.asarray(self._by_server(trees, masks)) for trees in (population, fit.trees))
            fit.trees.constants = np.where((after > before)[owners], fit.trees.constants, population.constants)
        changed = fit.trees.constants != population.constants
        for owner, place, value in zip(
            *(each[changed].tolist() for each in (owners, places, fit.trees.constants)), strict=True
        ):
            programs[owner].program[place] = value
        population.constants = fit.trees.constants
        return population

    def _call(
        self, method: Callable[..., _Result], population: Population, masks: NDArray[np.uint8] | None, **options: Any
    ) -> _Result | None:
        """Gives None if a correlation meets a constant target, which gplearn's own function scores as 0."""
        metric = options.pop("metric", "mae" if self._name == "log_loss" else self._name)
        try:
            return method(population, metric=metric, rows=None if masks is None else TreeMasks(masks), **options)
        except Error as error:
            if self._metric.greater_is_better and re.search("target is constant|no row", str(error)):
                return None
            raise

    def _by_server(self, population: Population, masks: NDArray[np.uint8] | None) -> NDArray[np.float64] | None:
        scores = self._call(self.data.evaluate, population, masks)
        if scores is None:
            return None
        values = scores.fitness
        if not self._metric.greater_is_better:
            return values
        return np.where(np.isfinite(values), np.abs(values), 0)  # gplearn's have no sign, and are 0 where undefined.

    def _by_own_function(self, programs: Sequence[Any], masks: NDArray[np.uint8] | None) -> NDArray[np.float64]:
        rows = len(self._y)
        weights = np.ones(rows) if self._weights is None else self._weights
        step = _PREDICTIONS_AT_ONCE // rows + 1
        values: list[float] = []
        for first in range(0, len(programs), step):
            for predictions in self.data.predict(self.encode(programs[first : first + step])):
                counts = 1 if masks is None else np.unpackbits(masks[len(values)], count=rows, bitorder="little")
                values.append(self._metric(self._y, predictions, weights * counts))
        return np.where(np.isnan(values), -self._metric.sign * np.inf, values)

    def _own_rows(self, program: Any) -> NDArray[np.uint8]:
        mask = np.ones(len(self._y), bool)
        mask[program.get_all_indices()[1]] = False
        return pack_mask(mask)

    def _learn(self, node: Any) -> int:
        """Goes by what a function does: make_function lets any function have any name."""
        if node.function not in self._by_function:
            meaning = find_meaning(self._client, node.name, node, [False] * node.arity, self._samples, self._operators)
            self._by_function[node.function] = self._vocabulary.add_function(meaning, node.arity)
        self._codes[node] = self._by_function[node.function]
        return self._codes[node]

    def _clip(self, low: float, high: float) -> list[int]:
        words = self._vocabulary
        return [
            words.add_operator(Op.MIN),
            words.add_constant(high),
            words.add_operator(Op.MAX),
            words.add_constant(low),
        ]

    def _log_of_likelihood(self, column: int) -> list[int]:
        """log(clip(1 - y + (2y - 1) q)), whose mean size is gplearn's clipped loss, with its rounding."""
        words = self._vocabulary
        return [
            words.add_operator(Op.LOG),
            *self._clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY),
            words.add_operator(Op.ADD),
            words.add_column(column),
            words.add_operator(Op.MUL),
            words.add_column(column + 1),
        ]
