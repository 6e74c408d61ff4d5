"""A segment's marks, kept in the scene in its segmentation's own coordinates.

The segment has a tag with a record's key, so Segment Editor's Undo and Redo bring back the marks with the
voxels. The records are attributes of the node, as users see tags and send them on in files.
"""

import base64
import json
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk

from multispectral.image.grid import Grid
from multispectral.image.volume import Volume
from MultispectralSlicer.scene.segments import croppedMask, ownGrid, segmentIds
from MultispectralSlicer.scene.store import SegmentChoice

from .gestures import Gesture
from .marks import Marks
from .patches import laidOver

TAG = "SeedTumorDetect.Marks"
# More than Segment Editor can undo.
_SPARE_RECORDS = 30


class Recipe(NamedTuple):
    """What was outlined into which segments, and on which kinds of image."""

    segmentIds: list[str]
    target: str
    roles: Sequence[str | None] = ()


@dataclass(frozen=True, eq=False)
class Record:
    """The `marks` gave the labels that were `written`, in which n is the nth of `segmentIds`.

    `previous` is the key of the step before, and `inputs` is the panel's note of what it was made from.
    """

    marks: Marks
    written: Volume | None
    recipe: Recipe
    previous: str = ""
    inputs: Any = None

    @property
    def segmentIds(self) -> list[str]:
        return self.recipe.segmentIds

    def withEdits(self, node: "slicer.vtkMRMLSegmentationNode") -> "Record":
        """As the segments are now: what other tools changed in them has become marks."""
        present = presentLabels(node, self.segmentIds)
        marks = self.marks.afterEdits(self.written, present, parts=len(self.segmentIds) > 1)
        return replace(self, marks=marks, written=present)


def presentLabels(node: "slicer.vtkMRMLSegmentationNode", ids: list[str]) -> Volume | None:
    labels = None
    for label, id in enumerate(ids, 1):
        if mask := SegmentChoice.existing(node, id) and croppedMask(node, id):
            labels = laidOver(labels, replace(mask, array=mask.array * np.uint8(label)), mask.grid)
    return labels


def keyOf(segment: SegmentChoice) -> str:
    key = vtk.reference("")
    segment.segment.GetTag(TAG, key)
    return str(key)


def recordOf(segment: SegmentChoice) -> Record | None:
    record = readRecord(segment.node, keyOf(segment))
    return record if record and segment.segmentId in record.segmentIds else None


def recipeOf(segment: SegmentChoice) -> Recipe | None:
    """Unlike the marks, it outlasts hardening."""
    stored = _stored(segment.node, keyOf(segment))
    recipe = stored and Recipe(*stored["recipe"])
    return recipe if recipe and segment.segmentId in recipe.segmentIds else None


def readRecord(node: "slicer.vtkMRMLSegmentationNode", key: str) -> Record | None:
    """None also if the segmentation's grid has moved, as by hardening, and left the marks behind."""
    stored = _stored(node, key)
    if not stored or not np.allclose(stored["bounds"], _bounds(node), rtol=0, atol=0.01):
        return None
    marks = Marks(tuple(Gesture(*item) for item in stored["gestures"]), _unpacked(stored["painted"]))
    written, recipe = _unpacked(stored["written"]), Recipe(*stored["recipe"])
    return Record(marks, written, recipe, stored["previous"], stored["inputs"])


def saveRecord(node: "slicer.vtkMRMLSegmentationNode", record: Record) -> str:
    """Make it its segments' present record, and return its key."""
    keys = sorted(name.removeprefix(f"{TAG}.") for name in node.GetAttributeNames() if name.startswith(TAG))
    # By the clock, so that a tag from another scene's file finds nothing here.
    key = f"{max([time.time_ns(), *(int(key, 16) + 1 for key in keys)]):x}"
    stored = {
        "bounds": _bounds(node),
        "gestures": record.marks.gestures,
        "painted": _packed(record.marks.painted),
        "written": _packed(record.written),
        "recipe": record.recipe,
        "previous": record.previous,
        "inputs": record.inputs,
    }
    inUse = {keyOf(SegmentChoice(node, id)) for id in segmentIds(node)}
    with slicer.util.NodeModify(node):
        for old in set(keys[:-_SPARE_RECORDS]) - inUse:
            node.RemoveAttribute(f"{TAG}.{old}")
        node.SetAttribute(f"{TAG}.{key}", json.dumps(stored, separators=(",", ":")))
        tagSegments(node, record.segmentIds, key)
    return key


def tagSegments(node: "slicer.vtkMRMLSegmentationNode", ids: list[str], key: str) -> None:
    for choice in filter(None, (SegmentChoice.existing(node, id) for id in ids)):
        choice.segment.SetTag(TAG, key)


def _stored(node: "slicer.vtkMRMLSegmentationNode", key: str) -> Any:
    return json.loads(node.GetAttribute(f"{TAG}.{key}") or "null")


def _bounds(node: "slicer.vtkMRMLSegmentationNode") -> list[list[float]]:
    """In no order of the corners, since Slicer may flip an axis on loading."""
    grid = ownGrid(node)
    return np.sort(np.zeros((8, 3)) if grid is None else grid.corners(), axis=0).round(4).tolist()


def _packed(labels: Volume | None) -> Any:
    if labels is None:
        return None
    voxels = base64.b64encode(zlib.compress(labels.array.astype(np.uint8).tobytes())).decode()
    return labels.grid.shape, labels.grid.ijk_to_ras.tolist(), voxels


def _unpacked(stored: Any) -> Volume | None:
    if stored is None:
        return None
    shape, matrix, voxels = stored
    array = np.frombuffer(zlib.decompress(base64.b64decode(voxels)), np.uint8)
    return Volume(array.reshape(shape), Grid(shape, matrix))
