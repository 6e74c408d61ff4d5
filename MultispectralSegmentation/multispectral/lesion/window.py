"""The cube that the user says holds the lesion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..image.grid import Box, Grid
from ..settings.detect import DetectSettings
from .marks import AnyMark, Mark

# How much room a widened window leaves around a seed.
_ROOM_MM = 10


@dataclass(frozen=True, eq=False)
class Window:
    """A cube along the RAS axes. `side` is in millimetres, and None when the user gave no window."""

    centre: np.ndarray
    side: float | None

    @classmethod
    def around(cls, marks: Sequence[AnyMark], grid: Grid, settings: DetectSettings) -> Window:
        """Centred on the first seed, or else on the first mark, and widened to hold every inside mark."""
        points = [grid.to_ras(mark.voxels) for mark in marks if not isinstance(mark, Mark) or mark.inside]
        centre = np.array(settings.seeds[0]) if settings.seeds else points[0].mean(axis=0)
        side, farthest = settings.window, float(np.abs(np.concatenate(points) - centre).max())
        if side is not None and 2 * farthest > side + grid.spacing.max():
            side = 2 * (farthest + _ROOM_MM)
        return cls(centre, side)

    def reach(self, grid: Grid) -> np.ndarray:
        """How far each voxel lies towards the faces: 0 at the centre, 1 on them, and 0 without a window."""
        reach = np.zeros(grid.shape, np.float32)
        if self.side is not None:
            k, j, i = np.ogrid[tuple(slice(side) for side in grid.shape)]
            for row, middle in zip(grid.index_to_ras[:3], self.centre, strict=True):
                a, b, c, offset = np.append(row[:3], row[3] - middle) * 2 / self.side
                along = (a * k + b * j + offset).astype(np.float32) + (c * i).astype(np.float32)
                np.maximum(reach, np.abs(along), out=reach)
        return reach

    def holds(self, grid: Grid) -> np.ndarray:
        # A face that passes through voxel centres must not leave them to rounding.
        return self.reach(grid) <= 1.0001

    def box(self, grid: Grid) -> Box:
        """The part of the grid that holds the cube."""
        if self.side is None:
            return tuple(slice(0, side) for side in grid.shape)
        cube = Grid(
            (1, 1, 1), np.vstack([np.column_stack([np.eye(3) * self.side, self.centre]), [0, 0, 0, 1]])
        )
        corners = grid.to_index(cube.corners(0.5)).round(2)
        starts = np.floor(corners.min(axis=0)).clip(0, np.subtract(grid.shape, 1))
        stops = (np.ceil(corners.max(axis=0)) + 1).clip(1, grid.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))
