"""The loop of expectation-maximisation. Each model supplies its steps, as in scikit-learn's mixtures."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from ..base.progress import Progress, silent


class EM(ABC):
    """One fit. A subclass keeps the model's parameters, and `run` improves them.

    `history` has the mean log-likelihood before each M step: a number, or an array for models side by side.
    """

    activity = "Fitting the mixture"
    history: list[Any]
    converged: bool

    def run(self, iterations: int, progress: Progress = silent) -> Self:
        self.history, self.converged = [], False
        for iteration in range(iterations):
            progress(iteration / iterations, self.activity)
            expected, likelihood = self._expect()
            gain = likelihood - (self.history[-1] if self.history else -np.inf)
            self.history.append(likelihood)
            self._maximise(expected)
            if self._has_settled(gain):
                self.converged = True
                break
            self._accelerate(gain)
        return self

    @abstractmethod
    def _expect(self) -> tuple[np.ndarray, Any]:
        """The posteriors, or sums under them, and the mean log-likelihood."""

    @abstractmethod
    def _maximise(self, expected: np.ndarray) -> None:
        """Take the parameters that explain `expected` best."""

    def _has_settled(self, gain: Any) -> bool:
        return False

    def _accelerate(self, gain: Any) -> None:  # noqa: B027
        """Go beyond the M step, as momentum does."""
