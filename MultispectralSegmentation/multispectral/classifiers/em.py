"""Expectation-maximisation of several Gaussian mixtures side by side, on one weighted sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..base.progress import Progress, silent
from .base import softmax
from .gaussian import density_coefficients, floored, needed_precision, parameters_from_sums, quadratic_terms
from .weighted_sample import WeightedSample

# In units of the data's own variance. It keeps a class that collapses on one value finite.
LEAST_VARIANCE = 1e-6


class Mixtures(NamedTuple):
    """Arrays whose first two axes are `(starts, classes)`."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def take(self, starts: np.ndarray | list[int]) -> Mixtures:
        return Mixtures(*(values[starts] for values in self))

    def where(self, keep: np.ndarray, other: Mixtures) -> Mixtures:
        """These values for the starts in `keep`, and `other`'s for the rest."""
        pairs = zip(self, other, strict=True)
        return Mixtures(*(np.where(keep.reshape(-1, *[1] * (own.ndim - 1)), own, alt) for own, alt in pairs))


@dataclass(frozen=True)
class Run:
    """`history` is the mean log-likelihood `(iterations, starts)`; `mixtures` reach at least its last row."""

    mixtures: Mixtures
    history: np.ndarray
    converged: bool

    def best(self, count: int = 1) -> Mixtures:
        return self.mixtures.take(np.argsort(-self.history[-1], kind="stable")[:count])


def maximise(sums: np.ndarray, features: int, shared: bool) -> Mixtures:
    """The M step, from weighted sums of quadratic terms `(starts, classes, terms)`."""
    totals, means, covariances = parameters_from_sums(sums, features)
    weights = totals / totals.sum(axis=1, keepdims=True)
    if shared:
        covariances[...] = (weights[..., None, None] * covariances).sum(axis=1, keepdims=True)
    return Mixtures(weights, means, floored(covariances, LEAST_VARIANCE))


class SampleEM:
    """EM on a sample of about unit variance."""

    def __init__(self, sample: WeightedSample, shared: bool, momentum: float) -> None:
        self.sample, self.shared, self.momentum = sample, shared, momentum
        self._terms: dict[type, tuple[np.ndarray, np.ndarray]] = {}

    def expect(self, mixtures: Mixtures) -> tuple[np.ndarray, np.ndarray]:
        """Posteriors `(starts, classes, n)` and each point's log-likelihood `(starts, n)`."""
        terms, _ = self._terms_in(needed_precision(mixtures.means, mixtures.covariances))
        coefficients = density_coefficients(*mixtures).astype(terms.dtype)
        scores = (coefficients.reshape(-1, len(terms)) @ terms).reshape(*mixtures.weights.shape, -1)
        return scores, softmax(scores)

    def maximise(self, posteriors: np.ndarray) -> Mixtures:
        _, weighted = self._terms_in(posteriors.dtype.type)
        sums = posteriors.reshape(-1, posteriors.shape[-1]) @ weighted.T
        return maximise(
            sums.reshape(*posteriors.shape[:2], -1).astype(float), len(self.sample.points), self.shared
        )

    def run(self, mixtures: Mixtures, iterations: int, tol: float, progress: Progress = silent) -> Run:
        """Iterate until no start gains more than `tol`. A start's likelihood never falls."""
        previous = plain = mixtures
        reached = np.full(len(mixtures.weights), -np.inf)
        pushed = np.zeros(len(reached), bool)
        history = []
        for iteration in range(iterations):
            progress(iteration / iterations, "Fitting the mixture")
            posteriors, pointwise = self.expect(mixtures)
            likelihood = (pointwise * self.sample.weights).sum(axis=1, dtype=float)
            # Where momentum overshot, go back to the plain step, which cannot lose.
            sound = ~pushed | (likelihood >= reached)
            settled = sound & (likelihood - reached < tol)
            reached = np.where(sound, likelihood, reached)
            history.append(reached)
            plain = self.maximise(posteriors).where(sound, plain)
            if settled.all():
                return Run(plain, np.array(history), True)
            ahead = self._with_momentum(plain, mixtures, previous)
            pushed = sound & _is_proper(ahead) & (self.momentum > 0)
            previous, mixtures = mixtures.where(sound, plain), ahead.where(pushed, plain)
        return Run(plain, np.array(history), False)

    def _with_momentum(self, plain: Mixtures, current: Mixtures, previous: Mixtures) -> Mixtures:
        steps = zip(plain, current, previous, strict=True)
        return Mixtures(*(new + self.momentum * (now - before) for new, now, before in steps))

    def _terms_in(self, dtype: type) -> tuple[np.ndarray, np.ndarray]:
        if dtype not in self._terms:
            terms = quadratic_terms(self.sample.points.astype(dtype))
            self._terms[dtype] = terms, terms * self.sample.weights
        return self._terms[dtype]


def _is_proper(mixtures: Mixtures) -> np.ndarray:
    narrowest = np.linalg.eigvalsh(mixtures.covariances)[..., 0]
    return np.all((mixtures.weights > 0) & (narrowest > 0.999 * LEAST_VARIANCE), axis=1)
