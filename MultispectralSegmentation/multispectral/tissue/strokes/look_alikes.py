"""Voxels that look like the strokes of a class."""

from collections.abc import Sequence

import numpy as np

from ...classifiers.class_mixtures import ClassMixtures

# A look-alike fits its class better than this share of the class's own strokes do, and by these log odds
# better than any other class.
_ATYPICAL = 0.05
_SURE_LOG_ODDS = 4.0


def fits_strokes(model: ClassMixtures, painted: Sequence[np.ndarray], densities: np.ndarray) -> np.ndarray:
    """Where the log `densities` `(classes, voxels)` are like those of each class's `painted` values."""
    least = [
        np.quantile(model.log_densities(values)[index], _ATYPICAL) if len(values) else -np.inf
        for index, values in enumerate(painted)
    ]
    return densities >= np.array(least)[:, None]


def look_alikes(model: ClassMixtures, painted: Sequence[np.ndarray], densities: np.ndarray) -> np.ndarray:
    """Where a voxel is typical of a class, and of no other."""
    runner_up = np.partition(densities, -2, axis=0)[-2]
    return fits_strokes(model, painted, densities) & (densities > runner_up + _SURE_LOG_ODDS)
