"""Whether an image shows a head, and how that lies: a first look at the whole image, on wide cells."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..image.cells import Cells
from ..image.grid import Grid
from ..image.masks import with_dark_padding
from ..image.morphology import largest_piece
from ..image.offset import added_offset
from ..image.resampling import resample_image
from ..image.samples import interpolated
from ..image.volume import Volume
from ..networks.unet import SIDE_MULTIPLE, shipped
from . import inputs

# No scan of a person is longer, and less than the least shows too little of a head.
_LONGEST_MM, _THINNEST_MM = 2500, 14
_MOST_CELLS = 6_000_000
_LEAST_SIDE = 24
_LEAST_BRAIN_ML = 100
_ROOM_MM = 24
# From a newborn's to a very large head, or to one whose spacing is only nominal.
_SIZES = (0.6, 1.45)
# In a head the cells' places fit one turn and scale to a few millimetres. Elsewhere they are guesses.
_MOST_MISFIT_MM = 9.0
_LEAST_AGREEMENT = 0.7
# The network underrates a tilt. From this many degrees on, it looks again along the head's own axes.
_NOTABLE_DEGREES = 7
_MOST_LOOKS = 5
# Nobody lies further askew in a scanner, so the geometry is wrong.
_MOST_DEGREES = 60
# Above its misfit, a head may face another way by these quarter turns. It does, if it then fits much better.
_DOUBTFUL_MM, _BETTER = {2: 4.5, 1: 6.0, 3: 6.0}, 0.8
# Less of a brain than this fits several ways, and its geometry is believed.
_WHOLE_ML = 1200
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

    @property
    def is_whole(self) -> bool:
        return self.seen_ml > _WHOLE_ML * self.size**3

    def tilt_degrees(self, grid: Grid) -> float:
        """The most by which one of the grid's axes departs from the head's."""
        cosines = np.diagonal(self._axes @ grid.index_to_ras[:3, :3] / grid.spacing)
        return float(np.degrees(np.arccos(cosines.min().clip(-1, 1))))

    def upright_grid(self, cell_mm: float, room_mm: float) -> Grid:
        """Cells along the head's own axes, around the brain. The millimetres are an average adult's."""
        matrix = np.eye(4)
        matrix[:3, :3] = self._axes.T * cell_mm * self.size
        grid = Grid.from_index_matrix((1, 1, 1), matrix)
        return cells_around(grid, grid.to_index(self.brain_points), room_mm / cell_mm, np.ones(3)).grid

    @property
    def brain_points(self) -> np.ndarray:
        return self.brain.grid.to_ras(np.argwhere(self.brain.array))

    @property
    def _axes(self) -> np.ndarray:
        return self.to_places[:, :3] * inputs.BRAIN_SPREAD_MM[:, None] * self.size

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
    ends = np.array([np.zeros(3), np.subtract(grid.shape, 1)])
    cells = cells_around(grid, ends, 0.5, inputs.POSE_CELL_MM / grid.spacing)
    if np.prod(cells.grid.shape) > _MOST_CELLS:
        return None
    image = replace(image, array=with_dark_padding(image.array))
    if offset := added_offset(image.array):
        image = replace(image, array=image.array - np.float32(offset))
    coarse = Volume(on_cells(image, cells), cells.grid)
    pose = _settled(image, coarse)
    if not (pose and _SIZES[0] < pose.size < _SIZES[1] and pose.misfit_mm < _MOST_MISFIT_MM):
        return None
    if pose.tilt_degrees(grid) > _MOST_DEGREES:
        return None
    for quarters, doubtful_mm in _DOUBTFUL_MM.items():
        if pose.misfit_mm > doubtful_mm:
            array = np.rot90(coarse.array, quarters, (1, 2))
            other = _settled(image, Volume(array, coarse.grid.subgrid(0, 1, array.shape)))
            if other and other.is_whole and other.misfit_mm < _BETTER * pose.misfit_mm:
                return None
    return pose


def _settled(image: Volume, cells: Volume) -> Pose | None:
    pose = _look(image, cells)
    for _ in range(_MOST_LOOKS - 1):
        if pose is None or pose.tilt_degrees(pose.brain.grid) < _NOTABLE_DEGREES:
            break
        upright = pose.upright_grid(inputs.POSE_CELL_MM, _ROOM_MM)
        pose = _look(image, Volume(turned(cells, upright), upright))
    return pose


def _look(image: Volume, cells: Volume) -> Pose | None:
    """None, unless what the network takes for brain has the shape that its pose foretells."""
    if not (seen := np.isfinite(cells.array)).any():
        return None
    outputs = shipped("head-pose")(inputs.pose_maps(cells.array)[None])[0]
    brain = largest_piece((outputs[..., 0] > 0) & seen)
    if np.count_nonzero(brain) * cells.grid.voxel_ml < _LEAST_BRAIN_ML:
        return None
    to_places, size, misfit = _fit(cells.grid.to_ras(np.argwhere(brain)), outputs[brain][:, 1:])
    pose = Pose(image, to_places, size, Volume(brain, cells.grid), inputs.dark_level(cells.array), misfit)
    expected = (np.linalg.norm(pose.places(cells.grid), axis=-1) < _BRAIN_RADIUS) & seen
    agreement = 2 * np.count_nonzero(expected & brain) / (expected.sum() + brain.sum())
    return pose if agreement > _LEAST_AGREEMENT else None


def turned(cells: Volume, grid: Grid) -> np.ndarray:
    """As `resample_image` gives it, which for so few cells would spend most of its time loading ITK."""
    seen, matrix = np.isfinite(cells.array), grid.index_map_to(cells.grid).astype(np.float32)
    # One more for the zeros that are padded around the cells.
    indices = np.tensordot(matrix[:3, :3], np.indices(grid.shape, np.float32), 1)
    indices += matrix[:3, 3, None, None, None] + 1
    sums, cover = (
        interpolated(np.pad(array, 1), indices.copy())[0] for array in (np.where(seen, cells.array, 0), seen)
    )
    return sums / np.where(cover > 0.5, cover, np.nan)


def cells_around(grid: Grid, indices: np.ndarray, room: np.ndarray | float, steps: np.ndarray) -> Cells:
    """Cells of `steps` voxels, in a shape that the networks take, over `indices` `(n, 3)` and `room` more."""
    low, high = (indices.min(axis=0) - room).round(2), (indices.max(axis=0) + room).round(2)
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
