"""The panel's first section: volumes, clicks and the outline that follows them."""

from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.ui.controls import (
    Choice,
    button,
    checkBox,
    label,
    row,
    showNumber,
    showText,
    spinBox,
)
from MultispectralSlicer.ui.liveJob import LiveJob
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import ChannelPicker

from ..logic.lesions import Lesion
from ..logic.plans import ListedSegment, Plan, segmentList, setSegmentList
from .clicks import EXCLUSION, SEED, Clicks
from .sections import Section

# A dragged point sends a change for every pixel. The outline follows once it has rested this long.
_DELAY_MS = 100
_FIRST_WINDOW_MM = 80


class OutlineSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout") -> None:
        super().__init__(panel, layout, _("Outline a lesion"), collapsed=False)
        self.clicks = Clicks(self.store)
        self._kind = SEED
        self._clicksTried = 0
        self._watched: list[slicer.vtkMRMLMarkupsNode | None] = [None, None]
        self.live = LiveJob(self.jobs, self, self._inputs, self._outline, _DELAY_MS)
        self._buildInputs()
        self._buildButtons()
        logic = slicer.app.applicationLogic()
        interaction, selection = logic.GetInteractionNode(), logic.GetSelectionNode()
        panel.addObserver(interaction, interaction.InteractionModeChangedEvent, self._showPlacing)
        panel.addObserver(selection, selection.ActivePlaceNodeIDChangedEvent, self._showPlacing)
        panel.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartImportEvent, self._onImport)

    @property
    def busy(self) -> bool:
        return self.live.busy

    def refresh(self) -> None:
        self._watch()
        self.live.requestIfChanged()
        self._showPlacing()
        settings, draft = self.clicks.settings(), self.logic.lesions.draft()
        self.seedButton.enabled = bool(self.store.channels())
        showText(self.reason, "" if self.store.channels() else _("Select at least one volume."))
        self.excludeButton.enabled = self.seedButton.enabled and bool(settings.seeds)
        self.undoButton.enabled = bool(self.clicks.indices())
        self.acceptButton.enabled = draft is not None and not self.busy
        self.discardButton.enabled = draft is not None or self.undoButton.enabled
        self.target.show(settings.target)
        self.target.widget.enabled = settings.method in DetectSettings.options()["target"].methods
        self.windowCheck.checked = self.windowSize.enabled = settings.window is not None
        if settings.window is not None:
            showNumber(self.windowSize, settings.window)
        self.figures.text = _("No outline yet.") if draft is None else _figures(draft)

    def stop(self) -> None:
        self.live.cancel()
        self.clicks.stopPlacing()
        self.live.forgetInputs()
        self._clicksTried = 0

    def _buildInputs(self) -> None:
        self.channels = self.panel.follow(ChannelPicker(self.store))
        self.form.addRow(_("Volumes:"), self.channels.widget)
        self.target = Choice(
            [("whole", _("The whole lesion, with oedema")), ("core", _("The core, without oedema"))],
            _("The core is the enhancing tumour and the necrosis that it encloses."),
            lambda target: self.store.changeSettings(DetectSettings, target=target),
        )
        self.form.addRow(_("Outline:"), self.target.widget)
        toolTip = _(
            "Look only within a cube of this side, in mm, around the first click. Drag it to resize it."
        )
        self.windowCheck = checkBox(_("Limit to"), toolTip, self._setWindow)
        bounds = DetectSettings.options()["window"].bounds
        self.windowSize = spinBox(bounds, toolTip, lambda: self._setWindow(True), decimals=1)
        self.windowSize.singleStep, self.windowSize.suffix = 5, _(" mm")
        showNumber(self.windowSize, _FIRST_WINDOW_MM)
        window = row(self.windowCheck, self.windowSize)
        window.layout().setStretch(1, 1)
        self.form.addRow(_("Window:"), window)

    def _buildButtons(self) -> None:
        self.seedButton = button(
            _("Click in the lesion"),
            _("Then click in a slice view. More clicks add what was missed. Press again to stop."),
            lambda: self._togglePlacing(SEED),
        )
        self.excludeButton = button(
            _("Exclude"),
            _("Then click on what is no part of the lesion."),
            lambda: self._togglePlacing(EXCLUSION),
        )
        self.seedButton.checkable = self.excludeButton.checkable = True
        self.undoButton = button(
            _("Undo click"),
            _("Remove the last click."),
            lambda: self.clicks.remove(self.clicks.indices()[-1:]),
        )
        self.form.addRow(row(self.seedButton, self.excludeButton, self.undoButton))
        self.addStatus()
        self.figures = label()
        self.form.addRow(self.figures)
        self.acceptButton = button(
            _("Accept"),
            _("Keep the outline as a segment, and clear the clicks for the next lesion."),
            self._accept,
        )
        self.discardButton = button(_("Discard"), _("Remove the outline and the clicks."), self._discard)
        self.form.addRow(row(self.acceptButton, self.discardButton))

    def _watch(self) -> None:
        markups = slicer.vtkMRMLMarkupsNode
        moves = (markups.PointModifiedEvent, markups.PointRemovedEvent, markups.TransformModifiedEvent)
        nodes = [self.clicks.node, self.clicks.window]
        for change, (points, window) in (
            (self.panel.removeObserver, self._watched),
            (self.panel.addObserver, nodes),
        ):
            if nodes != self._watched and points:
                change(points, markups.PointPositionDefinedEvent, self._onClick)
                for event in moves:
                    change(points, event, self._onMove)
            if nodes != self._watched and window:
                change(window, vtk.vtkCommand.ModifiedEvent, self._onWindow)
        self._watched = nodes

    def _inputs(self) -> Any:
        settings = self.clicks.settings()
        channels = [(node.GetID(), role) for node, role in self.store.channels()]
        return (settings, channels, self.store.value("WriteMaps", False)) if settings.seeds else ()

    def _dropFailedClicks(self) -> None:
        """Clicks that gave no outline, such as one in air, would spoil the next."""
        indices = self.clicks.indices()
        newSeed = len(indices) > self._clicksTried and self._kind == SEED
        if newSeed and not self.jobs.running and self.logic.lesions.draft() is None:
            self.clicks.remove(indices[: self._clicksTried])
        self._clicksTried = len(self.clicks.indices())

    def _outline(self) -> None:
        with self.live.ignoringChanges():
            self._dropFailedClicks()
        self.clicks.showWindow()
        settings, channels = self.clicks.settings(), self.store.channels()
        if settings.seeds and channels:
            self.start(lambda: self.logic.lesions.outlineTask(channels, settings))
        elif not settings.seeds:
            self.live.cancel()
            self.logic.lesions.discard()
        self.refresh()

    def _onImport(self, caller: Any, event: str) -> None:
        self.live.forgetInputs()

    def _onClick(self, caller: Any, event: str) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.clicks.labelNew(self._kind)
            self._onMove(caller, event)

    def _onMove(self, caller: Any, event: str) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and self.live.inputsChanged:
            self.refresh()

    def _onWindow(self, caller: Any, event: str) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.clicks.takeWindowSize()
            self.clicks.showWindow()

    def _setWindow(self, wanted: bool) -> None:
        self.store.changeSettings(DetectSettings, window=self.windowSize.value if wanted else None)
        self.clicks.showWindow()

    def _togglePlacing(self, kind: str) -> None:
        if self.clicks.placing and kind == self._kind:
            self.clicks.stopPlacing()
        else:
            self._kind = kind
            self.clicks.startPlacing()
        self._showPlacing()

    def _showPlacing(self, *event: Any) -> None:
        placing = not slicer.mrmlScene.IsBatchProcessing() and self.clicks.placing
        self.seedButton.checked = placing and self._kind == SEED
        self.excludeButton.checked = placing and self._kind == EXCLUSION

    def _accept(self) -> None:
        lesion = self.logic.lesions.draft()
        segment = self.logic.accept()
        plan = Plan(self.store)
        if not segmentList(plan, "Parts") and plan.target("GTV") is None:
            setSegmentList(plan, "Parts", [ListedSegment(segment)])
        self._discard()
        self.jobs.say(f"{segment.name}: {_figures(lesion)}")

    def _discard(self) -> None:
        self.clicks.stopPlacing()
        self.clicks.remove(self.clicks.indices())
        self.clicks.showWindow()
        self.live.cancel()
        self._clicksTried = 0
        self.attempt(self.logic.lesions.discard)
        self.refresh()


def _figures(lesion: Lesion) -> str:
    text = _("{volume:.2f} mL, longest diameter {diameter:.1f} mm")
    return text.format(volume=lesion.volumeMl, diameter=lesion.diameterMm)
