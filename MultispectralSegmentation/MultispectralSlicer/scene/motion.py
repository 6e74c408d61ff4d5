"""Moving volumes by a transform node of ours, on top of any transforms that the user already has."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

from .changes import transformsAbove
from .frame import Frame, parentOf
from .scans import drawnOn, identityOf, madeFrom
from .segments import liesOn
from .volumes import addNode

# Our transform nodes' attribute, which is the scene's version, and their reference to the volume that stayed.
_OURS, _ONTO = "SeedTumorDetect.Alignment", "SeedTumorDetect.Onto"
# How Slicer names the transform that centres a volume on loading, which says nothing of any other volume.
_CENTRING = " centering transform"


class Motion(NamedTuple):
    """`moved` lists the volumes and segmentations that went along."""

    transform: "slicer.vtkMRMLLinearTransformNode"
    moved: list["slicer.vtkMRMLTransformableNode"]
    warnings: list[str]


def move(
    matrix: np.ndarray,
    nodes: Sequence["slicer.vtkMRMLTransformableNode"],
    still: Sequence["slicer.vtkMRMLScalarVolumeNode"],
) -> Motion:
    """Apply a matrix in world coordinates, which aligns the `nodes` to the first of those that stay `still`.

    The user's own matrices stay. A second run onto the same volume corrects our transform in place.
    """
    nodes = [*nodes, *_followers(nodes, still)]
    transform = top = _ownChain(nodes[0], still)[-1]
    parent = top.GetParentTransformNode()
    corrected = top.GetAttribute(_OURS) and top.GetNodeReference(_ONTO) in (None, still[0])
    if not (corrected and all(top in transformsAbove(node) for node in nodes)):
        name = _("{moving} to {fixed}").format(moving=nodes[0].GetName(), fixed=still[0].GetName())
        transform = addNode("vtkMRMLLinearTransformNode", name)
        transform.SetAndObserveTransformNodeID(top.GetTransformNodeID())
    transform.SetAttribute(_OURS, "2")
    transform.SetNodeReferenceID(_ONTO, still[0].GetID())
    wanted = np.linalg.solve(_toWorld(parent), matrix @ _toWorld(transform))
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(wanted))
    warnings = []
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
    return Motion(transform, moved, warnings)


def placedByUser(
    moving: "slicer.vtkMRMLScalarVolumeNode", still: Sequence["slicer.vtkMRMLScalarVolumeNode"]
) -> bool:
    chain = pairwise(_ownChain(moving, still))
    return any(parentOf(below) == node and not node.GetAttribute(_OURS) for below, node in chain)


def needsAligning(scan: "slicer.vtkMRMLNode", fixed: "slicer.vtkMRMLScalarVolumeNode") -> bool:
    """Not if a transform, the scanner's frame of reference or a shared grid has put the two in one place."""
    seen: list[slicer.vtkMRMLNode] = []
    while scan not in (fixed, *seen) and scan.IsA("vtkMRMLScalarVolumeNode") and scan.GetImageData():
        seen.append(scan)
        top = _ownChain(scan, [fixed])[-1]
        if top.GetAttribute(_OURS) == "2":  # it lies wherever the volume lies that we aligned it to
            if (scan := top.GetNodeReference(_ONTO)) is None:
                return True
        elif (placings := [_placing(node) for node in (scan, fixed)])[0] is not placings[1]:
            return all(node is None or node.GetName().endswith(_CENTRING) for node in placings)
        elif all(frames := [identityOf(node).frame for node in (scan, fixed)]):
            return frames[0] != frames[1]
        else:
            return not Frame(scan).grid.canonical().same_as(Frame(fixed).grid.canonical())
    return scan in seen


def _placing(volume: "slicer.vtkMRMLScalarVolumeNode") -> "slicer.vtkMRMLTransformNode | None":
    """The transform above it, passing over the warp with which the DICOM module follows the scanner's slices.

    That one, as for a tilted gantry or uneven slices, has a displacement for each corner of each slice.
    """
    parent = parentOf(volume)
    warp = parent and parent.GetTransformToParentAs("vtkOrientedGridTransform", False, True)
    field = warp and warp.GetDisplacementGrid()
    corners = 2, 2, volume.GetImageData().GetDimensions()[2]
    return parentOf(parent) if field and field.GetDimensions() == corners else parent


def _ownChain(
    node: "slicer.vtkMRMLTransformableNode", still: Sequence["slicer.vtkMRMLScalarVolumeNode"]
) -> list["slicer.vtkMRMLTransformableNode"]:
    """The node, and the transforms above it that do not also carry a volume that stays still."""
    shared = [transform for volume in still for transform in transformsAbove(volume)]
    return [node, *(transform for transform in transformsAbove(node) if transform not in shared)]


def _followers(
    nodes: Sequence["slicer.vtkMRMLTransformableNode"], still: Sequence["slicer.vtkMRMLScalarVolumeNode"]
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
