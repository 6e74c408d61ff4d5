"""What all classifiers share. Inside, blocks are `(features, n)` and scores are `(classes, n)`."""

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.limits import MAX_CLASSES
from ..base.progress import Progress, silent
from ..base.threads import map_chunks

# exp() of anything lower gives subnormal numbers, on which processors are very slow.
LOG_FLOOR = -60.0


def as_voxels(X: ArrayLike, features: int | None = None) -> np.ndarray:
    """`X` as a finite array `(voxels, features)`, copied only if it is not an array already."""
    voxels = np.asarray(X)
    if voxels.ndim != 2 or 0 in voxels.shape or voxels.dtype.kind not in "buif":
        raise InputError(f"X must be numbers of shape (voxels, features), not {voxels.dtype} {voxels.shape}.")
    if features is not None and voxels.shape[1] != features:
        raise InputError(f"X has {voxels.shape[1]} features, but the classifier was fitted on {features}.")
    if voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all():
        raise InputError("X holds NaN or infinity. Leave those voxels out.")
    return voxels


def check_class_count(count: int) -> None:
    if not 1 <= count <= MAX_CLASSES:
        raise InputError(f"The number of classes must be from 1 to {MAX_CLASSES}, not {count}.")


def centred(block: np.ndarray, centre: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """`block - centre` with contiguous rows, subtracted before any digits are dropped."""
    exact = np.result_type(block.dtype, dtype)
    return np.subtract(block, centre[:, None].astype(exact), order="C").astype(dtype, copy=False)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Turn log scores `(..., classes, n)` into probabilities in place. Returns the log of their sums."""
    highest = scores.max(axis=-2, keepdims=True)
    scores -= highest
    np.maximum(scores, LOG_FLOOR, out=scores)
    np.exp(scores, out=scores)
    total = scores.sum(axis=-2, keepdims=True)
    scores *= 1 / total
    return (np.log(total) + highest)[..., 0, :]


def winners(scores: np.ndarray) -> np.ndarray:
    """`scores.argmax(axis=-2)`, several times faster because it runs along the voxels."""
    last = scores.shape[-2] - 1
    countdown = np.arange(last, -1, -1, dtype=np.min_scalar_type(last))[:, None]
    return last - ((scores == scores.max(axis=-2, keepdims=True)) * countdown).max(axis=-2)


def stable_order(centres: np.ndarray) -> np.ndarray:
    """The order of classes by their first feature, darkest first; further features break ties."""
    # Single precision hides the rounding noise of a constant feature.
    return np.lexsort(centres.astype(np.float32).T[::-1])


class Classifier:
    """A subclass's `fit` sets `n_features_in_` and `classes_`, the labels that `predict` gives.

    It supplies `_scores` or `_probabilities`, and the other follows.
    """

    n_features_in_: int
    classes_: np.ndarray

    def _scores(self, block: np.ndarray) -> np.ndarray:
        """A new array of log posteriors, up to a constant for each voxel."""
        return np.log(self._probabilities(block))

    def _probabilities(self, block: np.ndarray) -> np.ndarray:
        scores = self._scores(block)
        softmax(scores)
        return scores

    def predict(self, X: ArrayLike, progress: Progress = silent) -> np.ndarray:
        voxels = self._checked(X)
        labels = np.empty(len(voxels), self.classes_.dtype)
        numbered_from_zero = np.array_equal(self.classes_, np.arange(len(self.classes_)))

        def label(chunk: slice) -> None:
            best = winners(self._scores(voxels[chunk].T))
            labels[chunk] = best if numbered_from_zero else self.classes_.take(best)

        map_chunks(label, len(voxels), progress, "Classifying")
        return labels

    def predict_proba(self, X: ArrayLike, progress: Progress = silent) -> np.ndarray:
        """Float32 `(voxels, classes)`, with each class contiguous."""
        voxels = self._checked(X)
        posteriors = np.empty((len(self.classes_), len(voxels)), np.float32)

        def fill(chunk: slice) -> None:
            posteriors[:, chunk] = self._probabilities(voxels[chunk].T)

        map_chunks(fill, len(voxels), progress, "Classifying")
        return posteriors.T

    def _checked(self, X: ArrayLike) -> np.ndarray:
        if not hasattr(self, "classes_"):
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return as_voxels(X, self.n_features_in_)


class CentreClusterer(Classifier):
    """Gives each voxel to the nearest centre.

    Its probabilities are those of equal, round Gaussians with the clusters' pooled variance.
    """

    cluster_centers_: np.ndarray

    def _set_centres(self, centres: np.ndarray, variance: float = 1.0) -> None:
        """Finish a fit. `variance` is the mean squared distance to the nearest centre, per feature."""
        self.cluster_centers_ = centres
        self.classes_ = np.arange(len(centres))
        self.n_features_in_ = centres.shape[1]
        self._origin = centres.mean(axis=0).astype(np.float32)
        offsets = centres - self._origin
        # Noise-free clusters have no variance at all.
        variance = max(variance, 1e-8 * float(np.mean(offsets**2))) or 1.0
        self._slopes = (offsets / variance).astype(np.float32)
        self._intercepts = ((offsets**2).sum(axis=1, keepdims=True) / (2 * variance)).astype(np.float32)

    def _scores(self, block: np.ndarray) -> np.ndarray:
        scores = np.dot(self._slopes, centred(block, self._origin))
        scores -= self._intercepts
        return scores
