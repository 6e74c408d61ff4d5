"""What the texture maps share: which axes count, tiles, the window, and slopes across scales."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np

from ..base.errors import InputError
from ..base.progress import Progress
from ..base.sampling import sample_indices
from ..base.threads import map_threads
from .normalisation import Normalisation

SCALES = (1, 2, 4)
"""In voxels. Three octaves fit inside a small lesion."""

# Three passes of [1 2 1] with these steps make a bell 11 voxels wide.
_WINDOW_STEPS = (1, 2, 2)
# Across slices that are thicker than this many pixels, the finest scales were never measured.
_MOST_ANISOTROPY = 1.5
_TILE_SIDE = 112
_SAMPLE = 100_000


def texture_axes(shape: Sequence[int], spacing: np.ndarray) -> list[int]:
    """All three axes, or the two within the slices of a 2D or thick-sliced image."""
    axes = [axis for axis, side in enumerate(shape) if side > SCALES[-1]]
    if len(axes) < 2:
        least = SCALES[-1] + 1
        raise InputError(f"Texture needs a region of at least {least} x {least} voxels, not {tuple(shape)}.")
    in_plane = sorted(spacing[axes])[1]
    # The margin keeps a file's rounding from deciding a common ratio such as 1.5 mm to 1 mm.
    return [axis for axis in axes if spacing[axis] <= 1.001 * _MOST_ANISOTROPY * in_plane]


def map_tiles(
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray],
    channel: np.ndarray,
    mask: np.ndarray,
    axes: Sequence[int],
    reach: int,
    progress: Progress,
) -> np.ndarray:
    """`measure(heights, inside)` over the whole image, in overlapping tiles that bound the memory.

    Heights are in units of the channel's spread, and 0 outside the mask. `reach` is how many voxels
    `measure` looks along `axes`, apart from its `window`.
    """
    values = channel[mask]
    unit = Normalisation.robust(values[sample_indices(len(values), _SAMPLE), None])
    del values
    halo = [reach + sum(_WINDOW_STEPS) if axis in axes else 0 for axis in range(3)]
    result = np.zeros(mask.shape, np.float32)

    def fill(tile: tuple[slice, ...]) -> None:
        if not mask[tile].any():
            return
        wide = tuple(slice(max(cut.start - by, 0), cut.stop + by) for cut, by in zip(tile, halo, strict=True))
        own = tuple(
            slice(cut.start - out.start, cut.stop - out.start) for cut, out in zip(tile, wide, strict=True)
        )
        inside = np.ascontiguousarray(mask[wide])
        heights = np.zeros(inside.shape, np.float32)
        np.copyto(heights, unit.apply(channel[wide]), where=inside)
        np.copyto(result[tile], measure(heights, inside)[own], where=mask[tile])

    map_threads(fill, product(*map(_cuts, mask.shape)), progress, "Measuring texture")
    return result


def along(array: np.ndarray, axis: int, start: int | None, stop: int | None) -> np.ndarray:
    return array[(slice(None),) * axis + (slice(start, stop),)]


def blur(array: np.ndarray, axes: Sequence[int], step: int) -> np.ndarray:
    """The sum with weights [1 2 1], `step` voxels apart, along each axis. Beyond the array lie zeros."""
    for axis in axes:
        total = array + array
        along(total, axis, step, None)[...] += along(array, axis, None, -step)
        along(total, axis, None, -step)[...] += along(array, axis, step, None)
        array = total
    return array


def window(array: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """The weighted sum over the window around each voxel."""
    for step in _WINDOW_STEPS:
        array = blur(array, axes, step)
    return array


def log_slope(measures: Sequence[np.ndarray]) -> np.ndarray:
    """The least-squares slope of log measure on log scale, from one positive array for each of `SCALES`."""
    offsets = np.log(SCALES) - np.log(SCALES).mean()
    weights = (offsets / (offsets @ offsets)).tolist()
    return np.sum(
        [weight * np.log(measure) for weight, measure in zip(weights, measures, strict=True)], axis=0
    )


def _cuts(side: int) -> list[slice]:
    count = math.ceil(side / _TILE_SIDE)
    return [slice(*ends) for ends in pairwise(side * index // count for index in range(count + 1))]
