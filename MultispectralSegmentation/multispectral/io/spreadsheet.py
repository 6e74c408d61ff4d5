"""CSV files that are safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path

from ..base.tables import Table
from .atomic import whole_file

# A spreadsheet runs a cell that starts like this, and may take a semicolon for the start of a cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def write_csv(table: Table, path: Path) -> None:
    """With a byte-order mark, which is how Excel knows UTF-8."""
    with (
        whole_file(path) as draft,
        open(draft, "w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows(map(_cell, row) for row in (table.columns, *table.rows))


def _cell(value: str | int | float) -> str | int | float:
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return _FORMULA.sub(r"\1'", value)
    return value
