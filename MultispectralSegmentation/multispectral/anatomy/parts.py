"""The second look at a head: the log-odds of its parts, on cells of about 2 mm around the brain."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.errors import InputError
from ..base.progress import Progress, silent
from ..base.threads import map_threads, one_blas_thread
from ..image.cells import Cells
from ..image.grid import Grid
from ..image.resampling import resample_image
from ..image.volume import Volume
from ..networks.unet import shipped
from . import inputs
from .head import Anatomy
from .pose import Pose, cells_around, find_pose, on_cells, turned

_MOST_IMAGES = 2
_ROOM_MM = 12
# A head that is tilted further is set upright, which costs a little sharpness.
_MOST_TILT_DEGREES = 25
# Cells may differ from their size by this share, to be a whole number of voxels.
_LEEWAY = 0.12
# How well an image shows the parts, beside a T1 of thin slices.
_CLARITY = {"t1": 1.0, "t1c": 0.95, "t2": 0.8, "flair": 0.8, None: 0.6, "ct": 0.3}
_LEAST_CLARITY = 0.2
# The log-odds of a part where no image has seen it.
_ABSENT = -8.0


class NoHead(InputError):
    """None of the images shows a head."""


@one_blas_thread()
def anatomy_of(images: Sequence[Volume], progress: Progress = silent) -> Anatomy:
    """On the first image's grid, from the two of these aligned images that show the head best."""
    progress(0, "Finding the head")
    poses = [pose for pose in map_threads(find_pose, images, checkpoint) if pose]
    if not poses:
        raise NoHead(
            f"No head was found in {' or '.join(map(str, images))}. The anatomy needs a volume with a good "
            "part of a human brain, whose geometry has the right spacing and says which way is up."
        )
    fullest = max(pose.seen_ml for pose in poses)
    poses.sort(key=lambda pose: (pose.seen_ml < 0.85 * fullest, -_clarity(pose), -round(pose.misfit_mm, 1)))
    poses = poses[:_MOST_IMAGES]
    progress(0.2, "Finding the parts of the head")
    cells = _cells(images[0].grid.canonical(), poses)
    total, weight = np.zeros((len(inputs.PART_OUTPUTS), *cells.grid.shape), np.float32), np.float32(0)
    for pose in poses:
        odds = _look(pose, cells)
        seen = np.isfinite(odds[0])
        odds *= _clarity(pose)
        np.add(total, odds, out=total, where=seen)
        weight = weight + seen * np.float32(_clarity(pose))
    progress(0.9, "Finding the parts of the head")
    np.divide(total, weight, out=total, where=weight > 0)
    total[:, weight == 0] = _ABSENT
    return Anatomy(
        images[0].grid, cells, dict(zip(inputs.PART_OUTPUTS, total, strict=True)), images[0].identity
    )


def _clarity(pose: Pose) -> float:
    thickness = max(float(pose.image.grid.spacing.max()), inputs.PART_CELL_MM)
    return _CLARITY.get(pose.image.role, _LEAST_CLARITY) * inputs.PART_CELL_MM / thickness


def _cells(grid: Grid, poses: Sequence[Pose]) -> Cells:
    """Over `grid`, around the brain, and scaled with the head."""
    indices = grid.to_index(np.concatenate([pose.brain_points for pose in poses]))
    steps = (inputs.PART_CELL_MM * poses[0].size / grid.spacing).round(2)
    steps = np.where(np.abs(steps.round() / steps - 1) < _LEEWAY, steps.round(), steps)
    return cells_around(grid, indices, _ROOM_MM * poses[0].size / grid.spacing, steps)


def _look(pose: Pose, wanted: Cells) -> np.ndarray:
    """`(PART_OUTPUTS, k, j, i)` on the `wanted` cells, and NaN where this image has no data."""
    grid = pose.image.grid.canonical()
    cells = wanted if grid.same_as(wanted.voxels) else _cells(grid, [pose])
    values, grid = on_cells(pose.image, cells), cells.grid
    if pose.tilt_degrees(grid) > _MOST_TILT_DEGREES:
        grid = pose.upright_grid(inputs.PART_CELL_MM, _ROOM_MM)
        values = turned(Volume(values, cells.grid), grid)
    brain = turned(
        Volume(pose.brain.array.astype(np.float32), pose.brain.grid), grid.crop(np.s_[::3, ::3, ::3])
    )
    maps = inputs.part_maps(values, values[::3, ::3, ::3][brain > 0.5], pose.dark, pose.places(grid))
    odds = np.ascontiguousarray(np.moveaxis(shipped("head-parts")(maps[None])[0], -1, 0))
    odds[:, np.isnan(values)] = np.nan
    if grid is wanted.grid:
        return odds
    return np.array([resample_image(Volume(one, grid), wanted.grid) for one in odds])
