"""States, which differ once a node has changed or moved, and a cache that uses them. Neither is saved."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import slicer

from .frame import nodeGrid
from .store import SegmentChoice

T = TypeVar("T")


class Cache:
    """One value for each key, made again when the state of what it came from differs."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Any, Any]] = {}

    def get(self, key: Hashable, state: Any, make: Callable[[], T]) -> T:
        if key not in self._entries or self._entries[key][0] != state:
            self._entries[key] = state, make()
        return self._entries[key][1]

    def clear(self) -> None:
        self._entries.clear()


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
