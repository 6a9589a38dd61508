"""The gptape command, on files as people save them."""

import csv
import io
import json
import subprocess
import sys

import duckdb
import pytest

from gptape._cli.main import main

CLEAN = "mass,größe,y\n1.5,2,3.5\n2.5,4,6.5\n4,1,5\n"
TREES = "# The best is last.\n-mass\n\nlog(-mass)\nmass + größe\n"
RANKING = [
    ["rank", "index", "mae", "status", "tree"],
    ["1", "2", "0.0", "ok", "mass + größe"],
    ["2", "0", "7.666666666666667", "ok", "'-mass"],
    ["3", "1", "", "non_finite", "log(-mass)"],
]


@pytest.fixture
def run(cpu, tmp_path, monkeypatch, capsys):
    def run(command, *options, data=CLEAN, trees=TREES, data_name="da[t]a.csv", trees_name="trees.txt"):
        paths = [tmp_path / data_name, tmp_path / trees_name]
        for path, content in zip(paths, (data, trees), strict=True):
            if content is not None:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        files = [] if command == "info" else map(str, paths)
        monkeypatch.setattr(sys, "argv", ["gptape", command, *files, "--server", cpu.address, *options])
        return main(), *capsys.readouterr()

    return run


def ranking(run, *options, **files):
    code, out, err = run("score", "--target=y", "--metric=mae", *options, **files)
    assert (code, err) == (0, "")
    return list(csv.reader(io.StringIO(out)))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\r\n  \n", 2),
        "Exported by,a robot\nIn,May\n\n" + CLEAN,
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Results of May\n\n" + CLEAN,
        "Run 2, Smith, 2024\n" + CLEAN,
        "id,mass,größe,y\n'70s,1.5,2,3.5\n#2,2.5,4,6.5\nworkers',4,1,5",
        "Results of May,,\n,,\n" + CLEAN,
        "name,mass,größe,y\nA,1.5,2,3.5\n,2.5,4,6.5\nC,4,1,5",
    ],
)
def test_a_file_as_saved_gives_the_clean_files_result(run, data):
    assert ranking(run, data=data) == RANKING


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "--decimal-comma"),
        ("mass;y\n1,5;2,5\n3,5;4,5\n", "--decimal-comma"),
        (CLEAN.replace("2.5", ""), "column 'mass', row 2 below the header: the cell is empty"),
        (CLEAN.replace("2.5", "n/a"), "'n/a' is not a finite number"),
        (CLEAN.replace("größe", "mass"), "2 columns named 'mass'"),
        (CLEAN.replace("y", "z"), "no column 'y'"),
        (CLEAN.partition("\n")[2], "needs a row of column names"),
        (CLEAN.replace("2.5", "2,5"), "different lengths"),
        (CLEAN + "\nmass,größe,y,more\n1,2,3,4\n", "more than one table"),
        ("1,2,setosa\n3,4,setosa\n", "needs a row of column names"),
        ("mass,y\nfirst,1,2\nsecond,3,4\n", "needs a row of column names"),
        (CLEAN.encode("latin-1"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("", "needs a row of column names"),
        (None, "No such file"),
    ],
)
def test_or_a_message_that_names_the_cause(run, data, message):
    code, out, err = run("score", "--target=y", data=data)
    assert (code, out) == (1, "")
    assert message in err


def test_decimal_commas(run):
    assert ranking(run, "--decimal-comma", data=CLEAN.replace(",", ";").replace(".", ",")) == RANKING
    assert run("predict", "--decimal-comma", data="a;b\n1,5;2,5\n3,5;4,5\n", trees="a+b")[1] == "a+b\n4.0\n8.0\n"
    assert "'3.5' is not a finite" in run("score", "--target=y", "--decimal-comma", data=CLEAN.replace(",", ";"))[2]


def test_parquet(run, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    duckdb.read_csv(str(tmp_path / "clean.csv")).write_parquet(str(tmp_path / "data.parquet"))
    assert ranking(run, data=None, data_name="data.parquet") == RANKING


def test_a_hall_of_fame_as_json(run):
    trees = 'Complexity,Loss,Equation\n1,9,"x0"\n3,1,"max(x0, -2.0 ^ x1)"\n2,5,"x0 + x1"\n'
    options = ["--target=y", "--dialect=pysr", "--metric=r2", "--linear-scaling", "--format=json", "--top=1"]
    (best,) = json.loads(run("score", *options, trees=trees, trees_name="hall_of_fame.csv")[1])
    figures = {"r2": pytest.approx(1), "slope": pytest.approx(1), "intercept": pytest.approx(0, abs=1e-12)}
    assert best == {"rank": 1, "index": 2, **figures, "status": "ok", "tree": "x0 + x1"}


def test_a_malformed_tree_is_reported_and_stays_text(run):
    code, out, err = run("score", "--target=y", "--format=table", trees="mass\n\n=cmd[bold]\x1b[2J\n")
    assert code == 1
    assert "trees.txt, line 3, character 1" in err
    assert "=cmd[bold]\\x1b[2J" in out
    assert ",invalid,'=cmd" in run("score", "--target=y", trees="=cmd\n")[1]


def test_predict_explain_and_info(run):
    assert run("predict", trees="-mass\n2 * y")[1] == "'-mass,2 * y\n-1.5,7.0\n-2.5,13.0\n-4.0,10.0\n"
    assert "acc = add(mass, größe)" in run("explain")[1]
    assert json.loads(run("info", "--format=json")[1])["device"] == "cpu"
    assert 'device,"cpu (' in run("info")[1]


def test_a_private_server_and_trees_from_a_pipe(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN)
    command = [sys.executable, "-m", "gptape", "score", tmp_path / "data.csv", "-", "--target", "y", "--metric", "mae"]
    out = subprocess.run(command, input=TREES, capture_output=True, text=True, check=True).stdout
    assert list(csv.reader(io.StringIO(out))) == RANKING


def test_fit_prints_trees_that_score_as_it_says(run):
    code, out, err = run("fit", "--target=y", "--format=json", trees="mass * 1\n5 * mass + 5 * größe\nmass +\n")
    rows = json.loads(out)
    assert (code, [row["index"] for row in rows], rows[2]["tree"]) == (1, [1, 0, 2], "mass +")
    assert "line 3" in err
    assert rows[0]["mse"] < 1e-25
    assert rows[1]["tree"].startswith("mass*1.69387755102")
    again = json.loads(run("score", "--target=y", "--format=json", trees="\n".join(row["tree"] for row in rows))[1])
    assert [row["mse"] for row in again] == [row["mse"] for row in rows]


def test_the_csv_that_it_writes_reads_back(run):
    _, out, _ = run("score", "--target=y", "--metric=mae")
    assert [row[2:] for row in ranking(run, trees=out, trees_name="ranking.csv")] == [row[2:] for row in RANKING]
