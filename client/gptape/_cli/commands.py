"""What each subcommand does. Each gives the exit code."""

import dataclasses
import functools
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from gptape._cli.files import read_data, read_trees, take_column
from gptape._cli.output import print_rows, printable, with_progress
from gptape._client import Client
from gptape._errors import Error, InvalidTree
from gptape._results import HIGHER_IS_BETTER, Scores, Status

_Scores = TypeVar("_Scores", bound=Scores)

# Nodes x rows between updates of the progress bar, and predictions held at once.
_WORK_PER_STEP = {"cpu": 10**10, "cuda": 10**12}
_PREDICTIONS_PER_STEP = 500_000
_FIT_STEP_EFFORT = 10


class _Job:
    """A command's files, with the data uploaded and each tree checked."""

    def __init__(self, client: Client, options: Namespace, is_scoring: bool = False) -> None:
        self._options = options
        columns = read_data(options.data, options.decimal_comma)
        target = None if options.target is None else take_column(columns, options.target, "--target", is_scoring)
        weights = take_column(columns, options.weights, "--weights", True) if is_scoring and options.weights else None
        if not columns:
            raise Error(f"{options.data} has no column besides the target")
        placed = read_trees(options.trees)
        if not placed:
            raise Error(f"{options.trees} holds no tree")
        self.trees = [tree for _, tree in placed]
        self.reading: dict[str, Any] = {"dialect": options.dialect, "variables": options.variables}

        usable = [column.values.dtype for column in columns.values() if not column.fault]
        X = np.array([column.values for column in columns.values()], np.result_type(np.float32, *usable)).T
        self.data = client.upload(X, target, weights, options.dtype, labels=list(columns))
        self.problems: list[str] = []
        try:
            self.packed = self.data.parse(self.trees, **self.reading)
        except InvalidTree as error:
            self.problems = [f"{placed[tree][0]}, {problem}" for tree, problem in error.problems.items()]
            if not is_scoring:
                raise Error(self.problems[0]) from None
            self.packed = self.data.parse(self.trees, on_invalid="worst", **self.reading)
        faults = [column.fault for column in columns.values()]
        for fault in filter(None, (faults[used] for used in np.unique(self.packed.columns))):
            raise Error(fault)

    def score_in_steps(self, method: Callable[..., _Scores], effort: int, description: str) -> list[_Scores]:
        """`effort` is the method's work for a node and row, where that of evaluate is 1."""
        work = effort * len(self.packed.opcodes) * self.data.shape[0]
        size = -(-len(self.trees) // (work // _WORK_PER_STEP[self.data.client.device.partition(":")[0]] + 1))
        settings = {name: getattr(self._options, name) for name in ("metric", "linear_scaling", "math", "huber_delta")}
        return [
            method(self.trees[first : first + size], on_invalid="worst", **settings, **self.reading)
            for first in with_progress(range(0, len(self.trees), size), description)
        ]


def score(client: Client, options: Namespace) -> int:
    job = _Job(client, options, is_scoring=True)
    return _print_ranking(job, job.score_in_steps(job.data.evaluate, 1, "Scoring"), job.trees.__getitem__, options)


def fit(client: Client, options: Namespace) -> int:
    job = _Job(client, options, is_scoring=True)
    settings = {name: getattr(options, name) for name in ("iterations", "restarts", "seed", "fit_exponents")}
    effort = _FIT_STEP_EFFORT * (options.iterations + 1) * (abs(options.restarts) + 1)
    parts = job.score_in_steps(functools.partial(job.data.fit_constants, **settings), effort, "Fitting")

    def text(tree: int) -> str:
        part, place = divmod(tree, len(parts[0].trees))
        return parts[part].trees[place] or job.trees[tree]

    return _print_ranking(job, parts, text, options)


def _print_ranking(job: _Job, parts: Sequence[Scores], text: Callable[[int], str], options: Namespace) -> int:
    fields = ["fitness", "slope", "intercept"] if options.linear_scaling else ["fitness"]
    figures = np.hstack([[getattr(part, field) for field in fields] for part in parts])
    status = np.concatenate([part.status for part in parts])
    order = np.lexsort([status, -figures[0] if options.metric in HIGHER_IS_BETTER else figures[0]])

    def rows() -> Iterator[list[Any]]:
        for rank, tree in enumerate(order[: options.top].tolist(), 1):
            cells = figures[:, tree].tolist() if np.isfinite(figures[0, tree]) else [None] * len(fields)
            yield [rank, tree, *cells, Status(status[tree]).name.lower(), text(tree)]

    print_rows(["rank", "index", options.metric, *fields[1:], "status", "tree"], rows(), options.format)
    for problem in job.problems:
        print(f"gptape: {printable(problem)}", file=sys.stderr)
    return 1 if job.problems else 0


def predict(client: Client, options: Namespace) -> int:
    job = _Job(client, options)
    trees = list(dict.fromkeys(job.trees)) if options.format == "json" else job.trees  # Its keys must differ.
    population = job.packed if trees == job.trees else job.data.parse(trees, **job.reading)
    size = _PREDICTIONS_PER_STEP // len(trees) + 1
    firsts = range(0, job.data.shape[0], size)

    def rows() -> Iterator[list[float]]:
        # A bar would get in the way of rows that scroll by.
        for first in firsts if sys.stdout.isatty() else with_progress(firsts, "Predicting"):
            yield from job.data.predict(population, rows=slice(first, first + size), math=options.math).T.tolist()

    print_rows(trees, rows(), options.format)
    return 0


def explain(client: Client, options: Namespace) -> int:
    job = _Job(client, options)
    print(*map(printable, job.data.explain(job.trees, **job.reading).splitlines()), sep="\n")
    return 0


def info(client: Client, options: Namespace) -> int:
    facts = client.info()
    if options.format == "json":
        print(json.dumps(dataclasses.asdict(facts), indent=2))
        return 0
    rows = [
        ("version", facts.version),
        ("device", f"{facts.device} ({facts.device_description})"),
        ("memory", f"{facts.memory_used >> 20:,} of {facts.memory_limit >> 20:,} MiB used"),
        *((f"dataset {each.short_id}", f"{each.rows:,} x {each.columns:,} {each.dtype}") for each in facts.datasets),
        *((f"most {name.replace('_', ' ')}", limit) for name, limit in facts.limits.items()),
        ("operators", " ".join(facts.operators)),
    ]
    print_rows(["name", "value"], rows, options.format)
    return 0
