"""Repeatable samples of voxels."""

import numpy as np


def sample_indices(count: int, size: int, seed: int = 0) -> np.ndarray:
    """`size` rising indices below `count`, or all if there are no more.

    One comes from each of `size` equal stretches. That covers an image more evenly than independent
    draws, and unlike a fixed stride it cannot fall in step with the rows.
    """
    if count <= size:
        return np.arange(count)
    edges = np.arange(size + 1) * count // size
    return edges[:-1] + (np.random.default_rng(seed).random(size) * np.diff(edges)).astype(np.intp)


def sample_rows(voxels: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """A sample of `(voxels, features)`, with each feature contiguous."""
    return take_rows(voxels, sample_indices(len(voxels), size, seed))


def take_rows(voxels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`voxels[indices]` with each feature contiguous, which is the fast order for sums over voxels."""
    if voxels.flags.f_contiguous:
        return voxels.T.take(indices, axis=1).T
    return np.asfortranarray(voxels[indices])
