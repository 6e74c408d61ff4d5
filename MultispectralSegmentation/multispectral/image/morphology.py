"""Morphology over face neighbours. An axis of length one is left alone, so 2D needs no code of its own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .grid import Box


def neighbour_pairs(shape: Sequence[int]) -> list[tuple[Box, Box]]:
    """For each long axis, the slices that line every cell up with the next."""
    return [shifted(np.eye(3, dtype=int)[axis]) for axis in range(3) if shape[axis] > 1]


def dilate(mask: np.ndarray, steps: int = 1, within: np.ndarray | None = None) -> np.ndarray:
    """Several times faster than scipy's, which is built for any neighbourhood."""
    pairs = neighbour_pairs(mask.shape)
    for _ in range(steps):
        grown = mask.copy()
        for here, there in pairs:
            grown[here] |= mask[there]
            grown[there] |= mask[here]
        mask = grown if within is None else grown & within
    return mask


def erode(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    return ~dilate(~mask, steps)


def pieces_touching(mask: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The connected pieces of `mask` that hold a marked cell."""
    from scipy import ndimage

    labels, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[labels[marks & mask]] = True
    return kept.take(labels)


def shifted(step: np.ndarray) -> tuple[Box, Box]:
    """Slices `here` and `there` such that each cell of `there` lies `step` from its cell of `here`."""
    here = tuple(slice(max(-by, 0), -by if by > 0 else None) for by in step)
    there = tuple(slice(max(by, 0), by if by < 0 else None) for by in step)
    return here, there


def surface(mask: np.ndarray, closed_axes: Sequence[int] = ()) -> np.ndarray:
    """The mask's voxels that share a face with one outside it, or with either end of `closed_axes`."""
    interior = erode(mask)
    for axis in closed_axes:
        np.moveaxis(interior, axis, 0)[[0, -1]] = False
    return mask ^ interior


def joined_to(mask: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The connected parts of `mask` that hold one of the indices `places` `(n, 3)`."""
    marks = np.zeros(mask.shape, bool)
    marks[tuple(places.T)] = True
    return pieces_touching(mask, marks)
