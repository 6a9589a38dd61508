"""gplearn's estimators, with gptape scoring each generation. See docs/gplearn.md.

gplearn has no public hook for a whole generation. So `fit` runs a copy of gplearn's own, in which a few private names
stand for other things. gplearn itself is left as it is, for other threads.
"""

import contextlib
import inspect
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import gplearn
import numpy as np
from gplearn import genetic

from gptape._client import Client, connect
from gptape._connection import check_not_forked
from gptape._errors import Error
from gptape._gplearn_scorer import Scorer
from gptape._meanings import Operators

__all__ = ["SymbolicClassifier", "SymbolicRegressor", "SymbolicTransformer"]

_Estimator = TypeVar("_Estimator", bound=type)

_HOOK_PARAMETERS = ["n_programs", "parents", "X", "y", "sample_weight", "seeds", "params"]


class _Evolution:
    """Stands in for gplearn's _parallel_evolve during one fit."""

    def __init__(self, client: Client, estimator: "_OnServer", cleanup: contextlib.ExitStack) -> None:
        self._client, self._estimator, self._cleanup = client, estimator, cleanup
        self._scorer: Scorer | None = None
        hook = getattr(genetic, "_parallel_evolve", None)
        if hook is None or list(inspect.signature(hook).parameters) != _HOOK_PARAMETERS:
            raise _changed("_parallel_evolve")
        self._program = getattr(genetic, "_Program", object)
        methods = {"raw_fitness": lambda *_: None, "get_all_indices": lambda *arguments: self._keep_state(*arguments)}
        self._breed = _with_names(
            hook, _Program=type("Unscored", (self._program,), methods), check_random_state=self._seeded
        )
        self._random = np.random.RandomState(0)
        self._any_state = self._random.get_state()
        self._is_subsampled = False

    def __call__(self, count: int, parents: Any, X: Any, y: Any, weights: Any, seeds: Any, params: Any) -> Any:
        if self._scorer is None:
            self._scorer = Scorer(self._client, X, y, weights, params, self._estimator.operators)
            self._cleanup.callback(self._scorer.data.drop)
        _mend_parsimony(parents or [])
        own_rows = int(params["max_samples"] * len(X))
        self._is_subsampled = own_rows < len(X)
        # Breeding needs no rows: each program has its own seed, and draws its rows last.
        programs = self._breed(count, parents, X[:1], y[:1], None, seeds, {**params, "max_samples": 1.0})
        for program in programs:
            if program.raw_fitness_ is not None or getattr(program, "_indices_state", None) is None:
                raise _changed("_Program")
            program.__class__, program._n_samples, program._max_samples = self._program, len(X), own_rows
        self._scorer.score(programs, self._is_subsampled, self._estimator.fit_constants)
        return programs

    def _seeded(self, seed: int) -> np.random.RandomState:
        """Gives the same numbers as a new generator, which would take longer to make than the program does."""
        self._random.seed(seed)
        return self._random

    def _keep_state(self, program: Any, _rows: int, _own_rows: int, random: Any) -> tuple[slice, slice]:
        """Puts off drawing the program's rows. Where it has them all, any state draws the same."""
        program._indices_state = random.get_state() if self._is_subsampled else self._any_state
        return slice(0), slice(0)


def _mend_parsimony(programs: list[Any]) -> None:
    """One infinite fitness makes gplearn's "auto" coefficient NaN, and with it every program's fitness."""
    if not any(program.fitness_ != program.fitness_ for program in programs):
        return
    finite = [(program.length_, program.raw_fitness_) for program in programs if np.isfinite(program.raw_fitness_)]
    with np.errstate(all="ignore"):
        coefficient = np.cov(finite, rowvar=False)[1, 0] / np.var(finite, axis=0)[0] if len(finite) > 1 else 0.0
    for program in programs:
        program.fitness_ = program.fitness(coefficient if np.isfinite(coefficient) else 0.0)


def _with_names(function: Any, **names: object) -> Callable[..., Any]:
    """A copy of a function, in which some global names mean something else."""
    code = function.__code__
    used = {name for part in (code, *code.co_consts) if inspect.iscode(part) for name in part.co_names}
    for name in names.keys() - used:
        raise _changed(name)
    return types.FunctionType(
        code, {**function.__globals__, **names}, None, function.__defaults__, function.__closure__
    )


def _changed(name: str) -> Error:
    return Error(
        f"gptape relies on gplearn's private {name}, which has changed in gplearn {gplearn.__version__}; "
        "gplearn 0.4.3 works"
    )


def _one_after_another(**_: object) -> Callable[[Iterable[Any]], list[Any]]:
    return lambda jobs: [function(*arguments, **keywords) for function, arguments, keywords in jobs]


class _PrivateServer:
    """One for all estimators, since a GPU takes about a second to start."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._client: Client | None = None

    def client(self) -> Client:
        check_not_forked()
        with self._lock:
            with contextlib.suppress(Error):  # It may have ended.
                if self._client is not None and self._client.info():
                    return self._client
            self._client = connect()
            return self._client


_private_server = _PrivateServer()


@contextlib.contextmanager
def _connected(server: Client | str | None) -> Iterator[Client]:
    if server is None or isinstance(server, Client):
        yield server or _private_server.client()
    else:
        with connect(server) as client:
            yield client


class _OnServer:
    def __init__(
        self,
        *,
        server: Client | str | None = None,
        operators: Operators | None = None,
        fit_constants: bool | int = False,
        **params: Any,
    ) -> None:
        super().__init__(**params)
        self.server = server
        self.operators = operators
        self.fit_constants = fit_constants

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Evolves programs as gplearn's `fit` does."""
        with _connected(self.server) as client, contextlib.ExitStack() as cleanup:
            fit = _with_names(
                genetic.BaseSymbolic.fit,
                _parallel_evolve=_Evolution(client, self, cleanup),
                _partition_estimators=lambda count, _: (1, [count], [0, count]),
                Parallel=_one_after_another,
            )
            fitted = fit(self, X, y, sample_weight)
        _mend_parsimony(fitted._programs[-1])
        return fitted

    def __getstate__(self) -> dict[str, Any]:
        """A private server ends with this process, so a pickle does not keep the way to it."""
        state = dict(super().__getstate__())  # type: ignore[call-overload]
        if isinstance(self.server, Client) and self.server.is_private:
            state["server"] = None
        return state  # type: ignore[no-any-return]


def _with_gplearns_parameters(estimator: _Estimator) -> _Estimator:
    """scikit-learn reads an estimator's parameters from the signature of its __init__."""

    def __init__(self: _OnServer, **params: Any) -> None:
        _OnServer.__init__(self, **params)

    theirs = inspect.signature(estimator.__bases__[1].__init__)  # type: ignore[misc]
    ours = inspect.signature(_OnServer.__init__).parameters
    parameters = [*theirs.parameters.values(), ours["server"], ours["operators"], ours["fit_constants"]]
    __init__.__signature__ = theirs.replace(parameters=parameters)  # type: ignore[attr-defined]
    estimator.__init__ = __init__  # type: ignore[misc]
    return estimator


@_with_gplearns_parameters
class SymbolicRegressor(_OnServer, genetic.SymbolicRegressor):  # type: ignore[misc]
    """gplearn's SymbolicRegressor, with three more parameters.

    Args:
        server: A `gptape.Client` or an address. By default, a private server.
        operators: For functions from make_function that gptape cannot match by itself: each one's name, to an
            operator's name or an expression in a, b, c, ...
        fit_constants: Fits each program's constants when it is scored, and writes them into it. A number gives the
            iterations.
    """


@_with_gplearns_parameters
class SymbolicClassifier(_OnServer, genetic.SymbolicClassifier):  # type: ignore[misc]
    """gplearn's SymbolicClassifier, with the further parameters of `SymbolicRegressor`."""


@_with_gplearns_parameters
class SymbolicTransformer(_OnServer, genetic.SymbolicTransformer):  # type: ignore[misc]
    """gplearn's SymbolicTransformer, with the further parameters of `SymbolicRegressor`."""
