"""Co-registered channels on one working grid: the first step of every job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError
from ..base.limits import check_channels, check_voxels
from ..base.tables import Table
from .grid import Grid, bounding_box
from .identity import UNKNOWN, Identity
from .masks import find_air, find_padding
from .resampling import resample_image, resample_labels, resample_mask
from .roles import FITTED_ROLES, QUANTITATIVE_ROLES
from .slabs import from_slabs, gathered, map_slabs, scattered
from .volume import Volume

# Images that were skull-stripped one by one differ by a few per cent at the rim.
_NOTABLE_LOSS = 0.05


@dataclass(frozen=True, eq=False)
class Scan:
    """The channels on `grid`: the first image's grid in canonical axis order, cropped to the mask.

    `channels` keep their own data types and may be views of the inputs, so never write to them; outside
    `mask` they may hold anything, NaN included. `names` are unique. `excluded` counts the voxels that were
    left out because only some channels cover them.
    """

    channels: Sequence[np.ndarray]
    mask: np.ndarray
    grid: Grid
    output_grid: Grid
    names: Sequence[str]
    roles: Sequence[str | None]
    excluded: int
    identity: Identity = UNKNOWN

    @classmethod
    def from_images(cls, images: Sequence[Volume], mask: Volume | None = None) -> Scan:
        """Without a mask, everything but air and padding is kept."""
        check_channels(len(images))
        check_voxels(images[0].grid.shape, str(images[0]))
        grid = images[0].grid.canonical()
        channels = [_channel(image, grid, images[0]) for image in images]
        empty, uncovered = find_padding(channels)
        given = air = None
        if mask is None:
            pairs = zip(channels, images, strict=True)
            air = find_air([channel for channel, image in pairs if image.role not in FITTED_ROLES], uncovered)
        else:
            given = resample_mask(mask, grid)
        inside = np.empty(grid.shape, bool)

        def fill(planes: slice) -> int:
            wanted = ~empty[planes] if given is None else given[planes]
            if air is not None:
                wanted &= ~air[planes]
            inside[planes] = wanted & ~uncovered[planes]
            return int(np.count_nonzero(wanted & uncovered[planes]))

        excluded = sum(map_slabs(fill, grid.shape))
        if not inside.any():
            where = "" if mask is None else f" inside {mask}"
            raise InputError(f"{', '.join(map(str, images))}: no voxel{where} has data in every image.")
        box = bounding_box(inside)
        return cls(
            channels=[channel[box] for channel in channels],
            mask=_contiguous(inside[box]),
            grid=grid.crop(box),
            output_grid=images[0].grid,
            names=_unique_names(images),
            roles=[image.role for image in images],
            excluded=excluded,
            identity=images[0].identity,
        )

    @property
    def quantitative(self) -> list[bool]:
        return [role in QUANTITATIVE_ROLES for role in self.roles]

    @property
    def warnings(self) -> list[str]:
        if self.excluded < _NOTABLE_LOSS * np.count_nonzero(self.mask):
            return []
        return [f"{self.excluded:,} voxels were left out, because an image has no data there."]

    def coverage(self) -> Table:
        rows = [("Used", int(np.count_nonzero(self.mask))), ("Left out: an image has no data", self.excluded)]
        return Table("Coverage", ("Voxels", "Count"), rows)

    def voxels(self) -> np.ndarray:
        """A new float32 array `(voxels in the mask, channels)`, with each channel contiguous."""
        rows = np.empty((len(self.channels), np.count_nonzero(self.mask)), np.float32)
        for channel, row in zip(self.channels, rows, strict=True):
            gathered(channel, self.mask, row)
        return rows.T

    def unmask(self, values: np.ndarray) -> np.ndarray:
        """One value for each voxel of the mask, as an array on `grid` that is 0 elsewhere."""
        return scattered(values, self.mask)

    def to_output(self, array: np.ndarray, name: str = "") -> Volume:
        """An array on `grid` as a volume on the first image's grid, 0 beyond the crop."""
        placed = resample_labels(Volume(array, self.grid), self.output_grid)
        return Volume(_contiguous(placed), self.output_grid, name, identity=self.identity)


def _contiguous(array: np.ndarray) -> np.ndarray:
    return array if array.flags.c_contiguous else from_slabs(array.__getitem__, array.shape, array.dtype)


def _channel(image: Volume, grid: Grid, first: Volume) -> np.ndarray:
    channel = resample_image(image, grid)
    if channel.dtype.kind == "f" and not any(np.isfinite(plane).any() for plane in channel):
        if np.isfinite(image.array).any():
            raise InputError(f"{image} does not overlap {first}. Register the images first.")
        raise InputError(f"{image}: every voxel is NaN or infinite.")
    return channel


def _unique_names(images: Sequence[Volume]) -> list[str]:
    names: list[str] = []
    for number, image in enumerate(images, 1):
        name = image.name or image.role or f"channel {number}"
        while name in names:
            name = f"{name} ({number})"
        names.append(name)
    return names
