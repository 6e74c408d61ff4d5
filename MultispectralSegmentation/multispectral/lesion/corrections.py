"""Further marks. Each changes the outline around itself, the further the deeper it lies in the error."""

from __future__ import annotations

import numpy as np

from ..image.distance import distances_to
from ..image.grid import Box, Grid
from ..image.morphology import dilate, pieces_touching
from .appearance import voxel_mask
from .looks import View
from .marks import Mark

# A mark's reach is this many fortieths of the view, and so many more for each that it lies from the outline.
_REACH = 7.0
_REACH_PER_DEPTH = 3.5
# It never reaches beyond this share of the image's length, 30 mm in a head, kept within so many voxels.
_FARTHEST = 0.125
_FARTHEST_VOXELS = (14, 72)
# The log-odds that the mark's own cells are given, and the share of the reach over which that fades.
_CONVICTION = 3.5
_FADING = 0.5
# The push is even out to this share of the mark's depth, and a deep mark reaches this multiple of its depth.
_PLATEAU = 0.85
_BEYOND = 1.4
# Cells whose features differ from the marked ones by this much feel a little over half of the push.
_LIKENESS = 1.2
# Log-odds against a change at the very end of the reach, which keep it from ending in a sphere.
_RELUCTANCE = 2.0


def correction(
    view: View, odds: np.ndarray, so_far: np.ndarray, mark: Mark, opposed: np.ndarray
) -> tuple[Box, np.ndarray]:
    """The voxels that join the mark's side, in a box.

    `odds` is what the network says once it has seen the mark. The outline `so_far` and the `opposed` marks
    are on the view's cells.
    """
    sign, marked = (1 if mark.inside else -1), mark.on_cells(view.cells)
    right = so_far == mark.inside
    farthest = np.clip(_FARTHEST * view.images.lengths.max(), *_FARTHEST_VOXELS) / view.cell
    distances = _distances(marked, 2 * farthest)
    depths = distances[right] if mark.is_click else [_distances(right, farthest)[marked].max()]
    depth = np.min(depths, initial=farthest)
    reach = min(_REACH * view.fortieth + _REACH_PER_DEPTH * depth, max(farthest, _BEYOND * depth))
    free = (distances < reach) & view.seen
    if opposed.any():
        free &= distances < 2 * _distances(opposed, farthest)
    plateau = _PLATEAU * depth
    distances = np.clip((distances - plateau) / (reach - plateau), 0, 1)
    nearness = np.exp(-0.5 * np.square(distances / _FADING))
    scores = sign * odds
    push = max(_CONVICTION - float(scores[marked].mean()), 0) * nearness * _likeness(view, marked)
    scores = scores + push - _RELUCTANCE * distances**4
    changed = pieces_touching((scores > 0) & free & dilate(~right) | marked, marked)
    side = changed | right
    scores = np.where(right, np.maximum(scores, 1), scores)
    cells = view.crop_around(changed)
    voxels = voxel_mask(view, sign * scores, side if mark.inside else ~side, cells)
    area = view.cells.crop(cells)
    return area.box, (voxels == mark.inside) & area.nearest((dilate(changed) & free | marked)[cells])


def _distances(cells: np.ndarray, farthest: float) -> np.ndarray:
    if not cells.any():
        return np.full(cells.shape, np.inf, np.float32)
    return distances_to(cells, Grid(cells.shape, np.eye(4)), min(farthest, max(cells.shape)))


def _likeness(view: View, marked: np.ndarray) -> np.ndarray:
    own = view.features[:, marked].mean(axis=1)[:, None, None, None]
    return np.exp(-0.5 / _LIKENESS**2 * np.square(view.features - own).mean(axis=0))
