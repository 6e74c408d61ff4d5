"""Smoothing in which only the voxels of a mask count, so that its edge is not taken for an edge."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..base.checkpoints import checkpoint
from ..base.threads import map_threads
from .cells import along
from .slabs import first_rows, slabs

Kernel = Callable[[np.ndarray, ArrayLike], np.ndarray]
"""Takes an array and a size in voxels, one or one for each axis. Gives float32 sums, with zeros beyond.

The array must be finite. Where there is nothing to sum, it may come back itself.
"""


def gaussian(array: np.ndarray, sigma: ArrayLike) -> np.ndarray:
    def bell(width: float) -> np.ndarray:
        radius = _radius(width)
        heights = np.exp(-0.5 * np.square(np.arange(-radius, radius + 1) / (width or 1)))
        return heights / heights.sum()

    return _correlated(array, map(bell, np.where(np.array(array.shape) > 1, sigma, 0)))


def _radius(sigma: float) -> int:
    return int(2.2 * sigma + 0.5)


def cube(array: np.ndarray, side: ArrayLike) -> np.ndarray:
    """A voxel that the cube covers in part counts in part, so a size in mm means the same on every grid."""

    def covered(half: float) -> np.ndarray:
        radius = max(int(np.ceil(half - 0.5)), 0)
        return np.minimum(half + 0.5 - np.abs(np.arange(-radius, radius + 1)), 1)

    return _correlated(array, map(covered, np.broadcast_to(side, 3) / 2))


def _correlated(array: np.ndarray, kernels: Iterable[np.ndarray]) -> np.ndarray:
    """As products with banded matrices, which take a third of the time of scipy's filters."""
    sums = array.astype(np.float32, copy=False)
    for axis, (side, kernel) in enumerate(zip(array.shape, kernels, strict=True)):
        if len(kernel) > 1 and side > 1:
            line, radius = np.pad(kernel.astype(np.float32), side), len(kernel) // 2
            sums = along(sums, sliding_window_view(line, side)[side + radius : radius : -1], axis)
    return sums


def masked_mean(
    values: np.ndarray, weights: np.ndarray, size: ArrayLike, kernel: Kernel = gaussian
) -> np.ndarray:
    """The mean of finite `values` `(..., k, j, i)` around each voxel, under a mask or other `weights`.

    It goes on outside the mask as far as the kernel does, and is 0 beyond.
    """
    total = np.maximum(kernel(weights, size), 1e-12)
    means = [kernel(channel * weights, size) / total for channel in values.reshape(-1, *weights.shape)]
    return np.reshape(means, values.shape)


def local_mean(channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, size_mm: float) -> np.ndarray:
    """In a cube of the side `size_mm` around each voxel, and 0 outside the mask."""
    return masked_mean(np.where(mask, channel, 0), mask, size_mm / spacing, cube) * mask


def local_deviation(channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, size_mm: float) -> np.ndarray:
    """Like `local_mean`. Centre the channel first, or single precision loses small deviations."""
    values = np.where(mask, channel, 0).astype(np.float32, copy=False)
    mean, squares = masked_mean(np.stack([values, values**2]), mask, size_mm / spacing, cube)
    return np.sqrt(np.maximum(squares - mean**2, 0)) * mask


def smoothed_probabilities(probabilities: np.ndarray, mask: np.ndarray, sigma: ArrayLike) -> np.ndarray:
    """Gaussian means of `(classes, voxels of mask)`. They sum to 1, which saves smoothing the mask."""
    result, starts = np.empty_like(probabilities), first_rows(mask)
    halo = _radius(np.broadcast_to(sigma, 3)[0])
    depth = max(slabs(mask.shape)[0].stop, 4 * halo)

    def smooth(first: int) -> None:
        last = min(first + depth, len(mask))
        low, high = max(first - halo, 0), min(last + halo, len(mask))
        dense, own = np.zeros(mask[low:high].shape, np.float32), result[:, starts[first] : starts[last]]
        for row, out in zip(probabilities, own, strict=True):
            dense[mask[low:high]] = row[starts[low] : starts[high]]
            out[...] = gaussian(dense, sigma)[first - low : last - low][mask[first:last]]
        own /= own.sum(axis=0)

    map_threads(smooth, range(0, len(mask), depth), checkpoint)
    return result
