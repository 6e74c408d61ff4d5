"""The voxels of a mask as a list, with their face neighbours."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...base.sampling import sample_indices

_SAMPLE = 100_000
# The median distance between two normal values of deviation 1.
_MEDIAN_STEP = 0.954


class Lattice:
    """Voxels are numbered in array order. Values on them have the voxels along their last axis."""

    def __init__(self, mask: np.ndarray, spacing: np.ndarray) -> None:
        self.mask = mask
        self.axes = [axis for axis in range(3) if mask.shape[axis] > 1]
        self.spacing = spacing
        padded = np.pad(mask, 1)
        self._places = np.flatnonzero(padded)
        self.size = len(self._places)
        self._numbers = np.full(padded.size, -1, np.int32)
        self._numbers[self._places] = np.arange(self.size, dtype=np.int32)
        self._strides = (padded.shape[1] * padded.shape[2], padded.shape[2], 1)

    def beside(self, axis: int, step: int, voxels: np.ndarray | None = None) -> np.ndarray:
        """The neighbour of each of `voxels`, or of all. At the mask's edge a voxel is its own neighbour."""
        places = self._places if voxels is None else self._places.take(voxels)
        found = self._numbers.take(places + step * self._strides[axis])
        return np.where(found < 0, np.arange(self.size) if voxels is None else voxels, found)

    def neighbours(self, voxels: np.ndarray | None = None) -> Iterator[np.ndarray]:
        return (self.beside(axis, step, voxels) for axis in self.axes for step in (-1, 1))

    def gradient(self, values: np.ndarray) -> np.ndarray:
        """The length of the gradient per millimetre, over all channels of `(channels, voxels)`."""
        squares = np.zeros(self.size, np.float32)
        for axis in self.axes:
            behind, ahead = self.beside(axis, -1), self.beside(axis, 1)
            for channel in values:
                squares += np.square(
                    (channel.take(ahead) - channel.take(behind)) / float(2 * self.spacing[axis])
                )
        return np.sqrt(squares)

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """Each voxel keeps half its value and takes the rest from its neighbours, most from the nearest."""
        weights = self.spacing[self.axes] ** -2.0
        result = values.copy()
        for axis, weight in zip(self.axes, (weights / weights.sum() / 4).tolist(), strict=True):
            for step in (-1, 1):
                result += weight * (values.take(self.beside(axis, step), axis=1) - values)
        return result

    def noise(self, values: np.ndarray) -> float:
        """The noise's deviation over all channels, from the median step between the nearest neighbours."""
        voxels = sample_indices(self.size, _SAMPLE)
        finest = min(self.axes, key=lambda axis: round(self.spacing[axis], 3), default=0)
        steps = values[:, voxels] - values[:, self.beside(finest, 1, voxels)]
        return float(np.linalg.norm(np.median(np.abs(steps), axis=1)) / _MEDIAN_STEP)

    def components(self, chosen: np.ndarray) -> tuple[np.ndarray, int]:
        """Numbers from 1 for the connected parts of the `chosen` voxels, 0 elsewhere, and their count."""
        from scipy import ndimage

        parts, count = ndimage.label(self.unmask(chosen))
        return parts[self.mask], count

    def unmask(self, values: np.ndarray) -> np.ndarray:
        array = np.zeros(self.mask.shape, values.dtype)
        array[self.mask] = values
        return array
