"""The default method: the first mark finds the lesion, and the others add lesions or correct it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..base.progress import Progress, part
from ..image.grid import Box, enclosing, first_corner, on_array
from ..image.morphology import dilate, joined_to, pieces_touching
from .images import LesionImages
from .looks import find
from .marks import AnyMark, DraggedBox, Mark
from .outline import Outline

_KEPT_OUTLINES = 8
# A labelmap can hold any number of specks. Beyond this many, the smaller ones change only themselves.
_MOST_STROKES = 24
# What a further mark finds is another lesion, if no more than this share of it is outlined already.
_MOST_SHARED = 0.3


@dataclass
class Trace:
    """`lesion` is on the working grid, and empty beyond `boxes`. At `lone` seeds no lesion stands out."""

    lesion: np.ndarray
    boxes: list[Box] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    lone: list[Mark] = field(default_factory=list)

    @property
    def box(self) -> Box:
        return enclosing(self.boxes)

    def set(self, box: Box, voxels: np.ndarray, inside: bool = True) -> None:
        self.lesion[box][voxels] = inside
        self.boxes.append(box)

    def obey(self, mark: Mark) -> None:
        self.lesion[tuple(mark.voxels.T)] = mark.inside
        if mark.inside:
            self.boxes.append(mark.box)

    def defies(self, mark: Mark) -> bool:
        return bool((self.lesion[tuple(mark.voxels.T)] != mark.inside).any())


class Tracer:
    """Results depend on the marks alone. Work is kept only so that the next mark is answered sooner."""

    def __init__(self, images: LesionImages) -> None:
        self._images = images
        self._outlines: dict[tuple, Outline] = {}

    def trace(self, trace: Trace, marks: Sequence[AnyMark], core: bool, progress: Progress) -> None:
        """Fill an empty `trace`. The first mark is an inside one. The others' order is of no account."""
        first, *rest = marks
        further = [mark for mark in rest if isinstance(mark, Mark)]
        further = sorted(further, key=lambda mark: (mark.painted, -len(mark.voxels), mark.key))
        outline = self.outline(first, core, part(progress, 0, 0.6))
        if not outline.stands_out and isinstance(first, Mark):
            if not further:
                trace.lone.append(first)
                return
            # Whoever marks twice has seen a lesion: the one at another mark, or else a faint one here.
            others = (
                self.outline(mark, core, part(progress, 0.6, 0.6))
                for mark in _foremost(further)
                if mark.inside
            )
            outline = next((other for other in others if other.stands_out), outline)
            further = [mark for mark in (first, *further) if mark != outline.first]
        self._add(trace, outline)
        further = _foremost(sorted(further, key=lambda mark: not trace.defies(mark)))
        for mark in further:
            if mark.inside and trace.defies(mark):
                self._add_if_apart(trace, mark, core, part(progress, 0.6, 0.6))
        self._correct(trace, [mark for mark in further if mark not in trace.lone], part(progress, 0.6, 1))
        self.forget_all_but(len(further))
        for outline in trace.outlines:
            outline.keep_only(further)

    def outline(self, mark: AnyMark, core: bool, progress: Progress) -> Outline:
        key = (core, *mark.key)
        outline = self._outlines.pop(key, None) or Outline(mark, find(self._images, mark, core, progress))
        self._outlines[key] = outline
        return outline

    def forget_all_but(self, in_use: int) -> None:
        """Keep the latest outlines, and a few more for Undo."""
        self._outlines = dict(list(self._outlines.items())[-_KEPT_OUTLINES - in_use :])

    def _add(self, trace: Trace, outline: Outline) -> None:
        box, voxels = outline.voxels
        if isinstance(first := outline.first, DraggedBox) and first.binding:
            voxels = voxels & first.allows(box)
        trace.set(box, voxels)
        trace.outlines.append(outline)

    def _add_if_apart(self, trace: Trace, mark: Mark, core: bool, progress: Progress) -> None:
        nearest = _nearest(trace.outlines, mark)
        if nearest.takes(mark):
            return
        own = self.outline(mark, core, progress)
        box, voxels = own.voxels
        if own.stands_out and np.count_nonzero(trace.lesion[box] & voxels) <= _MOST_SHARED * np.count_nonzero(
            voxels
        ):
            self._add(trace, own)
        elif not own.stands_out and not nearest.is_near(mark):
            trace.lone.append(mark)

    def _correct(self, trace: Trace, further: Sequence[Mark], progress: Progress) -> None:
        """All marks first correct the same outline, so none moves the changes made far from it."""
        firsts = [outline.first for outline in trace.outlines]
        marks = [mark for mark in dict.fromkeys([*firsts, *further]) if isinstance(mark, Mark)]
        removed = []
        # The second round is for marks that were made against another mark's change.
        for _ in range(2):
            changes: list[tuple[Box, np.ndarray, bool]] = []
            for mark in (mark for mark in further if mark not in firsts and trace.defies(mark)):
                progress(len(changes) / len(further), "Correcting the outline")
                opposed = [other for other in marks if other.inside != mark.inside]
                changes.append(
                    (*_nearest(trace.outlines, mark).change(trace.lesion, mark, opposed), mark.inside)
                )
            for box, voxels, inside in sorted(changes, key=lambda change: not change[2]):
                trace.set(box, voxels, inside)
            removed += [(box, voxels) for box, voxels, inside in changes if not inside]
        if removed:
            _drop_cut_off(trace, removed, [mark.voxels for mark in marks if mark.inside])


def _foremost(marks: Sequence[Mark]) -> list[Mark]:
    strokes = [mark for mark in marks if mark.painted]
    return [*(mark for mark in marks if not mark.painted), *strokes[:_MOST_STROKES]]


def _nearest(outlines: Sequence[Outline], mark: Mark) -> Outline:
    return min(outlines, key=lambda outline: outline.gap(mark))


def _drop_cut_off(
    trace: Trace, removed: Sequence[tuple[Box, np.ndarray]], seeds: Sequence[np.ndarray]
) -> None:
    """A leak goes with its neck, unless it is the greater part: then the seed may be what was cut off."""
    box = trace.box
    corner = first_corner(box)
    lesion, wounds = trace.lesion[box], np.zeros(trace.lesion[box].shape, bool)
    for own, voxels in removed:
        wounds[tuple(slice(cut.start - by, cut.stop - by) for cut, by in zip(own, corner, strict=True))] |= (
            voxels
        )
    anchors = np.concatenate([*seeds, *(outline.last.surest for outline in trace.outlines)]) - corner
    kept = joined_to(lesion, on_array(anchors, lesion.shape))
    cut_off = pieces_touching(lesion & ~kept, dilate(wounds))
    if np.count_nonzero(cut_off) < np.count_nonzero(kept):
        lesion &= ~cut_off
