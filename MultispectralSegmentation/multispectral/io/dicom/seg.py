"""A binary DICOM Segmentation of the original series, written by highdicom."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np
from pydicom import config
from pydicom.uid import generate_uid

from ... import __version__
from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...image.segmentation import Segmentation
from ...image.structures import TARGET_CATEGORY, TARGET_KINDS, Code, Structure, target_kind
from ...image.volume import Volume
from ..atomic import whole_file
from ..paths import PathLike
from .export import MANUFACTURER, Export, Placed, SeriesSource, patient_and_study, prepare

if TYPE_CHECKING:
    from highdicom.seg import SegmentDescription

_TISSUE = Code("85756007", "SCT", "Tissue")
_ALGORITHM_FAMILY = Code("123104", "DCM", "Morphological Operations")


def write_dicom_seg(
    structures: Sequence[Structure] | Segmentation,
    series: SeriesSource,
    path: PathLike,
    *,
    planning: Volume | None = None,
    progress: Progress = silent,
) -> Export:
    """As `write_rtstruct`, but the voxels are stored instead of contours. Structures may overlap."""
    import highdicom

    progress(0, "Reading the series")
    images, placed, export = prepare(structures, series, path, planning)
    shared = patient_and_study(images, [structure.name for structure in placed])
    slices, first = list(images.slices), 0
    if "PerFrameFunctionalGroupsSequence" not in images.headers[0]:
        first = min(structure.box[0].start for structure in placed)
        slices = slices[first : max(structure.box[0].stop for structure in placed)]
    voxels = np.zeros((len(slices), *images.grid.shape[1:], len(placed)), np.uint8)
    for number, (_, _, (planes, rows, columns), mask) in enumerate(placed):
        voxels[planes.start - first : planes.stop - first, rows, columns, number] = mask.array
    if any(plane.frame for plane in slices):  # highdicom wants the file's order
        voxels = voxels[np.argsort([plane.frame for plane in slices])]
    headers = [deepcopy(plane.header) for plane in slices if plane.frame == 0]
    progress(0.5, "Encoding the segments")
    try:
        # Real series hold overlong values and one-word names, which are not ours to correct.
        with config.disable_value_validation(), warnings.catch_warnings(action="ignore"):
            for header in headers:
                header.update(shared)
                header.SliceThickness = header.get("SliceThickness") or f"{images.grid.spacing[0]:.6g}"
            dataset = highdicom.seg.Segmentation(
                source_images=headers,
                pixel_array=voxels,
                segmentation_type="BINARY",
                segment_descriptions=[_description(*numbered) for numbered in enumerate(placed, 1)],
                series_instance_uid=generate_uid(None),
                series_number=1,
                sop_instance_uid=generate_uid(None),
                instance_number=1,
                manufacturer=MANUFACTURER,
                manufacturer_model_name="multispectral",
                software_versions=__version__,
                device_serial_number="0",
                series_description="Structures, for research",
                content_label="STRUCTURES",
            )
    except (AttributeError, ValueError) as error:
        raise InputError(
            f"{slices[0].path.parent}: no DICOM SEG can refer to this series: {error}"
        ) from error
    dataset.SpecificCharacterSet = "ISO_IR 192"  # the highdicom in Slicer 5.12 has no argument for it
    progress(1, "Writing")
    with whole_file(path) as draft:
        dataset.save_as(draft)
    return export


def _description(number: int, structure: Placed) -> SegmentDescription:
    import highdicom
    from highdicom.sr import CodedConcept

    kind = target_kind(structure.name)
    category, code = (TARGET_CATEGORY, TARGET_KINDS[kind].code) if kind else (_TISSUE, _TISSUE)
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=structure.name,
        segmented_property_category=CodedConcept(*category),
        segmented_property_type=CodedConcept(*code),
        algorithm_type="SEMIAUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            MANUFACTURER, CodedConcept(*_ALGORITHM_FAMILY), __version__
        ),
        display_color=highdicom.color.CIELabColor.from_rgb(*(round(255 * float(v)) for v in structure.color)),
    )
