"""The effect's options, and the way from its marks to the selected segment."""

from dataclasses import replace
from functools import partial
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic
from slicer.util import VTKObservationMixin

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.scans import checkOnePatient
from MultispectralSlicer.scene.sequences import volumesOnView
from MultispectralSlicer.scene.store import SegmentChoice, Store
from MultispectralSlicer.ui.controls import Choice, column, label, row, showText
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.jobs import JobRunner
from MultispectralSlicer.ui.samePatient import SamePatient

from ..logic.logic import SeedTumorDetectLogic
from ..logic.oedema import rememberChoice
from ..marking.queue import MarkQueue
from ..marking.tools import MarkTools
from ..outlining.gestures import Gesture
from ..outlining.offers import applicable, settingLabels, targetsOffered, targetTip, unusedSettings
from ..outlining.outliner import Mark, Outliner
from ..outlining.records import recipeOf
from ..outlining.sizes import Sizes, sizeText
from .editing import Step, stepTask
from .sequences import SequencePicker


class SeedTumorDetectEffectLogic(ScriptedLoadableModuleLogic):
    """Its name gives the effect a parameter node of its own."""


class EffectOptions(VTKObservationMixin):
    """Marks that are still waiting when the user turns to another effect are outlined all the same."""

    def __init__(self, effect: Any) -> None:
        super().__init__()
        self._effect, self._active = effect, False
        self._store = Store(SeedTumorDetectEffectLogic().getParameterNode)
        self._outliner, self._sizes = Outliner(), Sizes()
        self.jobs = JobRunner(self._changed)
        self.queue = MarkQueue(self.jobs, self, partial(stepTask, effect, self._outliner), self._changed)
        # One refresh for the many events of an edit.
        self._timer = qt.QTimer(self.jobs.widget)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.refresh)
        self._build()
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._forget)
        self.addObserver(scene, scene.NodeRemovedEvent, self._onNodeRemoved)

    @property
    def settled(self) -> bool:
        """Whether nothing more will happen without the user."""
        return not (self._timer.isActive() or self.queue.steps)

    def setActive(self, active: bool) -> None:
        self._active = active
        self.removeObservers(self._changed)
        self.tools.rest()
        if not active:
            return
        editor, scene, segments = self._effect.parameterSetNode(), slicer.mrmlScene, slicer.vtkSegmentation
        self.addObserver(editor, vtk.vtkCommand.ModifiedEvent, self._changed)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._changed)
        # The editor leaves the effect when its segmentation is changed. Undo sends only the display's event.
        if node := editor.GetSegmentationNode():
            for event in (segments.SegmentModified, node.DisplayModifiedEvent, node.TransformModifiedEvent):
                self.addObserver(node, event, self._changed)
        self.refresh()

    def close(self) -> None:
        self.setActive(False)
        self._forget()
        self.removeObservers()
        self.jobs.close()

    def handle(
        self, interactor: vtk.vtkRenderWindowInteractor, event: int, view: "slicer.vtkMRMLSliceNode"
    ) -> bool:
        editing = self.tools.begins(interactor, event) and self._segment() is not None
        # A dialog about a hidden segment takes the button's release, so the gesture is dropped.
        if editing and self._effect.confirmCurrentSegmentVisible() != self._effect.ConfirmedWithoutDialog:
            return True
        return self.tools.handle(interactor, event, view)

    def refresh(self) -> None:
        if not self._active or slicer.mrmlScene.IsBatchProcessing():
            return
        segment, channels, settings = self._segment(), self.sequences.channels(), self._settings()
        self.sequences.refresh()
        self.samePatient.refresh()
        self.rarer.refresh(hidden=unusedSettings(channels))
        offered = targetsOffered(settings, channels)
        # Parts take three segments, so they are begun in Seed Tumor Detect, and only corrected here.
        offered = [item for item in offered if (item[0] == "parts") == (settings.target == "parts")]
        self.target.setItems(offered)
        self.target.show(settings.target)
        self._targetRow.visible = len(offered) > 1
        waiting = [step.mark.inWorld for step in self.queue.steps if step.mark and step.segment == segment]
        self.tools.showMarks([*self._outliner.gesturesInWorld(segment), *waiting])
        outlined = segment and self._outliner.recordOf(segment)
        showText(self.figures, sizeText(self._sizes.of([segment])) if segment and outlined else "")

    def _build(self) -> None:
        self.tools = MarkTools(self._onMarked)
        self.target = Choice([], targetTip(), self._setTarget)
        self._targetRow = row(qt.QLabel(_("Outline:")), self.target.widget)
        self._targetRow.layout().setStretch(1, 1)
        self.rarer = SettingsForm(
            self._store,
            DetectSettings,
            settingLabels(),
            self._change,
            {"auto": _("Automatic")},
        )
        self.sequences = SequencePicker(
            self._store, SeedTumorDetectLogic().store, self._source, self._askAgain
        )
        self.samePatient = SamePatient(self._nodes, self._changed)
        self.figures = label()
        self.widget = column(
            self.tools.widget,
            self._targetRow,
            label(_("Images to read:")),
            self.sequences.widget,
            self.rarer.widget,
            self.samePatient.widget,
            self.figures,
            self.jobs.widget,
        )

    def _source(self) -> "slicer.vtkMRMLScalarVolumeNode | None":
        editor = self._effect.parameterSetNode()
        return editor and editor.GetSourceVolumeNode()

    def _segment(self) -> SegmentChoice | None:
        editor = self._effect.parameterSetNode()
        return editor and SegmentChoice.existing(
            editor.GetSegmentationNode(), editor.GetSelectedSegmentID() or ""
        )

    def _nodes(self) -> list["slicer.vtkMRMLNode"]:
        editor = self._effect.parameterSetNode()
        nodes = [
            *(channel.node for channel in self.sequences.channels()),
            editor and editor.GetSegmentationNode(),
        ]
        return [node for node in (*nodes, *volumesOnView()) if node]

    def _settings(self) -> DetectSettings:
        """A segment goes on being outlined for what it was begun as."""
        settings, segment = self._store.settings(DetectSettings), self._segment()
        waiting = [step.settings for step in self.queue.steps if step.segment == segment]
        if begun := waiting[-1] if waiting else segment and recipeOf(segment):
            settings = replace(settings, target=begun.target)
        return applicable(settings, self.sequences.channels())

    def _onMarked(self, gesture: Gesture, view: "slicer.vtkMRMLSliceNode") -> None:
        def add() -> None:
            editor = self._effect.parameterSetNode()
            checkOnePatient([self._source(), editor.GetSegmentationNode(), *volumesOnView(view)])
            if self._segment() is None:
                self._effect.saveStateForUndo()
                editor.SetSelectedSegmentID(editor.GetSegmentationNode().GetSegmentation().AddEmptySegment())
            self._add(Mark.madeIn(view, gesture), self._settings())

        self.jobs.attempt(add)

    def _setTarget(self, target: str) -> None:
        rememberChoice(self.sequences.channels(), target)
        self._store.changeSettings(DetectSettings, target=target)
        self._askAgain(target)

    def _change(self, change: Any) -> None:
        self.jobs.attempt(change)
        self._askAgain()

    def _askAgain(self, target: str | None = None) -> None:
        segment, settings = self._segment(), self._settings()
        if self._outliner.recordOf(segment) or any(step.segment == segment for step in self.queue.steps):
            self._add(None, replace(settings, target=target or settings.target))
        self.refresh()

    def _add(self, mark: Mark | None, settings: DetectSettings) -> None:
        if segment := self._segment():
            self.queue.add(Step(segment, mark, self.sequences.channels(), settings))

    def _changed(self, *event: Any) -> None:
        self.queue.advance()
        self._timer.start(0)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeRemoved(self, scene: Any, event: str, node: "slicer.vtkMRMLNode") -> None:
        self.jobs.cancelIfItUses(node)
        if any(channel.node is node for step in self.queue.steps for channel in step.channels):
            self.queue.clear()
        if node.IsA("vtkMRMLScalarVolumeNode"):
            self._outliner.forget()

    def _forget(self, *event: Any) -> None:
        self.queue.clear()
        self.jobs.say("")
        self._outliner.forget()
        self._sizes.clear()
