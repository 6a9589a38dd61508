"""MSE of packed random trees. T is 10^12 nodes x rows a second of device time; targets are for an H100."""

from unittest import mock

import numpy as np

from bench.common import SIZES, numpy_seconds, table, tera, time_evaluate, trees_of, uniform_data

LARGE_TARGETS = {
    (np.float32, "accurate"): {"poly": 15, "arith": 10, "mixed": 5.6},
    (np.float32, "fast"): {"poly": 20, "arith": 16, "mixed": 13},
    (np.float64, "accurate"): {"poly": 7, "arith": 4.5, "mixed": 2.2},
}
SHARE_OF_TARGET = {"large": 1.0, "medium": 0.85}


def run(gp, options):
    on_gpu = gp.info().device != "cpu"
    row = table(
        "size  ",
        "set  ",
        "type   ",
        "math    ",
        "T      ",
        "target",
        "device ms",
        "call ms",
        "NumPy ms",
        "call ms, early stop",
    )
    for size, (count, rows) in SIZES.items():
        for (dtype, math), targets in LARGE_TARGETS.items():
            if math == "fast" and not on_gpu:
                continue
            X, y = uniform_data(rows, dtype)
            data = gp.upload(X, y)
            for operator_set, target in targets.items():
                trees = trees_of(operator_set, count)
                population = data.parse(trees)
                times = time_evaluate(data, population, math=math)
                # Requests that overlap would each count the time that they wait for the other.
                with mock.patch("gptape._dataset._LIGHT_ROWS", 0):
                    device = time_evaluate(data, population, math=math).device
                row(
                    size,
                    operator_set,
                    dtype.__name__,
                    math,
                    tera(population, data, device),
                    target * SHARE_OF_TARGET[size] if on_gpu and size in SHARE_OF_TARGET else "",
                    device * 1e3,
                    times.call * 1e3,
                    numpy_seconds(trees, X, y) * 1e3,
                    time_evaluate(data, population, math=math, early_stop=True).call * 1e3,
                )
            data.drop()
