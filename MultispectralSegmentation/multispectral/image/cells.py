"""Cells: a coarser or finer grid laid over voxels, and the way there and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..base.checkpoints import checkpoint
from .grid import Box, Grid
from .masks import unmeasured
from .slabs import map_slabs

# Each cell overlaps a few voxels, so products with this many rows at a time skip nearly all of the zeros.
_BAND_ROWS = 16
_QUICK_SIZE = 2**22


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of `grid` over `voxels`. Their axes are parallel, and either may go on past the other.

    Only the voxels under the cells are ever read, so a few cells on a large scan cost little.
    """

    voxels: Grid
    grid: Grid

    @classmethod
    def covering(cls, voxels: Grid, steps: ArrayLike) -> Cells:
        """Cells of `steps` voxels along each axis, which need not be whole, from the voxels' first corner."""
        sides = np.broadcast_to(steps, 3)
        shape = np.ceil(voxels.shape / sides - 1e-6)
        return cls(voxels, voxels.subgrid((sides - 1) / 2, sides, shape))

    @cached_property
    def box(self) -> Box:
        """The voxels that the cells overlap, or interpolate between."""
        return tuple(_used(weights) for weights in self._weights)

    def crop(self, box: Box) -> Cells:
        return Cells(self.voxels, self.grid.crop(box))

    def holding(self, indices: ArrayLike) -> np.ndarray:
        """The cell in which each of the voxels `(n, 3)` lies."""
        to_cells = self.voxels.index_map_to(self.grid)
        return np.floor(indices * to_cells.diagonal()[:3] + to_cells[:3, 3] + 0.500001).astype(int)

    def sums(self, array: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Float32 sums of the voxels in `mask`, each by its share in the cell. Smaller cells interpolate."""
        array, mask = array[self.box], None if mask is None else mask[self.box]
        if array.size == 0:
            return np.zeros(self.grid.shape, np.float32)
        weights = [rows[:, cut] for rows, cut in zip(self._weights, self.box, strict=True)]
        return _shrunk(array, weights, mask)

    def means(self, channels: Sequence[np.ndarray], mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means `(channels, k, j, i)` over `mask`, 0 without any of it, and its share of each cell."""
        counts, *sums = (self.sums(array, mask) for array in (mask, *channels))
        steps = self.grid.index_map_to(self.voxels).diagonal()[:3]
        return np.array(sums) / np.maximum(counts, 1e-12), counts / np.float32(np.maximum(steps, 1).prod())

    def quick_means(self, read: Callable[[Box], np.ndarray], voxels_per_cell: float = 2.4) -> np.ndarray:
        """Of an image that is `read` by boxes. NaN where it has no data.

        Voxels are skipped, as long as `voxels_per_cell` are left along each axis.
        """
        steps = np.abs(self.grid.index_map_to(self.voxels).diagonal()[:3]).round(4)
        strides = np.maximum(steps / voxels_per_cell, 1).astype(int).tolist()
        box = tuple(slice(cut.start, cut.stop, by) for cut, by in zip(self.box, strides, strict=True))
        voxels, weights = read(box), axis_weights(self.voxels.crop(box), self.grid)
        if voxels.dtype.kind == "f" and (gaps := unmeasured(voxels)).any():
            cover = rescale(~gaps, weights)
            return rescale(np.where(gaps, 0, voxels), weights) / np.where(cover > 0.3, cover, np.nan)
        means = rescale(voxels, weights)
        for axis, rows in enumerate(weights):
            np.moveaxis(means, axis, 0)[~rows.any(axis=1)] = np.nan
        return means

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The cells' values on the voxels of `box`: interpolated linearly, or averaged from smaller cells."""
        return rescale(values, self._weights_back)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """On the voxels of `box`, the value of the cell in which each lies."""
        return values[np.ix_(*(weights.argmax(axis=1) for weights in self._weights_back))]

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        return _overlaps(self.voxels, self.grid)

    @cached_property
    def _weights_back(self) -> list[np.ndarray]:
        return axis_weights(self.grid, self.voxels.crop(self.box))


def axis_weights(source: Grid, target: Grid) -> list[np.ndarray]:
    """For grids with parallel axes, each axis's matrix `(target, source)`. Rows beyond the source are 0.

    They average where the target is coarser, and interpolate linearly where it is finer.
    """
    return [rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-12) for rows in _overlaps(source, target)]


def rescale(array: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
    """Apply one matrix along each axis, such as `axis_weights`, in single precision."""
    if math.prod(map(len, weights)) < array.size:
        return _shrunk(array, weights)
    array = array.astype(np.float32, copy=False)
    for axis in (2, 1, 0):
        array = along(array, weights[axis], axis)
    return array


def _shrunk(array: np.ndarray, weights: Sequence[np.ndarray], mask: np.ndarray | None = None) -> np.ndarray:
    """Products along the last axis are the slowest, so they wait until the array is smaller."""
    changed = [rows.shape != (len(rows),) * 2 or (rows.diagonal() != 1).any() for rows in weights]

    def within_planes(cut: slice) -> np.ndarray:
        slab = array[cut] if mask is None else np.where(mask[cut], array[cut], False)
        slab = np.ascontiguousarray(slab, np.float32)
        for axis in (1, 2):
            slab = along(slab, weights[axis], axis) if changed[axis] else slab
        return slab

    planes = np.empty((len(array), len(weights[1]), len(weights[2])), np.float32)
    map_slabs(lambda cut: np.copyto(planes[cut], within_planes(cut)), array.shape)
    return along(planes, weights[0], 0) if changed[0] else planes


def _overlaps(source: Grid, target: Grid) -> list[np.ndarray]:
    """For each axis, `(target, source)`. A target is at least as wide as a source, which interpolates."""
    to_source = target.index_map_to(source)
    matrices = []
    for axis, step in enumerate(to_source.diagonal()[:3]):
        centres = to_source[axis, 3] + step * np.arange(target.shape[axis])
        offsets = np.abs(centres[:, None] - np.arange(source.shape[axis]))
        matrices.append(np.clip((max(abs(step), 1) + 1) / 2 - offsets, 0, 1).round(8).astype(np.float32))
    return matrices


def _used(weights: np.ndarray) -> slice:
    columns = np.flatnonzero(weights.any(axis=0))
    return slice(int(columns[0]), int(columns[-1]) + 1) if len(columns) else slice(0, 0)


def along(array: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
    """The product of a banded matrix with one axis of an array."""
    result = np.empty((*array.shape[:axis], len(weights), *array.shape[axis + 1 :]), np.float32)
    for band in (slice(start, start + _BAND_ROWS) for start in range(0, len(weights), _BAND_ROWS)):
        if result.size > _QUICK_SIZE:
            checkpoint()
        used = _used(weights[band])
        if axis == 2:
            np.matmul(array[..., used], weights[band, used].T.copy(), out=result[..., band])
        else:
            source, target = array.swapaxes(axis, 1), result.swapaxes(axis, 1)
            np.matmul(weights[band, used].copy(), source[:, used], out=target[:, band])
    return result
