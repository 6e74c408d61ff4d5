"""The outline that is not yet accepted: its segments, and the way back and forth through its steps."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import slicer
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.image.segmentation import Segment, Segmentation, default_color
from multispectral.image.volume import Volume
from MultispectralSlicer.scene.edits import edited
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.scans import drawnOn
from MultispectralSlicer.scene.segments import removeSegments, sceneSegments, segmentIds, writeSegments
from MultispectralSlicer.scene.store import SegmentChoice, Store

from ..outlining.outliner import Outline, Outliner
from ..outlining.patches import gridAround, labelsOn
from ..outlining.records import TAG, Record, keyOf, readRecord, recordOf, saveRecord, tagSegments
from .outputs import addOutlineNode, isOurs

_COLOR = (1.0, 0.9, 0.2)


class Draft:
    """One segment, or three for a tumour's parts. Each step's record names the step before it."""

    def __init__(self, store: Store, outliner: Outliner) -> None:
        self._store, self._outliner = store, outliner
        self._undone: list[str] = []
        self._discarded = ""

    @property
    def segment(self) -> SegmentChoice | None:
        """The first of `segments`."""
        return self._store.segment("Draft")

    @property
    def record(self) -> Record | None:
        return self._outliner.recordOf(self.segment)

    @property
    def segments(self) -> list[SegmentChoice]:
        first, record = self.segment, self.record
        if first is None or record is None:
            return [first] if first else []
        return list(filter(None, (SegmentChoice.existing(first.node, id) for id in record.segmentIds)))

    @property
    def renamed(self) -> bool:
        return self.segment is not None and not self.segment.name.startswith(_("Draft"))

    @property
    def edited(self) -> bool:
        draft, record = self.segment, self.record
        if draft is None or record is None:
            return draft is not None and edited(draft, self._store.value("DraftFingerprint"))
        return record.withEdits(draft.node).marks is not record.marks

    @property
    def painted(self) -> bool:
        """Whether it holds work of the brush or of strokes, however many marks ago."""
        return self.edited or bool(self.record and self.record.marks.painted)

    def write(self, outline: Outline, inputs: Callable[[Any], Any], isStep: bool) -> None:
        """Unless it `isStep`, it takes the place of the last step, as after a change of the settings.

        `inputs` gives the note of what it was made from, as seen from the segmentation that it went into.
        """
        assert outline.labels is not None
        node = self._output(outline.frame)
        previous = ""
        if self.segment is not None and self.segment.node is node:
            key = self._keepEdits()
            previous = key if isStep or self.record is None else self.record.previous
        ids = [segment.segmentId for segment in self.segments if segment.node is node][
            : len(outline.segments)
        ]
        while len(ids) < len(outline.segments):
            ids.append(node.GetSegmentation().GenerateUniqueSegmentID())
        with self._store.batch():
            self._put(outline.labels, node, ids, outline.frame)
            outline.record(node, ids, previous, madeFrom := inputs(node))
            self._store.setValue("DraftInputs", madeFrom)
        if isStep:
            self.forget()

    def accept(self, name: str = "") -> list[SegmentChoice]:
        segments = self.segments
        if not segments:
            raise InputError(_("There is no outline to accept. Click in a lesion first."))
        taken = {choice.name.split(":")[0] for choice, _text in sceneSegments()}
        numbered = _("Lesion {number}")
        number = next(n for n in count(1) if numbered.format(number=n) not in taken)
        with self._store.batch():
            self._store.setSegment("Draft", None)
            for segment in (choice.segment for choice in segments):
                if segment.GetName().startswith(_("Draft")):
                    segment.SetName(
                        (name or numbered.format(number=number)) + segment.GetName()[len(_("Draft")) :]
                    )
                elif name and len(segments) == 1:
                    segment.SetName(name)
                if segment.GetColor() == _COLOR:
                    segment.SetColor(default_color(number))
        self.forget()
        return segments

    def discard(self) -> None:
        """`undo` brings it back. One that the user has named is a lesion, and stays."""
        if self.renamed:
            self.accept()
        elif self.segment is not None:
            self._undone, self._discarded = [], self._keepEdits()
            self._restore("")

    @property
    def canUndo(self) -> bool:
        draft, record = self.segment, self.record
        if draft is None or record is None:
            return draft is None and self._stored(self._discarded) is not None
        return not record.previous or draft.node.GetAttribute(f"{TAG}.{record.previous}") is not None

    @property
    def canRedo(self) -> bool:
        return bool(self._undone) and self._store.node("Lesions") is not None

    def undo(self) -> None:
        """Edits by other tools count as a step."""
        if self.segment is None:
            key, self._discarded = self._discarded, ""
            self._restore(key)
        elif (key := self._keepEdits()) and self.record:
            self._restore(self.record.previous)
            self._undone.append(key)

    def redo(self) -> None:
        if self.edited:
            self._undone.clear()
            raise InputError(_("Redo would undo your edits of the outline."))
        self._restore(self._undone.pop())

    def forget(self) -> None:
        self._undone, self._discarded = [], ""

    def _keepEdits(self) -> str:
        """The key of a record of the draft as it is now."""
        draft = self.segment
        record = draft and recordOf(draft)
        if draft is None or record is None:
            return ""
        now = record.withEdits(draft.node)
        return (
            keyOf(draft)
            if now.marks is record.marks
            else saveRecord(draft.node, replace(now, previous=keyOf(draft)))
        )

    def _stored(self, key: str) -> Record | None:
        node = self.segment.node if self.segment else self._store.node("Lesions")
        return readRecord(node, key) if node and key else None

    def _restore(self, key: str) -> None:
        record = self._stored(key)
        with self._store.batch():
            if key and record is None:
                raise InputError(_("That step was taken on another grid, and cannot be brought back."))
            if record is None or record.written is None:
                self._remove(self.segments)
                self._store.setSegment("Draft", None)
                return
            node = self.segment.node if self.segment else self._store.node("Lesions")
            frame = Frame(drawnOn(node) or self._store.channels()[0].node)
            self._put(frame.fromNode(record.written, node, interpolate=False), node, record.segmentIds, frame)
            tagSegments(node, record.segmentIds, key)
            self._store.setValue("DraftInputs", record.inputs)

    def _put(
        self, labels: Volume, node: "slicer.vtkMRMLSegmentationNode", ids: list[str], frame: Frame
    ) -> None:
        old = self.segments
        looks = _looks(len(ids))
        if len(old) == len(ids):
            looks = [
                replace(look, name=was.name, color=was.segment.GetColor())
                for look, was in zip(looks, old, strict=True)
            ]
        grid = gridAround(frame.grid, [labels])
        self._remove([choice for choice in old if choice.node is not node])
        obsolete = [choice.segmentId for choice in old if choice.node is node and choice.segmentId not in ids]
        writeSegments(Segmentation([labelsOn(grid, labels)], grid, looks), node, ids, frame, obsolete)
        node.SetDisplayVisibility(True)
        if self._store.value("Show3D", False):
            node.CreateClosedSurfaceRepresentation()
        self._store.setNode("Lesions", node)
        self._store.setSegment("Draft", SegmentChoice(node, ids[0]))

    def _remove(self, segments: list[SegmentChoice]) -> None:
        if segments:
            removeSegments(segments[0].node, [choice.segmentId for choice in segments])

    def _output(self, frame: Frame) -> "slicer.vtkMRMLSegmentationNode":
        """Lesions of another volume need a node of their own, to move with that volume and keep its grid."""
        node = self._store.node("Lesions")
        if node is not None:
            empty = all((node, id) in self.segments for id in segmentIds(node))
            if empty or drawnOn(node) is frame.reference or not isOurs(node):
                return node
        return addOutlineNode(_("Lesions"))


def _looks(segments: int) -> list[Segment]:
    from multispectral.lesion.parts import COLORS, NAMES

    if segments == 1:
        return [Segment(1, _("Draft"), _COLOR)]
    return [Segment(label, f"{_('Draft')}: {name}", COLORS[label]) for label, name in NAMES.items()]
