"""Work on a whole grid, a few planes at a time.

Fresh memory costs more than most arithmetic, and a slab's intermediate arrays are used again by the next.
Slabs also share the cores, and a job can be cancelled between them.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..base.checkpoints import checkpoint
from ..base.sampling import sample_indices
from ..base.threads import map_threads

Result = TypeVar("Result")

_SLAB_VOXELS = 2**20


def slabs(shape: Sequence[int]) -> list[slice]:
    """Consecutive cuts along the first axis."""
    step = max(_SLAB_VOXELS // max(math.prod(shape[1:]), 1), 1)
    return [slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step)]


def map_slabs(function: Callable[[slice], Result], shape: Sequence[int]) -> list[Result]:
    return map_threads(function, slabs(shape), checkpoint)


def from_slabs(
    function: Callable[[slice], np.ndarray], shape: Sequence[int], dtype: DTypeLike = bool
) -> np.ndarray:
    """A new array, of which `function` gives each slab."""
    result = np.empty(shape, dtype)
    map_slabs(lambda planes: result.__setitem__(planes, function(planes)), shape)
    return result


def first_rows(mask: np.ndarray) -> np.ndarray:
    """How many of the mask's voxels lie before each plane, and then how many there are."""
    return np.cumsum([0, *map(np.count_nonzero, mask)])


def map_masked(function: Callable[[slice, slice], Result], mask: np.ndarray) -> list[Result]:
    """`function` takes a slab's planes, and the rows of the mask's voxels in it."""
    starts = first_rows(mask)
    return map_slabs(lambda cut: function(cut, slice(starts[cut.start], starts[cut.stop])), mask.shape)


def gathered(array: np.ndarray, mask: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`array[mask]`."""
    result = np.empty(np.count_nonzero(mask), array.dtype) if out is None else out
    map_masked(lambda planes, rows: result.__setitem__(rows, array[planes][mask[planes]]), mask)
    return result


def scattered(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """An array with `values` at the mask's voxels, and 0 elsewhere."""
    result = np.zeros(mask.shape, values.dtype)
    map_masked(lambda planes, rows: result[planes].__setitem__(mask[planes], values[rows]), mask)
    return result


def rows_holding(labels: np.ndarray, label: int, most: int) -> np.ndarray:
    """An even sample of `flatnonzero(labels == label)`, for flat `labels`."""
    counts = map_slabs(lambda cut: np.count_nonzero(labels[cut] == label), labels.shape)
    ranks, starts = sample_indices(int(sum(counts)), most), np.cumsum([0, *counts])

    def chosen(cut: slice) -> np.ndarray:
        rows, own = np.flatnonzero(labels[cut] == label), ranks - starts[cut.start // _SLAB_VOXELS]
        return cut.start + rows[own[(own >= 0) & (own < len(rows))]]

    return np.concatenate(map_slabs(chosen, labels.shape))
