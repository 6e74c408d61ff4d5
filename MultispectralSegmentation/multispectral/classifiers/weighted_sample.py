"""A small weighted sample that stands in for all voxels while a clusterer iterates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError
from ..base.sampling import sample_rows
from .base import centred

_POOL_FACTOR = 4


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Float32 `points` `(features, n)` about `centre`, and `weights` that sum to 1."""

    points: np.ndarray
    weights: np.ndarray
    centre: np.ndarray

    @classmethod
    def of(cls, voxels: np.ndarray, size: int, seed: int, classes: int = 1) -> WeightedSample:
        """About `size` points, or all voxels if there are no more. Refuses too few distinct ones."""
        pool = sample_rows(voxels, _POOL_FACTOR * size, seed)
        if not has_distinct(pool, classes):
            # The sample may have missed a rare value.
            distinct = _distinct_rows(voxels, classes)
            if len(distinct) < classes:
                raise InputError(
                    f"{classes} classes were asked for, but there are only {len(distinct)} distinct values."
                )
            if len(pool) < len(voxels):
                pool = np.asfortranarray(np.concatenate([pool, distinct]))
        centre = pool.mean(axis=0, dtype=float).astype(np.result_type(pool.dtype, np.float32))
        whole = cls(
            centred(pool.T, centre), np.full(len(pool), 1 / len(pool), np.float32), centre.astype(float)
        )
        return whole.thinned(size, seed)

    def thinned(self, size: int, seed: int) -> WeightedSample:
        """Fewer points. Those far from the centre are kept more often and weigh less, which is unbiased.

        So a small lesion keeps enough points for a class of its own. Each kept point wins a draw among a
        few fixed rivals, so rounding noise, as from another intensity scale, can change that point alone.
        """
        if len(self.weights) <= size:
            return self
        spread = np.einsum("ij,ij->j", self.points, self.points) * self.weights
        chances = self.weights + spread / (spread.sum() or 1)
        chances = np.pad(chances, (0, -len(chances) % size)).reshape(-1, size)
        cumulative = np.cumsum(chances, axis=0)
        # Steps of the golden ratio spread the winners more evenly over the image than random numbers.
        draws = (np.random.default_rng(seed).random() + np.arange(size) * 0.6180339887498949) % 1
        kept = (cumulative < draws * cumulative[-1]).sum(axis=0) * size + np.arange(size)
        weights = self.weights[kept] * cumulative[-1] / np.maximum(chances.ravel()[kept], 1e-30)
        return WeightedSample(self.points.take(kept, axis=1), weights / weights.sum(), self.centre)


def has_distinct(voxels: np.ndarray, count: int) -> bool:
    """Whether a glance at a few rows shows `count` different ones."""
    return len(set(map(tuple, sample_rows(voxels, 8 * count).tolist()))) >= count


def _distinct_rows(voxels: np.ndarray, most: int) -> np.ndarray:
    found: list[np.ndarray] = []
    unseen = np.ones(len(voxels), bool)
    while len(found) < most and unseen.any():
        found.append(voxels[unseen.argmax()])
        unseen &= (voxels != found[-1]).any(axis=1)
    return np.array(found)
