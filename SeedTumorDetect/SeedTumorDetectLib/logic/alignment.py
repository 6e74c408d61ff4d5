"""Aligning one volume to another by a transform node, on top of any transforms that the user already has."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

import multispectral
from multispectral.base.errors import InputError
from MultispectralSlicer.scene.changes import transformsAbove, volumeState
from MultispectralSlicer.scene.frame import Frame, parentOf
from MultispectralSlicer.scene.scans import (
    checkOnePatient,
    drawnOn,
    identityOf,
    madeFrom,
    roleOf,
)
from MultispectralSlicer.scene.segments import liesOn
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import addNode, readVolume

if TYPE_CHECKING:
    from multispectral.alignment.registration import Registration

_OURS = "SeedTumorDetect.Alignment"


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
    still = [fixed, *filter(_isLinear, staying)]
    images = readVolume(moving, None, roleOf(moving)), readVolume(fixed, None, roleOf(fixed))
    own = _ownChain(moving, still)
    placedByUser = any(
        parentOf(below) == node and not node.GetAttribute(_OURS) for below, node in pairwise(own)
    )
    initial = np.eye(4) if placedByUser else None
    started = volumeState(moving), volumeState(fixed)

    def finish(registration: "Registration") -> Alignment:
        if started != (volumeState(moving), volumeState(fixed)):
            raise InputError(_("The volumes were moved or changed meanwhile. Align them again."))
        return _apply(registration, [moving, *others], still)

    return Task(
        lambda progress: multispectral.register(*images, initial=initial, progress=progress),
        finish,
        [moving, fixed, *others],
    )


def needsAligning(scan: "slicer.vtkMRMLNode", planning: "slicer.vtkMRMLScalarVolumeNode") -> bool:
    """Not if a transform, the scanner's frame of reference or a shared grid has put the two in one place."""
    if scan is planning or not scan.IsA("vtkMRMLScalarVolumeNode") or scan.GetImageData() is None:
        return False
    if parentOf(scan) is not parentOf(planning):
        return False
    frames = [identityOf(node).frame for node in (scan, planning)]
    if all(frames):
        return frames[0] != frames[1]
    return not Frame(scan).grid.canonical().same_as(Frame(planning).grid.canonical())


def _isLinear(node: "slicer.vtkMRMLTransformableNode") -> bool:
    return all(transform.IsLinear() for transform in transformsAbove(node))


def _ownChain(
    node: "slicer.vtkMRMLTransformableNode", still: Sequence["slicer.vtkMRMLScalarVolumeNode"]
) -> list["slicer.vtkMRMLTransformableNode"]:
    """The node, and the transforms above it that do not also carry a volume that stays still."""
    shared = [transform for volume in still for transform in transformsAbove(volume)]
    return [node, *(transform for transform in transformsAbove(node) if transform not in shared)]


def _apply(
    registration: "Registration",
    nodes: list["slicer.vtkMRMLTransformableNode"],
    still: Sequence["slicer.vtkMRMLScalarVolumeNode"],
) -> Alignment:
    """Our transform goes above the user's own, whose matrices stay. A second run corrects it in place."""
    nodes = [*nodes, *_followers(nodes, still)]
    top = _ownChain(nodes[0], still)[-1]
    parent = top.GetParentTransformNode()
    transform = top
    if not top.GetAttribute(_OURS):
        name = _("{moving} to {fixed}").format(moving=nodes[0].GetName(), fixed=still[0].GetName())
        transform = addNode("vtkMRMLLinearTransformNode", name)
        transform.SetAttribute(_OURS, "1")
        transform.SetAndObserveTransformNodeID(top.GetTransformNodeID())
    wanted = registration.matrix @ _toWorld(transform)
    transform.SetMatrixTransformToParent(
        slicer.util.vtkMatrixFromArray(np.linalg.solve(_toWorld(parent), wanted))
    )
    warnings = list(registration.warnings)
    for node in nodes:
        chain = _ownChain(node, still)
        if transform not in chain and chain[-1].GetParentTransformNode() is parent:
            chain[-1].SetAndObserveTransformNodeID(transform.GetID())
        elif transform not in chain:
            problem = _("{name} is under another transform and was not moved.")
            warnings.append(problem.format(name=node.GetName()))
    moved = [
        node
        for kind in ("vtkMRMLVolumeNode", "vtkMRMLSegmentationNode")
        for node in slicer.util.getNodesByClass(kind)
        if transform in transformsAbove(node)
    ]
    return Alignment(transform, moved, registration.rotation_degrees, registration.shift_mm, warnings)


def _followers(
    nodes: list["slicer.vtkMRMLTransformableNode"], still: Sequence["slicer.vtkMRMLScalarVolumeNode"]
) -> list["slicer.vtkMRMLTransformableNode"]:
    """The segmentations drawn on the nodes, and the labelmaps and maps that were made from them."""

    def follows(segmentation: "slicer.vtkMRMLSegmentationNode") -> bool:
        if drawnOn(segmentation) is not None:
            return drawnOn(segmentation) in nodes
        # One that was loaded from a file names no volume, but has its grid.
        onMoving, onStill = (any(liesOn(segmentation, node) for node in group) for group in (nodes, still))
        return onMoving and not onStill

    segmentations = filter(follows, slicer.util.getNodesByClass("vtkMRMLSegmentationNode"))
    volumes = (node for node in slicer.util.getNodesByClass("vtkMRMLVolumeNode") if madeFrom(node) in nodes)
    return [node for node in (*segmentations, *volumes) if node not in (*nodes, *still)]


def _toWorld(transform: "slicer.vtkMRMLTransformNode | None") -> np.ndarray:
    return np.eye(4) if transform is None else slicer.util.arrayFromTransformMatrix(transform, toWorld=True)
