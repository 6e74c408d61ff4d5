"""The layers of our networks. Arrays are `(batch, *space, channels)`, with two or three axes of space."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..base.checkpoints import checkpoint
from ..base.threads import map_threads

# Winograd's convolution (Lavin and Gray 2016) works on tiles of five cells a side, which needs a fifth of the
# products. A tile and a kernel are polynomials: each is evaluated at these points and at infinity, and their
# product is interpolated. Larger tiles would lose more than the four digits that these keep.
_TILE = 5
_POINTS = np.array([0, 1, -1, 0.5, -2, 2])
_WINDOW = _TILE + 2
# On fewer values than this, threads would mostly wait for the interpreter lock.
_THREADS_FROM = 2**19


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


@cache
def _transforms(dtype: np.dtype) -> list[np.ndarray]:
    """The matrices from a plane of a kernel, from a window's cells along one axis, and back to a tile's."""
    window, tile, taps = map(_evaluation, (_WINDOW, _TILE, 3))
    return [one.astype(dtype, "C") for one in (np.kron(taps, taps), np.linalg.inv(window).T, tile.T)]


def activate(values: np.ndarray) -> np.ndarray:
    """Each cell's channels are standardised, and then cut off at zero."""
    rows = values.reshape(-1, values.shape[-1])
    mean = np.full(rows.shape[1], 1 / rows.shape[1], values.dtype)
    rows = rows - (rows @ mean)[:, None]
    rows *= 1 / np.sqrt(np.einsum("ij,ij->i", rows, rows) * mean[0] + 1e-5)[:, None]
    return np.maximum(rows, 0, out=rows).reshape(values.shape)


def permute(values: np.ndarray, order: list[int]) -> np.ndarray:
    return values.transpose(order)


def linear(values: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    result = values.reshape(-1, len(weights)) @ weights
    result += bias
    return result.reshape(*values.shape[:-1], -1)


def blockwise(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """A function that looks at no neighbours. By planes, its wide arrays need a fraction of the memory."""
    if arrays[0].size < _THREADS_FROM:
        return function(*arrays)
    planes = range(arrays[0].shape[1])
    return np.hstack(
        map_threads(lambda k: function(*(one[:, k : k + 1] for one in arrays)), planes, checkpoint)
    )


def kernel(weights: np.ndarray, axes: int) -> np.ndarray:
    """For `convolve`, from `(outputs, 3 * ... * 3 * inputs)` with a 3 for each of the `axes`."""
    transformed = _transforms(weights.dtype)[0] @ weights.T.reshape(9, -1)
    return transformed.reshape(_WINDOW, _WINDOW, 3 ** (axes - 2), -1, len(weights))


def convolve(values: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Correlate with a kernel of three cells a side, with zeros beyond the edges.

    The first two axes are tiled. Along a third, each cell's neighbours lie beside it in memory, and count as
    further channels.
    """
    batch, depth, height, *_, channels = values.shape
    cells = values.reshape(batch, depth, height, -1, channels)
    width, taps = cells.shape[3], kernel.shape[2]
    slabs, rows = -(-depth // _TILE), -(-height // _TILE)
    padded = np.zeros((batch, slabs * _TILE + 2, rows * _TILE + 2, width + taps - 1, channels), values.dtype)
    padded[:, 1 : depth + 1, 1 : height + 1, taps // 2 : taps // 2 + width] = cells
    result = np.empty((batch, slabs, _TILE, rows, _TILE, width * len(bias)), values.dtype)
    _, from_cells, to_cells = _transforms(values.dtype)
    matrices, biases = kernel.reshape(_WINDOW, _WINDOW, -1, len(bias)), np.tile(bias, width)

    def fill(place: tuple[int, ...]) -> None:
        checkpoint()
        slab = padded[place[0], place[1] * _TILE :][:_WINDOW]
        along = (from_cells @ slab.reshape(_WINDOW, -1)).reshape(*slab.shape[:2], -1)
        tiles = np.empty((_WINDOW, _WINDOW, rows, along.shape[2]), values.dtype)
        windows = sliding_window_view(along, _WINDOW, 1)[:, ::_TILE]
        np.matmul(from_cells, windows.swapaxes(2, 3), out=tiles.swapaxes(1, 2))
        beside = sliding_window_view(tiles, taps * channels, 3)[:, :, :, ::channels]
        products = beside.reshape(_WINDOW, _WINDOW, rows * width, -1) @ matrices
        back = (to_cells @ products.reshape(_WINDOW, -1)).reshape(_TILE, _WINDOW, rows, -1)
        np.matmul(to_cells, back.swapaxes(1, 2), out=result[place])
        result[place] += biases

    list((map if values.size < _THREADS_FROM else map_threads)(fill, np.ndindex(batch, slabs)))
    untiled = result.reshape(batch, slabs * _TILE, rows * _TILE, *values.shape[3:-1], -1)
    return untiled[:, :depth, :height]
