"""What one DICOM file says about its slices."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError

from ..errors import InputError
from .paths import looks_like_dicom

_NOT_SCANS = {"RTDOSE", "SEG"}
_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "DiffusionBValue": "MRDiffusionSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}
_DAMAGE = (
    AttributeError, BytesLengthException, EOFError, IndexError, InvalidDicomError, NotImplementedError,
    OSError, TypeError, ValueError, struct.error, zlib.error,
)  # fmt: skip


class Kind(NamedTuple):
    """What the slices of one volume share, besides their orientation."""

    series: str
    echo_ms: float
    b_value: float
    shape: tuple[int, int]
    spacing: tuple[float, ...]

    @property
    def contrast(self) -> str:
        echo = f", echo at {self.echo_ms:g} ms" if self.echo_ms else ""
        return echo + (f", b = {self.b_value:g}" if self.b_value else "")


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file. `position` and the two rows of `axes` are LPS; `spacing` is along i and j."""

    path: Path
    frame: int
    header: Dataset
    series_number: int
    kind: Kind
    position: np.ndarray
    axes: np.ndarray
    spacing: np.ndarray
    thickness: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.kind.shape


def read_slices(path: Path) -> list[Slice]:
    """No slices for a file that is no DICOM scan. A damaged one is refused: it could be a last slice."""
    if not looks_like_dicom(path):
        if path.suffix.lower() in (".dcm", ".ima"):
            raise InputError(f"{path}: the file is truncated or not DICOM.")
        return []
    try:
        return _slices(pydicom.dcmread(path, stop_before_pixels=True, force=True), path)
    except _DAMAGE as error:
        raise InputError(f"{path}: the DICOM file is truncated or damaged.") from error


def _slices(header: Dataset, path: Path) -> list[Slice]:
    storage = header.file_meta.get("MediaStorageSOPClassUID") or header.SOPClassUID
    if "Rows" not in header:
        if "Image Storage" in storage.name or len(header) == 0:
            raise EOFError
        return []
    # Screenshots and reports have no place in the patient.
    if header.get("Modality") in _NOT_SCANS or _value(header, 0, "ImagePositionPatient") is None:
        return []
    frames = _frames(header) if "PerFrameFunctionalGroupsSequence" in header else range(1)
    return [_slice(header, frame, path) for frame in frames]


def check_readable(header: Dataset, path: Path) -> None:
    """For the series that was chosen. Others in its folder may be of any kind."""
    frames, remedy = _frames(header), "Convert the series to NIfTI first."
    if "MOSAIC" in (header.get("ImageType") or ()):
        raise InputError(f"{path}: this is a mosaic of slices. {remedy}")
    if len(frames) > 1 and "PerFrameFunctionalGroupsSequence" not in header:
        raise InputError(f"{path}: its frames have no positions. {remedy}")
    for name in ("RescaleSlope", "RescaleIntercept"):
        if len({_value(header, frame, name) for frame in frames}) > 1:
            raise InputError(f"{path}: its frames are scaled differently. {remedy}")


def _frames(header: Dataset) -> range:
    return range(int(header.get("NumberOfFrames") or 1))


def _slice(header: Dataset, frame: int, path: Path) -> Slice:
    def numbers(name: str, *shape: int) -> np.ndarray:
        return np.array(list(_value(header, frame, name)), float).reshape(shape)

    spacing = numbers("PixelSpacing", 2)[::-1]
    axes = numbers("ImageOrientationPatient", 2, 3)
    kind = Kind(
        series=str(header.get("SeriesInstanceUID", "")),
        echo_ms=round(float(header.get("EchoTime") or _value(header, frame, "EffectiveEchoTime") or 0), 1),
        b_value=float(_value(header, frame, "DiffusionBValue") or 0),
        shape=(int(header.Rows), int(header.Columns)),
        spacing=tuple(spacing.round(3)),
    )
    return Slice(
        path=path,
        frame=frame,
        header=header,
        series_number=int(header.get("SeriesNumber") or 0),
        kind=kind,
        position=numbers("ImagePositionPatient", 3),
        axes=axes,
        spacing=spacing,
        thickness=abs(float(_value(header, frame, "SliceThickness") or 0)) or 1.0,
    )


def _value(header: Dataset, frame: int, name: str) -> Any:
    """Enhanced files keep an attribute with the frame or with all frames; classic ones at the top."""
    for groups, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if header.get(groups) and (group := header[groups][index].get(_FUNCTIONAL_GROUPS[name])):
            return group[0].get(name)
    return header.get(name)
