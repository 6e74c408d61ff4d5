"""What a step of the targets was made from, in a form that is saved with the scene."""

from typing import Any, NamedTuple

import numpy as np

from MultispectralSlicer.scene.edits import checksum
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.segments import readSegment
from MultispectralSlicer.scene.store import SegmentChoice

# Saving a scene rounds its geometry by far less than this many voxels, or millimetres of a setting.
_TOLERANCE = 0.005


class Signature(NamedTuple):
    """A segment's voxels, and the indices of their box's corners in the planning image."""

    fingerprint: str
    corners: list[float]
    volumeMl: float


def readSignature(choice: SegmentChoice, frame: Frame) -> Signature:
    mask = readSegment(*choice, frame)
    if not mask.array.any():
        return Signature(checksum(None), [], 0.0)
    grid = mask.grid.canonical()
    corners = frame.grid.canonical().to_index(grid.subgrid(0, 1, np.add(grid.shape, 1)).corners())
    return Signature(
        checksum(mask), corners.ravel().tolist(), int(np.count_nonzero(mask.array)) * grid.voxel_ml
    )


def nearlyEqual(first: Any, second: Any) -> bool:
    """Whether nested lists of text and numbers agree, but for rounding."""
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(nearlyEqual, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) < _TOLERANCE
    return bool(first == second)
