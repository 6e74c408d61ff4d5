"""Figures laid out for people. The command line prints them and Slicer makes table nodes of them.

Code takes figures from a result's own fields, never from under a heading.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar

Row = TypeVar("Row", bound=Sequence[str | int | float], covariant=True)


class Plot(NamedTuple):
    """How to draw a table: the positions of the columns that go across and up."""

    kind: Literal["curve", "bars"]
    across: int
    up: int


@dataclass(frozen=True)
class Table(Generic[Row]):
    """One that is not `printed` is too long to read, and serves its plot."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    plot: Plot | None = field(default=None, kw_only=True)
    printed: bool = field(default=True, kw_only=True)

    def column(self, name: str) -> list[str | int | float]:
        index = list(self.columns).index(name)
        return [row[index] for row in self.rows]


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
