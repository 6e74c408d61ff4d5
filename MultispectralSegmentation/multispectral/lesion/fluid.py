"""Something like a FLAIR, made from a T2 image of the head.

Normal fluid is as bright as a lesion, but it is thin, as in the sulci, or has its like in the other
hemisphere, as the ventricles and cisterns do.
"""

import numpy as np
from scipy import ndimage

from ..features.normalisation import Normalisation
from .patch import Patch

_THIN_CELLS = 3
# Thin structures may stay this many deviations above their surroundings, which keeps a lesion's corners.
_SLACK = 0.3
# Between these shares of the brightest cells' contrast, a cell goes from tissue to fluid.
_FLUID_SHARES = (0.6, 0.85)
# The other hemisphere is searched this widely, as heads lie askew and tumours push the midline.
_MIRROR_CELLS = 7
_FLUID_CONTRAST = -1.5
# Only half of the other side's brightness is taken off, so that a lesion across the midline stays.
_MIRROR_SHARE = 0.5


def without_fluid(t2: np.ndarray, patch: Patch) -> np.ndarray:
    """A map in which lesions are bright. The patch must hold the head's whole width."""
    tissue = patch.tissue
    thick = ndimage.grey_opening(np.where(tissue, t2, -1), size=_THIN_CELLS)
    brightest = max(float(np.percentile(t2[tissue], 99)), 1)
    fluid = np.interp(t2 / brightest, _FLUID_SHARES, (0, 1))
    fluid = np.minimum(fluid, _mirrored(ndimage.maximum_filter(fluid, _MIRROR_CELLS), tissue))
    contrast = np.minimum(t2, thick + _SLACK)
    contrast -= _MIRROR_SHARE * np.minimum(_mirrored(thick, tissue), contrast).clip(0)
    contrast = contrast * (1 - fluid) + _FLUID_CONTRAST * fluid
    levels = Normalisation.robust(contrast[patch.inner][:, None])
    # An image without noise has no spread of its own, and the T2's is then the better unit.
    return ((contrast - levels.centre[0]) / max(levels.scale[0], 0.3) * tissue).astype(np.float32)


def _mirrored(array: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Left and right exchanged, about the middle of the tissue."""
    columns = np.arange(tissue.shape[2])
    middle = np.average(columns, weights=tissue.sum(axis=(0, 1)))
    return array.take(np.rint(2 * middle - columns).astype(int), axis=2, mode="clip")
