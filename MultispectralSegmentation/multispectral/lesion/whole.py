"""The whole lesion: which contrast shows it, how generously to draw it, and whether it stands out at all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..base.progress import Progress
from .contrast import Clues, Roles, clues_in_order
from .growth import grow
from .outline import Outline
from .patch import Patch
from .shapes import body_of, gap, roundness
from .sketch import Sketch, Sketcher
from .window import Window

_ROUNDS = 4
# An outline of less clarity may have leaked, and is tried again from these higher thresholds.
_CLEAR = 2.8
_STRICTER_SHARES = (0.5, 0.62, 0.75)
# Below this clarity, the next best contrast map gets its chance too.
_BEYOND_DOUBT = 4
_LEAST_HEIGHT = 1.4
# Height times clarity times roundness. Normal anatomy can have any one of them, but hardly all three.
_LEAST_SALIENCE = 2.3
# An outline that stops short of this share of the window may lack a halo of faint oedema.
_TOO_SMALL = 0.55
_LARGE_ENOUGH = 0.7
# The halo's thresholds, as multiples of the usual contrast, and the most by which it multiplies the volume.
_HALO_LEVELS = (1.8, 1.5, 1.3, 1.15, 1.0)
_HALO_GROWTH = 3
# There is no halo unless the tissue just outside is this bright, as a multiple of the usual contrast.
_HALO_SIGN = 0.8


def outline_whole(
    patch: Patch, roles: Roles, seed: np.ndarray, window: Window, progress: Progress
) -> Outline | None:
    """An outline that stands out, or else a faint one that is not `distinct`, or None."""
    allowed = patch.tissue & window.holds(patch.grid)
    faint = None
    for clues in clues_in_order(patch, roles):
        distinct = []
        for sketcher, first in _sketches(clues, patch, allowed, seed, progress):
            outline, sketch = _clearest(sketcher, first, progress)
            if outline is None or outline.gap_mm(seed) > _reach_mm(sketcher, outline.width_mm):
                continue
            if not _stands_out(outline, sketch.height, clues, seed):
                faint = faint or replace(outline, distinct=False)
                continue
            distinct.append((outline, sketcher, sketch))
            if outline.clarity >= _BEYOND_DOUBT or len(clues.maps) == 1:
                break
        if distinct:
            return _with_halo(*max(distinct, key=lambda found: found[0].clarity), seed, window, progress)
    return faint


def _sketches(
    clues: Clues, patch: Patch, allowed: np.ndarray, seed: np.ndarray, progress: Progress
) -> Iterator[tuple[Sketcher, Sketch]]:
    """The two most promising sketches at the click, and then one of a lesion that it has narrowly missed."""
    sketchers, found = [], []
    for contrast in clues.maps:
        progress(0, "Finding the lesion")
        sketchers.append(sketcher := Sketcher(contrast, patch, allowed, patch.cell_at(seed)))
        if (sketch := sketcher.at_click()) and _promising(sketcher, sketch, clues):
            found.append((sketcher, sketch))
    if len(found) > 1:
        found.sort(key=lambda pair: pair[0].rank(pair[1]), reverse=True)
    yield from found[:2]
    if len(sketchers) == 1 and not clues.fallback:
        sketch = sketchers[0].nearby()
        if sketch and _promising(sketchers[0], sketch, clues):
            yield sketchers[0], sketch


def _promising(sketcher: Sketcher, sketch: Sketch, clues: Clues) -> bool:
    """Whether a sketch is worth the time that growing it takes."""
    patch = sketcher.patch
    reach_mm = _reach_mm(sketcher, patch.width_mm(sketch.mask))
    return (
        sketch.height >= min(max(2 * sketcher.usual, _LEAST_HEIGHT), 2.2)
        and gap(sketch.mask, sketcher.click) * patch.cell_mm <= 4 * reach_mm
        and (not clues.fallback or roundness(sketch.mask) > 0.7 * clues.least_roundness)
    )


def _reach_mm(sketcher: Sketcher, width_mm: float) -> float:
    """How far from an outline a click may lie and still mean it: further if it is itself a little bright."""
    bright = sketcher.contrast[sketcher.click] > 0.8 * sketcher.usual
    return float(np.interp(width_mm, [8, 32], [3, 20 if bright else 8]))


def _clearest(sketcher: Sketcher, sketch: Sketch, progress: Progress) -> tuple[Outline | None, Sketch]:
    outline = grow(sketcher, sketch, _ROUNDS, progress)
    for share in _STRICTER_SHARES:
        if (outline is not None and outline.clarity >= _CLEAR) or not (stricter := sketcher.at_click(share)):
            break
        other = grow(sketcher, stricter, _ROUNDS // 2, progress)
        if other is not None and (outline is None or other.clarity > outline.clarity):
            outline, sketch = other, stricter
    return outline, sketch


def _stands_out(outline: Outline, height: float, clues: Clues, seed: np.ndarray) -> bool:
    """Normal anatomy has many small bright spots, and its large bright parts are sheets."""
    shape, width = roundness(outline.mask), outline.width_mm
    least_salience = _LEAST_SALIENCE * (1 if outline.gap_mm(seed) <= 4 else 1.5)
    return bool(
        height * outline.clarity * shape >= least_salience
        and height >= _LEAST_HEIGHT * np.interp(width, [4, 12], [2.5, 1])
        and shape >= max(clues.least_roundness, np.interp(width, [35, 70], [0, 0.45]))
        and (width <= clues.widest_unclear_mm or outline.clarity >= _CLEAR)
        and width >= clues.least_width_mm
    )


def _with_halo(
    outline: Outline, sketcher: Sketcher, sketch: Sketch, seed: np.ndarray, window: Window, progress: Progress
) -> Outline:
    """A more generous outline, if the window or the click asks for one and the image offers one."""
    too_small = 0 < window.reach(outline.patch.grid)[outline.mask].max() < _TOO_SMALL
    if not too_small and outline.gap_mm(seed) <= 4:
        return outline
    if np.median(outline.contrast[outline.shell]) < _HALO_SIGN * sketcher.usual:
        return outline
    reach = window.reach(sketcher.patch.grid)
    for multiple in _HALO_LEVELS:
        mask = body_of(
            (sketcher.contrast > multiple * max(sketcher.usual, 0.7)) & sketcher.allowed, sketch.mask
        )
        extent = reach[mask].max(initial=0)
        if mask.sum() > _HALO_GROWTH * outline.mask.sum() or extent > 0.98:
            break
        if (extent > _LARGE_ENOUGH or not too_small) and gap(mask, sketcher.click) <= 1:
            wider = grow(sketcher, replace(sketch, mask=mask), 1, progress)
            # A halo surrounds its lesion, and a leak runs off to one side.
            return wider if wider and roundness(wider.mask) > 0.8 * roundness(outline.mask) else outline
    return outline
