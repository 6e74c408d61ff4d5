"""Reading an image at scattered points."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided


def spread_points(count: int) -> np.ndarray:
    """Points in the unit cube, of which any first few are spread evenly too."""
    return (0.5 + np.arange(count)[:, None] * 1.2207440846057595 ** -np.arange(1.0, 4)) % 1


def interpolated(
    array: np.ndarray,
    indices: np.ndarray,
    slopes: bool = False,
    read: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> list[np.ndarray]:
    """Linearly at float32 `indices` `(3, ...)`, which are used up, and with the border continued.

    Gives the values and, if asked, their `slopes` along each axis, which scipy would need four runs for.
    `read` turns voxels into the values between which to interpolate.
    """
    for along, side in zip(indices, array.shape, strict=True):
        np.clip(along, 0, side - 1.001, out=along)
    whole = np.floor(indices)
    indices -= whole
    # Any view is read in place: a copy of the whole image would take longer than all the samples.
    steps, spans = np.array(array.strides) // array.itemsize, np.array(array.shape) - 1
    forward = array[tuple(slice(None, None, -1 if step < 0 else 1) for step in steps)]
    flat = as_strided(forward, (int(np.abs(steps) @ spans) + 1,), (array.itemsize,), writeable=False)
    k, j, i = whole.astype(np.intp)
    first = k * steps[0] + j * steps[1] + i * steps[2]

    def between(offset: int, axis: int) -> list[np.ndarray]:
        if axis == 3:
            return [read(flat.take(first + offset)).astype(np.float32, copy=False)]
        lows, highs = (between(offset + far, axis + 1) for far in (0, steps[axis]))
        for low, high in zip(lows, highs, strict=True):
            high -= low
            low += high * indices[axis]
        return [lows[0], highs[0], *lows[1:]] if slopes else lows

    with np.errstate(all="ignore"):
        return between(-int(steps.clip(max=0) @ spans), 0)
