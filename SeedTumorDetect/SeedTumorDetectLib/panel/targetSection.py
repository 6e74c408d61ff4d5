"""The section that makes GTV, CTV and PTV."""

import qt
from slicer.i18n import tr as _

from multispectral.settings.targets import PRESETS, TargetSettings, suggested_allowance_mm
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.ui.controls import (
    PROBLEM_COLOR,
    Choice,
    button,
    fitRows,
    label,
    openSegmentEditor,
    row,
    showText,
)
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import NodePicker, SegmentPicker

from ..logic.plans import KINDS, Plan, selectPlan
from ..logic.targets import TargetState, allowOverlap
from .sections import Section, SegmentListPicker


class TargetSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout") -> None:
        super().__init__(panel, layout, _("GTV, CTV and PTV"), collapsed=True)
        self.plan = Plan(self.store)
        self._buildInputs()
        self._buildMargins()
        self.updateButton = button(
            _("Make targets"),
            _("Run the steps. Targets that you edited stay, unless what they were made from has changed."),
            lambda: self.start(lambda: self.logic.targets.updateTask(self.plan)),
        )
        self.undoButton = button(_("Undo"), _("Bring back the targets as they were before."), self._undo)
        self.editButton = button(_("Edit"), _("Open the targets in Segment Editor."), self._edit)
        self.form.addRow(row(self.updateButton, self.undoButton, self.editButton))
        self.addStatus()
        self.table = qt.QTableWidget(0, 3)
        self.table.setHorizontalHeaderLabels([_("Name"), _("Volume (mL)"), _("State")])
        self.table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self.table.horizontalHeader().stretchLastSection = True
        self.table.verticalHeader().visible = False
        self.form.addRow(self.table)

    def refresh(self) -> None:
        settings, targets = self.plan.settings(TargetSettings), self.logic.targets
        key = self.plan.value("Preset") or next(iter(PRESETS))
        preset = PRESETS.get(key)
        if preset and (preset.ctv_mm, preset.ptv_mm) != (settings.ctv_mm, settings.ptv_mm):
            preset = None
        self.preset.show(key if preset else None)
        showText(self.advice, _("Its GTV is {parts}.").format(parts=_(preset.gtv)) if preset else "")
        if not self.suffix.modified:
            self.suffix.text = self.plan.suffix
        self.enable(self.updateButton, targets.obstacle(self.plan))
        self.updateButton.text = _("Update targets") if targets.states(self.plan) else _("Make targets")
        self.undoButton.enabled = targets.history.canUndo
        states = targets.allStates()
        self.editButton.enabled = bool(states)
        self._showStates(states)

    def _buildInputs(self) -> None:
        self.planning = NodePicker(
            self.store,
            "Planning",
            "vtkMRMLScalarVolumeNode",
            _("Select a volume"),
            _("Usually the planning CT. The targets lie on its voxels, and are exported on its series."),
        )
        self.form.addRow(_("Planning image:"), self.panel.follow(self.planning).widget)
        self.preset = Choice(
            [(None, _("Own margins")), *((key, preset.title) for key, preset in PRESETS.items())],
            _("Sets the margins below, which you can still change."),
            self._setPreset,
        )
        self.advice = label()
        self.form.addRow(_("Guideline:"), self.preset.widget)
        self.form.addRow(self.advice)
        self.parts = SegmentListPicker(
            self.plan, "Parts", _("The GTV is the union of these, such as lesion and cavity."), self._unusable
        )
        self.barriers = SegmentListPicker(
            self.plan,
            "Barriers",
            _("The CTV goes around these, such as falx, tentorium and ventricles."),
            self._unusable,
            suggested_allowance_mm,
        )
        self.inside = SegmentPicker(
            self.plan, "Inside", _("Anywhere"), _("The CTV never leaves this segment.")
        )
        for text, part in (
            (_("GTV:"), self.parts),
            (_("Barriers:"), self.barriers),
            (_("CTV within:"), self.inside),
        ):
            self.form.addRow(text, self.panel.follow(part).widget)

    def _buildMargins(self) -> None:
        labels = {
            "ctv_mm": _("CTV margin (mm):"),
            "ptv_mm": _("PTV margin (mm):"),
            "bone": _("Bone is a barrier:"),
            "bone_hu": _("Bone from (HU):"),
            "bone_allowed_mm": _("Enter bone by (mm):"),
        }
        self.margins = self.panel.follow(SettingsForm(self.plan, TargetSettings, labels, self.attempt))
        self.margins.addTo(self.form)
        self.suffix = qt.QLineEdit()
        self.suffix.placeholderText = _("None, or such as High, 6000 or 2")
        self.suffix.toolTip = _(
            "Gives TG-263 names such as PTV_High, PTV_6000 (cGy) or PTV2 (second lesion). "
            "Each ending is a set of targets with its own steps."
        )
        self.suffix.connect("editingFinished()", self._setSuffix)
        self.form.addRow(_("Names end in:"), self.suffix)

    def _unusable(self) -> list[SegmentChoice | None]:
        """The draft is replaced by every click, and targets cannot be made from themselves."""
        return [self.store.segment("Draft"), *map(self.plan.target, KINDS)]

    def _setPreset(self, key: str | None) -> None:
        if key is not None:
            self.plan.changeSettings(TargetSettings, ctv_mm=PRESETS[key].ctv_mm, ptv_mm=PRESETS[key].ptv_mm)
        self.plan.setValue("Preset", key or "own")

    def _setSuffix(self) -> None:
        if self.suffix.modified:
            self.suffix.modified = False
            self.attempt(lambda: selectPlan(self.store, self.suffix.text))
            self.refresh()

    def _undo(self) -> None:
        self.attempt(self.logic.targets.history.undo)
        self.refresh()

    def _edit(self) -> None:
        openSegmentEditor(self.store.node("Targets"), self.store.node("Planning"))
        allowOverlap()

    def _showStates(self, states: list[TargetState]) -> None:
        self.table.visible = bool(states)
        self.table.rowCount = len(states)
        for line, state in enumerate(states):
            for column, cell in enumerate((state.name, f"{state.volumeMl:.1f}", _stateText(state))):
                item = qt.QTableWidgetItem(cell)
                if state.outOfDate:
                    item.setForeground(qt.QBrush(qt.QColor(PROBLEM_COLOR)))
                self.table.setItem(line, column, item)
        fitRows(self.table, len(states))


def _stateText(state: TargetState) -> str:
    if state.outOfDate:
        return _("Out of date")
    return _("Edited by hand") if state.edited else _("Up to date")
