"""Bringing masks to another grid without losing what is thin or small."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import cast

import numpy as np

from ..base.errors import InputError
from .distance import nearest
from .given_masks import as_mask
from .grid import Box, Grid, bounding_box
from .identity import DifferentPatients
from .morphology import surface
from .resampling import nonzero, resample_image, resample_labels
from .segmentation import Segmentation
from .volume import Volume

# A structure whose volume changes by more than this share is too small or too thin for the grid.
_NOTABLE_CHANGE = 0.02
_TOLERATED_CHANGE = 0.01
# To keep a volume, no voxel joins that is less full than this, and none leaves that is less empty.
_LEAST_MISFIT = 0.2


def trimmed(mask: Volume) -> Volume:
    """The mask as booleans, cropped to what it holds. Refuses an empty one."""
    near = filled_part(mask) if mask.array.dtype == np.uint8 else None
    # Only with other values than 0 and 1 does it take the whole grid to tell a mask from an image.
    if (part := filled_part(as_mask(near if near and near.array.max() == 1 else mask))) is None:
        raise InputError(f"{mask}: the mask is empty.")
    return part


def filled_part(labels: Volume) -> Volume | None:
    """A view of the box around what is not 0, if anything. The rest of the grid is read only once."""
    planes = np.flatnonzero(labels.array.any(axis=(1, 2)))
    if not len(planes):
        return None
    slab = labels.crop(np.s_[planes[0] : planes[-1] + 1, :, :])
    return slab.crop(bounding_box(slab.array))


def lone_voxels(mask: np.ndarray) -> np.ndarray:
    """Those that share a face with no other."""
    lone = mask.copy()
    for axis in range(3):
        kept, beside = lone.swapaxes(0, axis), ~mask.swapaxes(0, axis)
        kept[1:] &= beside[:-1]
        kept[:-1] &= beside[1:]
    return lone


def check_no_failed_click(mask: Volume) -> None:
    """Only `detect` can say that a lone voxel is a mistake. Anyone else's is a point to grow from."""
    if mask.identity.lone_seeds and lone_voxels(trimmed(mask).array).any():
        raise InputError(
            f"{mask} holds the single voxel of a click where detect found no lesion, and a margin would make "
            "a ball of it. Outline it again, with a box or without that click."
        )


def regridded(mask: Volume, grid: Grid) -> Volume:
    """The mask on a grid that shares its voxels, in that grid's own order and extent."""
    return replace(mask, array=np.ascontiguousarray(resample_labels(mask, grid)), grid=grid)


def check_one_frame(first: Volume | Segmentation, second: Volume | Segmentation, same_patient: bool) -> None:
    """Refuse coordinates that DICOM says are unrelated, unless one was resampled to the other's grid."""
    if first.identity.is_other_frame(second.identity) and not (
        same_patient or first.grid.same_as(second.grid)
    ):
        raise DifferentPatients(
            f"{first} and {second} lie in different DICOM frames of reference. Register their images and "
            "apply the transform. If they are aligned already, say so with --same-patient, or "
            '"Same patient" in Slicer.'
        )


def is_drawn_on(drawing: Volume | Segmentation, image: Volume, rather_than: Volume) -> bool:
    """By the frames of reference or, if those do not tell, by the voxels. In doubt, False."""
    frames = image.identity.frame, rather_than.identity.frame
    if image.identity.is_other_frame(rather_than.identity) and drawing.identity.frame in frames:
        return drawing.identity.frame == frames[0]
    shares = drawing.grid.shares_voxels_with
    return shares(image.grid) and not shares(rather_than.grid)


def place_structure(mask: Volume, grid: Grid, onto: str) -> tuple[Box, np.ndarray, list[str]]:
    """A box of `grid`, the mask in that box, and warnings. `onto` names the grid in messages.

    Voxels are taken from the nearest neighbour, but the volume is kept, and so is an island between slices.
    """
    mask = trimmed(mask)
    box = grid.box_around(mask.grid)
    if box is not None:
        target = grid.crop(box)
        if target.canonical().same_as(mask.grid.canonical()):
            return box, resample_labels(mask, target), []
        placed, share_outside = _resample_structure(mask, target)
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
    box = mask.grid.box_around(grid, extra=1)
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


def nearest_border_points(mask: Volume, points: np.ndarray, around: Grid) -> np.ndarray:
    """Where the mask's own voxels come nearest to RAS `points` `(n, 3)`, which lie outside it in `around`."""
    near = mask.crop(cast(Box, mask.grid.box_around(around, extra=1)))
    border = np.argwhere(surface(nonzero(near.array), range(3)))
    voxels = border[nearest(points, near.grid.to_ras(border))[1]]
    # A voxel counts as a ball, since the corners of an oblique staircase stick out of the true surface.
    outwards = near.grid.to_index(points) - voxels
    return near.grid.to_ras(
        voxels + outwards / np.linalg.norm(2 * outwards, axis=1, keepdims=True).clip(min=1)
    )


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


def _resample_structure(mask: Volume, grid: Grid) -> tuple[np.ndarray, float]:
    """The mask on `grid`, and the share of it that lies beyond."""
    from scipy import ndimage

    # In canonical order a centre halfway between two voxels goes the same way whatever the file's order.
    source = mask.grid.canonical()
    mask = Volume(resample_labels(mask, source), source)
    islands, count = ndimage.label(mask.array, np.ones((3, 3, 3)))
    labels = resample_labels(Volume(islands, source), grid)
    placed = labels > 0
    total = np.count_nonzero(mask.array)
    beyond = total - sum(len(voxels) for voxels, _ in _landings(islands, source, grid))
    if not beyond:
        _restore_volume(placed, mask, grid, total * source.voxel_ml / grid.voxel_ml)
    missed = np.bincount(labels[placed], minlength=count + 1) == 0
    if missed[1:].any():
        for voxels, numbers in _landings(islands, source, grid):
            placed[tuple(voxels[missed[numbers]].T)] = True
    return placed, beyond / total


def _landings(islands: np.ndarray, source: Grid, grid: Grid) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Plane by plane, the voxels of `grid` that the islands' voxels fall in, and the islands' numbers."""
    for number, plane in enumerate(islands):
        rows, columns = np.nonzero(plane)
        points = source.to_ras(np.column_stack([np.full_like(rows, number), rows, columns]))
        voxels, inside = _nearest_voxels(grid.to_index(points), grid)
        yield voxels, plane[rows, columns][inside]


def _restore_volume(placed: np.ndarray, mask: Volume, grid: Grid, wanted_voxels: float) -> None:
    """Add the fullest voxels, or drop the emptiest, where thick slices have sampled a small mask badly."""
    excess = np.count_nonzero(placed) - wanted_voxels
    if abs(excess) <= _TOLERATED_CHANGE * wanted_voxels:
        return
    fullness = _fullness(mask, grid)
    misfit = np.where(placed, 1 - fullness, 0) if excess > 0 else np.where(placed, 0, fullness)
    # Voxels that are equally full change together, or the outline would become lopsided.
    levels, counts = np.unique(misfit[misfit > _LEAST_MISFIT], return_counts=True)
    changes = np.append(np.cumsum(counts[::-1])[::-1], 0)
    placed ^= misfit >= np.append(levels, np.inf)[np.abs(changes - abs(excess)).argmin()]


def _fullness(mask: Volume, grid: Grid) -> np.ndarray:
    """The share of each voxel of `grid` that the mask fills."""
    padded = mask.grid.subgrid(-1, 1, np.add(mask.grid.shape, 2))
    soft = Volume(np.pad(mask.array, 1).astype(np.float32), padded)
    offsets = _points_in_voxel(grid.index_map_to(padded)[:3, :3])
    total = np.zeros(grid.shape, np.float32)
    for offset in offsets:
        shifted = padded.subgrid(-offset, 1, padded.shape)
        total += np.nan_to_num(resample_image(replace(soft, grid=shifted), grid))
    return np.round(total / len(offsets), 3)
