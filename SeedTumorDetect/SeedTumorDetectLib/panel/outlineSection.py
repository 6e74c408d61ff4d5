"""The panel's first section: volumes, marks and the outline that follows them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.sequences import withSequences
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.controls import Choice, button, label, openSegmentEditor, row, showText
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import ChannelPicker

from ..logic.defaults import offerAsGtv
from ..logic.oedema import rememberChoice
from ..logic.viewed import ViewedScan
from ..marking.queue import MarkQueue
from ..marking.tools import EVENTS, MarkTools, instructions
from ..marking.views import ViewWatch
from ..outlining.gestures import Gesture
from ..outlining.offers import targetsOffered, targetTip
from ..outlining.outliner import Mark
from ..outlining.sizes import sizeText
from .sections import Section


class OutlineSection(Section):
    """While the module is showing, the slice views' left button is its own, unless the user lets go of it."""

    def __init__(self, panel: Panel, layout: "qt.QLayout", accepted: Callable[[], None]) -> None:
        super().__init__(panel, layout, _("Outline a lesion"), collapsed=False)
        self._lesions, self._draft, self._accepted = self.logic.lesions, self.logic.lesions.draft, accepted
        self.viewed = ViewedScan(self.store)
        self.queue: MarkQueue[Mark | None] = MarkQueue(self.jobs, self, self._stepTask, self._storeQueue)
        self._views = ViewWatch(self._listen)
        self._tried: Any = None
        self._buildInputs()
        self._buildButtons()

    def refresh(self) -> None:
        channels, draft = self.store.channels(), self._draft.segments
        waiting = [step.inWorld for step in self.queue.steps if step]
        self.tools.showMarks([*self._lesions.outliner.gesturesInWorld(self._draft.segment), *waiting])
        settings = self._lesions.settings
        self.target.setItems(offered := targetsOffered(settings, channels))
        self.target.show(settings.target)
        self.target.widget.visible = self._targetLabel.visible = len(offered) > 1
        self.tools.widget.enabled = bool(channels)
        hint = instructions() if channels else _("Load a scan, or select a volume.")
        showText(self.reason, "" if draft and channels else hint)
        stale = self._lesions.outOfDate
        figures = (
            _("The outline is out of date.") if stale else draft and sizeText(self._lesions.sizes.of(draft))
        )
        showText(self.figures, figures or "")
        self.undoButton.enabled = bool(waiting) or self._draft.canUndo
        self.redoButton.enabled = not waiting and self._draft.canRedo
        self.brushButton.enabled = bool(draft and channels)
        self.show3DButton.checked = self.store.value("Show3D", False)
        self.acceptButton.enabled = bool(draft) and not (
            self.queue.steps or self.store.value("Waiting") or stale
        )
        self.discardButton.enabled = bool(draft or waiting)

    def setListening(self, on: bool) -> None:
        self._views.set(on)
        if not on:
            self.tools.rest()

    def catchUp(self) -> None:
        """Take up what a saved scene left unfinished, and answer the marks again if their inputs changed."""
        if not self.queue.steps:
            stored = [Gesture(*step) for step in self.store.value("Waiting", [])]
            for gesture in (*stored, *self._lesions.adoptClicks()):
                self.queue.add(Mark(gesture))
        if not self.queue.steps and self._isDue():
            self._tried = self._lesions.inputs()
            self.queue.add(None)
        elif not self._lesions.outOfDate:
            self._tried = None

    def stop(self) -> None:
        self.queue.clear()
        self.tools.rest()
        self._tried = None

    def _buildInputs(self) -> None:
        self.channels = self.panel.follow(ChannelPicker(self.store, withSequences))
        self.form.addRow(_("Volumes:"), self.channels.widget)
        self.target = Choice([], targetTip(), self._setTarget)
        self._targetLabel = qt.QLabel(_("Outline:"))
        self.form.addRow(self._targetLabel, self.target.widget)

    def _buildButtons(self) -> None:
        self.undoButton = button(_("Undo"), _("Take back the last mark or edit. (Z)"), self._undo)
        self.redoButton = button(_("Redo"), _("Bring it back. (Y)"), lambda: self._step(self._draft.redo))
        keys = {"z": self.undoButton.click, "y": self.redoButton.click}
        self.tools = MarkTools(self._onMarked, keys, optional=True)
        self.brushButton = button(
            _("Brush"), _("Paint or erase in Segment Editor. The next mark keeps your edits."), self._brush
        )
        self.show3DButton = button(_("Show 3D"), _("Show the lesions in the 3D view."), self._show3D)
        self.show3DButton.checkable = True
        self.form.addRow(self.tools.widget)
        self.form.addRow(row(self.undoButton, self.redoButton, self.brushButton, self.show3DButton))
        self.addStatus()
        self.figures = label()
        self.form.addRow(self.figures)
        self.acceptButton = button(
            _("Accept"),
            _("Keep the outline as a segment. The next mark starts another lesion."),
            self._accept,
        )
        self.discardButton = button(
            _("Discard"), _("Remove the outline and its marks."), lambda: self._step(self._draft.discard)
        )
        self.form.addRow(row(self.acceptButton, self.discardButton))

    def _setTarget(self, target: str) -> None:
        rememberChoice(self.store.channels(), target)
        self.store.changeSettings(DetectSettings, target=target)
        self.panel.update()

    def _listen(self, widget: "slicer.qMRMLSliceWidget") -> None:
        interactor, view = widget.sliceView().interactor(), widget.mrmlSliceNode()

        def handle(event: int) -> bool:
            if not self.panel.body.enabled or (self.tools.begins(interactor, event) and _mouseIsTaken()):
                return False
            return self.tools.handle(interactor, event, view)

        for event in EVENTS:
            self._views.observe(interactor, event, partial(handle, event))

    def _onMarked(self, gesture: Gesture, view: "slicer.vtkMRMLSliceNode") -> None:
        self.viewed.followMark(view)
        if self.store.channels():
            self.queue.add(Mark.madeIn(view, gesture))

    def _isDue(self) -> bool:
        """Inputs that were refused are not tried again."""
        return (
            self._lesions.outOfDate and bool(self.store.channels()) and self._lesions.inputs() != self._tried
        )

    def _stepTask(self, mark: Mark | None) -> Task[list[str]] | None:
        self.takeMessages()
        return self._lesions.stepTask(mark) if mark or self._lesions.outOfDate else None

    def _storeQueue(self) -> None:
        """So that a scene that is saved during a correction still gets it."""
        self.jobs.write(
            lambda: self.store.setValue("Waiting", [step.inWorld for step in self.queue.steps if step])
        )

    def _undo(self) -> None:
        if any(self.queue.steps):
            self.queue.dropLast()
        else:
            self._step(self._draft.undo)

    def _step(self, action: Callable[[], None]) -> None:
        self.stop()
        self.attempt(lambda: self.jobs.write(action))
        self._storeQueue()

    def _accept(self) -> None:
        figures, segments = self.figures.text, self.attempt(self._draft.accept)
        if segments:
            offerAsGtv(self.store, segments)
            self.tools.removeButton.checked = False
            self.jobs.say(f"{segments[0].name.split(':')[0]}: {figures}")
            self._accepted()

    def _brush(self) -> None:
        node, segmentId = self._draft.segment
        editor = openSegmentEditor(node, *(channel.node for channel in self.store.channels()))
        editor.setCurrentSegmentID(segmentId)
        editor.setActiveEffectByName("Paint")

    def _show3D(self) -> None:
        shown, node = self.show3DButton.checked, self.store.node("Lesions")
        self.store.setValue("Show3D", shown)
        if node is not None and shown:
            node.CreateClosedSurfaceRepresentation()
            slicer.util.resetThreeDViews()
        elif node is not None:
            node.RemoveClosedSurfaceRepresentation()


def _mouseIsTaken() -> bool:
    """By another of Slicer's mouse modes, such as window/level, or by a markup under the pointer."""
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    displays = slicer.util.getNodesByClass("vtkMRMLMarkupsDisplayNode")
    hovered = any(node.GetVisibility() and node.HasActiveComponent() for node in displays)
    return hovered or interaction.GetCurrentInteractionMode() != interaction.ViewTransform
