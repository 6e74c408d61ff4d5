"""The voxels of a mask as a list, with their face neighbours."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .runs import Runs, padded_strides
from .slabs import scattered


class Lattice:
    """Voxels are numbered in array order. Values on them have the voxels along their last axis.

    One that is only `sampled` has no tables for all voxels, which take long to fill but are quicker to read.
    """

    def __init__(self, mask: np.ndarray, spacing: np.ndarray, sampled: bool = False) -> None:
        self.mask, self.spacing = mask, spacing
        self.axes = [axis for axis in range(3) if mask.shape[axis] > 1]
        self.size, self._strides = int(np.count_nonzero(mask)), padded_strides(mask.shape)
        self._places_of: Callable[[np.ndarray], np.ndarray]
        self._voxels_at: Callable[[np.ndarray], np.ndarray]
        if sampled:
            runs = Runs(mask)
            self._places_of, self._voxels_at = runs.places, runs.rows_at
        else:
            padded = np.pad(mask, 1)
            places, numbers = np.flatnonzero(padded), np.full(padded.size, -1, np.int32)
            numbers[places] = np.arange(self.size, dtype=np.int32)
            self._places_of, self._voxels_at = places.take, numbers.take

    def beside(self, axis: int, step: int, voxels: np.ndarray | None = None) -> np.ndarray:
        """The voxel `step` from each of `voxels`, or from all. Where the mask has none, the voxel itself."""
        voxels = np.arange(self.size) if voxels is None else voxels
        places = self._places_of(voxels)
        if abs(step) > 1:  # stop in the rim, or the step would run on into the next row
            side = self.mask.shape[axis] + 2
            along = places // self._strides[axis] % side
            step = np.clip(step, -along, side - 1 - along)
        found = self._voxels_at(places + step * self._strides[axis])
        return np.where(found < 0, voxels, found)

    def neighbours(
        self, voxels: np.ndarray | None = None, mm: float = 0, axes: Sequence[int] | None = None
    ) -> Iterator[np.ndarray]:
        """`beside` in both directions of each axis, about `mm` away and at least one step."""
        for axis in self.axes if axes is None else axes:
            # The small shift keeps a spacing that a file has rounded from changing the step.
            steps = max(1, round(mm / self.spacing[axis] + 1e-3))
            yield from (self.beside(axis, step, voxels) for step in (-steps, steps))

    def averaged(self, values: np.ndarray, voxels: np.ndarray) -> np.ndarray:
        """The mean of each of `voxels` and its face neighbours."""
        rows = [voxels, *self.neighbours(voxels)]
        return np.sum([values.take(row, axis=1) for row in rows], axis=0) / np.float32(len(rows))

    def roughness(self, values: np.ndarray, voxels: np.ndarray, mm: float = 0) -> np.ndarray:
        """The mean squared difference of each of `voxels` from its neighbours."""
        own, rows = values.take(voxels, axis=1), list(self.neighbours(voxels, mm)) or [voxels]
        return np.mean([np.square(values.take(row, axis=1) - own) for row in rows], axis=0)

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

    def components(self, chosen: np.ndarray) -> tuple[np.ndarray, int]:
        """Numbers from 1 for the connected parts of the `chosen` voxels, 0 elsewhere, and their count."""
        from scipy import ndimage

        parts, count = ndimage.label(self.unmask(chosen))
        return parts[self.mask], count

    def unmask(self, values: np.ndarray) -> np.ndarray:
        return scattered(values, self.mask)
