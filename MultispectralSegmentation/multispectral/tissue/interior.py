"""The voxels among which to look for tissues.

Plain maximum likelihood spends its classes on the mask's ragged rim, on vessels and on shades of the
commonest tissue, and leaves a tumour or a few lesions without one. So tissues are sought deep in the
mask, where the image is calm, and rare intensities count for more than common ones.
"""

import numpy as np

from ..base.progress import Progress, silent
from ..base.sampling import sample_indices
from ..base.threads import map_chunks
from ..classifiers.base import softmax
from ..classifiers.gaussian import Gaussians
from ..classifiers.rival_mixtures import SampleEM, likely_mixtures
from ..classifiers.weighted_sample import WeightedSample, has_distinct
from ..image.neighbours import Lattice
from ..image.scan import Scan

_CANDIDATES = 100_000
_DENSITY_SAMPLE = 4096
_DEPTH_MM = 6.0
_CALM_MM = 2.0
_CALM_SHARE = 0.7
# Tissue this many standard deviations from the median may be twice as rough, in variance, and count as calm.
_ODD_TISSUE = 2.0
# A voxel counts in proportion to its density to the power of minus this.
_EVENING = 0.4
_RAREST_SHARE = 0.005
_DENSITY_CLASSES = 6


def interior_sample(
    scan: Scan, voxels: np.ndarray, classes: int, seed: int, progress: Progress = silent
) -> WeightedSample | None:
    """A weighted sample of the standardised `voxels`. None if the image is too small or plain to need it."""
    lattice = Lattice(scan.mask, scan.grid.spacing, sampled=True)
    indices = sample_indices(len(voxels), _CANDIDATES, seed)
    deep = _is_deep(lattice, indices)
    if np.count_nonzero(deep) < max(len(deep) / 4, 1000):
        return None
    indices = indices[deep]
    values, averaged = voxels.T.take(indices, axis=1), lattice.averaged(voxels.T, indices)
    if not has_distinct(values.T, 4 * max(classes, _DENSITY_CLASSES)):
        return None
    oddness = np.square(averaged - np.median(averaged, axis=1, keepdims=True)).sum(axis=0)
    roughness = lattice.roughness(voxels.T, indices, _CALM_MM).sum(axis=0) / (oddness + _ODD_TISSUE**2)
    calm = roughness <= np.quantile(roughness, _CALM_SHARE)
    sample = WeightedSample(averaged, (calm / calm.sum()).astype(np.float32), np.zeros(len(values)))
    em = SampleEM(sample.thinned(_DENSITY_SAMPLE, seed), False, 0.5)
    density = Gaussians(*(best[0] for best in likely_mixtures(em, _DENSITY_CLASSES, 2, seed, progress)))
    log_densities = np.concatenate(
        map_chunks(lambda chunk: softmax(density.log_joint(averaged[:, chunk])), len(calm))
    )
    rarest = np.quantile(log_densities[calm], _RAREST_SHARE)
    weights = calm * np.exp(-_EVENING * np.maximum(log_densities - rarest, 0))
    return WeightedSample(values, (weights / weights.sum()).astype(np.float32), sample.centre)


def _is_deep(lattice: Lattice, indices: np.ndarray) -> np.ndarray:
    """Which voxels have the mask on all sides at that depth. The ends of a thin stack don't count."""
    axes = [axis for axis in lattice.axes if lattice.mask.shape[axis] * lattice.spacing[axis] > 6 * _DEPTH_MM]
    deep = np.ones(len(indices), bool)
    for neighbours in lattice.neighbours(indices, _DEPTH_MM, axes):
        deep &= neighbours != indices
    return deep
