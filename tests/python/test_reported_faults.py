"""Faults that users of other GP tools have reported. Those of one dialect or adapter stand with its tests."""

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gptape


def column(values):
    return np.array(values, float)[:, None]


def test_an_overflow_costs_only_its_own_tree(gp):
    assert_array_equal(gp.upload(column([1, 800]), [1, 800]).evaluate(["exp(x0)-exp(x0)", "x0"]).fitness, [np.inf, 0])
    trees = [f"x0 + {tree}" for tree in range(5000)]
    trees[2500] = "tan(1/x0)"
    assert_array_equal(np.flatnonzero(gp.upload(column([1, 0]), [1, 0]).evaluate(trees).status), [2500])


def test_weights_choose_the_rows(gp):
    X, y = [[3, 1], [5, 1], [2, 1]], [2, 0, 1]
    for weights, expected in [(None, 4 / 3), ([1, 0, 1], 0), ([0, 1, 0], 4)]:
        assert gp.upload(X, y, weights).evaluate(["x0 - x1"], "mae").fitness[0] == pytest.approx(expected)
    with pytest.raises(gptape.Error, match="all weights are 0"):
        gp.upload(X, y, [0, 0, 0])


def test_scaling_survives_a_nan(gp):
    scores = gp.upload(column([1, 2, 3]), [5, 7, 9]).evaluate(["x0", "7", "log(-x0)"], linear_scaling=True)
    assert_allclose(scores.fitness, [0, 8 / 3, np.inf], atol=1e-14)
    assert_allclose([scores.slope[:2], scores.intercept[:2]], [[2, 1], [3, 0]], atol=1e-14)


def test_missing_columns_and_values_are_named(cpu):
    with pytest.raises(gptape.InvalidTree, match=r"tree 0: .*no column 2"):
        cpu.upload([[1, 2]]).predict(gptape.Population([gptape.Op.VARIABLE], [2], [], [1]))
    with pytest.raises(gptape.Error, match="column 'a', row 1"):
        cpu.upload(pd.DataFrame({"a": [1, np.nan, 3], "b": [1, 2, 3]}), [1, 2, 3])


def test_float32_loses_no_more_than_it_must(gp):
    assert gp.upload(np.float32([[0], [0]]), [1e23, 1e23]).evaluate(["0"]).fitness[0] == pytest.approx(1e46)
    zeros = np.zeros(20_000_000, np.float32)
    data = gp.upload(zeros[:, None], zeros)
    assert data.evaluate(["1"]).fitness[0] == 1
    data.drop()

    times = column([1700000001, 1700000002])
    assert gp.upload(times, [1, 2]).evaluate(["x0 - 1700000000"]).fitness[0] == 0
    with pytest.warns(gptape.PrecisionWarning) as caught:
        assert gp.upload(times, [1, 2], dtype="float32").evaluate(["x0 - 1700000000"]).fitness[0] == 2.5
    assert caught[0].filename == __file__


def test_a_tree_has_the_same_bits_anywhere(gp, rng):
    X = rng.uniform(-3, 3, (1_000_003, 1))
    data, others = gp.upload(X, X[:, 0]), [f"x0 + {tree % 50}" for tree in range(9998)]
    alone = data.evaluate(["sin(x0)*x0"]).fitness[0]
    assert_array_equal(data.evaluate(["sin(x0)*x0", *others, "sin(x0)*x0"]).fitness[[0, -1]], alone)
    with gptape.connect(device=gp.device) as fresh:
        assert fresh.upload(X, X[:, 0]).evaluate(["sin(x0)*x0"]).fitness[0] == alone


def test_any_label_can_be_used(cpu):
    assert cpu.upload([[2, 3, 4, 5]], labels=["N", "E", "I", "gamma"]).predict(["N*E+I+gamma"])[0, 0] == 15
    frame = pd.DataFrame({"rain_%": [2], "größe": [3], 0: [4]})
    assert cpu.upload(frame).predict(["`rain_%` * größe * `0`"])[0, 0] == 24
    with pytest.raises(gptape.Error, match="same label"):
        cpu.upload([[1, 2]], labels=["a", "a"])


@pytest.mark.parametrize("depth", [1000, 100_000])
def test_deep_trees(gp, depth):
    trees = ["add(1, " * depth + "x0" + ")" * depth, "add(" * depth + "x0" + ", 1)" * depth]
    for dialect in ("standard", "pysr"):
        assert_array_equal(gp.upload([[0]]).predict(trees, dialect), depth)


def test_spearman_with_ties_and_a_full_tree(gp):
    assert gp.upload(column([1, 1, 2, 2]), [1, 2, 3, 4]).evaluate(["x0"], "spearman").fitness[0] == pytest.approx(
        0.894427191
    )
    tree = "x0"
    for _ in range(12):
        tree = f"({tree} + {tree})"
    assert gp.upload([[1]]).predict([tree])[0, 0] == 4096


def test_values_travel_unchanged(cpu):
    values = np.array([-0.0, 5e-324, 1.5], ">f8")
    assert cpu.upload(values[:, None]).predict(["x0"])[0].tobytes() == values.astype("<f8").tobytes()


def test_many_trees_on_many_rows_need_no_matrix(gp):
    rows, trees = 5_000_000, [f"x0 + {number}" for number in range(20_000)]
    data = gp.upload(np.zeros((rows, 1), np.float32), np.zeros(rows))
    np.testing.assert_allclose(data.evaluate(trees).fitness, np.arange(20_000) ** 2, 1e-6)
    with pytest.raises(gptape.Error, match="do not fit in memory"):
        data.predict(trees)
    data.drop()


def test_predictions_past_the_default_message_size(cpu):
    values = np.random.default_rng(0).normal(size=1_000_000)
    data = cpu.upload(values[:, None], values)
    assert (data.evaluate(["x0"]).fitness, data.predict(["x0"]).tobytes()) == (0, values.tobytes())


@pytest.mark.skipif(psutil.virtual_memory().total < 15e9, reason="needs 15 GB of memory")
def test_an_upload_of_over_two_gigabytes(cpu):
    ones = np.broadcast_to(1.0, 300_000_000)
    data = cpu.upload(ones[:, None], ones)
    assert data.evaluate(["x0"]).fitness == 0
    data.drop()
