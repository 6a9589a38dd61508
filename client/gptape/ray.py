"""Spreads each call's trees over several servers, which Ray places and restarts. See docs/ray.md."""

import inspect
import itertools
import os
import time
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import numpy as np
import ray
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gptape import _dataset
from gptape._errors import Error, InvalidTree
from gptape._population import Population, concatenate
from gptape._ray_worker import Worker
from gptape._requests import Trees, as_texts, join_texts
from gptape._results import Fit, Info, Scores, Timing
from gptape._rows import Selection, TreeMasks
from gptape._scoring import flat_mask
from gptape._table import Table

__all__ = ["Client", "Dataset", "connect"]

_START_SECONDS = 120
_RECOUNT_SECONDS = 2
_RETRIES = 3


class Client:
    """Workers on a Ray cluster; see `connect`."""

    def __init__(self, workers: list[Any]) -> None:
        self._workers = workers

    def upload(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        labels: Sequence[object] | None = None,
    ) -> "Dataset":
        """Like `gptape.Client.upload`. Every worker gets all of the data, and Ray keeps a copy for restarts."""
        return Dataset(self, Table(X, y, weights, dtype, labels))

    def info(self) -> list[Info]:
        """Describes each worker's server."""
        return _checked(self._call([], "info", [{}] * len(self._workers)))

    def close(self) -> None:
        """Ends the workers, and leaves Ray running."""
        workers, self._workers = self._workers, []
        for worker in workers if ray.is_initialized() else ():
            ray.kill(worker)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, table: list[Any], method: str | None, arguments: Sequence[dict[str, Any]]) -> list[Any]:
        """Gives each of the first workers its arguments."""
        if not self._workers:
            raise Error("the client is closed")
        calls = [worker.call.remote(table, method, own) for worker, own in zip(self._workers, arguments, strict=False)]
        try:
            return list(ray.get(calls))
        except ray.exceptions.RayError as error:
            raise Error(f"a worker has failed: {error}") from error


class Dataset:
    """Its methods take the arguments of `gptape.Dataset`'s, and on identical devices give the same bits."""

    def __init__(self, client: Client, table: Table) -> None:
        self.client = client
        self.shape: tuple[int, ...] = table.features.shape
        self.dtype = table.dtype
        self.labels = table.labels
        self._index = table.index
        self._table = [ray.put(table)]
        try:
            _checked(client._call(self._table, None, [{}] * len(client._workers)))
        except Error:
            self.drop()
            raise

    def evaluate(self, *arguments: Any, **options: Any) -> Scores:
        return Scores(**_joined_scores(*self._spread(_dataset.Dataset.evaluate, arguments, options)))

    def fit_constants(self, *arguments: Any, **options: Any) -> Fit:
        parts, fits = self._spread(_dataset.Dataset.fit_constants, arguments, options)
        return Fit(**_joined_scores(parts, fits), trees=concatenate([fit.trees for fit in fits]))

    def predict(self, *arguments: Any, **options: Any) -> NDArray[np.floating[Any]]:
        return np.concatenate(self._spread(_dataset.Dataset.predict, arguments, options)[1])

    def case_errors(self, *arguments: Any, **options: Any) -> NDArray[np.floating[Any]]:
        return np.concatenate(self._spread(_dataset.Dataset.case_errors, arguments, options)[1])

    def parse(self, *arguments: Any, **options: Any) -> Population:
        return concatenate(self._spread(_dataset.Dataset.parse, arguments, options)[1])

    def drop(self) -> None:
        table, self._table = self._table, []
        for reference, worker in itertools.product(table, self.client._workers):
            worker.drop.remote(reference.hex())

    def _spread(
        self, method: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
    ) -> tuple[list[range], list[Any]]:
        """Calls the method on each worker with its share of the trees, and gives the shares and the results."""
        if not self._table:
            raise Error("the dataset has been dropped")
        shared = dict(inspect.signature(method).bind(None, *arguments, **options).arguments)
        del shared["self"]
        trees: Trees = shared.pop("trees")
        trees = trees if isinstance(trees, Population) else as_texts(trees)
        if not isinstance(trees, Population):
            join_texts(trees)  # Or a worker would name a tree that is no text by its place in the share.
        masks = Selection(shared.get("rows"), self.shape[0], self._index).tree_masks
        if masks is not None and len(masks) != len(trees):
            raise Error(f"rows: there are {len(masks)} masks for {len(trees)} trees")
        fixed = self._fixed_by_range(trees, shared)

        parts = _balanced(trees, len(self.client._workers))
        shares = []
        for part in parts:
            own = slice(part.start, part.stop)
            shares.append({**shared, "trees": trees[own]})
            if masks is not None:
                shares[-1]["rows"] = TreeMasks(masks[own])
            if fixed is not None:
                shares[-1]["fixed"] = fixed(part)
        results = self.client._call(self._table, method.__name__, shares)
        problems = _problems(parts, [result if isinstance(result, InvalidTree) else None for result in results])
        if problems:
            raise InvalidTree(problems)
        return parts, _checked(results)

    def _fixed_by_range(self, trees: Trees, shared: dict[str, Any]) -> Callable[[range], NDArray[np.bool_]] | None:
        if shared.get("fixed") is None:
            return None
        reading = {name: shared[name] for name in ("dialect", "variables", "on_invalid") if name in shared}
        population = trees if isinstance(trees, Population) else self.parse(trees, **reading)
        mask, starts = np.asarray(flat_mask(shared["fixed"], population)), population._starts[2]
        return lambda part: mask[starts[part.start] : starts[part.stop]]


def connect(
    workers: int, *, device: str = "auto", threads: int | None = None, memory_limit: int | str | None = None
) -> Client:
    """Starts servers on the Ray cluster that this process has joined, or else on one for this machine alone.

    Args:
        workers: How many.
        device: "cuda" gives each a GPU, and "cpu" none. "auto" takes GPUs if the cluster has any.
        threads: The cores for each. By default, an even share of the cluster's.
        memory_limit: As for `gptape.connect`.
    """
    if not (
        isinstance(workers, int) and workers > 0 and (threads is None or (isinstance(threads, int) and threads > 0))
    ):
        raise Error(f"workers and threads must be whole numbers above 0, not {workers!r} and {threads!r}")
    if device not in ("auto", "cpu", "cuda"):
        raise Error(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}")
    if not ray.is_initialized():
        _start_ray()

    gpus = int(device == "cuda" or (device == "auto" and "GPU" in ray.cluster_resources()))
    threads = _cores_for_each(workers, gpus, threads)
    actor = ray.remote(num_cpus=threads, num_gpus=gpus, max_restarts=-1, max_task_retries=_RETRIES)(Worker)
    settings = {"device": "cuda" if gpus else "cpu", "threads": threads, "memory_limit": memory_limit}
    client = Client([actor.remote(settings) for _ in range(workers)])
    try:
        starts = [worker.call.remote([], None, {}) for worker in client._workers]
        _checked(ray.get(starts, timeout=_START_SECONDS))
    except (Error, ray.exceptions.RayError) as error:
        client.close()
        raise Error(f"not all workers have started: {error}") from error
    return client


def _cores_for_each(workers: int, gpus: int, wanted: int | None) -> int:
    """Raises unless the cluster has room for the workers now."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]

    def places(cores: int, machines: list[dict[str, float]]) -> int:
        return int(sum(min(each.get("CPU", 0) // cores, each.get("GPU", 0) if gpus else workers) for each in machines))

    sizes = [wanted] if wanted else list(range(max(int(node.get("CPU", 0)) for node in nodes) or 1, 0, -1))
    sizes = [cores for cores in sizes if places(cores, nodes) >= workers] or sizes[-1:]
    # Ray takes a moment to count what a closed client has given back.
    deadline = time.monotonic() + _RECOUNT_SECONDS
    while places(sizes[0], [ray.available_resources()]) < workers and time.monotonic() < deadline:
        time.sleep(0.1)
    for cores in sizes:
        room = min(places(cores, nodes), places(cores, [ray.available_resources()]))
        if room >= workers:
            return cores
    raise Error(f"the cluster has room for {room} workers of {cores} cores and {gpus} GPUs at present, not {workers}")


def _start_ray() -> None:
    """Whoever can reach Ray's ports can run code. It keeps to loopback only in the mode that it has for laptops."""
    if "RAY_ADDRESS" in os.environ:
        ray.init()
        return
    with (
        mock.patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        ray.init("local", include_dashboard=False)


def _balanced(trees: Population | list[str], most_parts: int) -> list[range]:
    """Consecutive runs of about equal size. There is at least one."""
    sizes = trees.lengths if isinstance(trees, Population) else np.array([len(tree) for tree in trees], int)
    ends = np.cumsum(sizes + 1)
    cuts = np.searchsorted(ends - sizes / 2, ends[-1] * np.arange(1, most_parts) / most_parts) if len(ends) else []
    bounds = sorted({0, *map(int, cuts), len(trees)})
    return list(itertools.starmap(range, itertools.pairwise(bounds))) or [range(0)]


def _checked(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, Error):
            raise result
    return results


def _problems(parts: list[range], results: Sequence[Any]) -> dict[int, str]:
    pairs = zip(parts, results, strict=True)
    return {part[tree]: text for part, result in pairs if result is not None for tree, text in result.problems.items()}


def _joined_scores(parts: list[range], results: Sequence[Scores]) -> dict[str, Any]:
    """The workers run side by side, so each time is the longest of theirs."""
    arrays = {
        name: [getattr(result, name) for result in results] for name in ("fitness", "status", "slope", "intercept")
    }
    return {
        **{name: None if each[0] is None else np.concatenate(each) for name, each in arrays.items()},
        "problems": _problems(parts, results),
        "timing": Timing(*np.max([list(vars(result.timing).values()) for result in results], axis=0).tolist()),
    }
