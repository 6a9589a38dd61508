"""The command's options, and how it ends."""

import argparse
import io
import os
import sys
from pathlib import Path

from gptape._cli import commands
from gptape._cli.output import FORMATS, printable
from gptape._client import connect
from gptape._connection import enum_choices
from gptape._errors import Error
from gptape.v1 import gptape_pb2 as pb


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gptape", description="Scores expression trees on a table of data.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    made = []
    for run, summary in [
        (commands.score, "rank trees by a metric"),
        (commands.fit, "fit trees' constants, and rank the fitted trees"),
        (commands.predict, "print each tree's prediction for each row"),
        (commands.explain, "print the tape that the trees compile to"),
        (commands.info, "describe the server"),
    ]:
        made.append(subparsers.add_parser(run.__name__, help=summary, description=summary))
        made[-1].set_defaults(run=run)
    score, fit, predict, explain, info = made

    for command in (score, fit, predict, explain):
        add = command.add_argument
        add("data", type=Path, metavar="DATA", help="a CSV file with a row of column names, or a Parquet file")
        add("trees", type=Path, metavar="TREES", help="a tree a line, or a .csv with an equation column; - reads stdin")
        add(
            "--target",
            metavar="NAME",
            required=command in (score, fit),
            help="the column to predict; trees cannot use it",
        )
        add("--dialect", choices=enum_choices(pb.Dialect, "DIALECT_"), default="standard")
        add(
            "--variables",
            choices=enum_choices(pb.Variables, "VARIABLES_"),
            default="auto",
            help="how trees name columns",
        )
        add("--dtype", choices=("float32", "float64"), help="by default float64, unless all the data is float32")
        add("--decimal-comma", action="store_true", help="the CSV file writes 1.5 as 1,5")
    for command in (score, fit):
        add = command.add_argument
        add("--metric", choices=enum_choices(pb.Metric, "METRIC_"), default="mse")
        add("--huber-delta", type=float, default=1.0, metavar="NUMBER")
        add("--linear-scaling", action="store_true", help="fit a slope and an intercept to each tree")
        add("--weights", metavar="NAME", help="the column that weighs the rows")
        add("--top", type=_count, metavar="N", help="print only the best N trees")
    add = fit.add_argument
    add("--iterations", type=_count, default=10, metavar="N", help="the most steps from each start; by default 10")
    add("--restarts", type=int, default=0, metavar="N", help="further starts for each tree")
    add("--seed", type=int, default=0, metavar="N", help="for the restarts")
    add("--fit-exponents", action="store_true", help="also fit exponents that are whole numbers")
    for command in (score, fit, predict):
        command.add_argument("--math", choices=enum_choices(pb.Math, "MATH_"), default="accurate")
    for command in (score, fit, predict, info):
        command.add_argument("--format", choices=FORMATS, help="by default, a table on a terminal and CSV in a pipe")
    for command in made:
        where = command.add_mutually_exclusive_group()
        where.add_argument("--server", metavar="ADDRESS", help="HOST:PORT or unix:PATH; by default, a private server")
        where.add_argument("--device", help="for a private server: auto, cpu, cuda or cuda:N")
        add = command.add_argument
        add(
            "--tls",
            action="store_const",
            const=True,
            help="use TLS; the default for another machine if GPTAPE_TOKEN is set",
        )
        add("--tls-ca", dest="tls", metavar="FILE", help="use TLS, and trust the certificates in this PEM file")
        add("--insecure", action="store_true", help="send GPTAPE_TOKEN without TLS")
    return parser


def main() -> int:
    options = _parser().parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with connect(options.server, tls=options.tls, insecure=options.insecure, device=options.device) as client:
            code: int = options.run(client, options)
            sys.stdout.flush()
            return code
    except BrokenPipeError:  # The reader, such as head, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Error, OSError) as error:
        print(f"gptape: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
