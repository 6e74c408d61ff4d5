"""Expectation-maximisation of several Gaussian mixtures side by side, on one weighted sample."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..base.progress import Progress, part, silent
from .base import softmax
from .em import EM
from .gaussian import (
    LEAST_VARIANCE,
    density_coefficients,
    floored,
    needed_precision,
    parameters_from_sums,
    quadratic_terms,
)
from .kmeans import lloyd, memberships, spread_centres
from .weighted_sample import WeightedSample

_START_ITERATIONS = 25
_START_TOL = 2e-4
_FINALISTS = 3
_MOST_RELOCATIONS = 8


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


def maximise(sums: np.ndarray, features: int, shared: bool) -> Mixtures:
    """The M step, from weighted sums of quadratic terms `(starts, classes, terms)`."""
    totals, means, covariances = parameters_from_sums(sums, features)
    weights = totals / totals.sum(axis=1, keepdims=True)
    if shared:
        covariances[...] = (weights[..., None, None] * covariances).sum(axis=1, keepdims=True)
    return Mixtures(weights, means, floored(covariances, LEAST_VARIANCE))


class SampleEM:
    """The two steps of EM, on a sample of about unit variance."""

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

    def run(self, mixtures: Mixtures, iterations: int, tol: float, progress: Progress = silent) -> Rivals:
        """Iterate until no start gains more than `tol`."""
        return Rivals(self, mixtures, tol).run(iterations, progress)

    def _terms_in(self, dtype: type) -> tuple[np.ndarray, np.ndarray]:
        if dtype not in self._terms:
            terms = quadratic_terms(self.sample.points.astype(dtype))
            self._terms[dtype] = terms, terms * self.sample.weights
        return self._terms[dtype]


class Rivals(EM):
    """The starts of one run. No likelihood ever falls, and `mixtures` reach at least the last ones."""

    def __init__(self, steps: SampleEM, mixtures: Mixtures, tol: float) -> None:
        self._steps, self._tol = steps, tol
        self.mixtures = self._tried = self._previous = mixtures
        self._pushed = np.zeros(len(mixtures.weights), bool)

    def best(self, count: int = 1) -> Mixtures:
        return self.mixtures.take(np.argsort(-self.history[-1], kind="stable")[:count])

    def _expect(self) -> tuple[np.ndarray, np.ndarray]:
        posteriors, pointwise = self._steps.expect(self._tried)
        likelihood = (pointwise * self._steps.sample.weights).sum(axis=1, dtype=float)
        reached = self.history[-1] if self.history else -np.inf
        # Where momentum overshot, go back to the plain step, which cannot lose.
        self._sound = ~self._pushed | (likelihood >= reached)
        return posteriors, np.where(self._sound, likelihood, reached)

    def _maximise(self, expected: np.ndarray) -> None:
        self.mixtures = self._steps.maximise(expected).where(self._sound, self.mixtures)

    def _has_settled(self, gain: np.ndarray) -> bool:
        return bool((self._sound & (gain < self._tol)).all())

    def _accelerate(self, gain: np.ndarray) -> None:
        plain, momentum = self.mixtures, self._steps.momentum
        steps = zip(plain, self._tried, self._previous, strict=True)
        ahead = Mixtures(*(new + momentum * (now - before) for new, now, before in steps))
        self._pushed = self._sound & _is_proper(ahead) & (momentum > 0)
        self._previous, self._tried = self._tried.where(self._sound, plain), ahead.where(self._pushed, plain)


def _is_proper(mixtures: Mixtures) -> np.ndarray:
    narrowest = np.linalg.eigvalsh(mixtures.covariances)[..., 0]
    return np.all((mixtures.weights > 0) & (narrowest > 0.999 * LEAST_VARIANCE), axis=1)


def likely_mixtures(em: SampleEM, classes: int, starts: int, seed: int, progress: Progress) -> Mixtures:
    """The most likely few of many starts, the best first."""
    centres, _ = lloyd(em.sample, spread_centres(em.sample, classes, starts, seed), 4, 0)
    mixtures = em.maximise(memberships(em.sample.points, centres)[0])
    run = em.run(mixtures, _START_ITERATIONS, _START_TOL, part(progress, 0, 0.5))
    if classes > 1:
        rivals = zip(run.best(_FINALISTS), _relocated(em, run.best()), strict=True)
        mixtures = Mixtures(*map(np.concatenate, rivals))
        run = em.run(mixtures, _START_ITERATIONS, _START_TOL, part(progress, 0.5, 1))
    return run.best(_FINALISTS)


def _relocated(em: SampleEM, mixture: Mixtures) -> Mixtures:
    """Copies of one mixture, each with one of its lightest classes moved onto the points it explains worst.

    Random starts seldom land on a small lesion, and EM never carries a class that far.
    """
    posteriors, pointwise = em.expect(mixture)
    worst = np.argsort(pointwise[0], kind="stable")
    strays = worst[: 1 + np.searchsorted(np.cumsum(em.sample.weights[worst]), 0.003)]
    moved = np.argsort(mixture.weights[0], kind="stable")[:_MOST_RELOCATIONS]
    starts = np.arange(len(moved))
    posteriors = np.repeat(posteriors, len(moved), axis=0)
    posteriors[starts, moved] = 0
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    posteriors[:, :, strays] = 0
    posteriors[starts[:, None], moved[:, None], strays] = 1
    return em.maximise(posteriors)
