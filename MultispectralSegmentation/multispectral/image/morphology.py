"""Morphology over face neighbours. An axis of length one is left alone, so 2D needs no code of its own."""

from collections.abc import Sequence

import numpy as np

from .runs import Runs


def dilate(mask: np.ndarray, steps: int = 1, within: np.ndarray | None = None) -> np.ndarray:
    """Several times faster than scipy's, which is built for any neighbourhood."""
    for _ in range(steps):
        grown = mask.copy()
        for axis in range(3):
            target, source = grown.swapaxes(0, axis), mask.swapaxes(0, axis)
            target[:-1] |= source[1:]
            target[1:] |= source[:-1]
        mask = grown if within is None else grown & within
    return mask


def erode(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    return ~dilate(~mask, steps)


def faces(shape: Sequence[int]) -> np.ndarray:
    """The first and last voxels along each long axis."""
    outermost = np.zeros(shape, bool)
    for axis in np.flatnonzero(np.array(shape) > 1):
        np.moveaxis(outermost, axis, 0)[[0, -1]] = True
    return outermost


def fill_holes(mask: np.ndarray) -> np.ndarray:
    return ~pieces_touching(~mask, faces(mask.shape))


def pieces_touching(mask: np.ndarray, marks: np.ndarray, in_each_plane: bool = False) -> np.ndarray:
    """The connected pieces of `mask` that hold a marked cell."""
    runs = Runs(mask)
    pieces = runs.pieces((1,) if in_each_plane else (0, 1))
    kept = np.zeros(len(pieces), bool)
    kept[pieces[runs.touching(Runs(marks))]] = True
    return runs.painted(kept[pieces])


def largest_piece(mask: np.ndarray) -> np.ndarray:
    runs = Runs(mask)
    pieces = runs.pieces()
    return runs.painted(pieces == np.bincount(pieces, runs.lengths, 1).argmax())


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
