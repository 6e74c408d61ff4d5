"""The mean and deviation in a cube around each voxel. Voxels outside the mask do not count."""

import numpy as np


def local_mean(channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, size_mm: float) -> np.ndarray:
    """Float32, 0 outside the mask. `size_mm` is the cube's side."""
    sums = _window_sum(np.where(mask, channel, 0), spacing, size_mm)
    return np.divide(sums, _window_sum(mask, spacing, size_mm), out=np.zeros_like(sums), where=mask)


def local_deviation(channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, size_mm: float) -> np.ndarray:
    """Like `local_mean`. Centre the channel first, or single precision loses small deviations."""
    variance = local_mean(np.square(channel, dtype=np.float32), mask, spacing, size_mm)
    variance -= local_mean(channel, mask, spacing, size_mm) ** 2
    return np.sqrt(np.maximum(variance, 0))


def _window_sum(array: np.ndarray, spacing: np.ndarray, size_mm: float) -> np.ndarray:
    """A voxel that the cube covers in part counts in part, so a size means the same on every grid."""
    from scipy import ndimage

    sums = array.astype(np.float32)
    for axis, half in enumerate(size_mm / 2 / spacing):
        radius = min(int(np.ceil(half - 0.5)), array.shape[axis] - 1)
        if radius > 0:
            covered = np.minimum(half + 0.5 - np.abs(np.arange(-radius, radius + 1)), 1)
            ndimage.correlate1d(sums, covered, axis, output=sums, mode="constant")
    return sums
