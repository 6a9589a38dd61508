"""A shared server under load and faults."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import gptape
from gptape._table import Table
from gptape.v1 import gptape_pb2 as pb
from servers import endless_request, eventually, metrics_of, plain_channel, running_server, server_says, stub
from soak import soak

X = np.linspace(-3, 3, 100_000)[:, None]


@pytest.fixture
def start():
    """Gives a server with metrics, a client and a plain channel."""
    with contextlib.ExitStack() as stack:

        def start(*options, patience=60):
            server = stack.enter_context(running_server("--listen=127.0.0.1:0", "--metrics=127.0.0.1:0", *options))
            client = stack.enter_context(gptape.connect(server.address, patience=patience))
            return server, client, stack.enter_context(plain_channel(server.address))

        yield start


def queue_reaches(server, requests):
    eventually(lambda: metrics_of(server).get("gptape_queue_requests") == requests)


def test_evicted_data_is_uploaded_again(start):
    server, gp, _ = start("--memory-limit=16MiB")
    datasets = [gp.upload(np.full((350_000, 1), value, float), np.zeros(350_000)) for value in range(4)]
    assert (len(gp.info().datasets), gp.info().memory_limit) == (2, 16 << 20)
    assert [data.evaluate(["x0"], "mae").fitness[0] for data in datasets] == [0, 1, 2, 3]
    assert datasets[1].predict(["x0"], rows=[5]) == 1
    eventually(lambda: metrics_of(server)["gptape_evictions_total"] == 7)


def test_running_out_of_memory_fails_one_request(start):
    _, gp, _ = start("--memory-limit=16MiB")
    data = gp.upload(X, X[:, 0])
    with pytest.raises(gptape.Error, match="memory limit has room for 16777216"):
        gp.upload(np.ones((3_000_000, 1)))
    with pytest.raises(gptape.Error, match="out of memory"):
        data.evaluate([f"x0 + {number}" for number in range(100)], "spearman")
    assert data.evaluate(["x0 + 2"]).fitness == pytest.approx(4)


@pytest.mark.parametrize("bound", ["--queue-requests=1", "--queue-bytes=10KiB"])
def test_a_full_queue_refuses_and_the_client_tries_again(start, bound):
    server, gp, channel = start(bound)
    data = gp.upload(X, X[:, 0])
    with gptape.connect(server.address, patience=0) as hasty, ThreadPoolExecutor(2) as pool:
        long_call = stub(channel, "FitConstants").future(endless_request(data))
        queue_reaches(server, 1)
        with pytest.raises(gptape.Error, match=r"^the server is busy"):
            hasty.upload(X)
        assert hasty.info().datasets

        waiting = pool.submit(data.evaluate, ["x0 + 1"])
        eventually(
            lambda: metrics_of(server).get('gptape_requests_total{method="Evaluate",status="UNAVAILABLE"}', 0) > 2
        )
        needless = pool.submit(data._residence.restore)
        eventually(lambda: 'gptape_requests_total{method="Parse",status="UNAVAILABLE"}' in metrics_of(server))
        long_call.cancel()
        assert (waiting.result().fitness, needless.result()) == (pytest.approx(1), None)
    data.drop()
    assert not gp.info().datasets


def test_others_are_served_beside_endless_requests_until_those_are_cancelled(start):
    server, gp, channel = start()
    data = gp.upload(X, X[:, 0])
    cancelled = stub(channel, "FitConstants").future(endless_request(data))
    with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
        stub(channel, "FitConstants")(endless_request(data), timeout=0.5)
    queue_reaches(server, 1)
    for count in (1, 3000):
        trees = [f"sin(x0 * 0 + {number}) * 0 + x0 + 1" for number in range(count)]
        assert data.evaluate(trees).fitness == pytest.approx(1)
    assert cancelled.cancel()
    queue_reaches(server, 0)


@pytest.mark.parametrize("trickles", [False, True])
def test_a_stalled_upload_is_ended(start, trickles):
    _, gp, channel = start("--stall-seconds=1")
    over = threading.Event()

    def requests():
        yield pb.UploadRequest(header={"shape": {"rows": 100_000, "columns": 1}})
        while not over.wait(0.1 if trickles else None):
            yield pb.UploadRequest(block={"features": bytes(8)})

    with pytest.raises(grpc.RpcError, match="CANCELLED"):
        stub(channel, "Upload")(requests())
    over.set()
    assert not gp.info().datasets


def test_predictions_that_nobody_reads_are_ended(start):
    server, gp, channel = start("--stall-seconds=1")
    request = pb.PredictRequest(dataset_id=gp.upload(X)._id, trees={"text": {"trees": ["x0"] * 5000}})
    stream = stub(channel, "Predict")(request)
    next(stream)
    eventually(lambda: 'gptape_requests_total{method="Predict",status="CANCELLED"}' in metrics_of(server))


def test_sigterm_lets_running_calls_end_and_takes_no_more(start):
    health = pytest.importorskip("grpc_health.v1.health_pb2")
    server, gp, channel = start(patience=0)
    watch = channel.unary_stream("/grpc.health.v1.Health/Watch", None, health.HealthCheckResponse.FromString)(b"")
    assert next(watch).status == health.HealthCheckResponse.SERVING
    request = pb.PredictRequest(dataset_id=gp.upload(X)._id, trees={"text": {"trees": ["x0"] * 300}})
    stream = stub(channel, "Predict")(request)
    first = next(stream)

    server.terminate()
    assert next(watch).status == health.HealthCheckResponse.NOT_SERVING
    watch.cancel()
    eventually(lambda: server_says(f"--probe={server.address}").returncode == 1)
    assert sum(len(block.values) for block in (first, *stream)) == 300 * X.nbytes
    assert server.wait(20) == 0


def test_draining_has_an_end(start):
    server, gp, channel = start("--drain-seconds=1", patience=0)
    call = stub(channel, "FitConstants").future(endless_request(gp.upload(X, X[:, 0])))
    queue_reaches(server, 1)
    server.terminate()
    assert (server.wait(20), call.code()) == (0, grpc.StatusCode.UNAVAILABLE)


def test_metrics_count_what_was_done(start, shared_server):
    server, gp, _ = start()
    data = gp.upload(X, X[:, 0])
    data.evaluate(["x0 + 1", "x0"], rows=slice(10))
    with pytest.raises(gptape.Error):
        data.evaluate(["x0"], "accuracy")
    expected = {
        'gptape_requests_total{method="Evaluate",status="OK"}': 1,
        'gptape_requests_total{method="Evaluate",status="INVALID_ARGUMENT"}': 1,
        'gptape_request_seconds_count{method="Evaluate",stage="device"}': 1,
        'gptape_node_rows_total{method="Evaluate"}': 40,
        "gptape_dataset_bytes": gp.info().memory_used,
        "gptape_queue_requests": 0,
    }
    eventually(lambda: metrics_of(server).items() >= expected.items())
    assert "metrics" not in shared_server.log


def test_ctrl_c_cancels_the_call(start):
    server, _, _ = start()
    script = f"""if True:
        import gptape, numpy as np
        x = np.linspace(-3, 3, 100_000)
        data = gptape.connect({server.address!r}).upload(x[:, None], x)
        for count in (2000, 100_000):
            try:
                data.fit_constants(["sin(2 * x0) + 3"] * count, 100, restarts=1000)
            except KeyboardInterrupt:
                print(data.evaluate(["x0"]).fitness, flush=True)
                input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    restore_sigint = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen([sys.executable, "-c", script], preexec_fn=restore_sigint, **pipes) as user:
        for _ in range(2):
            eventually(lambda: metrics_of(server).get("gptape_queue_bytes", 0) > 10_000)
            user.send_signal(signal.SIGINT)
            assert user.stdout.readline() == "[0.]\n"
            queue_reaches(server, 0)
            print(file=user.stdin, flush=True)


def test_an_interrupted_upload_ends_although_its_traceback_lives_on(start, monkeypatch):
    server, gp, _ = start()
    over = threading.Event()

    def requests(table):
        yield next(all_requests(table))
        queue_reaches(server, 1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        over.wait()

    all_requests = Table.requests
    monkeypatch.setattr(Table, "requests", requests)
    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as kept:
        gp.upload(X)
    signal.signal(signal.SIGUSR1, earlier)
    queue_reaches(server, 0)
    over.set()
    assert kept.traceback


def test_a_long_upload_shows_progress_only_on_a_terminal(cpu, monkeypatch, capsys):
    monkeypatch.setattr("gptape._residence._SECONDS_BEFORE_PROGRESS", 0)
    monkeypatch.setenv("TERM", "xterm")
    cpu.upload(X)
    assert capsys.readouterr().err == ""
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, contextlib.redirect_stderr(stream):
        cpu.upload(X)
        assert b"Uploading" in os.read(screen, 10_000)
    os.close(screen)


def test_a_short_soak(start):
    server, _, _ = start()
    report = soak(server, clients=3, requests=1500, uploads=30, kills=2)
    assert report.host[1] - report.host[0] < 16 << 20  # Keeping the uploads alone would take 48 MiB.
