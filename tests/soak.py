"""Keeps a server busy with many clients, some of which misbehave, and checks every answer."""

import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import grpc
import numpy as np
import psutil

import gptape
from random_trees import OPERATOR_SETS, random_trees
from servers import endless_request, eventually, metrics_of, plain_channel, stub

SPAWN = multiprocessing.get_context("spawn")
X = np.random.default_rng(0).uniform(-3, 3, (2000, 10))
TREES = random_trees(40, *OPERATOR_SETS["mixed"], sizes=range(5, 40))
LONG_COLUMN = np.linspace(0, 1, 100_000)
CALLS = [
    lambda data: data.evaluate(TREES).fitness,
    lambda data: data.evaluate(TREES, "r2", linear_scaling=True, rows=slice(0, None, 3)).fitness,
    lambda data: data.evaluate(TREES[:5], "spearman").fitness,
    lambda data: data.predict(TREES[:5]),
    lambda data: data.fit_constants(data.parse(TREES[:5]), 2).fitness,
]


class Report(NamedTuple):
    """Memory in bytes, after the warm-up and at the end."""

    host: tuple[int, int]
    device: tuple[int, int]
    requests: int
    cancellations: int


def both_types(gp):
    return [gp.upload(X, X[:, 0] ** 2, dtype=dtype) for dtype in (np.float32, np.float64)]


def keep_calling(address, expected, seed, requests, uploads):
    chance = random.Random(seed)
    with gptape.connect(address) as gp, plain_channel(address) as channel:
        datasets, plain = both_types(gp), gp.upload(X[:, :1], X[:, 0])
        for _ in range(uploads):
            for _ in range(requests // uploads // 2):
                kind, call = chance.randrange(len(datasets)), chance.randrange(len(CALLS))
                np.testing.assert_array_equal(CALLS[call](datasets[kind]), expected[kind][call])
                shift = chance.uniform(1, 2)
                np.testing.assert_allclose(plain.evaluate([f"x0 + {shift}"]).fitness, shift**2, 1e-12)

            shift = chance.uniform(1, 2)
            own = gp.upload(LONG_COLUMN[:, None] + shift, LONG_COLUMN)
            abandoned = stub(channel, "FitConstants").future(endless_request(own), timeout=chance.uniform(0.005, 0.04))
            np.testing.assert_allclose(own.evaluate(["x0"]).fitness, shift**2, 1e-12)
            own.drop()
            abandoned.cancel()
            assert abandoned.code() != grpc.StatusCode.INTERNAL


def doomed(address, has_begun):
    """Is killed in the middle of an upload or of a stream of predictions."""
    gp = gptape.connect(address)
    while True:
        data = gp.upload(LONG_COLUMN[:, None])
        has_begun.set()
        data.predict(["x0"] * 20)


def soak(server, clients, requests, uploads, kills, device_memory=lambda: 0):
    """A warm-up of a fifth as much comes first. The server must have metrics."""
    with gptape.connect(server.address) as gp:
        expected = [[call(data) for call in CALLS] for data in both_types(gp)]
    memory, counts = [], []
    with ProcessPoolExecutor(clients, SPAWN) as pool:
        for phase, share in enumerate((5 * clients, clients)):
            work = -(-requests // share), -(-uploads // share)
            jobs = [
                pool.submit(keep_calling, server.address, expected, f"{phase} {number}", *work)
                for number in range(clients)
            ]
            for _ in range(kills if phase else 1):
                has_begun = SPAWN.Event()
                victim = SPAWN.Process(target=doomed, args=(server.address, has_begun))
                victim.start()
                assert has_begun.wait(100)
                time.sleep(random.uniform(0, 0.05))
                victim.kill()
                victim.join()
            for job in jobs:
                job.result()
            eventually(lambda: metrics_of(server).items() >= {("gptape_queue_requests", 0), ("gptape_datasets", 1)})
            # Once idle, the server frees its working memory. What is left must not grow.
            eventually(
                lambda: len({metrics_of(server)[f"gptape_{each}_bytes"] for each in ("dataset", "memory_used")}) == 1
            )
            time.sleep(3)
            memory.append((psutil.Process(server.pid).memory_info().rss, device_memory()))
            ended = {name: count for name, count in metrics_of(server).items() if name.startswith("gptape_requests_t")}
            assert not [name for name in ended if "INTERNAL" in name]
            counts.append((sum(ended.values()), sum(ended[name] for name in ended if "CANCELLED" in name)))
    return Report(*zip(*memory, strict=True), *np.diff(counts, axis=0)[0].astype(int))
