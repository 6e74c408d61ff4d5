"""Distances along paths for which a change in the image costs like a length."""

from itertools import product

import numpy as np

from ...base.checkpoints import checkpoint
from ...base.progress import Progress, silent

FAR = 1e4


def geodesic_distances(
    starts: np.ndarray,
    heights: np.ndarray,
    mask: np.ndarray,
    spacing: np.ndarray,
    progress: Progress = silent,
) -> np.ndarray:
    """Shorten the distances `starts` `(sets, k, j, i)`, 0 at a seed and `FAR` elsewhere, by paths in `mask`.

    A step to one of the 26 neighbours is as long as in the space of position and `heights` `(n, k, j, i)`.
    One sweep each way along each axis finds the paths that do not wind much; others come out longer.
    """
    # With a rim around it, a plane's neighbours in any direction are one stretch of a flat array.
    rim = ((0, 0), (1, 1), (1, 1), (1, 1))
    distances = np.pad(starts.astype(np.float32), rim, constant_values=FAR)
    heights = np.pad(heights.astype(np.float32), rim)
    walls = np.pad(np.where(mask, 0, FAR).astype(np.float32), 1, constant_values=FAR)
    axes = [axis for axis in range(3) if mask.shape[axis] > 1]
    for number, axis in enumerate(axes):
        progress(number / len(axes), "Following the strokes")
        planes = np.ascontiguousarray(np.moveaxis(distances, axis + 1, 0))
        _sweep(planes.reshape(len(planes), len(starts), -1), _steps(heights, walls, spacing, axis))
        distances = np.moveaxis(planes, 0, axis + 1)
    return distances[:, 1:-1, 1:-1, 1:-1]


_Step = tuple[slice, slice, np.ndarray]


def _steps(heights: np.ndarray, walls: np.ndarray, spacing: np.ndarray, axis: int) -> list[_Step]:
    """For each way from one plane to the next: the stretches that it joins, and its length in each plane."""
    walls = np.moveaxis(walls, axis, 0)
    count, rows, columns = walls.shape
    heights = np.moveaxis(heights, axis + 1, 1).reshape(len(heights), count, -1)
    walls = walls.reshape(count, -1)
    sizes = np.array([spacing[axis], *np.delete(spacing, axis)])
    here = slice(columns + 1, (rows - 1) * columns - 1)
    steps = []
    for down, across in product(*((-1, 0, 1) if side > 3 else (0,) for side in (rows, columns))):
        checkpoint()
        shift = down * columns + across
        there = slice(here.start + shift, here.stop + shift)
        squares = walls[:-1, here] + walls[1:, there]
        squares *= squares
        squares += np.float32(np.square(sizes * (1, down, across)).sum())
        for height in heights:
            change = height[1:, there] - height[:-1, here]
            squares += np.square(change, out=change)
        steps.append((here, there, np.sqrt(squares, out=squares)))
    return steps


def _sweep(planes: np.ndarray, steps: list[_Step]) -> None:
    for index in range(1, len(planes) - 2):
        for here, there, lengths in steps:
            reached = planes[index + 1, :, there]
            np.minimum(reached, planes[index, :, here] + lengths[index], out=reached)
    for index in range(len(planes) - 3, 0, -1):
        for here, there, lengths in steps:
            reached = planes[index, :, here]
            np.minimum(reached, planes[index + 1, :, there] + lengths[index], out=reached)
