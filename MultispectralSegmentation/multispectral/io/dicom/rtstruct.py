"""An RT Structure Set that refers to the original series, its frame of reference and its slices.

It is UNAPPROVED. Contours follow voxel edges in each slice's own plane, so they enclose exactly the mask's
area. Holes are written as keyholes, because readers disagree about nested contours.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache

import numpy as np
from pydicom import Dataset
from pydicom.uid import RTStructureSetStorage

from ...base.checkpoints import cancellable
from ...base.progress import Progress, nth_part, silent
from ...image.segmentation import Segmentation
from ...image.structures import Structure, target_kind
from ...image.volume import Volume
from ..paths import PathLike
from .attributes import item
from .contours import trace
from .encoding import encoded, sequence_item, text_element
from .existing import ExistingSet
from .export import Export, Placed, SeriesSource, new_object, patient_and_study, prepare, reference_to, save
from .series import Series
from .slices import Slice

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, which structure sets customarily cite
# A ten-thousandth of a millimetre keeps oblique contours flat, and decimal strings within their 16 bytes.
_DECIMALS = 4


@cancellable
def write_rtstruct(
    structures: Sequence[Structure] | Segmentation,
    series: SeriesSource,
    path: PathLike,
    *,
    planning: Volume | None = None,
    same_patient: bool = False,
    anywhere: bool = False,
    into: PathLike | None = None,
    progress: Progress = silent,
) -> Export:
    """Write masks, from any grids, as contours on the slices of `series`: a folder or a list of files.

    Give the image that the masks were drawn on as `planning` to have any other series refused. With `into`,
    the file is a copy of that structure set, with the masks added. `same_patient` vouches for masks that are
    labelled as of another patient or frame of reference, and `anywhere` for those mostly outside the body.
    """
    progress(0, "Reading the series")
    old = ExistingSet.read(into, path) if into else None
    images, placed, export = prepare(structures, series, path, planning, same_patient, anywhere)
    names = [structure.name for structure in placed]
    dataset, first = old.opened_for(names, images, same_patient) if old else (_empty_set(images, names), 1)
    dataset.update(_new_version())
    on_plane = cache(_on_plane)
    for number, structure in enumerate(placed, first):
        report = nth_part(progress, number - first, len(placed))
        dataset.StructureSetROISequence.append(
            item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=images.headers[0].FrameOfReferenceUID,
                ROIName=structure.name,
                ROIGenerationAlgorithm="SEMIAUTOMATIC",
            )
        )
        contours = item(ReferencedROINumber=number, ROIDisplayColor=structure.rgb)
        # No VR is written, so the bytes will be read as the sequence that they are.
        contours.add_new("ContourSequence", "OB", b"".join(_contours(structure, images, on_plane, report)))
        dataset.ROIContourSequence.append(contours)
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


def _empty_set(series: Series, names: Sequence[str]) -> Dataset:
    dataset = patient_and_study(series, in_utf8=not all(map(str.isascii, names)))
    dataset.update(
        item(
            OperatorsName="",
            StructureSetLabel="Structures",
            ReferencedFrameOfReferenceSequence=[_referenced_frame(series)],
            StructureSetROISequence=[],
            ROIContourSequence=[],
            RTROIObservationsSequence=[],
        )
    )
    return dataset


def _new_version() -> Dataset:
    now = datetime.now()
    dataset = new_object(RTStructureSetStorage, "RTSTRUCT")
    dataset.update(
        item(StructureSetDate=f"{now:%Y%m%d}", StructureSetTime=f"{now:%H%M%S}", ApprovalStatus="UNAPPROVED")
    )
    return dataset


def _referenced_frame(series: Series) -> Dataset:
    first = series.headers[0]
    images = item(
        SeriesInstanceUID=first.SeriesInstanceUID,
        ContourImageSequence=[reference_to(plane) for plane in series.slices],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    return item(FrameOfReferenceUID=first.FrameOfReferenceUID, RTReferencedStudySequence=[study])


def _contours(
    structure: Placed, series: Series, on_plane: Callable[[Slice], bytes], progress: Progress
) -> Iterator[bytes]:
    """The items of a ContourSequence. An object for each number would take forty times the memory."""
    (planes, rows, columns), voxels = structure.patch
    for number, (plane, inside) in enumerate(zip(series.slices[planes], voxels, strict=True)):
        progress(number / len(voxels), f"Tracing {structure.name}")
        # From the slice's own position, so that a contour lies exactly in its plane.
        steps = (plane.axes * plane.spacing[:, None])[::-1]
        for polygon in trace(inside):
            points = plane.position + (polygon + np.array([rows.start, columns.start])) @ steps
            yield sequence_item(
                on_plane(plane),
                text_element("NumberOfContourPoints", str(len(points))),
                text_element("ContourData", "\\".join(map(repr, points.round(_DECIMALS).ravel().tolist()))),
            )


def _on_plane(plane: Slice) -> bytes:
    shared = item(ContourImageSequence=[reference_to(plane)], ContourGeometricType="CLOSED_PLANAR")
    return encoded(shared, implicit=True)


def _interpreted_type(name: str) -> str:
    return target_kind(name) or ("EXTERNAL" if name.casefold() in ("body", "external") else "")
