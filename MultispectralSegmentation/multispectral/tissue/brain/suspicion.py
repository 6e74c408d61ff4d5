"""Where a brain is likely not to be normal, judged over a few millimetres on a sparse lattice of its voxels.

One voxel of oedema can pass for grey matter. A patch of it cannot.
"""

from collections.abc import Sequence

import numpy as np

from ...image.cells import axis_weights, rescale
from ...image.runs import Runs
from ...image.scan import Scan
from ...image.slabs import gathered
from ...image.smoothing import gaussian
from .normal import FLUID, GREY

_LATTICE_MM = 3.0
_BRIGHT_MM, _MISFIT_MM, _SPREADING_MM = 2.5, 4.0, 4.0
# Even odds: at this many standard deviations above normal tissue, and at this many times the usual misfit.
_BRIGHT, _BRIGHT_FOR_GREY, _MISFIT = 2.8, 2.3, 20.0
_STEEPNESS = 3.0
_SPREADING = 1.5
# Below this chance of fluid or of a lesion, a point counts as normal solid tissue.
_UNLIKELY = 0.3
_TRIMMED_SHARE, _TRIMMINGS = 0.85, 3


class SparseLattice:
    """Every few voxels of a scan along each axis. `rows` are those in its mask."""

    def __init__(self, scan: Scan) -> None:
        steps = np.maximum(np.round(_LATTICE_MM / scan.grid.spacing + 0.01), 1).astype(int)
        box = tuple(slice(None, None, step) for step in steps.tolist())
        self._scan, self._grid, self._mask = scan, scan.grid.crop(box), scan.mask[box]
        self.finest_mm = float(scan.grid.spacing.min())
        self.rows = Runs(scan.mask).rows_of(np.argwhere(self._mask) * steps)

    def around(self, values: np.ndarray, mm: float) -> np.ndarray:
        """Gaussian sums, in which what lies outside the mask is 0."""
        return gaussian(self._dense(values), mm / self._grid.spacing)[self._mask]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Interpolated to every voxel of the scan's mask."""
        weights = axis_weights(self._grid, self._scan.grid)
        return gathered(rescale(self._dense(values), weights), self._scan.mask)

    def _dense(self, values: np.ndarray) -> np.ndarray:
        dense = np.zeros(self._mask.shape, np.float32)
        dense[self._mask] = values
        return dense


def too_bright(
    lattice: SparseLattice, channels: Sequence[np.ndarray], chances: np.ndarray, suspicion: np.ndarray
) -> np.ndarray:
    """For channels such as FLAIR, on which no normal tissue is brighter than grey matter."""
    solid = (chances[FLUID] < _UNLIKELY) & (suspicion < _UNLIKELY)
    grey = solid & (chances[GREY] > 0.5)
    found, cover = np.zeros_like(suspicion), lattice.around(np.ones_like(suspicion), _BRIGHT_MM)
    for channel in channels if grey.any() else ():
        local = lattice.around(channel, _BRIGHT_MM) / cover
        (centre, spread), (grey_centre, grey_spread) = _levels(local[solid]), _levels(local[grey])
        excess = (
            local - max(centre + _BRIGHT * spread, grey_centre + _BRIGHT_FOR_GREY * grey_spread)
        ) / spread
        np.maximum(found, 0.5 + 0.5 * np.tanh(_STEEPNESS / 2 * excess), out=found)
    return found


def _levels(values: np.ndarray) -> tuple[float, float]:
    """The median, and a standard deviation that a lesion hardly widens."""
    median = float(np.median(values))
    return median, 1.48 * float(np.median(np.abs(values - median))) + 1e-3


def misfitting(
    lattice: SparseLattice, residuals: np.ndarray, solid: np.ndarray, suspicion: np.ndarray
) -> np.ndarray:
    """Where the `solid` tissue's `residuals` `(channels, n)` lean one way. Noise would cancel."""
    kept = normal = suspicion < _UNLIKELY
    if len(residuals) == 1 or np.count_nonzero(normal) < 100:
        return np.zeros_like(solid)  # on one channel, any grey value is some blend
    local = np.array([lattice.around(row * solid, _MISFIT_MM) for row in residuals])
    local /= lattice.around(solid, _MISFIT_MM) + 0.1
    for _ in range(_TRIMMINGS):
        offsets = local - local[:, kept].mean(axis=1, keepdims=True)
        precision = np.linalg.inv(np.cov(local[:, kept]) + 1e-5 * np.eye(len(local)))
        misfit = (precision @ offsets * offsets).sum(axis=0)
        kept = normal & (misfit <= np.quantile(misfit[normal], _TRIMMED_SHARE))
    # The fewer the channels, the longer the tail of a normal misfit.
    ratio = (misfit / (np.median(misfit[normal]) + 1e-12) * np.sqrt(len(local) / 4) / _MISFIT) ** 3
    return (ratio / (1 + ratio)).astype(np.float32)


def with_surroundings(lattice: SparseLattice, suspicion: np.ndarray, abnormal: np.ndarray) -> np.ndarray:
    """Also beside and between what was found `abnormal`, as a necrosis inside its rim is."""
    return np.maximum(suspicion, _SPREADING * lattice.around(abnormal * np.sqrt(suspicion), _SPREADING_MM))
