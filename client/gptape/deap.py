"""Scores a DEAP generation in one call. See docs/deap.md."""

import functools
import inspect
import itertools
import numbers
import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gptape._dataset import Dataset
from gptape._errors import Error
from gptape._meanings import NotNumeric, Operators, find_meaning, sample_values
from gptape._population import Op, Population
from gptape._results import HIGHER_IS_BETTER, Fit
from gptape._scoring import fit_options
from gptape._vocabulary import LITERAL, Vocabulary, locate_constants

__all__ = ["Encoder", "register"]

Fitness = tuple[float, ...]

# Epsilon-lexicase selection subtracts errors, which must therefore be finite.
_WORST_CASE_ERROR = 1e300
_FOR_FITS_ONLY = ("iterations", "restarts", "seed", "fit_weights", "fit_exponents")


def register(
    toolbox: Any,
    pset: Any,
    data: Dataset,
    *,
    operators: Operators | None = None,
    per_case: bool = False,
    fit_constants: bool | int = False,
    **options: Any,
) -> "Encoder":
    """Sets `toolbox.evaluate` and `toolbox.map`, so that DEAP's algorithms score a generation in one call.

    Args:
        toolbox: Decorate its `evaluate` after this call, not before.
        pset: The primitive set. Its arguments are the dataset's columns, in order.
        data: From `Client.upload`.
        operators: For functions that gptape cannot match by itself: each one, or its name, to an operator's name or
            an expression in a, b, c, ...
        per_case: Makes the fitness each row's absolute error, for lexicase selection.
        fit_constants: Fits each individual's ephemeral constants when it is scored, and writes them into it. A number
            gives the iterations.
        options: For `Dataset.evaluate`, such as metric, linear_scaling and rows; or for `Dataset.case_errors` or
            `Dataset.fit_constants`.

    Returns:
        A function that turns individuals into a `Population`, for any other call.
    """
    if _looks_decorated(getattr(toolbox, "evaluate", None)):
        raise Error(
            "toolbox.evaluate seems to have a decorator, which would be lost; "
            'call toolbox.unregister("evaluate") before register, and toolbox.decorate after it'
        )
    encoder = Encoder(pset, data, operators)
    scorer = _Scorer(toolbox, encoder, data, per_case, fit_constants, options)
    toolbox.register("evaluate", scorer.evaluate)
    toolbox.register("map", scorer.map)
    return encoder


class Encoder:
    """Turns individuals into a `Population`. The arguments are those of `register`."""

    def __init__(self, pset: Any, data: Dataset, operators: Operators | None = None) -> None:
        if len(pset.arguments) != data.shape[1]:
            raise Error(f"the primitive set has {len(pset.arguments)} arguments, and the data {data.shape[1]} columns")
        self._data = data
        self._vocabulary = Vocabulary()
        self._codes: dict[str, int] = {}
        terminals = list(itertools.chain(*pset.terminals.values()))
        for terminal in terminals:
            self._add_terminal(pset, terminal)

        primitives = {primitive.name: primitive for primitive in itertools.chain(*pset.primitives.values())}
        for name in primitives.keys() - pset.context.keys():
            raise Error(f"{name} is an automatically defined function, which gptape cannot map")
        for key in operators or ():
            if not any(key == name or key is pset.context[name] for name in primitives):
                raise Error(f"operators has an entry for {key!r}, which is not in the primitive set")

        rows = np.linspace(0, data.shape[0] - 1, 16).astype(int)
        samples = sample_values(data.predict(_columns(data), rows=rows))
        is_logic = _is_logic(pset, terminals, primitives.values(), data)
        for name, primitive in primitives.items():
            find = functools.partial(
                find_meaning, data.client, name, pset.context[name], samples=samples, operators=operators
            )
            try:
                meaning = find([is_logic or issubclass(kind, bool | np.bool_) for kind in primitive.args])
            except NotNumeric:  # Such as operator.and_, on a class that stands for booleans.
                meaning = find([not issubclass(kind, numbers.Number) and kind is not object for kind in primitive.args])
            self._codes[name] = self._vocabulary.add_function(meaning, primitive.arity)

    def __call__(self, individuals: Iterable[Sequence[Any]]) -> Population:
        trees = list(individuals)
        code_of = self._codes.get
        try:
            nodes: list[Any] = functools.reduce(operator.iadd, trees, [])
            codes = self._vocabulary.pack([code_of(node.name, LITERAL) for node in nodes])
        except (AttributeError, TypeError):
            raise Error("individuals come in a list, and each individual must be one deap.gp.PrimitiveTree") from None
        literals = [nodes[place] for place in np.flatnonzero(codes == LITERAL).tolist()]
        try:
            values = [node.value + 0.0 for node in literals]
        except (AttributeError, TypeError):
            strange = next(node for node in literals if not _is_number(getattr(node, "value", None)))
            raise Error(f"{strange.name} is not a number, nor in the primitive set that gptape was given") from None
        return self._vocabulary.population(codes, values, list(map(len, trees)))

    def fit_constants(self, individuals: Iterable[list[Any]], **options: Any) -> Fit:
        """Fits the individuals' ephemeral constants, and writes them in. It leaves their fitness attributes alone."""
        if "fixed" in options:
            raise Error("fixed does not apply to individuals: all constants but the ephemeral ones are fixed")
        trees = list(individuals)
        population = self(trees)
        owners, places = locate_constants(population)
        spots = [(trees[owner], at) for owner, at in zip(owners.tolist(), places.tolist(), strict=True)]
        nodes = [tree[at] for tree, at in spots]
        # All nodes of one ephemeral constant have a class of their own, so one of them speaks for the rest.
        is_free = {kind: _is_free(node) for kind, node in {type(node): node for node in nodes}.items()}
        fixed = np.array([not is_free[type(node)] for node in nodes], bool)
        fit = self._data.fit_constants(population, fixed=fixed, **options)

        changed = np.flatnonzero(~fixed & (fit.trees.constants != population.constants))
        for constant, value in zip(changed.tolist(), fit.trees.constants[changed].tolist(), strict=True):
            tree, at = spots[constant]
            # Clones share their nodes, so this takes a new one. Its own constructor would draw a random number.
            node = object.__new__(type(tree[at]))
            node.value = value
            list.__setitem__(tree, at, node)
        return fit

    def _add_terminal(self, pset: Any, terminal: Any) -> None:
        if isinstance(terminal, type):  # Ephemeral, so each node has its own value.
            return
        if terminal.value in pset.arguments:
            self._codes[terminal.name] = self._vocabulary.add_column(pset.arguments.index(terminal.value))
        elif not _is_number(value := _value_of(pset, terminal)):
            raise Error(f"the terminal {terminal.name} is {value!r:.60}, not a number")
        elif isinstance(terminal.value, str):
            self._codes[terminal.name] = self._vocabulary.add_constant(float(value))


class _Scorer:
    def __init__(
        self, toolbox: Any, encode: Encoder, data: Dataset, per_case: bool, fits: bool | int, options: dict[str, Any]
    ) -> None:
        self._toolbox = toolbox
        earlier = getattr(getattr(toolbox.map, "func", None), "__self__", None)
        self._other_map: Callable[..., Any] = earlier._other_map if isinstance(earlier, _Scorer) else toolbox.map
        self._encode = encode
        self._is_maximized = options.get("metric") in HIGHER_IS_BETTER
        self._per_case = per_case
        self._fit_options = fit_options(fits) | options if fits else None
        if fits:
            options = {name: value for name, value in options.items() if name not in _FOR_FITS_ONLY}
        self._call: Callable[..., Any] = functools.partial(data.case_errors if per_case else data.evaluate, **options)
        self._ready = threading.local()
        try:
            self._score([])  # So that a wrong option shows now.
        except TypeError as error:
            raise Error(str(error)) from None

    def evaluate(self, individual: Any) -> Fitness:
        """Scores one individual with gptape."""
        ready = getattr(self._ready, "scores", {}).get(id(individual))
        if ready is not None and ready[0] == _contents(individual):  # A decorator may have changed it.
            return ready[1]  # type: ignore[no-any-return]
        return self._score([individual])[0]

    def map(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> Any:
        """Like map, but scores all individuals in one call if the function is toolbox.evaluate."""
        is_plain = getattr(function, "func", None) == self.evaluate
        if len(iterables) != 1 or not (is_plain or function is getattr(self._toolbox, "evaluate", None)):
            return self._other_map(function, *iterables)
        individuals = list(iterables[0])
        scores = self._score(individuals)
        if is_plain:
            self._check_direction(individuals[:1])
            return scores
        # Decorators run as usual, and find each score waiting.
        pairs = zip(individuals, scores, strict=True)
        self._ready.scores = {id(individual): (_contents(individual), score) for individual, score in pairs}
        try:
            results = [function(individual) for individual in individuals]
        finally:
            self._ready.scores = {}
        # A decorator may turn the metric round, so only the scores that it passed on can be checked.
        self._check_direction([each for each, a, b in zip(individuals, scores, results, strict=True) if a is b][:1])
        return results

    def _score(self, individuals: list[Any]) -> list[Fitness]:
        result: Any = (
            None if self._fit_options is None else self._encode.fit_constants(individuals, **self._fit_options)
        )
        if result is None or self._per_case:
            result = self._call(result.trees if result else self._encode(individuals))
        if self._per_case:
            return list(map(tuple, np.minimum(result, _WORST_CASE_ERROR, dtype=float).tolist()))
        return list(zip(result.fitness.tolist()))

    def _check_direction(self, individuals: list[Any]) -> None:
        for weights in (each.fitness.weights for each in individuals if hasattr(each, "fitness")):
            if weights[0] != 0 and (weights[0] > 0) != self._is_maximized:
                better, sign = ("higher", "positive") if self._is_maximized else ("lower", "negative")
                raise Error(f"{better} is better for this metric, so the fitness needs a {sign} weight")


def _contents(individual: Iterable[Any]) -> list[tuple[str, object]]:
    return [(node.name, getattr(node, "value", None)) for node in individual]


def _is_free(node: Any) -> bool:
    """Whether a constant is ephemeral, and may be any real number."""
    # A class of the user's own may stand for booleans or for numbers, so there the value tells.
    is_real = (
        node.ret is object or issubclass(node.ret, float | np.floating) or isinstance(node.value, float | np.floating)
    )
    return hasattr(type(node), "func") and is_real and not isinstance(node.value, bool | np.bool_)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_)


def _value_of(pset: Any, terminal: Any) -> Any:
    return pset.context.get(terminal.value, terminal.value) if isinstance(terminal.value, str) else terminal.value


def _columns(data: Dataset) -> Population:
    count = data.shape[1]
    return Population([Op.VARIABLE] * count, range(count), [], [1] * count)


def _is_logic(pset: Any, terminals: list[Any], primitives: Iterable[Any], data: Dataset) -> bool:
    """Whether every value in every tree is 0 or 1, although no type says so."""
    if any(isinstance(each, type) or _value_of(pset, each) not in (0, 1, *pset.arguments) for each in terminals):
        return False
    try:
        for primitive in primitives:
            function = pset.context[primitive.name]
            with np.errstate(all="raise"):
                if any(function(*bits) not in (0, 1) for bits in itertools.product((0, 1), repeat=primitive.arity)):
                    return False
    except Exception:
        return False
    strays = "+".join(f"(x{column} != 0) * (x{column} != 1)" for column in range(data.shape[1]))
    return not data.predict([strays], variables="positions").any()


def _looks_decorated(evaluate: Any) -> bool:
    """A decorator's result is an object of its own class, or holds the function that it was given."""
    function = getattr(evaluate, "func", evaluate)
    if function is None:
        return False
    held = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    held += [*getattr(evaluate, "args", ()), *getattr(evaluate, "keywords", {}).values()]
    return not inspect.isroutine(function) or hasattr(function, "__wrapped__") or any(map(inspect.isroutine, held))
