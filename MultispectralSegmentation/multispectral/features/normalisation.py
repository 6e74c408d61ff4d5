"""Putting channels on a common scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.sampling import sample_rows

_SAMPLE = 100_000


@dataclass(frozen=True, eq=False)
class Normalisation:
    """`(value - centre) / scale`, with one centre and scale for each channel."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def standard(cls, voxels: np.ndarray) -> Normalisation:
        """Mean and standard deviation of `(voxels, channels)`. A constant channel gets the scale 1."""
        sample = sample_rows(voxels, _SAMPLE).astype(float)
        deviation = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), 1.0)
        return cls(sample.mean(axis=0), deviation)

    @classmethod
    def robust(cls, voxels: np.ndarray) -> Normalisation:
        """Median, and the interquartile range scaled to a normal deviation, which a lesion hardly moves."""
        lower, median, upper = np.percentile(sample_rows(voxels, _SAMPLE).astype(float), [25, 50, 75], axis=0)
        spread = (upper - lower) / 1.349
        return cls(
            median, spread if spread.all() else np.where(spread > 0, spread, cls.standard(voxels).scale)
        )

    def apply(self, voxels: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Normalised float32 voxels. Pass `out=voxels` to work in place."""
        result = np.subtract(voxels, self.centre.astype(np.float32), out=out, dtype=np.float32)
        result /= self.scale.astype(np.float32)
        return result

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.centre
