"""What classes look like: each has as many Gaussians as its samples bear out."""

from collections.abc import Sequence

import numpy as np

from ..base.progress import Progress, silent
from ..base.sampling import sample_rows
from ..base.threads import map_chunks
from .base import Classifier, softmax
from .descriptions import Description, Gaussian
from .em import EM
from .gaussian import LEAST_VARIANCE, Gaussians, density_coefficients, parameters_from_sums, quadratic_terms

_SAMPLE = 3000
_MOST_COMPONENTS = 8
_ITERATIONS = 8
# Neighbouring voxels are alike, so about this many count as one when a further Gaussian is judged.
_VOXELS_PER_MEASUREMENT = 2
# Strokes miss some of a class's variety. Every Gaussian is widened by this share of a class's variance.
_WIDENING = 0.02
# A class with few samples is widened further, as if this many had been spread like a typical class's.
_UNSEEN_VOXELS = 5
# A voxel whose log density is this far below a typical class's usual one resembles no class.
_STRANGE = 16.0

Mixture = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Weights, means and covariances."""


class ClassMixtures(Classifier):
    """Fitted when made. A class that is given as a Gaussian stays that Gaussian. Priors default to equal."""

    def __init__(
        self,
        descriptions: Sequence[Description],
        priors: np.ndarray | None = None,
        most: int = _MOST_COMPONENTS,
    ) -> None:
        moments = [description.as_gaussian() for description in descriptions]
        means = np.array([moment.mean for moment in moments])
        variances = np.array([np.diag(moment.covariance) for moment in moments])
        overall = means.var(axis=0) + variances.mean(axis=0)
        overall[overall <= np.square(1e-7 * means[0])] = 1  # a constant column, but for rounding
        unit = np.sqrt(np.median(variances, axis=0) + LEAST_VARIANCE / _WIDENING * overall)
        parts: list[Mixture] = []
        for description, mean in zip(descriptions, means, strict=True):
            if isinstance(description, Gaussian):
                covariance = description.covariance + np.diag(LEAST_VARIANCE * overall)
                parts.append((np.ones(1), mean[None], covariance[None]))
            else:
                points = (sample_rows(description.values, _SAMPLE) - mean).T / unit[:, None]
                weights, centres, spreads = split_mixture(points, most)
                parts.append((weights, centres * unit + mean, spreads * np.outer(unit, unit)))
        self.classes_, self.n_features_in_ = np.arange(len(parts)), len(unit)
        self._edges = np.cumsum([0, *(len(weights) for weights, _, _ in parts)])
        self._gaussians = Gaussians(*map(np.concatenate, zip(*parts, strict=True)))
        self._floor = np.float32(-np.log(unit).sum() - 1.5 * len(unit) - _STRANGE)
        self._log_priors = np.log(np.ones(len(parts)) if priors is None else priors).astype(np.float32)

    def log_densities(self, voxels: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """`(classes, voxels)`."""
        blocks = map_chunks(
            lambda chunk: self._densities(voxels[chunk].T), len(voxels), progress, "Classifying"
        )
        return np.concatenate(blocks, axis=1)

    def looks(self, voxels: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """Posteriors `(classes, voxels)` under equal priors, which are even where no class fits."""
        scores = self.log_densities(voxels, progress)
        np.maximum(scores, self._floor, out=scores)
        softmax(scores)
        return scores

    def _densities(self, block: np.ndarray) -> np.ndarray:
        components = np.split(self._gaussians.log_joint(block), self._edges[1:-1])
        return np.array([rows[0] if len(rows) == 1 else softmax(rows) for rows in components], np.float32)

    def _scores(self, block: np.ndarray) -> np.ndarray:
        return self._densities(block) + self._log_priors[:, None]


def split_mixture(points: np.ndarray, most: int) -> Mixture:
    """Split every Gaussian in two for as long as that shortens the description. Nothing is random.

    `points` `(features, n)` are centred, with about unit variance.
    """
    terms = quadratic_terms(points)
    measurements = points.shape[1] / _VOXELS_PER_MEASUREMENT
    penalty = 0.5 * len(terms) * np.log(measurements + 1) / measurements
    added = (_WIDENING + _UNSEEN_VOXELS / points.shape[1]) * np.eye(len(points))
    fit = _PartsEM(np.ones((1, points.shape[1])), terms, added).run(1)
    for _ in range(int(np.log2(most))):
        _, means, covariances = fit.mixture
        longest = np.linalg.eigh(covariances)[1][..., -1]
        beyond = longest @ points > (longest * means).sum(axis=1, keepdims=True)
        halves = np.concatenate([fit.memberships * beyond, fit.memberships * ~beyond])
        halves = halves[halves.sum(axis=1) > 1]
        if len(halves) <= len(means):
            break
        finer = _PartsEM(halves, terms, added).run(_ITERATIONS)
        if finer.history[-1] - fit.history[-1] < penalty * (len(halves) - len(means)):
            break
        fit = finer
    return fit.mixture


class _PartsEM(EM):
    """Starts from `memberships` `(components, n)`. They and the likelihood are those of `mixture`."""

    def __init__(self, memberships: np.ndarray, terms: np.ndarray, added: np.ndarray) -> None:
        self.memberships, self._terms, self._added = memberships, terms, added
        self._maximise(memberships)

    def _expect(self) -> tuple[np.ndarray, float]:
        self.mixture = self._next
        np.matmul(density_coefficients(*self.mixture), self._terms, out=self.memberships)
        return self.memberships, float(softmax(self.memberships).mean())

    def _maximise(self, expected: np.ndarray) -> None:
        totals, means, covariances = parameters_from_sums(expected @ self._terms.T, len(self._added))
        self._next: Mixture = (totals / totals.sum(), means, covariances + self._added)
