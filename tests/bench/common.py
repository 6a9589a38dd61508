"""The workloads, and how they are timed and printed."""

import functools
import random
import statistics
import subprocess
import time
from typing import NamedTuple

import numpy as np

import numpy_trees
from random_trees import OPERATOR_SETS, random_trees

# Trees and rows.
SIZES = {"large": (1000, 1 << 20), "medium": (10_000, 16_384), "small": (10_000, 1024), "tiny": (100, 100)}


class Times(NamedTuple):
    device: float
    call: float
    compile: float


@functools.cache
def trees_of(operator_set, count, seed=1):
    return random_trees(count, *OPERATOR_SETS[operator_set], seed=seed)


def uniform_data(rows, dtype, columns=10):
    rng = np.random.default_rng(rows)
    return rng.random((rows, columns), dtype) * 6 - 3, rng.random(rows, dtype) * 6 - 3


def repeat(action, seconds=0.1):
    """Yields (wall seconds, result) for warm runs: at least three, unless one takes over a second."""
    action()
    spent, runs = 0, 0
    while spent < seconds or (runs < 3 and spent < 1):
        start = time.perf_counter()
        result = action()
        wall = time.perf_counter() - start
        spent, runs = spent + wall, runs + 1
        yield wall, result


def median_seconds(action, seconds=0.1):
    return statistics.median(wall for wall, _ in repeat(action, seconds))


def seconds_in_turns(actions, seconds=1.0):
    """Each action's median time. They take turns in a random order, so that drift falls on all alike."""
    chance = random.Random(0)

    def one_round():
        times = [0.0] * len(actions)
        for turn in chance.sample(range(len(actions)), len(actions)):
            start = time.perf_counter()
            actions[turn]()
            times[turn] = time.perf_counter() - start
        return times

    return np.median([times for _, times in repeat(one_round, seconds)], axis=0)


def time_evaluate(data, trees, seconds=0.1, early_stop=False, **options):
    runs = [
        (scores.timing.device, wall, scores.timing.compile)
        for wall, scores in repeat(lambda: data.evaluate(trees, early_stop=early_stop, **options), seconds)
    ]
    return Times(*np.median(runs, axis=0))


def node_count(trees):
    return sum(tree.count("(") + tree.count(",") + 1 for tree in trees)


def numpy_seconds(trees, X, y, seconds=0.15):
    """NumPy's time for the MSE of all trees on one core, scaled up from those that it scores in `seconds`."""
    columns = list(np.ascontiguousarray(X.T))
    spent, done = 0, 0
    with np.errstate(all="ignore"):
        while spent < seconds and done < len(trees):
            function = numpy_trees.to_function(trees[done], X.dtype)
            start = time.perf_counter()
            residuals = function(columns) - y
            np.einsum("i,i", residuals, residuals) / len(y)
            spent, done = spent + time.perf_counter() - start, done + 1
    return spent * node_count(trees) / node_count(trees[:done])


def tera(population, data, seconds):
    """Throughput: 10^12 submitted nodes x rows a second."""
    return len(population.opcodes) * data.shape[0] / seconds / 1e12


def ask_driver(gp, field):
    """One of nvidia-smi's figures for the server's GPU, or "" on the CPU."""
    device = gp.info().device
    query = [f"--id={device.removeprefix('cuda:')}", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return "" if device == "cpu" else int(subprocess.check_output(["nvidia-smi", *query]))


def table(*headings):
    """Prints the head of a Markdown table, and gives a function that prints a row."""

    def row(*cells):
        texts = [
            f"{cell:,.0f}"
            if isinstance(cell, float) and cell >= 1000
            else f"{cell:.3g}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        ]
        print(
            "|",
            " | ".join(text.ljust(len(heading)) for text, heading in zip(texts, headings, strict=True)),
            "|",
            flush=True,
        )

    row(*headings)
    row(*("-" * len(heading) for heading in headings))
    return row
