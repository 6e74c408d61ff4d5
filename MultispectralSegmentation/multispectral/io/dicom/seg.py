"""A binary DICOM Segmentation of the original series.

It is written frame by frame. highdicom's writer takes all segments as one array on the whole grid.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian, SegmentationStorage, generate_uid

from ... import __version__
from ...base.checkpoints import cancellable, checkpoint
from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...image.grid import is_sheared
from ...image.segmentation import Segmentation
from ...image.sparse import SparseLayers
from ...image.structures import TARGET_CATEGORY, TARGET_KINDS, Code, Structure, target_kind
from ...image.volume import Volume
from ..atomic import whole_file
from ..paths import PathLike
from .attributes import decimals, item
from .encoding import encoded, sequence_item, start_of_element
from .export import (
    MANUFACTURER,
    Export,
    Placed,
    SeriesSource,
    new_object,
    patient_and_study,
    prepare,
    reference_to,
)
from .series import Series
from .slices import Slice

_TISSUE = Code("85756007", "SCT", "Tissue")
_ALGORITHM_FAMILY = Code("123104", "DCM", "Morphological Operations")
_DERIVATION = Code("113076", "DCM", "Segmentation")
_SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
_MOST_BYTES = 2**32 - 2


@cancellable
def write_dicom_seg(
    structures: Sequence[Structure] | Segmentation,
    series: SeriesSource,
    path: PathLike,
    *,
    planning: Volume | None = None,
    same_patient: bool = False,
    anywhere: bool = False,
    progress: Progress = silent,
) -> Export:
    """As `write_rtstruct`, but the voxels are stored instead of contours. Structures may overlap."""
    progress(0, "Reading the series")
    images, placed, export = prepare(structures, series, path, planning, same_patient, anywhere)
    frames = [
        (number, plane)
        for number, structure in enumerate(placed, 1)
        for plane in (
            structure.patch.box[0].start + np.flatnonzero(structure.patch.inside.any(axis=(1, 2)))
        ).tolist()
    ]
    size = 2 * math.ceil(len(frames) * math.prod(images.grid.shape[1:]) / 16)
    if size > _MOST_BYTES:
        raise InputError(f"{path}: these structures need more than the 4 GB that one DICOM SEG can hold.")
    dataset, groups = _header(images, placed, frames), b"".join(_frame_groups(images, frames))
    with whole_file(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)
        with open(draft, "ab") as file:
            file.write(start_of_element("PerFrameFunctionalGroupsSequence", len(groups), b"SQ") + groups)
            file.write(start_of_element("PixelData", size, b"OB"))
            end = file.tell() + size
            file.writelines(_packed(placed, frames, images.grid.shape[1:], progress))
            file.write(bytes(end - file.tell()))
    if is_sheared(images.grid) or not images.is_even:
        cause = "was scanned with a tilted gantry" if images.is_even else "has unevenly spaced slices"
        export.warnings.append(
            f"The series {cause}, so Slicer (dcmqi) cannot load this SEG in its place. Use an RTSTRUCT there."
        )
    return export


def _packed(
    placed: Sequence[Placed], frames: Sequence[tuple[int, int]], shape: tuple[int, ...], progress: Progress
) -> Iterator[bytes]:
    """Eight frames at a time, since only those are sure to fill whole bytes."""
    for start in range(0, len(frames), 8):
        progress(start / len(frames), "Writing the segments")
        bits = np.zeros((len(frames[start : start + 8]), *shape), bool)
        for frame, (number, plane) in zip(bits, frames[start : start + 8], strict=True):
            box, inside = placed[number - 1].patch
            frame[box[1:]] = inside[plane - box[0].start]
        yield np.packbits(bits, bitorder="little").tobytes()


def _header(series: Series, placed: Sequence[Placed], frames: Sequence[tuple[int, int]]) -> Dataset:
    now, first = datetime.now(), series.headers[0]
    layers = SparseLayers.packed(series.grid.shape, dict(enumerate(structure.patch for structure in placed)))
    used = sorted({plane for _, plane in frames})
    images = {header.SOPInstanceUID: header.SOPClassUID for header in (series.slices[n].header for n in used)}
    instances = [
        item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=uid) for uid, kind in images.items()
    ]
    dataset = patient_and_study(series, in_utf8=True)
    dataset.update(new_object(SegmentationStorage, "SEG"))
    dataset.update(_dimensions())
    dataset.update(
        item(
            ManufacturerModelName="multispectral",
            DeviceSerialNumber="0",
            ContentDate=f"{now:%Y%m%d}",
            ContentTime=f"{now:%H%M%S}",
            ContentLabel="STRUCTURES",
            ContentDescription="",
            ContentCreatorName="",
            ImageType=["DERIVED", "PRIMARY"],
            LossyImageCompression="01" if first.get("LossyImageCompression") == "01" else "00",
            SegmentationType="BINARY",
            SegmentsOverlap="YES" if len(layers) > 1 else "NO",
            SegmentSequence=[_description(*numbered) for numbered in enumerate(placed, 1)],
            ReferencedSeriesSequence=[
                item(SeriesInstanceUID=first.SeriesInstanceUID, ReferencedInstanceSequence=instances)
            ],
            SharedFunctionalGroupsSequence=[_geometry(series)],
            NumberOfFrames=len(frames),
            Rows=series.grid.shape[1],
            Columns=series.grid.shape[2],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            PixelRepresentation=0,
        )
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset


def _dimensions() -> Dataset:
    uid = generate_uid(None)
    indices = [
        item(DimensionOrganizationUID=uid, DimensionIndexPointer=Tag(name), FunctionalGroupPointer=Tag(group))
        for name, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("ImagePositionPatient", "PlanePositionSequence"),
        )
    ]
    return item(
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=uid)], DimensionIndexSequence=indices
    )


def _geometry(series: Series) -> Dataset:
    """The spacing comes from the positions, because what a series states is often wrong."""
    first = series.slices[0]
    step = decimals([series.grid.voxel_ml * 1000 / first.spacing.prod()])
    measures = item(PixelSpacing=decimals(first.spacing[::-1]), SliceThickness=step)
    if series.is_even:
        measures.SpacingBetweenSlices = step
    orientation = item(ImageOrientationPatient=decimals(first.axes.ravel()))
    return item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def _frame_groups(series: Series, frames: Sequence[tuple[int, int]]) -> Iterator[bytes]:
    """The items of the PerFrameFunctionalGroupsSequence."""
    places, segments = cache(_place), cache(_segment)
    ranks = {plane: rank for rank, plane in enumerate(sorted({plane for _, plane in frames}), 1)}
    for number, plane in frames:
        checkpoint()
        source, position = places(series.slices[plane])
        content = _encoded(FrameContentSequence=[item(DimensionIndexValues=[number, ranks[plane]])])
        yield sequence_item(source, content, position, segments(number))


def _place(plane: Slice) -> tuple[bytes, bytes]:
    source = reference_to(plane)
    source.update(item(SpatialLocationsPreserved="YES", PurposeOfReferenceCodeSequence=_coded(_SOURCE_IMAGE)))
    derivation = item(SourceImageSequence=[source], DerivationCodeSequence=_coded(_DERIVATION))
    return (
        _encoded(DerivationImageSequence=[derivation]),
        _encoded(PlanePositionSequence=[item(ImagePositionPatient=decimals(plane.position))]),
    )


def _segment(number: int) -> bytes:
    return _encoded(SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)])


def _encoded(**attributes: list[Dataset]) -> bytes:
    return encoded(item(**attributes), implicit=False)


def _description(number: int, structure: Placed) -> Dataset:
    from highdicom.color import CIELabColor

    checkpoint()
    kind = target_kind(structure.name)
    category, code = (TARGET_CATEGORY, TARGET_KINDS[kind].code) if kind else (_TISSUE, _TISSUE)
    algorithm = item(
        AlgorithmFamilyCodeSequence=_coded(_ALGORITHM_FAMILY),
        AlgorithmName=MANUFACTURER,
        AlgorithmVersion=__version__,
    )
    return item(
        SegmentNumber=number,
        SegmentLabel=structure.name,
        SegmentedPropertyCategoryCodeSequence=_coded(category),
        SegmentedPropertyTypeCodeSequence=_coded(code),
        SegmentAlgorithmType="SEMIAUTOMATIC",
        SegmentAlgorithmName=MANUFACTURER,
        SegmentationAlgorithmIdentificationSequence=[algorithm],
        RecommendedDisplayCIELabValue=list(CIELabColor.from_rgb(*structure.rgb).value),
    )


def _coded(code: Code) -> list[Dataset]:
    return [item(CodeValue=code.value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)]
