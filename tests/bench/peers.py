"""The CPU back end's call time for an MSE, beside pyoperon in float32 (target 2x) and NumPy in float64 (4x)."""

import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import gptape
from bench.common import SIZES, median_seconds, numpy_seconds, table, time_evaluate, trees_of, uniform_data

# To keep the run short, both sides get a share of the trees, and their times are scaled up.
MOST_TREES_X_ROWS_A_THREAD = 50_000_000


def operon_trees(operon, population, variables):
    """Operon keeps trees in postfix order, with the last operand first."""
    columns, constants, opcodes = (iter(population.columns), iter(population.constants), iter(population.opcodes))
    trees = []
    for length in population.lengths:
        stack = []
        for _ in range(length):
            op = gptape.Op(next(opcodes))
            node = operon.Node(getattr(operon.NodeType, op.name.capitalize()))
            if op == gptape.Op.CONSTANT:
                node.Value = next(constants)
            elif op == gptape.Op.VARIABLE:
                node.HashValue = variables[next(columns)].Hash
            node.Optimize = op == gptape.Op.CONSTANT
            stack.append([each for _ in range(node.Arity) for each in stack.pop()] + [node])
        trees.append(operon.Tree(stack.pop()).UpdateNodes())
    return trees


class OperonProblem:
    """pyoperon's objects only borrow one another, so this keeps them all."""

    def __init__(self, population, X, y):
        import pyoperon as operon

        self.values = np.asfortranarray(np.column_stack([X, y]))
        self.dataset = operon.Dataset(self.values)
        self.variables = sorted(self.dataset.Variables, key=lambda variable: variable.Index)
        self.trees, self.rows = operon_trees(operon, population, self.variables), operon.Range(0, len(y))
        self.problem, self.dispatch = operon.Problem(self.dataset), operon.DispatchTable()
        self.problem.TrainingRange, self.problem.Target = self.rows, self.variables[-1]


def operon_seconds(population, X, y, threads, expected):
    """The faster of its two ways to an MSE: an Evaluator for each tree, or EvaluateTrees and then NumPy."""
    import pyoperon as operon

    held, metric = OperonProblem(population, X, y), operon.MSE()
    trees = held.trees
    evaluator, chance = operon.Evaluator(held.problem, held.dispatch, metric, False), operon.RandomGenerator(0)
    individuals = [operon.Individual() for _ in trees]
    for individual, tree in zip(individuals, trees, strict=True):
        individual.Genotype = tree
    predictions = np.empty((len(trees), len(y)), np.float32)

    def by_evaluator(share):
        return [evaluator(chance, individual)[0] for individual in individuals[share::threads]]

    def mse_of(block):
        with np.errstate(all="ignore"):
            block -= y
            return np.einsum("ij,ij->i", block, block) / len(y)

    def by_batch():
        operon.EvaluateTrees(trees, held.dataset, held.rows, predictions.reshape(-1), threads)
        return np.concatenate(list(pool.map(mse_of, np.array_split(predictions, threads))))

    with ThreadPoolExecutor(threads) as pool:
        agreement = np.isclose(by_batch(), expected, rtol=1e-2).mean()
        assert agreement > 0.6, f"only {agreement:.0%} of Operon's figures agree, so its trees are not the same"
        return min(median_seconds(by_batch), median_seconds(lambda: list(pool.map(by_evaluator, range(threads)))))


def compare(gp, threads, rival, row):
    for size in ("small", "medium", "large"):
        count, rows = SIZES[size]
        X, y = uniform_data(rows, np.float32 if rival == "pyoperon" else np.float64)
        data = gp.upload(X, y)
        for operator_set in ("arith", "mixed"):
            trees = trees_of(operator_set, count)[: threads * MOST_TREES_X_ROWS_A_THREAD // rows]
            population = data.parse(trees)
            ours = time_evaluate(data, population).call
            if rival == "pyoperon":
                theirs = operon_seconds(population, X, y, threads, data.evaluate(population).fitness)
            else:
                theirs = numpy_seconds(trees, X, y, seconds=0.5)
            scale = 1e3 * count / len(trees)
            row(rival, threads, size, operator_set, ours * scale, theirs * scale, theirs / ours)
        data.drop()


def run(_, options):
    contests = [("NumPy", 1)]
    if importlib.util.find_spec("pyoperon"):
        contests += [("pyoperon", threads) for threads in sorted({1, len(os.sched_getaffinity(0))})]
    else:
        print("pyoperon is not installed, so it is left out.\n")
    row = table("rival   ", "threads", "size  ", "set  ", "gptape ms", "rival ms", "ratio")
    for rival, threads in contests:
        with gptape.connect(device="cpu", threads=threads) as gp:
            compare(gp, threads, rival, row)
