"""The network's looks at a lesion: a first one from afar, then closer until the lesion fills the view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.progress import Progress
from ..image.cells import Cells, axis_weights, rescale
from ..image.grid import Box, bounding_box
from ..image.morphology import dilate, pieces_touching
from ..networks.unet import shipped
from . import inputs
from .images import LesionImages
from .inputs import CellMarks
from .marks import AnyMark, DraggedBox, cell_marks

# The first look spans this share of the image, within these numbers of voxels. A head needs about 130 mm.
_FIRST_SHARE = 0.58
_FIRST_VOXELS = (128, 330)
# An image of fewer voxels may be a crop around the lesion, and is shown nearly whole.
_CROP_SHARE = 0.85
# If it shows nothing, the next is this much closer. None is closer than the least span, in voxels.
_CLOSER = 3.5
_LEAST_SPAN = 16
# A fitted view is this much wider than the lesion, and wider again if the lesion ran out of the last one.
_ROOM = 1.65
_ROOM_IF_CUT = 2.0
_MOST_LOOKS = 4
# The log-odds from which a look sees a lesion at a mark, and from which a click gives an outline. Most
# clicks in training are on lesions, so even odds are no evidence.
PRESENT = 1.0
_CONVINCING = {"lesion-3d": 1.5, "lesion-2d": 2.0}
# A view is fitted to all cells above these log-odds, as one that is too close cannot see its mistake.
_POSSIBLE = -1.0
# A click at a faint edge gives a speck, beside a lesion that is over this many times as large.
_SPECK = 4
# After the first zoom, only a lesion that needs less than this share of the view gets a closer one.
_TIGHT = 0.5


@dataclass(frozen=True, eq=False)
class View:
    """The images on a cube of cells around the voxel `centre`. `wide` is the view that scales them."""

    images: LesionImages
    centre: np.ndarray
    span: float
    wide: View | None = None

    @cached_property
    def cells(self) -> Cells:
        return self.images.view(self.centre, self.span)

    @cached_property
    def values(self) -> np.ndarray:
        return self.images.on_cells(self.cells)

    @cached_property
    def maps(self) -> dict[str, np.ndarray]:
        shown = self.widest.shown
        roles = [self.images.roles[number] for number in shown]
        maps = inputs.slot_maps(self.values[shown], roles, self.widest.values[shown])
        return maps | {"unseen": np.isnan(self.values[0]).astype(np.float32)}

    @cached_property
    def shown(self) -> list[int]:
        """The images that are not blank, by how much they stand out. The first get the spare slots."""
        middle = tuple(slice(max(side // 2 - 2, 0), side // 2 + 2) for side in self.cells.grid.shape)
        order = np.argsort([-abs(image[middle].mean()) for image in self.features], kind="stable")
        return [int(number) for number in order if np.ptp(self.features[number]) > 1e-3] or [0]

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.values[0])

    @property
    def cell(self) -> float:
        return self.span / self.cells.grid.shape[-1]

    @property
    def fortieth(self) -> float:
        """Of the view's side, in cells: a length that means the same to both networks."""
        return self.cells.grid.shape[-1] / 40

    @property
    def widest(self) -> View:
        return self.wide or self

    @cached_property
    def features(self) -> np.ndarray:
        """Every image, scaled as in all views of this lesion."""
        return np.array(
            [scale(image) for scale, image in zip(self.widest.scalings, self.values, strict=True)]
        )

    @cached_property
    def scalings(self) -> list[inputs.Scaling]:
        return [inputs.Scaling.of(*pair) for pair in zip(self.values, self.images.roles, strict=True)]

    def voxel_features(self, box: Box, mask: np.ndarray) -> np.ndarray:
        """`(images, voxels of mask)`, for a mask within a box of the working grid."""
        images = self.images
        return np.array(
            [
                scale(images.voxels(image, box)[mask] - np.float32(offset))
                for scale, image, offset in zip(
                    self.widest.scalings, images.volumes, images.offsets, strict=True
                )
            ]
        )

    def mask_on_cells(self, voxels: np.ndarray) -> np.ndarray:
        box = self.cells.box
        return rescale(voxels[box], axis_weights(self.cells.voxels.crop(box), self.cells.grid)) > 0.5

    def corners(self, cells: np.ndarray) -> np.ndarray:
        """The voxel indices of two opposite corners of the box around these cells."""
        points = self.cells.grid.crop(bounding_box(cells)).corners(0.5)[[0, -1]]
        return self.cells.voxels.to_index(points).round(3)

    def crop_around(self, cells: np.ndarray) -> Box:
        return bounding_box(cells, round(2 * max(self.fortieth, 1 / self.cell)))

    def holds(self, voxels: np.ndarray, rim: float = 0) -> bool:
        return bool((np.abs(voxels - self.centre) * self.images.spacing).max() < (0.5 - rim) * self.span)

    def odds(self, marks: CellMarks, core: bool, second_opinion: bool = False) -> np.ndarray:
        """`(OUTPUTS, k, j, i)`.

        A second opinion is of the mirrored view. On a core it sees the T1c alone, since beside FLAIR and T2
        the network leans on them more than real tumours bear out.
        """
        shown = self.maps
        if second_opinion and core and "t1c" in shown:
            shown = {name: shown[name] for name in ("unseen", "t1c")}
        maps = inputs.stacked(shown | inputs.mark_maps(marks))
        turn = (slice(None, None, -1 if second_opinion else 1),) * (maps.ndim - 1)
        odds = shipped(self.images.network)(maps[turn][None], inputs.facts(shown, marks, core)[None])
        return np.ascontiguousarray(np.moveaxis(odds[0][turn], -1, 0)).reshape(-1, *self.seen.shape)


@dataclass(frozen=True, eq=False)
class Look:
    """What the network made of one view."""

    view: View
    marks: CellMarks
    core: bool
    odds: np.ndarray
    presence_from_afar: float = 0

    @property
    def target(self) -> np.ndarray:
        return self.odds[int(self.core)]

    @cached_property
    def mask(self) -> np.ndarray:
        return self.piece(0)

    def piece(self, level: float) -> np.ndarray:
        """The pieces at the marks. Never empty: where the network sees nothing, it is its best guess."""
        anchors = self.marks.inside
        if self.marks.box is not None:
            box = inputs.mark_maps(self.marks)["box"]
            anchors = anchors | (box >= 0.75 * box.max())
        odds = np.where(self.view.seen, self.target, -np.inf)
        found = odds > min(level, odds.max() - 1)
        mask = np.zeros_like(found)
        for steps in (0, 2, 6):
            enough = _SPECK * np.count_nonzero(mask)
            if np.count_nonzero(found) > enough:
                near = pieces_touching(found, dilate(anchors, steps))
                mask = near if np.count_nonzero(near) > enough else mask
        if self.core and not mask.any():
            # A click in the oedema means the core within it, however far off that lies.
            mask = pieces_touching(found, dilate(anchors, 24))
        return mask if mask.any() else anchors

    def presence(self, cells: np.ndarray | None = None) -> float:
        """The log-odds that there is a lesion at these cells, or at the inside marks."""
        return float(
            self.odds[inputs.OUTPUTS.index("present")][self.marks.inside if cells is None else cells].mean()
        )

    @property
    def stands_out(self) -> bool:
        """Whether a click meant a lesion. Zooming finds something anywhere, so the first look counts too."""
        evidence = (self.presence_from_afar + self.presence() + 2 * self.presence(self.mask)) / 4
        return evidence > _CONVINCING[self.view.images.network]

    @cached_property
    def is_cut(self) -> bool:
        ends = [np.moveaxis(self.mask, axis, 0)[[0, -1]] for axis in self.view.cells.grid.axes]
        face = np.count_nonzero(self.mask) ** (1 - 1 / len(ends))
        return any(np.count_nonzero(end) > 0.1 * face for end in ends)

    @cached_property
    def corners(self) -> np.ndarray:
        return self.view.corners(self.mask)

    @cached_property
    def surest(self) -> np.ndarray:
        """`(1, 3)`: the voxel that the network is surest of."""
        return self.voxel_at_peak(self.target)

    def voxel_at_peak(self, scores: np.ndarray) -> np.ndarray:
        """`(1, 3)`: at the cell of the mask with the highest score."""
        cells, odds = self.view.cells, np.where(self.mask, scores, -np.inf)
        point = cells.grid.to_ras([np.unravel_index(odds.argmax(), odds.shape)])
        return (
            np.rint(cells.voxels.to_index(point).round(3))
            .astype(int)
            .clip(0, np.subtract(cells.voxels.shape, 1))
        )


def wide_view(images: LesionImages, voxels: np.ndarray) -> View:
    span = min(_FIRST_SHARE * np.median(images.lengths), _FIRST_VOXELS[1])
    span = max(span, min(_CROP_SHARE * images.lengths.max(), _FIRST_VOXELS[0]), _LEAST_SPAN)
    return View(images, (voxels.min(axis=0) + voxels.max(axis=0)) / 2, float(span))


def view_around(wide: View, voxels: np.ndarray, room: float = _ROOM) -> View:
    images = wide.images
    low, high = voxels.min(axis=0), voxels.max(axis=0)
    span = ((high - low) * images.spacing)[int(images.flat) :].max() * room
    centre = (low + high) / 2 * (np.array(images.grid.shape) > 1)
    return View(images, centre, max(min(float(span), 2 * images.lengths.max()), _LEAST_SPAN), wide)


def look(view: View, marks: Sequence[AnyMark], core: bool) -> Look:
    on_cells = cell_marks(marks, view.cells)
    return Look(view, on_cells, core, view.odds(on_cells, core))


def find(images: LesionImages, first: AnyMark, core: bool, progress: Progress) -> Look:
    """The last look at the lesion that a mark is in."""
    marks = [first]
    wide, from_afar = wide_view(images, first.voxels), 0.0
    if isinstance(first, DraggedBox) or not first.is_click:
        last = look(view_around(wide, first.voxels), marks, core)
    else:
        last = look(wide, marks, core)
        if (from_afar := last.presence()) < PRESENT:
            closer = look(View(images, wide.centre, max(wide.span / _CLOSER, _LEAST_SPAN), wide), marks, core)
            last = max(last, closer, key=Look.presence)
    for number in range(1, _MOST_LOOKS):
        progress(number / _MOST_LOOKS, "Outlining the lesion")
        held = np.concatenate([last.view.corners(last.piece(_POSSIBLE)), first.voxels])
        view = view_around(wide, held, _ROOM_IF_CUT if last.is_cut else _ROOM)
        stray = np.abs((view.centre - last.view.centre) * images.spacing).max() / view.span
        if (
            (_TIGHT if number > 1 else 0.8) < view.span / last.view.span < 1.15
            and stray < 0.1
            and not last.is_cut
        ):
            break
        last = look(view, marks, core)
    odds = (last.odds + last.view.odds(last.marks, core, second_opinion=True)) / 2
    if core:
        # Whether there is a lesion at all is for every image to say.
        odds[inputs.OUTPUTS.index("present")] = last.odds[inputs.OUTPUTS.index("present")]
    return replace(last, odds=odds, presence_from_afar=from_afar)
