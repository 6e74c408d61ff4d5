"""The voxels among which to look for tissues.

Plain maximum likelihood spends its classes on the mask's ragged rim, on vessels and on shades of the
commonest tissue, and leaves a tumour or a few lesions without one. So tissues are sought deep in the
mask, where the image is calm, and rare intensities are drawn more often than common ones.
"""

import numpy as np

from .classifiers.mixture import GaussianMixture
from .classifiers.summary import has_distinct
from .progress import Progress, silent
from .sampling import sample_rows, take_rows
from .scan import Scan
from .surroundings import Surroundings

_CANDIDATES = 100_000
_DRAWN = 20_000
_DEPTH_MM = 6.0
_CALM_MM = 2.0
_CALM_SHARE = 0.7
# Tissue this many standard deviations from the median may be twice as rough, in variance, and count as calm.
_ODD_TISSUE = 2.0
# A voxel is drawn in proportion to its density to the power of minus this.
_EVENING = 0.4
_RAREST_SHARE = 0.005
_DENSITY_CLASSES = 6


def typical_voxels(
    scan: Scan, voxels: np.ndarray, classes: int, seed: int, progress: Progress = silent
) -> np.ndarray | None:
    """Rows of the standardised `voxels`, with repeats. None if the image is too small or plain to need it."""
    around = Surroundings.sample(scan, voxels, _CANDIDATES, seed)
    averaged = around.averaged()
    oddness = np.square(averaged - np.median(averaged, axis=1, keepdims=True)).sum(axis=0)
    roughness = around.roughness(_CALM_MM).sum(axis=0) / (oddness + _ODD_TISSUE**2)
    deep = around.deep(_DEPTH_MM)
    if np.count_nonzero(deep) < max(len(deep) / 4, 1000):
        return None
    kept = np.flatnonzero(deep & (roughness <= np.quantile(roughness[deep], _CALM_SHARE)))
    averaged = take_rows(averaged.T, kept)
    if not has_distinct(take_rows(voxels, around.indices[kept]), 4 * max(classes, _DENSITY_CLASSES)):
        return None
    density = GaussianMixture(_DENSITY_CLASSES, n_init=2, max_iter=5, random_state=seed)
    log_densities = density.fit(sample_rows(averaged, 12_000, seed), progress=progress).score_samples(
        averaged
    )
    chances = np.exp(
        -_EVENING * np.maximum(log_densities, np.quantile(log_densities, _RAREST_SHARE)), dtype=float
    )
    drawn = np.searchsorted(np.cumsum(chances), (np.arange(_DRAWN) + 0.5) / _DRAWN * chances.sum())
    return take_rows(voxels, around.indices[kept[drawn]])
