"""How far a margin goes in each of the patient's directions, and what that is on a grid."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations

import numpy as np

from ..image.distance import ROUNDING, distances_by_steps, distances_to, steps_within
from ..image.grid import Grid, bounding_box
from ..image.morphology import erode, surface

SIDES = (("left", "right"), ("posterior", "anterior"), ("inferior", "superior"))
_ALONG_AXIS_COSINE = 1e-3
# How far past the slack a side without a margin reaches. It is too little for any step along an axis.
_LEAST_ROOM_VOXELS = 0.4


class Reach:
    """An eighth of an ellipsoid in each octant. It serves every crop of the grid that it was made for.

    Lengths are stretched in the directions with a smaller margin, so that the margin ends at `mm` in all.
    Arrays `(3, 2)` hold a value for each array axis, backwards and forwards.
    """

    def __init__(self, mm: float | Sequence[float] | np.ndarray, grid: Grid) -> None:
        """`mm` is one margin, or six in the order of `SIDES`."""
        self._sides_mm = np.broadcast_to(np.asarray(mm, float), 6).reshape(3, 2)
        self.mm = float(self._sides_mm.max())
        self._is_even = bool((self._sides_mm == self.mm).all())
        self._to_mm = grid.index_to_ras[:3, :3].T.astype(np.float32)
        self._spacing = grid.spacing
        cosines = self._to_mm / grid.spacing[:, None]
        self._is_upright = bool((np.sort(np.abs(cosines))[:, 1] < _ALONG_AXIS_COSINE).all())
        #: Whether it is so thin across an oblique grid that its voxels need not share faces.
        self.is_ragged = (
            not (self._is_even or self._is_upright) and self._sides_mm.min() < 2 * grid.spacing.max()
        )
        nearest = max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        #: For each array axis and way, the nearest of the patient's directions, as indices into `SIDES`.
        self.sides = [
            [(int(across), int(way * row[across] > 0)) for way in (-1, 1)]
            for row, across in zip(cosines, nearest, strict=True)
        ]
        self._asked_mm = np.array([[self._sides_mm[side] for side in ways] for ways in self.sides])
        # No line of an oblique grid's voxels runs straight, so the first half voxel is not stretched.
        self._slack_mm = np.abs(self._to_mm).max(axis=0) * (0 if self._is_upright else 0.5)
        room = np.maximum(self._sides_mm - self._slack_mm[:, None], _LEAST_ROOM_VOXELS * grid.spacing.min())
        self._slopes = ((self.mm - self._sides_mm) / room).astype(np.float32)
        self._unit_steps = np.stack([-np.eye(3), np.eye(3)], axis=1)
        self.step_lengths = self.lengths(self._unit_steps)
        #: The most voxels that the margin can span along each array axis.
        self.extent = np.maximum(steps_within(self.mm, grid), self.whole_steps().max(axis=1))

    def lengths(self, steps: np.ndarray) -> np.ndarray:
        """Of steps `(..., 3)` in voxels."""
        mm = steps @ self._to_mm
        if not self._is_even:
            slopes = np.where(mm > 0, self._slopes[:, 1], self._slopes[:, 0])
            mm = np.abs(mm)
            mm += np.maximum(mm - self._slack_mm, 0) * slopes
        return np.sqrt(np.einsum("...j,...j->...", mm, mm))

    def whole_steps(self) -> np.ndarray:
        """The nearest whole number of voxels to the margin, and never none where one was asked for."""
        halves = np.arange(np.ceil(self.mm / self._spacing.min()) + 1) + 0.5
        lengths = self.lengths(halves[:, None, None, None] * self._unit_steps)
        return np.where(self._asked_mm > 0, np.maximum((lengths <= self.mm * ROUNDING).sum(axis=0), 1), 0)

    def last_steps(self) -> np.ndarray:
        """`whole_steps` where they end past the margin, and 0 elsewhere."""
        counts = self.whole_steps()
        return np.where(counts > self.mm * ROUNDING / self.step_lengths, counts, 0)

    def achieved_mm(self) -> np.ndarray:
        """What whole voxels make of the margin, in the order of `SIDES`."""
        if self._is_even or self._is_upright:
            achieved = np.zeros((3, 2))
            achieved[*np.moveaxis(np.array(self.sides), -1, 0)] = self.whole_steps() * self._spacing[:, None]
            return achieved
        # The grid's axes pass by the tips of a tilted ellipsoid.
        last_slices = (self._unit_steps * self.last_steps()[..., None]).reshape(6, 3)
        within = np.argwhere(self._stamp <= self.mm * ROUNDING) - self.extent
        mm = np.concatenate([within, last_slices]) @ self._to_mm
        return np.abs(np.column_stack([mm.min(axis=0), mm.max(axis=0)]))

    def from_source(self, source: np.ndarray, grid: Grid) -> np.ndarray:
        """The straight length from a mask that is not empty to every voxel. Exact up to `mm`."""
        if self._is_even:
            return distances_to(source, grid, self.mm)
        if self._is_upright:
            return distances_by_steps(source, self.step_lengths, self.mm)
        return self._by_stamping(source)

    @cached_property
    def _stamp(self) -> np.ndarray:
        """The lengths from its middle voxel."""
        steps = np.moveaxis(np.indices(2 * self.extent + 1), 0, -1) - self.extent
        stamp = self.lengths(steps.astype(np.float32))
        # A thin ellipsoid can pass between voxel centres, so those nearest to its axes belong to it.
        shares = np.linspace(0, 1, 4 * self.extent.max() + 1)
        for tip in (self._unit_steps * self._sides_mm[..., None]).reshape(6, 3) @ np.linalg.inv(self._to_mm):
            voxels = np.rint(np.outer(shares, tip)).astype(int).clip(-self.extent, self.extent) + self.extent
            missed = stamp[tuple(voxels.T)] > self.mm
            np.minimum.at(stamp, tuple(voxels[missed].T), shares[missed] * self.mm)
        return stamp

    def _by_stamping(self, source: np.ndarray) -> np.ndarray:
        """Distance transforms go axis by axis, which an ellipsoid that is tilted on the grid does not."""
        box = bounding_box(self._stamp <= self.mm * ROUNDING)
        stamp = np.ascontiguousarray(self._stamp[box])
        lengths = np.full(source.shape + 2 * self.extent, np.inf, np.float32)
        shifted, (planes, rows, columns) = lengths[tuple(slice(cut.start, None) for cut in box)], stamp.shape
        starts = surface(source, range(3))
        if self.is_ragged:  # the stamp can step over the outermost voxels
            starts = source & ~erode(source & ~starts, 2)
        for k, j, i in np.argwhere(starts).tolist():
            block = shifted[k : k + planes, j : j + rows, i : i + columns]
            np.minimum(block, stamp, out=block)
        inner = tuple(
            slice(start, start + side) for start, side in zip(self.extent, source.shape, strict=True)
        )
        return np.where(source, np.float32(0), lengths[inner])
