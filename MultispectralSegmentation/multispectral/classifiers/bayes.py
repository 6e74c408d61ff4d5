"""The first paper's Bayesian classifier, and the checks that supervised classifiers share."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.threads import one_blas_thread
from .base import Classifier, as_voxels, check_class_count
from .gaussian import LEAST_VARIANCE, Gaussians, floored


class SupervisedClassifier(Classifier):
    """`priors` has one weight for each class in rising order of label; None means the samples' shares."""

    def __init__(self, priors: ArrayLike | None = None) -> None:
        self.priors = priors

    def _start_fit(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Set what all fits have, and return the samples and each one's position in `classes_`."""
        samples, labels = as_voxels(X), np.asarray(y)
        if labels.shape != (len(samples),):
            raise InputError(f"y must hold one label for each of the {len(samples)} rows of X.")
        classes, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
        check_class_count(len(classes))
        if len(classes) < 2:
            raise InputError("y holds one class, and at least two are needed.")
        priors = np.asarray(counts if self.priors is None else self.priors, float)
        if priors.shape != classes.shape or not (np.isfinite(priors) & (priors > 0)).all():
            raise InputError(f"priors must be {len(classes)} numbers above zero, one for each class.")
        self.classes_, self.n_features_in_ = classes, samples.shape[1]
        self.class_counts_, self.priors_ = counts, priors / priors.sum()
        return samples, members


class Bayes(SupervisedClassifier):
    """One Gaussian for each class, with the maximum-likelihood `means_` and `covariances_`."""

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        samples, members = self._start_fit(X, y)
        groups = [samples[members == index].astype(float) for index in range(len(self.classes_))]
        self.means_ = np.array([group.mean(axis=0) for group in groups])
        scatters = [
            (group - mean).T @ (group - mean) for group, mean in zip(groups, self.means_, strict=True)
        ]
        covariances = np.array(scatters) / self.class_counts_[:, None, None]
        # Too few samples to span the space say nothing about a class's shape, so it borrows the others'.
        covariances[self.class_counts_ <= self.n_features_in_] = np.sum(scatters, axis=0) / len(samples)
        variances = np.where(np.ptp(samples.astype(float), axis=0) > 0, samples.var(axis=0, dtype=float), 1)
        self.covariances_ = floored(covariances, LEAST_VARIANCE * variances)
        self._gaussians = Gaussians(self.priors_, self.means_, self.covariances_)
        return self

    def _scores(self, block: np.ndarray) -> np.ndarray:
        return self._gaussians.log_joint(block)
