"""A mixture of pure tissues and of voxels that mix two of them.

A voxel with the share a of one tissue and 1 - a of another has the same blend of their means and of their
covariances (Van Leemput 2003). It is labelled with the tissue that fills most of it. A plain mixture has
to stretch its classes over such voxels, which moves every border.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.progress import Progress, nth_part, part, silent
from .base import Classifier, as_voxels, check_class_count, softmax, stable_order
from .em import EM
from .gaussian import LEAST_VARIANCE, Gaussians, floored, parameters_from_sums
from .kmeans import lloyd, memberships, spread_centres
from .rival_mixtures import SampleEM, likely_mixtures
from .weighted_sample import WeightedSample

_SAMPLE = 32768
_START_SAMPLE = 4096
_STARTS = 8
_START_ITERATIONS = 30
_CHUNK = 4200  # the small sample in one piece
_ITERATIONS = 60
_TOL = 2e-5
# The first steps are too rough to judge a pair by.
_ROUGH_STEPS = 6
# More would let the many voxels of thin, mixed structures take a small lesion's class away again.
_WEIGHT_STEPS, _ADJUSTING_STEPS = 6, 2
# The shares of a pair, evenly spread. An even number, so that no blend is half and half.
_STEPS = 4
_RARE_BLEND = 1e-4
_LOOK_ALIKE = 1.5  # standard deviations
# Pairs grow with the square of the classes, and so many classes leave no gaps between them to fill.
_MOST_BLENDED_CLASSES = 16


@dataclass(frozen=True, eq=False)
class Tissues:
    """Pure `means` and `covariances`, and the components that they form.

    Each component has `fractions` of the tissues and a `weight`. Those of one `kind`, a pure tissue or a
    pair, have equal weights. `steps` is how far the fractions of the next component of its pair differ.
    """

    means: np.ndarray
    covariances: np.ndarray
    fractions: np.ndarray
    steps: np.ndarray
    kinds: np.ndarray
    weights: np.ndarray

    @classmethod
    def start(cls, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Tissues:
        count = len(weights)
        pure = np.eye(count)
        pairs = list(combinations(range(count), 2)) if count <= _MOST_BLENDED_CLASSES else []
        first, second = np.repeat(np.array(pairs, int).reshape(-1, 2), _STEPS, axis=0).T
        shares = np.tile((np.arange(_STEPS) + 0.5) / _STEPS, len(pairs))[:, None]
        start = np.concatenate([weights, weights[first] * weights[second] / _STEPS])
        return cls(
            means,
            floored(covariances, LEAST_VARIANCE),
            fractions=np.concatenate([pure, shares * pure[first] + (1 - shares) * pure[second]]),
            steps=np.concatenate([0 * pure, (pure[first] - pure[second]) / _STEPS]),
            kinds=np.concatenate([np.arange(count), count + np.arange(len(first)) // _STEPS]),
            weights=start / start.sum(),
        )

    def shares(self) -> np.ndarray:
        """The share of the voxels that each tissue fills most of."""
        return self.weights @ (self.fractions > 0.5) / self.weights.sum()

    def components(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights, means and covariances. A blend takes on the spread of the shares that it stands for."""
        stretch = self.steps @ self.means
        spread = stretch[:, :, None] * stretch[:, None, :] / 12
        return (
            self.weights,
            self.fractions @ self.means,
            np.tensordot(self.fractions, self.covariances, 1) + spread,
        )

    def improved(self, totals: np.ndarray, centres: np.ndarray, scatters: np.ndarray) -> Tissues:
        """The M step, from each component's share of the voxels and their mean and covariance."""
        blended = self.components()[2]
        precisions = np.linalg.inv(blended)
        weighted = precisions * totals[:, None, None]
        # The means solve a weighted least-squares problem, posed for their change to keep unused ones still.
        products = self.fractions[:, :, None] * self.fractions[:, None, :]
        normal = np.tensordot(products, weighted, (0, 0)).transpose(0, 2, 1, 3).reshape(self.means.size, -1)
        pull = self.fractions.T @ (weighted @ (centres - self.fractions @ self.means)[..., None])[..., 0]
        shift = np.linalg.solve(normal + 1e-9 * np.eye(len(normal)), pull.ravel())
        means = self.means + shift.reshape(self.means.shape)
        # Each tissue's own part of a voxel's deviation is hidden, and is replaced by its expectation.
        offsets = centres - self.fractions @ means
        excess = weighted @ (scatters + offsets[:, :, None] * offsets[:, None] - blended) @ precisions
        change = self.covariances @ np.tensordot(self.fractions.T, excess, 1) @ self.covariances
        covariances = self.covariances + change / ((self.fractions > 0).T @ totals)[:, None, None]
        covariances = floored((covariances + covariances.swapaxes(1, 2)) / 2, LEAST_VARIANCE)
        return replace(self, means=means, covariances=covariances, weights=self.evened(totals))

    def evened(self, totals: np.ndarray) -> np.ndarray:
        """Weights from the components' shares of the voxels."""
        return np.bincount(self.kinds, totals)[self.kinds] / np.bincount(self.kinds)[self.kinds]

    def without_idle_blends(self) -> Tissues:
        """Drop rare pairs, and those whose blends pass through a third tissue.

        On T1 alone, fluid blended with white matter looks like grey matter. No data can tell the two
        apart, and the simpler reading is the better one.
        """
        offsets = (self.fractions @ self.means)[None] - self.means[:, None]
        distances = ((offsets @ np.linalg.inv(self.covariances)) * offsets).sum(axis=-1)
        mimics = ((distances < _LOOK_ALIKE**2) & (self.fractions.T == 0)).any(axis=0)
        idle = np.isin(self.kinds, self.kinds[mimics | (self.weights < _RARE_BLEND)])
        return self.taken(~idle | (self.kinds < len(self.means)))

    def taken(self, kept: np.ndarray) -> Tissues:
        """With only these components."""
        parts = (values[kept] for values in (self.fractions, self.steps, self.kinds, self.weights))
        return Tissues(self.means, self.covariances, *parts)


@dataclass(eq=False)
class PartialVolumeMixture(Classifier):
    """`means_` and `covariances_` are the pure tissues'; `weights_` count blends with their main tissue.

    `X` should have about unit variance.
    """

    n_components: int
    _: KW_ONLY
    momentum: float = 0.5
    random_state: int = 0

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        progress: Progress = silent,
        interior: WeightedSample | None = None,
    ) -> Self:
        """With `interior` voxels, tissues are sought among those and then only adjusted to `X`."""
        check_class_count(self.n_components)
        voxels = as_voxels(X)
        everything = WeightedSample.of(voxels, _SAMPLE, self.random_state, self.n_components)
        sample = everything if interior is None else interior.thinned(_SAMPLE, self.random_state)
        small = sample.thinned(_START_SAMPLE, self.random_state)
        runs = [
            _TissueEM(start, small, self.momentum).run(_START_ITERATIONS, nth_part(progress, index, 5))
            for index, start in enumerate(self._starts(small, part(progress, 0, 0)))
        ]
        best = max(runs, key=lambda run: run.history[-1])
        run = _TissueEM(best.tissues, sample, self.momentum).run(_ITERATIONS, part(progress, 0.6, 0.9))
        tissues, self.log_likelihoods_ = run.tissues, np.array(run.history)
        if interior is not None:
            means = tissues.means + sample.centre
            sample = everything
            tissues = Tissues.start(tissues.shares(), means - sample.centre, tissues.covariances)
            tissues = _WeightEM(tissues, sample).run(_WEIGHT_STEPS).tissues.without_idle_blends()
            run = _TissueEM(tissues, sample, self.momentum).run(_ADJUSTING_STEPS, part(progress, 0.9, 1))
            tissues = run.tissues
        self._adopt(tissues, sample.centre)
        return self

    def _probabilities(self, block: np.ndarray) -> np.ndarray:
        components = self._gaussians.log_joint(block)
        softmax(components)
        return self._main_tissue @ components

    def _adopt(self, tissues: Tissues, centre: np.ndarray) -> None:
        order = stable_order(tissues.means + centre)
        weights, means, covariances = tissues.components()
        self._gaussians = Gaussians(weights, means + centre, covariances)
        self._main_tissue = (tissues.fractions.T[order] > 0.5).astype(np.float32)
        self.weights_ = tissues.shares()[order]
        self.means_, self.covariances_ = tissues.means[order] + centre, tissues.covariances[order]
        self.classes_, self.n_features_in_ = np.arange(len(order)), len(centre)

    def _starts(self, sample: WeightedSample, progress: Progress) -> list[Tissues]:
        """Each finds what the others miss: small odd tissues, compact ones, and large ones close together."""
        count, points = self.n_components, sample.points.T
        em = SampleEM(sample, False, self.momentum)
        mixtures = likely_mixtures(em, count, _STARTS, self.random_state, progress)
        seeds = spread_centres(sample, count, _STARTS, self.random_state)
        centres, errors = lloyd(sample, seeds, _START_ITERATIONS, _TOL, progress)
        nearest = memberships(sample.points, centres[[errors.argmin()]])[0][0]
        main_axis = np.linalg.eigh((sample.points * sample.weights) @ points)[1][:, -1]
        order = np.argsort(points @ main_axis, kind="stable")
        equal_shares = np.zeros_like(nearest)
        equal_shares[np.minimum(np.cumsum(sample.weights[order]) * count, count - 1).astype(int), order] = 1
        partitions = em.maximise(np.stack([nearest, equal_shares]))
        return [
            Tissues.start(*start)
            for some in (mixtures.take([0]), partitions)
            for start in zip(*some, strict=True)
        ]


class _WeightEM(EM):
    """The tissues stay as they are, and only their weights are fitted."""

    activity = "Fitting the tissues"

    def __init__(self, tissues: Tissues, sample: WeightedSample) -> None:
        self.tissues, self._sample = tissues, sample

    def _expect(self) -> tuple[np.ndarray, float]:
        gaussians = Gaussians(*self.tissues.components())
        self._centre = gaussians.centre
        return gaussians.expected_sums(self._sample.points, self._sample.weights, size=_CHUNK)

    def _maximise(self, expected: np.ndarray) -> None:
        totals = parameters_from_sums(expected, len(self._centre))[0]
        self.tissues = replace(self.tissues, weights=self.tissues.evened(totals))


class _TissueEM(_WeightEM):
    def __init__(self, tissues: Tissues, sample: WeightedSample, momentum: float) -> None:
        super().__init__(tissues, sample)
        self._current, self._previous, self._momentum = tissues, tissues, momentum

    def _maximise(self, expected: np.ndarray) -> None:
        totals, centres, scatters = parameters_from_sums(expected, len(self._centre))
        self._previous, self._current = self._current, self.tissues
        self.tissues = self.tissues.improved(totals, centres + self._centre, scatters)

    def _has_settled(self, gain: float) -> bool:
        if settled := abs(gain) < _TOL:
            self.tissues = self.tissues.without_idle_blends()
        return settled

    def _accelerate(self, gain: float) -> None:
        if gain > 0 and len(self._previous.weights) == len(self._current.weights):
            self.tissues = self._with_momentum(self.tissues, self._current, self._previous)
        if len(self.history) > _ROUGH_STEPS:
            self.tissues = self.tissues.without_idle_blends()

    def _with_momentum(self, plain: Tissues, current: Tissues, previous: Tissues) -> Tissues:
        covariances = plain.covariances + self._momentum * (current.covariances - previous.covariances)
        proper = np.linalg.eigvalsh(covariances).min() >= LEAST_VARIANCE
        weights = plain.weights * np.clip(current.weights / previous.weights, 0.5, 2) ** self._momentum
        return replace(
            plain,
            means=plain.means + self._momentum * (current.means - previous.means),
            covariances=covariances if proper else plain.covariances,
            weights=weights / weights.sum(),
        )
