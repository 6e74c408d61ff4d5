"""A rough outline: the body that a threshold on one contrast map leaves at the click."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..image.morphology import erode
from .patch import Patch
from .shapes import Cell, body_of, distances_from, roundness, with_enclosed
from .smoothing import blur

# The threshold, as a share of the lesion's height. The edge of a blurred step lies near half its height.
LEVEL = 0.45
_LEAST_LEVEL = 0.6
_NEAR_CELLS = 4
# The height is measured nearby, so that a leak to something brighter does not raise it.
_HEIGHT_CELLS = 15
_RIM_MM = 40
# A body less round than this may be an arc of a rim that is too thin to have an interior.
_ARC = 0.4
_LARGEST_SHARE_OF_TISSUE = 0.4
# A sketch below this height is only the fringe of a lesion, if it holds something this many times brighter.
_FRINGE_HEIGHT = 3.0
_FRINGE_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class Sketch:
    """`height` is the contrast of the lesion's bright part, and `share` the threshold's share of it."""

    mask: np.ndarray
    height: float
    share: float


class Sketcher:
    """Sketches within the `allowed` cells of one map, in which lesions are bright.

    `usual` is the contrast that the bright end of normal tissue reaches.
    """

    def __init__(self, contrast: np.ndarray, patch: Patch, allowed: np.ndarray, click: Cell) -> None:
        self.contrast = blur(contrast, patch.tissue, 0.7)
        self.patch, self.allowed, self.click = patch, allowed, click
        self.usual = _usual_contrast(self.contrast, patch.inner)
        self._distances = distances_from(click, contrast.shape)
        self._near = (self._distances <= _NEAR_CELLS) & allowed

    def at_click(self, share: float = LEVEL) -> Sketch | None:
        """The bright body at the click, or else the rim around a dark click."""
        sketch = self._settle(self._distances, share)
        if sketch is None or not sketch.mask[self.click]:
            sketch = (self.contrast[self.click] <= 0 and self._rim(share)) or sketch
        elif roundness(sketch.mask) < _ARC and (rim := self._rim(share)) and roundness(rim.mask) > 2 * _ARC:
            sketch = rim
        if sketch is not None and share == LEVEL and sketch.height < _FRINGE_HEIGHT:
            sketch = self._summit(sketch) or sketch
        return self._filled(sketch)

    def nearby(self) -> Sketch | None:
        """The brightest body within twice the usual distance, unless that is the one at the click."""
        further = (self._distances <= 2 * _NEAR_CELLS) & self.allowed
        if self.contrast[further].max(initial=0) < _FRINGE_RATIO * self.contrast[self._near].max(initial=0):
            return None
        return self._filled(self._settle(self._distances / 2, LEVEL))

    def _filled(self, sketch: Sketch | None) -> Sketch | None:
        if sketch is None or sketch.mask.sum() > _LARGEST_SHARE_OF_TISSUE * self.patch.tissue.sum():
            return None
        return Sketch(with_enclosed(sketch.mask) & self.allowed, sketch.height, sketch.share)

    def rank(self, sketch: Sketch) -> tuple[bool, bool, float]:
        """Compares sketches of different maps. The best is large, bright and unlike anything elsewhere."""
        alike = erode(self.contrast > sketch.share * sketch.height)
        rarity = (np.count_nonzero(alike & sketch.mask) + 1) / (np.count_nonzero(alike) + 1)
        holds = bool(sketch.mask[self.click])
        encloses = holds and bool(self.contrast[self.click] < 0)
        return holds, encloses, rarity * np.count_nonzero(sketch.mask) * min(sketch.height, 5) ** 2

    def _above(self, level: float) -> np.ndarray:
        return (self.contrast > max(level, _LEAST_LEVEL)) & self.allowed

    def _settle(self, distances: np.ndarray, share: float) -> Sketch | None:
        """A threshold gives a body, whose height gives a better threshold."""
        marks = (distances <= _NEAR_CELLS) & self.allowed
        height = float(self.contrast[marks].max(initial=0))
        for _ in range(3):
            bright = self._above(share * height)
            mask = body_of(bright, marks)
            bright &= mask & (distances <= _HEIGHT_CELLS)
            if not bright.any():
                return None
            previous, height = height, float(np.percentile(self.contrast[bright], 85))
            marks = bright & (self.contrast >= np.float32(height))
            if abs(height - previous) < 0.05 * height:
                break
        return Sketch(mask, height, share)

    def _rim(self, share: float) -> Sketch | None:
        around = (self._distances * self.patch.cell_mm <= _RIM_MM) & self.allowed
        height = float(np.percentile(self.contrast[around], 99)) if around.any() else 0
        mask = body_of(with_enclosed(self._above(share * height) & around), self._near)
        return Sketch(mask, height, share) if mask[self.click] and height > 1.5 * self.usual else None

    def _summit(self, fringe: Sketch) -> Sketch | None:
        """The sketch from the brightest thick part of this one, if that is much brighter."""
        thick = erode(fringe.mask & self._above(_FRINGE_RATIO * fringe.height))
        if np.count_nonzero(thick) < 0.003 * np.count_nonzero(fringe.mask) + 1:
            return None
        summit = np.unravel_index(np.where(body_of(thick, thick), self.contrast, 0).argmax(), thick.shape)
        return self._settle(distances_from(summit, thick.shape), LEVEL)


def _usual_contrast(contrast: np.ndarray, tissue: np.ndarray) -> float:
    """Measured in eight parts of the tissue, of which a lesion spoils only some."""
    cells = np.argwhere(tissue)[::3]
    octants = (cells > cells.mean(axis=0)) @ [4, 2, 1]
    values = contrast[tuple(cells.T)]
    ends = [np.percentile(values[octants == octant], 90) for octant in np.unique(octants)]
    return float(np.percentile(ends, 30))
