"""Bringing masks to another grid without losing what is thin or small."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..errors import InputError
from ..resampling import nonzero, resample_labels
from ..volume import SAME_PLACE_VOXELS, Box, Grid, Volume, bounding_box
from .distance import surface

# A structure whose volume changes by more than this share is too small or too thin for the grid.
_NOTABLE_CHANGE = 0.05


def trimmed(mask: Volume) -> Volume:
    """The mask as booleans, cropped to what it holds. Refuses an empty one."""
    inside = nonzero(mask.array)
    if not inside.any():
        raise InputError(f"{mask}: the mask is empty.")
    return replace(mask, array=inside).crop(bounding_box(inside))


def covering_box(inner: Grid, grid: Grid, extra: int = 0) -> Box | None:
    """The box of `grid` that holds all of `inner` and `extra` voxels more, or None if they lie apart."""
    corners = list(product(*((-0.5, side - 0.5) for side in inner.shape)))
    indices = grid.to_index(inner.to_ras(corners))
    starts = np.maximum(np.floor(indices.min(axis=0) + 0.5 + SAME_PLACE_VOXELS) - extra, 0)
    stops = np.minimum(np.ceil(indices.max(axis=0) + 0.5 - SAME_PLACE_VOXELS) + extra, grid.shape)
    if (starts >= stops).any():
        return None
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


def place_structure(mask: Volume, grid: Grid, onto: str) -> tuple[Box, np.ndarray, list[str]]:
    """A box of `grid`, the mask in that box, and warnings. `onto` names the grid in messages.

    Voxels are taken from the nearest neighbour, but an island that falls between slices is kept too.
    """
    mask = trimmed(mask)
    box = covering_box(mask.grid, grid)
    if box is not None:
        target = grid.crop(box)
        if target.canonical().same_as(mask.grid.canonical()):
            return box, resample_labels(mask, target), []
        placed, share_outside = _resample_islands(mask, target)
    if box is None or not placed.any():
        raise InputError(f"{mask}: the mask does not overlap {onto}. Are they aligned?")
    before = np.count_nonzero(mask.array) * mask.grid.voxel_ml
    after = np.count_nonzero(placed) * grid.voxel_ml
    warnings = []
    if share_outside:
        warnings.append(
            f"{mask}: {before * share_outside:.3g} mL lie beyond the edge of {onto} and were cut."
        )
    elif abs(after - before) > _NOTABLE_CHANGE * before:
        warnings.append(f"{mask}: {before:.3g} mL became {after:.3g} mL on the voxels of {onto}.")
    return box, placed, warnings


def blocked_voxels(mask: Volume, grid: Grid, *, outside: bool = False) -> np.ndarray:
    """Every voxel of `grid` that a voxel of the mask falls in; with `outside`, a voxel that is not of it.

    Nearest neighbours alone would erase a 1 mm wall between 3 mm slices. Here no step between two
    neighbouring free voxels crosses the wall.
    """
    box = covering_box(grid, mask.grid, extra=1)
    if box is None:
        return np.full(grid.shape, outside)
    near = Volume(nonzero(mask.array[box]), mask.grid.crop(box))
    blocked = resample_labels(near, grid) ^ outside
    to_grid = near.grid.index_map_to(grid)
    if np.allclose(to_grid, np.rint(to_grid), atol=1e-6) and np.isclose(near.grid.voxel_ml, grid.voxel_ml):
        return blocked
    centres = grid.to_index(near.grid.to_ras(np.argwhere(surface(near.array ^ outside))))
    for offset in _points_in_voxel(to_grid[:3, :3]):
        blocked[tuple(_nearest_voxels(centres + offset, grid)[0].T)] = True
    return blocked


def _points_in_voxel(to_grid: np.ndarray) -> np.ndarray:
    """Offsets, in the other grid's indices, that leave no part of a voxel more than half an index away."""
    counts = np.ones(3, int)
    while (spans := np.abs(to_grid) / counts).sum(axis=1).max() > 1 + 1e-6:
        counts[spans[spans.sum(axis=1).argmax()].argmax()] += 1
    return np.array(list(product(*((np.arange(count) + 0.5) / count - 0.5 for count in counts)))) @ to_grid.T


def _nearest_voxels(indices: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The voxels of those fractional indices that lie in the grid, and which indices these are."""
    voxels = np.floor(indices + 0.5).astype(np.intp)
    inside = ((voxels >= 0) & (voxels < grid.shape)).all(axis=1)
    return voxels[inside], inside


def _resample_islands(mask: Volume, grid: Grid) -> tuple[np.ndarray, float]:
    """The mask on `grid`, and the share of it that lies beyond."""
    from scipy import ndimage

    # In canonical order a centre halfway between two voxels goes the same way whatever the file's order.
    source = mask.grid.canonical()
    islands, count = ndimage.label(resample_labels(mask, source), np.ones((3, 3, 3)))
    placed = resample_labels(Volume(islands, source), grid)
    missed = np.bincount(placed.ravel(), minlength=count + 1) == 0
    placed = placed > 0
    beyond = 0
    for number, plane in enumerate(islands):
        rows, columns = np.nonzero(plane)
        points = source.to_ras(np.column_stack([np.full_like(rows, number), rows, columns]))
        voxels, inside = _nearest_voxels(grid.to_index(points), grid)
        placed[tuple(voxels[missed[plane[rows, columns][inside]]].T)] = True
        beyond += len(inside) - len(voxels)
    return placed, beyond / np.count_nonzero(islands)
