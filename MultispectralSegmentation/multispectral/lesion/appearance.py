"""What the lesion and its surroundings look like in all channels together, learnt from a rough outline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.threads import map_chunks
from ..classifiers.base import softmax
from ..classifiers.gaussian import density_coefficients, parameters_from_sums, quadratic_terms

# One voxel's log-odds are cut off here, so that its neighbours can outvote it.
CERTAIN = 3.0
_ADDED_VARIANCE = 0.05
# Contrast beyond this many deviations is compressed: very bright and extremely bright mean the same.
_SQUASH = 3.0
_SAMPLE = 2500
_EM_STEPS = 6


@dataclass(frozen=True, eq=False)
class Appearance:
    """Two Gaussian mixtures, as the coefficients of their components' log-densities."""

    lesion: np.ndarray
    others: np.ndarray

    @classmethod
    def learn(
        cls, features: np.ndarray, lesion: tuple[np.ndarray, int], *others: tuple[np.ndarray, int]
    ) -> Appearance:
        """Each tissue is given as its mask and its number of components. Empty ones are left out."""
        mixtures = [
            _mixture(_sample(features, mask), count) for mask, count in (lesion, *others) if mask.any()
        ]
        return cls(mixtures[0], np.concatenate(mixtures[1:]))

    def log_odds(self, features: np.ndarray, where: np.ndarray) -> np.ndarray:
        """How much likelier each cell is in the lesion than around it. Cells not in `where` are outside."""
        rows = features.reshape(len(features), -1).compress(where.ravel(), axis=1)

        def odds(chunk: slice) -> np.ndarray:
            terms = quadratic_terms(rows[:, chunk])
            return softmax(self.lesion @ terms) - softmax(self.others @ terms)

        result = np.full(where.shape, -CERTAIN, np.float32)
        result[where] = np.concatenate(map_chunks(odds, rows.shape[1])).clip(-CERTAIN, CERTAIN)
        return result


def squash(channels: np.ndarray) -> np.ndarray:
    """The features of normalised channels."""
    return np.arcsinh(channels / _SQUASH) * _SQUASH


def _sample(features: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each cell's own lot decides, so a small change of the mask is a small change of the sample."""
    cells = np.flatnonzero(mask)
    lots = cells * 0.6180339887498949 % 1
    return features.reshape(len(features), -1)[:, cells[lots < _SAMPLE / len(cells)]].astype(float)


def _mixture(sample: np.ndarray, components: int) -> np.ndarray:
    """A few steps of EM from a start without chance. The fit is repeated as the outline moves."""
    terms = quadratic_terms(sample)
    shares = np.eye(components)[:, _split(sample, components)]
    for _ in range(_EM_STEPS):
        totals, means, covariances = parameters_from_sums(shares @ terms.T, len(sample))
        covariances += _ADDED_VARIANCE * np.eye(len(sample))
        coefficients = density_coefficients(totals / totals.sum(), means, covariances)
        shares = coefficients @ terms
        softmax(shares)
    return coefficients.astype(np.float32)


def _split(sample: np.ndarray, count: int) -> np.ndarray:
    """Labels from halving the most scattered group across its longest axis, again and again."""
    labels = np.zeros(sample.shape[1], int)
    for new in range(1, count):
        groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        members = max(groups, key=lambda group: sample[:, group].var(axis=1).sum() * len(group))
        offsets = sample[:, members] - sample[:, members].mean(axis=1, keepdims=True)
        longest = np.linalg.eigh(offsets @ offsets.T)[1][:, -1]
        labels[members[longest @ offsets > 0]] = new
    return labels
