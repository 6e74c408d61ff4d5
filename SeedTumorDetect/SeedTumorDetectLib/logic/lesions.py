"""From clicks to a draft segment, and from the draft to a lesion that is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import slicer
from slicer.i18n import tr as _

import multispectral
from multispectral.base.cache import Cache
from multispectral.base.errors import InputError
from multispectral.image.segmentation import Segment, default_color
from multispectral.image.volume import Volume
from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.changes import segmentState
from MultispectralSlicer.scene.edits import edited, fingerprint
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.inputs import PreparedInputs
from MultispectralSlicer.scene.segments import (
    croppedMask,
    drawnOn,
    removeSegments,
    sceneSegments,
    segmentIds,
    writeSegment,
)
from MultispectralSlicer.scene.store import Channel, SegmentChoice, Store
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import addNode, readVolume, writeVolume

if TYPE_CHECKING:
    from multispectral.workflows.detect import Detection

_DRAFT_COLOR = (1.0, 0.9, 0.2)
_FILL_OPACITY = 0.1
_OURS = "SeedTumorDetect.Lesions"


class Lesion(NamedTuple):
    """`segment` is None if no lesion stands out at the clicks; `warnings` then says so."""

    segment: SegmentChoice | None
    volumeMl: float
    diameterMm: float
    warnings: list[str]


class Lesions:
    """At most one segment is a draft, which each new outline replaces unless the user has edited it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._detector = PreparedInputs(lambda inputs: multispectral.LesionDetector(inputs.images))
        self._figures = Cache()

    def draft(self) -> Lesion | None:
        """Its figures follow edits by hand."""
        segment = self._store.segment("Draft")
        if segment is None:
            return None
        lesion = Lesion(segment, *self._store.value("DraftFigures"))
        state = segmentState(segment), lesion
        return self._figures.get(
            "draft", state, lambda: _measured(lesion) if self._painted(segment) else lesion
        )

    def outlineTask(
        self,
        channels: Sequence[Channel],
        settings: DetectSettings,
        marks: "slicer.vtkMRMLLabelMapVolumeNode | None" = None,
    ) -> Task[Lesion]:
        """The points of `settings` are in world coordinates."""
        inputs, detector = self._detector.get(channels)
        frame = inputs.frame
        seeds, exclusions, box = (
            frame.fromWorld(points).tolist() for points in (settings.seeds, settings.exclusions, settings.box)
        )
        settings = replace(settings, seeds=seeds, exclusions=exclusions, box=box)
        painted = None if marks is None else readVolume(marks, frame)
        return Task(
            lambda progress: detector.detect(settings, progress, marks=painted),
            lambda detection: self._show(detection, frame),
            inputs.nodes,
        )

    def accept(self, name: str = "") -> SegmentChoice:
        draft = self._store.segment("Draft")
        if draft is None:
            raise InputError(_("There is no outline to accept. Click in a lesion first."))
        self._keep(draft, name)
        return draft

    def discard(self) -> None:
        """An outline that was edited by hand is kept all the same."""
        draft = self._store.segment("Draft")
        if draft is not None and self._edited(draft):
            self._keep(draft, "")
        elif draft is not None:
            removeSegments(draft.node, [draft.segmentId])
        self._store.setSegment("Draft", None)

    def forget(self) -> None:
        """Free the copies of the volumes."""
        self._detector.clear()
        self._figures.clear()

    def _edited(self, draft: SegmentChoice) -> bool:
        return draft.name != _("Draft") or self._painted(draft)

    def _painted(self, draft: SegmentChoice) -> bool:
        return edited(draft, self._store.value("DraftFingerprint"))

    def _show(self, detection: "Detection", frame: Frame) -> Lesion:
        figures = (float(detection.volume_ml), float(detection.diameter_mm), detection.warnings)
        if not detection.found:
            self.discard()
            return Lesion(None, 0.0, 0.0, detection.warnings)
        node = self._output(frame)
        draft = old = self._store.segment("Draft")
        if draft is None or draft.node is not node or self._edited(draft):
            draft = SegmentChoice(node, node.GetSegmentation().GenerateUniqueSegmentID())
        with self._store.batch():
            writeSegment(detection.mask, Segment(1, _("Draft"), _DRAFT_COLOR), *draft, frame)
            if draft != old:
                self.discard()
            self._store.setNode("Lesions", node)
            self._store.setValue("DraftFigures", figures)
            self._store.setValue("DraftFingerprint", fingerprint(draft))
            self._store.setSegment("Draft", draft)
        if self._store.value("WriteMaps", False):
            self._writeMaps(detection.maps, frame)
        if len(detection.segmentation.segments) > 1:
            self._writeMaps({"parts": detection.segmentation.labels}, frame)
        return Lesion(draft, *figures)

    def _output(self, frame: Frame) -> "slicer.vtkMRMLSegmentationNode":
        """Lesions of another scan need a node of their own, to move with that scan and keep its grid."""
        node = self._store.node("Lesions")
        if node is not None:
            draft = self._store.segment("Draft")
            replaced = draft if draft and not self._edited(draft) else None
            empty = all((node, id) == replaced for id in segmentIds(node))
            if empty or drawnOn(node) is frame.reference or not node.GetAttribute(_OURS):
                return node
        node = addOutlineNode(_("Lesions"))
        node.SetAttribute(_OURS, "1")
        return node

    def _keep(self, draft: SegmentChoice, name: str) -> None:
        taken = {choice.name for choice, _text in sceneSegments()}
        numbered = _("Lesion {number}")
        number = next(n for n in count(1) if numbered.format(number=n) not in taken)
        segment = draft.segment
        self._store.setSegment("Draft", None)
        if name or segment.GetName() == _("Draft"):
            segment.SetName(name or numbered.format(number=number))
        if segment.GetColor() == _DRAFT_COLOR:
            segment.SetColor(default_color(number))

    def _writeMaps(self, maps: Mapping[str, Volume], frame: Frame) -> None:
        for key, volume in maps.items():
            node = self._store.node(f"Map.{key}") or addNode("vtkMRMLLabelMapVolumeNode", f"Lesion {key}")
            writeVolume(volume, node, frame)
            self._store.setNode(f"Map.{key}", node)


def _measured(lesion: Lesion) -> Lesion:
    from multispectral.measures.diameters import longest_diameter

    mask = lesion.segment and croppedMask(*lesion.segment)
    if mask is None:
        return lesion._replace(volumeMl=0.0, diameterMm=0.0)
    volumeMl = float(mask.array.sum() * mask.grid.voxel_ml)
    return lesion._replace(volumeMl=volumeMl, diameterMm=longest_diameter(mask.array, mask.grid))


def addOutlineNode(name: str) -> "slicer.vtkMRMLSegmentationNode":
    """A segmentation that is drawn as outlines, so that the image can be judged through it."""
    node = addNode("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(_FILL_OPACITY)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    return node
