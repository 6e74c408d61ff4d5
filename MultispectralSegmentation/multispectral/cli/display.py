"""Progress, tables and warnings on the terminal."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..base.progress import Progress, silent
from ..base.tables import Table

if TYPE_CHECKING:
    from ..batch.session import Session

_QUIET_SECONDS = 0.5


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A bar for work that takes a while. Logs and pipes get none."""
    if not sys.stderr.isatty():
        yield silent
        return
    from tqdm import tqdm

    layout = "{desc}{percentage:3.0f}% |{bar}| {elapsed}"
    with tqdm(total=1, bar_format=layout, leave=False, delay=_QUIET_SECONDS, miniters=0) as bar:

        def show(share: float, activity: str) -> None:
            bar.set_description(activity, refresh=False)
            bar.update(min(share, 1) - bar.n)

        yield show


def print_report(session: Session) -> None:
    blocks = [format_table(table) for table in session.tables if table.rows]
    if session.lines:
        blocks.append("\n".join(session.lines))
    if blocks:
        encoding = sys.stdout.encoding or "utf-8"
        print("\n\n".join(blocks).encode(encoding, "replace").decode(encoding), flush=True)
    for warning in session.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def format_table(table: Table) -> str:
    columns = []
    for name, values in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        cells = [name, *map(format_cell, values)]
        align = str.ljust if all(isinstance(value, str) for value in values) else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join([table.title, *("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))])


def format_cell(value: str | int | float) -> str:
    if isinstance(value, str):
        # Names come from files, and must not steer the terminal.
        return "".join(character if character.isprintable() else " " for character in value)
    if isinstance(value, int):
        return str(value)
    if math.isnan(value):
        return "-"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
