"""What one DICOM file says about its slices."""

import math
import os
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.filereader import data_element_generator

from ...base.checkpoints import checkpoint
from ...base.errors import InputError
from ..paths import looks_like_dicom
from .attributes import frame_count, frame_numbers, frame_value, private_value, refusing_damage, value_of

_NOT_SCANS = {"RTDOSE", "SEG"}
_CLASSIC_SCANS = (uid.CTImageStorage, uid.MRImageStorage, uid.PositronEmissionTomographyImageStorage)
_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
# Bytes before the items of an entry in Siemens' private header, and before each item's text.
_CSA_ENTRY, _CSA_ITEM = 84, 16


class Kind(NamedTuple):
    """What the slices of one volume share, besides their orientation."""

    series: str
    echo_ms: float
    b_value: float
    shape: tuple[int, int]
    spacing: tuple[float, ...]
    is_picture: bool

    @property
    def contrast(self) -> str:
        echo = f", echo at {self.echo_ms:g} ms" if self.echo_ms else ""
        return echo + (f", b = {self.b_value:g}" if self.b_value else "")


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file. `position` and the two rows of `axes` are LPS; `spacing` is along i and j.

    `pixel_bytes` are the places in the file of all its frames' pixels. A mosaic's slice is a `tile` of one.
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
    tile: tuple[slice, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.kind.shape

    @property
    def normal(self) -> np.ndarray:
        return np.cross(*self.axes)

    def value(self, name: str) -> Any:
        return frame_value(self.header, self.frame, name)


def read_slices(path: Path) -> list[Slice]:
    """No slices for a file that is no DICOM scan. A damaged one is refused: it could be a last slice."""
    checkpoint()
    if not looks_like_dicom(path):
        if path.suffix.lower() in (".dcm", ".ima"):
            raise InputError(f"{path}: the file is truncated or not DICOM.")
        return []
    with refusing_damage(path), open(path, "rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        if not _is_placed(header):
            return []
        first = _slice(header, 0, path, _pixel_bytes(file, header))
        if "PerFrameFunctionalGroupsSequence" in header:
            return [_slice(header, frame, path, first.pixel_bytes) for frame in range(frame_count(header))]
        if _is_tomogram(header):
            step = first.normal * float(header.SpacingBetweenSlices)
            return [
                replace(first, frame=n, position=first.position + n * step)
                for n in range(frame_count(header))
            ]
        return _tiles(first) if is_kind(header, "MOSAIC") else [first]


def is_kind(header: Dataset, word: str) -> bool:
    return word in (value_of(header, "ImageType") or ())


def check_readable(item: Slice) -> None:
    """For the series that was chosen. Others in its folder may be of any kind."""
    header, remedy = item.header, "Convert the series to NIfTI first."
    if is_kind(header, "MOSAIC") and not item.tile:
        raise InputError(
            f"{item.path}: this is a mosaic, without the header that places its slices. {remedy}"
        )
    if (
        frame_count(header) > 1
        and "PerFrameFunctionalGroupsSequence" not in header
        and not _is_tomogram(header)
    ):
        raise InputError(f"{item.path}: its frames have no positions. {remedy}")


def _is_placed(header: Dataset) -> bool:
    storage = value_of(header.file_meta, "MediaStorageSOPClassUID") or header.SOPClassUID
    if "BitsAllocated" not in header:
        if "Image Storage" in storage.name or len(header) == 0:
            raise EOFError
        return False
    if value_of(header, "Modality") in _NOT_SCANS:
        return False
    if _is_tomogram(header):
        for name in _GEOMETRY[:2]:
            setattr(header, name, header.DetectorInformationSequence[0].get(name))
    # Screenshots and reports have no place in the patient. A scan's slice with only part of one is damaged.
    needed = _GEOMETRY[:1] if storage in _CLASSIC_SCANS and not is_kind(header, "LOCALIZER") else _GEOMETRY
    return all(frame_value(header, 0, name) for name in needed)


def _is_tomogram(header: Dataset) -> bool:
    """SPECT gives the place of its first frame with its detector, and a step for the others."""
    needed = ("DetectorInformationSequence", "SpacingBetweenSlices")
    return is_kind(header, "RECON TOMO") and all(map(header.get, needed))


def _pixel_bytes(file: BinaryIO, header: Dataset) -> range:
    """Steps over the pixels, at which `file` stands, to see that they are all there."""
    if header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        return range(0)  # inflating the header has checked the whole file
    implicit, little_endian = map(bool, header.original_encoding)
    pixels: Any = next(data_element_generator(file, implicit, little_endian, defer_size=0), None)
    if pixels is None or file.tell() > os.fstat(file.fileno()).st_size:
        raise EOFError
    return range(pixels.value_tell, file.tell())


def _slice(header: Dataset, frame: int, path: Path, pixel_bytes: range) -> Slice:
    def number(name: str) -> float:
        return float(frame_value(header, frame, name) or 0)

    spacing = frame_numbers(header, frame, "PixelSpacing", 2)[::-1]
    kind = Kind(
        series=str(value_of(header, "SeriesInstanceUID") or ""),
        echo_ms=round(number("EchoTime") or number("EffectiveEchoTime"), 1),
        b_value=number("DiffusionBValue"),
        shape=(int(value_of(header, "Rows")), int(value_of(header, "Columns"))),
        spacing=tuple(spacing.round(3)),
        is_picture=number("SamplesPerPixel") > 1 or is_kind(header, "LOCALIZER"),
    )
    return Slice(
        path=path,
        frame=frame,
        header=header,
        series_number=int(value_of(header, "SeriesNumber") or 0),
        kind=kind,
        position=frame_numbers(header, frame, "ImagePositionPatient", 3),
        axes=frame_numbers(header, frame, "ImageOrientationPatient", 2, 3),
        spacing=spacing,
        thickness=abs(number("SliceThickness")) or 1.0,
        pixel_bytes=pixel_bytes,
    )


def _tiles(mosaic: Slice) -> list[Slice]:
    """Siemens lays a volume's slices out in a square, and places that as if it were the first slice."""
    private = bytes(private_value(mosaic.header, 0x29, "SIEMENS CSA HEADER", 0x10) or b"")
    counts, normal = (
        _csa_numbers(private, b"NumberOfImagesInMosaic"),
        _csa_numbers(private, b"SliceNormalVector"),
    )
    if not counts or len(normal) != 3:
        return [mosaic]
    across = math.ceil(math.sqrt(counts[0]))
    if not 1 <= across <= min(mosaic.shape):
        raise ValueError("the count of slices")
    rows, columns = (side // across for side in mosaic.shape)
    margins = np.subtract(mosaic.shape, (rows, columns))[::-1] / 2
    first = mosaic.position + (margins * mosaic.spacing) @ mosaic.axes
    step = np.multiply(normal, abs(float(mosaic.header.get("SpacingBetweenSlices") or mosaic.thickness)))
    kind = mosaic.kind._replace(shape=(rows, columns))
    tiles = []
    for number in range(int(counts[0])):
        top, left = number // across * rows, number % across * columns
        tile = slice(top, top + rows), slice(left, left + columns)
        tiles.append(replace(mosaic, kind=kind, position=first + number * step, tile=tile))
    return tiles


def _csa_numbers(private: bytes, name: bytes) -> list[float]:
    start = private.find(name + b"\0")
    if start < 0 or not private.startswith(b"SV10"):
        return []
    place, texts = start + _CSA_ENTRY, []
    for _ in range(struct.unpack_from("<i", private, place - 8)[0]):
        length = struct.unpack_from("<I", private, place + 4)[0]
        texts.append(private[place + _CSA_ITEM :][:length].split(b"\0")[0].strip())
        place += _CSA_ITEM + length + -length % 4
    return [float(text) for text in texts if text]
