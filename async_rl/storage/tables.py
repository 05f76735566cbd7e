"""CSV files that people also open, and save again, with spreadsheets and pandas."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from async_rl.errors import BadInput


def as_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not (isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))):
        return value
    try:
        float(value)
    except ValueError:
        return f"'{value}"
    return value


@contextmanager
def reading(path: Path, needed: Sequence[str]) -> Iterator[csv.DictReader[str]]:
    """Its rows by column name. Whatever cannot be read in them is blamed on the file."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file)
            header = rows.fieldnames or []
            if missing := [column for column in needed if column not in header]:
                hint = "; save it with commas between the columns" if len(header) == 1 else ""
                raise BadInput(f"{path} has no column {missing[0]}, only {', '.join(header) or 'nothing'}{hint}")
            if twice := [column for column in header if header.count(column) > 1]:
                raise BadInput(f"{path} has two columns called {twice[0]!r}")
            try:
                yield rows
            except ValueError as error:
                if isinstance(error, BadInput | UnicodeError):
                    raise
                raise BadInput(f"{path}, line {rows.reader.line_num}: {error}") from error
    except UnicodeError as error:
        raise BadInput(f"{path} is not UTF-8; save it so") from error
    except csv.Error as error:
        raise BadInput(f"{path} is not a CSV file: {error}") from error


def padded(path: Path, rows: csv.DictReader[str]) -> Iterator[tuple[list[str], bool]]:
    """Each row's cells, with the empty ones that a spreadsheet drops from its end, and whether a kill tore the row."""
    width, lines, last = len(rows.fieldnames or ()), 0, b""
    with path.open("rb") as file:
        for last in file:  # noqa: B007
            lines += 1
    for cells in filter(any, rows.reader):
        missing = width - len(cells)
        yield cells + [""] * missing, missing > 0 and rows.reader.line_num >= lines + last.endswith(b"\n")
