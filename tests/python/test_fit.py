"""fit_constants through a real server, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gptape
from gptape import Op, Population, Status
from random_trees import OPERATOR_SETS, random_trees
from scipy_fit import scipy_loss

RNG = np.random.default_rng(0)
X = RNG.uniform(0.5, 3, (300, 2))
Y = 2 * X[:, 0] ** 2.5 - 3 * np.sin(X[:, 1]) + RNG.normal(0, 0.1, len(X))
WEIGHTS = RNG.integers(4, size=len(X))
TREES = random_trees(150, *OPERATOR_SETS["mixed"], sizes=range(3, 30), columns=2, constant_share=0.4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "mae", "rows": slice(50, None, 2)},
        {"metric": "r2", "linear_scaling": True},
        {"metric": "pearson", "math": "fast"},
        {"metric": "spearman", "rows": RNG.integers(len(X), size=100)},
        {"metric": "gplearn_spearman"},
        {"metric": "huber", "huber_delta": 3, "linear_scaling": True, "rows": RNG.random((len(TREES), len(X))) < 0.5},
        {"metric": "log_loss"},
    ],
)
def test_no_tree_gets_worse_and_each_scores_as_it_prints(gp, dtype, options):
    y = np.median(Y) < Y if options.get("metric") == "log_loss" else Y
    data = gp.upload(X, y, WEIGHTS, dtype, labels=["X1", "flow (l/s)"])
    before = data.evaluate(TREES, variables="positions", **options)
    fit = data.fit_constants(TREES, variables="positions", restarts=1, **options)
    for trees in (fit.trees, list(fit.trees)):
        again = data.evaluate(trees, **options)
        for field in ("fitness", "status", "slope", "intercept"):
            assert_array_equal(getattr(fit, field), getattr(again, field))
    sign = -1 if options.get("metric") in ("r2", "pearson", "spearman", "gplearn_spearman") else 1
    assert (sign * fit.fitness <= sign * before.fitness).all()
    assert (sign * fit.fitness < sign * before.fitness).mean() > 0.4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_linear_model_gets_the_weighted_least_squares_of_its_own_rows(gp, dtype):
    masks = RNG.random((3, len(X))) < 0.5
    fit = gp.upload(X, Y, WEIGHTS, dtype).fit_constants(["1*x0 + 1*x1 + 1"] * 3, rows=masks)
    for constants, mask in zip(fit.constants, masks, strict=True):
        roots = np.sqrt(WEIGHTS * mask)
        expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]) * roots[:, None], Y * roots, rcond=None)[0]
        assert_allclose(constants, expected, 1e-5 if dtype == np.float32 else 1e-10)


def test_an_exponential_and_a_singular_product(gp):
    assert_allclose(gp.upload([[0], [1], [2]], [2, 4, 8]).fit_constants(["1*exp(0.1*x0)"]).constants, [[2, np.log(2)]])
    assert np.prod(gp.upload(X, 6 * X[:, 0]).fit_constants(["1*1*x0"]).constants) == pytest.approx(6, 1e-12)


@pytest.mark.parametrize("options", [{"linear_scaling": True, "metric": "r2"}, {"metric": "pearson"}])
def test_a_large_offset_does_not_stall_a_scaled_fit(gp, rng, options):
    time, other = 1.7e9 + rng.uniform(0, 3600, 1000), rng.normal(size=1000)
    data = gp.upload(np.column_stack([time, other]), 0.001 * (time - 1.7e9) + other)
    assert data.fit_constants(["0.01*x0 + x1"], 15, **options).fitness > 1 - 1e-6


def test_float32_solves_an_ill_conditioned_linear_model(gp, rng):
    years = rng.integers(1990, 2026, (500, 1))
    data = gp.upload(years, 0.02 * (years - 2008) ** 2, dtype=np.float32)
    assert data.fit_constants(["1*x0^2 + 1*x0 + 1"], metric="r2").fitness > 0.99


def test_a_constant_at_the_edge_of_its_domain_does_not_hold_the_others_back(gp):
    x = np.column_stack([np.linspace(0, 3, 200), np.linspace(-3, 3, 200) ** 3])
    data = gp.upload(x, 5 * x[:, 1] ** 2 + np.sqrt(x[:, 0]) - 1)
    trees = ["sqrt(x0 + 0) + 1*x1^2", "sqrt(x0) + 1*x1^(1 + 1)"]
    assert (data.fit_constants(trees, fit_exponents=True).fitness < 1).all()


def test_a_zero_in_a_column_holds_no_constant_back(gp):
    x = np.linspace(0, 4, 200)
    for tree, y in [
        ("sqrt(1.0*x0)", np.sqrt(0.01 * x)),
        ("sqrt(1.0*x0) + 0.5", np.sqrt(0.01 * x) + 0.2),
        ("log(x0^1.5 + 1.0)", np.log(x**1.2 + 0.01)),
    ]:
        assert gp.upload(x[:, None], y).fit_constants([tree], 40).fitness < 1e-20, tree


def test_a_clamp_stays_one(gp):
    fit = gp.upload(X, np.clip(2 * X[:, 0], 2, 5)).fit_constants(["clamp(1.5 * x0, 1.2, 4.0)"], 20, dialect="pysr")
    assert_allclose(fit.constants, [[2, 2, 5]])


def test_a_fit_turns_a_negative_correlation_round(gp):
    fit = gp.upload(X, 5 * X[:, 0] + 10 * X[:, 1]).fit_constants(["x0 + -3 * x1"], 20, "pearson")
    assert_allclose([fit.fitness[0], fit.constants[0][0]], [1, 2], 1e-6)


def test_it_does_as_well_as_scipy(gp):
    data = gp.upload(X, Y)
    population = data.parse(np.array(TREES)[data.evaluate(TREES).fitness < 1e6].tolist())
    theirs = [scipy_loss(population, tree, X, Y) for tree in range(len(population))]
    assert np.mean(data.fit_constants(population, iterations=100).fitness <= 1.05 * np.array(theirs)) >= 0.9


def test_what_is_held_fixed(gp):
    data = gp.upload(X, 2 * X[:, 0] ** 2.5, dtype=np.float32)

    def moved(trees, **options):
        before = data.parse(trees).constants
        return (np.concatenate(data.fit_constants(trees, **options).constants) != before).tolist()

    assert moved(["1 * x0^3 + x0^-1", "x0^2.1", "3^x0"]) == [True, False, False, True, True]
    assert moved(["x0^2"], fit_exponents=True) == [True]
    assert moved(["0.1 * x0 + 0.1", "0.1 * x0"], fixed=[[True, False], None]) == [False, True, True]
    assert moved(["0.1 * x0 + 0.1", "0.1 * x0"], fixed=np.array([False, True, True])) == [True, False, False]
    weighted = Population([Op.ADD, Op.WEIGHTED_VARIABLE, Op.CONSTANT], [0], [0.1, 0.1], [3])
    assert (moved(weighted), moved(weighted, fit_weights=False)) == ([True, True], [False, True])


def test_fixed_follows_trees_into_further_requests(cpu, monkeypatch):
    data = cpu.upload(X, Y)
    fixed = RNG.random(len(data.parse(TREES).constants)) < 0.5
    whole = data.fit_constants(TREES, fixed=fixed)
    monkeypatch.setattr("gptape._requests._NODES_PER_REQUEST", 200)
    assert list(data.fit_constants(TREES, fixed=fixed).trees) == list(whole.trees)


def test_the_order_of_nodes_changes_no_bit(gp):
    data = gp.upload(X, Y)
    C, V = Op.CONSTANT, Op.VARIABLE
    # 1 + sin(2 * x1) * 3
    fits = [
        data.fit_constants(Population(opcodes, [1], constants, [8], order), restarts=3).trees[0]
        for order, opcodes, constants in [
            ("prefix", [Op.ADD, C, Op.MUL, Op.SIN, Op.MUL, C, V, C], [1, 2, 3]),
            ("postfix", [C, C, V, Op.MUL, Op.SIN, C, Op.MUL, Op.ADD], [1, 2, 3]),
            ("breadth_first", [Op.ADD, C, Op.MUL, Op.SIN, C, Op.MUL, C, V], [1, 3, 2]),
        ]
    ]
    assert fits[0] == fits[1] == fits[2] != "1 + sin(2*x1)*3"


def test_a_constant_that_a_formula_repeats_stays_one(gp):
    doubled = Population([Op.ADD, Op.VARIABLE, Op.MUL, Op.CONSTANT, Op.VARIABLE], [0, 0], [1], [5])
    tree = Population([128, Op.MUL, Op.CONSTANT, Op.VARIABLE], [0], [1], [4], formulas=[(1, doubled)])
    fit = gp.upload(X, 7 * X[:, 0]).fit_constants(tree, iterations=1)
    assert_allclose(fit.constants, [[3.5]], 1e-12)


def test_restarts_escape_a_bad_start_and_follow_their_seed(gp):
    data = gp.upload(X, np.sin(4 * X[:, 0]))
    trees = ["sin(1.1 * x0)", "sin(x0 * log(-100))", "sin(nan * x0) + 0 * x1"]
    assert (data.fit_constants(trees).fitness > 0.1).all()
    assert (data.fit_constants(trees, restarts=60).fitness < 1e-20).all()
    first, same, other = (list(data.fit_constants(TREES, 1, restarts=2, seed=seed).trees) for seed in (1, 1, 2))
    assert first == same != other
    assert list(data.fit_constants(TREES[::-1], 1, restarts=2, seed=1).trees) == first[::-1]


def test_dialects_keep_their_meanings(gp):
    data = gp.upload(X, 3 / X[:, 0] + 1)
    fit = data.fit_constants(["add(div(1, X0), div(5, 0))"], dialect="gplearn")
    assert_allclose(fit.constants, [[3, 5, 0]])
    assert data.evaluate(list(fit.trees)).fitness == fit.fitness
    assert_allclose(data.fit_constants(["(1.5 / x0) + 2.0"], dialect="pysr").constants, [[3, 1]])


def test_a_tree_past_the_limit_says_so_in_its_own_result(gp):
    limit = gp.info().limits["fitted_constants"]
    data = gp.upload(X, Y)
    trees = [" + ".join(f"0.1 * sin({turn} * x0)" for turn in range(1, limit // 2 + 1)) + end for end in ("", " + 1")]
    trees += ["1 +", "x0", "1" + " + x0" * 50_000]
    before = data.evaluate(trees, on_invalid="worst")
    fit = data.fit_constants(trees, on_invalid="worst")
    assert fit.status.tolist() == [Status.OK, Status.TOO_MANY_CONSTANTS, Status.INVALID, Status.OK, Status.OK]
    assert (fit.fitness < before.fitness).tolist() == [True, False, False, False, True]
    assert (fit.fitness[1], fit.problems, fit.trees[2]) == (before.fitness[1], before.problems, "")
    assert data.fit_constants(trees[1:2], fixed=[[False] * limit + [True]]).status == Status.OK
    assert len(data.fit_constants([]).constants) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iterations": 0}, "iterations must be a whole number of at least 1"),
        ({"iterations": 10_001}, "iterations is 10001; the limit is 10000"),
        ({"restarts": 1001}, "restarts is 1001; the limit is 1000"),
        ({"seed": -1}, "seed must be"),
        ({"fit_weights": "no"}, "fit_weights must be True or False"),
        ({"fixed": [[0]]}, r"fixed\[0\] must hold True or False"),
        ({"fixed": [[True]]}, r"fixed\[0\] has 1 entries, and the tree has 2 constants"),
        ({"fixed": [None, None]}, "fixed has 2 entries, and there are 1 trees"),
        ({"fixed": {0}}, "fixed must be a list or an array"),
    ],
)
def test_bad_options_are_refused(cpu, options, message):
    with pytest.raises(gptape.Error, match=message):
        cpu.upload(X, Y).fit_constants(["2 * x0 + 1"], **options)
