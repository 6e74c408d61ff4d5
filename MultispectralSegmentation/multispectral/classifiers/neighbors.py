"""k nearest neighbours, with the first paper's normalisation by prior and sample size.

An image has far more voxels than there are samples, so voxels of like intensity share their neighbours.
They are sorted into small cells, and the tree is searched once for each cell's centre. Among those
candidates a matrix product finds each voxel's own neighbours, and the triangle inequality shows whether a
sample beyond them could change the answer. Only where it could is the voxel searched for alone, so the
result is that of a full search. For a whole scan the test is eased, at the cost of about one label in a
thousand, each a near tie.
"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.progress import Progress, nth_part, silent
from ..base.threads import map_threads, one_blas_thread
from .base import winners
from .bayes import SupervisedClassifier

_CELL_VOXELS = 128
_CANDIDATES_PER_NEIGHBOR = 5
# From this many voxels, half of a voxel's distance from its cell's centre is allowed for, not all of it.
_WHOLE_SCAN_VOXELS = 250_000
_PIECE_VOXELS = 8192
_BATCH_VOXELS = 2**21
# With fewer voxels for each sample, or more features, a cell is wider than a neighbourhood.
_LEAST_VOXELS_PER_SAMPLE = 8
_MOST_FEATURES = 6
_MOST_NEIGHBORS = 64


class NearestNeighbors(SupervisedClassifier):
    """A class scores prior * (its neighbours) / (its samples). Default priors make that the plain vote."""

    _tree: Any
    _members: np.ndarray
    _weights: np.ndarray
    _k: int

    def __init__(self, n_neighbors: int = 15, *, priors: ArrayLike | None = None, random_state: int = 0):
        super().__init__(priors)
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        from scipy.spatial import KDTree

        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise InputError(f"k must be a whole number from 1, not {self.n_neighbors!r}.")
        samples, members = self._start_fit(X, y)
        # Whole-number intensities make many samples equally near. Unshuffled, one class would win them all.
        order = np.random.default_rng(self.random_state).permutation(len(samples))
        self._tree = KDTree(samples[order], leafsize=32, balanced_tree=False)
        self._members = members[order]
        self._k = min(int(self.n_neighbors), len(samples))
        weights = self.priors_ / self.class_counts_
        self._weights = (weights / weights.max()).astype(np.float32)[:, None]
        return self

    def predict(self, X: ArrayLike, progress: Progress = silent) -> np.ndarray:
        return self.classes_[winners(self._votes(self._checked(X), True, progress))]

    def predict_proba(self, X: ArrayLike, progress: Progress = silent) -> np.ndarray:
        votes = self._votes(self._checked(X), False, progress)
        votes /= votes.sum(axis=0)
        return votes.T

    @one_blas_thread()
    def _votes(self, voxels: np.ndarray, winner_only: bool, progress: Progress) -> np.ndarray:
        """Weighted votes `(classes, voxels)`. With `winner_only`, those that cannot matter may be missing."""
        voxels = np.ascontiguousarray(voxels)
        votes = np.empty((len(self.classes_), len(voxels)), np.float32)
        in_cells = (
            len(voxels) >= _LEAST_VOXELS_PER_SAMPLE * self._tree.n
            and self._tree.n >= _CANDIDATES_PER_NEIGHBOR * self._k
            and self.n_features_in_ <= _MOST_FEATURES
            and self._k <= _MOST_NEIGHBORS
        )

        caution = 1.0 if len(voxels) < _WHOLE_SCAN_VOXELS else 0.5

        def count(indices: np.ndarray) -> None:
            if in_cells:
                indices = indices[_cells(voxels.take(indices, axis=0).T, _CELL_VOXELS)]
                counts = self._search_cells(voxels.take(indices, axis=0), winner_only, caution)
            else:
                counts = self._search(voxels[indices])
            votes[:, indices.ravel()] = counts * self._weights

        batches = np.array_split(np.arange(len(voxels)), -(-len(voxels) // _BATCH_VOXELS))
        for number, batch in enumerate(batches):
            # Voxels of like intensity also make the plain search faster, as they use the same memory.
            pieces = batch[
                _cells(voxels[batch[0] : batch[-1] + 1].T, _PIECE_VOXELS // (1 if in_cells else 8))
            ]
            map_threads(count, pieces, nth_part(progress, number, len(batches)), "Finding neighbours")
        return votes

    def _search(self, voxels: np.ndarray) -> np.ndarray:
        """How many of each voxel's neighbours each class has, as `(classes, voxels)`."""
        members = self._members[self._tree.query(voxels, self._k)[1].reshape(len(voxels), self._k)]
        slots = members * len(voxels) + np.arange(len(voxels))[:, None]
        counts = np.bincount(slots.ravel(), minlength=len(self.classes_) * len(voxels))
        return counts.reshape(len(self.classes_), len(voxels)).astype(np.float32)

    def _search_cells(self, cells: np.ndarray, winner_only: bool, caution: float) -> np.ndarray:
        """`_search` for `(cells, voxels in each, features)`."""
        centres = cells.mean(axis=1, dtype=float, keepdims=True)
        reach, candidates = self._tree.query(centres[:, 0], _CANDIDATES_PER_NEIGHBOR * self._k)
        voxels = (cells - centres).astype(np.float32)
        samples = (self._tree.data[candidates] - centres).astype(np.float32)
        # Squared distances, less the voxel's own squared length.
        distances = voxels @ (-2 * samples).transpose(0, 2, 1)
        distances += np.square(reach, dtype=np.float32)[:, None]
        lengths = np.einsum("cvf,cvf->cv", voxels, voxels)
        sure_within = (
            np.maximum(reach[:, -1:].astype(np.float32) - caution * np.sqrt(lengths), 0) ** 2 - lengths
        )
        limit = np.minimum(np.partition(distances, self._k - 1)[..., self._k - 1], sure_within)
        np.less_equal(distances, limit[..., None], out=distances)
        membership = np.eye(len(self.classes_), dtype=np.float32)[self._members[candidates]]
        counts = np.ascontiguousarray((distances @ membership).reshape(-1, len(self.classes_)).T)

        unknown = self._k - counts.sum(axis=0)
        in_doubt = unknown != 0
        if winner_only:
            sure, at_most = counts * self._weights, (counts + unknown) * self._weights
            at_most[winners(sure), np.arange(len(unknown))] = 0
            in_doubt &= (unknown < 0) | (at_most.max(axis=0) >= sure.max(axis=0))
        counts[:, in_doubt] = self._search(cells.reshape(len(unknown), -1)[in_doubt])
        return counts


def _cells(points: np.ndarray, most: int) -> np.ndarray:
    """The indices of `(features, n)` as `(cells, size)`, by halving along the widest feature.

    A few indices are repeated, so that all cells have one size, no greater than `most`.
    """
    count = points.shape[1]
    levels = max(0, int(np.ceil(np.log2(count / most))))
    indices = np.arange(-(-count // 2**levels) * 2**levels) % count
    columns = np.ascontiguousarray(points, np.float32).ravel()
    cells = indices[None]
    for _ in range(levels):
        size = cells.shape[1]
        few = cells[:, :: max(1, size // 32)]
        widest = columns.reshape(-1, count).take(few, axis=1).var(axis=2).argmax(axis=0)
        order = np.argpartition(columns.take(cells + widest[:, None] * count), size // 2)
        order += np.arange(0, cells.size, size)[:, None]
        cells = cells.take(order).reshape(-1, size // 2)
    return cells
