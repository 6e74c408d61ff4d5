"""The values of slices: decoded as they are stored, then scaled. What only affects display is ignored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, as_pixel_options, get_decoder

from ...base.checkpoints import checkpoint
from ...base.errors import InputError
from ...base.threads import map_threads
from ..stored import without_equal_colours
from .attributes import DAMAGE, frame_count, item, refusing_damage, value_of
from .slices import Slice

_UNCOMPRESSED = (None, uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)


def read_planes(slices: Sequence[Slice]) -> np.ndarray:
    """Float32, because each slice may have its own scale."""
    voxels = np.empty((len(slices), *slices[0].shape), np.float32)
    planes_of: dict[Path, list[int]] = defaultdict(list)
    for plane, one in enumerate(slices):
        planes_of[one.path].append(plane)

    def read_file(planes: list[int]) -> None:
        wanted = [slices[plane] for plane in planes]
        with refusing_damage(wanted[0].path):
            for plane, one, stored in zip(planes, wanted, _stored(wanted), strict=True):
                _scale(_grey(stored[one.tile], one), one, voxels[plane])

    map_threads(read_file, planes_of.values(), checkpoint)
    return voxels


def _stored(slices: Sequence[Slice]) -> Iterator[np.ndarray]:
    """These frames of one file."""
    first = slices[0]
    syntax = first.header.file_meta.get("TransferSyntaxUID")
    if syntax in _UNCOMPRESSED:
        options = _decoder_options(**_layout(first.header))
        data = np.fromfile(first.path, np.uint8, len(first.pixel_bytes), offset=first.pixel_bytes.start)
        decoder = get_decoder(uid.ExplicitVRLittleEndian)
        return (decoder.as_array(data.data, index=one.frame, **options)[0] for one in slices)
    dataset = pydicom.dcmread(first.path, force=True)
    if syntax.is_transfer_syntax and not syntax.is_compressed:
        frames = _all_frames(dataset)
    else:
        frames = decompressed(dataset, first.path)
    return (frames[one.frame] for one in slices)


def decompressed(dataset: Dataset, path: Path) -> np.ndarray:
    """All frames, by ITK, which has codecs that pydicom lacks, such as lossless JPEG.

    It is shown nothing but the pixels, or it would invert some, and scale some frames but not others.
    """
    from ..itk import read_with_itk, scratch_file

    bare = item(**_layout(dataset))
    bare.SOPClassUID, bare.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    bare["PixelData"] = dataset["PixelData"]
    content = BytesIO()
    pydicom.dcmwrite(content, bare, implicit_vr=False, little_endian=True, enforce_file_format=True)
    with scratch_file("pixels.dcm", content.getvalue()) as stand_in:
        try:
            colours = read_with_itk(path, "dicom", stand_in).frames
        except InputError as error:
            with suppress(RuntimeError, *DAMAGE):  # pydicom is slower, but ITK fails on some valid RLE
                return _all_frames(bare)
            name = bare.file_meta.TransferSyntaxUID.name
            raise InputError(f"{path}: its pixels, in {name}, are damaged or cannot be decoded.") from error
    return colours[0] if len(colours) == 1 else np.moveaxis(colours, 0, -1)


def _all_frames(dataset: Dataset) -> np.ndarray:
    return dataset.pixel_array[None] if frame_count(dataset) == 1 else dataset.pixel_array


def _layout(header: Dataset) -> dict[str, Any]:
    value = partial(value_of, header)
    samples, bits = value("SamplesPerPixel") or 1, value("BitsStored") or value("BitsAllocated")
    layout = {name: value(name) for name in ("Rows", "Columns", "BitsAllocated", "PixelRepresentation")}
    return layout | {
        "NumberOfFrames": frame_count(header),
        "SamplesPerPixel": samples,
        "PhotometricInterpretation": header.PhotometricInterpretation if samples > 1 else "MONOCHROME2",
        "PlanarConfiguration": value("PlanarConfiguration") or 0,
        "BitsStored": bits,
        "HighBit": bits - 1,
    }


@lru_cache
def _decoder_options(**layout: Any) -> dict[str, Any]:
    # Floating-point pixels come without a word on their sign.
    floats = {32: "Float", 64: "DoubleFloat"} if layout["PixelRepresentation"] is None else {}
    return as_pixel_options(
        item(**layout),
        pixel_keyword=f"{floats.get(layout['BitsAllocated'], '')}PixelData",
        pixel_representation=layout["PixelRepresentation"] or 0,
    )


def _grey(stored: np.ndarray, one: Slice) -> np.ndarray:
    if one.value("PhotometricInterpretation") == "PALETTE COLOR":
        stored = apply_color_lut(stored, one.header)[..., :3]
    if stored.ndim == 2:
        return stored
    colours = without_equal_colours(np.moveaxis(stored, -1, 0))
    if len(colours) > 1:
        raise InputError(f"{one.path}: this is a colour picture, not a scan.")
    return colours[0]


def _scale(stored: np.ndarray, one: Slice, out: np.ndarray) -> None:
    if one.value("ModalityLUTSequence"):
        out[:] = apply_modality_lut(stored, one.header)
        return
    is_map = one.value("SOPClassUID") == uid.ParametricMapStorage and one.value("RealWorldValueSlope")
    scale = "RealWorldValue" if is_map else "Rescale"
    slope, intercept = float(one.value(f"{scale}Slope") or 1), float(one.value(f"{scale}Intercept") or 0)
    if slope == 1 and intercept.is_integer() and stored.itemsize <= 2:  # exact in single precision
        np.add(stored, np.float32(intercept), out=out)
    else:
        out[:] = stored * slope + intercept
