"""A scan's voxels as rows of values, with their places and the cells that they lie in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.sampling import sample_rows
from ..image.cells import Cells
from ..image.grid import Box
from ..image.runs import Runs
from ..image.scan import Scan
from ..image.slabs import gathered
from .bias import BiasField
from .brain.model import BrainModel

# Lengths are counted in cells, which have this side for an image as wide as a head, and less for others.
_CELL_MM = 2.0
_LEAST_CELLS_ACROSS = 80
NEAR_CELLS = 10
"""What lies within this many cells of a stroke is near it."""


@dataclass(frozen=True, eq=False)
class ScanVoxels:
    """A scan with its `(voxels, columns)`. Whatever does not depend on the strokes is worked out once."""

    scan: Scan
    values: np.ndarray
    bias: BiasField | None = None
    brain: BrainModel | None = None

    @cached_property
    def abnormal(self) -> np.ndarray:
        """In a brain, each voxel's probability of fitting no normal tissue."""
        assert self.brain is not None
        return self.brain.abnormality(self.values)

    @cached_property
    def white_around(self) -> np.ndarray:
        assert self.brain is not None
        return self.brain.white_around()

    @property
    def corrected(self) -> bool:
        return bool(self.bias and self.bias.channels)

    def raw_values(self) -> np.ndarray:
        """A copy with the channels as they were before the bias field was divided out."""
        voxels, channels = np.empty(self.values.shape, np.float32, order="F"), self.scan.channels
        for channel, column in zip(channels, voxels.T, strict=False):
            gathered(channel, self.scan.mask, column)
        voxels[:, len(channels) :] = self.values[:, len(channels) :]
        return voxels

    @cached_property
    def uncorrected(self) -> ScanVoxels:
        return ScanVoxels(self.scan, self.raw_values())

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
    def cells(self) -> Cells:
        """Blocks of whole voxels. The small excess keeps rounded spacings on one side of a tie."""
        grid = self.scan.grid
        return Cells.covering(grid, np.clip(np.floor(self.cell_mm / grid.spacing + 0.501), 1, grid.shape))

    @property
    def cell_spacing(self) -> np.ndarray:
        """The distance between cells along each axis, in units of `cell_mm`."""
        return self.cells.grid.spacing / self.cell_mm

    @cached_property
    def cell_counts(self) -> np.ndarray:
        return self.cells.sums(self.scan.mask)

    @cached_property
    def cell_means(self) -> np.ndarray:
        """`(columns, k, j, i)`, 0 in cells without voxels."""
        counts = np.maximum(self.cell_counts, 1)
        return np.array([self.cells.sums(self.scan.unmask(row)) / counts for row in self.values.T])

    def places(self, rows: np.ndarray) -> np.ndarray:
        """The indices `(rows, 3)` on the scan's grid."""
        return self._runs.indices(rows)

    def rows_in(self, box: Box) -> np.ndarray:
        """The rows of the voxels in a box, in their order."""
        return self._runs.rows_in(box)

    @cached_property
    def _runs(self) -> Runs:
        return Runs(self.scan.mask)
