"""The network's looks at a lesion: a first one from afar, then closer until the lesion fills the view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.progress import Progress
from ..base.threads import map_threads
from ..image.cells import Cells
from ..image.grid import bounding_box
from ..image.morphology import dilate, pieces_touching
from ..networks.unet import shipped
from . import inputs
from .images import LesionImages
from .inputs import CellMarks
from .marks import AnyMark, DraggedBox, cell_marks

# The first look spans this share of the image, within these numbers of voxels. A head needs about 130 mm.
_FIRST_SHARE = 0.58
_FIRST_VOXELS = (40, 330)
# If it shows nothing, the next is this much closer. None is closer than the least span, in voxels.
_CLOSER = 3.5
_LEAST_SPAN = 16
# A fitted view is this much wider than the lesion, and wider again if the lesion ran out of the last one.
_ROOM = 1.45
_ROOM_IF_CUT = 1.9
_MOST_LOOKS = 4
_PRESENT = 0.0


@dataclass(frozen=True, eq=False)
class View:
    """The images on a cube of cells around the voxel `centre`. `maps` is what the network is shown of them."""

    images: LesionImages
    centre: np.ndarray
    span: float

    @cached_property
    def cells(self) -> Cells:
        return self.images.view(self.centre, self.span)

    @cached_property
    def values(self) -> np.ndarray:
        return self.images.on_cells(self.cells)

    @cached_property
    def maps(self) -> dict[str, np.ndarray]:
        return inputs.slot_maps(self.values, self.images.roles)

    @cached_property
    def seen(self) -> np.ndarray:
        return self.maps["unseen"] == 0

    @property
    def cell(self) -> float:
        return self.span / self.cells.grid.shape[-1]

    def odds(self, marks: CellMarks, core: bool, mirrored: bool = False) -> np.ndarray:
        """`(OUTPUTS, k, j, i)`. A mirrored view gives a second opinion."""
        maps = inputs.stacked(self.maps | inputs.mark_maps(marks))
        turn = (slice(None, None, -1 if mirrored else 1),) * (maps.ndim - 1)
        odds = shipped(self.images.network)(maps[turn][None], inputs.facts(self.maps, marks, core)[None])
        return np.ascontiguousarray(np.moveaxis(odds[0][turn], -1, 0)).reshape(-1, *self.seen.shape)


@dataclass(frozen=True, eq=False)
class Look:
    """What the network made of one view."""

    view: View
    marks: CellMarks
    core: bool
    odds: np.ndarray

    @property
    def target(self) -> np.ndarray:
        return self.odds[int(self.core)]

    @cached_property
    def mask(self) -> np.ndarray:
        """The pieces at the marks. Never empty: where the network sees nothing, it is its best guess."""
        anchors = self.marks.inside if self.marks.box is None else inputs.mark_maps(self.marks)["box"] > 1.5
        anchors = anchors | self.marks.inside
        odds = np.where(self.view.seen, self.target, -np.inf)
        found = odds > min(0, odds.max() - 1)
        for steps in (0, 2, 8):
            if (mask := pieces_touching(found, dilate(anchors, steps))).any():
                return mask
        return anchors

    @property
    def presence(self) -> float:
        return float(self.odds[inputs.OUTPUTS.index("present")][self.marks.inside].mean())

    @cached_property
    def is_cut(self) -> bool:
        ends = [np.moveaxis(self.mask, axis, 0)[[0, -1]] for axis in self.view.cells.grid.axes]
        return max(np.count_nonzero(end) for end in ends) > 0.1 * np.count_nonzero(self.mask) ** (
            1 - 1 / len(ends)
        )

    @cached_property
    def corners(self) -> np.ndarray:
        """The voxel indices of two opposite corners of the mask's box."""
        cells = self.view.cells
        return cells.voxels.to_index(cells.grid.crop(bounding_box(self.mask)).corners(0.5)[[0, -1]]).round(3)


def view_around(images: LesionImages, voxels: np.ndarray, room: float = _ROOM) -> View:
    low, high = voxels.min(axis=0), voxels.max(axis=0)
    span = ((high - low) * images.spacing)[int(images.flat) :].max() * room
    centre = (low + high) / 2 * (np.array(images.grid.shape) > 1)
    return View(images, centre, float(np.clip(span, _LEAST_SPAN, max(2 * images.lengths.max(), _LEAST_SPAN))))


def look(view: View, marks: Sequence[AnyMark], core: bool) -> Look:
    on_cells = cell_marks(marks, view.cells)
    return Look(view, on_cells, core, view.odds(on_cells, core))


def find(images: LesionImages, marks: Sequence[AnyMark], core: bool, progress: Progress) -> Look:
    """The last look at the lesion of the first mark."""
    first = marks[0]
    if isinstance(first, DraggedBox):
        last = look(view_around(images, first.voxels, 1.6), marks, core)
    else:
        view = view_around(images, first.voxels)
        wide = np.clip(_FIRST_SHARE * np.median(images.lengths), *_FIRST_VOXELS)
        wide = max(wide, min(1.1 * images.lengths.max(), 128))
        last = look(replace(view, span=max(wide, view.span)), marks, core)
        if first.is_click and last.presence < _PRESENT:
            closer = look(replace(view, span=max(wide / _CLOSER, _LEAST_SPAN)), marks, core)
            last = max(last, closer, key=lambda one: one.presence)
    for number in range(1, _MOST_LOOKS):
        progress(number / _MOST_LOOKS, "Outlining the lesion")
        held = np.concatenate([last.corners, first.voxels])
        view = view_around(images, held, _ROOM_IF_CUT if last.is_cut else _ROOM)
        stray = np.abs((view.centre - last.view.centre) * images.spacing).max() / view.span
        if 0.8 < view.span / last.view.span < 1.15 and stray < 0.1 and not last.is_cut:
            break
        last = look(view, marks, core)
    return replace(last, odds=(last.odds + last.view.odds(last.marks, core, True)) / 2)
