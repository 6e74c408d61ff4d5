"""Many Gaussians at once.

A log-density is linear in a voxel's terms (1, x_i, x_i x_j), and so are a class's weighted moments. Both
steps of EM are therefore one matrix product with the same array of terms.
"""

from functools import cache

import numpy as np

from ..base.progress import Progress, silent
from ..base.threads import CHUNK_VOXELS, map_chunks
from .base import LOG_FLOOR, centred, softmax

# The terms of a narrow class far from the centre nearly cancel. Beyond this size, single precision would
# leave an error above about 0.003 in its log-density.
_LARGEST_SINGLE_PRECISION_TERM = 3e4

# In units of the data's own variance. It keeps a class that collapses on one value finite.
LEAST_VARIANCE = 1e-6


@cache
def _pairs(features: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(features)


def quadratic_terms(block: np.ndarray) -> np.ndarray:
    """The rows 1, x_i and x_i x_j (i <= j) of a centred block `(features, n)`, in its own type."""
    features, count = block.shape
    terms = np.empty((1 + features + len(_pairs(features)[0]), count), block.dtype)
    terms[0] = 1
    linear = terms[1 : 1 + features]
    linear[...] = block
    row = 1 + features
    for first in range(features):
        np.multiply(linear[first], linear[first:], out=terms[row : row + features - first])
        row += features - first
    return terms


def density_coefficients(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """`(..., terms)`, whose product with `quadratic_terms` is log(weight * density)."""
    features = means.shape[-1]
    rows, columns = _pairs(features)
    precisions = np.linalg.inv(covariances)
    linear = (precisions @ means[..., None])[..., 0]
    log_determinants = np.linalg.slogdet(covariances)[1]
    constant = np.log(np.maximum(weights, 1e-300)) - 0.5 * (
        (linear * means).sum(axis=-1) + log_determinants + features * np.log(2 * np.pi)
    )
    quadratic = precisions[..., rows, columns] * np.where(rows == columns, -0.5, -1.0)
    return np.concatenate([constant[..., None], linear, quadratic], axis=-1)


def parameters_from_sums(sums: np.ndarray, features: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Total weights, means and covariances from weighted sums of terms `(..., terms)`."""
    rows, columns = _pairs(features)
    totals = np.maximum(sums[..., 0], np.exp(LOG_FLOOR))
    moments = sums / totals[..., None]
    means = moments[..., 1 : 1 + features]
    products = np.empty((*means.shape, features))
    products[..., rows, columns] = products[..., columns, rows] = moments[..., 1 + features :]
    return totals, means, products - means[..., :, None] * means[..., None, :]


def weighted_moments(voxels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Total weights, means and covariances of a sample `(n, features)` under weights `(classes, n)`."""
    centre = voxels.mean(axis=0, dtype=float)
    sums = weights @ quadratic_terms(centred(voxels.T, centre, np.float64)).T
    totals, means, covariances = parameters_from_sums(sums, voxels.shape[1])
    return totals, means + centre, covariances


def floored(covariances: np.ndarray, least_variance: float | np.ndarray) -> np.ndarray:
    """Covariances with at least `least_variance` (one value, or one per feature) in every direction.

    Those that are wide enough stay as they are, so the fit is still maximum likelihood.
    """
    deviations = np.sqrt(np.broadcast_to(least_variance, covariances.shape[-1]))
    unit = np.outer(deviations, deviations)
    values, vectors = np.linalg.eigh(covariances / unit)
    if values.min() >= 1:
        return covariances
    return (vectors * np.maximum(values, 1)[..., None, :]) @ np.swapaxes(vectors, -1, -2) * unit


def needed_precision(means: np.ndarray, covariances: np.ndarray) -> type:
    """float32, unless it would garble the log-densities of these Gaussians. `means` are centred."""
    extent = np.abs(means) + np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    largest = (extent[..., None, :] @ np.abs(np.linalg.inv(covariances)) @ extent[..., None]).max()
    return np.float32 if largest < _LARGEST_SINGLE_PRECISION_TERM else np.float64


class Gaussians:
    """Weighted Gaussians with positive definite covariances, ready for blocks of raw voxels."""

    def __init__(self, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> None:
        self.centre = (weights @ means / weights.sum()).astype(np.float32)
        self._dtype = needed_precision(means - self.centre, covariances)
        coefficients = density_coefficients(weights, means - self.centre, covariances)
        self.coefficients: np.ndarray = coefficients.astype(self._dtype)

    def terms(self, block: np.ndarray) -> np.ndarray:
        return quadratic_terms(centred(block, self.centre, self._dtype))

    def log_joint(self, block: np.ndarray) -> np.ndarray:
        """log(weight * density) as `(classes, n)`, for a block `(features, n)`."""
        return self.coefficients @ self.terms(block)

    def expected_sums(
        self,
        points: np.ndarray,
        weights: np.ndarray | None = None,
        progress: Progress = silent,
        size: int = CHUNK_VOXELS,
    ) -> tuple[np.ndarray, float]:
        """The E step: each class's sums of terms about `centre`, and the sum of the log-likelihoods."""

        def sums(chunk: slice) -> tuple[np.ndarray, float]:
            terms = self.terms(points[:, chunk])
            posteriors = self.coefficients @ terms
            likelihoods = softmax(posteriors)
            if weights is not None:
                terms, likelihoods = terms * weights[chunk], likelihoods * weights[chunk]
            return posteriors @ terms.T, likelihoods.sum(dtype=float)

        chunks = map_chunks(sums, points.shape[1], progress, "Fitting the mixture", size)
        moments, likelihoods = zip(*chunks, strict=True)
        return np.sum(moments, axis=0, dtype=float), sum(likelihoods)
