"""Label volumes with names and colours."""

from __future__ import annotations

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..base.errors import InputError
from ..base.tables import Plot, Table
from .grid import Grid
from .resampling import nonzero
from .volume import Volume

Color = tuple[float, float, float]

_PALETTE = (
    (0.34, 0.71, 0.91), (0.90, 0.62, 0.00), (0.00, 0.62, 0.45), (0.94, 0.89, 0.26), (0.80, 0.47, 0.65),
    (0.84, 0.20, 0.15), (0.50, 0.35, 0.80), (0.60, 0.85, 0.45), (0.55, 0.35, 0.17), (0.00, 0.30, 0.60),
)  # fmt: skip
# Labels stored with a scale factor arrive as 1.001 or 1.9986.
_WHOLE_NUMBER_TOLERANCE = 0.05


def default_color(label: int) -> Color:
    if 1 <= label <= len(_PALETTE):
        return _PALETTE[label - 1]
    return colorsys.hsv_to_rgb(label * 0.618034 % 1, 0.65, 0.9)  # golden-ratio steps keep hues apart


@dataclass(frozen=True)
class Segment:
    """The voxels of value `label` in one layer. `color` is RGB from 0 to 1; `tags` are Slicer's."""

    label: int
    name: str
    color: Color
    layer: int = 0
    tags: Mapping[str, str] = field(default_factory=dict)


class SegmentVolume(NamedTuple):
    label: int
    name: str
    voxels: int
    volume_ml: float


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Segments on one grid. Overlapping ones lie in different integer layers; 0 is no segment."""

    layers: Sequence[np.ndarray]
    grid: Grid
    segments: Sequence[Segment]
    source: str = ""

    def __str__(self) -> str:
        return self.source or "The segmentation"

    @classmethod
    def from_labels(cls, labels: Volume) -> Segmentation:
        """One segment for each non-zero value of a label volume."""
        array = whole_numbers(labels)
        values = np.unique(array[array != 0]).tolist()
        segments = [Segment(value, f"Label {value}", default_color(value)) for value in values]
        return cls([array], labels.grid, segments, str(labels))

    @classmethod
    def from_mask(cls, mask: Volume, name: str, color: Color = _PALETTE[0]) -> Segmentation:
        return cls([nonzero(mask.array).astype(np.uint8)], mask.grid, [Segment(1, name, color)], mask.source)

    def merged(self) -> Segmentation:
        """One layer, in which later segments win. Values are kept unless two layers use the same one."""
        if len(self.layers) == 1:
            return self
        values = [segment.label for segment in self.segments]
        if len(set(values)) < len(values):
            values = list(range(1, len(values) + 1))
        array = np.zeros(self.grid.shape, np.min_scalar_type(max(values, default=0)))
        segments = []
        for value, segment in zip(values, self.segments, strict=True):
            array[self.mask(segment).array] = value
            segments.append(Segment(value, segment.name, segment.color, 0, segment.tags))
        return Segmentation([array], self.grid, segments, self.source)

    @property
    def labels(self) -> Volume:
        """The merged layers as a label volume."""
        return Volume(self.merged().layers[0], self.grid, source=self.source)

    def mask(self, segment: Segment) -> Volume:
        inside = self.layers[segment.layer] == segment.label
        return Volume(inside, self.grid, segment.name, source=f"{self}, segment {segment.name}")

    def volumes(self) -> Table[SegmentVolume]:
        counts = [int(np.count_nonzero(self.mask(segment).array)) for segment in self.segments]
        sizes = [
            SegmentVolume(segment.label, segment.name, count, count * self.grid.voxel_ml)
            for segment, count in zip(self.segments, counts, strict=True)
        ]
        return Table("Volumes", ("Label", "Name", "Voxels", "Volume (mL)"), sizes, plot=Plot("bars", 1, 3))


def whole_numbers(labels: Volume) -> np.ndarray:
    """The array as the smallest unsigned type. Refuses what cannot be labels."""
    array = labels.array
    if array.dtype.kind == "f":
        array = np.nan_to_num(array, nan=0, posinf=0.5, neginf=0.5)
        rounded = np.rint(array)
        if np.abs(array - rounded).max() > _WHOLE_NUMBER_TOLERANCE:
            raise InputError(f"{labels}: labels must be whole numbers, but this holds fractions.")
        array = rounded
    if array.min() < 0 or array.max() >= 2**31:
        raise InputError(f"{labels}: labels must lie between 0 and {2**31 - 1}. Is this an image?")
    return array.astype(np.min_scalar_type(int(array.max())), copy=False)
