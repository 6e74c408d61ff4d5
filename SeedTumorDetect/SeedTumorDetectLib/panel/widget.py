"""The panel: outlining on top, and the later steps folded below it until their turn comes."""

from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from MultispectralSlicer.scene.scans import sameScan
from MultispectralSlicer.scene.sequences import volumesOnView
from MultispectralSlicer.ui.controls import button
from MultispectralSlicer.ui.panel import Panel

from ..logic.choices import Choices
from ..logic.defaults import offerChoices
from ..logic.logic import SeedTumorDetectLogic
from ..logic.outputs import takeAlong
from ..logic.sample import loadSample
from .advancedSection import AdvancedSection
from .alignSection import AlignSection
from .exportSection import ExportSection
from .measureSection import MeasureSection
from .outlineSection import OutlineSection
from .targetSection import TargetSection

# A dragged transform sends a change for every pixel. The outline follows once it has rested this long.
_REST_MS = 100
_OUTPUTS = ("Lesions", "Targets", "Anatomy", "Window")


class SeedTumorDetectWidget(Panel):
    logicClass = SeedTumorDetectLogic
    storeClass = Choices

    def build(self, layout: "qt.QVBoxLayout") -> None:
        self._entered = self._catchingUp = False
        self._outputs: list[slicer.vtkMRMLDisplayableNode] = []
        self._timer = qt.QTimer(self.jobs.widget)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._catchUp)
        self.outline = self.follow(OutlineSection(self, layout, lambda: self.targets.unfold()))
        self.advanced = self.follow(AdvancedSection(self, layout))
        self.measure = self.follow(MeasureSection(self, layout))
        self.align = self.follow(AlignSection(self, layout))
        self.targets: TargetSection = self.follow(TargetSection(self, layout, lambda: self.export.unfold()))
        self.export: ExportSection = self.follow(ExportSection(self, layout))
        self.sampleButton = button(
            _("Load the phantom"),
            _("A generated head with a glioma and its planning CT, to try every step on."),
            lambda: self.outline.attempt(lambda: loadSample(self.store)),
        )
        layout.addWidget(self.sampleButton)
        self.outline.takeMessages()

    @property
    def settled(self) -> bool:
        """Whether nothing more will happen without the user."""
        return not (self._timer.isActive() or self.jobs.running or self.outline.queue.steps)

    def refresh(self) -> None:
        self._watchVolumes()
        self._outputs = list(filter(None, map(self.store.node, _OUTPUTS)))
        self.outline.queue.advance()
        # While another module is showing, its edits need not pay for this: entering catches up.
        if self._entered:
            super().refresh()
        if not self._catchingUp:
            self._lookSoon()

    def enter(self) -> None:
        self._entered = True
        self.outline.setListening(True)
        self._catchUp()

    def exit(self) -> None:
        self._entered = False
        self.outline.setListening(False)

    def cleanup(self) -> None:
        self.exit()
        super().cleanup()

    def segmentsEdited(self, node: "slicer.vtkMRMLSegmentationNode") -> None:
        self._lookSoon()

    def scanChanged(self) -> None:
        """The last scan's contours must not lie over this one."""
        self._letGo()
        outputs = list(filter(None, map(self.store.node, _OUTPUTS)))
        for node in (*self._outputs, *outputs):
            node.SetDisplayVisibility(node in outputs)
        first = next((channel.node for channel in self.store.channels()), None)
        if self._outputs and first and not any(sameScan(node, first) for node in volumesOnView()):
            slicer.util.setSliceViewerLayers(background=first, foreground=None, fit=True)

    def sceneClosing(self) -> None:
        self._letGo()
        self._outputs = []
        self.outline.viewed.forget()
        self.removeObservers(self._onVolumeChanged)

    def _letGo(self) -> None:
        super().sceneClosing()
        self.outline.stop()
        self.logic.lesions.forget()
        self.logic.targets.forget()

    def _catchUp(self) -> None:
        """What follows from the scene by itself. It writes to the store, which `refresh` may not."""
        self._catchingUp = True
        try:
            self.update()
            if self._entered and self.body.enabled and not slicer.mrmlScene.IsBatchProcessing():
                self.jobs.attempt(self._follow)
        finally:
            self._catchingUp = False

    def _follow(self) -> None:
        self.outline.viewed.followViews()
        offerChoices(self.store)
        self.outline.catchUp()
        self.advanced.limit.placeBox()

    def _watchVolumes(self) -> None:
        events = (
            slicer.vtkMRMLVolumeNode.TransformModifiedEvent,
            slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
        )
        chosen = [node for node in self.store.nodes() if node.IsA("vtkMRMLTransformableNode")]
        watched = [(node, event, self._onVolumeChanged) for node in chosen for event in events]
        views = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
        for observation in (
            *watched,
            *((node, vtk.vtkCommand.ModifiedEvent, self._lookSoon) for node in views),
        ):
            if not self.hasObserver(*observation):
                self.addObserver(*observation)

    def _onVolumeChanged(self, node: "slicer.vtkMRMLTransformableNode", event: str) -> None:
        if node.IsA("vtkMRMLScalarVolumeNode") and not slicer.mrmlScene.IsBatchProcessing():
            takeAlong(node)
        self.outline.acceptButton.enabled = False  # until the draft is known to be the present one
        self._lookSoon()

    def _lookSoon(self, *event: Any) -> None:
        if self._entered:
            self._timer.start(_REST_MS)
