"""Each framework's text has that framework's meaning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gptape

NAN = np.nan


def column(gp, values, y=None):
    return gp.upload(np.array(values, float)[:, None], y)


@pytest.mark.parametrize(
    ("dialect", "tree", "x", "expected"),
    [
        ("gplearn", "div(1, X0)", [0.001, 0.0011, 0, -0.001], [1, 1 / 0.0011, 1, 1]),
        ("gplearn", "inv(X0)", [0.001, 0.0011, 0, -0.001], [0, 1 / 0.0011, 0, 0]),
        ("gplearn", "log(X0)", [0.001, 0.0011, 0, -2], [0, np.log(0.0011), 0, np.log(2)]),
        ("gplearn", "sub(div(X0, -0.250), sqrt(X0))", [-4], [14]),
        ("gplearn", "div(X0, nan) + log(nan) + inv(nan)", [5], [1]),
        ("operon", "(((-0.500) * X1) + ((2.000 * X1) / (sqrt(1 + X1 ^ 2))))", [0.75], [0.825]),
        ("operon", "(abs((1.0 * X1)) ^ 0.5) + (1 / (-X1)) + max(X1, 0)", [-4, 0], [2.25, -np.inf]),
        ("pysr", "max(-0.5, (x0 > 0.5) - 0.75) ^ 2.0", [0, 1], [0.25, 0.0625]),
        ("pysr", "-3.0 ^ x0", [2], [9]),
        ("standard", "-3.0 ** x0", [2], [-9]),
        ("pysr", "1 / exp(x0)", [0, 1000], [1, NAN]),
        ("pysr", "greater(log(x0), 0) + cond(x0, 2)", [-1, 0, 3], [NAN, NAN, 3]),
        ("pysr", "sqrt(x0) ^ 0", [-1, 0], [NAN, 1]),
        ("pysr", "x0 / Inf", [1], [NAN]),
        ("pysr", "mod(x0, 3) + round(2.5) + relu(x0) + logical_or(x0, 0)", [-1, 4], [4, 8]),
        ("pysr", "2 + clamp(x0 * 2, -1, 0.5 + 1)", [-3, 0.25, 4], [1, 2.5, 3.5]),
        ("pysr", "clamp(x0, 5, 1)", [0, 3], [5, 1]),
        ("pysr", "clamp(1, log(x0), log(x0 + 2))", [0, -2, 1], [NAN, NAN, 1]),
        ("pysr", "muladd(x0, 2, 1) - 1.0e-1", [3], [6.9]),
        ("evogp", "((x0 \u2212 -0.25) max loose_div(x0,2.00))", [1, -3], [1.25, -1.5]),
        ("evogp", "(1.00 / x0)", [0, 2], [NAN, 0.5]),
        ("evogp", "loose_div(1.00,x0)", [0, -1e-12], [1e9, -1e9]),
        ("evogp", "(loose_log(x0) + loose_pow(x0,x0))", [0, -1], [-1e9, 1]),
        ("evogp", "if((x0 < 1.00),(x0 >= 5.00),(sqrt(x0) min 7.00))", [0, 4], [-1, 2]),
        ("evogp", "(log(x0) max 7.00)", [-1], [7]),
        ("standard", "x0 ^ 3", [4, -4], [64, -64]),
        ("standard", "x0 ^ 0.5", [4, -4], [2, NAN]),
        ("standard", "x0 ^ x0", [0], [1]),
        ("standard", "exp(sqrt(x0))", [-1, 0], [NAN, 1]),
        ("standard", "tanh(sqrt(x0))", [-1, 0], [NAN, 0]),
    ],
)
def test_meanings(gp, dialect, tree, x, expected):
    data = column(gp, x)
    assert_allclose(data.predict([tree], dialect)[0], expected, rtol=1e-14)
    assert_allclose(data.predict(data.parse([tree], dialect))[0], expected, rtol=1e-14)


def test_pysr_rejects_any_value_that_is_not_finite(gp):
    data = column(gp, [0, 1000], [1, 0])
    assert data.evaluate(["1/exp(x0)"]).fitness[0] == 0
    scores = data.evaluate(["1/exp(x0)", "tanh(1/x0)", "min(exp(x0), 0)", "x0 * 0"], dialect="pysr")
    assert_array_equal(scores.fitness, [np.inf, np.inf, np.inf, 0.5])
    assert data.evaluate(["1/exp(x0)"], dialect="pysr", rows=[0]).fitness[0] == 0


@pytest.mark.parametrize(
    ("dialect", "tree", "message"),
    [
        ("operon", "X0", "X1 to X2"),
        ("operon", "x1", "X1 to X2"),
        ("gplearn", "X2", "X0 to X1"),
        ("pysr", "x2", "x0 to x1"),
        ("pysr", "clamp(x0, 1)", "clamp takes 3"),
        pytest.param("pysr", "clamp(" * 40 + "x0" + ", 1, 0)" * 40, "limit", id="nested clamps"),
        ("standard", "loose_div(x0, x1)", "unknown function 'loose_div'"),
    ],
)
def test_a_name_that_the_dialect_lacks_is_refused(cpu, dialect, tree, message):
    with pytest.raises(gptape.InvalidTree, match=f"tree 1: .*{message}"):
        cpu.upload([[1.0, 2.0]]).predict(["1", tree], dialect)


def test_a_name_with_two_readings_is_refused(cpu):
    data = cpu.upload([[10.0, 20.0, 30.0]], labels=["X1", "X2", "rain"])
    assert data.predict(["X1 + X3 + rain"], "operon")[0, 0] == 70
    with pytest.raises(gptape.InvalidTree, match="column 0 by label but 1 by position"):
        data.predict(["X1"], "gplearn")
    assert data.predict(["X1"], "gplearn", variables="labels")[0, 0] == 10
    assert data.predict(["X1"], "gplearn", variables="positions")[0, 0] == 20
