"""What Ray adds to a call: packed arith trees on so few rows that all else is brief, against one plain server."""

import functools
import os

import numpy as np
import ray

import gptape
from bench.common import seconds_in_turns, table, trees_of, uniform_data


def run(gp, _):
    X, y = uniform_data(64, np.float32)
    row = table("workers", "trees ", "plain ms", "Ray ms", "added ms")
    workers = [count for count in (1, 2, 8) if count <= len(os.sched_getaffinity(0))]
    plain = gp.upload(X, y)
    for count in workers:
        with gptape.ray.connect(count, device="cpu") as cluster:
            spread = cluster.upload(X, y)
            for trees in (10, 1000, 10_000):
                population = plain.parse(trees_of("arith", trees))
                alone, shared = 1e3 * seconds_in_turns(
                    [functools.partial(data.evaluate, population) for data in (plain, spread)]
                )
                row(count, trees, alone, shared, shared - alone)
    ray.shutdown()
