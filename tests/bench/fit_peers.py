"""fit_constants beside pyoperon's Levenberg-Marquardt on one CPU thread (target 2x), and beside SciPy's for quality."""

import functools
import importlib.util

import numpy as np

import gptape
from bench.common import median_seconds, repeat, table
from bench.fitting import fittable_trees, fitting_data
from bench.peers import OperonProblem
from bench.sharing import read_population
from scipy_fit import scipy_loss

# Trees, their mean nodes and constants, and rows.
CASES = [(2000, 12, 3, 100), (2000, 12, 3, 1000), (100, 12, 3, 20_000), (500, 50, 10, 1000)]


def operon_fit(population, X, y):
    """Gives the seconds, and the fitted trees."""
    import pyoperon as operon

    held = OperonProblem(population, X, y)
    optimizer = operon.LMOptimizer(held.dispatch, held.problem, max_iter=10, batch_size=len(y))
    fit, chance = operon.CoefficientOptimizer(optimizer), operon.RandomGenerator(0)
    seconds, fitted = min(repeat(lambda: [fit(chance, tree)[0] for tree in held.trees]), key=lambda run: run[0])
    return seconds, gptape.operon.population(fitted, held.variables)


def beside_operon(gp):
    row = table(
        "nodes", "rows  ", "gptape ms", "pyoperon ms", "ratio", "median MSE", "pyoperon's", "1% better", "1% worse"
    )
    for count, nodes, constants, rows in CASES:
        X, y = fitting_data(rows, np.float32)
        data = gp.upload(X, y)
        population = fittable_trees(data, count, nodes, constants)
        ours = median_seconds(functools.partial(data.fit_constants, population))
        theirs, trees = operon_fit(population, X, y)
        own, other = data.fit_constants(population).fitness, data.evaluate(trees).fitness
        medians = (f"{np.median(each):.4f}" for each in (own, other))
        shares = (f"{np.mean(a < 0.99 * b):.0%}" for a, b in ((own, other), (other, own)))
        row(nodes, rows, ours * 1e3, theirs * 1e3, theirs / ours, *medians, *shares)


def beside_scipy(gp, options):
    values = np.loadtxt(options.data, delimiter=",", skiprows=1)
    X, y = values[:, :-1], values[:, -1]
    recorded, trees = read_population(options.deap)
    chosen = np.random.default_rng(0).choice(np.flatnonzero(np.isfinite(recorded)), 500, replace=False)
    data = gp.upload(X, y)
    population = data.parse([trees[index] for index in chosen])
    ours = data.fit_constants(population, iterations=100).fitness
    theirs = np.array([scipy_loss(population, tree, X, y) for tree in range(len(population))])
    print(
        f"\n500 evolved trees, 100 iterations: {np.mean(ours <= 1.05 * theirs):.1%} end within 1.05 times SciPy's loss",
        f"(target 90%), and {np.mean(1.05 * ours < theirs):.1%} more than that below it.",
        f"Median MSE: {np.median(recorded[chosen]):.1f} before, {np.median(ours):.1f} after,",
        f"{np.median(theirs):.1f} by SciPy.",
    )


def run(gp, options):
    if importlib.util.find_spec("pyoperon"):
        # pyoperon holds Python's lock while it fits, so further threads would only help gptape.
        with gptape.connect(device="cpu", threads=1) as cpu:
            beside_operon(cpu)
    else:
        print("pyoperon is not installed, so it is left out.")
    if options.deap:
        beside_scipy(gp, options)
