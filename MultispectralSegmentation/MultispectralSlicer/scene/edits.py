"""Has the user edited our output? Each output's stamp is kept when it is written, and compared later.

Scenes store these texts, so their form must stay. Saving and reopening a scene does not change them.
"""

import zlib
from typing import TypeAlias

import numpy as np
import slicer

from multispectral.image.resampling import resample_labels
from multispectral.image.volume import Volume

from .frame import imageArray, nodeGrid
from .segments import croppedMask
from .store import SegmentChoice

Editable: TypeAlias = "SegmentChoice | slicer.vtkMRMLScalarVolumeNode"


def edited(output: Editable, written: str, voxels: str = "") -> bool:
    """`written` is the output's earlier `stamp`, or its `fingerprint` if name and colour may change.

    `voxels` is its present fingerprint, for a caller that has read it already.
    """
    voxels = voxels or fingerprint(output)
    return written not in (voxels, voxels + _appearance(output))


def stamp(output: Editable) -> str:
    """Of the voxels, the name and a segment's colour."""
    return fingerprint(output) + _appearance(output)


def fingerprint(output: Editable) -> str:
    """Of the voxels alone."""
    if isinstance(output, SegmentChoice):
        return checksum(croppedMask(*output))
    image = output.GetImageData()
    return checksum(None if image is None else Volume(imageArray(image), nodeGrid(output)))


def checksum(volume: Volume | None) -> str:
    """Of the voxels in canonical order, since Slicer flips a left-handed volume when it loads it."""
    if volume is None:
        return "empty"
    voxels = np.ascontiguousarray(resample_labels(volume, volume.grid.canonical()))
    return f"{'x'.join(map(str, voxels.shape))}-{zlib.crc32(voxels.data):08x}"


def _appearance(output: Editable) -> str:
    if not isinstance(output, SegmentChoice):
        return f" {output.GetName()}"
    text = f"{output.name} {[round(255 * part + 0.01) for part in output.segment.GetColor()]}"
    return f"-{zlib.crc32(text.encode()):08x}"
