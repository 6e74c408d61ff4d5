"""States for a `Cache`, which differ once a node has changed or moved. They are not saved."""

from collections.abc import Hashable

import slicer

from .frame import nodeGrid
from .store import SegmentChoice


def volumeState(node: "slicer.vtkMRMLScalarVolumeNode") -> Hashable:
    matrix = nodeGrid(node).ijk_to_ras.tobytes()
    return node.GetImageData().GetMTime(), matrix, transformState(node)


def segmentState(choice: SegmentChoice) -> Hashable:
    """It also differs when another segment of the same layer has changed."""
    source = choice.segment.GetRepresentation(choice.node.GetSegmentation().GetSourceRepresentationName())
    return source and source.GetMTime(), choice.segment.GetLabelValue(), transformState(choice.node)


def transformsAbove(node: "slicer.vtkMRMLTransformableNode") -> list["slicer.vtkMRMLTransformNode"]:
    """The node's parent first."""
    parent = node.GetParentTransformNode()
    return [parent, *transformsAbove(parent)] if parent else []


def transformState(node: "slicer.vtkMRMLTransformableNode") -> Hashable:
    above = [(parent.GetID(), parent.GetTransformToWorldMTime()) for parent in transformsAbove(node)]
    return node.GetID(), *above
