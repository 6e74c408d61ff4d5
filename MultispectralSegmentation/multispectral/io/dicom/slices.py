"""What one DICOM file says about its slices."""

import os
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import data_element_generator
from pydicom.pixels import as_pixel_options, get_decoder

from ...base.errors import InputError
from ..paths import looks_like_dicom

_NOT_SCANS = {"RTDOSE", "SEG"}
_CLASSIC_SCANS = (uid.CTImageStorage, uid.MRImageStorage, uid.PositronEmissionTomographyImageStorage)
_UNCOMPRESSED = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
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
    """One frame of a file. `position` and the two rows of `axes` are LPS; `spacing` is along i and j.

    `pixel_bytes` are the places in the file of all its frames' pixels.
    """

    path: Path
    frame: int
    header: Dataset
    series_number: int
    kind: Kind
    position: np.ndarray
    axes: np.ndarray
    spacing: np.ndarray
    thickness: float
    pixel_bytes: range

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
        with open(path, "rb") as file:
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            frames = _placed_frames(header)
            pixel_bytes = _pixel_bytes(file, header) if frames else range(0)
        return [_slice(header, frame, path, pixel_bytes) for frame in frames]
    except _DAMAGE as error:
        raise InputError(f"{path}: the DICOM file is truncated or damaged.") from error


def _placed_frames(header: Dataset) -> range:
    storage = header.file_meta.get("MediaStorageSOPClassUID") or header.SOPClassUID
    if "BitsAllocated" not in header:
        if "Image Storage" in storage.name or len(header) == 0:
            raise EOFError
        return range(0)
    # Screenshots and reports have no place in the patient.
    if header.get("Modality") in _NOT_SCANS or _value(header, 0, "ImagePositionPatient") is None:
        return range(0)
    return _frames(header) if "PerFrameFunctionalGroupsSequence" in header else range(1)


def _pixel_bytes(file: BinaryIO, header: Dataset) -> range:
    """Steps over the pixels, at which `file` stands, to see that they are all there."""
    if header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        return range(0)  # inflating the header has checked the whole file
    implicit, little_endian = map(bool, header.original_encoding)
    pixels: Any = next(data_element_generator(file, implicit, little_endian, defer_size=0), None)
    if pixels is None or file.tell() > os.fstat(file.fileno()).st_size:
        raise EOFError
    return range(pixels.value_tell, file.tell())


def read_frames(item: Slice) -> np.ndarray:
    """All frames of this slice's file, rescaled.

    pydicom is several times faster on a plain slice. ITK has codecs that it lacks, such as lossless JPEG.
    """
    header = item.header
    if (stored := _plain_pixels(item)) is None:
        from ..itk import read_with_itk

        colours = read_with_itk(item.path, "dicom").frames
        if (colours[1:] != colours[0]).any():
            raise InputError(f"{item.path}: this is a colour picture, not a scan.")
        return colours[0]
    try:
        slope, intercept = float(header.get("RescaleSlope") or 1), float(header.get("RescaleIntercept") or 0)
    except _DAMAGE as error:
        raise InputError(f"{item.path}: its rescale slope or intercept is damaged.") from error
    return (stored if (slope, intercept) == (1, 0) else stored * slope + intercept).reshape(1, *item.shape)


def _plain_pixels(item: Slice) -> np.ndarray | None:
    header = item.header
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax in _UNCOMPRESSED and header.get("SOPClassUID") in _CLASSIC_SCANS:
        with suppress(*_DAMAGE):  # ITK may make sense of it, or else refuses it
            if header.PhotometricInterpretation == "MONOCHROME2" and header.BitsStored == header.HighBit + 1:
                data = np.fromfile(item.path, np.uint8, len(item.pixel_bytes), offset=item.pixel_bytes.start)
                options = as_pixel_options(header, pixel_keyword="PixelData")
                return get_decoder(syntax).as_array(data.data, **options)[0].reshape(item.shape)
    return None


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


def _slice(header: Dataset, frame: int, path: Path, pixel_bytes: range) -> Slice:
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
        pixel_bytes=pixel_bytes,
    )


def _value(header: Dataset, frame: int, name: str) -> Any:
    """Enhanced files keep an attribute with the frame or with all frames; classic ones at the top."""
    for groups, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if header.get(groups) and (group := header[groups][index].get(_FUNCTIONAL_GROUPS[name])):
            return group[0].get(name)
    return header.get(name)
