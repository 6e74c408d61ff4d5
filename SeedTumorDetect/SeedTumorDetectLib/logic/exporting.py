"""Segments as an RT Structure Set or a DICOM Segmentation of the series that the planning image came from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _

from multispectral import radiotherapy
from multispectral.base.errors import InputError
from multispectral.base.progress import Progress
from multispectral.image.identity import UNKNOWN, Identity
from MultispectralSlicer.scene.frame import Frame, nodeGrid
from MultispectralSlicer.scene.scans import checkOnePatient, databaseFiles, identityOf
from MultispectralSlicer.scene.segments import readSegment
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import readVolume

if TYPE_CHECKING:
    from multispectral.image.structures import Structure
    from multispectral.io.dicom.export import Export


def exportTask(
    planning: "slicer.vtkMRMLScalarVolumeNode",
    segments: Sequence[SegmentChoice],
    path: "str | os.PathLike[str]",
    series: "str | os.PathLike[str] | None",
    format: str,
    into: "str | os.PathLike[str] | None" = None,
    anywhere: bool = False,
) -> "Task[Export]":
    """`series` is a folder; without it the DICOM database supplies the files."""
    if format not in ("rtstruct", "seg"):
        raise InputError(_("The format must be rtstruct or seg, not {format}.").format(format=format))
    if into and format == "seg":
        raise InputError(_("Only an RT Structure Set can be added to an existing one."))
    checkOnePatient([planning, *(segment.node for segment in segments)])
    source = series or databaseFiles(planning)
    if not source:
        problem = _("{name} is not in the DICOM database. Choose the folder that holds its series.")
        raise InputError(problem.format(name=planning.GetName()))
    frame = Frame(planning)
    # The series knows nothing of a transform above the volume, so all goes into the volume's own space.
    image = replace(readVolume(planning, frame), grid=nodeGrid(planning), identity=UNKNOWN)
    structures = [_structure(segment, frame) for segment in segments]

    def compute(progress: Progress) -> "Export":
        write = (
            radiotherapy.write_dicom_seg
            if format == "seg"
            else partial(radiotherapy.write_rtstruct, into=into or None)
        )
        return write(structures, source, path, planning=image, anywhere=anywhere, progress=progress)

    return Task(compute, lambda export: export, [planning, *(segment.node for segment in segments)])


def _structure(choice: SegmentChoice, frame: Frame) -> "Structure":
    """The series must hold the planning image's voxels, which says more of its patient than a label does."""
    mask = readSegment(*choice, frame)
    own = identityOf(choice.node).frame
    identity = Identity(frame=own if own == identityOf(frame.reference).frame else "")
    placed = replace(frame.toNode(mask, frame.reference), source=mask.source, identity=identity)
    return radiotherapy.Structure(mask.name, placed, choice.segment.GetColor())
