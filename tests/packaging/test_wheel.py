"""The wheel in dist/ and a client-only install, each in a new environment outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from servers import running_server

ROOT = Path(__file__).parents[2]
SCORE = "import gptape, sys; print(gptape.connect(*sys.argv[1:]).upload([[1], [2]], [2, 4]).evaluate(['x0']).fitness)"

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def run(tmp_path):
    """Nothing is on the path, not even a compiler."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)

    def run(program, *arguments):
        command = ["env", f"PATH={tmp_path}/bin", program, *arguments]
        return subprocess.run(command, cwd=tmp_path, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    return run


def test_the_wheel_needs_nothing_but_the_c_and_cpp_libraries(run, tmp_path):
    assert "Successfully installed" in run(
        "pip", "install", max(ROOT.glob("dist/*.whl"), key=lambda each: each.stat().st_mtime)
    )
    assert run("python", "-c", SCORE) == "[2.5]\n"
    assert run("gptape-server", "--list-devices").startswith("cpu")
    (server,) = tmp_path.glob("lib/*/site-packages/gptape/bin/gptape-server")
    lines = subprocess.check_output(["ldd", server], text=True).splitlines()
    outside = {line.split(".so")[0].strip() for line in lines if "=>" in line and str(tmp_path) not in line}
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s", "libz", "libatomic"}


def test_the_client_alone_needs_no_compiler(run):
    assert "Successfully installed" in run("pip", "install", "--config-settings=wheel.cmake=false", ROOT)
    assert "installed without its server" in run("python", "-c", SCORE)
    with running_server("--listen=127.0.0.1:0") as server:
        assert run("python", "-c", SCORE, server.address) == "[2.5]\n"
