"""The server as a process: its options, its lifetime, and many clients at once."""

import os
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import gptape
from random_trees import OPERATOR_SETS, random_trees
from servers import HAS_GPU, eventually, running_server, server_says


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--listen=0.0.0.0:0", "--insecure"),
        ("--listen=[::]:0", "--insecure"),
        ("--listen=50051", "HOST:PORT"),
        ("--listen=127.0.0.1:70000", "HOST:PORT"),
        ("--device=tpu", "auto, cpu, cuda or cuda:N"),
        ("--device=cuda:99", "cannot use cuda:99"),
        ("--threads=0", "--threads"),
        ("--memory-limit=1KiB", "--memory-limit"),
        ("--memory-limit=much", "--memory-limit"),
        ("--metrics=9090", "HOST:PORT"),
        ("--token-file=/no/such/file", "cannot be read"),
    ],
)
def test_bad_options_stop_the_server_with_a_reason(option, message):
    result = server_says(option)
    assert result.returncode != 0
    assert message in result.stderr


def test_auto_says_which_device_and_why(shared_server):
    assert ("the first GPU" if HAS_GPU else "no GPU can be used") in shared_server.log
    with gptape.connect(shared_server.address) as gp:
        assert gp.info().device == ("cuda:0" if HAS_GPU else "cpu")


def test_a_private_server_that_cannot_start_says_why():
    with pytest.raises(gptape.Error, match="cannot use cuda:99"):
        gptape.connect(device="cuda:99")


def test_a_second_server_cannot_take_an_address_in_use(shared_server, tmp_path_factory):
    with running_server(f"--listen=unix:{tmp_path_factory.mktemp('s')}/socket", "--device=cpu") as on_socket:
        for first in (shared_server, on_socket):
            assert "cannot listen" in server_says(f"--listen={first.address}", "--device=cpu").stderr
            gptape.connect(first.address).close()


def test_sigterm_stops_the_server_cleanly_and_clients_say_so(shared_server):
    with gptape.connect(shared_server.address, patience=0.1) as gp:
        data = gp.upload([[1]], [1])
        shared_server.terminate()
        assert shared_server.wait(30) == 0
        with pytest.raises(gptape.Error, match="no answer from a gptape server"):
            data.evaluate(["x0"])


def test_only_its_user_can_open_a_private_server():
    with gptape.connect(device="cpu") as gp:
        socket = Path(gp.address.removeprefix("unix:"))
        assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (socket, socket.parent)] == [0, 0]
    assert not socket.parent.exists()
    with pytest.raises(gptape.Error, match="closed"):
        gp.info()


def test_a_private_server_ends_with_a_killed_parent():
    script = "import gptape; gp = gptape.connect(device='cpu'); print(gp.address, flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:
        socket = Path(parent.stdout.readline().strip().removeprefix("unix:"))
        (server,) = psutil.Process(parent.pid).children()
        os.kill(parent.pid, signal.SIGKILL)
    eventually(lambda: has_ended(server.pid))
    assert not socket.parent.exists()


def test_a_private_server_outlives_the_thread_and_the_client_object_that_started_it():
    with ThreadPoolExecutor(1) as pool:
        data = pool.submit(lambda: gptape.connect(device="cpu").upload([[2]])).result()
    time.sleep(0.5)
    assert data.predict(["x0"]) == 2


def test_closing_a_client_drops_only_its_own_datasets(shared_server):
    with gptape.connect(shared_server.address) as staying:
        kept = staying.upload([[1]])
        with gptape.connect(shared_server.address) as leaving:
            leaving.upload([[1]])
            leaving.upload([[2]])
        assert len(staying.info().datasets) == 1
        assert kept.predict(["x0"]) == 1


def test_concurrent_clients_get_the_same_bits(shared_server, rng):
    X = rng.uniform(-3, 3, (3000, 10))
    trees = random_trees(200, *OPERATOR_SETS["mixed"])

    def session(number):
        with gptape.connect(shared_server.address) as gp:
            data = gp.upload(X, X[:, number % 2])
            return [data.evaluate(trees, linear_scaling=True).fitness for _ in range(3)]

    alone = [session(0), session(1)]
    with ThreadPoolExecutor(8) as pool:
        for number, fitness in enumerate(pool.map(session, range(16))):
            np.testing.assert_array_equal(fitness, alone[number % 2])


def test_memory_stays_flat_over_many_calls(shared_server):
    server = psutil.Process(shared_server.pid)
    with gptape.connect(shared_server.address) as gp:

        def rounds(first):
            for number in range(first, first + 300):
                data = gp.upload(np.full((20_000, 1), number), np.full(20_000, number))
                assert data.evaluate([f"x0 + {number}"] * 100).fitness[0] == number**2
                data.drop()
            return server.memory_info().rss

        warm = rounds(0)
        assert rounds(300) - warm < 16 << 20  # Keeping the datasets alone would take 140 MiB.
