"""Saved lesion classes in another brain. No strokes show the place, but a lesion is solid and abnormal."""

from itertools import compress

import numpy as np

from ...base.sampling import take_rows
from ...classifiers.class_mixtures import ClassMixtures
from ...image.grid import bounding_box
from ...image.morphology import dilate, fill_holes
from ...image.smoothing import gaussian, smoothed_probabilities
from ..classes import ClassTree
from ..voxels import ScanVoxels

# Neither the classes' looks nor the scan's own normal tissues are ever surer than this.
_LOOKS_DOUBT, _OWN_DOUBT = 0.007, 0.02
# Classes from other patients fit a lesion less well than they fit normal tissue.
_LESION_ODDS = 1.6
_SMOOTHING_MM = 2.0
# A piece stays if it has this share of the most that any piece has of its main class, and is no mere speck.
_LESSER_PIECE, _SPECK = 0.2, 0.02
# More Gaussians would each learn one of the training patients.
_GAUSSIANS = 1
# The classes' proportions differ much from one lesion to the next.
_PRIOR_POWER = 0.5
# A result is in doubt if it holds less than this share of the classes' look-alikes, if less than this share
# of it is such, or if its voxels' leading classes have less than this mean probability.
_LEAST_GATHERED, _LEAST_ALIKE, _LEAST_SURENESS = 0.25, 0.4, 0.68


def gather_lesions(voxels: ScanVoxels, tree: ClassTree, posteriors: np.ndarray) -> list[str]:
    """Keep the lesion classes' `posteriors` to solid pieces, in place. Gives warnings."""
    lesion, priors = np.array([leaf.lesion for leaf in tree.leaves]), tree.prior_array().astype(np.float32)
    looks, scan = posteriors[lesion].sum(axis=0), voxels.scan
    sigma = _SMOOTHING_MM / scan.grid.spacing
    odds = _LESION_ODDS * _odds(looks, _LOOKS_DOUBT) * _odds(voxels.abnormal, _OWN_DOUBT)
    evidence = gaussian(scan.unmask(odds / (1 + odds)), sigma)
    solid = _main_pieces((evidence > 0.5) & scan.mask, posteriors[np.ix_(lesion, evidence[scan.mask] > 0.5)])
    # The border is soft on both sides, and what a piece encloses is part of it.
    region = dilate(solid, 2, scan.mask)
    rows = np.flatnonzero(region[scan.mask])
    chance = np.where(solid[region], evidence[region].clip(min=0.6), evidence[region].clip(max=0.49))

    posteriors += np.float32(1e-20) * priors[:, None]  # for voxels that only a lesion class could explain
    posteriors[lesion] = 0
    posteriors /= posteriors.sum(axis=0)
    if len(rows) == 0:
        return ["No lesion like those that the classes came from was found in this scan."]
    mixtures = ClassMixtures(
        list(compress(tree.descriptions, lesion)), priors[lesion] ** _PRIOR_POWER, _GAUSSIANS
    )
    parts = np.ascontiguousarray(mixtures.predict_proba(take_rows(voxels.values, rows)).T)
    parts = smoothed_probabilities(parts, region[bounding_box(region)], sigma)
    sureness = parts.max(axis=0) @ chance / chance.sum()
    # Classes that share a voxel would each lose it to normal tissue, so their leader takes nearly all.
    parts = (parts / parts.max(axis=0)) ** 12
    parts /= parts.sum(axis=0)
    posteriors[:, rows] *= 1 - chance
    posteriors[np.ix_(lesion, rows)] = parts * chance

    return _doubts(looks[rows].sum() / max(looks.sum(), 1), looks[rows] @ chance / chance.sum(), sureness)


def _odds(probability: np.ndarray, doubt: float) -> np.ndarray:
    return (probability + np.float32(doubt)) / (np.float32(1 + doubt) - probability)


def _main_pieces(found: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """`looks` is `(lesion classes, voxels found)`. A cyst stays beside a tumour if it has its own class."""
    from scipy import ndimage

    if found.any():
        box = bounding_box(found, 1)
        pieces = ndimage.label(found[box])[0]
        amounts = np.array([np.bincount(pieces[found[box]], row) for row in looks])
        strongest = amounts.max(axis=1)[amounts.argmax(axis=0)]
        is_main = amounts.max(axis=0) > np.maximum(_LESSER_PIECE * strongest, _SPECK * amounts.max())
        found[box] = fill_holes(is_main[pieces])
    return found


def _doubts(gathered: float, alike: float, sureness: float) -> list[str]:
    if gathered < _LEAST_GATHERED:
        reason = "most of what looks like them lies scattered outside it"
    elif alike < _LEAST_ALIKE:
        reason = "much of it looks more like their normal tissue"
    elif sureness < _LEAST_SURENESS:
        reason = "its parts fit several classes about equally"
    else:
        return []
    return [
        f"The lesion found is unlike those that the classes came from: {reason}. Look at the result, and "
        "paint strokes on this scan if it is wrong."
    ]
