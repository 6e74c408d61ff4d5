"""Logistic regression with a few weights that all classes share."""

import numpy as np

from ...classifiers.base import softmax

_MOST_STEPS = 30
_SETTLED = 1e-4


def regress(
    evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, start: np.ndarray, firmness: np.ndarray
) -> np.ndarray:
    """The slopes whose sum of `evidence` `(kinds, classes, n)` best serves as log posteriors of `truth`.

    Samples count by `weights`, and each slope is held to its `start` as firmly as by `firmness` of them.
    """
    slopes, own = start.astype(float), evidence[:, truth, np.arange(len(truth))]
    for _ in range(_MOST_STEPS):
        posteriors = np.tensordot(slopes, evidence, 1)
        softmax(posteriors)
        expected = np.einsum("kcn,cn->kn", evidence, posteriors)
        spread = ((evidence - expected[:, None]) * np.sqrt(posteriors * weights)).reshape(len(slopes), -1)
        gradient = (own - expected) @ weights - firmness * (slopes - start)
        step = np.linalg.solve(spread @ spread.T + np.diag(firmness), gradient)
        # Newton's steps overshoot where the classes are well apart.
        slopes += step / max(1, np.abs(step).max())
        if np.abs(step).max() < _SETTLED:
            break
    return slopes.astype(np.float32)
