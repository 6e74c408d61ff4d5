"""The third paper's self-organizing map (Kohonen), with DeSieno's conscience.

A voxel's winner is the node with the least squared distance - C (1 / nodes - p), p being that node's recent
win rate. The paper gives no equations, so the rest is ours: nodes move after batches of voxels, and C = 2 *
conscience * nodes * mean squared error, which suits any intensity scale and map size.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.progress import Progress, silent
from ..base.sampling import sample_rows
from ..base.threads import one_blas_thread
from .base import CentreClusterer, Classifier, as_voxels, centred, check_class_count, stable_order
from .kmeans import lloyd, memberships, spread_centres
from .weighted_sample import WeightedSample

_SAMPLE = 65536
_BATCHES = 160
_FIRST_RATE, _LAST_RATE = 0.8, 0.05
# In nodes. At this width a node hardly pulls its neighbours, so the map ends as a good quantiser.
_LAST_WIDTH = 0.25
_WIN_MEMORY_BATCHES = 20
# At conscience 1, a node that never wins gets a head start of this many mean squared errors.
_HEAD_START = 2.0
_MERGE_STARTS = 32


@dataclass(eq=False)
class SelfOrganizingMap(CentreClusterer):
    """A grid of nodes that spreads over the data, so that neighbours on the grid are alike.

    It trains on `n_steps` random voxels, in small batches, with a shrinking rate and neighbourhood.
    `conscience` handicaps nodes that win often; 0 is Kohonen's plain rule. `cluster_centers_` holds the
    nodes row by row, and `weights_` the share of voxels nearest to each. `predict` gives the nearest node.
    """

    shape: tuple[int, ...] = (5, 5)
    _: KW_ONLY
    conscience: float = 1.0
    n_steps: int = 40_000
    random_state: int = 0

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: None = None, progress: Progress = silent) -> Self:
        sides = np.atleast_1d(self.shape)
        are_counts = sides.dtype.kind in "iu" and sides.ndim == 1 and sides.min() >= 1
        if not are_counts or sides.prod(dtype=float) > 1024:
            raise InputError(f"The map's shape must be whole numbers and 1 to 1024 nodes, not {self.shape}.")
        if not (0 <= self.conscience < np.inf and self.n_steps >= 1):
            raise InputError("conscience must be at least 0, and n_steps at least 1.")
        sample = sample_rows(as_voxels(X), _SAMPLE, self.random_state)
        origin = sample.mean(axis=0, dtype=float)
        points = centred(sample.T, origin, np.float64)
        nodes = self._train(points, sides, progress) + origin

        self._set_centres(nodes)
        nearest = self.predict(sample)
        self._set_centres(nodes, float(np.square(sample - nodes[nearest]).mean()))
        self.weights_ = np.bincount(nearest, minlength=len(nodes)) / len(sample)
        return self

    def merge(self, n_tissues: int) -> MergedMap:
        """Group the nodes into tissues, by k-means on the nodes weighted by their shares of the voxels."""
        check_class_count(n_tissues)
        used = np.flatnonzero(self.weights_)
        if len(used) < n_tissues:
            raise InputError(
                f"{n_tissues} classes were asked for, but only {len(used)} of the map's "
                f"{len(self.weights_)} nodes stand for distinct values. Use fewer classes or a larger map."
            )
        origin = self.weights_ @ self.cluster_centers_
        points = centred(self.cluster_centers_.T, origin, np.float64)
        nodes = WeightedSample(points[:, used], self.weights_[used], origin)
        starts = spread_centres(nodes, n_tissues, _MERGE_STARTS, self.random_state)
        rivals, errors = lloyd(nodes, starts, 100, 0)
        best = rivals[errors.argmin()]
        best = best[stable_order(best + origin)]
        return MergedMap(self, memberships(points, best[None])[0][0].argmax(axis=0), best + origin)

    def _train(self, points: np.ndarray, sides: np.ndarray, progress: Progress) -> np.ndarray:
        random = np.random.default_rng(self.random_state)
        places = np.indices(tuple(sides)).reshape(len(sides), -1)
        apart = np.square(places[:, None] - places[..., None]).sum(axis=0)
        count, size = len(apart), -(-self.n_steps // _BATCHES)
        nodes = points.T[random.integers(points.shape[1], size=count)]
        win_rates = np.full(count, 1 / count)
        # With a short memory a strong conscience overshoots, and one node takes a whole batch.
        memory = _WIN_MEMORY_BATCHES * max(self.conscience, 1)
        rates = np.geomspace(_FIRST_RATE, _LAST_RATE, _BATCHES)
        widths = np.geomspace(sides.max() / 2, _LAST_WIDTH, _BATCHES)
        for number, (rate, width) in enumerate(zip(rates, widths, strict=True)):
            progress(number / _BATCHES, "Training the map")
            batch = points[:, random.integers(points.shape[1], size=size)]
            wins = self._compete(batch, nodes, win_rates)
            win_rates += (wins.mean(axis=1) - win_rates) / memory
            neighbourhood = np.exp(-apart / (2 * width**2))
            pull = neighbourhood @ wins.sum(axis=1, keepdims=True)
            # A node with less than one voxel's pull moves that much less.
            nodes += rate * (neighbourhood @ (wins @ batch.T) - pull * nodes) / np.maximum(pull, 1)
        return nodes

    def _compete(self, batch: np.ndarray, nodes: np.ndarray, win_rates: np.ndarray) -> np.ndarray:
        """`(nodes, voxels)`: 1 where the node has the least squared distance less its head start."""
        distances = (
            np.square(nodes).sum(axis=1, keepdims=True) - 2 * nodes @ batch + np.square(batch).sum(axis=0)
        )
        strength = self.conscience * _HEAD_START * len(nodes) * distances.min(axis=0).mean()
        distances -= strength * (1 / len(nodes) - win_rates[:, None])
        return (distances.argmin(axis=0) == np.arange(len(nodes))[:, None]).astype(float)


class MergedMap(Classifier):
    """A map whose nodes are grouped. A tissue's probability is the sum of its nodes' probabilities.

    `tissues_` gives each node's tissue, and `cluster_centers_` each tissue's mean.
    """

    def __init__(self, som: SelfOrganizingMap, tissues: np.ndarray, centres: np.ndarray) -> None:
        self.tissues_, self.cluster_centers_ = tissues, centres
        self.classes_, self.n_features_in_ = np.arange(len(centres)), centres.shape[1]
        self.som = som
        self._members = (tissues == self.classes_[:, None]).astype(np.float32)

    def _probabilities(self, block: np.ndarray) -> np.ndarray:
        return self._members @ self.som._probabilities(block)
