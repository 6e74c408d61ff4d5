"""From what the user gave to marks, with a refusal of whatever cannot be meant."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.errors import InputError
from ..image.grid import Grid
from ..image.volume import Volume
from ..settings.detect import DetectSettings
from .images import LesionImages
from .marks import AnyMark, DraggedBox, Mark, box_around, painted_marks


def checked_marks(images: LesionImages, settings: DetectSettings, painted: Volume | None) -> list[AnyMark]:
    """The first is the one that finds the lesion: the box, the first seed or the largest inside stroke."""
    _check_method(images, settings, painted)
    seeds = [_click(images, point, "seed") for point in settings.seeds]
    exclusions = [_click(images, point, "exclusion") for point in settings.exclusions]
    for point, seed in zip(settings.seeds, seeds, strict=True):
        if any(np.array_equal(seed.voxels, exclusion.voxels) for exclusion in exclusions):
            raise InputError(
                f"The seed {point_text(point)} and an exclusion lie in the same voxel. Remove one."
            )
        for image in images.lacking(seed.box, np.ones((1, 1, 1), bool)):
            raise InputError(f"The seed {point_text(point)} lies where {image} has no data.")
        if images.in_air(seed.box):
            raise InputError(f"The seed {point_text(point)} lies in air in {images.volumes[0]}.")
    strokes = [] if painted is None else painted_marks(painted, images.grid)
    boxes = [_box(images, np.array(settings.box))] if settings.box else []
    if not (boxes or seeds or any(stroke.inside for stroke in strokes)):
        raise InputError(
            "Give a seed: a point inside the lesion. A box around it or marks of 1 in it serve too."
        )
    return [*boxes, *dict.fromkeys([*seeds, *strokes, *exclusions])]


def point_text(point: Sequence[float] | np.ndarray) -> str:
    return "({:.6g}, {:.6g}, {:.6g})".format(*(round(float(value), 1) + 0.0 for value in point))


def _check_method(images: LesionImages, settings: DetectSettings, painted: Volume | None) -> None:
    if settings.method == "fcm-regions":
        if settings.box or painted is not None or settings.target == "parts":
            raise InputError("fcm-regions takes seeds and exclusions, but no box, marks or parts.")
    elif settings.target == "parts":
        if settings.percent_of_max is not None:
            raise InputError("A percentage of the maximum gives one outline, and no parts.")
        if not {"t1c", "ct", None} & set(images.roles):
            raise InputError("Parts need an image with contrast agent, such as a T1c, to show what enhances.")


def _click(images: LesionImages, point: Sequence[float], kind: str) -> Mark:
    grid = images.grid
    # Clipped, so that absurd coordinates do not overflow, and rounded twice, so that rounding errors in a
    # transform do not choose between two voxels.
    own = images.volumes[0].grid
    voxel = np.rint(own.to_index(point).clip(-1, own.shape).round(3))
    if (voxel < 0).any() or (voxel >= own.shape).any():
        raise InputError(f"The {kind} {point_text(point)} lies outside {images.volumes[0]}. {_extent(grid)}")
    return Mark(np.rint(grid.to_index(own.to_ras([voxel]))).astype(int), kind == "seed")


def _box(images: LesionImages, corners: np.ndarray) -> DraggedBox:
    """A drag may run past the image's edge, as long as its middle lies in the image."""
    grid = images.grid
    indices, sides = grid.to_index(corners), np.array(grid.shape)
    middle = indices.mean(axis=0)
    if (np.abs(indices) > 10 * sides.max()).any() or (middle < -0.5).any() or (middle > sides - 0.5).any():
        raise InputError(f"The box lies outside {images.volumes[0]}. {_extent(grid)}")
    readings = (np.abs(indices[1] - indices[0]) * grid.spacing, np.abs(corners[1] - corners[0]))
    if max(np.sort(lengths)[1] for lengths in readings) < 0.5 * grid.spacing.min():
        raise InputError("The box is a line or a point. Give two opposite corners of a rectangle.")
    for image in images.lacking(box_around(middle[None], grid), np.ones((1, 1, 1), bool)):
        raise InputError(f"The middle of the box lies where {image} has no data.")
    return DraggedBox.from_corners(corners, grid)


def _extent(grid: Grid) -> str:
    first, last = point_text(grid.corners().min(axis=0)), point_text(grid.corners().max(axis=0))
    return f"Points are RAS millimetres, and the image spans {first} to {last}."
