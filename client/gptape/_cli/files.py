"""Reads the files that the command is given."""

import collections
import contextlib
import glob
import itertools
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from gptape._errors import Error


@dataclass(frozen=True)
class Column:
    values: NDArray[Any]
    fault: str | None
    """Why the column is not all finite numbers. That matters only if it is used."""


def read_data(path: Path, decimal_comma: bool) -> dict[str, Column]:
    """Gives a CSV or Parquet file's columns by name, in order."""
    with _opened(path, decimal_comma) as (table, names):
        return {name: _numbers(table, sql, f"{path}, column {name!r}", decimal_comma) for name, sql in names.items()}


def read_trees(path: Path) -> list[tuple[str, str]]:
    """Gives each tree's place and text, from a tree a line or from a CSV file's column of equations."""
    if path.suffix.lower() != ".csv":
        lines = enumerate(map(str.strip, _lines(path)), 1)
        return [(f"{path}, line {line}", text) for line, text in lines if text and not text.startswith("#")]
    with _opened(path) as (table, names):
        column = next((names[name] for name in names if name.lower() in ("equation", "tree")), None)
        if column is None:
            raise Error(f'{path} has no column "equation" or "tree"; its columns are {_listed(names)}')
        cells = enumerate(table.select(column).fetchall(), 1)
        # An apostrophe marks text for a spreadsheet, and never starts a tree.
        return [(f"{path}, row {row}", (text or "").strip().removeprefix("'")) for row, (text,) in cells]


def _lines(path: Path) -> Iterator[str]:
    is_stdin = str(path) == "-"
    try:
        with open(sys.stdin.fileno() if is_stdin else path, encoding="utf-8-sig", closefd=not is_stdin) as file:
            yield from file
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text; save it as UTF-8") from None


@contextlib.contextmanager
def _opened(path: Path, decimal_comma: bool = False) -> Iterator[tuple[duckdb.DuckDBPyRelation, dict[str, str]]]:
    """Gives a file's rows, and the SQL for each column by its name."""
    try:
        with duckdb.connect() as database:
            if path.suffix.lower() in (".parquet", ".pq"):
                table = database.read_parquet(glob.escape(str(path.resolve(strict=True))), hive_partitioning=False)
                yield table, {name: _quoted(name) for name in table.columns}
            else:
                yield _load_csv(database, path, decimal_comma)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible", maxsplit=1)[0].split())
        raise Error(f"{path} cannot be read as a table with equally long rows: {cause:.400}") from None


def _load_csv(
    database: duckdb.DuckDBPyConnection, path: Path, decimal_comma: bool
) -> tuple[duckdb.DuckDBPyRelation, dict[str, str]]:
    with tempfile.NamedTemporaryFile("w+", encoding="utf-8") as tidy:
        tidy.writelines(line for line in _lines(path) if not line.isspace())
        tidy.seek(0)
        # As text and with no header, or DuckDB would rename equal names, and choose types from the first rows.
        layout = "header = false, all_varchar = true, comment = '', quote = '\"', hive_partitioning = false"
        if decimal_comma and (other := re.search("[;\t]", tidy.read(10_000))):
            layout += f", delim = '{other[0]}'"  # Or it could take a decimal comma for the delimiter.
        database.execute(f"create table lines as from read_csv(?, {layout})", [tidy.name])
        sniffed = database.execute(f"select Delimiter, SkipRows from sniff_csv(?, {layout})", [tidy.name])
        ((delimiter, skipped),) = sniffed.fetchall()
        tidy.seek(0)
        above = [line.split(delimiter) for line in itertools.islice(tidy, skipped)]

    columns = list(map(_quoted, database.table("lines").columns))
    table = database.table("lines").filter(f"trim(concat({', '.join(columns)})) != ''")
    top = [[(cell or "").strip() for cell in row] for row in table.limit(20).fetchall()]
    start = _find_header(path, above, top)
    table.limit(2**61, offset=start + 1).to_table("cells")
    return database.table("cells"), {name: column for name, column in zip(top[start], columns, strict=True) if name}


def _find_header(path: Path, above: list[list[str]], top: list[list[str]]) -> int:
    """Tells the header from titles above it, and makes sure that no data is taken for either."""
    if any(re.fullmatch(r"\d+[;\t] ?-?\d+", cell) for row in top for cell in row):
        raise Error(f"{path} seems to have decimal commas; pass --decimal-comma")
    widest = max((sum(map(bool, row)) for row in top), default=0)
    full = [index for index, row in enumerate(top[:-1]) if 2 * sum(map(bool, row)) > widest]
    over_numbers = [
        index
        for index in full
        if any(
            name and not _is_number(name) and _is_number(cell)
            for name, cell in zip(*top[index : index + 2], strict=True)
        )
    ]
    start = (over_numbers + full + [0])[0]
    header = top[start] if top else []
    names = list(filter(None, header))
    if any(sum(map(_is_number, row)) > 1 for row in above + top[:start]) or (
        len(header) == 1 and set(header[0]) & set(",;\t")
    ):
        raise Error(f"{path} has rows of different lengths, an unclosed quote, or more than one table")
    if not full or (not over_numbers and any(map(_is_number, names))):
        raise Error(f"{path} needs a row of column names, and rows of that length below it")
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise Error(f"{path} has {count} columns named {name!r}")
    return start


def _numbers(table: duckdb.DuckDBPyRelation, column: str, place: str, decimal_comma: bool) -> Column:
    kind = str(table.select(column).types[0])
    source = f"translate({column}, ',.', '.!')" if decimal_comma and kind == "VARCHAR" else column
    number = f"coalesce(try_cast({source} as {'float' if kind == 'FLOAT' else 'double'}), 'nan')"
    values = np.asarray(table.select(f"{number} as value").fetchnumpy()["value"])
    if np.isfinite(values).all():
        return Column(values, None)

    row = int(np.argmin(np.isfinite(values)))
    ((text,),) = table.select(f"{column}::varchar").limit(1, offset=row).fetchall()
    fault = "the cell is empty" if text is None else f"{text!r:.60} is not a finite number"
    if text is not None and not decimal_comma and "," in text and _is_number(text):
        fault += "; if its comma is a decimal comma, pass --decimal-comma"
    return Column(np.zeros_like(values), f"{place}, row {row + 1} below the header: {fault}")


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _listed(names: dict[str, Any]) -> str:
    return ", ".join(map(repr, list(names)[:12])) + (", ..." if len(names) > 12 else "")


def _is_number(text: str) -> bool:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return False
    return True


def take_column(columns: dict[str, Column], name: str, option: str, is_used: bool) -> NDArray[Any]:
    """Removes the column that an option names, and gives its values."""
    if name not in columns:
        raise Error(f"{option}: there is no column {name!r}; the columns are {_listed(columns)}")
    column = columns.pop(name)
    if column.fault and is_used:
        raise Error(column.fault)
    return column.values
