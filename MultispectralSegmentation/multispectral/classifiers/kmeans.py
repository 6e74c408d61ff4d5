"""k-means: several starts side by side on a small sample, then the best one on a larger sample."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.progress import Progress, silent
from ..base.threads import one_blas_thread
from .base import CentreClusterer, as_voxels, check_class_count, stable_order
from .weighted_sample import WeightedSample

_SAMPLE = 32768
_START_SAMPLE = 3072
_START_ITERATIONS = 20


@dataclass(eq=False)
class KMeans(CentreClusterer):
    """Lloyd's algorithm from `n_init` k-means++ starts. Classes are ordered by their first feature.

    It stops when a step lowers the mean squared distance by less than the share `tol`.
    """

    n_clusters: int = 8
    _: KW_ONLY
    n_init: int = 12
    max_iter: int = 300
    tol: float = 1e-5
    random_state: int = 0

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: None = None, progress: Progress = silent) -> Self:
        check_class_count(self.n_clusters)
        voxels = as_voxels(X)
        size = max(_SAMPLE, 256 * self.n_clusters)
        sample = WeightedSample.of(voxels, size, self.random_state, self.n_clusters)
        small = sample.thinned(size * _START_SAMPLE // _SAMPLE, self.random_state)
        starts = spread_centres(small, self.n_clusters, self.n_init, self.random_state)
        starts, _ = lloyd(small, starts, _START_ITERATIONS, self.tol, progress)
        # The small sample is too noisy to choose between close rivals.
        starts, errors = lloyd(sample, starts, 1, self.tol, progress)
        # With every voxel in the sample, nothing is gained by stopping short of the exact fixed point.
        tol = self.tol if len(voxels) > size else 0
        best, errors = lloyd(sample, starts[[errors.argmin()]], self.max_iter, tol, progress)
        centres = best[0] + sample.centre
        self._set_centres(centres[stable_order(centres)], float(errors[0]) / voxels.shape[1])
        return self


def spread_centres(sample: WeightedSample, classes: int, starts: int, seed: int) -> np.ndarray:
    """k-means++ seeds `(starts, classes, features)`: each is drawn by its squared distance from the rest."""
    points, random = sample.points, np.random.default_rng(seed)
    centres = np.empty((starts, classes, len(points)), np.float32)
    nearest = np.ones((starts, points.shape[1]), np.float32)
    for index in range(classes):
        # A race is a weighted draw that a slight change in other points does not disturb.
        drawn = (
            nearest * sample.weights / (random.standard_exponential(nearest.shape, np.float32) + 1e-20)
        ).argmax(axis=1)
        centres[:, index] = points.T[drawn]
        distances = np.square(points - centres[:, index, :, None]).sum(axis=1)
        nearest = np.minimum(nearest, distances) if index else distances
    return centres


def memberships(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `centres` `(starts, classes, features)` each point is nearest to, and its squared distance."""
    closeness = np.dot(centres.reshape(-1, len(points)), points).reshape(*centres.shape[:2], -1)
    closeness -= 0.5 * np.square(centres).sum(axis=-1, keepdims=True)
    highest = closeness.max(axis=1, keepdims=True)
    distances = np.einsum("ij,ij->j", points, points) - 2 * highest[:, 0]
    return (closeness == highest).astype(np.float32), np.maximum(distances, 0)


def lloyd(
    sample: WeightedSample, centres: np.ndarray, iterations: int, tol: float, progress: Progress = silent
) -> tuple[np.ndarray, np.ndarray]:
    """Improve all starts together. Returns their centres and mean squared distances."""
    weighted = np.vstack([sample.points * sample.weights, sample.weights])
    errors = np.full(len(centres), np.inf)
    for _ in range(iterations):
        progress(0, "Clustering")
        members, distances = memberships(sample.points, centres)
        sums = (members.reshape(-1, members.shape[-1]) @ weighted.T).reshape(*centres.shape[:2], -1)
        previous, errors = errors, (distances * sample.weights).sum(axis=1, dtype=float)
        centres = sums[..., :-1] / np.maximum(sums[..., -1:], 1e-30)
        for start, empty in zip(*np.nonzero(sums[..., -1] == 0), strict=True):
            farthest = distances[start].argmax()
            centres[start, empty] = sample.points[:, farthest]
            distances[start, farthest] = 0
        if (previous - errors <= tol * errors).all():
            break
    return centres, errors
