"""Where a scan's voxels lie: rows and places, blocks of voxels, and smoothing within the mask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.sampling import sample_rows
from ...base.threads import map_threads
from ...image.grid import Box
from ...image.scan import Scan

# Lengths are counted in cells, which have this side for an image as wide as a head, and less for others.
_CELL_MM = 2.0
_LEAST_CELLS_ACROSS = 80
NEAR_CELLS = 10
"""How far the surroundings of a stroke reach."""


@dataclass(frozen=True, eq=False)
class ScanVoxels:
    """A scan with its `(voxels, columns)`. Whatever does not depend on the strokes is worked out once."""

    scan: Scan
    values: np.ndarray
    corrected: bool = False

    @cached_property
    def uncorrected(self) -> ScanVoxels:
        """With the channels as they were before the bias field was divided out."""
        voxels = np.array(self.values, order="F")
        voxels[:, : len(self.scan.channels)] = self.scan.voxels()
        return ScanVoxels(self.scan, voxels)

    @cached_property
    def drift(self) -> float:
        """How strong the bias field is: the largest channel's deviation of the gain."""
        raw, corrected = (sample_rows(view.values, 10_000) for view in (self.uncorrected, self))
        return float(np.divide(raw, corrected, out=np.ones_like(raw), where=corrected != 0).std(axis=0).max())

    @cached_property
    def cell_mm(self) -> float:
        grid = self.scan.output_grid
        widest = max((grid.shape[axis] * grid.spacing[axis] for axis in grid.axes), default=1)
        return max(min(_CELL_MM, float(widest) / _LEAST_CELLS_ACROSS), self.finest_mm / 2)

    @property
    def finest_mm(self) -> float:
        grid = self.scan.output_grid
        return float(min(grid.spacing[list(grid.axes)], default=1))

    @cached_property
    def factors(self) -> np.ndarray:
        """Voxels along each side of a cell. The small excess keeps rounded spacings on one side of a tie."""
        wanted = np.floor(self.cell_mm / self.scan.grid.spacing + 0.501).astype(int)
        return np.clip(wanted, 1, self.scan.grid.shape)

    @property
    def cell_spacing(self) -> np.ndarray:
        """The distance between cells along each axis, in units of `cell_mm`."""
        return self.factors * self.scan.grid.spacing / self.cell_mm

    @cached_property
    def cell_counts(self) -> np.ndarray:
        return self._pooled(self.scan.mask)

    @cached_property
    def cell_means(self) -> np.ndarray:
        """`(columns, k, j, i)`, 0 in cells without voxels."""
        counts = np.maximum(self.cell_counts, 1)
        return np.array(map_threads(lambda row: self._pooled(self.scan.unmask(row)) / counts, self.values.T))

    def places(self, rows: np.ndarray) -> np.ndarray:
        """The indices `(rows, 3)` on the scan's grid."""
        return np.transpose(np.unravel_index(self._flat_places[rows], self.scan.grid.shape))

    def rows_in(self, box: Box) -> np.ndarray:
        """The rows of the voxels in a box, in their order."""
        mask = self.scan.mask
        within = np.zeros(mask.shape, bool)
        within[box] = True
        return np.flatnonzero(within[mask])

    def voxel_box(self, cells: Box) -> Box:
        return tuple(slice(cut.start * n, cut.stop * n) for cut, n in zip(cells, self.factors, strict=True))

    def spread(self, cells: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        """Values of a box of cells, interpolated linearly to its voxels, of which there are `shape`."""
        for axis in (2, 1, 0):
            factor, last = self.factors[axis], cells.shape[axis] - 1
            if factor > 1:
                positions = np.clip((np.arange(shape[axis]) + 0.5) / factor - 0.5, 0, last)
                below = positions.astype(int)
                share = (positions - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
                lower, upper = cells.take(below, axis), cells.take(np.minimum(below + 1, last), axis)
                upper -= lower
                upper *= share
                cells = np.add(lower, upper, out=lower)
        return cells

    @cached_property
    def _flat_places(self) -> np.ndarray:
        return np.flatnonzero(self.scan.mask).astype(np.int32)

    def _pooled(self, array: np.ndarray) -> np.ndarray:
        for axis, factor in enumerate(self.factors):
            planes = np.moveaxis(array, axis, 0)
            sums = planes[::factor].astype(np.float32)
            for offset in range(1, factor):
                further = planes[offset::factor]
                sums[: len(further)] += further
            array = np.moveaxis(sums, 0, axis)
        return np.ascontiguousarray(array)


def smoothed(probabilities: np.ndarray, mask: np.ndarray, sigma_voxels: np.ndarray) -> np.ndarray:
    """Gaussian means of `(classes, voxels of mask)`, which again sum to 1."""
    from scipy import ndimage

    result = np.empty_like(probabilities)
    sigmas = np.where(np.array(mask.shape) > 1, sigma_voxels, 0)

    def smooth(index: int) -> None:
        dense = np.zeros(mask.shape, np.float32)
        dense[mask] = probabilities[index]
        result[index] = ndimage.gaussian_filter(dense, sigmas, output=dense, mode="constant", truncate=2.2)[
            mask
        ]

    map_threads(smooth, range(len(result)))
    result /= result.sum(axis=0)
    return result
