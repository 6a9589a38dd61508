"""Compares DEAP with and without fitted constants, for equal wall time, on held-out rows. See fitting.md."""

import argparse
import functools
import operator
import random
import time

import numpy as np
from deap import algorithms, base, creator, gp, tools
from sklearn.datasets import load_diabetes

import gptape

POPULATION, MOST_NODES = 1000, 50

creator.create("Loss", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Loss)


def aq(a: float, b: float) -> float:
    """A quotient without poles, which held-out rows could fall into."""
    return float(a / np.sqrt(1 + b * b))


def evolve(data: gptape.Dataset, seconds: float, fits: bool, scales: bool) -> tuple[gptape.Population, int]:
    """Gives the best tree, and the generations that there was time for."""
    pset = gp.PrimitiveSet("main", data.shape[1])
    for function, arity in [(operator.add, 2), (operator.sub, 2), (operator.mul, 2), (aq, 2), (np.tanh, 1)]:
        pset.addPrimitive(function, arity)
    for number in range(data.shape[1] // 2):  # So that a third of the leaves are constants.
        pset.addEphemeralConstant(f"number{number}", functools.partial(random.uniform, -1, 1))
    toolbox = base.Toolbox()
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=functools.partial(gp.genGrow, min_=0, max_=2), pset=pset)
    for variation in ("mate", "mutate"):
        toolbox.decorate(variation, gp.staticLimit(len, MOST_NODES))
    encode = gptape.deap.register(toolbox, pset, data, fit_constants=fits, linear_scaling=scales)

    end = time.perf_counter() + seconds
    population = [creator.Individual(gp.genHalfAndHalf(pset, 1, 4)) for _ in range(POPULATION)]
    best, generations = tools.HallOfFame(1), 0
    while generations == 0 or time.perf_counter() < end:
        new = [individual for individual in population if not individual.fitness.valid]
        for individual, fitness in zip(new, toolbox.map(toolbox.evaluate, new), strict=True):
            individual.fitness.values = fitness
        best.update(population)
        population = algorithms.varAnd(tools.selTournament(population, POPULATION, 4), toolbox, 0.8, 0.2)
        generations += 1
    return encode(best), generations


def run(client: gptape.Client, table: np.ndarray, seed: int, seconds: float, fits: bool, scales: bool) -> list[float]:
    """Gives R2 on the training rows and on the other quarter, and the generations."""
    table = np.random.default_rng(seed).permutation(table)
    training = table[: len(table) * 3 // 4]
    table = (table - training.mean(axis=0)) / training.std(axis=0)
    train, test = (client.upload(part[:, :-1], part[:, -1]) for part in np.split(table, [len(training)]))
    random.seed(seed)
    best, generations = evolve(train, seconds, fits, scales)
    model = best[0]
    if scales:  # The line comes from the training rows alone.
        line = train.evaluate(best, linear_scaling=True)
        model = f"{line.slope[0]} * ({model}) + {line.intercept[0]}"
    return [*(part.evaluate([model], "r2").fitness[0] for part in (train, test)), generations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", help="numbers under a header, target last; by default, the diabetes data")
    parser.add_argument("--seconds", type=float, default=3, help="for each run")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--linear-scaling", action="store_true")
    options = parser.parse_args()
    if options.csv:
        table = np.loadtxt(options.csv, delimiter=",", skiprows=1)
    else:
        table = np.column_stack(load_diabetes(return_X_y=True))

    with gptape.connect() as client:
        plain, fitted = (
            np.array(
                [
                    run(client, table, seed, options.seconds, fits, options.linear_scaling)
                    for seed in range(options.seeds)
                ]
            )
            for fits in (False, True)
        )
    for name, runs in [("plain", plain), ("fitted", fitted)]:
        train, test, generations = np.median(runs, axis=0)
        print(f"{name}: median R2 {train:.3f} in training and {test:.3f} held out, after {generations:.0f} generations")
    print(f"Fitting did better on the held-out rows with {np.sum(fitted[:, 1] > plain[:, 1])} of {options.seeds} seeds")


if __name__ == "__main__":
    main()
