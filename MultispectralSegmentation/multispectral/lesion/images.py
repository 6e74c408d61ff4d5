"""The images as the lesion networks need them: a few cells at a time, read from near the marks alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.limits import check_channels, check_voxels
from ..base.threads import map_threads
from ..image.cells import Cells
from ..image.grid import Box, Grid
from ..image.masks import unmeasured
from ..image.offset import added_offset
from ..image.resampling import resample_image
from ..image.volume import Volume
from .inputs import SIDES
from .overview import Overview, dark_level, role_by_units


class LesionImages:
    """`grid` is the first image's, in canonical order but with a single slice's own axis first.

    Lengths are in the voxels' shortest side, never in millimetres, so that a mouse gives what a person would.
    """

    def __init__(self, images: Sequence[Volume]) -> None:
        check_channels(len(images))
        check_voxels(images[0].grid.shape, str(images[0]))
        for image in images[1:]:
            if images[0].grid.box_around(image.grid) is None:
                raise InputError(f"{image} does not overlap {images[0]}. Register the images first.")
        self.volumes = tuple(images)
        grid = images[0].grid.canonical()
        order = sorted(range(3), key=lambda axis: grid.shape[axis] > 1)
        self.grid = Grid.from_index_matrix(
            tuple(np.take(grid.shape, order)), grid.index_to_ras[:, [*order, 3]]
        )
        self.flat = self.grid.shape[0] == 1
        self.network = "lesion-2d" if self.flat else "lesion-3d"
        self.spacing = (self.grid.spacing / self.grid.spacing[int(self.flat) :].min()).round(4)
        self._unplaced = Grid.from_index_matrix(self.grid.shape, np.diag([*self.spacing, 1]))
        self.lengths = (self.spacing * self.grid.shape)[int(self.flat) :]

    @cached_property
    def overview(self) -> Overview:
        return Overview(self.volumes)

    @cached_property
    def roles(self) -> Sequence[str | None]:
        """Those that were given, where the values bear them out, and those that the values show."""
        given = [role_by_units(image) for image in self.volumes]
        return given if any(given) or len(given) not in (3, 4) else self.overview.brain_sequences()

    @cached_property
    def offsets(self) -> list[float]:
        """What to take from each image, as the networks expect air near zero in all but a CT."""
        pairs = zip(self.volumes, self.roles, strict=True)
        return [0 if role == "ct" else added_offset(image.array) for image, role in pairs]

    def view(self, centre: ArrayLike, span: float) -> Cells:
        """The network's cells in a cube of the side `span` around a voxel. Their grids are in that unit."""
        shape = np.array(SIDES[self.network])
        steps = np.where(shape > 1, span / shape[-1] / self.spacing, 1)
        return Cells(self._unplaced, self._unplaced.subgrid(centre - steps * (shape - 1) / 2, steps, shape))

    def on_cells(self, view: Cells) -> np.ndarray:
        """Means `(images, k, j, i)`, and NaN where an image has no data. The `offsets` are gone."""
        means = map_threads(lambda image: view.quick_means(partial(self.voxels, image)), self.volumes)
        return np.array([mean - offset for mean, offset in zip(means, self.offsets, strict=True)])

    def in_air(self, box: Box) -> bool:
        """Whether the one voxel of `box` lies well clear of the patient. What is bright needs no search."""
        is_dark = (
            self.voxels(image, box).item() <= dark_level(image, role)
            for image, role in zip(self.volumes, self.roles, strict=True)
        )
        return all(is_dark) and self.overview.in_air(self.grid.crop(box).to_ras([0, 0, 0]))

    def lacking(self, box: Box, mask: np.ndarray) -> list[Volume]:
        """The images that have no data at some voxel of a mask within `box`."""
        grid = self.volumes[0].grid
        suspects = (one for one in self.volumes if one.array.dtype.kind == "f" or not one.grid.same_as(grid))
        return [one for one in suspects if unmeasured(self.voxels(one, box)[mask].astype(np.float32)).any()]

    def voxels(self, image: Volume, box: Box) -> np.ndarray:
        """One image on `grid.crop(box)`, which may be a view of its array."""
        if image.grid.same_as(self.volumes[0].grid):
            return resample_image(replace(image, grid=self.volumes[0].grid), self.grid)[box]
        grid = self.grid.crop(box)
        own = image.grid.box_around(grid, 1)
        return resample_image(image.crop(own), grid) if own else np.full(grid.shape, np.nan, np.float32)
