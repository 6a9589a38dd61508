"""The manual's examples run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gptape.examples import demo

ROOT = Path(__file__).parents[2]
BLOCKS = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCKS.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_python_runs(page, tmp_path):
    program = "\n".join(BLOCKS.findall(page.read_text()))
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_demo_evolves_a_good_formula(monkeypatch, capsys):
    monkeypatch.setattr(demo, "ROWS", 1000)
    demo.main()
    assert float(re.search(r"^R2 ([\d.]+)", capsys.readouterr().out, re.MULTILINE)[1]) > 0.9


def test_the_fitting_example():
    command = [sys.executable, ROOT / "docs/example_fitting.py", "--seconds=0", "--seeds=1", "--linear-scaling"]
    plain, fitted = re.findall(r"R2 (\S+) in training", subprocess.check_output(command, text=True))
    assert 0 < float(plain) <= float(fitted)


def test_the_cpp_client(shared_server):
    example = os.environ.get("GPTAPE_EXAMPLE", ROOT / "build/bin/gptape_example")
    result = subprocess.run(
        [example, shared_server.address, "x0 + x1", "x0 + x1 + 2", "x2"], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "0\n4\ninf\n")
    assert "tree 2: character 1: unknown variable" in result.stderr
