"""Fuzzy c-means (Bezdek 1981), with the fourth paper's norms, even start and adaptive exponent."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.progress import Progress, nth_part, part, silent
from ..base.threads import one_blas_thread
from .base import LOG_FLOOR, Classifier, as_voxels, centred, check_class_count, stable_order
from .gaussian import floored
from .kmeans import spread_centres
from .weighted_sample import WeightedSample

NORMS = ("euclidean", "diagonal", "mahalanobis")

_SAMPLE = 32768
_START_SAMPLE = 4096
# The paper's schedule: m falls from 6.5 in steps of 0.25, and a membership above 0.8 is a decision.
_FIRST_M = 6.5
_M_STEP = 0.25
_DECIDED = 0.8
# These two are in units of the data's spread. A voxel at the least squared distance lies on the centre.
_SETTLED = 0.01
_LEAST_DISTANCE = 1e-12


@dataclass(eq=False)
class FuzzyCMeans(Classifier):
    """Minimises the sum of membership ** m times squared distance. Classes are ordered by the first feature.

    `norm` is "euclidean", "diagonal" (each feature divided by its deviation) or "mahalanobis" (by the
    covariance of all voxels); `predict` gives the centre that is nearest in that norm. The first of
    `n_init` starts spreads the centres evenly across the range, and the others are random. `adaptive`
    starts with the exponent 6.5 and lowers it to `m`; `exponents_` records it. The fit stops when no centre
    moves by more than `tol` times the distance to its nearest neighbour.
    """

    n_clusters: int = 4
    _: KW_ONLY
    m: float = 2.0
    norm: str = "euclidean"
    adaptive: bool = False
    n_init: int = 4
    max_iter: int = 300
    tol: float = 1e-4
    random_state: int = 0

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: None = None, progress: Progress = silent) -> Self:
        self._check_parameters()
        sample = WeightedSample.of(as_voxels(X), _SAMPLE, self.random_state, self.n_clusters)
        whitening = _whitening(sample, self.norm)
        self._origin, self._whitening = sample.centre, whitening.astype(np.float32)
        unit = WeightedSample(self._whitening @ sample.points, sample.weights, sample.centre)
        small = unit.thinned(_START_SAMPLE, self.random_state)

        lowest, highest = sample.points.min(axis=1), sample.points.max(axis=1)
        even = np.linspace(lowest, highest, 2 * self.n_clusters + 1)[1::2]
        others = spread_centres(small, self.n_clusters, self.n_init - 1, self.random_state)
        runs = [
            self._from_start(small, start, nth_part(progress, number, self.n_init + 1))
            for number, start in enumerate([even @ whitening.T, *others])
        ]
        centres, exponents = min(runs, key=lambda run: _objective(unit, run[0], self.m))
        centres, steps = self._converge(unit, centres, self.tol, part(progress, 1 - 1 / (self.n_init + 1), 1))

        self.exponents_ = np.array(exponents + [self.m] * steps)
        self.n_iter_, self.converged_ = len(self.exponents_), steps < self.max_iter
        found = np.linalg.solve(whitening, centres.T).T + sample.centre
        order = stable_order(found)
        self.cluster_centers_, self._centres = found[order], centres[order]
        self.classes_, self.n_features_in_ = np.arange(len(order)), found.shape[1]
        return self

    def _check_parameters(self) -> None:
        check_class_count(self.n_clusters)
        if self.norm not in NORMS:
            raise InputError(f"norm must be one of {', '.join(NORMS)}, not {self.norm!r}.")
        if not 1 < self.m < np.inf:
            raise InputError(f"The exponent m must be above 1, not {self.m}.")
        if min(self.n_init, self.max_iter) < 1:
            raise InputError("n_init and max_iter must be at least 1.")

    def _scores(self, block: np.ndarray) -> np.ndarray:
        return np.log(self._distances(block)) / (1 - float(self.m))

    def _probabilities(self, block: np.ndarray) -> np.ndarray:
        return _memberships(self._distances(block), self.m)

    def _distances(self, block: np.ndarray) -> np.ndarray:
        return _squared_distances(np.dot(self._whitening, centred(block, self._origin)), self._centres)

    def _from_start(
        self, sample: WeightedSample, centres: np.ndarray, progress: Progress
    ) -> tuple[np.ndarray, list[float]]:
        """Roughly converged centres, and the exponent of each iteration."""
        exponents: list[float] = []
        m = _FIRST_M if self.adaptive else self.m
        while m > self.m and len(exponents) < self.max_iter:
            progress(0, "Clustering")
            before, (centres, memberships) = centres, _step(sample, centres, m)
            decided = sample.weights @ (memberships.max(axis=0) > _DECIDED)
            exponents.append(m)
            # On a brain few voxels are ever decided at m = 6.5, so the paper's rule alone would stall.
            if decided > (1 + len(exponents)) / 10 or np.abs(centres - before).max() < _SETTLED:
                m -= _M_STEP
        centres, steps = self._converge(sample, centres, 10 * self.tol, progress)
        return centres, exponents + [self.m] * steps

    def _converge(
        self, sample: WeightedSample, centres: np.ndarray, tol: float, progress: Progress
    ) -> tuple[np.ndarray, int]:
        for steps in range(1, self.max_iter + 1):
            progress(steps / self.max_iter, "Clustering")
            before, centres = centres, _step(sample, centres, self.m)[0]
            if _relative_move(before, centres) < tol:
                return centres, steps
        return centres, self.max_iter


def _whitening(sample: WeightedSample, norm: str) -> np.ndarray:
    """The matrix after which `norm` is Euclidean and distances are about 1."""
    points = sample.points.astype(float)
    points -= points @ sample.weights[:, None]
    covariance = (points * sample.weights) @ points.T
    varies = np.ptp(sample.points, axis=1) > 0
    if norm == "euclidean":
        return np.eye(len(points)) / np.sqrt(np.trace(covariance) if varies.any() else 1)
    variances = np.where(varies, np.diag(covariance), 1)
    if norm == "diagonal":
        return np.diag(variances**-0.5)
    return np.linalg.inv(np.linalg.cholesky(floored(covariance, 1e-6 * variances)))


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """From differences, since the faster expanded square is all rounding error near a centre."""
    distances = np.full((len(centres), points.shape[1]), _LEAST_DISTANCE, np.float32)
    for values, coordinates in zip(points, centres.T.astype(np.float32), strict=True):
        offsets = values - coordinates[:, None]
        offsets *= offsets
        distances += offsets
    return distances


def _memberships(distances: np.ndarray, m: float) -> np.ndarray:
    closeness = _power(distances.min(axis=0) / distances, 1 / (m - 1))
    closeness /= closeness.sum(axis=0)
    return closeness


def _power(shares: np.ndarray, exponent: float) -> np.ndarray:
    exponent = float(exponent)
    return shares if exponent == 1 else np.maximum(shares, float(np.exp(LOG_FLOOR / exponent))) ** exponent


def _step(sample: WeightedSample, centres: np.ndarray, m: float) -> tuple[np.ndarray, np.ndarray]:
    """New centres, and the memberships that gave them."""
    memberships = _memberships(_squared_distances(sample.points, centres), m)
    pull = _power(memberships / memberships.max(axis=1, keepdims=True), m) * sample.weights
    return pull @ sample.points.T / pull.sum(axis=1, keepdims=True), memberships


def _relative_move(before: np.ndarray, after: np.ndarray) -> float:
    """Centres that nearly coincide part very slowly at first, which an absolute test would take for rest."""
    gaps = _squared_distances(after.T, after)
    np.fill_diagonal(gaps, 1)
    return float(np.sqrt((np.square(after - before).sum(axis=1) / gaps.min(axis=1)).max()))


def _objective(sample: WeightedSample, centres: np.ndarray, m: float) -> float:
    distances = _squared_distances(sample.points, centres)
    return float((_power(_memberships(distances, m), m) * distances * sample.weights).sum(dtype=float))
