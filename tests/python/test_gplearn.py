"""The gplearn estimators, against gplearn's own."""

import pickle

import numpy as np
import pytest
from gplearn import fitness, functions, genetic
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gptape

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (300, 3))
Y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + RNG.normal(0, 0.1, len(X))
WEIGHTS = RNG.integers(4, size=len(X))
SMALL = {"population_size": 80, "generations": 4, "tournament_size": 4, "random_state": 3}
FUNCTIONS = ["add", "sub", "mul", "div", "sqrt", "log", "abs", "neg", "inv", "max", "min"]


def capped_exp(x):
    return np.where(np.abs(x) < 5, np.exp(np.minimum(x, 5)), 0.0)


def median_error(y, prediction, weights):
    return np.median(np.abs(y - prediction)[weights > 0])


@pytest.mark.parametrize(
    ("name", "settings", "weights"),
    [
        ("SymbolicRegressor", {"function_set": FUNCTIONS}, None),
        ("SymbolicRegressor", {"metric": "mse", "parsimony_coefficient": "auto"}, WEIGHTS),
        ("SymbolicRegressor", {"metric": "rmse", "max_samples": 0.7, "function_set": ["add", "mul", "sin"]}, WEIGHTS),
        ("SymbolicRegressor", {"metric": fitness.make_fitness(function=median_error, greater_is_better=False)}, None),
        ("SymbolicClassifier", {"class_weight": "balanced", "max_samples": 0.8}, None),
        ("SymbolicTransformer", {"hall_of_fame": 20, "n_components": 3, "max_samples": 0.6}, None),
        ("SymbolicTransformer", {"hall_of_fame": 20, "metric": "spearman", "max_samples": 0.6}, WEIGHTS),
        ("SymbolicTransformer", {"hall_of_fame": 20, "metric": "spearman"}, WEIGHTS),
    ],
)
def test_the_same_seed_evolves_the_same_programs(gp, name, settings, weights):
    y = np.where(Y > 0.5, "yes", "no") if name == "SymbolicClassifier" else Y
    stock = getattr(genetic, name)(**SMALL, **settings).fit(X, y, weights)
    ours = getattr(gptape.gplearn, name)(server=gp, **SMALL, **settings).fit(X, y, weights)
    pairs = list(zip(ours._programs[-1], stock._programs[-1], strict=True))
    assert all(str(a) == str(b) and type(a) is type(b) for a, b in pairs)
    for attribute in ["raw_fitness_", "fitness_"] + ["oob_fitness_"] * ("max_samples" in settings):
        assert_allclose(
            *zip(*((getattr(a, attribute), getattr(b, attribute)) for a, b in pairs), strict=True), 1e-9, 1e-12
        )
    assert_array_equal(pairs[0][0].indices_, pairs[0][1].indices_)
    assert_allclose(ours.run_details_["average_fitness"], stock.run_details_["average_fitness"], 1e-9)


def test_a_function_of_the_users(cpu):
    settings = {**SMALL, "function_set": ["add", functions.make_function(function=capped_exp, name="log", arity=1)]}
    with pytest.raises(gptape.Error, match="like log"):
        gptape.gplearn.SymbolicRegressor(server=cpu, **settings).fit(X, Y)
    operators = {"log": "if(abs(a) < 5, exp(a), 0)"}
    ours = gptape.gplearn.SymbolicRegressor(server=cpu, operators=operators, **settings).fit(X, Y)
    assert str(ours) == str(genetic.SymbolicRegressor(**settings).fit(X, Y))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("parsimony", [0.001, "auto"])
def test_a_nan_never_wins(cpu, parsimony):
    exp = functions.make_function(function=lambda x: np.exp(x), name="exp", arity=1, wrap=False)
    settings = {**SMALL, "function_set": ["sub", exp], "init_depth": (1, 3), "parsimony_coefficient": parsimony}
    model = gptape.gplearn.SymbolicRegressor(server=cpu, stopping_criteria=-1, **settings).fit([[1], [800]], [1, 800])
    assert model.run_details_["average_fitness"][0] == np.inf
    assert np.isfinite(model.predict([[1], [800]])).all()
    assert not np.isnan([program.fitness_ for program in model._programs[-1]]).any()


def test_constants_are_not_rounded_as_in_print(cpu):
    settings = {"function_set": ["mul"], "const_range": (0.0004, 0.0004), "init_depth": (1, 1), **SMALL}
    model = gptape.gplearn.SymbolicRegressor(server=cpu, metric="mse", **settings).fit([[10000]], [4])
    assert model._program.raw_fitness_ == 0
    assert cpu.upload([[10000]], [4]).evaluate([str(model)], dialect="gplearn").fitness[0] == 16


def test_pipelines_searches_and_pickles(cpu):
    pipeline = make_pipeline(StandardScaler(), gptape.gplearn.SymbolicRegressor(server=cpu, **SMALL))
    datasets = len(cpu.info().datasets)
    search = GridSearchCV(pipeline, {"symbolicregressor__metric": ["mse", "rmse"]}, cv=2, error_score="raise").fit(X, Y)
    assert search.best_estimator_[-1].server is cpu
    assert len(cpu.info().datasets) == datasets

    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert_array_equal(copy.predict(X), search.predict(X))
    copy[-1].set_params(warm_start=True, generations=5)
    longer = clone(search.best_estimator_).set_params(symbolicregressor__generations=5)
    assert_allclose(copy.fit(X, Y).predict(X), longer.fit(X, Y).predict(X))


def test_the_server_may_be_an_address(shared_server):
    model = gptape.gplearn.SymbolicRegressor(server=shared_server.address, n_jobs=2, **SMALL)
    assert str(model.fit(X, Y)) == str(genetic.SymbolicRegressor(**SMALL).fit(X, Y))
    assert model.get_params().keys() == {
        "server",
        "operators",
        "fit_constants",
        *genetic.SymbolicRegressor().get_params(),
    }


@pytest.mark.parametrize(
    ("owner", "name", "replacement"),
    [
        (genetic, "_parallel_evolve", lambda n_programs, parents: []),
        (genetic.BaseSymbolic, "fit", lambda self, X, y, sample_weight=None: self),
    ],
)
def test_a_changed_hook_is_reported(cpu, monkeypatch, owner, name, replacement):
    monkeypatch.setattr(owner, name, replacement)
    with pytest.raises(gptape.Error, match=r"gplearn's private .* has changed"):
        gptape.gplearn.SymbolicRegressor(server=cpu, **SMALL).fit(X, Y)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_a_program_whose_rows_have_a_constant_target_scores_zero(cpu, metric):
    settings = {**SMALL, "generations": 1, "max_samples": 0.98, "hall_of_fame": 10, "metric": metric}
    models = genetic.SymbolicTransformer(**settings), gptape.gplearn.SymbolicTransformer(server=cpu, **settings)
    stock, ours = ([program.oob_fitness_ for program in model.fit(X, 1.0 * (Y > 2))._programs[0]] for model in models)
    assert_allclose(ours, stock, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SymbolicRegressor", {"max_samples": 0.7}),
        ("SymbolicClassifier", {}),
        ("SymbolicTransformer", {"hall_of_fame": 20}),
        ("SymbolicTransformer", {"hall_of_fame": 20, "metric": "spearman", "max_samples": 0.7}),
    ],
)
def test_fitted_constants_are_written_into_programs(gp, name, settings):
    y = Y > 0 if name == "SymbolicClassifier" else Y
    settings = {**SMALL, **settings, "generations": 1, "function_set": ["add", "mul", "sin"], "server": gp}
    plain, fitted = (
        clone(getattr(gptape.gplearn, name)(fit_constants=fits, **settings)).fit(X, y)._programs[0]
        for fits in (False, True)
    )
    gains = np.array([a.metric.sign * (b.raw_fitness_ - a.raw_fitness_) for a, b in zip(plain, fitted, strict=True)])
    assert gains.min() > -1e-12
    assert (gains > 1e-6).mean() > 0.2
    for program in fitted:
        weights = np.isin(np.arange(len(X)), program.get_all_indices()[0]) * 1.0
        if np.ptp(program.execute(X)) > 1e-6:  # gplearn's correlation with a constant is rounding noise.
            assert program.raw_fitness_ == pytest.approx(program.raw_fitness(X, y * 1.0, weights), 1e-6)


def test_a_classifiers_fit_reaches_the_least_log_loss(gp, rng):
    x = rng.normal(size=(2000, 1))
    y = rng.random(len(x)) < 1 / (1 + np.exp(-4 * x[:, 0]))
    settings = {"function_set": ["mul"], "init_depth": (1, 1), "generations": 1, "population_size": 30}
    model = gptape.gplearn.SymbolicClassifier(server=gp, fit_constants=50, random_state=0, **settings).fit(x, y)
    best = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-10).fit(x, y)
    assert model._program.raw_fitness_ == pytest.approx(log_loss(y, best.predict_proba(x)), 1e-6)
