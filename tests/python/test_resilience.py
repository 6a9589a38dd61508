"""The client across restarts, pickles and forks."""

import multiprocessing
import operator
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import gptape
from servers import running_server

SCORE = operator.methodcaller("evaluate", ["x0 + 1"])


@pytest.fixture
def options(tmp_path_factory):
    return f"--listen=unix:{tmp_path_factory.mktemp('s')}/socket", "--device=cpu"


def test_calls_wait_for_a_restarted_server_and_upload_again(options, monkeypatch):
    monkeypatch.setattr("gptape._requests._NODES_PER_REQUEST", 30)
    with running_server(*options) as first:
        gp = gptape.connect(first.address)
        data = gp.upload([[1], [2]], [1, 2])
    trees = [f"x0 + {number}" for number in range(100)]
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(method, trees) for method in (data.evaluate, data.predict, data.fit_constants)]
        with running_server(*options):
            scores, predictions, fit = (call.result() for call in calls)
            data.drop()
            assert not gp.info().datasets
    assert scores.fitness.tolist() == [number**2 for number in range(100)]
    assert predictions.tolist() == [[1 + number, 2 + number] for number in range(100)]
    assert fit.fitness.max() < 1e-20


@pytest.mark.parametrize(("value", "message"), [(5, "arrays have changed"), (np.nan, "uploading it again failed")])
def test_changed_arrays_are_noticed(options, value, message):
    X = np.array([[1.0], [2.0]])
    with running_server(*options) as first:
        data = gptape.connect(first.address).upload(X, [1, 2])
        X[0] = value
        assert SCORE(data).fitness == 1
    with running_server(*options):
        with pytest.raises(gptape.Error, match=message):
            SCORE(data)
        assert not data.client.info().datasets
        X[0] = 1
        assert SCORE(data).fitness == 1


def test_a_drop_from_before_a_restart_spares_anothers_upload(options):
    with running_server(*options) as first:
        stale = gptape.connect(first.address).upload([[1]])
    with running_server(*options), gptape.connect(first.address) as gp:
        gp.upload([[1]])
        stale.client.info()
        stale.drop()
        assert len(gp.info().datasets) == 1


def test_a_dead_private_server_is_reported_at_once():
    with gptape.connect(device="cpu", patience=1e6) as gp:
        copy = pickle.loads(pickle.dumps(gp))
        gp._server.process.kill()
        with pytest.raises(gptape.Error, match="no answer"):
            gp.info()
    with pytest.raises(gptape.Error, match="no answer"):
        copy.info()


def test_a_pickle_holds_no_names_of_rows(cpu):
    frame = pd.DataFrame({"a": [1, 2]}, index=["patient-1", "patient-2"])
    stored = pickle.dumps(cpu.upload(frame))
    assert b"patient" not in stored
    with pytest.raises(gptape.Error, match="to_numpy"):
        pickle.loads(stored).predict(["a"], rows=(frame.a > 1)[::-1])


def test_pickles_borrow_the_data(cpu):
    data = cpu.upload(np.arange(100_000.0)[:, None], np.arange(100_000))
    stored = pickle.dumps(data)
    copy = pickle.loads(stored)
    assert (len(stored) < 1000, SCORE(copy).fitness) == (True, 1)
    copy.drop()
    copy.client.close()
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        assert [scores.fitness for scores in pool.map(SCORE, [data] * 2)] == [1, 1]
    data.drop()
    with pytest.raises(gptape.Error, match="pickled copy has no data"):
        SCORE(pickle.loads(stored))


def test_other_programs_can_be_started_beside_a_connection(shared_server):
    with gptape.connect(shared_server.address):
        assert {subprocess.run(["true"], preexec_fn=lambda: None).returncode for _ in range(100)} == {0}


inherited = []


def in_forked_worker(data):
    actions = (
        lambda: SCORE(inherited[0]),
        lambda: SCORE(data),
        lambda: gptape.connect(data.client.address),
        gptape.connect,
    )
    for action in actions:
        with pytest.raises(gptape.Error, match='use the start method "spawn"'):
            action()
    inherited[0].client.close()
    return len(actions)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_fails_at_once_and_harms_nothing(cpu):
    inherited[:] = [cpu.upload([[1], [2]], [1, 2])]
    assert SCORE(inherited[0]).fitness == 1
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map(in_forked_worker, inherited * 4) == [4] * 4
    assert SCORE(inherited[0]).fitness == 1
