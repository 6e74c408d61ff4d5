"""The separate lesions of a segment, and how large they are."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..image.resampling import resample_labels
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
    """The pieces of a mask whose voxels touch, if only at a corner. Numbered from 1, largest first."""

    def __init__(self, mask: Volume, *, has_axial_slices: bool = True) -> None:
        from scipy import ndimage

        grid = mask.grid.canonical()
        inside = resample_labels(mask, grid)
        found, self.count = ndimage.label(inside, np.ones((3, 3, 3)))
        voxels = np.bincount(found[inside], minlength=self.count + 1)[1:]
        order = np.argsort(-voxels, kind="stable")
        ranks = np.append(0, np.argsort(order) + 1).astype(np.min_scalar_type(self.count))
        self.numbers = replace(mask, array=ranks[found], grid=grid)
        self._voxels, self._boxes = voxels[order], ndimage.find_objects(self.numbers.array)
        self._has_axial_slices = has_axial_slices
        self._diameters: dict[int, tuple[float, float, float]] = {}

    @property
    def all(self) -> range:
        return range(1, self.count + 1)

    @cached_property
    def centroids(self) -> np.ndarray:
        """RAS points `(count, 3)`."""
        places = np.nonzero(self.numbers.array)
        numbers = self.numbers.array[places]
        sums = np.column_stack([np.bincount(numbers, along, self.count + 1)[1:] for along in places])
        return self.numbers.grid.to_ras(sums / self._voxels[:, None])

    def mask(self, number: int) -> Volume:
        near = self.numbers.crop(self._boxes[number - 1])
        return replace(near, array=near.array == number)

    def size(self, numbers: Iterable[int]) -> Size:
        """Of these lesions together."""
        rows = np.fromiter(numbers, int) - 1
        if not len(rows):
            return Size()
        longest, axial, product_sum = 0.0, (0.0, 0.0), 0.0
        for row in rows.tolist():
            # A tissue class can have thousands of specks, none of which changes a figure.
            if self._most_mm(row) >= min(axial[0] if self._has_axial_slices else longest, _MEASURABLE_MM):
                diameter, long, wide = self._diameters_of(row + 1)
                longest, axial = max(longest, diameter), max(axial, (long, wide))
                product_sum += long * wide if round(wide, 2) >= _MEASURABLE_MM else 0
        if not self._has_axial_slices:
            axial, product_sum = (math.nan, math.nan), math.nan
        volume_ml = int(self._voxels[rows].sum()) * self.numbers.grid.voxel_ml
        centroid = tuple(np.average(self.centroids[rows], axis=0, weights=self._voxels[rows]).tolist())
        return Size(volume_ml, len(rows), longest, *axial, math.prod(axial), product_sum, centroid)

    @cached_property
    def _spacing(self) -> list[float]:
        return self.numbers.grid.spacing.tolist()

    def _most_mm(self, row: int) -> float:
        sides = zip(self._boxes[row], self._spacing, strict=True)
        return sum((cut.stop - cut.start - 1) * spacing for cut, spacing in sides)

    def _diameters_of(self, number: int) -> tuple[float, float, float]:
        if number not in self._diameters:
            mask = self.mask(number)
            longest = longest_diameter(mask.array, mask.grid)
            self._diameters[number] = longest, *axial_diameters(mask.array, mask.grid)
        return self._diameters[number]
