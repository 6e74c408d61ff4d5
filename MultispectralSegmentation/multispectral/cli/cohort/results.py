"""The cohort's table: one row for each segment of each case."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...io.atomic import whole_file
from .outcomes import Outcome

# A spreadsheet runs a cell that starts like this, and may take a semicolon for the start of a cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def write_results(outcomes: Sequence[Outcome], path: Path) -> None:
    figures = list(dict.fromkeys(name for item in outcomes for row in item.record.figures for name in row))
    notes = list(outcomes[0].case.notes)
    # The byte-order mark is how Excel knows UTF-8.
    with (
        whole_file(path) as draft,
        open(draft, "w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, ["Case", "Status", *figures, "Flags", "Version", *notes]))
        for item in outcomes:
            after = [" | ".join(item.flags), item.record.version, *item.case.notes.values()]
            for row in item.record.figures or [{}]:
                writer.writerow(map(_cell, [item.case.name, item.status, *map(row.get, figures), *after]))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return _FORMULA.sub(r"\1'", value)
    return value
