"""The local Hurst exponent of multifractional Brownian motion, the second paper's other texture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..base.progress import Progress, silent
from .multiscale import SCALES, blur, log_slope, map_tiles, texture_axes, window

_REACH = sum(SCALES)
# Far below any noise, and above rounding error. It grows with scale as a smooth surface's energy does.
_LEAST_ENERGY = 1e-6


def hurst_exponent(
    channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, progress: Progress = silent
) -> np.ndarray:
    """How fast wavelet energy grows with scale around each voxel: 0 for white noise, 1 or more if smooth.

    Arrays have three axes in canonical order. The result is float32, and 0 outside the mask.
    """
    axes = texture_axes(mask.shape, spacing)
    slopes, exponents = _calibration(spacing[axes])

    def exponent(heights: np.ndarray, inside: np.ndarray) -> np.ndarray:
        details = zip(SCALES, _wavelet_details(heights, inside, axes), strict=True)
        energies = [window(detail * detail, axes) + _LEAST_ENERGY * scale**2 for scale, detail in details]
        return np.interp(log_slope(energies), slopes, exponents)

    return map_tiles(exponent, channel, mask, axes, _REACH, progress)


def _wavelet_details(heights: np.ndarray, inside: np.ndarray, axes: Sequence[int]) -> Iterator[np.ndarray]:
    """The undecimated (a trous) transform. Means are taken over the mask, so its edge is not an edge."""
    sums, finer, weights = heights, heights, inside.astype(np.float32)
    for scale in SCALES:
        sums, weights = blur(sums, axes, scale), blur(weights, axes, scale)
        coarser = sums / np.maximum(weights, 1)
        coarser *= inside
        yield finer - coarser
        finer = coarser


def _calibration(spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes of log energy, and the H that gives each.

    For a continuous wavelet of this normalisation the slope is 2H, but these are a few voxels wide.
    Their exact energy on fractional Brownian motion is -1/2 sum(autocorrelation(lag) * |lag|^2H).
    """
    axes = range(len(spacing))
    lags = np.indices((4 * _REACH + 1,) * len(spacing)) - 2 * _REACH
    distances = np.linalg.norm(np.moveaxis(lags, 0, -1) * spacing, axis=-1)
    impulse = (distances == 0).astype(float)
    autocorrelations = [
        np.fft.fftshift(np.fft.ifftn(np.abs(np.fft.fftn(detail)) ** 2).real).ravel()
        for detail in _wavelet_details(impulse, np.ones(impulse.shape, bool), axes)
    ]
    exponents = np.geomspace(0.001, 0.99, 40)
    energies = -0.5 * np.array(autocorrelations) @ distances.reshape(-1, 1) ** (2 * exponents)
    slopes = log_slope(list(energies))
    # Local estimates scatter beyond both ends. Straight continuations keep them from piling up there.
    gains, far = np.gradient(exponents, slopes), 100
    return (
        np.r_[slopes[0] - far, slopes, slopes[-1] + far],
        np.r_[exponents[0] - far * gains[0], exponents, exponents[-1] + far * gains[-1]],
    )
