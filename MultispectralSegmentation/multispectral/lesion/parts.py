"""The parts of a tumour whose whole is outlined."""

from __future__ import annotations

import numpy as np

from ..image.grid import Box
from ..image.morphology import dilate, erode, pieces_touching
from ..image.resampling import resample_labels
from ..image.volume import Volume
from .appearance import Appearance, voxel_mask
from .inputs import OUTPUTS
from .looks import Look, View, look, view_around
from .marks import Mark
from .outline import Outline

ENHANCING, NECROSIS, OEDEMA = 1, 2, 3
NAMES = {ENHANCING: "Enhancing tumour", NECROSIS: "Necrosis or cavity", OEDEMA: "Oedema"}
COLORS = {ENHANCING: (0.94, 0.89, 0.26), NECROSIS: (0.84, 0.20, 0.15), OEDEMA: (0.00, 0.62, 0.45)}


def label_parts(lesion: np.ndarray, box: Box, outlines: list[Outline], all_core: bool) -> np.ndarray:
    """Labels for the voxels of `lesion[box]`. If the images cannot show oedema, it is `all_core`."""
    whole = lesion[box]
    labels = whole * np.uint8(NECROSIS if all_core else OEDEMA)
    for outline in outlines:
        seen = outline.last if all_core else _look_at_core(outline)
        view = seen.view
        core = whole if all_core else _voxels(view, seen.target, Appearance(view, seen.mask), box) & whole
        labels[core & (labels != ENHANCING)] = NECROSIS
        # A rim is thinner than a cell, so this is where the voxels' own values matter most.
        uptake = seen.odds[OUTPUTS.index("enhancing")]
        rim = core & _voxels(view, uptake, None, box)
        # The two outlines differ by a voxel here and there, and such specks outside the rim are no necrosis.
        specks = core & dilate(rim) & ~pieces_touching(core & ~rim, erode(core))
        labels[rim | specks] = ENHANCING
    return labels


def _look_at_core(outline: Outline) -> Look:
    """A closer look, with a click where the look at the whole saw the core best."""
    last = outline.last
    first = Look(last.view, last.marks, True, np.where(dilate(last.mask), last.odds, -8))
    click = Mark(first.surest, True)
    found = first.target > min(0, first.target.max() - 1)
    return look(view_around(last.view.widest, last.view.corners(found)), [click], True)


def _voxels(view: View, odds: np.ndarray, appearance: Appearance | None, box: Box) -> np.ndarray:
    odds = appearance.odds(view, odds) if appearance else odds
    grid, mask = view.images.grid, (odds > 0) & view.seen
    if not mask.any():
        return np.zeros(grid.crop(box).shape, bool)
    crop = view.crop_around(mask)
    voxels = Volume(voxel_mask(view, odds, mask, crop), grid.crop(view.cells.crop(crop).box))
    return resample_labels(voxels, grid.crop(box))
