"""Whole runs of 2,000 trees for 20 generations, variation included, beside the stock framework on NumPy."""

import functools
import operator
import random
import time

import numpy as np
from deap import algorithms, base, creator, tools
from deap import gp as deap_gp
from gplearn import genetic

import gptape
from bench.common import median_seconds, table
from gptape._gplearn_scorer import Scorer

POPULATION, GENERATIONS, COLUMNS = 2000, 20, 5
NUMBER = functools.partial(random.uniform, -1, 1)
# The rows, and the gain that each framework should have there.
TARGETS = {"cuda": (100_000, {"deap": 50, "gplearn": 15}), "cpu": (10_000, {"deap": 4, "gplearn": 1.5})}

creator.create("BenchLoss", base.Fitness, weights=(-1.0,))
creator.create("BenchTree", deap_gp.PrimitiveTree, fitness=creator.BenchLoss)


def divide_or_one(top, bottom):
    quotient = np.divide(top, bottom)
    return np.where(np.isfinite(quotient), quotient, 1)


def primitive_set(division):
    pset = deap_gp.PrimitiveSet("main", COLUMNS)
    for function, arity in [(np.add, 2), (np.subtract, 2), (np.multiply, 2), (division, 2), (np.sin, 1), (np.cos, 1)]:
        pset.addPrimitive(function, arity)
    pset.addEphemeralConstant("number", NUMBER)
    return pset


def run_deap(client, X, y):
    """Starts as gplearn does, from depths 2 to 6. Gives a way to time the last generation's encoding."""
    random.seed(0)
    pset = primitive_set(divide_or_one)
    toolbox = base.Toolbox()
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", deap_gp.cxOnePoint)
    toolbox.register("mutate", deap_gp.mutUniform, expr=functools.partial(deap_gp.genFull, min_=0, max_=2), pset=pset)
    for variation in ("mate", "mutate"):
        toolbox.decorate(variation, deap_gp.staticLimit(operator.attrgetter("height"), 17))

    encode = None
    if client:
        encode = gptape.deap.register(toolbox, pset, client.upload(X, y))
    else:
        columns = list(np.ascontiguousarray(X.T))
        toolbox.register("evaluate", lambda tree: (np.mean((deap_gp.compile(tree, pset)(*columns) - y) ** 2),))
    population = [creator.BenchTree(deap_gp.genHalfAndHalf(pset, 2, 6)) for _ in range(POPULATION)]
    algorithms.eaSimple(population, toolbox, 0.5, 0.1, GENERATIONS, verbose=False)
    return lambda: functools.partial(encode, population)


def run_gplearn(client, X, y):
    settings = {"function_set": ["add", "sub", "mul", "div", "sin", "cos"], "metric": "mse", "random_state": 0}
    make = functools.partial(gptape.gplearn.SymbolicRegressor, server=client) if client else genetic.SymbolicRegressor
    model = make(population_size=POPULATION, generations=GENERATIONS, **settings).fit(X, y)
    params = {"_metric": model._metric, "_transformer": None, "function_set": model._function_set}
    return lambda: functools.partial(Scorer(client, X, y, None, params, None).encode, model._programs[-1])


RUNS = {"deap": run_deap, "gplearn": run_gplearn}


def compare(gp, framework, rows, target, row):
    X = np.random.default_rng(0).uniform(-3, 3, (rows, COLUMNS))
    y = X[:, 0] * np.sin(X[:, 1]) + X[:, 2] * X[:, 3] / (1 + X[:, 4] ** 2)
    seconds = []
    for client in (None, gp):
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            encoder = RUNS[framework](client, X, y)
        seconds.append(time.perf_counter() - start)
    encode = encoder()
    nodes = len(encode().opcodes)
    gain, nanoseconds = seconds[0] / seconds[1], median_seconds(encode) / nodes * 1e9
    row(framework, rows, *seconds, gain, target, nodes / POPULATION, nanoseconds)


def guarded(top, bottom):
    return top / bottom if abs(bottom) > 1e-6 else 1


def time_formula_encoding(gp):
    random.seed(0)
    pset = primitive_set(guarded)
    population = [creator.BenchTree(deap_gp.genHalfAndHalf(pset, 2, 8)) for _ in range(POPULATION)]
    formulas = {guarded: "if(abs(b) > 1e-6, a/b, 1)"}
    encode = gptape.deap.Encoder(pset, gp.upload(np.eye(COLUMNS)), formulas)
    nanoseconds = median_seconds(lambda: encode(population)) / sum(map(len, population)) * 1e9
    print(f"\nEncoding for DEAP with a formula in operators=: {nanoseconds:.0f} ns a node (150)")


def run(gp, _):
    row = table(
        "framework", "rows   ", "stock s", "gptape s", "gain", "target", "nodes a tree", "encoding, ns a node (150)"
    )
    most_rows, targets = TARGETS[gp.device.partition(":")[0]]
    for framework, target in targets.items():
        for rows in (100, 1000, most_rows):
            compare(gp, framework, rows, target if rows == most_rows else "", row)
    time_formula_encoding(gp)
