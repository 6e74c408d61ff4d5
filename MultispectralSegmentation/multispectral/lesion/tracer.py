"""The default method: from clicks to voxels, keeping what the next click can use again."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..base.progress import Progress, part
from ..image.grid import Box
from ..image.resampling import resample_labels
from ..image.scan import Scan
from ..image.volume import Volume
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
# A seed this far from an outline means another lesion, if no more than this share of that is known.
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
        lesions, further = self._lesions(clicks, target, part(progress, 0, 0.8))
        lone: list[np.ndarray] = []
        for seed in further:
            nearest = _nearest(lesions, seed)
            (lesions[nearest] if nearest and nearest.patch.holds(seed) else lone).append(seed)
        lesion = np.zeros(self._scan.grid.shape, bool)
        for outline, seeds in lesions.items():
            progress(0.8, "Correcting the outline")
            mask, generosity = correct(outline, seeds, clicks.exclusions, clicks.window)
            box, voxels = voxel_mask(self._scan, outline.patch, mask, generosity, part(progress, 0.8, 1))
            lesion[box] |= voxels & clicks.window.holds(self._scan.grid.crop(box))
        return Trace(lesion, lone, any(outline.estimated for outline in lesions))

    def _lesions(
        self, clicks: Clicks, target: str, progress: Progress
    ) -> tuple[dict[Outline, list[np.ndarray]], list[np.ndarray]]:
        """Each lesion with the seed that found it, and the other seeds."""
        lesions: dict[Outline, list[np.ndarray]] = {}
        further, count = [], len(clicks.seeds)
        for number, seed in enumerate(clicks.seeds):
            known, own = _nearest(lesions, seed), None
            if known is None or known.gap_mm(seed) > _APART_MM:
                own = self._outline(
                    seed, clicks.window, target, part(progress, number / count, (number + 1) / count)
                )
            if own is not None and _is_new(own, seed, clicks, known):
                lesions[own] = [seed]
            else:
                further.append(seed)
        return lesions, further

    def _outline(self, seed: np.ndarray, window: Window, target: str, progress: Progress) -> Outline | None:
        key = (*seed, *window.centre, window.side, target)
        if key not in self._outlines:
            outline = self._find(seed, window, target, progress)
            self._outlines = dict([*self._outlines.items(), (key, outline)][-_KEPT_OUTLINES:])
        return self._outlines[key]

    def _find(self, seed: np.ndarray, window: Window, target: str, progress: Progress) -> Outline | None:
        overview, roles = self._overview_at(seed, window)
        small_mm = _SMALL_CELLS * overview.cell_mm
        coarse = _outline_on(overview, roles, seed, window, target, part(progress, 0.1, 0.6))
        if coarse is not None and coarse.distinct and coarse.width_mm > small_mm:
            return coarse
        box = Window(seed, _CLOSE_UP_CELLS * overview.cell_mm / 2).box(self._scan.grid)
        close_up = Patch.from_scan(self._scan, box, overview.cell_mm / 2, overview.normalisation)
        fine = _outline_on(close_up, roles, seed, window, target, part(progress, 0.6, 1))
        return (
            fine
            if fine is not None and fine.width_mm <= 1.5 * small_mm and _improves(fine, coarse)
            else coarse
        )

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


def _outline_on(
    patch: Patch, roles: Roles, seed: np.ndarray, window: Window, target: str, progress: Progress
) -> Outline | None:
    # Without FLAIR the whole lesion is no safe first step to its core, and T1 images alone show no more.
    direct = "flair" not in roles if target == "core" else set(roles) <= {"t1", "t1c"}
    if (
        direct
        and "t1c" in roles
        and (core := outline_enhancing(patch, roles, seed, window, part(progress, 0, 0)))
    ):
        return core
    whole = outline_whole(patch, roles, seed, window, part(progress, 0, 0.8))
    if whole is None or target == "whole":
        return whole
    return replace(outline_core(whole, roles, seed, window, part(progress, 0.8, 1)), distinct=whole.distinct)


def _improves(fine: Outline, coarse: Outline | None) -> bool:
    """The close-up sees more noise and less context, so it may refine a lesion but not replace it."""
    if coarse is None or not coarse.distinct:
        return coarse is None or fine.distinct
    return fine.distinct and fine.estimated <= coarse.estimated and fine.width_mm > 0.6 * coarse.width_mm


def _nearest(outlines: Iterable[Outline], seed: np.ndarray) -> Outline | None:
    return min(outlines, key=lambda outline: outline.gap_mm(seed), default=None)


def _is_new(outline: Outline, seed: np.ndarray, clicks: Clicks, known: Outline | None) -> bool:
    """Whether the outline found from this seed is a lesion, and not the one that is known already."""
    if known is not None:
        shared = resample_labels(Volume(known.mask, known.patch.grid), outline.patch.grid)[outline.mask]
        # An estimate around a core that is known would swallow its oedema.
        most_shared = 0 if outline.estimated else _MOST_SHARED
        return outline.distinct and shared.mean() <= most_shared and outline.gap_mm(seed) <= 2
    # A user who clicks twice in a faint lesion has seen it.
    return outline.distinct or sum(outline.gap_mm(other) == 0 for other in clicks.seeds) > 1
