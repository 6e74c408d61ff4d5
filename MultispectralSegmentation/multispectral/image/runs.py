"""A mask as its unbroken runs of voxels along the last axis. They are far fewer than its voxels."""

from collections.abc import Sequence

import numpy as np

from ..base.checkpoints import checkpoint
from .grid import Box
from .slabs import map_slabs

_ALL = (slice(None),) * 3


def padded_strides(shape: Sequence[int]) -> np.ndarray:
    """With a rim of one voxel around it, a flattened array has its face neighbours at these offsets."""
    return np.array([(shape[1] + 2) * (shape[2] + 2), shape[2] + 2, 1])


class Runs:
    """A *row* is a voxel's number among the mask's, and a *place* its number in the array with that rim."""

    def __init__(self, mask: np.ndarray) -> None:
        self._shape = mask.shape
        self._padded, self._strides = tuple(side + 2 for side in mask.shape), padded_strides(mask.shape)

        def ends_in(planes: slice) -> np.ndarray:
            padded = np.zeros((planes.stop - planes.start, *self._padded[1:]), bool)
            padded[:, 1:-1, 1:-1] = mask[planes]
            flat = padded.ravel()
            return np.flatnonzero(flat[1:] != flat[:-1]) + (1 + (planes.start + 1) * self._strides[0])

        ends = np.concatenate(map_slabs(ends_in, mask.shape))
        self._starts, self._stops = ends.reshape(-1, 2).T.copy()
        self.lengths = self._stops - self._starts
        self._first_rows = np.cumsum(self.lengths) - self.lengths

    def places(self, rows: np.ndarray) -> np.ndarray:
        runs = self._first_rows.searchsorted(rows, "right") - 1
        return self._starts[runs] + (rows - self._first_rows[runs])

    def indices(self, rows: np.ndarray) -> np.ndarray:
        """`(rows, 3)` in the mask's array."""
        return self._indices_of(self.places(rows))

    def rows_of(self, indices: np.ndarray) -> np.ndarray:
        return self.rows_at((indices + 1) @ self._strides)

    def rows_at(self, places: np.ndarray) -> np.ndarray:
        """-1 outside the mask."""
        runs = self._starts.searchsorted(places, "right") - 1
        along = places - self._starts[runs]
        return np.where((along >= 0) & (along < self.lengths[runs]), self._first_rows[runs] + along, -1)

    def rows_in(self, box: Box) -> np.ndarray:
        """Those of the voxels in a box without strides, in their order."""
        k, j, i = (
            np.arange(1, side - 1)[cut] for side, cut in zip(self._padded, (*box, *_ALL), strict=False)
        )
        if len(i) == 0:
            return np.empty(0, int)
        starts = (k[:, None] * self._strides[0] + j * self._strides[1] + i[0]).ravel()
        lines, runs = self._meeting(starts, starts + len(i))
        firsts = np.maximum(starts[lines], self._starts[runs])
        counts = np.minimum(starts[lines] + len(i), self._stops[runs]) - firsts
        return _ranges(self._first_rows[runs] + firsts - self._starts[runs], counts)

    def pieces(self, axes: Sequence[int] = (0, 1), *, corners: bool = False) -> np.ndarray:
        """For each run, the first run of all that are joined to it by faces, along the runs and `axes`.

        With `corners`, edges and corners join them too, along every axis.
        `scipy.ndimage.label` visits every voxel, and takes longer to import than a head takes to classify.
        """
        plane, row, _ = self._strides
        steps = (row, plane - row, plane, plane + row) if corners else self._strides[list(axes)]
        pairs = (self._meeting(self._starts + by - corners, self._stops + by + corners) for by in steps)
        earlier, later = map(np.concatenate, zip(*pairs, strict=True))
        roots = np.arange(len(self.lengths))
        while len(later):
            np.minimum.at(roots, later, earlier)
            while not np.array_equal(nearer := roots[roots], roots):
                roots = nearer
                checkpoint()
            one, other = roots[earlier], roots[later]
            one, other = one[one != other], other[one != other]
            earlier, later = np.minimum(one, other), np.maximum(one, other)
        return roots

    def touching(self, other: "Runs") -> np.ndarray:
        """The runs that share a voxel with another mask of this shape."""
        return self._meeting(other._starts, other._stops)[1]

    def _meeting(self, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of one of these stretches of places and a run that it overlaps."""
        checkpoint()
        firsts = self._stops.searchsorted(starts, "right")
        counts = self._starts.searchsorted(stops) - firsts
        return np.repeat(np.arange(len(starts)), counts), _ranges(firsts, counts)

    def firsts(self) -> np.ndarray:
        """Each run's first voxel, `(runs, 3)`."""
        return self._indices_of(self._starts)

    def painted(self, values: np.ndarray) -> np.ndarray:
        """An array like the mask, with each run's value in its voxels and 0 elsewhere."""
        starts = np.ravel_multi_index(tuple(self.firsts().T), self._shape)
        ends = np.column_stack([starts, starts + self.lengths]).ravel()
        with_gaps = np.zeros(len(ends) + 1, values.dtype)
        with_gaps[1::2] = values
        return np.repeat(with_gaps, np.diff(ends, prepend=0, append=np.prod(self._shape))).reshape(
            self._shape
        )

    def _indices_of(self, places: np.ndarray) -> np.ndarray:
        return np.transpose(np.unravel_index(places, self._padded)) - 1


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """So many consecutive numbers from each start, all in one array."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
