"""The plain PET threshold: what is joined to a lesion's hottest voxel and reaches a share of it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.errors import InputError
from ..base.progress import Progress
from ..image.distance import nearest_distances
from ..image.grid import Box, bounding_box, first_corner, on_array
from ..image.masks import unmeasured
from ..image.morphology import joined_to
from .images import LesionImages
from .marks import AnyMark, DraggedBox, Mark
from .outline import Outline
from .tracer import Trace, Tracer
from .window import Window

# A hot spot is at least this many times as bright as what lies around it.
_HOT = 1.5


def trace_hot_regions(
    trace: Trace, tracer: Tracer, marks: Sequence[AnyMark], window: Window, percent: float, progress: Progress
) -> None:
    """Fill an empty `trace`. The network says where the lesion is, so no hot organ sets the maximum."""
    clicks = [mark for mark in marks if isinstance(mark, Mark)]
    for mark in marks:
        if isinstance(mark, DraggedBox) or (mark.inside and trace.defies(mark)):
            outline = tracer.outline(mark, False, progress)
            wide = outline.last.view.widest
            box, region = _hot_region(outline, clicks, window, percent)
            # A threshold under the background floods it, which is the user's choice only at a hot spot.
            if wide.holds(np.argwhere(region) + first_corner(box)) or _is_hot(outline):
                trace.outlines.append(outline)
                trace.set(box, region)
            elif isinstance(mark, Mark):
                trace.lone.append(mark)
    tracer.forget_all_but(len(trace.outlines))


def _is_hot(outline: Outline) -> bool:
    if isinstance(outline.first, DraggedBox):
        return True
    last = outline.last
    own, around = (view.values[_channel(view.images)] for view in (last.view, last.view.widest))
    return outline.stands_out and bool(np.nanmax(own[last.mask]) > _HOT * np.nanmedian(around))


def _channel(images: LesionImages) -> int:
    return images.roles.index("pet") if "pet" in images.roles else 0


def _hot_region(
    outline: Outline, marks: Sequence[Mark], window: Window, percent: float
) -> tuple[Box, np.ndarray]:
    images, first = outline.last.view.images, outline.first
    image = images.volumes[_channel(images)]
    outside = np.concatenate([np.zeros((0, 3), int), *(mark.voxels for mark in marks if not mark.inside)])

    def values_in(box: Box) -> np.ndarray:
        values = images.voxels(image, box).astype(float)
        allowed = window.holds(images.grid.crop(box)) & ~unmeasured(values)
        return np.where(
            allowed & (first.allows(box) if isinstance(first, DraggedBox) else True), values, -np.inf
        )

    box, lesion = outline.with_first_mark()
    values = np.where(lesion, values_in(box), -np.inf)
    values[tuple(_within(outside, box).T)] = -np.inf
    if not (peak := values.max()) > 0:
        raise InputError(
            f"{image} has no positive value at the mark, so a share of its maximum means nothing."
        )
    hottest = np.argwhere(values == peak)[:1] + first_corner(box)
    while True:
        region = joined_to(values_in(box) >= peak * percent / 100, hottest - first_corner(box))
        if (wider := _widened(box, bounding_box(region), images.grid.shape)) == box:
            break
        box = wider
    excluded = _within(outside, box)
    if len(excluded := excluded[region[tuple(excluded.T)]]):
        # What lies nearer to an outside mark than to the hottest voxel or an inside mark goes with it.
        kept = _within(np.concatenate([hottest, *(mark.voxels for mark in marks if mark.inside)]), box)
        inner, outer = (
            nearest_distances(np.argwhere(region) * images.spacing, side * images.spacing)
            for side in (kept, excluded)
        )
        region[region] = inner < outer
        region = joined_to(region, kept)
    return box, region


def _within(voxels: np.ndarray, box: Box) -> np.ndarray:
    """Those in the box, as its own indices."""
    return on_array(voxels - first_corner(box), [cut.stop - cut.start for cut in box])


def _widened(box: Box, filled: Box, shape: Sequence[int]) -> Box:
    """Twice as long at each side that the region touches."""
    cuts = []
    for cut, used, side in zip(box, filled, shape, strict=True):
        length = cut.stop - cut.start
        start, stop = cut.start - length * (used.start == 0), cut.stop + length * (used.stop == length)
        cuts.append(slice(max(start, 0), min(stop, side)))
    return tuple(cuts)
