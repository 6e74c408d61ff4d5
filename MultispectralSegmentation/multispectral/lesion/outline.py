"""A lesion on cells, with the evidence that corrections need."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..image.morphology import dilate
from .patch import Patch
from .shapes import gap


@dataclass(frozen=True, eq=False)
class Outline:
    """`mask` is the lesion, and is never empty.

    `score` holds smoothed log-odds, `costs` what a boundary between neighbouring cells costs, and `contrast`
    a map in which the lesion is bright. One that is not `distinct` may well be normal anatomy. An
    `estimated` core was not marked out by enhancement.
    """

    patch: Patch
    mask: np.ndarray
    score: np.ndarray
    costs: list[np.ndarray]
    contrast: np.ndarray
    distinct: bool = True
    estimated: bool = False

    @property
    def width_mm(self) -> float:
        return self.patch.width_mm(self.mask)

    @cached_property
    def shell(self) -> np.ndarray:
        """The tissue just outside, past the cells that the border cuts through."""
        return dilate(self.mask, 3) & ~dilate(self.mask) & self.patch.tissue

    @cached_property
    def clarity(self) -> float:
        """The step in contrast over the spread of the tissue just outside, times the mean log-odds."""
        if not self.shell.any():
            return 0
        low, middle, high = np.percentile(self.contrast[self.shell], [25, 50, 85])
        step = np.percentile(self.contrast[self.mask], 75) - middle
        return float(step / max(high - low, 0.1) * self.score[self.mask].clip(0).mean())

    def gap_mm(self, point: np.ndarray) -> float:
        """The distance from a RAS point to the lesion."""
        cell = self.patch.cell_at(point) if self.patch.holds(point) else self.patch.grid.to_index(point)
        return gap(self.mask, cell) * self.patch.cell_mm
