"""Local fractal dimension by triangular prisms (Clarke 1986), the second paper's first texture."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..base.progress import Progress, silent
from .multiscale import SCALES, along, log_slope, map_tiles, texture_axes, window

# Area mixes intensity with length. Unless relief dominates, every surface has a dimension of nearly 2.
_PIXELS_PER_SPREAD = 1000.0


def fractal_dimension(
    channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, progress: Progress = silent
) -> np.ndarray:
    """The dimension of the intensity surface around each voxel: 2 if smooth, 3 for white noise.

    Arrays have three axes in canonical order. The result is float32, and 0 outside the mask.
    """
    axes = texture_axes(mask.shape, spacing)
    relief = (_PIXELS_PER_SPREAD * spacing[axes].min() / spacing).tolist()

    def dimension(heights: np.ndarray, inside: np.ndarray) -> np.ndarray:
        return 2 - log_slope([_mean_area(heights, inside, axes, relief, side) for side in SCALES])

    return map_tiles(dimension, channel, mask, axes, SCALES[-1] // 2, progress)


def _mean_area(
    heights: np.ndarray, inside: np.ndarray, axes: Sequence[int], relief: Sequence[float], side: int
) -> np.ndarray:
    """The area of prism tops over that of their bases, for the squares in the window and in the mask."""
    slopes, whole = {}, {}
    for axis in axes:
        slopes[axis] = np.subtract(*_ends(heights, axis, side)) * (relief[axis] / side)
        whole[axis] = np.logical_and(*_ends(inside, axis, side))
    areas, counts = np.zeros_like(heights), np.zeros_like(heights)
    for first, second in combinations(axes, 2):
        tops = _triangles(slopes[first], slopes[second], first, second, side)
        tops += _triangles(slopes[second], slopes[first], second, first, side)
        counted = np.logical_and(*_ends(whole[first], second, side))
        tops *= counted
        start, stop = side // 2, side // 2 - side
        along(along(areas, first, start, stop), second, start, stop)[...] += tops
        along(along(counts, first, start, stop), second, start, stop)[...] += counted
    # Where no square fits, the surface counts as flat.
    return (window(areas, axes) / 4 + 1e-6) / (window(counts, axes) + 1e-6)


def _triangles(edges: np.ndarray, crossing: np.ndarray, axis: int, across: int, side: int) -> np.ndarray:
    """Area over base, summed for the two triangles of each square whose outer edges run along `axis`.

    With the apex at the corners' mean, both rise towards it by the mean slope of the crossing edges.
    """
    shared = np.add(*_ends(crossing, axis, side))
    shared *= shared
    shared /= 4
    shared += 1
    near, far = _ends(edges * edges, across, side)
    return np.sqrt(shared + near) + np.sqrt(shared + far)


def _ends(array: np.ndarray, axis: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    return along(array, axis, None, -side), along(array, axis, side, None)
