"""The Gaussian mixture of the first paper, fitted by EM with momentum."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..base.threads import map_chunks, one_blas_thread
from .base import Classifier, as_voxels, check_class_count, softmax, stable_order
from .gaussian import Gaussians, quadratic_terms
from .rival_mixtures import Mixtures, SampleEM, likely_mixtures, maximise
from .weighted_sample import WeightedSample

_SAMPLE = 32768
_START_SAMPLE = 4096


@dataclass(eq=False)
class GaussianMixture(Classifier):
    """A maximum-likelihood mixture with "full" or "shared" covariances, ordered by the first feature.

    `n_init` starts compete on a small sample. The best iterates on a larger one until a step gains less
    than `tol` in mean log-likelihood, and takes one last step on every voxel. Each step adds the share
    `momentum` of the one before. `log_likelihoods_` records the iterations on the larger sample.
    """

    n_components: int = 1
    _: KW_ONLY
    covariance_type: str = "full"
    momentum: float = 0.5
    n_init: int = 10
    max_iter: int = 200
    tol: float = 2e-5
    random_state: int = 0

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: None = None, progress: Progress = silent) -> Self:
        check_class_count(self.n_components)
        if self.covariance_type not in ("full", "shared"):
            raise InputError(f"covariance_type must be full or shared, not {self.covariance_type!r}.")
        voxels = as_voxels(X)
        sample = WeightedSample.of(voxels, _SAMPLE, self.random_state, self.n_components)
        scale = np.sqrt(np.square(sample.points, dtype=float) @ sample.weights)
        scale[np.ptp(sample.points, axis=1) == 0] = 1
        unit = WeightedSample(
            sample.points / scale[:, None].astype(np.float32), sample.weights, sample.centre
        )

        shared = self.covariance_type == "shared"
        small = unit.thinned(_START_SAMPLE, self.random_state)
        search = SampleEM(small, shared, self.momentum)
        finalists = likely_mixtures(
            search, self.n_components, self.n_init, self.random_state, part(progress, 0, 0.5)
        )
        em = SampleEM(unit, shared, self.momentum)
        best = em.run(finalists, 3, self.tol, part(progress, 0.5, 0.6)).best()
        run = em.run(best, self.max_iter, self.tol, part(progress, 0.6, 0.8))
        self.converged_, self.n_iter_ = run.converged, len(run.history)
        self.log_likelihoods_ = np.concatenate(run.history) - np.log(scale).sum()
        self._adopt(run.mixtures, sample.centre, scale)
        if len(voxels) > len(sample.weights):
            self._step_on_all(voxels, scale, part(progress, 0.8, 1))
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Each voxel's log-likelihood."""
        voxels = self._checked(X)
        return np.concatenate(map_chunks(lambda chunk: softmax(self._scores(voxels[chunk].T)), len(voxels)))

    def score(self, X: ArrayLike) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean(dtype=float))

    def _scores(self, block: np.ndarray) -> np.ndarray:
        return self._gaussians.log_joint(block)

    def _step_on_all(self, voxels: np.ndarray, scale: np.ndarray, progress: Progress) -> None:
        gaussians = self._gaussians
        total, _ = gaussians.expected_sums(voxels.T, progress=progress)
        unit_terms = quadratic_terms(scale[:, None])[:, 0]
        shared = self.covariance_type == "shared"
        self._adopt(maximise(total[None] / unit_terms, len(scale), shared), gaussians.centre, scale)

    def _adopt(self, mixtures: Mixtures, centre: np.ndarray, scale: np.ndarray) -> None:
        means = mixtures.means[0] * scale + centre
        order = stable_order(means)
        self.weights_, self.means_ = mixtures.weights[0][order], means[order]
        self.covariances_ = mixtures.covariances[0][order] * np.outer(scale, scale)
        self.classes_, self.n_features_in_ = np.arange(len(order)), len(scale)
        self._gaussians = Gaussians(self.weights_, self.means_, self.covariances_)
