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
# A look-alike fits a class at least as well as all but this share of the class's own strokes do.
_ATYPICAL = 0.2
# A tissue has distant look-alikes in this share of the scan, and this many for each one nearby.
_TISSUE_SHARE = 0.01
_FAR_PER_NEAR = 2.0
# Someone who paints this much of the normal tissue far from any lesion is surveying, not outlining.
_SURVEY_SHARE = 0.35
# A class is one lesion after all, if this much of what a search everywhere finds is joined to its strokes.
_ONE_LESION_SHARE = 0.8


def look_alikes(model: ClassMixtures, painted: Sequence[np.ndarray], voxels: np.ndarray) -> np.ndarray:
    """`(classes, voxels)`: true where a class wins and the voxel is typical of its `painted` values."""
    densities = model.log_densities(voxels)
    alike = winners(densities) == model.classes_[:, None]
    for index, values in enumerate(painted):
        if len(values):
            alike[index] &= densities[index] >= np.quantile(model.log_densities(values)[index], _ATYPICAL)
    return alike


def choose_reach(
    layout: Layout, leaves: Sequence[TissueClass], strokes: Strokes, model: ClassMixtures
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the classes that are near, and of those in doubt, which `is_one_lesion` is to settle."""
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
    alike = look_alikes(model, [layout.voxels[rows] for rows in strokes], layout.voxels[sample])
    far = np.array([is_far(sample, rows) for rows in strokes])
    distant, nearby = (alike & far).mean(axis=1), (alike & ~far).mean(axis=1)
    tissue = (distant > np.maximum(_TISSUE_SHARE, _FAR_PER_NEAR * nearby)) | (far.mean(axis=1) < 0.5)
    if not ((wishes == "everywhere") | (tissue & (wishes == "auto"))).any():
        tissue[np.where(wishes == "auto", distant + nearby, -1).argmax()] = True
    lesion = (wishes == "auto") & ~tissue
    near = lesion | (wishes == "near")
    lesion_rows, normal_rows = (
        np.concatenate([np.empty(0, int), *(strokes[index] for index in np.flatnonzero(kind))])
        for kind in (near, ~near)
    )
    if len(normal_rows) and is_far(normal_rows, lesion_rows).mean() > _SURVEY_SHARE:
        return near & ~lesion, lesion
    return near, np.zeros_like(near)


def is_one_lesion(layout: Layout, found: np.ndarray, rows: np.ndarray) -> bool:
    """Whether nearly all voxels of the mask `found` are joined to the strokes `rows`."""
    joined = joined_to(layout.scan.unmask(found), layout.places(rows))
    return np.count_nonzero(joined) >= _ONE_LESION_SHARE * np.count_nonzero(found)


def joined_to(mask: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The connected parts of `mask` that hold one of the indices `places` `(n, 3)`."""
    from scipy import ndimage

    parts, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[parts[tuple(places.T)]] = True
    kept[0] = False
    return kept[parts]
