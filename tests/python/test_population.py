"""Packed trees: their formulas, and their text."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gptape
from gptape import Op, Population
from gptape._nodes import ARITIES
from random_trees import random_trees

X = np.random.default_rng(0).uniform(-2, 2, (50, 3))
V, C = Op.VARIABLE, Op.CONSTANT
# b * 3 - b, which ignores its first operand, and sin(a) + 0.5.
FORMULAS = [
    (2, Population([Op.SUB, Op.MUL, V, C, V], [1, 1], [3], [5])),
    (1, Population([Op.ADD, Op.SIN, V, C], [0], [0.5], [4])),
]


def test_the_clients_arities_are_the_servers(cpu):
    assert cpu.info().operators == ARITIES


@pytest.mark.parametrize("labels", [None, ["inf", "a `b` (c)", "x0"], ["é", "2a", "sin"]])
def test_text_reads_back_to_the_same_tree(cpu, labels):
    data = cpu.upload(X, labels=labels)
    binary = ["add", "sub", "mul", "div", "pow", "lt", "gplearn_div"]
    population = data.parse(random_trees(300, binary, ["neg", "sin"], columns=3), variables="positions")
    population.constants[:6] = [1 / 3, -0.0, 5e-324, -1e22, 1e16, -7]
    again = data.parse(list(population))
    for name in ("opcodes", "columns", "constants", "lengths"):
        assert getattr(again, name).tobytes() == getattr(population, name).tobytes()
    strange = Population([Op.POW, C, C] * 2, [], [-np.inf, 3, np.nan, 1], [3, 3], labels=labels)
    assert_array_equal(data.predict(list(strange))[:, 0], [-np.inf, np.nan])


def test_text_in_each_order():
    leaves = {"columns": [2], "constants": [0.5, -2], "lengths": [4]}
    for order, opcodes in [
        ("prefix", [Op.SUB, Op.WEIGHTED_VARIABLE, Op.EXP, C]),
        ("postfix", [Op.WEIGHTED_VARIABLE, C, Op.EXP, Op.SUB]),
        ("breadth_first", [Op.SUB, Op.WEIGHTED_VARIABLE, Op.EXP, C]),
    ]:
        assert Population(opcodes, **leaves, order=order)[-1] == "0.5*x2 - exp(-2)"
    assert len(Population([Op.ABS] * 100_000 + [V], [0], [], [100_001])[0]) == 500_002
    two = Population([Op.ADD, V, Op.WEIGHTED_VARIABLE], [0, 1], [3], [2, 1])
    assert (str(two), list(two[1:]), len(two[5:1])) == ("\n3*x1", ["3*x1"], 0)


def test_formulas_are_written_out(gp, rng):
    def grow(depth):
        op = rng.choice([128, 129, Op.MUL] if depth else [V, C, Op.WEIGHTED_VARIABLE])
        return [op] + [node for _ in range({128: 2, 129: 1, Op.MUL: 2}.get(op, 0)) for node in grow(depth - 1)]

    trees = [grow(depth % 7) for depth in range(500)]
    opcodes = np.concatenate(trees)
    columns = rng.integers(3, size=np.isin(opcodes, [V, Op.WEIGHTED_VARIABLE]).sum())
    constants = rng.normal(size=np.isin(opcodes, [C, Op.WEIGHTED_VARIABLE]).sum())
    population = Population(opcodes, columns, constants, list(map(len, trees)), formulas=FORMULAS)
    data = gp.upload(X)
    assert Population([128, V, 129, V], [0, 1], [], [4], formulas=FORMULAS)[0] == "(sin(x1) + 0.5)*3 - (sin(x1) + 0.5)"
    assert_array_equal(data.predict(population), data.predict(list(population)))


def test_a_malformed_tree_with_formulas_fails_alone(cpu):
    trees = [[128, V], [129, V], [130, V], [129, V, V], [], [128, V] * 20 + [V]]
    opcodes = [node for tree in trees for node in tree]
    population = Population(opcodes, [0] * opcodes.count(V), [], list(map(len, trees)), formulas=FORMULAS)
    assert cpu.upload(X, X[:, 0]).evaluate(population, on_invalid="worst").problems == {
        0: "node 0: an operand is missing",
        2: "node 0: unknown opcode 130",
        3: "node 2: the tree is complete before this node",
        4: "the tree is empty",
        5: "with its formulas written out, the tree passes the limit of 1000000 nodes",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formulas": [(1, FORMULAS[0][1])]}, "formula 0, node 2: there is no column 1"),
        ({"formulas": [(1, Population([V, V], [0, 0], [], [1, 1]))]}, "formula 0 must be one tree"),
        ({"formulas": FORMULAS * 65}, "the limit is 128"),
        ({"formulas": ["a + b"]}, "a formula must be"),
        ({"formulas": FORMULAS, "order": "postfix"}, "must be in prefix order"),
    ],
)
def test_bad_formulas_are_refused(cpu, options, message):
    with pytest.raises(gptape.Error, match=message):
        cpu.upload(X).predict(Population([V], [0], [], [1], **options))
