"""fit_constants with 10 iterations, on packed mixed trees. Targets are for an H100."""

import functools

import numpy as np

from bench.common import median_seconds, table, uniform_data
from random_trees import OPERATOR_SETS, random_trees

# Trees, their mean nodes and constants, rows, and the trees a second wanted in each type.
CASES = [
    (16_000, 12, 3, 1000, {np.float32: 1e6, np.float64: 4e5}),
    (16_000, 12, 3, 100, {}),
    (1000, 12, 3, 1_000_000, {}),
    (16_000, 50, 10, 1000, {}),
    (16_000, 50, 10, 100, {}),
    (1000, 50, 10, 1_000_000, {}),
    (1000, 300, 64, 1000, {}),
    (100, 12, 3, 1000, {}),
]


def fitting_data(rows, dtype):
    X, noise = uniform_data(rows, dtype)
    return X, 1.5 * X[:, 0] * np.sin(0.8 * X[:, 1]) + np.exp(0.4 * X[:, 2]) - 0.7 * X[:, 3] + noise / 30


def fittable_trees(data, count, nodes, constants):
    """Trees that have a constant and a finite loss, since any other would cost almost nothing."""
    sizes, share = range(nodes - nodes // 3, nodes + nodes // 3 + 1), constants / (0.47 * nodes)
    trees, seed = [], 0
    while len(trees) < count:
        drawn = random_trees(count, *OPERATOR_SETS["mixed"], sizes=sizes, constant_share=share, seed=(seed := seed + 1))
        is_finite = np.isfinite(data.evaluate(drawn).fitness)
        trees += [tree for tree, fits in zip(drawn, is_finite, strict=True) if fits and 0 < tree.count(".") <= 100]
    return data.parse(trees[:count])


def run(gp, _):
    on_gpu = gp.device != "cpu"
    row = table("trees ", "nodes", "constants", "rows     ", "type   ", "call ms", "trees a second", "target   ")
    for count, nodes, constants, rows, targets in CASES:
        count = count if on_gpu else min(count, 200_000_000 // (rows * nodes))
        population = fittable_trees(gp.upload(*fitting_data(rows, np.float32)), count, nodes, constants)
        for dtype in (np.float32, np.float64):
            data = gp.upload(*fitting_data(rows, dtype))
            call = median_seconds(functools.partial(data.fit_constants, population), 0.2)
            shape = len(population.opcodes) / count, len(population.constants) / count
            target = targets.get(dtype, "") if on_gpu else ""
            row(count, *shape, rows, dtype.__name__, call * 1e3, count / call, target)
            data.drop()
