"""Aligning one volume to another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

import multispectral
from multispectral.base.errors import InputError
from multispectral.base.progress import Progress
from MultispectralSlicer.scene.changes import transformsAbove, volumeState
from MultispectralSlicer.scene.frame import placement
from MultispectralSlicer.scene.motion import move, placedByUser
from MultispectralSlicer.scene.scans import checkOnePatient, roleOf
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import readVolume

if TYPE_CHECKING:
    from multispectral.alignment.registration import Registration


class Alignment(NamedTuple):
    """`moved` lists the volumes and segmentations that went along. The figures are this run's correction."""

    transform: "slicer.vtkMRMLLinearTransformNode"
    moved: list["slicer.vtkMRMLTransformableNode"]
    rotationDegrees: float
    shiftMm: float
    warnings: list[str]


def alignTask(
    moving: "slicer.vtkMRMLScalarVolumeNode",
    fixed: "slicer.vtkMRMLScalarVolumeNode",
    others: Sequence["slicer.vtkMRMLTransformableNode"] = (),
    staying: Sequence["slicer.vtkMRMLScalarVolumeNode"] = (),
) -> Task[Alignment]:
    """`others` move too, as does what was drawn on or made from any volume that moves.

    So does whatever shares a transform with `moving`, unless that transform also carries one of `staying`.
    """
    if moving is fixed:
        raise InputError(_("Choose two different volumes to align."))
    checkOnePatient([moving, fixed, *others])
    if any(node in transformsAbove(fixed) and not node.IsLinear() for node in transformsAbove(moving)):
        problem = _("{name} is under the same deformable transform as {other}. Harden it first.")
        raise InputError(problem.format(name=moving.GetName(), other=fixed.GetName()))
    still = [fixed, *(node for node in staying if placement(node, None) is not None)]
    images = readVolume(moving, None, roleOf(moving)), readVolume(fixed, None, roleOf(fixed))
    initial = np.eye(4) if placedByUser(moving, still) else None
    started = volumeState(moving), volumeState(fixed)

    advice = _("Nothing was moved. If they do belong together, align them by hand in Transforms.")

    def compute(progress: Progress) -> "Registration":
        from multispectral.alignment.registration import DoubtfulAlignment

        try:
            return multispectral.register(*images, initial=initial, progress=progress)
        except DoubtfulAlignment as doubt:
            raise InputError(f"{doubt.reason} {advice}") from None

    def finish(found: "Registration") -> Alignment:
        if started != (volumeState(moving), volumeState(fixed)):
            raise InputError(_("The volumes were moved or changed meanwhile. Align them again."))
        transform, moved, warnings = move(found.matrix, [moving, *others], still)
        return Alignment(transform, moved, found.rotation_degrees, found.shift_mm, found.warnings + warnings)

    return Task(compute, finish, [moving, fixed, *others])
