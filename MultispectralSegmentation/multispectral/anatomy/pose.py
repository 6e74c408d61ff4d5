"""Whether an image shows a head, and how that lies: a first look at the whole image, on wide cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..image.cells import Cells
from ..image.grid import Grid
from ..image.morphology import largest_piece
from ..image.resampling import resample_image
from ..image.volume import Volume
from ..networks.unet import SIDE_MULTIPLE, shipped
from . import inputs

# No scan of a person is longer, and less than the least shows too little of a head.
_LONGEST_MM, _THINNEST_MM = 2500, 14
_MOST_CELLS = 6_000_000
_LEAST_SIDE = 24
_LEAST_BRAIN_ML = 100
# From a newborn's to a very large head, or to one whose spacing is only nominal.
_SIZES = (0.6, 1.45)
# In a head the cells' places fit one turn and scale to a few millimetres. Elsewhere they are guesses.
_MOST_MISFIT_MM = 9.0
_LEAST_AGREEMENT = 0.7
# The ellipsoid of this radius, in places, has a brain's volume.
_BRAIN_RADIUS = 2.13


@dataclass(frozen=True, eq=False)
class Pose:
    """`to_places` is the 3x4 matrix from RAS to a place in the head, and `size` is 1 for an average adult.

    `brain` is a rough mask. `dark` is the image's value for air.
    """

    image: Volume
    to_places: np.ndarray
    size: float
    brain: Volume
    dark: float
    misfit_mm: float

    @property
    def seen_ml(self) -> float:
        return np.count_nonzero(self.brain.array) * self.brain.grid.voxel_ml

    def places(self, grid: Grid) -> np.ndarray:
        """`(k, j, i, 3)`."""
        matrix = (self.to_places @ grid.index_to_ras).astype(np.float32)
        k, j, i = (axis[..., None].astype(np.float32) for axis in np.indices(grid.shape, sparse=True))
        return (k * matrix[:, 0] + j * matrix[:, 1] + matrix[:, 3]) + i * matrix[:, 2]


def is_head(image: Volume) -> bool:
    """Whether the image shows a good part of a human brain, roughly the way up that its geometry says."""
    return find_pose(image) is not None


def find_pose(image: Volume) -> Pose | None:
    grid = image.grid.canonical()
    lengths = grid.spacing * grid.shape
    if min(grid.shape) < 3 or lengths.min() < _THINNEST_MM or lengths.max() > _LONGEST_MM:
        return None
    cells = cells_around(grid, -0.5, np.subtract(grid.shape, 0.5), inputs.POSE_CELL_MM / grid.spacing)
    if np.prod(cells.grid.shape) > _MOST_CELLS:
        return None
    values = on_cells(image, cells)
    if not (seen := np.isfinite(values)).any():
        return None
    outputs = shipped("head-pose")(inputs.pose_maps(values)[None])[0]
    brain = largest_piece((outputs[..., 0] > 0) & seen)
    if np.count_nonzero(brain) * cells.grid.voxel_ml < _LEAST_BRAIN_ML:
        return None
    to_places, size, misfit = _fit(cells.grid.to_ras(np.argwhere(brain)), outputs[brain][:, 1:])
    pose = Pose(image, to_places, size, Volume(brain, cells.grid), inputs.dark_level(values), misfit)
    expected = (np.linalg.norm(pose.places(cells.grid), axis=-1) < _BRAIN_RADIUS) & seen
    agreement = 2 * np.count_nonzero(expected & brain) / (expected.sum() + brain.sum())
    fits = _SIZES[0] < size < _SIZES[1] and misfit < _MOST_MISFIT_MM and agreement > _LEAST_AGREEMENT
    return pose if fits else None


def cells_around(grid: Grid, low: np.ndarray | float, high: np.ndarray, steps: np.ndarray) -> Cells:
    """Cells of `steps` voxels, in a shape that the networks take, over the indices from `low` to `high`."""
    counts = np.maximum(np.ceil((high - low) / steps - 1e-3), 1)
    shape = np.maximum(np.ceil(counts / SIDE_MULTIPLE) * SIDE_MULTIPLE, _LEAST_SIDE)
    # They start on a voxel's edge, so that cells of whole voxels blur nothing.
    start = np.round(low + 0.5 - (shape - counts) // 2 * steps + 1e-3) - 0.5
    return Cells(grid, grid.subgrid(start + steps / 2, steps, shape))


def on_cells(image: Volume, cells: Cells) -> np.ndarray:
    """NaN where the image has no data. The cells lie over its own voxels, in any order."""
    return cells.quick_means(resample_image(image, cells.voxels).__getitem__)


def _fit(points: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The turn, scale and shift from `points` to `places`: its matrix, the head's size and the misfit."""
    wanted = places * inputs.BRAIN_SPREAD_MM
    offsets, goals = points - points.mean(axis=0), wanted - wanted.mean(axis=0)
    left, _, right = np.linalg.svd(goals.T @ offsets)
    # Superior, posterior and left are the mirror image of RAS, and no other mirror may creep in.
    turn = left @ np.diag([1, 1, -np.linalg.det(left @ right)]) @ right
    matrix = turn * np.sum(goals * (offsets @ turn.T)) / np.square(offsets).sum()
    misfit = float(np.sqrt(np.square(goals - offsets @ matrix.T).sum(axis=1).mean()))
    to_mm = np.column_stack([matrix, wanted.mean(axis=0) - matrix @ points.mean(axis=0)])
    return to_mm / inputs.BRAIN_SPREAD_MM[:, None], 1 / max(float(np.linalg.norm(matrix[0])), 1e-6), misfit
