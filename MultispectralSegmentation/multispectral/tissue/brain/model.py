"""One EM for a brain's normal tissues, its bias field, and whatever fits none of the tissues."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...base.checkpoints import checkpoint
from ...base.progress import Progress, silent
from ...base.sampling import take_rows
from ...base.threads import map_chunks
from ...classifiers.base import softmax
from ...classifiers.em import EM
from ...classifiers.gaussian import density_coefficients, floored, quadratic_terms
from ...classifiers.mixture import GaussianMixture
from ...features.normalisation import Normalisation
from ...image.scan import Scan
from ...image.slabs import from_slabs
from ..bias import BiasEstimator, BiasField
from .normal import (
    FLUID,
    GREY,
    LEAST_VARIANCE,
    WHITE,
    NormalTissues,
    leanings,
    tissue_chances,
    trust_in_anatomy,
)
from .suspicion import SparseLattice, misfitting, too_bright, with_surroundings

OTHER_CLASSES = 3
_ITERATIONS = 12
# In the last ones the other classes are learnt. Sooner, they would learn what normal tissue has yet to.
_LEARNING = 2
_MOMENTUM = 0.5
_OTHER_SAMPLE = 2000
_AROUND_MM = 3.0
# Unknown tissue is flat over this many standard deviations of each channel, and keeps this share.
_FLAT_RANGE, _FLAT_SHARE = 8.0, 0.2
# The anatomy's own guess at a lesion comes from one or two images, and is rough.
_TRUST_IN_LESION = 0.5
_LEAST_SUSPICION, _MOST_SUSPICION = 0.003, 0.97
# Wilder values, in standard deviations, would overflow their squares.
_WILDEST = 30


@dataclass(frozen=True, eq=False)
class BrainModel:
    """It sees the scan's `channels`, in that order, corrected by `bias` and standardised by `unit`."""

    channels: list[int]
    unit: Normalisation
    bias: BiasField | None
    normal: NormalTissues
    others: np.ndarray  # the density coefficients of the other classes
    lattice: SparseLattice
    suspicion: np.ndarray  # on the lattice, as are the next two
    abnormal: np.ndarray
    tissues: np.ndarray
    expected: np.ndarray
    log_likelihoods: Sequence[float]

    def posteriors(self, voxels: np.ndarray, with_others: bool, progress: Progress = silent) -> np.ndarray:
        """`(classes, voxels)` of the corrected `voxels`: fluid, grey, white, and the others if wanted."""
        suspicion = self.lattice.spread(self.suspicion)
        trust = trust_in_anatomy(self.lattice.finest_mm)
        result = np.empty((3 + OTHER_CLASSES * with_others, len(voxels)), np.float32)

        def fill(chunk: slice) -> None:
            terms = quadratic_terms(_points(voxels[chunk].T[self.channels], self.unit))
            priors = self.normal.priors(tissue_chances(self.expected[:, chunk]), trust)
            components, densities = self.normal.expect(terms, priors)
            tissues = (
                self.normal.members @ components * leanings(self.lattice.finest_mm, self.expected[3, chunk])
            )
            result[:3, chunk] = tissues / tissues.sum(axis=0)
            if with_others:
                others = self.others @ terms
                abnormal = _abnormal(densities, softmax(others), suspicion[chunk], len(self.channels))
                result[:3, chunk] *= 1 - abnormal
                result[3:, chunk] = others * abnormal + np.float32(1e-20)

        map_chunks(fill, len(voxels), progress, "Classifying")
        return result

    def abnormality(self, voxels: np.ndarray) -> np.ndarray:
        """Each corrected voxel's probability of fitting no normal tissue."""
        others = self.posteriors(voxels, with_others=True, progress=checkpoint)[3:]
        return from_slabs(lambda rows: others[:, rows].sum(axis=0).clip(max=1), others.shape[1:], np.float32)

    def white_around(self) -> np.ndarray:
        """For each voxel, white matter's share of the normal grey and white matter around it."""
        grey, white = (self.lattice.around(self.tissues[tissue], _AROUND_MM) for tissue in (GREY, WHITE))
        return self.lattice.spread(white) / (self.lattice.spread(grey + white) + np.float32(0.01))


def fit_brain(
    scan: Scan, voxels: np.ndarray, expected: np.ndarray, bias: bool, seed: int, progress: Progress = silent
) -> BrainModel:
    """From the raw `voxels` and the tissues `expected` in them. The order of the channels has no say."""
    lattice = SparseLattice(scan)
    sample = take_rows(voxels, lattice.rows).T
    order = sorted(range(len(sample)), key=lambda index: (scan.roles[index] or "", sample[index].mean()))
    channels = [
        index
        for place, index in enumerate(order)
        if np.ptp(sample[index]) > 0
        and not any(np.array_equal(sample[index], sample[o]) for o in order[:place])
    ] or order[:1]
    seen = replace(
        scan, channels=[scan.channels[i] for i in channels], roles=[scan.roles[i] for i in channels]
    )
    estimator = BiasEstimator(seen, lattice.rows, sample[channels]) if bias else None
    em = _BrainEM(lattice, sample[channels], seen.roles, expected[:, lattice.rows], estimator, seed)
    em.run(_ITERATIONS, progress)
    field = estimator.field().placed(channels, len(sample)) if estimator else None
    return BrainModel(
        channels,
        em.unit,
        field,
        em.normal,
        em.others,
        lattice,
        em.suspicion,
        em.abnormal,
        em.tissues,
        expected,
        em.history,
    )


class _BrainEM(EM):
    activity = "Fitting the brain's tissues"

    def __init__(
        self,
        lattice: SparseLattice,
        values: np.ndarray,
        roles: Sequence[str | None],
        expected: np.ndarray,
        estimator: BiasEstimator | None,
        seed: int,
    ) -> None:
        self._lattice, self._estimator, self._seed = lattice, estimator, seed
        self.unit = Normalisation.standard(
            values.clip(*np.percentile(values, [0.5, 99.5], axis=1)[..., None]).T
        )
        self._points, self._chances = _points(values, self.unit), tissue_chances(expected)
        self._hinted = self.suspicion = _TRUST_IN_LESION * expected[2]
        means = NormalTissues.start(self._points, self._chances, 1 - expected[2]).tissues.means
        self._flairs = [index for index, role in enumerate(roles) if _is_like_flair(role, means[:, index])]
        self.suspicion = np.maximum(self._hinted, self._too_bright())
        self.normal = NormalTissues.start(self._points, self._chances, 1 - self.suspicion)
        self.abnormal = self.suspicion

    def _expect(self) -> tuple[np.ndarray, float]:
        self._terms, self._priors = quadratic_terms(self._points), self.normal.priors(self._chances)
        components, densities = self.normal.expect(self._terms, self._priors)
        learning = len(self.history) >= _ITERATIONS - _LEARNING
        if learning or len(self.history) % 2 == 0:
            self.suspicion = np.maximum(self._hinted, self._signs(components))
        known = np.full_like(densities, -len(self._points) * np.log(_FLAT_RANGE))
        if learning:
            self.suspicion = with_surroundings(self._lattice, self.suspicion, self.abnormal)
            self.others = self._learnt_others()
            known = softmax(self.others @ self._terms)
        self.abnormal = _abnormal(densities, known, self.suspicion, len(self._points))
        normal = (1 - self.abnormal) * (1 - self.suspicion.clip(max=_MOST_SUSPICION)) + np.float32(1e-9)
        self.tissues = self.normal.members @ components * (1 - self.abnormal)
        return components * normal, float(normal @ densities / normal.sum())

    def _maximise(self, expected: np.ndarray) -> None:
        self.normal = self.normal.improved(self._terms, expected, self._priors)
        if self._estimator is not None:
            _, means, covariances = self.normal.tissues.components()
            spreads = covariances * np.outer(self.unit.scale, self.unit.scale)
            self._estimator.update(expected, self.unit.undo(means), spreads, _MOMENTUM)
            self._points = _points(self._estimator.corrected(), self.unit)

    def _signs(self, components: np.ndarray) -> np.ndarray:
        """Where there is a FLAIR, the misfit would add only false finds."""
        if self._flairs:
            return self._too_bright()
        fractions = self.normal.tissues.fractions.T.astype(np.float32) @ components
        residuals = self._points - self.normal.tissues.means.T @ fractions
        solid = (1 - fractions[FLUID]) * (1 - self._chances[FLUID])
        return misfitting(self._lattice, residuals, solid, self.suspicion)

    def _too_bright(self) -> np.ndarray:
        return too_bright(self._lattice, list(self._points[self._flairs]), self._chances, self.suspicion)

    def _learnt_others(self) -> np.ndarray:
        """The largest comes first."""
        weights = np.cumsum(self.abnormal * (self.suspicion + _LEAST_SUSPICION) + 1e-12, dtype=float)
        rows = weights.searchsorted((np.arange(_OTHER_SAMPLE) + 0.5) * weights[-1] / _OTHER_SAMPLE)
        # A healthy brain has a few odd points, each of which is drawn many times.
        noise = np.random.default_rng(self._seed).normal(
            0, LEAST_VARIANCE**0.5, (len(rows), len(self._points))
        )
        mixture = GaussianMixture(OTHER_CLASSES, n_init=2, max_iter=10, random_state=self._seed)
        mixture.fit(self._points.T[rows] + noise)
        order = np.argsort(-mixture.weights_, kind="stable")
        parts = mixture.weights_, mixture.means_, floored(mixture.covariances_, 10 * LEAST_VARIANCE)
        return density_coefficients(*parts)[order].astype(np.float32)


def _points(values: np.ndarray, unit: Normalisation) -> np.ndarray:
    return np.ascontiguousarray(unit.apply(values.T).T.clip(-_WILDEST, _WILDEST))


def _is_like_flair(role: str | None, means: np.ndarray) -> bool:
    if role is not None:
        return role in ("flair", "dwi")
    return bool(means[FLUID] < means[WHITE] < means[GREY])


def _abnormal(normal: np.ndarray, known: np.ndarray, suspicion: np.ndarray, channels: int) -> np.ndarray:
    """The posterior of not being normal, from the log densities of normal tissue and of the other classes."""
    flat = np.float32(np.log(_FLAT_SHARE) - channels * np.log(_FLAT_RANGE))
    prior = np.minimum(suspicion + np.float32(_LEAST_SUSPICION), _MOST_SUSPICION)
    odds = (
        np.logaddexp(known + np.float32(np.log(1 - _FLAT_SHARE)), flat) - normal + np.log(prior / (1 - prior))
    )
    return 0.5 + 0.5 * np.tanh(odds / 2)
