"""CSV files as spreadsheets save them, and ones that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from ..base.errors import InputError
from ..base.tables import Table
from .atomic import whole_file

# A spreadsheet runs a cell that starts like this, and may take a semicolon for the start of a cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
# Titles may stand above the headings.
_HEADINGS_WITHIN_ROWS = 20


@dataclass(frozen=True)
class Row:
    """`number` is the row's in a spreadsheet. There are at least as many cells as headings."""

    number: int
    cells: list[str]


def read_sheet(path: Path, is_heading: Callable[[str], bool]) -> tuple[list[str], list[Row]]:
    """The headings and the filled rows below. The row and separator with most known headings are taken."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [_cells(text, separator) for separator in ",;\t|"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{path}: this is not a table in UTF-8 text. Save it as "CSV UTF-8".') from error
    candidates = [(table, index) for table in tables for index in range(len(table[:_HEADINGS_WITHIN_ROWS]))]
    scores = [sum(map(is_heading, table[index])) for table, index in candidates]
    if not any(scores):
        raise InputError(f"{path}: no row of headings was found, such as case,t1,t2,mask.")
    table, index = candidates[scores.index(max(scores))]
    headings = table[index]
    rows = [
        Row(number, cells + [""] * (len(headings) - len(cells)))
        for number, cells in enumerate(table[index + 1 :], index + 2)
        if any(cells) and cells != headings
    ]
    if not rows:
        raise InputError(f"{path}: there are no cases below the headings.")
    return headings, rows


def _cells(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def write_csv(table: Table, path: Path) -> None:
    """With a byte-order mark, which is how Excel knows UTF-8."""
    with (
        whole_file(path) as draft,
        open(draft, "w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows(map(_safe_cell, row) for row in (table.columns, *table.rows))


def _safe_cell(value: str | int | float) -> str | int | float:
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return _FORMULA.sub(r"\1'", value)
    return value
