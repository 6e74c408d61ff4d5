"""Telling whether volumes and segments have changed or moved."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import slicer

from multispectral.image.grid import bounding_box
from MultispectralSlicer.scene.changes import segmentState, volumeState
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.segments import readSegment
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.scene.volumes import checksum

# Saving a scene rounds its geometry by far less than this many voxels, or millimetres of a setting.
_TOLERANCE = 0.005


class Signature(NamedTuple):
    """A segment's voxels, and the indices of their box's corners in the planning image. It can be stored."""

    checksum: str
    corners: list[float]
    volumeMl: float


class Signatures:
    """Remembers each segment's signature until it changes, as reading one takes a moment on a large CT."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[Any, Signature]] = {}

    def of(self, choice: SegmentChoice, planning: "slicer.vtkMRMLScalarVolumeNode") -> Signature:
        state = segmentState(choice), volumeState(planning)
        key = (choice.node.GetID(), choice.segmentId)
        if key not in self._known or self._known[key][0] != state:
            self._known[key] = state, _signature(choice, Frame(planning))
        return self._known[key][1]

    def forget(self) -> None:
        self._known.clear()


def same(first: Any, second: Any) -> bool:
    """Whether nested lists of text and numbers agree, but for rounding."""
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) < _TOLERANCE
    return bool(first == second)


def _signature(choice: SegmentChoice, frame: Frame) -> Signature:
    mask = readSegment(*choice, frame)
    if not mask.array.any():
        return Signature("empty", [], 0.0)
    mask = mask.crop(bounding_box(mask.array))
    grid = mask.grid.canonical()
    corners = frame.grid.canonical().to_index(grid.to_ras(list(product(*((0, side) for side in grid.shape)))))
    return Signature(
        checksum(mask), corners.ravel().tolist(), int(np.count_nonzero(mask.array)) * grid.voxel_ml
    )
