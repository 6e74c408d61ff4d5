"""Diameters of a lesion. They run between voxel centres, and across any hollow."""

from collections.abc import Iterable

import numpy as np

from ..base.checkpoints import checkpoint
from ..image.grid import Grid, bounding_box
from ..image.morphology import surface
from ..image.runs import Runs

_CHUNK = 512
# Diameters that differ by less are equally long.
_SAME_MM = 1e-3


def longest_diameter(mask: np.ndarray, grid: Grid) -> float:
    """The greatest distance in mm between two voxel centres of a mask that is not empty, in any direction."""
    box = bounding_box(mask)
    return _farthest(grid.crop(box).to_ras(_row_ends(mask[box], range(3))))[0]


def axial_diameters(mask: np.ndarray, grid: Grid) -> tuple[float, float]:
    """RANO's pair: the longest diameter in any slice, and the longest at right angles to it in that slice.

    Slices lie across the first array axis. Of equally long diameters, the one with the wider partner counts.
    """
    ends, to_mm = _row_ends(mask, (1, 2)), grid.index_to_ras[:3, 1:3].T
    planes = np.split(ends, np.flatnonzero(np.diff(ends[:, 0])) + 1)
    found = {int(plane[0, 0]): _farthest(plane[:, 1:] @ to_mm) for plane in planes}
    longest = max(length for length, _ in found.values())
    if not longest:
        return 0.0, 0.0
    normal = np.cross(*to_mm) / np.linalg.norm(np.cross(*to_mm))
    widest = 0.0
    for number, (length, directions) in found.items():
        if length > longest - _SAME_MM:
            border = np.argwhere(surface(mask[number, None], (1, 2))[0]) @ to_mm
            for along in directions / length:
                checkpoint()
                # Voxel centres stray from a line by up to half a voxel.
                slack = np.abs(to_mm @ along).max() / 2 + _SAME_MM
                widest = max(widest, _widest(border @ along, border @ np.cross(normal, along), slack))
    return longest, min(widest, longest)


def _row_ends(mask: np.ndarray, axes: Iterable[int]) -> np.ndarray:
    """Indices `(n, 3)`, slice by slice. A farthest voxel is the first or last of its row along each axis."""
    runs = Runs(mask)
    ends = np.repeat(runs.firsts(), 2, axis=0)
    ends[1::2, 2] += runs.lengths - 1
    kept = np.ones(len(ends), bool)
    kept[1::2] = runs.lengths > 1
    for axis in axes:
        checkpoint()
        across, along = np.delete(mask.shape, axis), ends[:, axis]
        rows = np.ravel_multi_index(np.delete(ends, axis, 1).T, across)
        first, last = np.full(across.prod(), mask.shape[axis]), np.zeros(across.prod(), int)
        np.minimum.at(first, rows, along)
        np.maximum.at(last, rows, along)
        kept &= (along == first[rows]) | (along == last[rows])
    return ends[kept]


def _farthest(points: np.ndarray) -> tuple[float, np.ndarray]:
    """The greatest distance among `points` `(n, 3)`, and the steps between the pairs that have it."""
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    radii = np.linalg.norm(points, axis=1)
    at_least = np.linalg.norm(points - points[radii.argmax()], axis=1).max()
    points = points[radii + radii.max() > at_least - _SAME_MM]
    squares, steps = np.square(points).sum(axis=1), []
    for start in range(0, len(points), _CHUNK):
        checkpoint()
        some, later = points[start : start + _CHUNK], points[start:]
        squared = squares[start : start + _CHUNK, None] + squares[start:] - 2 * some @ later.T
        rows, columns = np.nonzero(squared >= max(np.sqrt(abs(squared.max())) - _SAME_MM, 0) ** 2 - 1e-9)
        steps.append((later[columns] - some[rows])[columns >= rows])
    candidates = np.concatenate(steps)
    lengths = np.linalg.norm(candidates, axis=1)
    return float(lengths.max()), candidates[lengths > lengths.max() - _SAME_MM]


def _widest(along: np.ndarray, across: np.ndarray, slack: float) -> float:
    """The greatest difference `across` between two points that differ `along` by at most `slack`."""
    order = np.argsort(along)
    along, across, widest = along[order], across[order], 0.0
    for lag in range(1, len(along)):
        level = along[lag:] - along[:-lag] <= slack
        if not level.any():
            break
        widest = max(widest, float(np.abs(across[lag:] - across[:-lag])[level].max()))
    return widest
