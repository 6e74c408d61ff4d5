"""From the pixels of one slice to polygons along their edges, of exactly the same area, and back."""

from collections.abc import Sequence

import numpy as np

from ...image.runs import Runs

# A pixel's four sides, clockwise from the top: the way out through each, and the corner at which it starts.
_OUTWARD = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
_START = np.array([(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)])
_RIGHT, _LEFT = 1, 3
# Some programs draw through the centres of pixels. As in plastimatch, the top and right ones are inside.
_OFF_CENTRE = np.array([-2e-4, 2e-3])
_NESTED_SHARE = 0.9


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
    gaps = Runs(~mask[None])
    pieces = gaps.pieces(corners=True)
    for _, row, column in gaps.firsts()[pieces == np.arange(len(pieces))][1:].tolist():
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


def fill(polygons: Sequence[np.ndarray], xor: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The first `(row, column)` of a box, and the pixels in it whose centres the polygons enclose.

    A polygon within what larger ones have filled is a hole. Others add to it, unless they combine by `xor`.
    """
    nudged = [polygon + _OFF_CENTRE for polygon in polygons]
    corner = np.ceil(np.min([polygon.min(axis=0) for polygon in nudged], axis=0)).astype(int)
    end = np.ceil(np.max([polygon.max(axis=0) for polygon in nudged], axis=0)).astype(int)
    plane = np.zeros(end - corner, bool)
    if len(nudged) > 1 and not xor:  # a contour that is listed twice is no hole in itself
        nudged = list({np.unique(one.round(2), axis=0).tobytes(): one for one in nudged}.values())
    for start, inside in sorted(map(_filled, nudged), key=lambda filled: -np.count_nonzero(filled[1])):
        under = plane[tuple(map(slice, start - corner, start - corner + inside.shape))]
        if xor:
            under ^= inside
        elif np.count_nonzero(under & inside) >= _NESTED_SHARE * np.count_nonzero(inside):
            under &= ~inside
        else:
            under |= inside
    return corner, plane


def _filled(polygon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row is filled from its first crossing of the outline to its second, and so on."""
    corner = np.ceil(polygon.min(axis=0)).astype(int)
    height, width = np.ceil(polygon.max(axis=0)).astype(int) - corner
    (y, x), (next_y, next_x) = (polygon - corner).T, np.roll(polygon - corner, -1, axis=0).T
    first, last = (np.ceil(pick(y, next_y)).astype(int) for pick in (np.minimum, np.maximum))
    edges = np.repeat(np.arange(len(y)), last - first)
    rows = np.arange(len(edges)) - (np.cumsum(last - first) - last)[edges]
    columns = x[edges] + (rows - y[edges]) * (next_x - x)[edges] / (next_y - y)[edges]
    crossings = np.sort(rows * width + np.ceil(columns).astype(int).clip(0, width))
    lengths = np.diff(crossings, prepend=0, append=height * width)
    return corner, np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(height, width)
