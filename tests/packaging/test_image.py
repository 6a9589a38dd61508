"""Builds the CPU image with Buildah, which needs root but no engine and no registry, and scores trees against it."""

import json
import os
import subprocess
from pathlib import Path

import psutil
import pytest

import gptape
from servers import running_server

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(1800)


def test_the_cpu_image(tmp_path):
    command = ["buildah", f"--root={tmp_path}/storage", f"--runroot={tmp_path}/run", "--storage-driver=vfs"]

    def buildah(*arguments):
        return subprocess.check_output([*command, *arguments], text=True, cwd=ROOT).strip()

    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", tmp_path / "base"], check=True)
    base = buildah("from", "scratch")
    buildah("add", base, tmp_path / "base", "/")
    buildah("commit", "--rm", base, "localhost/base")
    options = ["--isolation=chroot", "--format=docker", "--build-arg=CPU_BASE=localhost/base"]
    buildah("build", *options, "--file=docker/Dockerfile", "--target=cpu", "--tag=gptape", ".")

    config = json.loads(buildah("inspect", "--type=image", "gptape"))["Docker"]["config"]
    run = [*command, "run", "--isolation=chroot", buildah("from", "localhost/gptape"), "--"]
    refusal = subprocess.run([*run, *config["Entrypoint"]], capture_output=True, text=True)
    assert "needs TLS and a token" in refusal.stderr

    # Here the container has the host's network, so it is kept to loopback.
    with running_server("--listen=127.0.0.1:0", command=[*run, *config["Entrypoint"]]) as container:
        (server,) = [each for each in psutil.Process(container.pid).children(True) if each.name() == "gptape-server"]
        try:
            assert server.uids().effective not in (0, os.getuid())
            with gptape.connect(container.address) as gp:
                assert gp.upload([[1], [2]], [2, 4]).evaluate(["2 * x0", "x0"]).fitness.tolist() == [0, 2.5]
            health_check = [*run, *config["Healthcheck"]["Test"][1:], f"--probe={container.address}"]
            assert subprocess.run(health_check).returncode == 0
        finally:
            server.terminate()
        assert container.wait(30) == 0
    assert subprocess.run(health_check).returncode == 1
