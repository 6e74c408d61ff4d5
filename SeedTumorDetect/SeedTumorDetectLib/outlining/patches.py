"""Small label volumes on a grid that goes on without end, so that work follows a lesion's size."""

from collections.abc import Iterable

import numpy as np

from multispectral.image.grid import SAME_PLACE_VOXELS, Grid
from multispectral.image.resampling import resample_labels
from multispectral.image.volume import Volume


def gridAround(lattice: Grid, volumes: Iterable[Volume | Grid | None]) -> Grid:
    """The box of the lattice's voxels, within its shape or beyond, that holds them all."""
    grids = [item.grid if isinstance(item, Volume) else item for item in volumes if item is not None]
    indices = lattice.to_index(np.concatenate([grid.corners(0.5) for grid in grids])) + 0.5
    start = np.floor(indices.min(axis=0) + SAME_PLACE_VOXELS)
    return lattice.subgrid(start, 1, np.maximum(np.ceil(indices.max(axis=0) - SAME_PLACE_VOXELS) - start, 1))


def labelsOn(grid: Grid, labels: Volume | None) -> np.ndarray:
    """An array that the caller may change."""
    return (
        np.zeros(grid.shape, np.uint8) if labels is None else resample_labels(labels, grid).astype(np.uint8)
    )


def laidOver(under: Volume | None, over: Volume, lattice: Grid) -> Volume:
    grid = gridAround(lattice, (under, over))
    top = labelsOn(grid, over)
    return Volume(np.where(top > 0, top, labelsOn(grid, under)), grid)


def fromVoxels(indices: np.ndarray, label: int, lattice: Grid) -> Volume:
    start = indices.min(axis=0)
    array = np.zeros(indices.max(axis=0) - start + 1, np.uint8)
    array[tuple((indices - start).T)] = label
    return Volume(array, lattice.subgrid(start, 1, array.shape))
