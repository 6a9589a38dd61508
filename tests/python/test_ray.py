"""Several servers on a local Ray cluster."""

import ipaddress
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import gptape
from random_trees import OPERATOR_SETS, random_trees
from servers import eventually

ray = pytest.importorskip("ray")

RNG = np.random.default_rng(0)
X = RNG.uniform(-3, 3, (3000, 10))
TREES = random_trees(101, *OPERATOR_SETS["mixed"], sizes=range(1, 40))


@pytest.fixture(scope="module")
def cluster():
    with gptape.ray.connect(workers=2, device="cpu", threads=1) as client:
        yield client
    ray.shutdown()


@pytest.fixture
def pair(cluster, cpu):
    return [
        client.upload(X, X[:, 0] ** 2, np.arange(len(X)) % 3, labels=list("abcdefghij")) for client in (cluster, cpu)
    ]


def descendants():
    return psutil.Process().children(recursive=True)


def test_results_have_the_bits_of_one_server(pair):
    packed = pair[0].parse(TREES)
    masks, fixed = RNG.random((len(TREES), len(X))) < 0.5, RNG.random(len(packed.constants)) < 0.3
    for trees in (TREES, packed):
        for method, arguments, options in [
            ("evaluate", ["r2"], {"linear_scaling": True, "rows": masks}),
            ("fit_constants", [3], {"restarts": 1, "fixed": fixed, "rows": slice(500)}),
        ]:
            spread, alone = (getattr(data, method)(trees, *arguments, **options) for data in pair)
            for field in ("fitness", "status", "slope", "intercept"):
                assert_array_equal(getattr(spread, field), getattr(alone, field))
        assert list(spread.trees) == list(alone.trees)
        for method in ("predict", "case_errors"):
            assert_array_equal(*(getattr(data, method)(trees, rows=[7, 2]) for data in pair))
    for few in ([], ["a"]):
        assert_array_equal(*(data.evaluate(few).fitness for data in pair))


def test_trees_are_shared_out_by_size():
    shares = gptape.ray._balanced(["x" * 999] * 10 + ["x"] * 5000, 4)
    assert list(map(len, shares)) == [5, 5, 2500, 2500]


def test_errors_name_the_callers_own_trees(pair, cluster):
    trees = ["a +", *TREES, "nothing"]
    for method in (pair[0].evaluate, pair[0].predict):
        with pytest.raises(gptape.InvalidTree) as caught:
            method(trees)
        assert list(caught.value.problems) == [0, 102]
    assert pair[0].evaluate(trees, on_invalid="worst").problems == caught.value.problems
    for action, message in [
        (lambda: pair[0].evaluate(TREES, "best"), "metric must be"),
        (lambda: pair[0].evaluate(["a", 3]), "tree 1 must be a string"),
        (lambda: cluster.upload([[np.nan]]), "row 0: NaN"),
        (lambda: gptape.ray.connect(workers=10_000, threads=1), "the cluster has room for"),
        (lambda: (pair[0].drop(), pair[0].evaluate(TREES)), "has been dropped"),
    ]:
        with pytest.raises(gptape.Error, match=message):
            action()


@pytest.mark.parametrize("victim", ["actor", "server"])
def test_a_worker_may_be_killed_in_mid_call(pair, victim):
    expected = pair[1].fit_constants(TREES, restarts=10).fitness
    server = next(
        each for each in descendants() if each.name() == "gptape-server" and each.parent() != psutil.Process()
    )
    spent = server.cpu_times().user
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(pair[0].fit_constants, TREES, restarts=10)
        eventually(lambda: server.cpu_times().user > spent)
        (server.parent() if victim == "actor" else server).kill()
        assert not call.done()
        assert_array_equal(call.result().fitness, expected)


def test_a_cluster_that_it_starts_is_for_this_machine_alone(cluster):
    listening = [
        (process.name(), socket.laddr)
        for process in [psutil.Process(), *descendants()]
        for socket in (process.net_connections() if process.status() != psutil.STATUS_ZOMBIE else ())
        if socket.status == psutil.CONN_LISTEN
    ]
    assert listening
    assert [
        each for each in listening if not ipaddress.ip_address(each[1].ip.removeprefix("::ffff:")).is_loopback
    ] == []
