"""The size of a lesion."""

import numpy as np

from ..image.grid import Grid, bounding_box

_CHUNK = 512


def longest_diameter(mask: np.ndarray, grid: Grid) -> float:
    """The greatest distance in mm between two voxel centres of a mask that is not empty, in any direction."""
    box = bounding_box(mask)
    mask = np.ascontiguousarray(mask[box])
    # A farthest voxel is the first or last of its row along every axis.
    ends = mask.copy()
    for axis in range(3):
        outermost = np.zeros_like(mask)
        for step in (1, -1):
            rows, marks = (np.moveaxis(array, axis, -1)[..., ::step] for array in (mask, outermost))
            np.put_along_axis(marks, rows.argmax(axis=-1, keepdims=True), True, -1)
        ends &= outermost
    points = grid.crop(box).to_ras(np.argwhere(ends))
    points -= points.mean(axis=0)
    squares = np.square(points).sum(axis=1)
    longest = 0.0
    for start in range(0, len(points), _CHUNK):
        some, later = slice(start, start + _CHUNK), slice(start, None)
        squared_distances = squares[some, None] + squares[later] - 2 * points[some] @ points[later].T
        longest = max(longest, squared_distances.max())
    return float(np.sqrt(longest))
