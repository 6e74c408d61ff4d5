"""The second paper's multiclass feature selection by Kullback-Leibler divergence (KLD).

Strokes that cover few of a texture's windows understate its variance, which inflates its score.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..base.tables import Table

# As a share of a feature's variance over all classes. It keeps a class of one value finite.
_LEAST_VARIANCE = 1e-3


class FeatureTables(NamedTuple):
    """Which feature separates which pair of classes best, and every feature's score for every pair."""

    best: Table
    ranking: Table


@dataclass(frozen=True, eq=False)
class Divergences:
    """`scores` has a row for each of `pairs` of classes, and a column for each feature."""

    pairs: np.ndarray
    scores: np.ndarray

    @classmethod
    def between(cls, means: np.ndarray, variances: np.ndarray) -> Divergences:
        """The KLD of one normal distribution from another plus its reverse, from `(classes, features)`."""
        overall = variances.mean(axis=0) + means.var(axis=0)
        variances = np.maximum(variances, _LEAST_VARIANCE * np.where(overall > 0, overall, 1))
        first, second = np.triu_indices(len(means), 1)
        gap = (means[first] - means[second]) ** 2
        # The logarithms of the two directions cancel.
        ratios = (variances[first] + gap) / variances[second] + (variances[second] + gap) / variances[first]
        return cls(np.column_stack([first, second]), ratios / 2 - 1)

    def best(self) -> np.ndarray:
        """The feature that separates each pair best."""
        return self.scores.argmax(axis=1)

    def tables(self, classes: Sequence[str], features: Sequence[str]) -> FeatureTables:
        best, ranking = [], []
        for (first, second), scores in zip(self.pairs, self.scores, strict=True):
            order, pair = np.argsort(-scores, kind="stable"), (classes[first], classes[second])
            best.append((*pair, features[order[0]], float(scores[order[0]])))
            ranking += [
                (*pair, rank, features[index], float(scores[index])) for rank, index in enumerate(order, 1)
            ]
        return FeatureTables(
            Table("Best features", ("Class", "Against", "Feature", "KLD"), best),
            Table("KLD ranking", ("Class", "Against", "Rank", "Feature", "KLD"), ranking),
        )
