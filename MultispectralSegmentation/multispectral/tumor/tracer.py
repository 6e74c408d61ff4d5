"""The default method: from clicks to voxels, keeping what the next click can use again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..progress import Progress, part
from ..resampling import resample_labels
from ..scan import Scan
from ..volume import Box, Volume
from .border import voxel_mask
from .contrast import Roles, infer_roles
from .core import outline_core, outline_enhancing
from .corrections import correct
from .outline import Outline
from .patch import Patch
from .whole import outline_whole
from .window import Window

_CELL_MM = 2.0
# A whole head fits. In a larger scan, only this many cells around the click are looked at.
_MOST_CELLS = 2_000_000
_LEAST_CELLS_ACROSS = 32
# A lesion narrower than this many cells is outlined again on cells of half the size.
_SMALL_CELLS = 8
_CLOSE_UP_CELLS = 64
# A seed this far from an outline may mean another lesion.
_APART_MM = 6
_MOST_SHARED = 0.2
_KEPT_OUTLINES = 8


@dataclass(frozen=True, eq=False)
class Clicks:
    """RAS points `(n, 3)`."""

    seeds: np.ndarray
    exclusions: np.ndarray
    window: Window


@dataclass(frozen=True, eq=False)
class Trace:
    """The lesion on the scan's grid, the seeds at which none stands out, and whether a core is estimated."""

    lesion: np.ndarray
    lone_seeds: Sequence[np.ndarray] = ()
    estimated: bool = False


class Tracer:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._overview: tuple[tuple[Box, float], Patch, Roles] | None = None
        self._outlines: dict[tuple, Outline | None] = {}

    def trace(self, clicks: Clicks, target: str, progress: Progress) -> Trace:
        lesions: list[tuple[Outline, list[np.ndarray]]] = []
        lone = []
        for number, seed in enumerate(clicks.seeds):
            step = part(progress, 0.9 * number / len(clicks.seeds), 0.9 * (number + 1) / len(clicks.seeds))
            nearest = min(lesions, key=lambda lesion: lesion[0].gap_mm(seed), default=None)
            if nearest is None or nearest[0].gap_mm(seed) > _APART_MM:
                own = self._outline(seed, clicks.window, target, step)
                if own is not None and _is_new(own, seed, clicks, nearest and nearest[0]):
                    lesions.append((own, [seed]))
                    continue
            if nearest is not None and nearest[0].patch.holds(seed):
                nearest[1].append(seed)
            else:
                lone.append(seed)
        lesion = np.zeros(self._scan.grid.shape, bool)
        for outline, seeds in lesions:
            progress(0.9, "Refining the border")
            mask, generosity = correct(outline, seeds, clicks.exclusions, clicks.window)
            box, voxels = voxel_mask(self._scan, outline.patch, mask, generosity)
            lesion[box] |= voxels & clicks.window.holds(self._scan.grid.crop(box))
        return Trace(lesion, lone, any(outline.estimated for outline, _ in lesions))

    def _outline(self, seed: np.ndarray, window: Window, target: str, progress: Progress) -> Outline | None:
        key = (*seed, *window.centre, window.side, target)
        if key not in self._outlines:
            outline = self._find(seed, window, target, progress)
            self._outlines = dict([*self._outlines.items(), (key, outline)][-_KEPT_OUTLINES:])
        return self._outlines[key]

    def _find(self, seed: np.ndarray, window: Window, target: str, progress: Progress) -> Outline | None:
        overview, roles = self._overview_at(seed, window)

        def on(patch: Patch, progress: Progress) -> Outline | None:
            if _enhancement_leads(roles, target) and (
                core := outline_enhancing(patch, roles, seed, window, progress)
            ):
                return core
            whole = outline_whole(patch, roles, seed, window, part(progress, 0, 0.8))
            if whole is None or target == "whole":
                return whole
            return outline_core(whole, roles, seed, window, part(progress, 0.8, 1))

        coarse = on(overview, part(progress, 0.1, 0.6))
        if coarse is not None and coarse.distinct and coarse.width_mm > _SMALL_CELLS * overview.cell_mm:
            return coarse
        cell_mm = overview.cell_mm / 2
        box = Window(seed, _CLOSE_UP_CELLS * cell_mm).box(self._scan.grid)
        fine = on(Patch.from_scan(self._scan, box, cell_mm, overview.normalisation), part(progress, 0.6, 1))
        if fine is None or fine.width_mm > 1.5 * _SMALL_CELLS * overview.cell_mm:
            return coarse
        if coarse is not None and coarse.distinct:
            # The close-up sees more noise and less context, so it may refine the outline but not replace it.
            agrees = (
                fine.distinct and fine.estimated <= coarse.estimated and fine.width_mm > 0.6 * coarse.width_mm
            )
            return fine if agrees else coarse
        return fine if fine.distinct else coarse or fine

    def _overview_at(self, seed: np.ndarray, window: Window) -> tuple[Patch, Roles]:
        grid = self._scan.grid
        axes = list(grid.axes) or [0]
        lengths = np.multiply(grid.shape, grid.spacing)[axes]
        cell_mm = min(max(_CELL_MM, 0.6 * grid.spacing[axes].min()), lengths.max() / _LEAST_CELLS_ACROSS)
        side = None
        if math.prod(lengths / cell_mm) > _MOST_CELLS:
            across = _MOST_CELLS ** (1 / len(axes))
            side = max(across * cell_mm, min(window.side or 0, lengths.max()))
            cell_mm = side / across
        key = (Window(seed, side).box(grid), round(cell_mm, 3))
        if self._overview is None or self._overview[0] != key:
            patch = Patch.from_scan(self._scan, *key)
            self._overview = (key, patch, infer_roles(patch, self._scan.roles))
        return self._overview[1:]


def _enhancement_leads(roles: Roles, target: str) -> bool:
    """Without FLAIR the whole lesion is no safe first step to its core, and T1 images alone show no more."""
    return "t1c" in roles and ("flair" not in roles if target == "core" else set(roles) <= {"t1", "t1c"})


def _is_new(outline: Outline, seed: np.ndarray, clicks: Clicks, known: Outline | None) -> bool:
    """Whether the outline found from this seed is a lesion, and not the one that is known already."""
    if known is not None:
        shared = resample_labels(Volume(known.mask, known.patch.grid), outline.patch.grid)[outline.mask]
        # An estimate around a core that is known would swallow its oedema.
        most_shared = 0 if outline.estimated else _MOST_SHARED
        return outline.distinct and shared.mean() <= most_shared and outline.gap_mm(seed) <= 2
    # A user who clicks twice in a faint lesion has seen it.
    return outline.distinct or sum(outline.gap_mm(other) == 0 for other in clicks.seeds) > 1
