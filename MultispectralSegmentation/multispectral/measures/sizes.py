"""The separate lesions of a segment, and how large they are."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.checkpoints import checkpoint
from ..image.resampling import resample_labels
from ..image.runs import Runs
from ..image.volume import Volume
from .diameters import axial_diameters, longest_diameter

# RANO measures a lesion only if both of its diameters reach this.
_MEASURABLE_MM = 10


class Size(NamedTuple):
    """Of one lesion or several. No diameter spans two: each is that of the lesion in which it is longest.

    `product_sum_mm2` adds the axial products of the lesions that measure 10 by 10 mm or more.
    """

    volume_ml: float = 0.0
    lesion_count: int = 0
    diameter_mm: float = 0.0
    axial_long_mm: float = 0.0
    axial_perpendicular_mm: float = 0.0
    axial_product_mm2: float = 0.0
    product_sum_mm2: float = 0.0
    centroid_ras: tuple[float, ...] = (math.nan,) * 3


class Lesions:
    """The pieces of a mask whose voxels touch, if only at a corner. Numbered from 1, largest first.

    `centroids` are RAS points `(count, 3)`.
    """

    def __init__(self, mask: Volume, *, has_axial_slices: bool = True) -> None:
        self._grid = mask.grid.canonical()
        self._mask, self._runs = mask, Runs(resample_labels(mask, self._grid))
        lengths, firsts = self._runs.lengths, self._runs.firsts()
        pieces = np.unique(self._runs.pieces(corners=True), return_inverse=True)[1]
        voxels = np.bincount(pieces, lengths).astype(int)
        order = np.argsort(-voxels, kind="stable")
        self.count, self._voxels, self._rows = len(order), voxels[order], np.argsort(order)[pieces]
        lasts = firsts + np.outer(lengths - 1, (0, 0, 1))
        self._lows, self._highs = np.tile(self._grid.shape, (self.count, 1)), np.zeros((self.count, 3), int)
        sums = np.zeros((self.count, 3))
        for axis in range(3):
            checkpoint()
            np.minimum.at(self._lows[:, axis], self._rows, firsts[:, axis])
            np.maximum.at(self._highs[:, axis], self._rows, lasts[:, axis])
            sums[:, axis] = np.bincount(self._rows, lengths * (firsts[:, axis] + lasts[:, axis]) / 2)
        self.centroids = self._grid.to_ras(sums / self._voxels[:, None])
        self._has_axial_slices = has_axial_slices
        self._diameters: dict[int, tuple[float, float, float]] = {}

    @property
    def all(self) -> range:
        return range(1, self.count + 1)

    @cached_property
    def numbers(self) -> Volume:
        painted = self._runs.painted((self._rows + 1).astype(np.min_scalar_type(self.count)))
        return replace(self._mask, array=painted, grid=self._grid)

    def mask(self, number: int) -> Volume:
        near = self.numbers.crop(tuple(map(slice, self._lows[number - 1], self._highs[number - 1] + 1)))
        return replace(near, array=near.array == number)

    def size(self, numbers: Iterable[int]) -> Size:
        """Of these lesions together."""
        rows = np.fromiter(numbers, int) - 1
        if not len(rows):
            return Size()
        longest, axial, product_sum = 0.0, (0.0, 0.0), 0.0
        most_mm = (self._highs[rows] - self._lows[rows]) @ self._grid.spacing
        for row, most in zip(rows.tolist(), most_mm.tolist(), strict=True):
            # A tissue class can have thousands of specks, none of which changes a figure.
            if most >= min(axial[0] if self._has_axial_slices else longest, _MEASURABLE_MM):
                diameter, long, wide = self._diameters_of(row + 1)
                longest, axial = max(longest, diameter), max(axial, (long, wide))
                product_sum += long * wide if round(wide, 2) >= _MEASURABLE_MM else 0
        if not self._has_axial_slices:
            axial, product_sum = (math.nan, math.nan), math.nan
        volume_ml = int(self._voxels[rows].sum()) * self._grid.voxel_ml
        centroid = tuple(np.average(self.centroids[rows], axis=0, weights=self._voxels[rows]).tolist())
        return Size(volume_ml, len(rows), longest, *axial, math.prod(axial), product_sum, centroid)

    def _diameters_of(self, number: int) -> tuple[float, float, float]:
        if number not in self._diameters:
            mask = self.mask(number)
            longest = longest_diameter(mask.array, mask.grid)
            self._diameters[number] = longest, *axial_diameters(mask.array, mask.grid)
        return self._diameters[number]
