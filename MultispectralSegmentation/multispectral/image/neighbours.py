"""What lies around a sample of voxels, which tells the inside of a tissue from its border."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.sampling import sample_indices
from .scan import Scan


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """The rows `indices` of `voxels`, which has one row for each voxel of the scan's mask."""

    scan: Scan
    voxels: np.ndarray
    indices: np.ndarray
    positions: np.ndarray  # of every voxel of the mask in the flattened grid

    @classmethod
    def sample(cls, scan: Scan, voxels: np.ndarray, size: int, seed: int) -> Neighbourhoods:
        return cls(scan, voxels, sample_indices(len(voxels), size, seed), np.flatnonzero(scan.mask))

    def values(self) -> np.ndarray:
        """`(features, n)`."""
        return self.voxels.T.take(self.indices, axis=1)

    def averaged(self) -> np.ndarray:
        """The mean of each voxel and its face neighbours, `(features, n)`."""
        rows = [self.indices, *self._neighbours(0)]
        return np.sum([self.voxels.T.take(row, axis=1) for row in rows], axis=0) / np.float32(len(rows))

    def roughness(self, mm: float) -> np.ndarray:
        """The mean squared difference from the voxels this far away along each axis, `(features, n)`."""
        own, rows = self.values(), self._neighbours(mm) or [self.indices]
        return np.mean([np.square(self.voxels.T.take(row, axis=1) - own) for row in rows], axis=0)

    def deep(self, mm: float) -> np.ndarray:
        """Which voxels have the mask on all sides at this distance. The ends of a thin stack don't count."""
        grid = self.scan.grid
        axes = [axis for axis in grid.axes if grid.shape[axis] * grid.spacing[axis] > 6 * mm]
        return np.all(
            [self.indices >= 0, *(row != self.indices for row in self._neighbours(mm, axes))], axis=0
        )

    def _neighbours(self, mm: float, axes: list[int] | None = None) -> list[np.ndarray]:
        """Rows of the voxels at least one step away. A voxel stands in for a neighbour outside the mask."""
        grid, own = self.scan.grid, self.positions[self.indices]
        rows = []
        for axis in grid.axes if axes is None else axes:
            stride = int(np.prod(grid.shape[axis + 1 :]))
            along = own // stride % grid.shape[axis]
            # The small shift keeps a spacing that a file has rounded from changing the step.
            steps = max(1, round(mm / grid.spacing[axis] + 1e-3))
            for step in (-steps, steps):
                wanted = own + step * stride
                found = np.minimum(np.searchsorted(self.positions, wanted), len(self.positions) - 1)
                present = (
                    (self.positions[found] == wanted)
                    & (along + step >= 0)
                    & (along + step < grid.shape[axis])
                )
                rows.append(np.where(present, found, self.indices))
        return rows
