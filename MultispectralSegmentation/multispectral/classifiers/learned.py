"""A random forest and a small neural network from scikit-learn, with priors like the other classifiers'."""

from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.progress import Progress, silent
from .base import LOG_FLOOR
from .bayes import SupervisedClassifier

_TREES = 60
_TREES_PER_STEP = 5
_NETWORK_UPDATES = 2000
_BATCH = 128


class _Learned(SupervisedClassifier, ABC):
    def __init__(self, *, priors: ArrayLike | None = None, random_state: int = 0) -> None:
        super().__init__(priors)
        self.random_state = random_state

    @abstractmethod
    def _train(self, samples: np.ndarray, members: np.ndarray, progress: Progress) -> Any:
        """A fitted scikit-learn classifier."""

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress = silent) -> Self:
        if find_spec("sklearn") is None:
            name = type(self).__name__.lower()
            raise InputError(f"The {name} needs the package scikit-learn, which is not installed.")
        samples, members = self._start_fit(X, y)
        self._model = self._train(samples.astype(np.float32), members, progress)
        return self

    def _scores(self, block: np.ndarray) -> np.ndarray:
        probabilities = self._model.predict_proba(np.ascontiguousarray(block.T, np.float32)).T
        weighted = probabilities * (self.priors_ / self.class_counts_)[:, None]
        return np.log(np.maximum(weighted, np.exp(LOG_FLOOR)), order="C").astype(np.float32)


class Forest(_Learned):
    def _train(self, samples: np.ndarray, members: np.ndarray, progress: Progress) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        leaf = min(3, int(self.class_counts_.min()))
        forest = RandomForestClassifier(
            min_samples_leaf=leaf, warm_start=True, random_state=self.random_state
        )
        for trees in range(_TREES_PER_STEP, _TREES + 1, _TREES_PER_STEP):
            forest.set_params(n_estimators=trees).fit(samples, members)
            progress(trees / _TREES, "Growing the forest")
        return forest


class Network(_Learned):
    """Two hidden layers. Give it features of about unit variance."""

    def _train(self, samples: np.ndarray, members: np.ndarray, progress: Progress) -> Any:
        from sklearn.neural_network import MLPClassifier

        random = np.random.default_rng(self.random_state)
        network = MLPClassifier(
            (32, 16), alpha=0.01, batch_size=_BATCH, learning_rate_init=0.005, random_state=self.random_state
        )
        # A fixed number of updates, so that a few strokes are learnt as fully as many.
        steps = 20
        for step in range(steps):
            drawn = random.integers(len(samples), size=_BATCH * _NETWORK_UPDATES // steps)
            network.partial_fit(samples[drawn], members[drawn], classes=np.arange(len(self.classes_)))
            progress((step + 1) / steps, "Training the network")
        return network
