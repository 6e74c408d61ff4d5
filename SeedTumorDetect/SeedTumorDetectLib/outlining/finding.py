"""The core's detector, asked with the marks, and its answer held to the paint. It runs on a job's thread."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from multispectral.base.errors import InputError
from multispectral.base.progress import Progress, part
from multispectral.image.grid import Grid
from multispectral.image.placement import filled_part
from multispectral.image.segmentation import Segment
from multispectral.image.volume import Volume
from multispectral.settings.detect import DetectSettings

from .gestures import oppositeCorners
from .marks import INSIDE, KEPT, OUTSIDE, PART, Marks, isRemoved
from .patches import gridAround, labelsOn, laidOver

if TYPE_CHECKING:
    from multispectral.workflows.detect import LesionDetector


class Found(NamedTuple):
    """In `labels`, n is the nth of `segments`. They are None if no lesion stands out."""

    labels: Volume | None
    segments: list[Segment]
    warnings: list[str]
    maps: Mapping[str, Volume]
    roles: Sequence[str | None]


class NothingMarked(InputError):
    """No mark says where a lesion is."""


def find(
    detector: "LesionDetector", settings: DetectSettings, marks: Marks, image: Grid, progress: Progress
) -> Found:
    """What the marks give on the grid of the first `image`, before `heldToPaint`."""
    questions = list(_questions(settings, marks, image))
    labels, warnings = None, []
    for number, (asked, strokes) in enumerate(questions):
        step = part(progress, number / len(questions), (number + 1) / len(questions))
        detection = detector.detect(asked, step, marks=strokes)
        warnings += detection.warnings
        if own := detection.found and filled_part(detection.segmentation.labels):
            labels = laidOver(labels, own, image)
    return Found(
        labels,
        list(detection.segmentation.segments),
        list(dict.fromkeys(warnings)),
        detection.maps,
        detection.roles,
    )


def heldToPaint(found: Found, painted: Volume | None, lattice: Grid) -> Volume:
    """The labels on the lattice, where every painted voxel is on its side, however fine the brush."""
    grid = gridAround(lattice, (found.labels, painted))
    labels, paint = labelsOn(grid, found.labels), labelsOn(grid, painted)
    labels[(paint > 0) & (labels == 0)] = 1
    if len(found.segments) > 1:
        labels[paint > PART] = paint[paint > PART] - PART
    labels[isRemoved(paint)] = 0
    return Volume(labels, grid)


def standsOut(found: Found, point: list[float], image: Grid) -> bool:
    """Where no lesion stands out, the core marks the clicked voxel alone."""
    around = image.subgrid(np.rint(image.to_index(point)) - 1, 1, (3, 3, 3))
    return int(np.count_nonzero(labelsOn(around, found.labels))) > 1


def _questions(
    settings: DetectSettings, marks: Marks, image: Grid
) -> Iterator[tuple[DetectSettings, Volume | None]]:
    """The core takes one box, so each box is asked about by itself, with the marks that are nearest to it."""
    boxes, seeds, exclusions = marks.boxes, marks.clicks(True), marks.clicks(False)
    strokes = None if settings.method == "fcm-regions" else _strokes(marks, image, bool(boxes or seeds))
    if not (boxes or seeds or (strokes and (strokes.array == INSIDE).any())):
        raise NothingMarked
    if len(boxes) < 2:
        corners = oppositeCorners(boxes[0], image) if boxes else ()
        yield replace(settings, seeds=seeds, exclusions=exclusions, box=corners), strokes
        return

    def nearestTo(number: int, points: np.ndarray) -> np.ndarray:
        return np.argmin([np.linalg.norm(points - box.centre, axis=-1) for box in boxes], axis=0) == number

    for number, box in enumerate(boxes):
        inside, outside = (
            [p for p in side if nearestTo(number, np.array(p))] for side in (seeds, exclusions)
        )
        own = strokes and _only(strokes, partial(nearestTo, number))
        yield replace(settings, seeds=inside, exclusions=outside, box=oppositeCorners(box, image)), own


def _strokes(marks: Marks, image: Grid, pointedAt: bool) -> Volume | None:
    """The strokes within the image, and what other tools painted if nothing else says where the lesion is."""
    if marks.painted is None:
        return None
    paint = marks.painted.array
    values = paint * (paint <= OUTSIDE)
    if not (pointedAt or (values == INSIDE).any()):
        values[paint >= KEPT] = INSIDE

    def inImage(points: np.ndarray) -> np.ndarray:
        voxels = np.rint(image.to_index(points))
        return ((voxels >= 0) & (voxels < image.shape)).all(axis=1)

    return _only(Volume(values, marks.painted.grid, "The strokes"), inImage)


def _only(strokes: Volume, wanted: Callable[[np.ndarray], np.ndarray]) -> Volume | None:
    voxels, array = np.argwhere(strokes.array), strokes.array.copy()
    array[tuple(voxels[~wanted(strokes.grid.to_ras(voxels))].T)] = 0
    return filled_part(replace(strokes, array=array))
