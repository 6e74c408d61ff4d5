"""A part of the scan on cubic cells, so that outlining need not know about voxel sizes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.sampling import sample_rows
from ..base.threads import map_threads
from ..features.normalisation import Normalisation
from ..image.grid import Box, Grid
from ..image.scan import Scan
from .shapes import Cell, deep_inside, distances_from

# Noise-free images have no spread to measure contrast by. No scanner is cleaner than this share of its range.
_LEAST_SPREAD = 0.02
_SKULL_MM = 14
_BODY_PART_MM = 120
_HEAD_WIDTH_MM = 100
_SLAB_VOXELS = 2**22


@dataclass(frozen=True, eq=False)
class Patch:
    """`channels` is `(channels, k, j, i)`, in deviations from typical tissue, and 0 outside `tissue`."""

    channels: np.ndarray
    tissue: np.ndarray
    grid: Grid
    cell_mm: float
    normalisation: Normalisation

    @classmethod
    def from_scan(
        cls, scan: Scan, box: Box, cell_mm: float, normalisation: Normalisation | None = None
    ) -> Patch:
        source = scan.grid.crop(box)
        grid = _cubic_grid(source, cell_mm)
        weights = axis_weights(source, grid)
        mask = scan.mask[box]
        cover, *sums = map_threads(
            lambda array: _masked_means(array[box], mask, weights), [scan.mask, *scan.channels]
        )
        tissue = cover >= min(0.499, cover.max())
        values = np.stack([total[tissue] for total in sums]) / cover[tissue]
        normalisation = normalisation or _typical_tissue(values[:, _inner(tissue, cell_mm)[tissue]].T)
        channels = np.zeros((len(sums), *grid.shape), np.float32)
        for channel, row in zip(channels, normalisation.apply(values.T).T, strict=True):
            channel[tissue] = row
        return cls(channels, tissue, grid, cell_mm, normalisation)

    def crop(self, box: Box) -> Patch:
        return replace(
            self,
            channels=np.ascontiguousarray(self.channels[(slice(None), *box)]),
            tissue=np.ascontiguousarray(self.tissue[box]),
            grid=self.grid.crop(box),
        )

    @cached_property
    def inner(self) -> np.ndarray:
        return _inner(self.tissue, self.cell_mm)

    @property
    def spans_head(self) -> bool:
        """Whether it is wide enough, from left to right, to hold both hemispheres."""
        return self.grid.shape[2] * self.cell_mm >= _HEAD_WIDTH_MM

    def width_mm(self, mask: np.ndarray) -> float:
        """The side of a cube, or in 2D a square, of the mask's size."""
        return float(np.count_nonzero(mask) ** (1 / max(len(self.grid.axes), 1)) * self.cell_mm)

    def distances_mm(self, point: np.ndarray) -> np.ndarray:
        """From the cell of a RAS point to every cell."""
        return distances_from(self.cell_at(point), self.grid.shape) * self.cell_mm

    def holds(self, point: np.ndarray) -> bool:
        index = self.grid.to_index(point)
        return bool(((index > -1) & (index < self.grid.shape)).all())

    def cell_at(self, point: np.ndarray) -> Cell:
        """The cell nearest to a RAS point."""
        nearest = np.floor(self.grid.to_index(point) + 0.501)
        return tuple(np.clip(nearest, 0, np.subtract(self.grid.shape, 1)).astype(int).tolist())


def axis_weights(source: Grid, target: Grid) -> list[np.ndarray]:
    """For grids with parallel axes, each axis's matrix `(target, source)` of overlaps.

    They average where the target is coarser, and interpolate linearly where it is finer.
    """
    to_source = target.index_map_to(source)
    matrices = []
    for axis in range(3):
        step = to_source[axis, axis]
        centres = to_source[axis, 3] + step * np.arange(target.shape[axis])
        offsets = np.abs(centres.clip(0, source.shape[axis] - 1)[:, None] - np.arange(source.shape[axis]))
        overlaps = np.clip((max(step, 1) + 1) / 2 - offsets, 0, 1).round(4)
        matrices.append((overlaps / overlaps.sum(axis=1, keepdims=True)).astype(np.float32))
    return matrices


def rescale(array: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """Apply `axis_weights` to an array."""
    return np.tensordot(weights[0], _rescale_slices(array, weights), 1)


def _rescale_slices(array: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    return weights[1] @ array @ weights[2].T


def _masked_means(array: np.ndarray, mask: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """`rescale` with 0 outside the mask, in slabs, so that a large scan is never copied whole."""
    depth = max(_SLAB_VOXELS // mask[0].size, 1)
    slabs = []
    for start in range(0, len(mask), depth):
        slab = np.zeros(mask[start : start + depth].shape, np.float32)
        np.copyto(slab, array[start : start + depth], casting="unsafe", where=mask[start : start + depth])
        slabs.append(_rescale_slices(slab, weights))
    return np.tensordot(weights[0], np.concatenate(slabs), 1)


def _cubic_grid(source: Grid, cell_mm: float) -> Grid:
    """Cells that start at the same corner as the voxels of `source`."""
    steps = np.where(np.array(source.shape) > 1, (cell_mm / source.spacing).round(4), 1)
    to_source = np.diag([*steps, 1])
    to_source[:3, 3] = (steps - 1) / 2
    return Grid.from_index_matrix(
        tuple(np.ceil(source.shape / steps - 0.01)), source.index_to_ras @ to_source
    )


def _inner(tissue: np.ndarray, cell_mm: float) -> np.ndarray:
    """The tissue below skin, fat and skull, or all of it if little lies that deep."""
    if cell_mm * max(tissue.shape) < _BODY_PART_MM:
        return tissue
    deep = deep_inside(tissue, round(_SKULL_MM / cell_mm))
    return deep if np.count_nonzero(deep) > 0.3 * np.count_nonzero(tissue) else tissue


def _typical_tissue(values: np.ndarray) -> Normalisation:
    """The robust scaling of `(cells, channels)`, made safe for images without noise."""
    sample = sample_rows(values, 30_000).astype(float)
    lowest, lower, median, upper, highest = np.percentile(sample, [0.1, 25, 50, 75, 99.9], axis=0)
    spread = np.maximum((upper - lower) / 1.349, _LEAST_SPREAD * (highest - lowest))
    # Averaging leaves rounding noise on a constant channel, which must not pass for contrast.
    return Normalisation(median, np.maximum(spread, 1e-4 * np.abs(values).max(axis=0) + 1e-30))
