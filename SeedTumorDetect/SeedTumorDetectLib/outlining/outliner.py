"""One step of outlining: a segment's marks, its edits and one more gesture give its next voxels."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import slicer
from slicer.i18n import tr as _

import multispectral
from multispectral.base.cache import Cache
from multispectral.base.errors import InputError
from multispectral.base.progress import Progress, part
from multispectral.image.grid import Grid
from multispectral.image.segmentation import Segment
from multispectral.image.volume import Volume
from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.changes import segmentState, volumeState
from MultispectralSlicer.scene.channelAlignment import canMove, checkChannels, moveChannels
from MultispectralSlicer.scene.frame import Frame, movedPoints, placement
from MultispectralSlicer.scene.inputs import PreparedInputs
from MultispectralSlicer.scene.scans import checkOnePatient
from MultispectralSlicer.scene.sequences import volumesOnView
from MultispectralSlicer.scene.store import Channel, SegmentChoice
from MultispectralSlicer.scene.tasks import Task

from .finding import NothingMarked, find, heldToPaint, standsOut
from .gestures import CLICK, Gesture
from .marks import Marks
from .patches import labelsOn
from .records import Recipe, Record, keyOf, presentLabels, recordOf, saveRecord

if TYPE_CHECKING:
    from multispectral.workflows.channels import Channels

T = TypeVar("T")


class Overtaken(InputError):
    """The segment or the volumes changed while the step ran, so it must be taken again."""

    def __init__(self, warnings: Sequence[str] = ()) -> None:
        super().__init__(_("The segment or the volumes changed meanwhile."))
        self.warnings = warnings


class Mark(NamedTuple):
    """A gesture in the own coordinates of the volume that it was made on, so that it moves with that."""

    gesture: Gesture
    volume: "slicer.vtkMRMLScalarVolumeNode | None" = None

    @classmethod
    def madeIn(cls, view: "slicer.vtkMRMLSliceNode", gesture: Gesture) -> "Mark":
        volume = next(iter(volumesOnView(view)), None)
        return cls(gesture.moved(partial(movedPoints, source=None, target=volume)), volume)

    @property
    def inWorld(self) -> Gesture:
        return self.gesture.moved(partial(movedPoints, source=self.volume, target=None))


@dataclass(frozen=True, eq=False)
class Outline:
    """In `frame`. `labels` is None if no lesion stands out, and `warnings` then says so."""

    labels: Volume | None
    segments: list[Segment]
    marks: Marks
    target: str
    frame: Frame
    warnings: list[str]
    maps: Mapping[str, Volume]
    roles: Sequence[str | None] = ()

    def record(
        self,
        node: "slicer.vtkMRMLSegmentationNode",
        ids: list[str],
        previous: str = "",
        inputs: object = None,
    ) -> None:
        """Call once it is written. What masking kept out of the segments is then not taken for an edit."""
        marks = self.marks.moved(
            partial(self.frame.pointsTo, node=node), partial(self.frame.toNode, node=node)
        )
        recipe = Recipe(ids, self.target, self.roles)
        saveRecord(node, Record(marks, presentLabels(node, ids), recipe, previous, inputs))


class Outliner:
    """It keeps the prepared volumes from one step to the next."""

    def __init__(self) -> None:
        self._detector = PreparedInputs(lambda inputs: multispectral.LesionDetector(inputs.images))
        self._records = Cache()
        self._aligned: list[Hashable] = []

    def task(
        self,
        channels: Sequence[Channel],
        settings: DetectSettings,
        segment: SegmentChoice | None,
        mark: Mark | None,
        write: Callable[[Outline], T],
        lattice: Grid | None = None,
    ) -> Task[T]:
        """Without a `mark`, the segment's marks are answered again. Volumes that lie off the first are moved.

        The labels lie on `lattice`, which is in the segmentation's coordinates, or else on the first volume.
        """
        inputs, detector = self._detector.get(channels)
        frame = inputs.frame
        record = None
        if segment is not None:
            checkOnePatient([frame.reference, segment.node])
            blank = Record(Marks(), None, Recipe([segment.segmentId], settings.target))
            record = (recordOf(segment) or blank).withEdits(segment.node)
        marks, present = _inFrame(record, segment, frame)
        grid = _latticeInFrame(lattice, segment, frame)
        gesture = mark.inWorld.moved(frame.fromWorld) if mark else None
        started = _state(channels, segment, record)

        # Once is enough: whatever is left, the core takes into account by itself.
        aligning = canMove(channels) and self._aligned != [volumeState(channel.node) for channel in channels]

        def finish(outcome: "Outline | Channels | None") -> T:
            if started != _state(channels, segment, record):
                raise Overtaken
            if outcome is None or isinstance(outcome, Outline):
                return write(_explained(outcome))
            warnings = moveChannels(channels, inputs, outcome)
            self._aligned = [volumeState(channel.node) for channel in channels]
            raise Overtaken(warnings)

        def compute(progress: Progress) -> "Outline | Channels | None":
            if aligning and (checked := checkChannels(inputs, settings, part(progress, 0, 0.1))).motions:
                return checked
            after = marks.after(gesture, grid) if gesture else marks
            outline = _outline(detector, settings, after, gesture, frame, grid, progress)
            onlyRemoving = gesture and not any(item.inside for item in after.gestures)
            if outline and outline.labels and present and onlyRemoving:
                # Removing from another tool's outline must not add to it.
                outline.labels.array[labelsOn(outline.labels.grid, present) == 0] = 0
            return outline

        return Task(compute, finish, [*inputs.nodes, segment and segment.node])

    def freshTask(
        self,
        channels: Sequence[Channel],
        settings: DetectSettings,
        marks: Callable[[Frame], Marks],
        write: Callable[[Outline], T],
    ) -> Task[T]:
        """For a script, which gives all of its marks at once."""
        inputs, detector = self._detector.get(channels)
        frame, given = inputs.frame, marks(inputs.frame)
        compute = partial(_outline, detector, settings, given, None, frame, frame.grid)
        return Task(compute, lambda outline: write(_explained(outline)), inputs.nodes)

    def recordOf(self, segment: SegmentChoice | None) -> Record | None:
        """For showing, which is frequent."""
        if segment is None:
            return None
        state = segment, keyOf(segment), segmentState(segment)
        return self._records.get("record", state, lambda: recordOf(segment))

    def gesturesInWorld(self, segment: SegmentChoice | None) -> list[Gesture]:
        record = self.recordOf(segment)
        if record is None or segment is None:
            return []
        toWorld = partial(movedPoints, source=segment.node, target=None)
        return [gesture.moved(toWorld) for gesture in record.marks.gestures]

    def forget(self) -> None:
        """Free the copies of the volumes."""
        self._detector.clear()
        self._records.clear()


def _outline(
    detector: "multispectral.LesionDetector",
    settings: DetectSettings,
    marks: Marks,
    newest: Gesture | None,
    frame: Frame,
    lattice: Grid,
    progress: Progress,
) -> Outline | None:
    """None if no mark says where a lesion is. It runs on a job's thread, which must not translate."""
    try:
        found = find(detector, settings, marks, frame.grid, progress)
    except NothingMarked:
        return None
    # A stray click must leave no voxel behind: a margin would grow a ball from it.
    stray = (
        newest
        and newest.kind == CLICK
        and newest.inside
        and not standsOut(found, newest.points[0], frame.grid)
    )
    if found.labels is None or stray:
        return Outline(None, [], marks, settings.target, frame, [], {})
    labels = heldToPaint(found, marks.painted, lattice)
    return Outline(
        labels, found.segments, marks, settings.target, frame, found.warnings, found.maps, found.roles
    )


def _explained(outline: Outline | None) -> Outline:
    if outline is None:
        raise InputError(_("Click in the lesion first, or drag a box around it."))
    advice = _("No lesion stands out here. If there is one, drag a box around it.")
    return outline if outline.labels else replace(outline, warnings=[advice])


def _inFrame(
    record: Record | None, segment: SegmentChoice | None, frame: Frame
) -> tuple[Marks, Volume | None]:
    if record is None or segment is None:
        return Marks(), None
    voxels = partial(frame.fromNode, node=segment.node, interpolate=False)
    marks = record.marks.moved(partial(frame.pointsFrom, node=segment.node), voxels)
    return marks, record.written and voxels(record.written)


def _latticeInFrame(lattice: Grid | None, segment: SegmentChoice | None, frame: Frame) -> Grid:
    if lattice is None or segment is None or placement(segment.node, frame.reference) is None:
        return frame.grid
    voxel = Volume(np.zeros((1, 1, 1), bool), lattice.subgrid(0, 1, (1, 1, 1)))
    return frame.fromNode(voxel, segment.node, interpolate=False).grid


def _state(channels: Sequence[Channel], segment: SegmentChoice | None, record: Record | None) -> object:
    members = (
        (SegmentChoice.existing(segment.node, id) for id in record.segmentIds) if segment and record else ()
    )
    states = [member and (segmentState(member), keyOf(member)) for member in members]
    return [volumeState(channel.node) for channel in channels], states
