"""The bias field of MR images, estimated inside EM after Wells (second paper).

The field's logarithm is a sum of smooth functions under a Gaussian prior. That is the model from which
Wells derives his low-pass filter; solving it directly keeps the field's slope at the edge of the mask.
Residuals are (v - mean) / mean, the first-order form of log v - log mean, so that classes can be fitted
on intensities, in which partial volumes mix.
"""

from dataclasses import dataclass

import numpy as np

from ..base.progress import Progress, silent
from ..base.sampling import sample_indices, sample_rows, take_rows
from ..classifiers.base import softmax
from ..classifiers.em import EM
from ..classifiers.gaussian import density_coefficients, floored, parameters_from_sums, quadratic_terms
from ..classifiers.mixture import GaussianMixture
from ..features.normalisation import Normalisation
from ..image.neighbours import Lattice
from ..image.runs import Runs
from ..image.scan import Scan
from ..image.slabs import map_masked

# The prior: a coil's gain drifts by about this share, over about this distance.
_TYPICAL_DRIFT = 0.15
_DRIFT_MM = 70.0
# Tissue varies too, in patches of about this size. Voxels in one patch count as one measurement.
_PATCH_MM = 15.0
# Small coils go with small fields of view, so both lengths shrink for an image narrower than a head.
_HEAD_MM = 180.0
_FUNCTIONS_PER_AXIS = 6
_MOST_FUNCTIONS = 56
_CELLS_PER_AXIS = 14

# An image with no more values than this is a drawing or a label map, and no coil has shaded it.
_DRAWN_VALUES = 16

_SAMPLE = 14_000
_START_SAMPLE = 2500
_RIVALS = 5
_TISSUES = 6
# The outlier class is flat over this many standard deviations of each channel.
_OUTLIER_SHARE, _OUTLIER_RANGE = 0.01, 10.0
# As a share of a channel's variance. A narrower class would outvote all the others.
_LEAST_VARIANCE = 1e-3
_ITERATIONS = 60
_SETTLED = 1e-4
_MOMENTUM = 0.7
# Products of smaller weights are subnormal numbers, on which processors are very slow.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class BiasField:
    """One gain for each channel of a scan: the exponential of a separable series. 1 if left uncorrected."""

    bases: list[np.ndarray]  # for each axis, (voxels along it, functions)
    coefficients: np.ndarray  # (channels, functions along k, along j, along i)
    offsets: np.ndarray  # (channels,), which centre each logarithm on zero

    @property
    def channels(self) -> list[int]:
        """The channels that are corrected."""
        return [index for index, series in enumerate(self.coefficients) if series.any()]

    def placed(self, channels: list[int], count: int) -> "BiasField":
        """As the field of these among `count` channels."""
        coefficients, offsets = np.zeros((count, *self.coefficients.shape[1:])), np.zeros(count)
        coefficients[channels], offsets[channels] = self.coefficients, self.offsets
        return BiasField(self.bases, coefficients, offsets)

    def gain(self, channel: int, planes: slice = slice(None)) -> np.ndarray:
        """Float32 on the scan's grid. The measured image is the true one times this."""
        along_k, along_j, along_i = self.bases
        rows = along_j @ np.tensordot(along_k[planes], self.coefficients[channel], 1)
        logarithm = rows.astype(np.float32) @ along_i.T.astype(np.float32)
        logarithm -= np.float32(self.offsets[channel])
        return np.exp(logarithm, out=logarithm)

    def correct(self, voxels: np.ndarray, mask: np.ndarray) -> None:
        """Divide the mask's raw `(voxels, channels)` by the gain, in place."""

        def divide(planes: slice, rows: slice) -> None:
            for channel in self.channels:
                voxels[rows, channel] /= self.gain(channel, planes)[mask[planes]]

        map_masked(divide, mask)


class BiasEstimator:
    """The field's M step, for an EM loop that runs on the rows `indices` of a scan's voxels."""

    def __init__(
        self, scan: Scan, indices: np.ndarray, own: np.ndarray, values: np.ndarray | None = None
    ) -> None:
        """`own` `(channels, n)` has their raw values. `values`, if given, stand in for those."""
        self._raw = own if values is None else values
        # A standardised image has lost the zero that a gain refers to.
        magnitude = np.percentile(self._raw, 5, axis=1) >= 0
        varies = [len(np.unique(channel)) > _DRAWN_VALUES for channel in own]
        self.channels = np.flatnonzero(magnitude & varies & ~np.array(scan.quantitative))
        self._usable = (self._raw[self.channels] > 0).all(axis=0)

        output = scan.output_grid
        shrink = min(1.0, float((output.spacing * output.shape).max()) / _HEAD_MM)
        sides = zip(scan.grid.shape, scan.grid.spacing, strict=True)
        self._bases = [_smooth_functions(side, step / (_DRIFT_MM * shrink)) for side, step in sides]
        sizes = np.einsum("a,b,c->abc", *(np.linalg.norm(basis, axis=0) for basis in self._bases))
        largest = np.argsort(-sizes, axis=None, kind="stable")[:_MOST_FUNCTIONS]
        self._kept = np.unravel_index(largest, sizes.shape)

        places = Runs(scan.mask).indices(indices).T
        self._design = np.ones((len(largest), len(indices)), np.float32)
        for basis, kept, at in zip(self._bases, self._kept, places, strict=True):
            for function, row in zip(basis.T[kept].astype(np.float32), self._design, strict=True):
                row *= function.take(at)
        self._mean_design = self._design.mean(axis=1, dtype=float)
        self._design -= self._mean_design[:, None].astype(np.float32)
        coarse = [at * _CELLS_PER_AXIS // side for at, side in zip(places, scan.grid.shape, strict=True)]
        _, self._cells = np.unique(np.ravel_multi_index(coarse, (_CELLS_PER_AXIS,) * 3), return_inverse=True)
        self._cell_sizes = np.bincount(self._cells)
        self._cell_design = self._per_cell(self._design) / self._cell_sizes

        sides_in_patches = scan.grid.spacing[list(scan.grid.axes)] / (_PATCH_MM * shrink)
        patches = np.count_nonzero(scan.mask) * np.minimum(sides_in_patches, 1).prod()
        self._prior_precision = len(indices) / patches / _TYPICAL_DRIFT**2
        self._series = np.zeros((len(self.channels), len(self._design)))
        self._last_step = np.zeros_like(self._series)

    def corrected(self) -> np.ndarray:
        """The sample's corrected intensities `(channels, n)`."""
        values = self._raw.copy()
        values[self.channels] *= np.exp(-self._series.astype(np.float32) @ self._design)
        return values

    def update(
        self, posteriors: np.ndarray, means: np.ndarray, covariances: np.ndarray, momentum: float = 0
    ) -> float:
        """Improve the field, and return the root mean square of the change in its logarithm.

        The classes describe `corrected()`. Their `posteriors` `(classes, n)` may sum to less than 1: what
        an outlier class takes has no say in the field.
        """
        count, functions = self._series.shape
        if count == 0:
            return 0.0
        weights = posteriors * (self._usable & (posteriors > _NEGLIGIBLE))
        per_cell = self._per_cell(weights)
        # A class that lies in one place, as a tumour does, cannot tell its own variation from the field's.
        extent = per_cell.sum(axis=1) ** 2 / ((per_cell**2 / self._cell_sizes).sum(axis=1) + 1e-30)
        trust = np.square(extent / (extent.max() or 1))[:, None, None]
        trust[trust < _NEGLIGIBLE] = 0
        # How a residual in any channel pulls on the logarithm of each corrected one.
        pulls = trust * np.linalg.inv(covariances)[:, self.channels] * means[:, self.channels, None]
        values = self.corrected()
        pull = np.zeros((count, values.shape[1]), np.float32)
        for matrix, mean, weight in zip(
            pulls.astype(np.float32), means.astype(np.float32), weights, strict=True
        ):
            pull += matrix @ (values - mean[:, None]) * weight
        gradient = pull @ self._design.T - self._prior_precision * self._series

        # The curvature only scales the step, so sums over coarse cells are exact enough.
        spatial = (self._cell_design * per_cell[:, None]) @ self._cell_design.T
        spectral = pulls[:, :, self.channels] * means[:, None, self.channels]
        curvature = np.tensordot(spectral, spatial, (0, 0)).swapaxes(1, 2).reshape(count * functions, -1)
        curvature[np.diag_indices_from(curvature)] += self._prior_precision
        step = np.linalg.solve(curvature, gradient.ravel()).reshape(count, functions)
        if np.vdot(gradient, self._last_step) > 0:
            step += momentum * self._last_step
        self._series, self._last_step = self._series + step, step
        return float(np.sqrt(np.mean(np.square(step @ self._cell_design))))

    def field(self) -> BiasField:
        coefficients = np.zeros((len(self._raw), *(basis.shape[1] for basis in self._bases)))
        coefficients[self.channels[:, None], *self._kept] = self._series
        offsets = np.zeros(len(self._raw))
        offsets[self.channels] = self._series @ self._mean_design
        return BiasField(self._bases, coefficients, offsets)

    def _per_cell(self, rows: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self._cells, row) for row in rows])


def estimate_bias(scan: Scan, voxels: np.ndarray, seed: int = 0, progress: Progress = silent) -> BiasField:
    """The field under which a mixture of tissues and a flat outlier class explains the raw `voxels` best."""
    indices, averaged = _calm_sample(scan, voxels, seed)
    estimator = BiasEstimator(scan, indices, take_rows(voxels[:, : len(scan.channels)], indices).T, averaged)
    if len(estimator.channels):
        _FieldEM(estimator, seed).run(_ITERATIONS, progress)
    return estimator.field()


class _FieldEM(EM):
    """The tissues are fitted to the corrected sample, in units of its spread, and the field to them."""

    activity = "Estimating the bias field"

    def __init__(self, estimator: BiasEstimator, seed: int) -> None:
        raw = estimator.corrected().T
        self._estimator, self._levels = estimator, Normalisation.standard(raw)
        start = GaussianMixture(_TISSUES, n_init=3, max_iter=5, random_state=seed)
        start.fit(self._levels.apply(sample_rows(raw, _START_SAMPLE, seed)))
        self._tissues = start.weights_, start.means_, floored(start.covariances_, _LEAST_VARIANCE)
        self._outlier = np.log(_OUTLIER_SHARE) - raw.shape[1] * np.log(_OUTLIER_RANGE)

    def _expect(self) -> tuple[np.ndarray, float]:
        self._terms = quadratic_terms(self._levels.apply(self._estimator.corrected().T).T)
        scores = np.full((_TISSUES + 1, self._terms.shape[1]), self._outlier, np.float32)
        scores[:-1] = density_coefficients(*self._tissues).astype(np.float32) @ self._terms
        return scores[:-1], float(softmax(scores).mean())

    def _maximise(self, expected: np.ndarray) -> None:
        scale = self._levels.scale
        totals, means, covariances = parameters_from_sums(
            (expected @ self._terms.T).astype(float), len(scale)
        )
        covariances = floored(covariances, _LEAST_VARIANCE)
        self._tissues = totals / totals.sum(), means, covariances
        spreads = covariances * np.outer(scale, scale)
        self._change = self._estimator.update(expected, self._levels.undo(means), spreads, _MOMENTUM)

    def _has_settled(self, gain: float) -> bool:
        return self._change < _SETTLED


def _calm_sample(scan: Scan, voxels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Voxels inside tissues, not on their borders, and their values averaged with their face neighbours.

    Where noise or partial volumes blur the classes, a field gains more by evening out the anatomy.
    """
    lattice, values = Lattice(scan.mask, scan.grid.spacing, sampled=True), voxels.T[: len(scan.channels)]
    indices = sample_indices(len(voxels), _SAMPLE * _RIVALS, seed)
    roughness = lattice.roughness(values, indices)
    roughness = (roughness / np.maximum(roughness.mean(axis=1, keepdims=True), 1e-30)).sum(axis=0)
    # The calmest of each few. The slight ramp settles ties, which rounding noise would otherwise do.
    rivals = min(_RIVALS, max(1, len(roughness) // _START_SAMPLE))
    contests = roughness[: len(roughness) // rivals * rivals].reshape(-1, rivals)
    calm = (contests * np.linspace(1, 1.001, rivals)).argmin(axis=1) + np.arange(len(contests)) * rivals
    return indices[calm], lattice.averaged(values, indices[calm])


def _smooth_functions(side: int, step: float) -> np.ndarray:
    """The principal functions `(side, functions)` of a Gaussian kernel; `step` is in units of its length."""
    positions = np.arange(side) * step
    knots = np.linspace(0, positions[-1], min(side, 24))
    variances, vectors = np.linalg.eigh(np.exp(-0.5 * np.subtract.outer(knots, knots) ** 2))
    leading = np.flatnonzero(variances > 1e-8 * variances[-1])[::-1][:_FUNCTIONS_PER_AXIS]
    return np.exp(-0.5 * np.subtract.outer(positions, knots) ** 2) @ (
        vectors[:, leading] / np.sqrt(variances[leading])
    )
