"""Which voxels lie within a distance of a mask: in a straight line, or by the shortest way round walls.

Distances run between voxel centres, as in Slicer's Margin effect.
"""

import numpy as np

from ..image.grid import Grid, bounding_box, is_sheared
from .detours import lengths_round_walls

# Spacings are stored in single precision, and three steps of 1.0000001 mm still make a 3 mm margin.
ROUNDING = 1 + 1e-5
# Shifting takes longer the further it goes. Past this many steps on all axes, a distance map is faster.
_MOST_SHIFTS = 100


def steps_within(mm: float, grid: Grid) -> np.ndarray:
    """The most voxels that `mm` can span along each array axis."""
    planes_per_mm = np.linalg.norm(np.linalg.inv(grid.index_to_ras)[:3, :3], axis=1)
    return np.floor(mm * ROUNDING * planes_per_mm).astype(int)


def within_distance(
    source: np.ndarray, grid: Grid, mm: float, blocked: np.ndarray | None = None
) -> np.ndarray:
    """The voxels that a path of at most `mm` joins to `source` without touching a blocked voxel."""
    reached = np.zeros(grid.shape, bool)
    if blocked is not None:
        source = source & ~blocked
    if source.any():
        box = bounding_box(source, steps_within(mm, grid))
        walls = None if blocked is None else blocked[box]
        reached[box] = _path_length(source[box], grid.crop(box), mm, walls) <= mm * ROUNDING
    return reached


def _path_length(source: np.ndarray, grid: Grid, mm: float, blocked: np.ndarray | None) -> np.ndarray:
    if is_sheared(grid):
        straight = _sheared_distance(source, grid, mm)
    elif steps_within(mm, grid).sum() <= _MOST_SHIFTS:
        straight = _near_distance(source, grid, mm)
    else:
        straight = _far_distance(source, grid)
    if blocked is None or not (blocked & (straight <= mm * ROUNDING)).any():
        return straight
    return lengths_round_walls(straight, blocked, grid, mm * ROUNDING)


def _near_distance(source: np.ndarray, grid: Grid, mm: float) -> np.ndarray:
    """Exact up to `mm`: axis by axis, the least squared distance among copies shifted by that much."""
    box, steps = bounding_box(source), steps_within(mm, grid)
    squared = np.where(source[box], np.float32(0), np.float32(np.inf))
    for axis in np.argsort(-steps).tolist():  # the most shifts while the array is smallest
        slab, side = np.ascontiguousarray(np.moveaxis(squared, axis, 0)), grid.shape[axis]
        spread = np.full((side, *slab.shape[1:]), np.inf, np.float32)
        for step in range(steps[axis] + 1):
            shifted = slab + np.float32((step * grid.spacing[axis]) ** 2)
            for start in {box[axis].start - step, box[axis].start + step}:
                reached = spread[max(start, 0) : max(start + len(slab), 0)]
                np.minimum(reached, shifted[max(-start, 0) :][: len(reached)], out=reached)
        squared = np.moveaxis(spread, 0, axis)
    return np.sqrt(squared, order="C")


def _far_distance(source: np.ndarray, grid: Grid) -> np.ndarray:
    import SimpleITK as sitk

    if source.all():
        return np.zeros(grid.shape, np.float32)
    image = sitk.GetImageFromArray(source.astype(np.uint8))
    image.SetSpacing(grid.spacing[::-1].tolist())
    signed = sitk.SignedMaurerDistanceMap(image, squaredDistance=False, useImageSpacing=True)
    return np.where(source, np.float32(0), sitk.GetArrayViewFromImage(signed))


def _sheared_distance(source: np.ndarray, grid: Grid, mm: float) -> np.ndarray:
    """Distance transforms need right angles, which a tilted gantry does not give. Infinite past `mm`."""
    from scipy.spatial import KDTree

    tree = KDTree(grid.to_ras(np.argwhere(source)))
    distance = np.zeros(grid.shape, np.float32)
    points = grid.to_ras(np.argwhere(~source))
    distance[~source] = tree.query(points, distance_upper_bound=mm * ROUNDING**2)[0]
    return distance
