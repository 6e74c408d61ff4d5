"""Smoothing in which only the voxels of a mask count, so that its edge is not taken for an edge."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..base.threads import map_threads

Kernel = Callable[[np.ndarray, ArrayLike], np.ndarray]
"""Takes an array and a size in voxels, one or one for each axis. Gives float32 sums, with zeros beyond."""


def gaussian(array: np.ndarray, sigma: ArrayLike) -> np.ndarray:
    from scipy import ndimage

    sigmas = np.where(np.array(array.shape) > 1, sigma, 0)
    values = array.astype(np.float32, copy=False)
    return ndimage.gaussian_filter(values, sigmas, mode="constant", truncate=2.2)


def cube(array: np.ndarray, side: ArrayLike) -> np.ndarray:
    """A voxel that the cube covers in part counts in part, so a size in mm means the same on every grid."""
    from scipy import ndimage

    sums = array.astype(np.float32)
    for axis, half in enumerate(np.broadcast_to(side, 3) / 2):
        radius = min(int(np.ceil(half - 0.5)), array.shape[axis] - 1)
        if radius > 0:
            covered = np.minimum(half + 0.5 - np.abs(np.arange(-radius, radius + 1)), 1)
            ndimage.correlate1d(sums, covered, axis, output=sums, mode="constant")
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
    result = np.empty_like(probabilities)

    def smooth(index: int) -> None:
        dense = np.zeros(mask.shape, np.float32)
        dense[mask] = probabilities[index]
        result[index] = gaussian(dense, sigma)[mask]

    map_threads(smooth, range(len(result)))
    result /= result.sum(axis=0)
    return result
