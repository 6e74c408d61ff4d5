"""Lesions that lie scattered in a brain's white matter, as those of multiple sclerosis do."""

from itertools import compress

import numpy as np

from ...base.sampling import sample_indices, take_rows
from ...classifiers.class_mixtures import ClassMixtures
from ...image.distance import nearest_distances
from ..classes import ClassTree
from ..voxels import NEAR_CELLS, ScanVoxels
from .look_alikes import fits_strokes
from .paint import Strokes, values_at
from .whole_scan import HIGHEST_RARE_PRIOR

# White matter is where it makes up this share of the normal solid tissue around.
_WHITE = 0.6
_DOUBT = 0.05
# A class is no tissue of its own if it fills less than this share of the brain.
_RARE, _TYPICAL_LOAD = 0.05, 0.01
# Look-alikes lie all over if this many separate ones of this size are far from the strokes.
_SEVERAL, _LEAST_ML = 5, 0.02
# Beside a large tumour, the few spots of an ageing brain are not worth a warning.
_NOTABLE = 0.1
_STROKE_SAMPLE = 1500


def favour_white_matter(
    voxels: ScanVoxels, posteriors: np.ndarray, strokes: Strokes, priors: np.ndarray
) -> None:
    """In place: a rare class that was painted in white matter is likelier there than in look-alike cortex."""
    if voxels.brain is None:
        return
    for index in np.flatnonzero(posteriors.mean(axis=1) < _RARE).tolist():
        rows = strokes[index]
        if not posteriors[index].any() or len(rows) == 0:
            continue
        if voxels.white_around[rows].mean() > _WHITE and voxels.abnormal[rows].mean() > 0.5:
            # People paint the slice with the most lesions, so the paint's share says little of the brain's.
            prior = np.sqrt(_TYPICAL_LOAD * np.mean(posteriors[index] > 0.5))
            posteriors[index] *= (voxels.white_around + _DOUBT) / (1 + _DOUBT - voxels.white_around)
            posteriors[index] *= np.float32(prior / min(priors[index], HIGHEST_RARE_PRIOR) + 1e-3)
            posteriors /= posteriors.sum(axis=0) + np.float32(1e-30)


def confinement_warnings(
    voxels: ScanVoxels, tree: ClassTree, strokes: Strokes, near: np.ndarray, found: float
) -> list[str]:
    """For the classes `near`, which together have `found` so many abnormal voxels."""
    scattered = scattered_classes(voxels, strokes, ClassMixtures(tree.descriptions), near, _NOTABLE * found)
    return [
        f"{leaf.name} was kept near its strokes, but tissue like it lies all over the white matter. To find "
        "that too, paint the normal tissue of a whole slice, or set the class's reach to everywhere."
        for leaf in compress(tree.leaves, scattered)
    ]


def scattered_classes(
    voxels: ScanVoxels, strokes: Strokes, model: ClassMixtures, among: np.ndarray, least: float = 0
) -> np.ndarray:
    """Those classes `among` with `least` or more abnormal look-alikes all over the distant white matter."""
    from scipy import ndimage

    scattered = np.zeros_like(among)
    if voxels.brain is None or not among.any():
        return scattered
    rows = np.flatnonzero((voxels.abnormal > 0.5) & (voxels.white_around > _WHITE))
    if len(rows) == 0:
        return scattered
    densities = model.log_densities(take_rows(voxels.values, rows))
    alike = fits_strokes(model, [values_at(voxels.values, own) for own in strokes], densities)
    alike &= densities == densities.max(axis=0)
    places, spacing = voxels.places(rows), voxels.scan.grid.spacing
    dense = np.zeros(voxels.scan.grid.shape, bool)
    dense[tuple(places[alike[among].any(axis=0)].T)] = True
    pieces = ndimage.label(dense)[0][tuple(places.T)]
    painted = np.concatenate(list(compress(strokes, among)))
    origins = voxels.places(painted[sample_indices(len(painted), _STROKE_SAMPLE)]) * spacing
    close = np.isfinite(nearest_distances(places * spacing, origins, NEAR_CELLS / 2 * voxels.cell_mm))
    apart = ~np.isin(pieces, pieces[close])
    for index in np.flatnonzero(among):
        sizes = np.bincount(pieces[alike[index] & apart])
        sizes = sizes[sizes * voxels.scan.grid.voxel_ml >= _LEAST_ML]
        scattered[index] = len(sizes) >= _SEVERAL and sizes.sum() >= least
    return scattered
