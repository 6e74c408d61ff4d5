"""Fuzzy c-means (Bezdek 1981), with the fourth paper's norms, even start and adaptive exponent.

Unlike the paper, the fit runs on a weighted sample in place of a histogram, and stops when the centres
settle, not the memberships, which are many more. The Mahalanobis norm gives every direction equal weight:
where channels show the same contrast, some directions hold only noise, and the classes get worse.
"""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.progress import Progress, nth_part, silent
from ..base.tables import Plot, Table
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
_STARTS = 4
# In units of the data's spread. A voxel at this squared distance lies on the centre.
_LEAST_DISTANCE = 1e-12


class Iteration(NamedTuple):
    """The paper's classification rate is the share of the voxels with a membership above 0.8."""

    m: float
    classification_rate: float


@dataclass(eq=False)
class FuzzyCMeans(Classifier):
    """Minimises the sum of membership ** m times squared distance. Classes are ordered by the first feature.

    `norm` is "euclidean", "diagonal" (each feature divided by its deviation) or "mahalanobis" (by the
    covariance of all voxels); `predict` gives the centre that is nearest in that norm. The first of
    `n_init` starts is the paper's, with centres in equal steps up to the highest value, and the others are
    random. `adaptive` starts with the exponent 6.5 and lowers it to `m`, and by default takes the paper's
    start alone. The fit stops when no centre moves by more than `tol` times the distance to its nearest
    neighbour. `exponents_` and `classification_rates_` record each iteration.
    """

    n_clusters: int = 4
    _: KW_ONLY
    m: float = 2.0
    norm: str = "euclidean"
    adaptive: bool = False
    n_init: int | None = None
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

        even = _even_start(sample, self.n_clusters)
        starts = self.n_init or (1 if self.adaptive else _STARTS)
        others = spread_centres(small, self.n_clusters, starts - 1, self.random_state)
        runs = [
            self._from_start(small, start, nth_part(progress, number, starts + 1))
            for number, start in enumerate([even @ whitening.T, *others])
        ]
        centres, rough = min(runs, key=lambda run: _objective(unit, run[0], self.m))
        centres, fine = self._converge(unit, centres, self.tol, nth_part(progress, starts, starts + 1))

        self.exponents_, self.classification_rates_ = np.transpose(rough + fine)
        self.n_iter_, self.converged_ = len(self.exponents_), len(fine) < self.max_iter
        found = np.linalg.solve(whitening, centres.T).T + sample.centre
        order = stable_order(found)
        self.cluster_centers_, self._centres = found[order], centres[order]
        self.classes_, self.n_features_in_ = np.arange(len(order)), found.shape[1]
        return self

    def tables(self) -> list[Table]:
        """The classification rate at the end, and at each iteration."""
        headings = ("Iteration", "m", "Classification rate")
        pairs = zip(self.exponents_.tolist(), self.classification_rates_.tolist(), strict=True)
        rows = [(number, *pair) for number, pair in enumerate(pairs, 1)]
        return [
            Table("Fuzzy c-means", ("Iterations", *headings[1:]), rows[-1:]),
            Table("Convergence", headings, rows, plot=Plot("curve", 0, 2), printed=False),
        ]

    def _check_parameters(self) -> None:
        check_class_count(self.n_clusters)
        if self.norm not in NORMS:
            raise InputError(f"norm must be one of {', '.join(NORMS)}, not {self.norm!r}.")
        if not 1 < self.m < np.inf:
            raise InputError(f"The exponent m must be above 1, not {self.m}.")
        if self.max_iter < 1 or (self.n_init is not None and self.n_init < 1):
            raise InputError("n_init and max_iter must be at least 1.")

    def _scores(self, block: np.ndarray) -> np.ndarray:
        return np.log(self._distances(block)) / (1 - float(self.m))

    def _probabilities(self, block: np.ndarray) -> np.ndarray:
        return _memberships(self._distances(block), self.m)

    def _distances(self, block: np.ndarray) -> np.ndarray:
        return _squared_distances(np.dot(self._whitening, centred(block, self._origin)), self._centres)

    def _from_start(
        self, sample: WeightedSample, centres: np.ndarray, progress: Progress
    ) -> tuple[np.ndarray, list[Iteration]]:
        """Roughly converged centres."""
        record: list[Iteration] = []
        m = _FIRST_M if self.adaptive else self.m
        while m > self.m:
            progress(0, "Clustering")
            centres, iteration = _step(sample, centres, m)
            # In a head hardly a voxel is decided at m = 6.5, so the paper's step alone would never be taken.
            m -= _M_STEP * (1 + (iteration.classification_rate > (2 + len(record)) / 10))
            record.append(iteration)
        centres, rest = self._converge(sample, centres, 10 * self.tol, progress)
        return centres, record + rest

    def _converge(
        self, sample: WeightedSample, centres: np.ndarray, tol: float, progress: Progress
    ) -> tuple[np.ndarray, list[Iteration]]:
        record: list[Iteration] = []
        while len(record) < self.max_iter:
            progress(len(record) / self.max_iter, "Clustering")
            before, (centres, iteration) = centres, _step(sample, centres, self.m)
            record.append(iteration)
            if _relative_move(before, centres) < tol:
                break
        return centres, record


def _even_start(sample: WeightedSample, count: int) -> np.ndarray:
    """Equal steps up each feature's range, but down one that falls as the first rises, as T2 does with T1.

    Otherwise the centres would lie across the voxels, and not along them.
    """
    points = sample.points - sample.points @ sample.weights[:, None]
    rises = (points * sample.weights) @ points[0] >= 0
    ends = sample.points.min(axis=1), sample.points.max(axis=1)
    return np.linspace(np.where(rises, *ends), np.where(rises, *ends[::-1]), count + 1)[1:]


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


def _step(sample: WeightedSample, centres: np.ndarray, m: float) -> tuple[np.ndarray, Iteration]:
    """New centres, and how decided the memberships were that gave them."""
    memberships = _memberships(_squared_distances(sample.points, centres), m)
    pull = _power(memberships / memberships.max(axis=1, keepdims=True), m) * sample.weights
    rate = min(float(sample.weights @ (memberships.max(axis=0) > _DECIDED)), 1)
    return pull @ sample.points.T / pull.sum(axis=1, keepdims=True), Iteration(m, rate)


def _relative_move(before: np.ndarray, after: np.ndarray) -> float:
    """Centres that nearly coincide part very slowly at first, which an absolute test would take for rest."""
    gaps = _squared_distances(after.T, after)
    np.fill_diagonal(gaps, 1)
    return float(np.sqrt((np.square(after - before).sum(axis=1) / gaps.min(axis=1)).max()))


def _objective(sample: WeightedSample, centres: np.ndarray, m: float) -> float:
    distances = _squared_distances(sample.points, centres)
    return float((_power(_memberships(distances, m), m) * distances * sample.weights).sum(dtype=float))
