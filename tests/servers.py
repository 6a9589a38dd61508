"""Real servers, for tests and benchmarks."""

import contextlib
import os
import re
import subprocess
import time
import urllib.request

import grpc

from gptape._private_server import EXECUTABLE
from gptape.v1 import gptape_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Evaluator"]


def server_says(*options):
    return subprocess.run([EXECUTABLE, *options], capture_output=True, text=True, timeout=60)


HAS_GPU = "cuda:0" in server_says("--list-devices").stdout


@contextlib.contextmanager
def running_server(*options, log_level="info", command=(EXECUTABLE,), **variables):
    """Yields the process, with `address` and the `log` up to then."""
    environment = {**os.environ, "SPDLOG_LEVEL": log_level, **variables}
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            process.log = ""
            while not (match := re.search(r"listening on (\S+)", process.log)):
                line = process.stderr.readline()
                assert line, process.log
                process.log += line
            process.address = match[1]
            yield process
        finally:
            process.kill()


def metrics_of(server):
    """Each sample by its name and labels, for a server that was given --metrics."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(re.search(r"metrics on (\S+)", server.log)[1]) as page:
        lines = page.read().decode().splitlines()
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def plain_channel(address):
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


def stub(channel, name):
    kind = {"Upload": channel.stream_unary, "Predict": channel.unary_stream}.get(name, channel.unary_unary)
    response = getattr(pb, SERVICE.methods_by_name[name].output_type.name)
    return kind(f"/{SERVICE.full_name}/{name}", lambda message: message.SerializeToString(), response.FromString)


def endless_request(data):
    """Takes many minutes on any device, if the data has 100,000 rows."""
    trees = [f"sin({number} * x0) + cos(x0 / 3) * exp(0.1 * x0)" for number in range(1, 2000)]
    scoring = pb.EvaluateRequest(dataset_id=data._id, trees={"text": {"trees": trees}})
    return pb.FitConstantsRequest(scoring=scoring, iterations=100, restarts=1000)
