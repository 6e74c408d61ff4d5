"""What the user has marked, in the voxels of the working grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..image.cells import Cells
from ..image.grid import Grid
from .inputs import CellMarks


@dataclass(frozen=True, eq=False)
class Mark:
    """A click or one connected stroke: the `voxels` `(n, 3)` that are `inside` the lesion, or outside it."""

    voxels: np.ndarray
    inside: bool

    @cached_property
    def key(self) -> tuple:
        return self.inside, self.voxels.tobytes()

    @property
    def is_click(self) -> bool:
        return len(self.voxels) == 1

    def on_cells(self, view: Cells) -> np.ndarray:
        """The cells that hold a voxel's centre."""
        cells = view.holding(self.voxels)
        marked = np.zeros(view.grid.shape, bool)
        marked[tuple(cells[((cells >= 0) & (cells < view.grid.shape)).all(axis=1)].T)] = True
        return marked


@dataclass(frozen=True, eq=False)
class DraggedBox:
    """`centre` is a voxel index, and the columns of `half_sides` are steps in indices.

    The first column of a `flat` one is the normal of the plane in which it was dragged, of any length.
    """

    centre: np.ndarray
    half_sides: np.ndarray
    flat: bool

    @classmethod
    def from_corners(cls, corners: np.ndarray, grid: Grid) -> DraggedBox:
        """Along the image's axes, or along the patient's if it was dragged in a view that cuts the image aslant."""
        first, last = grid.to_index(corners)
        steps = np.abs(last - first)
        in_view = np.abs(corners[1] - corners[0]) < 1e-3 * grid.spacing.min()
        if steps.min() >= 1 - 1e-3 and in_view.any() and grid.shape[0] > 1:
            halves = np.where(in_view, grid.spacing.min(), np.abs(corners[1] - corners[0]) / 2)
            sides, normal, flat = (
                np.linalg.inv(grid.index_to_ras[:3, :3]) * halves,
                int(in_view.argmax()),
                True,
            )
        else:
            flat = grid.shape[0] == 1 or bool(steps.min() < 1 - 1e-3)
            sides, normal = (
                np.diag(np.maximum(steps, 1) / 2),
                int(steps.argmin()) * (flat and grid.shape[0] > 1),
            )
        centre = ((first + last) / 2 * (np.array(grid.shape) > 1)).round(3)
        return cls(centre, np.roll(sides, -normal, axis=1).round(3), flat)

    @cached_property
    def key(self) -> tuple:
        return self.centre.tobytes(), self.half_sides.tobytes(), self.flat

    @property
    def voxels(self) -> np.ndarray:
        """Its corners."""
        signs = np.array(list(product((-1, 1), repeat=3))) * [not self.flat, 1, 1]
        return self.centre + signs @ self.half_sides.T

    def matrix(self, view: Cells) -> np.ndarray:
        """As `CellMarks.box`."""
        to_voxels = view.grid.index_map_to(view.voxels)[:3] - np.outer(self.centre, [0, 0, 0, 1])
        rows = np.linalg.solve(self.half_sides, to_voxels)
        if self.flat:
            rows[0] /= np.linalg.norm(rows[0, :3])
        return rows


AnyMark = Mark | DraggedBox


def cell_marks(marks: Sequence[AnyMark], view: Cells) -> CellMarks:
    sides = {inside: np.zeros(view.grid.shape, bool) for inside in (True, False)}
    box = None
    for mark in marks:
        if isinstance(mark, DraggedBox):
            box = mark
        else:
            sides[mark.inside] |= mark.on_cells(view)
    return CellMarks(sides[True], sides[False], *((box.matrix(view), box.flat) if box else ()))
