"""A shared server: how soon it answers beside long requests and frees the device of them, then a long soak."""

import functools
import time

import numpy as np

import gptape
from bench.common import ask_driver, table, trees_of, uniform_data
from gptape.v1 import gptape_pb2 as pb
from random_trees import OPERATOR_SETS, random_trees
from servers import endless_request, metrics_of, plain_channel, running_server, stub
from soak import soak

MIB = 1 << 20
TARGET_MS = 250


def cancelled_calls(server):
    return sum(count for name, count in metrics_of(server).items() if "CANCELLED" in name)


def milliseconds(action):
    start = time.perf_counter()
    action()
    return 1e3 * (time.perf_counter() - start)


def cancel_and_wait(server, calls):
    """A call is counted once its jobs have left the device."""
    goal = cancelled_calls(server) + len(calls)
    cancelled = [call.cancel() for call in calls]
    assert all(cancelled), "a long request has ended too soon"
    while cancelled_calls(server) < goal:
        time.sleep(0.002)


def beside_long_requests(server, gp, channel):
    row = table("beside           ", "tiny, median ms", "worst ms", "freed after cancelling, ms", "target for both")
    large = gp.upload(*uniform_data(1 << (24 if gp.device != "cpu" else 20), np.float64))
    tiny, trees = gp.upload(*uniform_data(100, np.float32)), trees_of("mixed", 100)

    def scoring(count, nodes):
        texts = random_trees(count, *OPERATOR_SETS["mixed"], sizes=[nodes])
        return pb.EvaluateRequest(dataset_id=large._id, trees={"text": {"trees": texts}}, no_early_stop=True)

    for method, request, count in [
        ("Evaluate", scoring(500, 5000), 1),
        ("Evaluate", scoring(20_000, 100), 8),
        ("FitConstants", endless_request(large), 1),
    ]:
        calls = [stub(channel, method).future(request) for _ in range(count)]
        time.sleep(0.2 * count + 0.5)
        waits = [milliseconds(lambda: tiny.evaluate(trees)) for _ in range(20)]
        freed = milliseconds(functools.partial(cancel_and_wait, server, calls))
        row(f"{count} x {method}", np.median(waits), max(waits), freed, TARGET_MS)


def run(private, options):
    arguments = "--listen=127.0.0.1:0", "--metrics=127.0.0.1:0", f"--device={options.device}"
    with (
        running_server(*arguments) as server,
        gptape.connect(server.address) as gp,
        plain_channel(server.address) as channel,
    ):
        beside_long_requests(server, gp, channel)
    with running_server(*arguments) as server:
        size = {"clients": 16, "requests": 100_000, "uploads": 1000, "kills": 10}
        report = soak(server, **size, device_memory=lambda: (ask_driver(private, "memory.used") or 0) * MIB)
    print(
        f"\n{report.requests:,} requests from 16 clients, of which {report.cancellations:,} cancelled: none was wrong."
    )
    for name, (warm, last) in [("Host", report.host), ("Device", report.device)]:
        if warm:
            print(f"{name} memory: {warm / MIB:.1f} MiB after the warm-up, then {last / warm - 1:+.2%} (target 1%).")
