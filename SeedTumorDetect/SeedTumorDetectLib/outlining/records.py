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
from .patches import labelsOn, laidOver

TAG = "SeedTumorDetect.Marks"
# More than Segment Editor can undo.
_SPARE_RECORDS = 30
# On another grid, a record must agree this well with its segments to be taken for theirs.
_LEAST_DICE = 0.7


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

    def moved(self, matrix: np.ndarray) -> "Record":
        def voxels(labels: Volume) -> Volume:
            return Volume(labels.array, Grid(labels.grid.shape, matrix @ labels.grid.ijk_to_ras))

        marks = self.marks.moved(lambda points: np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3], voxels)
        return replace(self, marks=marks, written=self.written and voxels(self.written))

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
    """Unlike the marks, it outlasts hardening a warp."""
    stored = _stored(segment.node, keyOf(segment))
    recipe = stored and Recipe(*stored["recipe"])
    return recipe if recipe and segment.segmentId in recipe.segmentIds else None


def readRecord(node: "slicer.vtkMRMLSegmentationNode", key: str) -> Record | None:
    """The marks go along when a linear transform is hardened. None if a warp has left them behind."""
    stored = _stored(node, key)
    if not stored:
        return None
    marks = Marks(tuple(Gesture(*item) for item in stored["gestures"]), _unpacked(stored["painted"]))
    written, recipe = _unpacked(stored["written"]), Recipe(*stored["recipe"])
    record = Record(marks, written, recipe, stored["previous"], stored["inputs"])
    if "grid" not in stored:  # early scenes of format 2, whose marks cannot follow a hardened transform
        return record if _dice(written, presentLabels(node, record.segmentIds)) > _LEAST_DICE else None
    before, now = stored["grid"] and Grid(*stored["grid"]), ownGrid(node)
    if not (before and now) or before.canonical().same_as(now.canonical()):
        return record
    # Hardening and the user's choice of another geometry both change the grid. The voxels tell which it was.
    present = presentLabels(node, record.segmentIds)
    candidates = [record.moved(matrix) for matrix in _possibleMotions(before, now)]
    best = max(candidates, key=lambda candidate: _dice(candidate.written, present))
    return best if _dice(best.written, present) > _LEAST_DICE else None


def saveRecord(node: "slicer.vtkMRMLSegmentationNode", record: Record) -> str:
    """Make it its segments' present record, and return its key."""
    keys = sorted(name.removeprefix(f"{TAG}.") for name in node.GetAttributeNames() if name.startswith(TAG))
    # By the clock, so that a tag from another scene's file finds nothing here.
    key = f"{max([time.time_ns(), *(int(key, 16) + 1 for key in keys)]):x}"
    stored = {
        "grid": (grid := ownGrid(node)) and (grid.shape, grid.ijk_to_ras.tolist()),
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


def _possibleMotions(before: Grid, now: Grid) -> list[np.ndarray]:
    """None at all, or the grid's own. Slicer may have reversed its slices on loading."""
    grids = [now, now.crop(np.s_[::-1, :, :])] if now.shape == before.shape else []
    return [np.eye(4), *(grid.ijk_to_ras @ np.linalg.inv(before.ijk_to_ras) for grid in grids)]


def _dice(first: Volume | None, second: Volume | None) -> float:
    if first is None or second is None:
        return 0.0
    shared = np.count_nonzero(labelsOn(second.grid, first)[second.array > 0]) * second.grid.voxel_ml
    return 2 * shared / sum(np.count_nonzero(one.array) * one.grid.voxel_ml for one in (first, second))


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
