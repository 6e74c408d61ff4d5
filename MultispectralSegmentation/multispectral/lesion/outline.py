"""One lesion, as its first mark gives it, and what each further mark would change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..image.grid import Box, enclosing, first_corner
from ..image.morphology import dilate, fill_holes, pieces_touching
from ..image.resampling import resample_labels
from ..image.volume import Volume
from .appearance import Appearance, voxel_mask
from .corrections import correction
from .looks import PRESENT, Look, look, view_around
from .marks import AnyMark, DraggedBox, Mark, box_around

# A mark in this outer share of a view, on each side, gets a wider view.
_RIM = 0.06
# A mark within this share of the view from the outline may be about it.
_NEAR = 0.2
# Within this share it always is.
_BESIDE = 0.06


class Outline:
    """Keeps its work, so that each new mark costs one look."""

    def __init__(self, first: AnyMark, last: Look) -> None:
        self.first, self.last = first, last
        self._looks: dict[tuple, Look] = {}
        self._changes: dict[tuple, tuple[Box, np.ndarray]] = {}

    @cached_property
    def voxels(self) -> tuple[Box, np.ndarray]:
        refined = self._refined(self.last)
        view, crop = refined.view, refined.view.crop_around(refined.mask)
        # A cyst or necrosis that the lesion encloses is part of it, however like fluid it looks.
        filled = fill_holes(refined.mask)
        return view.cells.crop(crop).box, voxel_mask(view, refined.target, filled, crop)

    @property
    def stands_out(self) -> bool:
        """Only a click can be a mistake: a box or a stroke says that there is a lesion."""
        return not (isinstance(self.first, Mark) and self.first.is_click) or self.last.stands_out

    def with_first_mark(self) -> tuple[Box, np.ndarray]:
        """The voxels that are surely the user's: all of a 3D box, or else the outline and the mark."""
        first, grid = self.first, self.last.view.images.grid
        box = enclosing([self.voxels[0], box_around(first.voxels, grid)])
        voxels = resample_labels(Volume(self.voxels[1], grid.crop(self.voxels[0])), grid.crop(box)).copy()
        if isinstance(first, DraggedBox):
            return box, first.allows(box) & (voxels | (not first.flat or grid.shape[0] == 1))
        voxels[tuple((first.voxels - first_corner(box)).T)] = True
        return box, voxels

    def gap(self, mark: Mark) -> float:
        """From the mark to the box around the outline, in the images' own unit."""
        low, high = self.last.corners
        outside = np.maximum(np.maximum(low - mark.voxels, mark.voxels - high), 0)
        return float(np.linalg.norm(outside * self.last.view.images.spacing, axis=1).min())

    def is_near(self, mark: Mark) -> bool:
        return self.gap(mark) < _NEAR * self.last.view.span

    def takes(self, mark: Mark) -> bool:
        """Whether an inside mark is a correction: not if it lies far off, or in a lesion of its own."""
        if not self.is_near(mark):
            return False
        if self.gap(mark) < _BESIDE * self.last.view.span:
            return True
        seen = self.look_with(mark)
        view, marked = seen.view, mark.on_cells(seen.view.cells)
        own = dilate(pieces_touching(seen.mask, marked), round(2 * view.fortieth))
        heart = Mark(self.last.surest, True).on_cells(view.cells)
        return bool((own & pieces_touching(seen.mask, heart)).any()) or seen.presence(marked) < PRESENT

    def look_with(self, mark: Mark) -> Look:
        """What the network makes of the first mark and this one."""
        if mark.key not in self._looks:
            view = self.last.view
            if not view.holds(mark.voxels, _RIM):
                view = view_around(view.widest, np.concatenate([self.last.corners, mark.voxels]))
            self._looks[mark.key] = self._refined(look(view, [self.first, mark], self.last.core))
        return self._looks[mark.key]

    def change(self, lesion: np.ndarray, mark: Mark, opposed: Sequence[Mark]) -> tuple[Box, np.ndarray]:
        """The voxels of `lesion` that this mark changes."""
        seen = self.look_with(mark)
        view = seen.view
        wrong = Mark(mark.voxels[lesion[tuple(mark.voxels.T)] != mark.inside], mark.inside)
        so_far = view.mask_on_cells(lesion)
        others = np.any([np.zeros_like(so_far), *(other.on_cells(view.cells) for other in opposed)], axis=0)
        key = (mark, wrong, np.packbits([so_far, others]).tobytes())
        if key not in self._changes:
            self._changes[key] = correction(view, seen.target, so_far, wrong, others)
        return self._changes[key]

    def keep_only(self, marks: Sequence[Mark]) -> None:
        """Free the work on all other marks."""
        keys = {mark.key for mark in marks}
        self._looks = {key: seen for key, seen in self._looks.items() if key in keys}
        self._changes = dict(list(self._changes.items())[-1 - 2 * len(marks) :])

    @cached_property
    def _appearance(self) -> Appearance:
        return Appearance(self.last.view, self.last.mask)

    def _refined(self, seen: Look) -> Look:
        odds = seen.odds.copy()
        odds[int(seen.core)] = self._appearance.odds(seen.view, seen.target)
        return replace(seen, odds=odds)
