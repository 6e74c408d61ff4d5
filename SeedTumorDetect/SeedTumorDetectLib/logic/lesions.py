"""From marks to the draft, and knowing when the draft is no longer what they give."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

from multispectral.base.cache import Cache
from multispectral.base.errors import InputError
from multispectral.image.placement import filled_part
from multispectral.image.resampling import resample_labels
from multispectral.image.segmentation import whole_numbers
from multispectral.image.volume import Volume
from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.changes import volumeState
from MultispectralSlicer.scene.frame import Frame, imageArray, movedPoints, nodeGrid
from MultispectralSlicer.scene.store import Channel, SegmentChoice, Store
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import addNode, readVolume, writeVolume

from ..outlining.gestures import BOX, CLICK, Gesture
from ..outlining.marks import OUTSIDE, Marks
from ..outlining.offers import applicable
from ..outlining.outliner import Mark, Outline, Outliner
from ..outlining.records import Recipe, Record, presentLabels, saveRecord
from ..outlining.sizes import Sizes
from .draft import Draft
from .signatures import nearlyEqual

_SAMPLED_VOXELS = 500_000


class Lesion(NamedTuple):
    """`segment` is None if no lesion stands out at the clicks; `warnings` then says so.

    `parts` has all of the draft's segments, which are three for the target "parts".
    """

    segment: SegmentChoice | None
    volumeMl: float
    diameterMm: float
    warnings: list[str]
    parts: Sequence[SegmentChoice] = ()


class Lesions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.outliner, self.sizes, self._samples = Outliner(), Sizes(), Cache()
        self.draft = Draft(store, self.outliner)

    @property
    def settings(self) -> DetectSettings:
        return applicable(self._store.settings(DetectSettings), self._store.channels())

    def stepTask(self, mark: Mark | None) -> Task[list[str]]:
        """With the stored volumes and settings. Without a mark, the draft's marks are answered again."""
        asked = self._stepInputs()

        def write(outline: Outline) -> list[str]:
            if outline.labels is not None:
                self._write(outline, self._withRoles(outline, asked), isStep=mark is not None)
            elif mark is None and not self.draft.painted:
                self.draft.discard()
            return outline.warnings

        return self.outliner.task(self._store.channels(), self.settings, self.draft.segment, mark, write)

    def outlineTask(
        self,
        channels: Sequence[Channel],
        settings: DetectSettings,
        strokes: "slicer.vtkMRMLLabelMapVolumeNode | None" = None,
    ) -> Task[Lesion]:
        """A new draft from the world points of `settings`. An edited one stays as a lesion."""

        def write(outline: Outline) -> Lesion:
            if self.draft.edited:
                self.draft.accept()
            self.draft.discard()
            if outline.labels is None:
                return Lesion(None, 0.0, 0.0, outline.warnings)
            self._write(outline, None, isStep=True)
            size = self.sizes.of(parts := self.draft.segments)
            return Lesion(parts[0], size.volume_ml, size.diameter_mm, outline.warnings, parts)

        return self.outliner.freshTask(channels, settings, partial(_scriptMarks, settings, strokes), write)

    def inputs(self) -> Any:
        """What the draft's marks would now be answered from, in a form that outlasts saving the scene."""
        draft = self.draft.segment
        return draft and self._placed(self._stepInputs(), draft.node)

    @property
    def outOfDate(self) -> bool:
        """A script's draft never is, as the panel's choices are not what it was made from."""
        madeFrom = self._store.value("DraftInputs")
        return bool(madeFrom and self.draft.record) and not nearlyEqual(madeFrom, self.inputs())

    def adoptClicks(self) -> list[Gesture]:
        """Scenes of version 1 keep the clicks in a point list. Returns those that have no outline yet."""
        node, draft = self._store.node("Clicks"), self.draft.segment
        if node is None:
            return []
        clicks = [
            Gesture.at(CLICK, node.GetNthControlPointLabel(n) != "-", node.GetNthControlPointPositionWorld(n))
            for n in range(node.GetNumberOfControlPoints())
            if node.GetNthControlPointPositionStatus(n) == node.PositionDefined
        ]
        slicer.mrmlScene.RemoveNode(node)
        if draft is None:
            return clicks
        present = presentLabels(draft.node, [draft.segmentId])
        # What the brush changed was not noted then, so all of an edited draft is kept.
        kept = Marks().afterEdits(None, present, parts=False) if self.draft.edited else Marks()
        own = tuple(click.moved(partial(movedPoints, source=None, target=draft.node)) for click in clicks)
        recipe = Recipe(
            [draft.segmentId], self.settings.target, [role for _node, role in self._store.channels()]
        )
        saveRecord(draft.node, Record(replace(kept, gestures=own), present, recipe, inputs=self.inputs()))
        self._store.setValue("DraftInputs", self.inputs())
        return []

    def forget(self) -> None:
        for holder in (self.outliner, self.draft):
            holder.forget()
        self.sizes.clear()
        self._samples.clear()

    def _withRoles(self, outline: Outline, asked: Any) -> Any:
        """Show in the rows what the core took unnamed images for, unless the user has changed something."""
        if asked != self._stepInputs():
            return asked
        channels = self._store.channels()
        found = [
            Channel(node, role or seen) for (node, role), seen in zip(channels, outline.roles, strict=True)
        ]
        # The kinds that turn up must not take away what was asked for, such as a PET threshold.
        if found != channels and applicable(self.settings, found) == self.settings:
            self._store.setChannels(found)
        return self._stepInputs()

    def _stepInputs(self) -> Any:
        settings = self.settings
        changed = [
            [name, value]
            for name in settings.options()
            if (value := getattr(settings, name)) != getattr(DetectSettings, name)
        ]
        channels = [
            [node.GetImageData() and self._sample(node), role] for node, role in self._store.channels()
        ]
        return [changed, channels, self._store.value("WriteMaps", False)]

    def _placed(self, asked: Any, lesions: "slicer.vtkMRMLSegmentationNode") -> Any:
        volumes = [node for node, _role in self._store.channels() if node.GetImageData()]
        return asked and [asked, [_seenFrom(lesions, node) for node in volumes]]

    def _sample(self, node: "slicer.vtkMRMLScalarVolumeNode") -> int:
        """A checksum of every few voxels."""

        def read() -> int:
            voxels, grid = imageArray(node.GetImageData()), nodeGrid(node)
            grey = Volume(voxels if voxels.ndim == 3 else voxels[..., 0], grid)
            step = math.ceil((grey.array.size / _SAMPLED_VOXELS) ** (1 / 3))
            return zlib.crc32(resample_labels(grey, grid.canonical())[::step, ::step, ::step].tobytes())

        return self._samples.get(node.GetID(), volumeState(node), read)

    def _write(self, outline: Outline, asked: Any, isStep: bool) -> None:
        self.draft.write(outline, partial(self._placed, asked), isStep)
        if self._store.value("WriteMaps", False):
            self._writeMaps(outline.maps, outline.frame)

    def _writeMaps(self, maps: Mapping[str, Volume], frame: Frame) -> None:
        for key, volume in maps.items():
            node = self._store.node(f"Map.{key}") or addNode("vtkMRMLLabelMapVolumeNode", f"Lesion {key}")
            writeVolume(volume, node, frame)
            self._store.setNode(f"Map.{key}", node)


def _seenFrom(lesions: "slicer.vtkMRMLSegmentationNode", node: "slicer.vtkMRMLScalarVolumeNode") -> Any:
    """Where the volume lies against the draft: its corners, and points between them for a warp."""
    grid = nodeGrid(node).canonical()
    inner = grid.to_ras(np.outer([0.3, 0.45, 0.6], grid.shape))
    return movedPoints([*grid.corners(), *inner], node, lesions).round(4).tolist()


def _scriptMarks(
    settings: DetectSettings, strokes: "slicer.vtkMRMLLabelMapVolumeNode | None", frame: Frame
) -> Marks:
    gestures = [
        *(Gesture.at(CLICK, True, point) for point in settings.seeds),
        *(Gesture.at(CLICK, False, point) for point in settings.exclusions),
        *([Gesture.at(BOX, True, settings.box)] if settings.box else []),
    ]
    painted = strokes and filled_part(readVolume(strokes, frame))
    if painted is not None:
        painted = replace(painted, array=whole_numbers(painted))
        if painted.array.max() > OUTSIDE:
            raise InputError(_("{name}: marks are 1 for inside and 2 for outside.").format(name=painted))
    return Marks(tuple(gesture.moved(frame.fromWorld) for gesture in gestures), painted)
