"""From cells back to voxels: where the cells leave doubt, each voxel's own looks have a say."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..classifiers.base import softmax
from ..image.cells import Cells
from ..image.smoothing import smoothed_probabilities


@dataclass(frozen=True, eq=False)
class Border:
    """The voxels in doubt are `mask`, within the box of `cells`."""

    cells: Cells
    mask: np.ndarray
    _weights: np.ndarray
    _totals: np.ndarray

    @classmethod
    def of(
        cls, cells: Cells, in_doubt: np.ndarray, measured: np.ndarray, within: np.ndarray | bool = True
    ) -> Border:
        """The voxels `within` that lie at cells `in_doubt`. Only the `measured` cells count."""
        weights = measured.astype(np.float32)
        totals = cells.spread(weights)
        mask = (cells.spread(in_doubt) > 0) & (totals > 0) & within
        return cls(cells, mask, weights, totals[mask])

    def spread(self, maps: np.ndarray) -> np.ndarray:
        """Maps `(n, k, j, i)` on the cells as `(n, voxels in doubt)`."""
        return np.array([self.cells.spread(one * self._weights)[self.mask] / self._totals for one in maps])

    def posteriors(self, scores: np.ndarray, sigma: ArrayLike | None) -> np.ndarray:
        """From log priors plus log looks `(classes, voxels in doubt)`, smoothed by `sigma` voxels."""
        softmax(scores)
        return scores if sigma is None else smoothed_probabilities(scores, self.mask, sigma)
