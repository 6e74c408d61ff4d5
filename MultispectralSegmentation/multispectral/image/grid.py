"""Where voxels lie in the patient.

Arrays always have three axes, in Slicer's order `[k, j, i]`; a 2D image has one slice. "Index" means a
position in that order. Physical points are RAS millimetres.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError

Box = tuple[slice, ...]
_REVERSE_AXES = np.eye(4)[[2, 1, 0, 3]]
# File formats round geometry to single precision; a hundredth of a voxel is far above that and harmless.
SAME_PLACE_VOXELS = 0.01

_RIGHT_ANGLE_COSINE = 1e-3


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape `(k, j, i)` and Slicer's 4x4 matrix from `(i, j, k, 1)` to RAS. Shear is allowed."""

    shape: tuple[int, ...]
    ijk_to_ras: np.ndarray

    def __post_init__(self) -> None:
        matrix = np.array(self.ijk_to_ras, dtype=float)
        object.__setattr__(self, "ijk_to_ras", matrix)
        object.__setattr__(self, "shape", tuple(int(side) for side in self.shape))
        if len(self.shape) != 3 or min(self.shape) < 1:
            raise InputError(f"A grid has three axes of at least one voxel, not the shape {self.shape}.")
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or np.linalg.det(matrix) == 0:
            raise InputError("The geometry is not usable: ijk_to_ras must be an invertible 4x4 matrix.")

    @classmethod
    def from_index_matrix(cls, shape: tuple[int, ...], index_to_ras: np.ndarray) -> Grid:
        return cls(shape, index_to_ras @ _REVERSE_AXES)

    @property
    def index_to_ras(self) -> np.ndarray:
        """The 4x4 matrix from `(k, j, i, 1)` to RAS."""
        return self.ijk_to_ras @ _REVERSE_AXES

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between voxels along each array axis, `(k, j, i)`."""
        return np.linalg.norm(self.index_to_ras[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.ijk_to_ras))) / 1000

    @property
    def axes(self) -> tuple[int, ...]:
        """The array axes that are longer than one voxel: two for a 2D image."""
        return tuple(axis for axis, side in enumerate(self.shape) if side > 1)

    def to_ras(self, indices: ArrayLike) -> np.ndarray:
        """RAS points of indices `(..., 3)`."""
        return _transform(self.index_to_ras, indices)

    def to_index(self, points: ArrayLike) -> np.ndarray:
        """Fractional indices of RAS points `(..., 3)`."""
        return _transform(np.linalg.inv(self.index_to_ras), points)

    def index_map_to(self, other: Grid) -> np.ndarray:
        """The 4x4 matrix that takes this grid's indices to those of `other`."""
        return np.linalg.solve(other.index_to_ras, self.index_to_ras)

    def drift_from(self, other: Grid) -> float:
        """The most, in voxels, by which any of this grid's indices lies elsewhere on `other`."""
        return float((np.abs(self.index_map_to(other) - np.eye(4)) @ [*np.subtract(self.shape, 1), 1]).max())

    def same_as(self, other: Grid) -> bool:
        return self.shape == other.shape and self.drift_from(other) < SAME_PLACE_VOXELS

    def shares_voxels_with(self, other: Grid) -> bool:
        """Whether the two differ only by cropping, flips and the order of their axes."""
        to_other = self.index_map_to(other)
        whole = np.rint(to_other)
        drift = np.abs(to_other - whole) @ [*np.subtract(self.shape, 1), 1]
        steps = np.abs(whole[:3, :3])
        return bool(drift.max() < SAME_PLACE_VOXELS and (steps @ steps.T == np.eye(3)).all())

    def corners(self, margin: float = 0.0) -> np.ndarray:
        """RAS points `(8, 3)`: the corner voxels' centres or, with a `margin` of 0.5, their outer corners."""
        return self.to_ras(list(product(*((-margin, side - 1 + margin) for side in self.shape))))

    def subgrid(self, start: ArrayLike, steps: ArrayLike, shape: ArrayLike) -> Grid:
        """A grid with parallel axes. Its first voxel and its steps are given in this one's indices."""
        to_parent = np.diag([*np.broadcast_to(steps, 3), 1.0])
        to_parent[:3, 3] = start
        return Grid.from_index_matrix(tuple(np.asarray(shape)), self.index_to_ras @ to_parent)

    def crop(self, box: Box) -> Grid:
        """The grid of `array[box]`. The slices may have steps."""
        ranges = [range(side)[cut] for side, cut in zip(self.shape, box, strict=True)]
        return self.subgrid(*np.transpose([(kept.start, kept.step, len(kept)) for kept in ranges]))

    def box_around(self, inner: Grid, extra: ArrayLike = 0) -> Box | None:
        """The box that holds all of `inner` and `extra` voxels more, or None if the two lie apart."""
        indices = self.to_index(inner.corners(0.5))
        starts = np.maximum(np.floor(indices.min(axis=0) + 0.5 + SAME_PLACE_VOXELS) - extra, 0)
        stops = np.minimum(np.ceil(indices.max(axis=0) + 0.5 - SAME_PLACE_VOXELS) + extra, self.shape)
        if (starts >= stops).any():
            return None
        return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))

    def canonical(self) -> Grid:
        """The same voxels, with array axes that run as nearly as possible to superior, posterior, left.

        Jobs work in this order, so that the order in the file cannot change a result. It is the order of
        an axial DICOM series, so most files need no rearranging.
        """
        cosines = (self.index_to_ras[:3, :3] / self.spacing)[::-1] * [[1], [-1], [-1]]
        order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
        turned = Grid.from_index_matrix(
            tuple(self.shape[axis] for axis in order), self.index_to_ras[:, [*order, 3]]
        )
        steps = np.where(cosines[range(3), order] < 0, -1, 1)
        return turned.crop(tuple(slice(None, None, int(step)) for step in steps))


def bounding_box(mask: np.ndarray, margin: ArrayLike = 0) -> Box:
    """The smallest box around a mask that is not empty, widened by `margin` voxels within the array."""
    in_plane = np.asarray(mask.any(axis=0))
    profiles = (mask.any(axis=(1, 2)), in_plane.any(axis=1), in_plane.any(axis=0))
    box = []
    for profile, extra in zip(profiles, np.broadcast_to(margin, 3), strict=True):
        filled, side = np.flatnonzero(profile), np.size(profile)
        box.append(slice(max(int(filled[0] - extra), 0), min(int(filled[-1] + 1 + extra), side)))
    return tuple(box)


def first_corner(box: Box) -> np.ndarray:
    return np.array([cut.start for cut in box])


def on_array(indices: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Those of the `indices` `(n, 3)` that lie within an array of this shape."""
    return indices[((indices >= 0) & (indices < np.asarray(shape))).all(axis=1)]


def enclosing(boxes: Sequence[Box]) -> Box:
    """The smallest box that holds these."""
    return tuple(
        slice(min(cut.start for cut in cuts), max(cut.stop for cut in cuts))
        for cuts in zip(*boxes, strict=True)
    )


def _transform(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    return np.asarray(points, dtype=float) @ matrix[:3, :3].T + matrix[:3, 3]


def is_sheared(grid: Grid) -> bool:
    directions = grid.index_to_ras[:3, :3] / grid.spacing
    return bool(np.abs(directions.T @ directions - np.eye(3)).max() > _RIGHT_ANGLE_COSINE)
