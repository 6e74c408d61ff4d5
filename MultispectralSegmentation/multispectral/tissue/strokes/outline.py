"""Outlining the classes that lie near their strokes. All others count as one here: the background, row 0.

A class's prior falls with the distance from its strokes, along paths for which it is costly to cross from
one class's looks to another's. The work is done on cells, in a box around the lesion.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.checkpoints import checkpoint
from ...base.progress import Progress, silent
from ...classifiers.base import winners
from ...classifiers.class_mixtures import ClassMixtures
from ...classifiers.descriptions import Description
from ...image.grid import Box, bounding_box
from ...image.morphology import joined_to
from ...lesion.border import Border
from ..voxels import NEAR_CELLS, ScanVoxels
from .geodesic import FAR, geodesic_distances
from .look_alikes import fits_strokes
from .paint import Strokes, enriched

# Looks alone never make a class less likely than this, as strokes show only part of a class.
_DOUBT = 0.002
# Channels and neighbours repeat each other's evidence, so looks count with this power.
_LOOKS_POWER = 0.6
# A change of 1 in a log posterior costs a path as much as this many cells.
_CELLS_PER_LOG = 6.0
# The prior is (offset + distance) ** -power.
_DISTANCE_OFFSET = 2.0
_DISTANCE_POWER = 3.5
_BACKGROUND_ODDS = 1.5
_SMOOTHING_CELLS = 0.5
# Near classes that share a voxel would each lose it to the background, so their leader takes most of it.
_LEADER_POWER = 3
# A look-alike beats the background by these log odds.
_SURE_LOG_ODDS = 2.0
# Distant cells stand in for strokes of the background that lie this many cells further off.
_UNPAINTED_DISTANCE = 20


@dataclass(frozen=True, eq=False)
class Outline:
    """The voxels `rows` that a near class may have, which are those of `border`.

    `painted` marks those with strokes of a near class. `log_priors` is `(1 + near classes, rows)`, and
    `guess` is the class of each one's cell.
    """

    voxels: ScanVoxels
    border: Border
    rows: np.ndarray
    painted: np.ndarray
    log_priors: np.ndarray
    guess: np.ndarray

    @classmethod
    def trace(
        cls,
        voxels: ScanVoxels,
        descriptions: Sequence[Description],
        strokes: Strokes,
        progress: Progress = silent,
    ) -> Outline:
        seeds = np.zeros((len(strokes), *voxels.cell_counts.shape), bool)
        for cells, rows in zip(seeds, strokes, strict=True):
            cells[tuple(voxels.cells.holding(voxels.places(rows)).T)] = True
        cells, close = _search_area(voxels, descriptions, seeds)
        log_priors, classes = _priors(voxels, descriptions, seeds, cells, close, progress)

        area = voxels.cells.crop(cells)
        inside = voxels.scan.mask[area.box]
        # Where the background leads by more than looks can make up, there is nothing to decide.
        lead = log_priors[0] - log_priors[1:].max(axis=0)
        undecided = close & (lead < _SURE_LOG_ODDS - _LOOKS_POWER * np.log(_DOUBT)) | seeds[1:, *cells].any(
            axis=0
        )
        border = Border.of(area, undecided, voxels.cell_counts[cells] > 0, inside)
        rows = voxels.rows_in(area.box)[border.mask[inside]]
        painted = np.isin(rows, np.concatenate(strokes[1:]), kind="table")
        return cls(
            voxels, border, rows, painted, border.spread(log_priors), area.nearest(classes)[border.mask]
        )

    def posteriors(self, looks: np.ndarray, smooth: bool) -> np.ndarray:
        """`(1 + near classes, rows)`, from the posteriors that a classifier gives under equal priors."""
        scores = self.log_priors + _LOOKS_POWER * np.log(looks + np.float32(_DOUBT))
        sigma = _SMOOTHING_CELLS * self.voxels.cell_mm / self.voxels.scan.grid.spacing
        posteriors = self.border.posteriors(scores, sigma if smooth else None)
        leading = (posteriors[1:] + np.float32(1e-9)) ** _LEADER_POWER
        posteriors[1:] = leading / leading.sum(axis=0) * (1 - posteriors[0])
        posteriors[:, self._detached(winners(posteriors) > 0)] = np.eye(len(posteriors), 1)
        return posteriors

    def _detached(self, found: np.ndarray) -> np.ndarray:
        """Those of the rows `found` that are not joined to the strokes of a near class."""
        found[self.painted] = True
        lesion = np.zeros(self.border.mask.shape, bool)
        lesion[self.border.mask] = found
        places = np.unravel_index(np.flatnonzero(self.border.mask)[self.painted], self.border.mask.shape)
        return found & ~joined_to(lesion, np.transpose(places))[self.border.mask]


def _search_area(
    voxels: ScanVoxels, descriptions: Sequence[Description], seeds: np.ndarray
) -> tuple[Box, np.ndarray]:
    """A box of cells, and those in it close to the strokes or to solid look-alikes joined to them."""
    from scipy import ndimage

    inside, means = voxels.cell_counts > 0, voxels.cell_means
    painted = [means[:, cells].T for cells in seeds]
    alike = np.zeros(inside.shape, np.float32)
    model = ClassMixtures(descriptions)
    densities = model.log_densities(means[:, inside].T, checkpoint)
    sure = fits_strokes(model, painted, densities) & (densities > densities[0] + _SURE_LOG_ODDS)
    alike[inside] = sure.any(axis=0)
    near = seeds[1:].any(axis=0)
    checkpoint()
    lesion = joined_to((ndimage.uniform_filter(alike, 3) > 0.5) | near, np.argwhere(near))
    box = bounding_box(lesion, np.ceil(NEAR_CELLS / voxels.cell_spacing) + 1)
    return box, ndimage.distance_transform_edt(~lesion[box], voxels.cell_spacing) <= NEAR_CELLS


def _priors(
    voxels: ScanVoxels,
    descriptions: Sequence[Description],
    seeds: np.ndarray,
    box: Box,
    close: np.ndarray,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Log priors of the cells in `box`, and each cell's class."""
    distant = voxels.cell_counts > 0
    distant[box] &= ~close
    inside = voxels.cell_counts[box] > 0
    # Distant cells teach the background the tissues that nobody painted.
    model = ClassMixtures([enriched(descriptions[0], voxels.cell_means[:, distant].T), *descriptions[1:]])
    looks = np.zeros((len(seeds), *inside.shape), np.float32)
    looks[:, inside] = np.log(model.looks(voxels.cell_means[:, *box][:, inside].T) + _DOUBT)
    starts = np.where(seeds[:, *box], 0, FAR)
    starts[0, distant[box] & ~seeds[0][box]] = _UNPAINTED_DISTANCE
    distances = geodesic_distances(starts, _CELLS_PER_LOG * looks, inside, voxels.cell_spacing, progress)
    log_priors = -_DISTANCE_POWER * np.log(_DISTANCE_OFFSET + distances)
    log_priors[0] += np.log(_BACKGROUND_ODDS)
    scores = log_priors + _LOOKS_POWER * looks
    return log_priors, winners(scores.reshape(len(scores), -1)).reshape(inside.shape)
