"""A head's parts as segments, from their log-odds on cells."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.threads import map_threads
from ..image.cells import Cells
from ..image.grid import Grid, bounding_box, first_corner
from ..image.identity import Identity
from ..image.morphology import dilate, erode, fill_holes, largest_piece
from ..image.resampling import resample_labels
from ..image.segmentation import Segmentation
from ..image.sparse import Patch, SparseLayers
from ..image.volume import Volume
from .inputs import ODDS_PER_MM
from .names import BRAIN, SEGMENTS

# The label maps draw tissue tightly. To lose tissue is worse than to gain a little fluid, so the parts go on
# by these millimetres.
_BEYOND_MM = {"brain": 1.9, "cerebellum": 0.8, "below tentorium": 0.35}
# Falx and tentorium fill the fissures up to this many cells wide, and go on one cell past the brain.
_FISSURE_CELLS = 4


@dataclass(frozen=True, eq=False)
class Anatomy:
    """`odds` has the log-odds of `inputs.PART_OUTPUTS` on `cells`. Results lie on `grid`."""

    grid: Grid
    cells: Cells
    odds: Mapping[str, np.ndarray]
    identity: Identity
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def brain(self) -> Volume:
        """All of its tissue, lesions and the fluid in its sulci."""
        mask = resample_labels(Volume(self._brain, self._voxels), self.grid)
        return Volume(mask, self.grid, BRAIN, identity=self.identity)

    @cached_property
    def segmentation(self) -> Segmentation:
        """The segments of `names.SEGMENTS`. One that the images do not show is empty."""
        names = ("left", "below tentorium", "bridge", "cerebellum", "brainstem", "ventricles")
        fields = [*map(self._widened, names), 0.5 - self._share("grey") - self._share("white")]
        left, below, bridge, cerebellum, stem, ventricles, fluid = map_threads(
            lambda field: self._near.spread(field[self._box]), fields, checkpoint
        )
        checkpoint()
        brain, is_left, is_below = self._brain, left > 0, below > 0
        is_stem = brain & is_below & (stem > 0) & (stem >= cerebellum)
        is_cerebellum = brain & is_below & (cerebellum > 0) & ~is_stem
        cerebrum = brain & ~is_below
        closed = erode(dilate(self._brain_cells, _FISSURE_CELLS + 1), _FISSURE_CELLS)
        checkpoint()
        shut = self._near.nearest(closed[self._box]) & (bridge < 0)
        tentorium = _sheet(below) & shut
        falx = _sheet(left) & shut & ~is_below & ~tentorium
        masks = (brain, cerebrum & is_left, cerebrum & ~is_left, is_cerebellum, is_stem)
        return self._segmentation((*masks, brain & (ventricles > 0) & (fluid > 0), falx, tentorium))

    def chances(self, part: str) -> Volume:
        """The probability of "grey", "white", "lesion" or another part, in a box around the brain."""
        return Volume(self._near.spread(self._share(part)[self._box]), self._voxels)

    def _share(self, part: str) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(self.odds[part] / 2)

    def _widened(self, part: str) -> np.ndarray:
        return self.odds[part] + _BEYOND_MM.get(part, 0) * ODDS_PER_MM

    @cached_property
    def _brain_cells(self) -> np.ndarray:
        """One piece without holes: a cavity is part of it."""
        return fill_holes(largest_piece(self._widened("brain") > 0))

    @cached_property
    def _brain(self) -> np.ndarray:
        odds = np.abs(self._widened("brain")).clip(0, 4)
        return self._near.spread(np.where(self._brain_cells, odds + 1e-3, -odds)[self._box]) > 0

    @cached_property
    def _box(self) -> tuple[slice, ...]:
        return bounding_box(self._brain_cells, 2)

    @cached_property
    def _near(self) -> Cells:
        return self.cells.crop(self._box)

    @cached_property
    def _voxels(self) -> Grid:
        return self.cells.voxels.crop(self._near.box)

    def _segmentation(self, masks: tuple[np.ndarray, ...]) -> Segmentation:
        """Only the segments' boxes are kept, since the grid may be a whole body's."""
        box = self.grid.box_around(self._voxels) or (slice(0, 1),) * 3
        layers: list[dict[int, Patch]] = [{} for _ in range(1 + SEGMENTS[-1].layer)]
        for segment, mask in zip(SEGMENTS, masks, strict=True):
            checkpoint()
            placed = resample_labels(Volume(mask, self._voxels), self.grid.crop(box))
            layers[segment.layer][segment.label] = Patch.at(first_corner(box), placed)
        return Segmentation(
            SparseLayers(self.grid.shape, layers), self.grid, SEGMENTS, identity=self.identity
        )


def _sheet(odds: np.ndarray) -> np.ndarray:
    """The thinnest wall that parts the two signs: of two neighbours that differ, the one nearer to zero."""
    sheet, positive = np.zeros(odds.shape, bool), odds > 0
    for axis, stride in enumerate(sheet.strides):
        before, after = ((slice(None),) * axis + (cut,) for cut in (slice(-1), slice(1, None)))
        checkpoint()
        differs = np.zeros(odds.shape, bool)
        np.not_equal(positive[before], positive[after], out=differs[before])
        firsts = np.flatnonzero(differs)
        is_nearer = np.abs(odds.take(firsts)) <= np.abs(odds.take(firsts + stride))
        sheet.put(np.where(is_nearer, firsts, firsts + stride), True)
    return sheet
