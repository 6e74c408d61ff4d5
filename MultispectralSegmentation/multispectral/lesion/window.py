"""The cube that the user says holds the lesion."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..image.grid import Box, Grid


@dataclass(frozen=True, eq=False)
class Window:
    """A cube along the RAS axes. `side` is in millimetres, and None when the user gave no window."""

    centre: np.ndarray
    side: float | None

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
        corners = grid.to_index(
            self.centre + np.array(list(product((-0.5, 0.5), repeat=3))) * self.side
        ).round(2)
        starts = np.floor(corners.min(axis=0)).clip(0, np.subtract(grid.shape, 1))
        stops = (np.ceil(corners.max(axis=0)) + 1).clip(1, grid.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))
