"""Call time with and without shared subtrees. Evolved populations run in float64 on 1,048,576 resampled rows."""

import functools
import gzip

import numpy as np

from bench.common import SIZES, seconds_in_turns, table, trees_of, uniform_data
from bench.evolution import evolve

TARGETS = {"deap": 1.5, "gplearn": 2.2}


def read_population(path):
    """Gives the recorded MSEs and the trees."""
    with gzip.open(path, "rt") as lines:
        figures, trees = zip(*(line.rstrip().split("\t") for line in lines), strict=True)
    return np.array(figures, float), list(trees)


def recorded_populations(gp, options):
    for framework in TARGETS:
        if path := getattr(options, framework):
            values = np.loadtxt(options.data, delimiter=",", skiprows=1)
            X, y = values[:, :-1], values[:, -1]
            recorded, trees = read_population(path)
            data = gp.upload(X, y)
            trees = data.parse(trees, "gplearn" if framework == "gplearn" else "standard")
            fitness = data.evaluate(trees).fitness
            close, near = (np.isclose(fitness, recorded, rtol, atol=0).mean() for rtol in (1e-9, 1e-2))
            print(f"{framework}: {close:.2%} of the recorded figures within 1e-9, {near:.2%} within 1e-2\n")
            yield framework, trees, X, y


def run(gp, options):
    X, _ = uniform_data(1000, np.float64)
    y = X[:, 0] * np.sin(X[:, 1] * X[:, 2]) + np.exp(X[:, 3] / 2) * X[:, 4] - X[:, 5] ** 2
    evolved = [("evolved here", evolve(gp.upload(X, y)), X, y), *recorded_populations(gp, options)]

    row = table("workload            ", "unshared ms", "shared ms", "gain ", "target")

    def compare(name, trees, X, y, target):
        data = gp.upload(X, y)
        population = data.parse(trees)
        plain, shared = seconds_in_turns(
            [functools.partial(data.evaluate, population, early_stop=False, share_subtrees=on) for on in (False, True)]
        )
        row(name, plain * 1e3, shared * 1e3, plain / shared, target)
        data.drop()

    for name, trees, X, y in evolved:
        rows = np.random.default_rng(0).integers(len(y), size=1 << 20 if gp.info().device != "cpu" else 1 << 15)
        compare(f"{name}, {len(rows):,} rows", trees, X[rows], y[rows], TARGETS.get(name, ""))
    for size, (count, rows) in SIZES.items():
        for operator_set in ("poly", "arith", "mixed"):
            compare(f"{size} {operator_set}", trees_of(operator_set, count), *uniform_data(rows, np.float32), 0.97)
