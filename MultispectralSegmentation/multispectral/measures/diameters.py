"""The size of a lesion."""

import numpy as np

from ..image.grid import Grid, bounding_box

_CHUNK = 512


def longest_diameter(mask: np.ndarray, grid: Grid) -> float:
    """The greatest distance in mm between two voxel centres of a mask that is not empty, in any direction."""
    box = bounding_box(mask)
    mask = mask[box]
    # A farthest voxel is the first or last of its row along every axis.
    ends = mask.copy()
    for axis in range(3):
        count = mask.cumsum(axis, dtype=np.int32)
        ends &= (count == 1) | (count == count.take([-1], axis))
    points = grid.crop(box).to_ras(np.argwhere(ends))
    points -= points.mean(axis=0)
    squares = np.square(points).sum(axis=1)
    longest = 0.0
    for start in range(0, len(points), _CHUNK):
        some, later = slice(start, start + _CHUNK), slice(start, None)
        squared_distances = squares[some, None] + squares[later] - 2 * points[some] @ points[later].T
        longest = max(longest, squared_distances.max())
    return float(np.sqrt(longest))
