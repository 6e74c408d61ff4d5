"""Which classes occur only near their strokes, and which everywhere."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ...base.errors import InputError
from ...base.sampling import sample_indices
from ...classifiers.base import winners
from ...classifiers.class_mixtures import ClassMixtures
from ...image.distance import nearest_distances
from ...image.morphology import dilate, joined_to
from ...image.slabs import from_slabs, gathered
from ..classes import TissueClass
from ..voxels import NEAR_CELLS, ScanVoxels
from .look_alikes import look_alikes
from .paint import Strokes
from .rings import ring_among
from .scattered import scattered_classes

_SAMPLE = 8000
_STROKE_SAMPLE = 1500
# A tissue has look-alikes in this share of the distant voxels, at least this densely compared with nearby.
_TISSUE_SHARE = 0.035
_FAR_TO_NEAR = 0.25
# Once two tissues are found the user is mapping tissues, and for the others mere wins count as look-alikes.
# Strokes that leave less than this share of the scan far from them are everywhere themselves.
_LEAST_FAR_SHARE = 0.25
# Someone is mapping tissues, not outlining, whose normal tissue lies by this share far from any lesion, and
# comes close to this share of a slice.
_MAPPING_FAR_SHARE = 0.35
_MAPPING_SLICE_SHARE = 0.7
# A class is one lesion after all, if this much of what a search everywhere finds is joined to its strokes.
_ONE_LESION_SHARE = 0.7
_SEVERAL_SPOTS = 3


def choose_near(
    voxels: ScanVoxels, leaves: Sequence[TissueClass], strokes: Strokes, model: ClassMixtures
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the classes that are near, and of those in doubt, which `single_lesions` is to settle."""
    ring, all_strokes = ring_among(voxels, strokes), strokes
    strokes = [rows[sample_indices(len(rows), _STROKE_SAMPLE)] for rows in strokes]
    painted = np.array([len(rows) > 0 for rows in strokes])
    wishes = np.where(painted, [leaf.reach for leaf in leaves], "everywhere")
    if (wishes == "near").all():
        raise InputError("At least one class must be everywhere, to take the voxels far from all strokes.")

    sample = sample_indices(len(voxels.values), _SAMPLE)
    densities = model.log_densities(voxels.values[sample])
    alike = look_alikes(model, [voxels.values[rows] for rows in strokes], densities)
    wins = winners(densities) == model.classes_[:, None]
    far = np.array([_is_far(voxels, sample, rows, NEAR_CELLS) for rows in strokes])
    tissue = _tissues(alike, wins, far, wishes)
    # A lung tumour looks like half of the body. Only the ring around it says what is meant.
    if ring is not None and wishes[ring] != "near" and far.mean(axis=1).min() >= _LEAST_FAR_SHARE:
        tissue = model.classes_ == ring
    lesion = (wishes == "auto") & ~tissue
    near = lesion | (wishes == "near")
    if lesion.any() and _paints_whole_slice(
        voxels, *(np.concatenate(list(compress(strokes, kind))) for kind in (near, ~near))
    ):
        return near & ~lesion, lesion
    dabbed = lesion & (ring is None) & _in_several_places(voxels, all_strokes, lesion)
    in_doubt = scattered_classes(voxels, strokes, model, dabbed)
    return near & ~in_doubt, in_doubt


def _in_several_places(voxels: ScanVoxels, strokes: Strokes, among: np.ndarray) -> bool:
    """Whether these classes are painted in spots that lie too far apart for one lesion."""
    from scipy import ndimage

    if not among.any():
        return False
    rows = np.concatenate(list(compress(strokes, among)))
    spots = np.zeros(voxels.cells.grid.shape, bool)
    spots[tuple(voxels.cells.holding(voxels.places(rows)).T)] = True
    return ndimage.label(dilate(spots, NEAR_CELLS // 4))[1] >= _SEVERAL_SPOTS


def _is_far(voxels: ScanVoxels, rows: np.ndarray, from_rows: np.ndarray, cells: float) -> np.ndarray:
    points, origins = (voxels.places(part) * voxels.scan.grid.spacing for part in (rows, from_rows))
    return np.isinf(nearest_distances(points, origins, cells * voxels.cell_mm))


def _paints_whole_slice(voxels: ScanVoxels, lesion: np.ndarray, normal: np.ndarray) -> bool:
    """Whether the rows `normal` show the tissue of a whole slice, not just the surroundings of `lesion`."""
    if len(normal) == 0 or _is_far(voxels, normal, lesion, NEAR_CELLS).mean() < _MAPPING_FAR_SHARE:
        return False
    counts = [np.bincount(along) for along in voxels.places(normal).T]
    axis = max(range(3), key=lambda axis: counts[axis].max())
    fullest = int(counts[axis].argmax())
    plane = voxels.rows_in((slice(None),) * axis + (slice(fullest, fullest + 1),))
    plane = plane[sample_indices(len(plane), _SAMPLE)]
    bare = _is_far(voxels, plane, np.concatenate([lesion, normal]), NEAR_CELLS / 2)
    return bool(1 - bare.mean() > _MAPPING_SLICE_SHARE)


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


def single_lesions(
    voxels: ScanVoxels, posteriors: np.ndarray, strokes: Strokes, among: np.ndarray
) -> np.ndarray:
    """Those of the classes `among` that a search everywhere found hardly anywhere but at their strokes."""
    if not among.any():
        return among
    found = from_slabs(lambda rows: winners(posteriors[:, rows]), posteriors.shape[1:], np.uint8)
    places = voxels.places(np.concatenate(list(compress(strokes, among))))
    joined = gathered(joined_to(voxels.scan.unmask(among[found]), places), voxels.scan.mask)
    at_strokes, in_all = (
        np.array([is_among and np.count_nonzero(part == index) for index, is_among in enumerate(among)], int)
        for part in (found[joined], found)
    )
    as_a_whole = at_strokes.sum() >= _ONE_LESION_SHARE * in_all.sum()
    return among & (as_a_whole | (at_strokes >= _ONE_LESION_SHARE * in_all))
