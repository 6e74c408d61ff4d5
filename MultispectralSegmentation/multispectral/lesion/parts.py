"""The parts of a tumour whose whole is outlined."""

from __future__ import annotations

import numpy as np

from ..base.checkpoints import checkpoint
from ..image.grid import Box
from ..image.morphology import dilate, erode, pieces_touching
from ..image.resampling import resample_labels
from ..image.volume import Volume
from .appearance import voxel_mask
from .inputs import OUTPUTS
from .looks import Look, View, find
from .marks import Mark
from .outline import Outline

ENHANCING, NECROSIS, OEDEMA = 1, 2, 3
NAMES = {ENHANCING: "Enhancing tumour", NECROSIS: "Necrosis or cavity", OEDEMA: "Oedema"}
COLORS = {ENHANCING: (0.94, 0.89, 0.26), NECROSIS: (0.84, 0.20, 0.15), OEDEMA: (0.00, 0.62, 0.45)}
# A rim is thinner than a cell, so the network counts for less there, and the voxels' own values for more.
_RIM_TRUST = 0.4


def label_parts(lesion: np.ndarray, box: Box, outlines: list[Outline], all_core: bool) -> np.ndarray:
    """Labels for the voxels of `lesion[box]`. If the images cannot show oedema, it is `all_core`."""
    whole = lesion[box]
    labels = whole * np.uint8(NECROSIS if all_core else OEDEMA)
    for outline in outlines:
        inner = outline if all_core else _core_within(outline)
        core = whole if all_core else _placed(*inner.voxels, inner.last.view, box) & whole
        labels[core & (labels != ENHANCING)] = NECROSIS
        rim = core & _enhancing(inner.last, box)
        # The two outlines differ by a voxel here and there, and such specks outside the rim are no necrosis.
        specks = core & dilate(rim) & ~pieces_touching(core & ~rim, erode(core))
        labels[rim | specks] = ENHANCING
    return labels


def _core_within(outline: Outline) -> Outline:
    """As a click gives it, where the look at the whole is surest of an enhancing core."""
    last = outline.last
    both = last.odds + last.view.odds(last.marks, True, second_opinion=True)
    evidence = both[OUTPUTS.index("core")] + both[OUTPUTS.index("enhancing")]
    click = Mark(last.voxel_at_peak(evidence), True)
    return Outline(click, find(last.view.images, click, True, checkpoint))


def _enhancing(seen: Look, box: Box) -> np.ndarray:
    view, odds = seen.view, _RIM_TRUST * seen.odds[OUTPUTS.index("enhancing")]
    if not (mask := (odds > 0) & view.seen).any():
        return np.zeros(view.images.grid.crop(box).shape, bool)
    crop = view.crop_around(mask)
    return _placed(view.cells.crop(crop).box, voxel_mask(view, odds, mask, crop), view, box)


def _placed(own: Box, voxels: np.ndarray, view: View, box: Box) -> np.ndarray:
    grid = view.images.grid
    return resample_labels(Volume(voxels, grid.crop(own)), grid.crop(box))
