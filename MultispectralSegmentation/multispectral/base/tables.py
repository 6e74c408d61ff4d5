"""Figures laid out for people. The command line prints them and Slicer makes table nodes of them.

Code takes figures from a result's own fields, never from under a heading.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Plot(NamedTuple):
    """How to draw a table: the positions of the columns that go across and up."""

    kind: Literal["curve", "bars"]
    across: int
    up: int


@dataclass(frozen=True)
class Table:
    """One that is not `printed` is too long to read, and serves its plot."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int | float]]
    plot: Plot | None = field(default=None, kw_only=True)
    printed: bool = field(default=True, kw_only=True)

    def column(self, name: str) -> list[str | int | float]:
        index = list(self.columns).index(name)
        return [row[index] for row in self.rows]
