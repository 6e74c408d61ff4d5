"""The layers of our networks. Arrays are `(batch, *space, channels)`, with two or three axes of space."""

from __future__ import annotations

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Rows in one matrix product, so that the windows stay in the processor's cache. Threads gain nothing
# at this size.
_ROWS = 2000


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


def convolve(values: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Correlate with a kernel of three cells a side, with zeros beyond the edges.

    `weights` is `(outputs, 3 * ... * 3 * inputs)`. Only the windows within each plane are copied out; the
    kernel's three planes are three products with those.
    """
    batch, depth, *plane, channels = values.shape
    padded = np.zeros((batch, depth + 2, *(side + 2 for side in plane), channels), values.dtype)
    padded[(slice(None), *[slice(1, -1)] * (1 + len(plane)))] = values
    windows = sliding_window_view(padded, [3] * len(plane), tuple(range(2, 2 + len(plane))))
    windows = np.moveaxis(windows, 2 + len(plane), -1)
    kernels = np.split(weights.T, 3)
    cells = int(np.prod(plane))
    step = max(_ROWS // cells, 1)
    result = np.empty((batch, depth * cells, len(weights)), values.dtype)
    for item, start in product(range(batch), range(0, depth, step)):
        rows = windows[item, start : start + step + 2].reshape(-1, len(kernels[0]))
        part = result[item, start * cells : (start + step) * cells]
        part[:] = bias
        for offset, kernel in enumerate(kernels):
            part += rows[offset * cells :][: len(part)] @ kernel
    return result.reshape(batch, depth, *plane, -1)
