"""The section that aligns the MR to the planning CT."""

import qt
import slicer
from slicer.i18n import tr as _

from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.controls import button, checkBox
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import NodePicker

from ..logic.alignment import Alignment, alignTask
from ..logic.defaults import setPlanning
from .sections import Section

_VOLUME = "vtkMRMLScalarVolumeNode"


class AlignSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout") -> None:
        super().__init__(panel, layout, _("Align two scans"), collapsed=True)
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
            _("Find the rigid motion between them, from any transform already applied."),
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
        if self.store.node("Planning") is None and fixed not in channels:
            setPlanning(self.store, fixed)
        staying = [node for node in channels if moving in channels and node not in (moving, *others)]
        return alignTask(moving, fixed, others, staying)

    def _aligned(self, alignment: Alignment) -> None:
        self.jobs.report(alignment.warnings, showAlignment(alignment, *self._pair()))


def showAlignment(
    alignment: Alignment, moving: "slicer.vtkMRMLScalarVolumeNode", fixed: "slicer.vtkMRMLScalarVolumeNode"
) -> str:
    """Lay one over the other, and say what was done."""
    slicer.util.setSliceViewerLayers(background=fixed, foreground=moving, foregroundOpacity=0.5, fit=True)
    text = _(
        "{moving} was aligned to {fixed}: turned by {found.rotationDegrees:.1f} degrees and shifted by "
        "{found.shiftMm:.1f} mm. Check the overlay.\nMoved: {names}."
    )
    names = ", ".join(node.GetName() for node in alignment.moved)
    return text.format(moving=moving.GetName(), fixed=fixed.GetName(), found=alignment, names=names)
