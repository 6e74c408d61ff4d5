"""The result of the strokes so far, drawn while the user paints. It is never saved with the scene."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from multispectral.base.progress import Progress
from multispectral.image.segmentation import Segmentation
from multispectral.image.volume import Volume
from multispectral.settings.classify import ClassifySettings
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.inputs import Inputs, PreparedInputs
from MultispectralSlicer.scene.segments import segmentIds, writeSegments
from MultispectralSlicer.scene.store import Store
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.volumes import writeVolume

from .output import Extras, styleUncertainty
from .training import withStrokes
from .workspace import Workspace

if TYPE_CHECKING:
    from multispectral.workflows.classify import ScanClassifier

# Faint, so that the strokes and the image show through.
_FILL_OPACITY = 0.25
_SEGMENTS = ("Mask", "ReferenceTissue")


class Preview:
    def __init__(self, workspace: Workspace, store: Store) -> None:
        self._workspace, self._store = workspace, store
        self._classifier = PreparedInputs(_scanClassifier)
        self.segmentation: Any = None
        self.uncertainty: Any = None

    def choices(self) -> Hashable:
        """Those that the preview depends on."""
        store = self._store
        sources = (*store.channels(), store.node("Training"), *map(store.segment, _SEGMENTS))
        return (*sources, self._settings(), store.settings(Extras).uncertainty, self._workspace.classes)

    def segmentationsUsed(self) -> list[slicer.vtkMRMLSegmentationNode]:
        choices = filter(None, map(self._store.segment, _SEGMENTS))
        return [self._store.node("Training"), *(choice.node for choice in choices)]

    def task(self) -> Task[list[str]]:
        """Its result is the warnings."""
        inputs, classifier = self._classifier.get(
            self._store.channels(), *map(self._store.segment, _SEGMENTS)
        )
        classes = self._workspace.startingClasses()
        inputs = withStrokes(inputs, classes.trainedOn, classes.painted)
        settings, extras = self._settings(), self._store.settings(Extras)

        def compute(progress: Progress) -> Any:
            result = classifier.classify(
                settings, training=inputs.strokes, classes=classes.tree, progress=progress
            )
            return result.segmentation, result.uncertainty() if extras.uncertainty else None, result.warnings

        def finish(computed: Any) -> list[str]:
            segmentation, uncertainty, warnings = computed
            self._showSegments(segmentation, inputs.frame)
            self._showUncertainty(uncertainty, inputs.frame)
            return warnings

        return Task(compute, finish, inputs.nodes)

    def clear(self) -> None:
        nodes = (self.segmentation, self.uncertainty)
        self.segmentation = self.uncertainty = None
        self._classifier.clear()
        for node in nodes:
            _remove(node)

    def _settings(self) -> ClassifySettings:
        return replace(self._store.settings(ClassifySettings), cross_validate=False)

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


def _scanClassifier(inputs: Inputs) -> ScanClassifier:
    from multispectral.workflows.classify import ScanClassifier

    return ScanClassifier(inputs.images, mask=inputs.mask, reference=inputs.reference)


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
