"""Which classes occur only near their strokes, and which everywhere."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..classes import TissueClass
from ..classifiers.base import winners
from ..errors import InputError
from ..sampling import sample_indices
from .layout import NEAR_CELLS, Layout
from .mixtures import ClassMixtures
from .paint import Strokes

_SAMPLE = 8000
_STROKE_SAMPLE = 1500
# A look-alike fits its class better than this share of the class's own strokes do, and by these log odds
# better than any other class.
_ATYPICAL = 0.05
_SURE_LOG_ODDS = 4.0
# A tissue has look-alikes in this share of the distant voxels, at least this densely compared with nearby.
_TISSUE_SHARE = 0.035
_FAR_TO_NEAR = 0.25
# Once two tissues are found the user is mapping tissues, and for the others mere wins count as look-alikes.
# Strokes that leave less than this share of the scan far from them are everywhere themselves.
_LEAST_FAR_SHARE = 0.25
# Someone who paints this much of the normal tissue far from any lesion is surveying, not outlining.
_SURVEY_SHARE = 0.35
# A class is one lesion after all, if this much of what a search everywhere finds is joined to its strokes.
_ONE_LESION_SHARE = 0.8


def typical(model: ClassMixtures, painted: Sequence[np.ndarray], densities: np.ndarray) -> np.ndarray:
    """Where the log `densities` `(classes, voxels)` are like those of each class's `painted` values."""
    least = [
        np.quantile(model.log_densities(values)[index], _ATYPICAL) if len(values) else -np.inf
        for index, values in enumerate(painted)
    ]
    return densities >= np.array(least)[:, None]


def look_alikes(model: ClassMixtures, painted: Sequence[np.ndarray], densities: np.ndarray) -> np.ndarray:
    """Where a voxel is typical of a class, and of no other."""
    runner_up = np.partition(densities, -2, axis=0)[-2]
    return typical(model, painted, densities) & (densities > runner_up + _SURE_LOG_ODDS)


def choose_reach(
    layout: Layout, leaves: Sequence[TissueClass], strokes: Strokes, model: ClassMixtures
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the classes that are near, and of those in doubt, which `single_lesions` is to settle."""
    from scipy.spatial import KDTree

    strokes = [rows[sample_indices(len(rows), _STROKE_SAMPLE)] for rows in strokes]
    painted = np.array([len(rows) > 0 for rows in strokes])
    wishes = np.where(painted, [leaf.reach for leaf in leaves], "everywhere")
    if (wishes == "near").all():
        raise InputError("At least one class must be everywhere, to take the voxels far from all strokes.")

    def is_far(rows: np.ndarray, from_rows: np.ndarray) -> np.ndarray:
        points, origins = (layout.places(part) * layout.scan.grid.spacing for part in (rows, from_rows))
        return np.isinf(KDTree(origins).query(points, distance_upper_bound=NEAR_CELLS * layout.cell_mm)[0])

    sample = sample_indices(len(layout.voxels), _SAMPLE)
    densities = model.log_densities(layout.voxels[sample])
    alike = look_alikes(model, [layout.voxels[rows] for rows in strokes], densities)
    wins = winners(densities) == model.classes_[:, None]
    tissue = _tissues(alike, wins, np.array([is_far(sample, rows) for rows in strokes]), wishes)
    lesion = (wishes == "auto") & ~tissue
    near = lesion | (wishes == "near")
    lesion_rows, normal_rows = (
        np.concatenate([np.empty(0, int), *(strokes[index] for index in np.flatnonzero(kind))])
        for kind in (near, ~near)
    )
    if len(normal_rows) and is_far(normal_rows, lesion_rows).mean() > _SURVEY_SHARE:
        return near & ~lesion, lesion
    return near, np.zeros_like(near)


def _tissues(alike: np.ndarray, wins: np.ndarray, far: np.ndarray, wishes: np.ndarray) -> np.ndarray:
    """Which classes are spread over the scan, from masks `(classes, sampled voxels)`."""

    def is_spread(found: np.ndarray) -> np.ndarray:
        distant, nearby = (
            (found & part).sum(axis=1) / np.maximum(part.sum(axis=1), 1) for part in (far, ~far)
        )
        return distant > np.maximum(_TISSUE_SHARE, _FAR_TO_NEAR * nearby)

    tissue = is_spread(alike) | (far.mean(axis=1) < _LEAST_FAR_SHARE)
    tissue[np.where(wishes == "near", -1, wins.mean(axis=1)).argmax()] = True
    if np.count_nonzero(tissue) > 1:
        tissue |= is_spread(wins)
    return tissue


def single_lesions(layout: Layout, posteriors: np.ndarray, strokes: Strokes, among: np.ndarray) -> np.ndarray:
    """Those of the classes `among` that a search everywhere found hardly anywhere but at their strokes."""
    single = np.zeros_like(among)
    if among.any():
        found, classes = winners(posteriors), np.flatnonzero(among)
        places = layout.places(np.concatenate([strokes[index] for index in classes]))
        joined = joined_to(layout.scan.unmask(among[found]), places)[layout.scan.mask]
        for index in classes:
            own = found == index
            single[index] = np.count_nonzero(own & joined) >= _ONE_LESION_SHARE * np.count_nonzero(own)
    return single


def joined_to(mask: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The connected parts of `mask` that hold one of the indices `places` `(n, 3)`."""
    from scipy import ndimage

    parts, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[parts[tuple(places.T)]] = True
    kept[0] = False
    return kept[parts]
