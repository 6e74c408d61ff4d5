"""An image as alignment sees it: where the patient is in it, its tones, and its coarser copies."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..base.errors import InputError
from ..image.cells import Cells, axis_weights, rescale
from ..image.grid import Grid, bounding_box
from ..image.masks import unmeasured, with_dark_padding
from ..image.morphology import dilate
from ..image.resampling import resample_image
from ..image.samples import spread_points
from ..image.volume import Volume

LEAST_SLICES = 4
_SAMPLES_ACROSS = 26
_TONES = 1024
_AIR_HU = -1024


class Subject:
    """Made from a sparse sample, in about a millisecond. `image` is a view in canonical order.

    The patient is brighter than `air`. `size_mm` is about the patient's greatest length in the image.
    """

    def __init__(self, image: Volume) -> None:
        if min(image.grid.shape) < LEAST_SLICES:
            raise InputError(f"{image}: alignment needs a 3D image of at least {LEAST_SLICES} slices.")
        grid = image.grid.canonical()
        self.image = replace(image, array=with_dark_padding(resample_image(image, grid)), grid=grid)
        self._strides = np.maximum(np.array(grid.shape) // _SAMPLES_ACROSS, 1)
        sparse = self.image.crop(tuple(slice(by // 2, None, by) for by in self._strides.tolist()))
        values = sparse.array.astype(np.float32)
        values[unmeasured(values)] = np.nan
        known = np.sort(values[~np.isnan(values)])
        if not len(known) or known[0] == known[-1]:
            raise InputError(f"{image}: the image is blank, so it cannot be aligned.")
        # CT is padded with less than air, and the padding's edge is no part of the patient.
        self._floor = float(known[0] if known[-1] <= _AIR_HU else max(known[0], _AIR_HU))
        known = known.clip(self._floor)
        bright = known[known > min(known.mean(dtype=float), np.nextafter(known[-1], -np.inf))]
        self.air = self._floor + 0.2 * (float(bright[len(bright) // 2]) - self._floor)
        self._tissue = known[known >= self.air]
        self._inside = values >= self.air
        self._tissue_points = points = sparse.grid.to_ras(np.argwhere(self._inside))
        spread = np.linalg.eigvalsh(np.cov(points.T, bias=True))[-1]
        self.size_mm = float(max(4.5 * np.sqrt(spread), 16 * grid.spacing.min()))
        self.volume_ml = len(points) * sparse.grid.voxel_ml

    def __str__(self) -> str:
        return str(self.image)

    def travel_mm(self, matrix: np.ndarray) -> float:
        """How far a motion takes the patient, on average."""
        points = self._tissue_points
        return float(np.linalg.norm(points @ matrix[:3, :3].T + matrix[:3, 3] - points, axis=1).mean())

    def points(self, count: int) -> np.ndarray:
        """About `count` RAS points, spread evenly over the patient and the air just around."""
        near = dilate(self._inside)
        box = bounding_box(near)
        starts, stops = np.transpose([(cut.start, cut.stop) for cut in box]) * self._strides
        # A slab's outer half slices are left out, since interpolation knows nothing there.
        stops = np.minimum(stops, self.image.grid.shape) - 1
        indices = starts + spread_points(int(count / max(near[box].mean(), 0.05))) * (stops - starts)
        cells = np.minimum((indices + 0.5) // self._strides, np.array(near.shape) - 1).astype(int)
        return self.image.grid.to_ras(indices[near[tuple(cells.T)]])

    def tones(self, values: np.ndarray) -> np.ndarray:
        """The image's values as float32 from 0 to 1. What is unmeasured is 0."""
        scale, tones = self._tone_curve
        with np.errstate(all="ignore"):
            steps = np.fmin(np.fmax((values - np.float32(self._floor)) * scale, 0), _TONES - 1).astype(
                np.intp
            )
        return tones.take(steps)

    @cached_property
    def _tone_curve(self) -> tuple[float, np.ndarray]:
        """Half by value and half by rank: by value alone, all of a CT's soft tissue would share one bin."""
        ranks = (np.linspace(0, 0.995, 12) * len(self._tissue)).astype(int)
        levels = np.unique([self._floor, *self._tissue[ranks]]).astype(float)
        shares = ((levels - levels[0]) / np.ptp(levels) + np.linspace(0, 1, len(levels))) / 2
        values, step = np.linspace(levels[0], levels[-1], _TONES, retstep=True)
        return float(1 / step), np.interp(values, levels, shares).astype(np.float32)

    def pyramid(self, cells_mm: list[float], within: Grid | None = None) -> list[Volume]:
        """Float32 means over cells of these sides, coarsest first. No cell is smaller than a voxel."""
        cuts = zip(bounding_box(self._inside, 2), self._strides.tolist(), strict=True)
        image = self.image.crop(tuple(slice(cut.start * by, (cut.stop + 1) * by) for cut, by in cuts))
        if within and (box := image.grid.box_around(within, LEAST_SLICES)):
            image = image.crop(box)
        cells, array = Cells(image.grid, _coarser(image.grid, cells_mm[-1])), image.array
        if array.dtype.kind == "f" and (gaps := unmeasured(array)).any():
            array = np.where(gaps, self._floor, array)
        means = cells.sums(array)
        means *= np.float32(means.size / array.size)
        levels = [Volume(np.maximum(means, np.float32(self._floor), out=means), cells.grid)]
        for cell_mm in reversed(cells_mm[:-1]):
            finer, grid = levels[-1], _coarser(image.grid, cell_mm)
            levels.append(Volume(rescale(finer.array, _soft_weights(finer.grid, grid, cell_mm)), grid))
        return levels[::-1]


def _coarser(grid: Grid, cell_mm: float) -> Grid:
    """A whole number of cells over the same voxels. Cells of little more than a voxel would only blur."""
    wanted = np.where(cell_mm > 1.4 * grid.spacing, np.rint(grid.spacing * grid.shape / cell_mm), grid.shape)
    shape = np.clip(wanted, LEAST_SLICES, grid.shape)
    steps = grid.shape / shape
    return grid.subgrid((steps - 1) / 2, steps, shape)


def _soft_weights(source: Grid, target: Grid, cell_mm: float) -> list[np.ndarray]:
    """Means that are blurred by about half a cell, so that interpolation is true to them."""
    weights = []
    for means, step in zip(axis_weights(source, target), target.spacing, strict=True):
        cells = np.arange(len(means))
        bell = np.exp(-2.4 * np.square((cells[:, None] - cells) * step / cell_mm))
        bell[bell < 0.01] = 0
        weights.append((bell / bell.sum(axis=1, keepdims=True)).astype(np.float32) @ means)
    return weights
