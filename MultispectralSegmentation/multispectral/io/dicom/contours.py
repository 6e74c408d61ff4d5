"""Polygons along the voxel edges of one slice, so that their area is exactly the mask's."""

import numpy as np

# A pixel's four sides, clockwise from the top: the way out through each, and the corner at which it starts.
_OUTWARD = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
_START = np.array([(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)])
_RIGHT, _LEFT = 1, 3


def trace(plane: np.ndarray) -> list[np.ndarray]:
    """One polygon of `(row, column)` corners for each island, in which pixels are joined by their sides.

    A hole is joined to the outline by a slit of no width, a keyhole. Readers disagree on whether a contour
    within another is a hole, but all fill a keyhole alike.
    """
    mask = np.pad(plane, 1)
    borders = np.stack([mask & ~np.roll(mask, -step, axis=(0, 1)) for step in _OUTWARD])
    _cut_slits(mask, borders)
    edges = np.flatnonzero(borders)
    sides, *position = np.unravel_index(edges, borders.shape)
    pixels = np.column_stack(position)
    following = np.searchsorted(edges, _following_edges(borders, sides, pixels))
    polygons = []
    for loop in _cycles(following.tolist()):
        turns = loop[sides[loop] != np.roll(sides[loop], 1)]
        polygons.append(pixels[turns] + _START[sides[turns]] - 1)
    return polygons


def _cut_slits(mask: np.ndarray, borders: np.ndarray) -> None:
    """Mark a slit from each hole's first corner straight up to the next outline."""
    from scipy import ndimage

    gaps, _ = ndimage.label(~mask, np.ones((3, 3)))
    for number, (rows, _) in enumerate(ndimage.find_objects(gaps)[1:], 2):
        row, column = rows.start, int(np.argmax(gaps[rows.start] == number))
        top = np.flatnonzero(~mask[:row, column - 1 : column + 1].all(axis=1))[-1] + 1
        borders[_RIGHT, top:row, column - 1] = borders[_LEFT, top:row, column] = True


def _following_edges(borders: np.ndarray, sides: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The flat index of each edge's successor: a right turn if there is one, else straight on, else left."""
    right = (sides + 1) % 4
    ahead = pixels + _OUTWARD[right]
    choices = [(right, pixels), (sides, ahead), ((sides - 1) % 4, ahead + _OUTWARD[sides])]
    edges = [np.ravel_multi_index((side, *pixel.T), borders.shape) for side, pixel in choices]
    return np.select([borders.flat[edges[0]], borders.flat[edges[1]]], edges[:2], edges[2])


def _cycles(following: list[int]) -> list[np.ndarray]:
    seen = bytearray(len(following))
    cycles = []
    start = seen.find(0)
    while start >= 0:
        cycle, edge = [], start
        while not seen[edge]:
            seen[edge] = 1
            cycle.append(edge)
            edge = following[edge]
        cycles.append(np.array(cycle))
        start = seen.find(0, start)
    return cycles
