"""Toboggan contrast enhancement (Fairfield 1990): blurred edges become steps, and noise becomes patches."""

import numpy as np

from ...base.sampling import sample_indices
from ...image.neighbours import Lattice

_SAMPLE = 100_000
# The median distance between two normal values of deviation 1.
_MEDIAN_STEP = 0.954


def noise_level(lattice: Lattice, values: np.ndarray) -> float:
    """The noise's deviation over all channels, from the median step between the nearest neighbours."""
    voxels = sample_indices(lattice.size, _SAMPLE)
    finest = min(lattice.axes, key=lambda axis: round(lattice.spacing[axis], 3), default=0)
    steps = values[:, voxels] - values[:, lattice.beside(finest, 1, voxels)]
    return float(np.linalg.norm(np.median(np.abs(steps), axis=1)) / _MEDIAN_STEP)


def denoised(lattice: Lattice, values: np.ndarray) -> np.ndarray:
    """Each voxel keeps half its value and takes the rest from its neighbours, most from the nearest."""
    weights = lattice.spacing[lattice.axes] ** -2.0
    shares = np.repeat(weights / weights.sum() / 4, 2).tolist()
    result = values.copy()
    for share, neighbours in zip(shares, lattice.neighbours(), strict=True):
        result += share * (values.take(neighbours, axis=1) - values)
    return result


def toboggan(lattice: Lattice, gradient: np.ndarray) -> np.ndarray:
    """For each voxel, the minimum of the gradient that it reaches by sliding to its lowest neighbour."""
    ends, lowest = np.arange(lattice.size), gradient
    for neighbours in lattice.neighbours():
        theirs = gradient.take(neighbours)
        ends = np.where(theirs < lowest, neighbours, ends)
        lowest = np.minimum(lowest, theirs)
    # Each pass doubles the distance that every voxel has slid.
    while not np.array_equal(further := ends.take(ends), ends):
        ends = further
    return ends
