"""The DEAP adapter, against DEAP's own evaluation."""

import functools
import math
import operator
import pickle
import random

import numpy as np
import pytest
from deap import algorithms, base, creator, tools
from deap import gp as deap_gp
from numpy.testing import assert_allclose

import gptape

creator.create("Loss", base.Fitness, weights=(-1.0,))
creator.create("Tree", deap_gp.PrimitiveTree, fitness=creator.Loss)

X = np.round(np.random.default_rng(0).uniform(-2, 2, (40, 2)), 1)
Y = X[:, 0] ** 2 + X[:, 1]


def catching_division(top, bottom):
    try:
        return top / bottom
    except ZeroDivisionError:
        return 1


def array_division(top, bottom):
    with np.errstate(all="ignore"):
        quotient = np.divide(top, bottom)
    quotient[~np.isfinite(quotient)] = 1
    return quotient


def guarded_division(top, bottom):
    return top / bottom if abs(bottom) > 1e-6 else 1


def choose(condition, chosen, otherwise):
    return chosen if condition else otherwise


def make_pset(*functions):
    pset = deap_gp.PrimitiveSet("main", 2)
    for function, arity in [(operator.add, 2), (operator.mul, 2), *functions]:
        pset.addPrimitive(function, arity)
    pset.addEphemeralConstant("number", functools.partial(random.uniform, -1, 1))
    pset.addTerminal(0)
    pset.addTerminal(math.e, "e")
    pset.renameArguments(ARG0="ARG1x", ARG1="height")
    return pset


def grow(pset, count=200, deepest=4):
    random.seed(1)
    return [creator.Tree(deap_gp.genHalfAndHalf(pset, 0, deepest)) for _ in range(count)]


def deaps_predictions(tree, pset, rows=X):
    function = deap_gp.compile(tree, pset)
    return np.array([function(*row) for row in rows.tolist()], float)


def parse(pset, *texts):
    return [creator.Tree(deap_gp.PrimitiveTree.from_string(text, pset)) for text in texts]


def registered(client, pset, **options):
    toolbox = base.Toolbox()
    gptape.deap.register(toolbox, pset, client.upload(X, Y), **options)
    return toolbox


@pytest.mark.parametrize(
    ("functions", "operators"),
    [
        ([(catching_division, 2), (operator.neg, 1), (math.cos, 1), (math.tanh, 1)], None),
        ([(max, 2), (min, 2), (np.fmax, 2), (abs, 1), (operator.sub, 2), (choose, 3), (math.floor, 1)], None),
        ([(guarded_division, 2), (max, 2)], {guarded_division: "if(abs(b) > 1e-6, a/b, 1)"}),
        ([(catching_division, 2)], {"catching_division": "deap_div"}),
    ],
)
def test_predictions_are_deaps(gp, functions, operators):
    pset = make_pset(*functions)
    trees, data = grow(pset), gp.upload(X, Y)
    actual = data.predict(gptape.deap.Encoder(pset, data, operators)(pickle.loads(pickle.dumps(trees))))
    assert_allclose(actual, [deaps_predictions(tree, pset) for tree in trees], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("function", "arity", "name"),
    [
        (catching_division, 2, "deap_div"),
        (array_division, 2, "deap_numpy_div"),
        (operator.truediv, 2, "div"),
        (np.divide, 2, "div"),
        (math.log, 1, "log"),
        (math.sqrt, 1, "sqrt"),
        (math.exp, 1, "exp"),
        (math.acos, 1, "acos"),
        (math.gamma, 1, "gamma"),
        (math.pow, 2, "pow"),
        (operator.pow, 2, "pow"),
        (operator.mod, 2, "mod"),
        (np.power, 2, "pow"),
        (lambda x: max(0, x), 1, "evogp_max"),
        (np.maximum, 2, "max"),
        (np.sign, 1, "sign"),
    ],
)
def test_a_function_is_known_by_what_it_does(cpu, function, arity, name):
    pset = deap_gp.PrimitiveSet("main", 2)
    pset.addPrimitive(function, arity, name="sin")
    population = gptape.deap.Encoder(pset, cpu.upload(X))(parse(pset, f"sin({', '.join(['ARG0'] * arity)})"))
    assert cpu.upload(X).parse(list(population)).opcodes[-1] == gptape.Op[name.upper()]


@pytest.mark.parametrize(
    ("functions", "operators", "message"),
    [
        ([(guarded_division, 2)], None, r"no operator just like guarded_division: guarded_division\("),
        ([(math.lgamma, 1)], None, "no operator like lgamma"),
        ([(str.upper, 1)], None, "upper cannot be mapped"),
        ([(guarded_division, 2)], {"guarded_division": "div"}, r"guarded_division\(0.0, 0.0\) is 1.0, and div"),
        ([(guarded_division, 2)], {"guarded_division": "a / c"}, "unknown variable 'c'"),
        ([], {"typo": "div"}, "'typo', which is not in the primitive set"),
    ],
)
def test_what_cannot_be_mapped_is_refused_by_name(cpu, functions, operators, message):
    with pytest.raises(gptape.Error, match=message):
        registered(cpu, make_pset(*functions), operators=operators)


def test_a_map_may_follow_what_the_function_does_to_arrays(cpu):
    pset = make_pset((catching_division, 2))
    toolbox = registered(cpu, pset, operators={catching_division: "div"})
    assert toolbox.evaluate(parse(pset, "catching_division(e, 0)")[0]) == (np.inf,)


@pytest.mark.parametrize("truth", [bool, type("Truth", (), {})])
def test_typed_trees_with_booleans(gp, truth):
    pset = deap_gp.PrimitiveSetTyped("main", [float, float], float)
    for function in (operator.and_, operator.or_, operator.xor):
        pset.addPrimitive(function, [truth, truth], truth)
    pset.addPrimitive(operator.not_, [truth], truth)
    for function in (operator.lt, operator.eq):
        pset.addPrimitive(function, [float, float], truth)
    pset.addPrimitive(operator.sub, [float, float], float)
    pset.addPrimitive(choose, [truth, float, float], float)
    pset.addTerminal(True, truth)
    pset.addTerminal(False, truth)
    trees, data = grow(pset), gp.upload(X)
    assert_allclose(data.predict(gptape.deap.Encoder(pset, data)(trees)), [deaps_predictions(t, pset) for t in trees])


def test_untyped_logic(cpu):
    pset = deap_gp.PrimitiveSet("main", 2)
    for function, arity in [(operator.and_, 2), (operator.xor, 2), (operator.not_, 1), (choose, 3)]:
        pset.addPrimitive(function, arity)
    pset.addTerminal(1)
    bits, trees = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), grow(pset)
    data = cpu.upload(bits)
    expected = [deaps_predictions(tree, pset, bits) for tree in trees]
    assert_allclose(data.predict(gptape.deap.Encoder(pset, data)(trees)), expected)
    with pytest.raises(gptape.Error, match="and_ cannot be mapped"):
        gptape.deap.Encoder(pset, cpu.upload(2 * bits))


def evolve(toolbox, pset):
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", deap_gp.cxOnePoint)
    toolbox.register("mutate", deap_gp.mutNodeReplacement, pset=pset)
    toolbox.decorate("evaluate", lambda evaluate: lambda tree: (round(evaluate(tree)[0], 7) + len(tree) / 100,))
    population, _ = algorithms.eaSimple(grow(pset, 60), toolbox, 0.6, 0.2, 6, verbose=False)
    return [(str(tree), tree.fitness.values) for tree in population]


def test_a_decorated_run_is_deaps_run_in_one_call_a_generation(gp, monkeypatch):
    pset, stock = make_pset((catching_division, 2)), base.Toolbox()
    stock.register("evaluate", lambda tree: (float(np.mean((deaps_predictions(tree, pset) - Y) ** 2)),))
    calls, evaluate = [], gptape.Dataset.evaluate
    monkeypatch.setattr(gptape.Dataset, "evaluate", lambda *a, **k: calls.append(1) or evaluate(*a, **k))
    toolbox = registered(gp, pset)
    calls.clear()
    assert evolve(toolbox, pset) == evolve(stock, pset)
    assert len(calls) == 7


def test_a_decorator_that_changes_the_tree_gets_the_new_score(cpu):
    pset = make_pset()
    toolbox = registered(cpu, pset, metric="mae")

    def repaired(evaluate):
        def wrapper(tree):
            tree[0] = pset.mapping["0"]
            return evaluate(tree)

        return wrapper

    toolbox.decorate("evaluate", repaired)
    assert toolbox.map(toolbox.evaluate, parse(pset, "height")) == [(pytest.approx(np.abs(Y).mean()),)]


class Penalty:
    def __init__(self, inner):
        self.inner = inner

    def __call__(self, tree):
        return self.inner(tree)


@pytest.mark.parametrize(
    "decorator",
    [
        tools.DeltaPenalty(bool, 1.0),
        lambda inner: lambda tree: inner(tree),
        Penalty,
        lambda inner: functools.partial(map, inner),
    ],
)
def test_an_earlier_decorator_is_not_dropped(cpu, decorator):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", len)
    toolbox.decorate("evaluate", decorator)
    with pytest.raises(gptape.Error, match="decorator"):
        gptape.deap.register(toolbox, make_pset(), cpu.upload(X, Y))


def test_map_keeps_order_and_never_gives_nan(gp):
    pset, toolbox = deap_gp.PrimitiveSet("main", 1), base.Toolbox()
    pset.addPrimitive(operator.neg, 1)
    pset.addPrimitive(np.log, 1)
    gptape.deap.register(toolbox, pset, gp.upload([[1], [2]], [1, 2]))
    trees = parse(pset, "ARG0", "neg(ARG0)", "ARG0", "log(neg(ARG0))")
    assert toolbox.map(toolbox.evaluate, iter(trees)) == [(0,), (10,), (0,), (np.inf,)]
    assert toolbox.map(toolbox.evaluate, []) == []
    assert toolbox.evaluate(trees[1]) == (10,)
    assert list(toolbox.map(len, trees)) == [1, 2, 1, 3]


def test_per_case_fitness_serves_lexicase_selection(gp):
    pset = make_pset()
    creator.create(name := f"Cases on {gp.device}", base.Fitness, weights=(-1.0,) * len(Y))
    trees = parse(pset, "e", "add(mul(ARG1x, ARG1x), height)", "height")
    toolbox = registered(gp, pset, per_case=True)
    for tree in trees:
        tree.fitness = getattr(creator, name)()
    for tree, errors in zip(trees, toolbox.map(toolbox.evaluate, trees), strict=True):
        assert_allclose(errors, np.abs(deaps_predictions(tree, pset) - Y))
        tree.fitness.values = errors
    assert tools.selLexicase(trees, 3) == [trees[1]] * 3


def test_mistakes_are_named(cpu):
    pset = make_pset()
    with pytest.raises(gptape.Error, match="2 arguments, and the data 1 columns"):
        gptape.deap.Encoder(pset, cpu.upload(X[:, :1]))
    with pytest.raises(gptape.Error, match="metrik"):
        registered(cpu, pset, metrik="mse")
    toolbox = registered(cpu, pset, metric="r2")
    with pytest.raises(gptape.Error, match="positive weight"):
        toolbox.map(toolbox.evaluate, parse(pset, "e"))
    toolbox.decorate("evaluate", tools.DeltaPenalty(bool, 1.0))
    with pytest.raises(gptape.Error, match="positive weight"):
        toolbox.map(toolbox.evaluate, parse(pset, "e"))
    pset.addPrimitive(math.sin, 1)
    with pytest.raises(gptape.Error, match="sin is not a number, nor in the primitive set"):
        toolbox.evaluate(parse(pset, "sin(e)")[0])
    pset.addADF(deap_gp.PrimitiveSet("helper", 1))
    with pytest.raises(gptape.Error, match="helper is an automatically defined function"):
        registered(cpu, pset)


def test_epsilon_lexicase_survives_errors_that_are_not_finite(cpu):
    pset = make_pset((np.log, 1))
    creator.create("Cases", base.Fitness, weights=(-1.0,) * len(Y))
    trees, toolbox = parse(pset, "log(0)", "log(0)", "log(0)", "height"), registered(cpu, pset, per_case=True)
    for tree, errors in zip(trees, toolbox.map(toolbox.evaluate, trees), strict=True):
        tree.fitness = creator.Cases(errors)
    assert tools.selAutomaticEpsilonLexicase(trees, 2) == [trees[3]] * 2


def test_a_tree_that_outgrows_the_limit_fails_alone(cpu):
    pset = make_pset((guarded_division, 2))
    toolbox = registered(cpu, pset, operators={guarded_division: "if(abs(b) > 1e-6, a/b, 1)"}, on_invalid="worst")
    scores = toolbox.map(toolbox.evaluate, parse(pset, "guarded_division(e, " * 20 + "e" + ")" * 20, "0"))
    assert scores == [(np.inf,), (pytest.approx(np.mean(Y**2)),)]


@pytest.mark.parametrize("options", [{}, {"per_case": True, "restarts": 1}])
def test_fitted_constants_are_written_into_individuals_but_not_their_clones(gp, options):
    pset = make_pset((guarded_division, 2))
    formulas = {guarded_division: "if(abs(b) > 1e-6, a/b, 1)"}
    toolbox = registered(gp, pset, operators=formulas, fit_constants=5, **options)
    trees = grow(pset)
    clones = list(map(toolbox.clone, trees))
    texts, state = list(map(str, trees)), random.getstate()
    scores = toolbox.map(toolbox.evaluate, trees)
    assert (list(map(str, clones)), random.getstate()) == (texts, state)

    errors = np.abs([deaps_predictions(tree, pset) - Y for tree in pickle.loads(pickle.dumps(trees))])
    assert_allclose(scores, errors if options else np.mean(errors**2, axis=1, keepdims=True), 1e-7, 1e-9)
    changed = {
        old.name for a, b in zip(clones, trees, strict=True) for old, new in zip(a, b, strict=True) if old is not new
    }
    assert changed == {"number"}


def test_a_fit_leaves_booleans_of_any_class_alone(cpu):
    truth = type("Truth", (), {})
    pset = deap_gp.PrimitiveSetTyped("main", [float, float], float)
    pset.addPrimitive(choose, [truth, float, float], float)
    pset.addPrimitive(operator.and_, [truth, truth], truth)
    pset.addEphemeralConstant("bit", functools.partial(random.randint, 0, 1), truth)
    pset.addEphemeralConstant("real", functools.partial(random.randint, 0, 1), float)
    trees = grow(pset)
    gptape.deap.Encoder(pset, cpu.upload(X, Y)).fit_constants(trees, restarts=2)
    assert {node.name for tree in trees for node in tree if isinstance(getattr(node, "value", 0), float)} == {"real"}
