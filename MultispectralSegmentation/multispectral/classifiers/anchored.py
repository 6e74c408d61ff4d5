"""Classes that learn from a scan's unlabelled voxels, while their examples hold them in place.

A class has a few Gaussians, because "other tissue" is at least fluid, grey and white matter. Voxels that
mix two Gaussians are modelled too: otherwise a small class drifts away to explain them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..features.selection import Divergences
from .base import softmax
from .descriptions import Gaussian
from .gaussian import Gaussians, floored, parameters_from_sums, quadratic_terms, weighted_moments
from .kmeans import KMeans
from .partial_volume import Tissues

_GAUSSIANS_PER_CLASS = 4
_GAUSSIANS_IN_ALL = 16
_EXAMPLES_PER_GAUSSIAN = 100
# In units of the scan's variance.
_LEAST_VARIANCE = 3e-3
_LEAST_SHARE = 1e-3


@dataclass(frozen=True, eq=False)
class AnchoredMixture:
    """Points are standardised `(features, n)`. `owners` gives the class of each of the `tissues`.

    Statistics are kept for every feature, so that the choice can change, but only the `chosen` features
    decide the posteriors.
    """

    tissues: Tissues
    owners: np.ndarray
    examples: Sequence[np.ndarray]
    chosen: list[int]

    @classmethod
    def from_examples(cls, examples: Sequence[np.ndarray], channels: int, seed: int) -> AnchoredMixture:
        """Equally likely classes, each divided by k-means on the first `channels` features."""
        most = int(np.clip(_GAUSSIANS_IN_ALL // len(examples), 1, _GAUSSIANS_PER_CLASS))
        parts = [weighted_moments(own.T, _divided(own[:channels], most, seed)) for own in examples]
        weights, means, covariances = map(np.concatenate, zip(*parts, strict=True))
        tissues = Tissues.start(weights / weights.sum(), means, floored(covariances, _LEAST_VARIANCE))
        owners = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        return cls(tissues, owners, examples, list(range(means.shape[1])))

    @cached_property
    def members(self) -> np.ndarray:
        """`(classes, components)`: 1 where the class fills most of the component."""
        classes = self.owners[self.tissues.fractions.argmax(axis=1)]
        return (classes == np.arange(len(self.examples))[:, None]).astype(np.float32)

    @property
    def shares(self) -> np.ndarray:
        return self.members @ self.tissues.weights

    @cached_property
    def _gaussians(self) -> Gaussians:
        weights, means, covariances = self.tissues.components()
        return Gaussians(weights, means[:, self.chosen], covariances[:, self.chosen][..., self.chosen])

    def divergences(self) -> Divergences:
        """Between the classes, each taken as one Gaussian of its pure tissues."""
        mixing = (self.owners == np.arange(len(self.examples))[:, None]) * self.tissues.shares()
        mixing /= mixing.sum(axis=1, keepdims=True)
        means = mixing @ self.tissues.means
        return Divergences.between(means, mixing @ (self._variances + self.tissues.means**2) - means**2)

    def with_best_features(self, channels: int) -> AnchoredMixture:
        """The best feature for each pair of classes, and the best channel for each pair of their Gaussians.

        A cyst differs most from other tissue as a whole on T2, where it is just like the fluid in it. Further
        features do not compete for such pairs: one Gaussian's examples cover too few of their windows.
        """
        parts = Divergences.between(self.tissues.means[:, :channels], self._variances[:, :channels])
        first, second = self.owners[parts.pairs.T]
        return replace(
            self, chosen=np.union1d(self.divergences().best(), parts.best()[first != second]).tolist()
        )

    def expect(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The components' posteriors, and each point's log-likelihood."""
        scores = self._gaussians.log_joint(points[self.chosen])
        return scores, softmax(scores)

    def improved(self, points: np.ndarray, posteriors: np.ndarray, adapt: bool) -> AnchoredMixture:
        """The M step. A class's examples together weigh as much as the points that it has won.

        Without `adapt` the points decide only how common each component is.
        """
        seen = (posteriors @ quadratic_terms(points).T).astype(float) / points.shape[1]
        anchors = np.zeros_like(seen)
        shares = np.maximum(self.members @ seen[:, 0], _LEAST_SHARE)
        for own, members, share in zip(self.examples, self.members > 0, shares, strict=True):
            scores = self._gaussians.coefficients[members] @ self._gaussians.terms(own[self.chosen])
            softmax(scores)
            anchors[members] = scores @ quadratic_terms(own.astype(float)).T * (share / own.shape[1])
        sums = seen + anchors
        updated = self.tissues.improved(*parameters_from_sums(sums / sums[:, 0].sum(), len(points)))
        if not adapt:
            return replace(self, tissues=replace(self.tissues, weights=updated.weights))
        covariances = floored(updated.covariances, _LEAST_VARIANCE)
        return replace(self, tissues=replace(updated, covariances=covariances))

    def samples(self, index: int) -> np.ndarray:
        """Rows with the means and covariances of a class's Gaussians, in their shares.

        They are about as many as its examples, since more would pass for evidence of more Gaussians.
        """
        own = np.flatnonzero(self.owners == index)
        shares = self.tissues.shares()[own]
        counts = np.ceil(self.examples[index].shape[1] * shares / shares.sum()).astype(int)
        gaussians = map(Gaussian, self.tissues.means[own], self.tissues.covariances[own])
        parts = zip(gaussians, counts.tolist(), strict=True)
        return np.concatenate([gaussian.as_samples(rows).values for gaussian, rows in parts])

    def pruned(self) -> AnchoredMixture:
        return replace(self, tissues=self.tissues.without_idle_blends())

    @property
    def _variances(self) -> np.ndarray:
        return np.diagonal(self.tissues.covariances, axis1=1, axis2=2)


def _divided(points: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Weights `(parts, n)` that sum to 1, and that are 0 outside each k-means cluster."""
    distinct = np.unique(points, axis=1).shape[1]
    count = max(min(points.shape[1] // _EXAMPLES_PER_GAUSSIAN, distinct, most), 1)
    nearest = KMeans(count, n_init=4, random_state=seed).fit(points.T).predict(points.T)
    return (nearest == np.unique(nearest)[:, None]) / points.shape[1]
