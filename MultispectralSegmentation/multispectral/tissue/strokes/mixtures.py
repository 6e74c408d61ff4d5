"""The appearance model of `auto`: each class has as many Gaussians as its samples bear out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...base.progress import Progress, silent
from ...base.sampling import sample_rows
from ...base.threads import map_chunks
from ...classifiers.base import Classifier, softmax
from ...classifiers.em import LEAST_VARIANCE
from ...classifiers.gaussian import Gaussians, density_coefficients, parameters_from_sums, quadratic_terms
from ..classes.descriptions import Description, Gaussian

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

_Mixture = tuple[np.ndarray, np.ndarray, np.ndarray]


class ClassMixtures(Classifier):
    """Fitted when made. A class that is given as a Gaussian stays that Gaussian. Priors default to equal."""

    def __init__(self, descriptions: Sequence[Description], priors: np.ndarray | None = None) -> None:
        moments = [description.as_gaussian() for description in descriptions]
        means = np.array([moment.mean for moment in moments])
        variances = np.array([np.diag(moment.covariance) for moment in moments])
        overall = means.var(axis=0) + variances.mean(axis=0)
        overall[overall <= np.square(1e-7 * means[0])] = 1  # a constant column, but for rounding
        unit = np.sqrt(np.median(variances, axis=0) + LEAST_VARIANCE / _WIDENING * overall)
        parts: list[_Mixture] = []
        for description, mean in zip(descriptions, means, strict=True):
            if isinstance(description, Gaussian):
                covariance = description.covariance + np.diag(LEAST_VARIANCE * overall)
                parts.append((np.ones(1), mean[None], covariance[None]))
            else:
                weights, centres, spreads = _fit(
                    (sample_rows(description.values, _SAMPLE) - mean).T / unit[:, None]
                )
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


def _fit(points: np.ndarray) -> _Mixture:
    """Split every Gaussian in two for as long as that shortens the description. Nothing is random."""
    terms = quadratic_terms(points)
    measurements = points.shape[1] / _VOXELS_PER_MEASUREMENT
    penalty = 0.5 * len(terms) * np.log(measurements + 1) / measurements
    memberships = np.ones((1, points.shape[1]))
    mixture, likelihood = _improve(memberships, terms, len(points), 1)
    for _ in range(int(np.log2(_MOST_COMPONENTS))):
        _, means, covariances = mixture
        longest = np.linalg.eigh(covariances)[1][..., -1]
        beyond = longest @ points > (longest * means).sum(axis=1, keepdims=True)
        halves = np.concatenate([memberships * beyond, memberships * ~beyond])
        halves = halves[halves.sum(axis=1) > 1]
        if len(halves) <= len(memberships):
            break
        finer, reached = _improve(halves, terms, len(points), _ITERATIONS)
        if reached - likelihood < penalty * (len(halves) - len(memberships)):
            break
        mixture, likelihood, memberships = finer, reached, halves
    return mixture


def _improve(memberships: np.ndarray, terms: np.ndarray, features: int, steps: int) -> tuple[_Mixture, float]:
    """EM steps, which update `memberships` in place. Also gives the mean log-likelihood."""
    widening = _WIDENING + _UNSEEN_VOXELS / terms.shape[1]
    for _ in range(steps):
        totals, means, covariances = parameters_from_sums(memberships @ terms.T, features)
        mixture = (totals / totals.sum(), means, covariances + widening * np.eye(features))
        np.matmul(density_coefficients(*mixture), terms, out=memberships)
        likelihood = float(softmax(memberships).mean())
    return mixture, likelihood
