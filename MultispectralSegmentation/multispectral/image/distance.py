"""Straight distances in millimetres, between voxel centres as in Slicer's Margin effect."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.threads import map_chunks, map_threads
from .grid import Grid, bounding_box, is_sheared

# Spacings are stored in single precision, and three steps of 1.0000001 mm still make a 3 mm margin.
ROUNDING = 1 + 1e-5
# Shifting takes longer the further it goes. Past this many steps on all axes, ITK's distance map is faster.
_MOST_SHIFTS = 100
# Three arrays of this size stay in the processor's cache through all the shifts.
_CACHED_VOXELS = 2**17
# A smaller array is done before ITK has loaded.
_LEAST_ITK_VOXELS = 2**20
# So many pairs of points are compared in a tenth of the time that importing the tree takes.
_MOST_PAIRS = 2_000_000


def steps_within(mm: float, grid: Grid) -> np.ndarray:
    """The most voxels that `mm` can span along each array axis."""
    planes_per_mm = np.linalg.norm(np.linalg.inv(grid.index_to_ras)[:3, :3], axis=1)
    return np.floor(mm * ROUNDING * planes_per_mm).astype(int)


def nearest(points: np.ndarray, goals: np.ndarray, limit: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """From each of `points` `(n, 3)`, the distance to the nearest of `goals`, and its row."""
    if len(points) * len(goals) <= _MOST_PAIRS and len(goals):
        search = partial(_nearest_of_all, goals=goals, limit=limit)
    else:
        from scipy.spatial import KDTree

        tree = KDTree(goals, leafsize=32, balanced_tree=False, compact_nodes=False)
        search = partial(tree.query, distance_upper_bound=limit)
    found = map_chunks(lambda rows: search(points[rows]), len(points), checkpoint) or [search(points)]
    distances, rows = zip(*found, strict=True)
    return np.concatenate(distances), np.concatenate(rows)


def _nearest_of_all(points: np.ndarray, goals: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """It answers as the tree does, with an infinite distance and a row past the last from `limit` on."""
    squares = sum(
        np.square(np.subtract.outer(a, b, dtype=float)) for a, b in zip(points.T, goals.T, strict=True)
    )
    rows = np.argmin(squares, axis=1)
    distances = np.linalg.norm(points - goals[rows].astype(float), axis=1)
    return np.where(distances < limit, distances, np.inf), np.where(distances < limit, rows, len(goals))


def nearest_distances(points: np.ndarray, goals: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """Infinite from `limit` on."""
    return nearest(points, goals, limit)[0]


def distances_to(source: np.ndarray, grid: Grid, mm: float) -> np.ndarray:
    """From every voxel to a mask that is not empty. Exact up to `mm`; beyond, they may be too long."""
    if not is_sheared(grid):
        is_wide = steps_within(mm, grid).sum() > _MOST_SHIFTS and source.size >= _LEAST_ITK_VOXELS
        step_lengths = np.column_stack([grid.spacing, grid.spacing])
        return _with_itk(source, grid) if is_wide else distances_by_steps(source, step_lengths, mm)
    # Distance transforms need right angles, which a tilted gantry does not give.
    distances = np.zeros(grid.shape, np.float32)
    outside, inside = (grid.to_ras(np.argwhere(mask)) for mask in (~source, source))
    distances[~source] = nearest_distances(outside, inside, mm * ROUNDING**2)
    return distances


def distances_by_steps(source: np.ndarray, step_lengths: np.ndarray, mm: float) -> np.ndarray:
    """As `distances_to`, given the length `(3, 2)` of a step backwards and forwards along each axis.

    Axis by axis, it takes the least squared distance among shifted copies. Stopping at `mm` makes a margin
    several times as fast as with scipy's distance transform.
    """
    box, steps = bounding_box(source), np.floor(mm * ROUNDING / step_lengths).astype(int)
    squared = np.where(source[box], np.float32(0), np.float32(np.inf))
    for axis in np.argsort(-steps.sum(axis=1)).tolist():  # the most shifts while the array is smallest
        side = source.shape[axis]
        shifts: dict[float, list[int]] = defaultdict(list)  # both ways usually add the same
        for way, count, length in zip((-1, 1), steps[axis], step_lengths[axis], strict=True):
            for step in range(1, min(count, side) + 1):
                shifts[float(np.float32((step * length) ** 2))].append(box[axis].start + way * step)
        squared = np.moveaxis(_least_shifted(np.moveaxis(squared, axis, 0), box[axis], side, shifts), 0, axis)
    return np.sqrt(squared, order="C")


def _least_shifted(
    squared: np.ndarray, own: slice, side: int, shifts: Mapping[float, list[int]]
) -> np.ndarray:
    """`squared` lies at `own` on a first axis of `side` voxels. `shifts` lists the starts for each addend."""
    result = np.empty((side, *squared.shape[1:]), np.float32)
    rows = max(_CACHED_VOXELS // (side * squared.shape[2]), 1)

    def fill(first: int) -> None:
        slab = np.ascontiguousarray(squared[:, first : first + rows])
        spread = np.full((side, *slab.shape[1:]), np.inf, np.float32)
        spread[own] = slab
        for added, starts in shifts.items():
            shifted = slab + added
            for start in starts:
                reached = spread[max(start, 0) : max(start + len(slab), 0)]
                np.minimum(reached, shifted[max(-start, 0) :][: len(reached)], out=reached)
        result[:, first : first + rows] = spread

    map_threads(fill, range(0, squared.shape[1], rows), checkpoint)
    return result


def _with_itk(source: np.ndarray, grid: Grid) -> np.ndarray:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(source.astype(np.uint8))
    image.SetSpacing(grid.spacing[::-1].tolist())
    signed = sitk.SignedMaurerDistanceMap(image, squaredDistance=False, useImageSpacing=True)
    return np.where(source, np.float32(0), sitk.GetArrayViewFromImage(signed))
