"""The section that aligns the MR to the planning CT."""

from dataclasses import replace
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.controls import button, checkBox
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import NodePicker

from ..logic.alignment import Alignment, alignTask
from .outlineSection import OutlineSection
from .sections import Section

_VOLUME = "vtkMRMLScalarVolumeNode"


class AlignSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout", outline: OutlineSection) -> None:
        self._outline = outline
        super().__init__(panel, layout, _("Align"), collapsed=True)
        self.moving = NodePicker(
            self.store,
            "Moving",
            _VOLUME,
            _("The first volume above"),
            _("The volume to move, usually an MR."),
        )
        self.fixed = NodePicker(
            self.store, "Fixed", _VOLUME, _("The planning image"), _("The volume that stays in place.")
        )
        self.form.addRow(_("Move:"), panel.follow(self.moving).widget)
        self.form.addRow(_("Onto:"), panel.follow(self.fixed).widget)
        self.together = checkBox(
            _("Move the other volumes above too"),
            _("For sequences that are aligned with each other. Segmentations follow their volume."),
            lambda checked: self.store.setValue("MoveTogether", checked),
        )
        self.form.addRow(self.together)
        self.alignButton = button(
            _("Align"),
            _("Find the rigid motion by mutual information, from any transform already applied."),
            lambda: self.start(self._task, self._aligned),
        )
        self.form.addRow(self.alignButton)
        self.addStatus()

    def refresh(self) -> None:
        moving, fixed = self._pair()
        obstacle = "" if moving and fixed and moving is not fixed else _("Choose two different volumes.")
        self.enable(self.alignButton, obstacle)
        self.together.enabled = self._movesAllChannels()
        self.together.checked = self.together.enabled and self.store.value("MoveTogether", True)

    def _pair(self) -> tuple["slicer.vtkMRMLScalarVolumeNode", "slicer.vtkMRMLScalarVolumeNode"]:
        first = next((channel.node for channel in self.store.channels()), None)
        return self.store.node("Moving") or first, self.store.node("Fixed") or self.store.node("Planning")

    def _movesAllChannels(self) -> bool:
        """Not when one of the channels is being aligned to another."""
        (moving, fixed), channels = self._pair(), [channel.node for channel in self.store.channels()]
        return moving in channels and fixed not in channels

    def _task(self) -> Task[Alignment]:
        (moving, fixed), channels = self._pair(), [channel.node for channel in self.store.channels()]
        together = self._movesAllChannels() and self.store.value("MoveTogether", True)
        others = [node for node in channels if together and node is not moving]
        if channels and channels[0] in (moving, *others) and self.store.node("Clicks"):
            others.append(self.store.node("Clicks"))
        if self.store.node("Planning") is None and fixed not in channels:
            self.store.setNode("Planning", fixed)
        staying = [node for node in channels if moving in channels and node not in (moving, *others)]
        task = alignTask(moving, fixed, others, staying)

        def finish(registration: Any) -> Alignment:
            # Volumes, clicks and draft move together, which calls for no new outline.
            with self._outline.live.ignoringChanges():
                alignment = task.finish(registration)
                self._outline.clicks.showWindow()
            return alignment

        return replace(task, finish=finish)

    def _aligned(self, alignment: Alignment) -> None:
        moving, fixed = self._pair()
        slicer.util.setSliceViewerLayers(background=fixed, foreground=moving, foregroundOpacity=0.5, fit=True)
        text = _(
            "Turned by {degrees:.1f} degrees and shifted by {mm:.1f} mm. Check the overlay.\nMoved: {names}."
        )
        names = ", ".join(node.GetName() for node in alignment.moved)
        outcome = text.format(degrees=alignment.rotationDegrees, mm=alignment.shiftMm, names=names)
        self.jobs.report(alignment.warnings, outcome)
