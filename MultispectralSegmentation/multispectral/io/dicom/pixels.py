"""The values of slices: decoded as they are stored, then scaled. What only affects display is ignored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, as_pixel_options, get_decoder

from ...base.errors import InputError
from ...base.threads import map_threads
from ..stored import without_equal_colours
from .attributes import frame_count, item, refusing_damage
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
                voxels[plane] = _scaled(_grey(stored[one.tile], one), one)

    map_threads(read_file, planes_of.values())
    return voxels


def _stored(slices: Sequence[Slice]) -> Iterator[np.ndarray]:
    """These frames of one file."""
    first = slices[0]
    syntax = first.header.file_meta.get("TransferSyntaxUID")
    if syntax in _UNCOMPRESSED:
        layout = _layout(first.header)
        # Only floating-point pixels come without a word on their sign.
        floats = {} if "PixelRepresentation" in first.header else {32: "Float", 64: "DoubleFloat"}
        options = as_pixel_options(layout, pixel_keyword=f"{floats.get(layout.BitsAllocated, '')}PixelData")
        data = np.fromfile(first.path, np.uint8, len(first.pixel_bytes), offset=first.pixel_bytes.start)
        decoder = get_decoder(uid.ExplicitVRLittleEndian)
        return (decoder.as_array(data.data, index=one.frame, **options)[0] for one in slices)
    dataset = pydicom.dcmread(first.path, force=True)
    if syntax.is_transfer_syntax and not syntax.is_compressed:
        frames = dataset.pixel_array[None] if frame_count(dataset) == 1 else dataset.pixel_array
    else:
        frames = decompressed(dataset, first.path)
    return (frames[one.frame] for one in slices)


def decompressed(dataset: Dataset, path: Path) -> np.ndarray:
    """All frames, by ITK, which has codecs that pydicom lacks, such as lossless JPEG.

    It is shown nothing but the pixels, or it would invert some, and scale some frames but not others.
    """
    from ..itk import read_with_itk, scratch_file

    bare = _layout(dataset)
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
            name = bare.file_meta.TransferSyntaxUID.name
            raise InputError(f"{path}: its pixels, in {name}, are damaged or cannot be decoded.") from error
    return colours[0] if len(colours) == 1 else np.moveaxis(colours, 0, -1)


def _layout(header: Dataset) -> Dataset:
    samples, bits = header.get("SamplesPerPixel") or 1, header.get("BitsStored") or header.BitsAllocated
    layout = item(
        Rows=header.Rows,
        Columns=header.Columns,
        NumberOfFrames=frame_count(header),
        SamplesPerPixel=samples,
        PhotometricInterpretation=header.PhotometricInterpretation if samples > 1 else "MONOCHROME2",
        BitsAllocated=header.BitsAllocated,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=header.get("PixelRepresentation") or 0,
    )
    if samples > 1:
        layout.PlanarConfiguration = header.get("PlanarConfiguration") or 0
    return layout


def _grey(stored: np.ndarray, one: Slice) -> np.ndarray:
    if one.header.get("PhotometricInterpretation") == "PALETTE COLOR":
        stored = apply_color_lut(stored, one.header)[..., :3]
    if stored.ndim == 2:
        return stored
    colours = without_equal_colours(np.moveaxis(stored, -1, 0))
    if len(colours) > 1:
        raise InputError(f"{one.path}: this is a colour picture, not a scan.")
    return colours[0]


def _scaled(stored: np.ndarray, one: Slice) -> np.ndarray:
    if one.header.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, one.header)
    is_map = one.header.get("SOPClassUID") == uid.ParametricMapStorage and one.value("RealWorldValueSlope")
    scale = "RealWorldValue" if is_map else "Rescale"
    slope, intercept = float(one.value(f"{scale}Slope") or 1), float(one.value(f"{scale}Intercept") or 0)
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept
