"""Toboggan contrast enhancement (Fairfield 1990): blurred edges become steps, and noise becomes patches."""

import numpy as np

from .lattice import Lattice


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
