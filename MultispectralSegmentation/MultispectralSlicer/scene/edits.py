"""Has the user edited our output? Each output's stamp is kept when it is written, and compared later.

Scenes store these texts, so their form must stay. Saving and reopening a scene does not change them.
"""

import zlib
from typing import NamedTuple, TypeAlias

import numpy as np
import slicer

from multispectral.base.checkpoints import checkpoint
from multispectral.image.grid import Grid
from multispectral.image.resampling import resample_labels
from multispectral.image.slabs import slabs
from multispectral.image.volume import Volume

from .frame import imageArray, nodeGrid
from .segments import LABELMAP, croppedMask, labelmapGrid
from .store import SegmentChoice

Editable: TypeAlias = "SegmentChoice | slicer.vtkMRMLScalarVolumeNode"


_MOST_KEPT = 10_000
_fingerprints: dict[tuple[int, int], str] = {}


class Foreseen(NamedTuple):
    """A result's `checksum`, worked out on the job's thread, so that writing it does not hold Slicer up."""

    checksum: str
    order: np.ndarray

    @classmethod
    def of(cls, volume: Volume | None, grid: Grid) -> "Foreseen":
        return cls(checksum(volume), _axisOrder(grid))

    def on(self, grid: Grid) -> str:
        """Empty if the transform above the node has turned the axes into another canonical order."""
        return self.checksum if np.array_equal(self.order, _axisOrder(grid)) else ""


def edited(output: Editable, written: str, voxels: str = "") -> bool:
    """`written` is the output's earlier `stamp`, or its `fingerprint` if name and colour may change.

    `voxels` is its present fingerprint, for a caller that has read it already.
    """
    voxels = voxels or fingerprint(output)
    return written not in (voxels, voxels + _appearance(output))


def stamp(output: Editable, written: Foreseen | None = None) -> str:
    """Of the voxels, the name and a segment's colour. `written` tells of voxels it was just given."""
    return fingerprint(output, written) + _appearance(output)


def fingerprint(output: Editable, written: Foreseen | None = None) -> str:
    """Of the voxels alone. A segment's is worked out once for each change."""
    if not isinstance(output, SegmentChoice):
        if (image := output.GetImageData()) is None:
            return checksum(None)
        grid = nodeGrid(output)
        return (written and written.on(grid)) or checksum(Volume(imageArray(image), grid))
    if (image := output.segment.GetRepresentation(LABELMAP)) is None or image.IsEmpty():
        return checksum(None)
    key = image.GetMTime(), output.segment.GetLabelValue()  # no two changes of any images share a time
    if key not in _fingerprints:
        if len(_fingerprints) > _MOST_KEPT:
            _fingerprints.clear()
        _fingerprints[key] = (written and written.on(labelmapGrid(image))) or checksum(croppedMask(*output))
    return _fingerprints[key]


def checksum(volume: Volume | None) -> str:
    """Of the voxels in canonical order, since Slicer flips a left-handed volume when it loads it."""
    if volume is None:
        return "empty"
    voxels, total = resample_labels(volume, volume.grid.canonical()), 0
    for planes in slabs(voxels.shape):
        checkpoint()
        total = zlib.crc32(np.ascontiguousarray(voxels[planes]).data, total)
    return f"{'x'.join(map(str, voxels.shape))}-{total:08x}"


def _axisOrder(grid: Grid) -> np.ndarray:
    return np.rint(grid.index_map_to(grid.canonical())[:3, :3])


def _appearance(output: Editable) -> str:
    if not isinstance(output, SegmentChoice):
        return f" {output.GetName()}"
    text = f"{output.name} {[round(255 * part + 0.01) for part in output.segment.GetColor()]}"
    return f"-{zlib.crc32(text.encode()):08x}"
