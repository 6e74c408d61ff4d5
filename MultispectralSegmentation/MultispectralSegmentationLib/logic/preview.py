"""The result of the strokes so far, drawn while the user paints. It is never saved with the scene."""

from __future__ import annotations

from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from multispectral.base.progress import Progress
from multispectral.image.segmentation import Segmentation
from multispectral.image.volume import Volume
from multispectral.settings.classify import ClassifySettings
from MultispectralSlicer.scene.changes import placement, volumeState
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.segments import fingerprint, segmentIds, writeSegments
from MultispectralSlicer.scene.store import Store
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import writeVolume

from .inputs import Inputs
from .logic import readTraining
from .output import styleUncertainty
from .outputData import Extras
from .workspace import Workspace

if TYPE_CHECKING:
    from multispectral.workflows.classify import ScanClassifier

# Faint, so that the strokes and the image show through.
_FILL_OPACITY = 0.25
_SEGMENTS = ("Mask", "ReferenceTissue")


class Preview:
    def __init__(self, workspace: Workspace, store: Store) -> None:
        self._workspace, self._store = workspace, store
        self._prepared: tuple[Hashable, Inputs, ScanClassifier] | None = None
        self.segmentation: Any = None
        self.uncertainty: Any = None

    def recipe(self) -> Hashable:
        """Differs whenever a choice that the preview depends on does."""
        store = self._store
        sources = (*store.channels(), store.node("Training"), *map(store.segment, _SEGMENTS))
        return (*sources, self._settings(), store.settings(Extras).uncertainty, self._workspace.classes)

    def segmentationsUsed(self) -> list[slicer.vtkMRMLSegmentationNode]:
        choices = filter(None, map(self._store.segment, _SEGMENTS))
        return [self._store.node("Training"), *(choice.node for choice in choices)]

    def task(self) -> Task[list[str]]:
        """Its result is the warnings."""
        inputs, classifier = self._prepare()
        classes = self._workspace.startingClasses()
        strokes = readTraining(inputs, classes.trainedOn, classes.painted)
        settings, extras = self._settings(), self._store.settings(Extras)

        def compute(progress: Progress) -> Any:
            result = classifier.classify(settings, training=strokes, classes=classes.tree, progress=progress)
            return result.segmentation, result.uncertainty() if extras.uncertainty else None, result.warnings

        def finish(computed: Any) -> list[str]:
            segmentation, uncertainty, warnings = computed
            self._showSegments(segmentation, inputs.frame)
            self._showUncertainty(uncertainty, inputs.frame)
            return warnings

        return Task(compute, finish, inputs.nodes)

    def clear(self) -> None:
        nodes = (self.segmentation, self.uncertainty)
        self._prepared = self.segmentation = self.uncertainty = None
        for node in nodes:
            _remove(node)

    def _settings(self) -> ClassifySettings:
        return replace(self._store.settings(ClassifySettings), cross_validate=False)

    def _prepare(self) -> tuple[Inputs, ScanClassifier]:
        """The copied volumes and their bias correction are kept from stroke to stroke."""
        from multispectral.workflows.classify import ScanClassifier

        mask, tissue = map(self._store.segment, _SEGMENTS)
        state = (
            *((role, volumeState(node)) for node, role in self._store.channels()),
            *(choice and (placement(choice.node), fingerprint(*choice)) for choice in (mask, tissue)),
        )
        if self._prepared is None or self._prepared[0] != state:
            inputs = self._workspace.inputs()
            classifier = ScanClassifier(inputs.images, mask=inputs.mask, reference=inputs.segment(tissue))
            self._prepared = (state, inputs, classifier)
        inputs = copy(self._prepared[1])
        inputs.nodes = list(inputs.nodes)
        return inputs, self._prepared[2]

    def _showSegments(self, segmentation: Segmentation, frame: Frame) -> None:
        if not _inScene(self.segmentation):
            self.segmentation = _addTemporary("vtkMRMLSegmentationNode", _("Preview"))
            self.segmentation.GetDisplayNode().SetOpacity2DFill(_FILL_OPACITY)
            self.segmentation.GetDisplayNode().SetVisibility2DOutline(False)
        ids = [str(segment.label) for segment in segmentation.segments]
        writeSegments(segmentation, self.segmentation, ids, frame, obsolete=segmentIds(self.segmentation))

    def _showUncertainty(self, volume: Volume | None, frame: Frame) -> None:
        if volume is None:
            _remove(self.uncertainty)
            self.uncertainty = None
            return
        if not _inScene(self.uncertainty):
            self.uncertainty = _addTemporary("vtkMRMLScalarVolumeNode", _("Preview uncertainty"))
            styleUncertainty(self.uncertainty)
        writeVolume(volume, self.uncertainty, frame)
        showUncertainty(self.uncertainty)


def showUncertainty(node: slicer.vtkMRMLScalarVolumeNode) -> None:
    slicer.util.setSliceViewerLayers(foreground=node, foregroundOpacity=0.8)


def _addTemporary(className: str, name: str) -> slicer.vtkMRMLDisplayableNode:
    node = getattr(slicer, className)()
    node.SetName(name)
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSaveWithScene(False)
    return node


def _inScene(node: slicer.vtkMRMLNode | None) -> bool:
    return node is not None and node.GetScene() is not None


def _remove(node: slicer.vtkMRMLNode | None) -> None:
    if _inScene(node):
        slicer.mrmlScene.RemoveNode(node)
