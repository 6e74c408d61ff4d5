"""The two ways to describe a class's intensities, each of which converts to the other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError

MAX_SAMPLES = 5000
"""The most samples that a class takes from one scan."""
_DRAWN_SAMPLES = 2000
# Typed matrices are rounded, so allow this much asymmetry and negative variance, as a correlation.
_ROUNDING = 1e-4


def finite_array(values: ArrayLike, axes: int, what: str) -> np.ndarray:
    """A float copy of `values`, which must fit single precision and have this many axes."""
    kind = "a list of numbers" if axes == 1 else "rows of numbers of equal length"
    try:
        array = np.array(values)
    except ValueError:
        raise InputError(f"{what} must be {kind}.") from None
    if array.dtype.kind not in "uif" or array.ndim != axes or array.size == 0:
        raise InputError(f"{what} must be {kind}.")
    if not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise InputError(f"{what} must be finite.")
    return array.astype(float)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A multinormal class: `mean` is `(columns,)` and `covariance` is `(columns, columns)`."""

    mean: np.ndarray
    covariance: np.ndarray

    def __post_init__(self) -> None:
        mean = finite_array(self.mean, 1, "The mean")
        covariance = finite_array(self.covariance, 2, "The covariance")
        if covariance.shape != (len(mean), len(mean)):
            raise InputError(f"The covariance must be {len(mean)} by {len(mean)}, like the mean.")
        deviation = _deviations(covariance)
        correlation = covariance / np.outer(deviation, deviation)
        if np.abs(correlation - correlation.T).max() > _ROUNDING:
            raise InputError("The covariance must be symmetric.")
        if np.linalg.eigvalsh(correlation)[0] < -_ROUNDING:
            raise InputError(
                "The covariance is impossible: a variance is negative, or an entry off the diagonal is too "
                "large for the variances."
            )
        object.__setattr__(self, "mean", mean)
        object.__setattr__(self, "covariance", (covariance + covariance.T) / 2)

    @classmethod
    def of(cls, mean: ArrayLike, covariance: ArrayLike) -> Gaussian:
        return cls(finite_array(mean, 1, "The mean"), finite_array(covariance, 2, "The covariance"))

    @property
    def columns(self) -> int:
        return len(self.mean)

    def as_gaussian(self) -> Gaussian:
        return self

    def as_samples(self, count: int = _DRAWN_SAMPLES) -> Samples:
        """Repeatable draws that have exactly this mean and covariance, so converting back loses nothing."""
        draws = np.random.default_rng(0).standard_normal((max(count, 2 * self.columns), self.columns))
        draws -= draws.mean(axis=0)
        white = np.linalg.solve(np.linalg.cholesky(draws.T @ draws / len(draws)), draws.T).T
        deviation = _deviations(self.covariance)
        variances, axes = np.linalg.eigh(self.covariance / np.outer(deviation, deviation))
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        return Samples(self.mean + white @ root * deviation)

    def rescaled(self, factor: np.ndarray, offset: np.ndarray) -> Gaussian:
        return Gaussian(self.mean * factor + offset, self.covariance * np.outer(factor, factor))

    def taken(self, columns: list[int]) -> Gaussian:
        return Gaussian(self.mean[columns], self.covariance[np.ix_(columns, columns)])


@dataclass(frozen=True, eq=False)
class Samples:
    """A class given by examples: `values` is `(samples, columns)`."""

    values: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", finite_array(self.values, 2, "The samples"))

    @property
    def columns(self) -> int:
        return self.values.shape[1]

    def as_gaussian(self) -> Gaussian:
        mean = self.values.mean(axis=0)
        centred = self.values - mean
        return Gaussian(mean, centred.T @ centred / len(centred))

    def as_samples(self) -> Samples:
        return self

    def rescaled(self, factor: np.ndarray, offset: np.ndarray) -> Samples:
        return Samples(self.values * factor + offset)

    def taken(self, columns: list[int]) -> Samples:
        return Samples(self.values[:, columns])


Description = Gaussian | Samples


def _deviations(covariance: np.ndarray) -> np.ndarray:
    variances = np.abs(np.diag(covariance))
    return np.sqrt(np.where(variances > 0, variances, 1))
