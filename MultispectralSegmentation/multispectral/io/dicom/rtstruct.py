"""An RT Structure Set that refers to the original series, its frame of reference and its slices."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydicom import Dataset
from pydicom.uid import RTStructureSetStorage, generate_uid

from ... import __version__
from ...base.progress import Progress, nth_part, silent
from ...image.segmentation import Segmentation
from ...image.structures import Structure, target_kind
from ...image.volume import Volume
from ..paths import PathLike
from .contours import trace
from .export import MANUFACTURER, Export, Placed, SeriesSource, item, patient_and_study, prepare, save
from .series import Series
from .slices import Slice

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, which structure sets customarily cite
# A ten-thousandth of a millimetre keeps oblique contours flat, and decimal strings within their 16 bytes.
_DECIMALS = 4


def write_rtstruct(
    structures: Sequence[Structure] | Segmentation,
    series: SeriesSource,
    path: PathLike,
    *,
    planning: Volume | None = None,
    progress: Progress = silent,
) -> Export:
    """Write masks, from any grids, as contours on the slices of `series`: a folder or a list of files.

    Give the image that the masks were drawn on as `planning` to have any other series refused.
    """
    progress(0, "Reading the series")
    images, placed, export = prepare(structures, series, path, planning)
    dataset = patient_and_study(images, [structure.name for structure in placed])
    dataset.update(_identity())
    frame = dataset.FrameOfReferenceUID
    dataset.ReferencedFrameOfReferenceSequence = [_referenced_frame(images)]
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [], []
    dataset.RTROIObservationsSequence = []
    for number, structure in enumerate(placed, 1):
        report = nth_part(progress, number - 1, len(placed))
        dataset.StructureSetROISequence.append(
            item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=frame,
                ROIName=structure.name,
                ROIGenerationAlgorithm="SEMIAUTOMATIC",
            )
        )
        dataset.ROIContourSequence.append(
            item(
                ReferencedROINumber=number,
                ROIDisplayColor=[round(255 * float(value)) for value in structure.color],
                ContourSequence=_contours(structure, images, report),
            )
        )
        dataset.RTROIObservationsSequence.append(
            item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType=_interpreted_type(structure.name),
                ROIInterpreter="",
            )
        )
    progress(1, "Writing")
    save(dataset, path)
    return export


def _identity() -> Dataset:
    now = datetime.now()
    return item(
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=generate_uid(None),
        SeriesInstanceUID=generate_uid(None),
        Modality="RTSTRUCT",
        SeriesNumber=1,
        InstanceNumber=1,
        SeriesDescription="Structures, for research",
        OperatorsName="",
        Manufacturer=MANUFACTURER,
        SoftwareVersions=__version__,
        StructureSetLabel="Structures",
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ApprovalStatus="UNAPPROVED",
    )


def _referenced_frame(series: Series) -> Dataset:
    first = series.headers[0]
    images = item(
        SeriesInstanceUID=first.SeriesInstanceUID,
        ContourImageSequence=[_reference(plane) for plane in series.slices],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    return item(FrameOfReferenceUID=first.FrameOfReferenceUID, RTReferencedStudySequence=[study])


def _reference(plane: Slice) -> Dataset:
    header = plane.header
    reference = item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)
    if "PerFrameFunctionalGroupsSequence" in header:
        reference.ReferencedFrameNumber = plane.frame + 1
    return reference


def _contours(structure: Placed, series: Series, progress: Progress) -> list[Dataset]:
    planes, rows, columns = structure.box
    contours = []
    for number, (plane, inside) in enumerate(zip(series.slices[planes], structure.mask.array, strict=True)):
        progress(number / len(structure.mask.array), f"Tracing {structure.name}")
        # From the slice's own position, so that a contour lies exactly in its plane.
        steps = (plane.axes * plane.spacing[:, None])[::-1]
        for polygon in trace(inside):
            points = plane.position + (polygon + np.array([rows.start, columns.start])) @ steps
            contours.append(
                item(
                    ContourImageSequence=[_reference(plane)],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=points.round(_DECIMALS).ravel().tolist(),
                )
            )
    return contours


def _interpreted_type(name: str) -> str:
    return target_kind(name) or ("EXTERNAL" if name.casefold() in ("body", "external") else "")
