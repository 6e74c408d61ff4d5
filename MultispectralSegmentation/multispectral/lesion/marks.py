"""What the user has marked, in the voxels of the working grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import product

import numpy as np

from ..base.errors import InputError
from ..image.cells import Cells
from ..image.grid import Box, Grid, bounding_box, first_corner, on_array
from ..image.resampling import nonzero, resample_labels
from ..image.segmentation import whole_numbers
from ..image.volume import Volume
from .inputs import CellMarks


@dataclass(frozen=True, eq=False)
class Mark:
    """A click or one connected stroke: the `voxels` `(n, 3)` that are `inside` the lesion, or outside it."""

    voxels: np.ndarray
    inside: bool
    painted: bool = False

    @cached_property
    def key(self) -> tuple:
        return self.inside, self.painted, blake2b(self.voxels.astype(np.int32).tobytes()).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mark) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def box(self) -> Box:
        return tuple(slice(int(along.min()), int(along.max()) + 1) for along in self.voxels.T)

    @property
    def is_click(self) -> bool:
        return len(self.voxels) == 1

    def on_cells(self, view: Cells) -> np.ndarray:
        """The cells that hold a voxel's centre."""
        cells = view.holding(self.voxels)
        marked = np.zeros(view.grid.shape, bool)
        marked[tuple(on_array(cells, marked.shape).T)] = True
        return marked


@dataclass(frozen=True, eq=False)
class DraggedBox:
    """`centre` is a voxel index, and the columns of `half_sides` are steps in indices.

    The first column of a `flat` one is the normal of the plane in which it was dragged, half a voxel long.
    Two corners leave a box's axes open on an oblique image, so only on others is it `binding`.
    """

    centre: np.ndarray
    half_sides: np.ndarray
    flat: bool
    binding: bool

    @classmethod
    def from_corners(cls, corners: np.ndarray, grid: Grid) -> DraggedBox:
        """Along the image's axes, unless it is a rectangle in a view along the patient's."""
        first, last = grid.to_index(corners)
        centre = ((first + last) / 2 * (np.array(grid.shape) > 1)).round(3)
        steps, spans = np.abs(last - first).round(3), np.abs(corners[1] - corners[0])
        lengths = steps * grid.spacing
        normal = 0 if grid.shape[0] == 1 else int(lengths.argmin())
        flat = grid.shape[0] == 1 or bool(steps[normal] < 1)
        sides = np.diag(np.maximum(steps, 1) / 2)
        # On an image that is turned within its plane both readings fit, and the plumper one is the safer.
        plumper = np.sort(spans)[1] > 1.2 * np.sort(lengths)[1]
        if spans.min() < 1e-3 * grid.spacing.min() and (not flat or plumper):
            normal, flat = int(spans.argmin()), True
            sides = np.linalg.inv(grid.index_to_ras[:3, :3]) * np.maximum(spans, grid.spacing.min()) / 2
        cosines = np.abs(grid.index_to_ras[:3, :3] / grid.spacing).max(axis=0)
        return cls(centre, np.roll(sides, -normal * flat, axis=1).round(3), flat, bool(cosines.min() > 0.999))

    @cached_property
    def key(self) -> tuple:
        return self.centre.tobytes(), self.half_sides.tobytes(), self.flat

    @property
    def voxels(self) -> np.ndarray:
        """Its corners."""
        signs = np.array(list(product((-1, 1), repeat=3))) * [not self.flat, 1, 1]
        return self.centre + signs @ self.half_sides.T

    def allows(self, box: Box) -> np.ndarray:
        """The voxels of `box` that lie within it. A flat one says nothing about other slices."""
        k, j, i = (
            np.float32(along - middle) for along, middle in zip(np.ogrid[box], self.centre, strict=True)
        )
        # A voxel whose centre lies on a side is inside.
        beyond = [
            np.abs(a * k + b * j + c * i) > 1.001 for a, b, c in np.linalg.inv(self.half_sides).tolist()
        ]
        return beyond[0] | ~(beyond[1] | beyond[2]) if self.flat else ~(beyond[0] | beyond[1] | beyond[2])

    def matrix(self, view: Cells) -> np.ndarray:
        """As `CellMarks.box`."""
        to_voxels = view.grid.index_map_to(view.voxels)[:3] - np.outer(self.centre, [0, 0, 0, 1])
        rows = np.linalg.solve(self.half_sides, to_voxels)
        if self.flat:
            rows[0] /= np.linalg.norm(rows[0, :3])
        return rows


AnyMark = Mark | DraggedBox


def box_around(voxels: np.ndarray, grid: Grid) -> Box:
    low, high = (
        np.rint([voxels.min(axis=0), voxels.max(axis=0)]).astype(int).clip(0, np.subtract(grid.shape, 1))
    )
    return tuple(slice(start, stop + 1) for start, stop in zip(low.tolist(), high.tolist(), strict=True))


def painted_marks(labels: Volume, grid: Grid) -> list[Mark]:
    """The strokes in a labelmap, in which 1 is inside and 2 outside. The largest inside one comes first."""
    from scipy import ndimage

    painted = nonzero(labels.array)
    if not painted.any():
        return []
    drawn = labels.crop(bounding_box(painted))
    drawn = replace(drawn, array=whole_numbers(drawn))
    if drawn.array.max() > 2:
        raise InputError(
            f"{labels}: marks are 1 for inside and 2 for outside, but it holds {drawn.array.max()}."
        )
    marks = []
    for value in (1, 2):
        if (side := drawn.array == value).any():
            box, voxels = _placed(replace(drawn, array=side), grid)
            pieces, _ = ndimage.label(voxels, np.ones((3, 3, 3)))
            strokes = ndimage.value_indices(pieces, ignore_value=0).values()
            marks += [Mark(np.transpose(stroke) + first_corner(box), value == 1, True) for stroke in strokes]
    return sorted(marks, key=lambda mark: (not mark.inside, -len(mark.voxels)))


def _placed(side: Volume, grid: Grid) -> tuple[Box, np.ndarray]:
    """On another grid, also the voxels that a thin stroke only passes through."""
    box = grid.box_around(side.grid)
    voxels = np.zeros((), bool)
    if box is not None:
        voxels = resample_labels(side, grid.crop(box)).copy()
        if np.count_nonzero(voxels) != np.count_nonzero(side.array):
            landed = np.rint(grid.crop(box).to_index(side.grid.to_ras(np.argwhere(side.array)))).astype(int)
            voxels[tuple(on_array(landed, voxels.shape).T)] = True
    if box is None or not voxels.any():
        raise InputError(f"{side}: the marks lie outside the image. Are they of the same scan?")
    return box, voxels


def cell_marks(marks: Sequence[AnyMark], view: Cells) -> CellMarks:
    sides = {inside: np.zeros(view.grid.shape, bool) for inside in (True, False)}
    box = None
    for mark in marks:
        if isinstance(mark, DraggedBox):
            box = mark
        else:
            sides[mark.inside] |= mark.on_cells(view)
    return CellMarks(sides[True], sides[False], *((box.matrix(view), box.flat) if box else ()))
