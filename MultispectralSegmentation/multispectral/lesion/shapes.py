"""Bodies, hollows and distances in masks of cubic cells, in 2D and 3D."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..image.grid import bounding_box
from ..image.morphology import dilate, erode, pieces_touching, shifted

Cell = tuple[int, ...]

_ENCLOSED = 0.8


def fill_holes(mask: np.ndarray) -> np.ndarray:
    border = np.zeros(mask.shape, bool)
    for axis in np.flatnonzero(np.array(mask.shape) > 1):
        np.moveaxis(border, axis, 0)[[0, -1]] = True
    return ~pieces_touching(~mask, border)


def body_of(mask: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The piece of `mask` whose interior holds most marks, cut off at necks and with its holes filled.

    Leaks run along sheets and threads, such as ventricle walls and vessels, which have no interior.
    """
    for interior in (erode(mask), mask):
        labels, _ = ndimage.label(interior)
        votes = np.bincount(labels[marks & interior])
        if votes.size:
            return fill_holes(dilate(labels == votes.argmax(), 2, mask))
    return np.zeros(mask.shape, bool)


def enclosure(walls: np.ndarray, reach: int) -> np.ndarray:
    """The share of 26 rays (8 in 2D) from each cell that meet a wall within about `reach` steps."""
    directions = [
        step for step in product(*[(-1, 0, 1) if side > 1 else (0,) for side in walls.shape]) if any(step)
    ]
    hits = np.zeros(walls.shape, np.uint8)
    for direction in directions:
        seen = walls.copy()
        for doubling in range(reach.bit_length() - 1):
            here, there = shifted(np.array(direction) << doubling)
            seen[here] |= seen[there]
        hits += seen
    return hits / np.float32(max(len(directions), 1))


def with_enclosed(mask: np.ndarray) -> np.ndarray:
    """The mask with the hollows that it surrounds, even where its wall has gaps."""
    if not mask.any():
        return mask
    box = bounding_box(mask)
    result = mask.copy()
    result[box] |= enclosure(mask[box], 16) > _ENCLOSED
    return result


def deep_inside(mask: np.ndarray, steps: int) -> np.ndarray:
    """Erosion for which the array's faces are a surface too."""
    inner = np.zeros_like(mask)
    inner[tuple(slice(1, -1) if side > 2 else slice(None) for side in mask.shape)] = True
    return erode(mask & inner, steps)


def roundness(mask: np.ndarray) -> float:
    """1 for a ball or disc, and less for anything else: its size over that of a ball of the same spread."""
    axes = np.flatnonzero(np.array(mask.shape) > 1)
    cells = np.argwhere(mask)[:, axes]
    radius = np.sqrt((cells.var(axis=0) + 1 / 12).sum() * (len(axes) + 2) / len(axes))
    return float(len(cells) / ((2, np.pi, 4 * np.pi / 3)[len(axes) - 1] * radius ** len(axes)))


def distances_from(cell: ArrayLike, shape: Sequence[int]) -> np.ndarray:
    """Straight-line distances in cells."""
    k, j, i = (
        np.square(np.arange(side, dtype=np.float32) - np.float32(at))
        for side, at in zip(shape, np.asarray(cell), strict=True)
    )
    return np.sqrt(k[:, None, None] + j[:, None] + i)


def gap(mask: np.ndarray, cell: ArrayLike) -> float:
    """The distance in cells to the nearest cell of the mask, infinite if it is empty."""
    return float(distances_from(cell, mask.shape)[mask].min(initial=np.inf))
