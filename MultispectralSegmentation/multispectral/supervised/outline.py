"""Outlining the classes that lie near their strokes. All others count as one here: the background, row 0.

A class's prior falls with the distance from its strokes, along paths for which it is costly to cross from
one class's looks to another's. The work is done on cells, in a box around the lesion.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..classes.descriptions import Description
from ..classifiers.base import softmax, winners
from ..progress import Progress, part, silent
from ..volume import Box, bounding_box
from .geodesic import geodesic_distances
from .layout import NEAR_CELLS, Layout, smoothed
from .mixtures import ClassMixtures
from .paint import Strokes, enriched
from .reach import joined_to, look_alikes

# Looks alone never make a class less likely than this, as strokes show only part of a class.
_DOUBT = 0.005
# Channels and neighbours repeat each other's evidence, so looks count with this power.
_LOOKS_POWER = 0.5
# A change of 1 in a log posterior costs a path as much as this many cells.
_CELLS_PER_LOG = 6.0
# The prior is (offset + distance) ** -power.
_DISTANCE_OFFSET = 2.0
_DISTANCE_POWER = 3.5
_BACKGROUND_ODDS = 1.5
_SMOOTHING_CELLS = 0.5
_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Outline:
    """The voxels `rows` that a near class may have, which are `mask` within the scan's `box`.

    `log_priors` is `(1 + near classes, rows)`; `guess` is the row that wins on cells, and `strokes` index
    `rows`.
    """

    layout: Layout
    box: Box
    mask: np.ndarray
    rows: np.ndarray
    strokes: Strokes
    log_priors: np.ndarray
    guess: np.ndarray

    @classmethod
    def trace(
        cls,
        layout: Layout,
        descriptions: Sequence[Description],
        strokes: Strokes,
        progress: Progress = silent,
    ) -> Outline:
        seeds = np.zeros((len(strokes), *layout.cell_counts.shape), bool)
        for cells, rows in zip(seeds, strokes, strict=True):
            cells[tuple((layout.places(rows) // layout.factors).T)] = True
        cells, close = _surroundings(layout, descriptions, seeds)
        log_priors, classes = _priors(layout, descriptions, seeds, cells, close, progress)

        box = layout.voxel_box(cells)
        inside = layout.scan.mask[box]
        shape, weights = inside.shape, (layout.cell_counts[cells] > 0).astype(np.float32)
        # Where the background leads by more than looks can make up, there is nothing to decide.
        lead = log_priors[0] - log_priors[1:].max(axis=0)
        undecided = close & (lead < 2 - _LOOKS_POWER * np.log(_DOUBT)) | seeds[1:, *cells].any(axis=0)
        mask = inside & (layout.spread(undecided.astype(np.float32), shape) > 0)
        totals = layout.spread(weights, shape)[mask]
        fine = np.array([layout.spread(prior * weights, shape)[mask] / totals for prior in log_priors])
        at = np.ix_(*(np.arange(side) // factor for side, factor in zip(shape, layout.factors, strict=True)))
        rows = layout.rows_in(box)[mask[inside]]
        own = [np.flatnonzero(np.isin(rows, painted, kind="table")) for painted in strokes]
        return cls(layout, box, mask, rows, own, fine, classes[at][mask])

    def posteriors(self, looks: np.ndarray, smooth: bool) -> np.ndarray:
        """`(1 + near classes, rows)`, from the posteriors that a classifier gives under equal priors."""
        posteriors = self.log_priors + _LOOKS_POWER * np.log(looks + np.float32(_DOUBT))
        softmax(posteriors)
        if smooth:
            sigma = _SMOOTHING_CELLS * self.layout.cell_mm / self.layout.scan.grid.spacing
            posteriors = smoothed(posteriors, self.mask, sigma)
        lesion = np.zeros(self.mask.shape, bool)
        painted = np.concatenate(self.strokes[1:])
        found = winners(posteriors) > 0
        found[painted] = True
        lesion[self.mask] = found
        places = np.unravel_index(np.flatnonzero(self.mask)[painted], self.mask.shape)
        detached = found & ~joined_to(lesion, np.transpose(places))[self.mask]
        posteriors[:, detached] = np.eye(len(posteriors), 1)
        return posteriors


def _surroundings(
    layout: Layout, descriptions: Sequence[Description], seeds: np.ndarray
) -> tuple[Box, np.ndarray]:
    """A box of cells, and in it those close to the strokes or to solid look-alikes that are joined to them."""
    from scipy import ndimage

    inside, means = layout.cell_counts > 0, layout.cell_means
    painted = [means[:, cells].T for cells in seeds]
    alike = np.zeros(inside.shape, np.float32)
    alike[inside] = look_alikes(ClassMixtures(descriptions), painted, means[:, inside].T)[1:].any(axis=0)
    near = seeds[1:].any(axis=0)
    lesion = joined_to((ndimage.uniform_filter(alike, 3) > 0.5) | near, np.argwhere(near))
    box = bounding_box(lesion, np.ceil(NEAR_CELLS / layout.cell_spacing) + 1)
    return box, ndimage.distance_transform_edt(~lesion[box], layout.cell_spacing) <= NEAR_CELLS


def _priors(
    layout: Layout,
    descriptions: Sequence[Description],
    seeds: np.ndarray,
    box: Box,
    close: np.ndarray,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Log priors of the cells in `box`, and each cell's class.

    Distant cells teach the background the tissues that nobody painted. The second round also learns from
    the first one's outline, which has the borders that strokes keep clear of.
    """
    distant = layout.cell_counts > 0
    distant[box] &= ~close
    inside = layout.cell_counts[box] > 0
    values = layout.cell_means[:, *box][:, inside].T
    seeds = seeds[:, *box].copy()
    seeds[0] |= distant[box]
    learnt = [enriched(descriptions[0], layout.cell_means[:, distant].T), *descriptions[1:]]
    looks = np.zeros(seeds.shape, np.float32)
    for number in range(_ROUNDS):
        looks[:, inside] = np.log(ClassMixtures(learnt).predict_proba(values).T + np.float32(_DOUBT))
        step = part(progress, number / _ROUNDS, (number + 1) / _ROUNDS)
        distances = geodesic_distances(seeds, _CELLS_PER_LOG * looks, inside, layout.cell_spacing, step)
        log_priors = -_DISTANCE_POWER * np.log(_DISTANCE_OFFSET + distances)
        log_priors[0] += np.log(_BACKGROUND_ODDS)
        classes = winners((log_priors + _LOOKS_POWER * looks).reshape(len(looks), -1)).reshape(inside.shape)
        learnt = [
            enriched(description, values[((classes == index) & close)[inside]])
            for index, description in enumerate(descriptions)
        ]
    return log_priors, classes
