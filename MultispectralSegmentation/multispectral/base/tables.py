"""Figures that a job reports. The command line prints them and Slicer makes table nodes of them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int | float]]

    def column(self, name: str) -> list[str | int | float]:
        index = list(self.columns).index(name)
        return [row[index] for row in self.rows]
