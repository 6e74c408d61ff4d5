"""From flat drawings to voxels. Neither format says how thick a drawing is, and contours have no grid."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from ....base.limits import check_voxels
from ....image.grid import Grid
from ....image.sparse import Patch

# Positions are rounded, some to a tenth of a millimetre.
SAME_HEIGHT_MM = 0.11
_ON_SLICE = 0.2
# Drawings further apart than this, or than their neighbours by this factor, have empty slices between them.
_THICKEST_MM, _WIDER = 12, 1.5
_PARALLEL_VOXELS = 0.25


class Drawing(Protocol):
    """One structure. Its planes lie at rising `heights` along `normal`, and all of it within `corners`."""

    normal: np.ndarray
    heights: np.ndarray
    corners: np.ndarray

    def suits(self, grid: Grid) -> bool:
        """Whether nothing is lost on the pixels of this grid's planes."""

    def plane(self, number: int, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The first `(j, i)` of a box, which may reach beyond the grid, and the pixels in it."""


def distinct(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different heights in rising order, and which of them each is."""
    order = np.argsort(heights)
    numbers = np.empty(len(heights), int)
    numbers[order] = np.cumsum(np.diff(heights[order], prepend=heights.min()) > SAME_HEIGHT_MM)
    return np.bincount(numbers, heights) / np.bincount(numbers), numbers


def is_parallel(drawing: Drawing, grid: Grid) -> bool:
    rises = drawing.normal @ grid.index_to_ras[:3, :3]
    extent = np.ptp(grid.to_index(drawing.corners), axis=0) + 1
    return bool(np.abs(rises[1:]) @ extent[1:] < _PARALLEL_VOXELS * abs(rises[0]))


def heights_on(drawing: Drawing, grid: Grid, levels: np.ndarray) -> np.ndarray:
    """The heights of the grid's planes `k = levels`. A single one is given its neighbour."""
    levels = np.r_[levels, levels + 1] if len(levels) == 1 else levels
    middle = grid.to_index(drawing.corners.mean(axis=0))
    return np.sort(grid.to_ras(np.outer(levels, [1, 0, 0]) + middle * [0, 1, 1]) @ drawing.normal)


def slices_under(heights: np.ndarray, slices: np.ndarray, *, certain: bool = False) -> np.ndarray | None:
    """The heights of `slices`, continued past the drawing's ends, if it was drawn on them.

    Unless that is `certain`, a drawing whose planes all lie further apart was made on thicker slices.
    """
    if len(slices) < 2:
        return None
    below, above = slices[1] - slices[0], slices[-1] - slices[-2]
    before = slices[0] - below * np.arange(max((slices[0] - heights[0]) // below, 0) + 2, 0, -1)
    after = slices[-1] + above * np.arange(1, max((heights[-1] - slices[-1]) // above, 0) + 3)
    slices = np.concatenate([before, slices, after])
    places = np.interp(heights, slices, range(len(slices)))
    if np.abs(places - np.rint(places)).max() > _ON_SLICE or not np.diff(np.rint(places)).all():
        return None
    if certain or len(heights) < 3:
        return slices
    return slices if thinnest(heights, slices)[1] >= (1 - _ON_SLICE) * np.diff(heights).min() else None


def implied_slices(heights: np.ndarray) -> np.ndarray:
    """These heights, and those of the empty slices beside them. Empty if they do not tell their spacing."""
    steps = np.diff(heights)
    beside = np.maximum(np.r_[0, steps[:-1]], np.r_[steps[1:], 0])
    # Thicker slices come several in a row. One wide step, or unequal ones, pass over empty slices.
    repeated = np.isclose(steps[1:], steps[:-1], rtol=0.1)
    usual = (steps <= _WIDER * steps.min(initial=np.inf)) | np.r_[False, repeated] | np.r_[repeated, False]
    between = (np.r_[False, usual[:-1]] & np.r_[usual[1:], False]) & (steps <= beside * 1.1)
    adjacent = (usual | between)[: len(steps)] & (steps <= _THICKEST_MM)
    if not adjacent.any():
        return np.empty(0)
    known = np.flatnonzero(adjacent)
    empty = [heights[0] - steps[known[0]], heights[-1] + steps[known[-1]]]
    for gap in np.flatnonzero(~adjacent):
        step = steps[known[np.abs(known - gap).argmin()]]
        empty += np.linspace(heights[gap], heights[gap + 1], round(steps[gap] / step) + 1)[1:-1].tolist()
    return np.sort(np.r_[heights, empty])


def thinnest(heights: np.ndarray, slices: np.ndarray) -> tuple[float, float]:
    """The height and thickness of the thinnest slice that is drawn on."""
    numbers = _nearest(heights, slices)
    thicknesses = (slices[numbers + 1] - slices[numbers - 1]) / 2
    thin = thicknesses <= thicknesses.min() * (1 + _ON_SLICE)
    return float(heights[thin][0]), float(thicknesses[thin].mean())


def patch_on(drawing: Drawing, slices: np.ndarray, grid: Grid, path: Path) -> Patch:
    """Each plane of a parallel grid takes the nearest slice. The patch may reach beyond the grid."""
    check_voxels(np.ptp(grid.to_index(drawing.corners), axis=0)[::-1].astype(int) + 1, str(path))
    middle = grid.to_index(drawing.corners.mean(axis=0))
    rise = drawing.normal @ grid.index_to_ras[:3, 0]
    levels = (slices - grid.to_ras(middle * [0, 1, 1]) @ drawing.normal) / rise
    pieces = []
    for number, on in enumerate(_nearest(drawing.heights, slices)):
        low, high = sorted(math.ceil((levels[on] + levels[on + side]) / 2 + 1e-3) for side in (-1, 1))
        first = low if low < high else round(levels[on])
        corner, inside = drawing.plane(number, grid)
        if inside.size:
            thick = np.broadcast_to(inside, (max(high - low, 1), *inside.shape))
            pieces.append((np.r_[first, corner], thick))
    return Patch.at(*joined(pieces or [(np.zeros(3, int), np.zeros((1, 1, 1), bool))]))


def _nearest(heights: np.ndarray, slices: np.ndarray) -> np.ndarray:
    return np.rint(np.interp(heights, slices, range(len(slices)))).astype(int)


def joined(pieces: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The union of masks, each with its first corner."""
    corner = np.min([start for start, _ in pieces], axis=0)
    whole = np.zeros(np.max([start + inside.shape for start, inside in pieces], axis=0) - corner, bool)
    for start, inside in pieces:
        whole[tuple(map(slice, start - corner, start - corner + inside.shape))] |= inside
    return corner, whole
