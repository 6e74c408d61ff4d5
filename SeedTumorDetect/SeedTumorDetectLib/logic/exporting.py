"""Segments as an RT Structure Set or a DICOM Segmentation of the series that the planning image came from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _

from multispectral import radiotherapy
from multispectral.base.errors import InputError
from MultispectralSlicer.scene.frame import Frame, nodeGrid
from MultispectralSlicer.scene.segments import readSegment
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import readVolume

if TYPE_CHECKING:
    from multispectral.image.structures import Structure
    from multispectral.io.dicom.export import Export


def databaseFiles(planning: "slicer.vtkMRMLScalarVolumeNode") -> list[str]:
    """The files that Slicer's DICOM module loaded the volume from; none unless the database has them all."""
    uids = (planning.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    files = [database.fileForInstance(uid) for uid in dict.fromkeys(uids)] if database else []
    return files if all(files) else []


def exportTask(
    planning: "slicer.vtkMRMLScalarVolumeNode",
    segments: Sequence[SegmentChoice],
    path: "str | os.PathLike[str]",
    series: "str | os.PathLike[str] | None",
    format: str,
) -> "Task[Export]":
    """`series` is a folder; without it the DICOM database supplies the files."""
    if format not in ("rtstruct", "seg"):
        raise InputError(_("The format must be rtstruct or seg, not {format}.").format(format=format))
    source = series or databaseFiles(planning)
    if not source:
        problem = _("{name} is not in the DICOM database. Choose the folder that holds its series.")
        raise InputError(problem.format(name=planning.GetName()))
    frame = Frame(planning)
    # The series knows nothing of a transform above the volume, so all goes into the volume's own space.
    image = replace(readVolume(planning, frame), grid=nodeGrid(planning))
    structures = [_structure(segment, frame) for segment in segments]
    write = radiotherapy.write_dicom_seg if format == "seg" else radiotherapy.write_rtstruct
    return Task(
        lambda progress: write(structures, source, path, planning=image, progress=progress),
        lambda export: export,
        [planning, *(segment.node for segment in segments)],
    )


def _structure(choice: SegmentChoice, frame: Frame) -> "Structure":
    mask = readSegment(*choice, frame)
    color = choice.segment.GetColor()
    return radiotherapy.Structure(
        mask.name, replace(frame.toNode(mask, frame.reference), source=mask.source), color
    )
