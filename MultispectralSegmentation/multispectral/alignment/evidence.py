"""Whether a pose is the true one: every part of the patient must lie best there by itself.

Any two heads share an outline, and so score well as a whole. But in two patients, or at a wrong pose, most
parts would rather lie a few millimetres away, each in its own direction.
"""

from itertools import product

import numpy as np

from .information import Information

_HALVINGS = 5
_LEAST_OVERLAP = 0.15
_DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3), np.array(list(product((-1, 1), repeat=3))) / 3**0.5])


def agreement(information: Information, pose: np.ndarray, shift_mm: float) -> float:
    """The share of 32 parts that lose by every shift of this length. A part counts as much as it can tell."""
    scores = information.point_scores(information.cloud.shifted(pose, shift_mm * _DIRECTIONS))
    seen = np.isfinite(scores[0])
    if seen.mean() < _LEAST_OVERLAP:
        return 0.0
    losses = np.nan_to_num(scores[:1, seen] - scores[1:, seen])
    by_part = np.array([losses[:, part].sum(axis=1) for part in _parts(information.cloud.points[seen])])
    weights = np.abs(by_part).mean(axis=1)
    return float(weights[by_part.min(axis=1) > 0].sum() / (weights.sum() or 1))


def _parts(points: np.ndarray) -> list[np.ndarray]:
    """Indices of compact groups of equal size."""
    parts = [np.arange(len(points))]
    for _ in range(_HALVINGS):
        ordered = (part[points[part, points[part].std(axis=0).argmax()].argsort()] for part in parts)
        parts = [half for part in ordered for half in np.array_split(part, 2)]
    return parts
