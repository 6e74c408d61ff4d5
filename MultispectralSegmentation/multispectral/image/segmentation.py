"""Label volumes with names and colours."""

from __future__ import annotations

import colorsys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.errors import InputError
from ..base.tables import Plot, Table
from .given_masks import WHOLE_NUMBER_TOLERANCE
from .grid import Box, Grid, bounding_box, enclosing
from .identity import UNKNOWN, Identity
from .resampling import nonzero
from .slabs import map_slabs
from .sparse import Patch, SparseLayers, drawn, outermost_first
from .volume import Volume

Color = tuple[float, float, float]

_PALETTE = (
    (0.34, 0.71, 0.91), (0.90, 0.62, 0.00), (0.00, 0.62, 0.45), (0.94, 0.89, 0.26), (0.80, 0.47, 0.65),
    (0.84, 0.20, 0.15), (0.50, 0.35, 0.80), (0.60, 0.85, 0.45), (0.55, 0.35, 0.17), (0.00, 0.30, 0.60),
)  # fmt: skip
_FEW_SEGMENTS = 20
_FIRST_VOXEL = (slice(0, 1),) * 3
_HIGHEST_LISTED_LABEL = 2**14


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

    @property
    def is_named(self) -> bool:
        """Whether it has more of a name than its value gives it."""
        return self.name != f"Label {self.label}"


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
    identity: Identity = UNKNOWN

    def __str__(self) -> str:
        return self.source or "The segmentation"

    @classmethod
    def from_labels(cls, labels: Volume) -> Segmentation:
        """One segment for each non-zero value of a label volume."""
        array = whole_numbers(labels)
        values = sorted(set().union(*map_slabs(lambda planes: _values_in(array[planes]), array.shape)) - {0})
        segments = [Segment(value, f"Label {value}", default_color(value)) for value in values]
        return cls([array], labels.grid, segments, str(labels), labels.identity)

    @classmethod
    def from_mask(cls, mask: Volume, name: str, color: Color = _PALETTE[0]) -> Segmentation:
        layer = nonzero(mask.array).astype(np.uint8)
        return cls([layer], mask.grid, [Segment(1, name, color)], mask.source, mask.identity)

    @classmethod
    def from_patches(cls, grid: Grid, segments: Sequence[Segment], patches: Sequence[Patch]) -> Segmentation:
        """Segments with different labels, in as few layers as their overlaps allow."""
        labels = [segment.label for segment in segments]
        layers = SparseLayers.packed(grid.shape, dict(zip(labels, patches, strict=True)))
        return cls(layers, grid, [replace(item, layer=layers.layer_of(item.label)) for item in segments])

    def merged(self) -> Segmentation:
        """One layer, in which enclosed segments win, and otherwise later ones.

        Values are kept unless two layers use the same one.
        """
        if len(self.layers) == 1:
            return self
        values = [segment.label for segment in self.segments]
        if len(set(values)) < len(values):
            values = list(range(1, len(values) + 1))
        numbered = list(zip(values, self.segments, strict=True))
        patches = {value: self.patch(segment) for value, segment in numbered}
        array = drawn(self.grid.shape, outermost_first(patches))
        segments = [replace(segment, label=value, layer=0) for value, segment in numbered]
        return replace(self, layers=[array], segments=segments)

    @property
    def labels(self) -> Volume:
        """The merged layers as a label volume."""
        return Volume(self.merged().layers[0], self.grid, source=self.source, identity=self.identity)

    def mask(self, segment: Segment) -> Volume:
        """On the whole grid. For many segments, `cropped` is quicker and far smaller."""
        if isinstance(self.layers, SparseLayers):
            return self._volume(
                segment, drawn(self.grid.shape, {1: self.patch(segment)}).view(bool), self.grid
            )
        return self._volume(segment, self.layers[segment.layer] == segment.label, self.grid)

    def cropped(self, segment: Segment | None) -> Volume:
        """The segment within its bounding box; one False voxel if it is empty or None."""
        if segment is None:
            grid = self.grid.crop((slice(1),) * 3)
            return Volume(np.zeros(grid.shape, bool), grid, source=str(self), identity=self.identity)
        box, inside = self.patch(segment)
        return self._volume(segment, inside, self.grid.crop(box))

    def patch(self, segment: Segment) -> Patch:
        if isinstance(self.layers, SparseLayers):
            return self.layers.patches[segment.layer][segment.label]
        layer = self.layers[segment.layer]
        box = self._boxes.get((segment.layer, segment.label)) or _box_of(layer, segment.label)
        return Patch(box, layer[box] == segment.label)

    def volumes(self) -> Table[SegmentVolume]:
        counts = list(map(self._voxel_count, self.segments))
        sizes = [
            SegmentVolume(segment.label, segment.name, count, count * self.grid.voxel_ml)
            for segment, count in zip(self.segments, counts, strict=True)
        ]
        return Table("Volumes", ("Label", "Name", "Voxels", "Volume (mL)"), sizes, plot=Plot("bars", 1, 3))

    def _voxel_count(self, segment: Segment) -> int:
        if isinstance(self.layers, SparseLayers) or (segment.layer, segment.label) in self._boxes:
            return int(np.count_nonzero(self.patch(segment).inside))
        layer = self.layers[segment.layer]
        return int(sum(map_slabs(lambda cut: np.count_nonzero(layer[cut] == segment.label), layer.shape)))

    @cached_property
    def _boxes(self) -> dict[tuple[int, int], Box]:
        """By layer and label, where one search for all of a layer's boxes beats a search for each."""
        boxes: dict[tuple[int, int], Box] = {}
        for layer, count in Counter(segment.layer for segment in self.segments).items():
            if count > _FEW_SEGMENTS:
                highest = min(max(segment.label for segment in self.segments), _HIGHEST_LISTED_LABEL)
                boxes |= {
                    (layer, label): box for label, box in _all_boxes(self.layers[layer], highest).items()
                }
        return boxes

    def _volume(self, segment: Segment, inside: np.ndarray, grid: Grid) -> Volume:
        source = f"{self}, segment {segment.name}"
        return Volume(inside, grid, segment.name, source=source, identity=self.identity)


def _values_in(labels: np.ndarray) -> set[int]:
    if not labels.max():
        return {0}
    # Where a run of equal voxels starts. That is far less to sort than all of them.
    values = labels.ravel()
    for _ in range(2):
        values = np.sort(values[np.r_[True, values[1:] != values[:-1]]])
    return set(values.tolist())


def _box_of(layer: np.ndarray, label: int) -> Box:
    """The first voxel if the label is absent."""

    def box_in(planes: slice) -> Box | None:
        if layer[planes].max() < label or not (inside := layer[planes] == label).any():
            return None
        return _from_slab(bounding_box(inside), planes)

    return enclosing([*filter(None, map_slabs(box_in, layer.shape))] or [_FIRST_VOXEL])


def _all_boxes(layer: np.ndarray, highest: int) -> dict[int, Box]:
    """As `_box_of`, for each label up to `highest`."""
    from scipy import ndimage

    def boxes_in(planes: slice) -> list[Box | None]:
        found = ndimage.find_objects(layer[planes], highest) if layer[planes].max() else [None] * highest
        return [box and _from_slab(box, planes) for box in found]

    by_label = enumerate(zip(*map_slabs(boxes_in, layer.shape), strict=True), 1)
    return {label: enclosing([*filter(None, boxes)] or [_FIRST_VOXEL]) for label, boxes in by_label}


def _from_slab(box: Box, planes: slice) -> Box:
    return slice(planes.start + box[0].start, planes.start + box[0].stop), *box[1:]


def whole_numbers(labels: Volume) -> np.ndarray:
    """The array as the smallest unsigned type. Refuses what cannot be labels."""
    array = labels.array

    def checked(planes: slice) -> tuple[int, np.ndarray]:
        slab = array[planes]
        if slab.dtype.kind == "f" and (slab != 0).any():
            exact = np.nan_to_num(slab, nan=0, posinf=0.5, neginf=0.5)
            slab = np.rint(exact)
            if np.abs(exact - slab).max() > WHOLE_NUMBER_TOLERANCE:
                raise InputError(f"{labels}: labels must be whole numbers, but this holds fractions.")
        if (top := int(slab.max())) >= 2**31 or (slab.dtype.kind in "if" and slab.min() < 0):
            raise InputError(f"{labels}: labels must lie between 0 and {2**31 - 1}. Is this an image?")
        if array.dtype.kind != "f":
            return top, slab
        return top, slab.astype(np.min_scalar_type(top)) if top else np.broadcast_to(np.uint8(0), slab.shape)

    tops, parts = zip(*map_slabs(checked, array.shape), strict=True)
    if (dtype := np.min_scalar_type(max(tops))) == array.dtype:
        return array
    return np.concatenate(parts, dtype=dtype, casting="unsafe")
