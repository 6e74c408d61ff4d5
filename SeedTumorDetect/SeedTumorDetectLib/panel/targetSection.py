"""The section that makes GTV, CTV and PTV."""

from collections.abc import Callable, Sequence
from functools import partial

import qt
from slicer.i18n import tr as _

from multispectral.settings.targets import PRESETS, TargetSettings, suggested_allowance_mm
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.ui.controls import (
    PROBLEM_COLOR,
    Choice,
    button,
    checkBox,
    column,
    fitRows,
    label,
    openSegmentEditor,
    row,
    showText,
)
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import NodePicker, SegmentPicker

from ..logic.alignment import Alignment
from ..logic.defaults import setPlanning
from ..logic.oedema import departure, leavesOutOedema, separableParts
from ..logic.placing import notInPlace, partedFromScan, vouchedFor
from ..logic.plans import KINDS, Plan, guideline, guidelineKey, selectPlan, usesAnatomy
from ..logic.targets import TargetSegments, allowOverlap
from ..logic.targetStates import TargetState
from .alignSection import showAlignment
from .sections import Section, SegmentListPicker


class TargetSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout", made: Callable[[], None]) -> None:
        super().__init__(panel, layout, _("GTV, CTV and PTV"), collapsed=True)
        self.plan, self._made = Plan(self.store), made
        self._buildInputs()
        self._buildMargins()
        self.updateButton = button(
            _("Make targets"),
            _("Run the steps. Targets that you edited stay, unless what they were made from has changed."),
            self._make,
        )
        self.undoButton = button(_("Undo"), _("Bring back the targets as they were before."), self._undo)
        self.editButton = button(
            _("Edit"), _("Open the targets in Segment Editor."), partial(self._edit, "Targets")
        )
        self.form.addRow(row(self.updateButton, self.undoButton, self.editButton))
        self.addStatus()
        self.table = qt.QTableWidget(0, 4)
        self.table.setHorizontalHeaderLabels(
            [_("Name"), _("Volume (mL)"), _("In brainstem (mL)"), _("State")]
        )
        self.table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self.table.horizontalHeader().stretchLastSection = True
        self.table.verticalHeader().visible = False
        self.form.addRow(self.table)

    def refresh(self) -> None:
        settings, targets = self.plan.settings(TargetSettings), self.logic.targets
        preset = guideline(self.plan)
        if preset and (preset.ctv_mm, preset.ptv_mm) != (settings.ctv_mm, settings.ptv_mm):
            preset = None
        self.preset.show(guidelineKey(self.plan) if preset else None)
        showText(self.advice, _("Its GTV is {parts}.").format(parts=_(preset.gtv)) if preset else "")
        showText(self.mismatch, departure(self.plan) if preset else "")
        self.oedemaCheck.visible = bool(separableParts(self.plan))
        self.oedemaCheck.checked = leavesOutOedema(self.plan)
        placed = targets.placedSegments(self.plan)
        self.alignCheck.visible = bool(notInPlace(self.store, placed) or partedFromScan(placed))
        self.alignCheck.checked = not vouchedFor(self.store)
        self.anatomyCheck.checked = usesAnatomy(self.plan)
        self.anatomyButton.visible = self.store.node("Anatomy") is not None
        bone = targets.showsBone
        applies = {"ventricles_mm": usesAnatomy(self.plan), "bone": bone}
        applies |= dict.fromkeys(("bone_hu", "bone_allowed_mm"), bone and settings.bone)
        self.margins.refresh(hidden=[name for name, used in applies.items() if not used])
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
            partial(setPlanning, self.store),
        )
        self.form.addRow(_("Planning image:"), self.panel.follow(self.planning).widget)
        self.alignCheck = checkBox(
            _("Align first"),
            _("Align the segments' scans to the planning image. Untick this only if they are in place."),
            partial(self.store.setValue, "AlignFirst"),
        )
        self.form.addRow(self.alignCheck)
        self.preset = Choice(
            [(None, _("Own margins")), *((key, preset.title) for key, preset in PRESETS.items())],
            _("Sets the margins below, which you can still change."),
            self._setPreset,
        )
        self.advice, self.mismatch = label(), label()
        self.mismatch.styleSheet = f"color: {PROBLEM_COLOR}"
        self.form.addRow(_("Guideline:"), self.preset.widget)
        self.form.addRow(column(self.advice, self.mismatch))
        self.parts = SegmentListPicker(
            self.plan, "Parts", _("The GTV is the union of these, such as lesion and cavity."), self._unusable
        )
        self.oedemaCheck = checkBox(
            _("Leave out the oedema"),
            _("The GTV takes the lesion's core and what you painted. The lesion's own segment stays whole."),
            partial(self.plan.setValue, "WithoutOedema"),
        )
        self.barriers = SegmentListPicker(
            self.plan,
            "Barriers",
            _("Segments of your own that the CTV goes around."),
            self._unusable,
            suggested_allowance_mm,
        )
        self.inside = SegmentPicker(
            self.plan, "Inside", _("Anywhere"), _("The CTV never leaves this segment.")
        )
        self.anatomyCheck = checkBox(
            _("Stop at skull, falx and tentorium"),
            _("In a head, find them and the ventricles as segments that you can edit."),
            partial(self.plan.setValue, "UseAnatomy"),
        )
        self.anatomyButton = button(
            _("Edit anatomy"), _("Open what was found in Segment Editor."), partial(self._edit, "Anatomy")
        )
        self.form.addRow(_("GTV:"), column(self.panel.follow(self.parts).widget, self.oedemaCheck))
        self.form.addRow(row(self.anatomyCheck, self.anatomyButton))
        self.form.addRow(_("Other barriers:"), self.panel.follow(self.barriers).widget)
        self.form.addRow(_("Keep CTV inside:"), self.panel.follow(self.inside).widget)

    def _buildMargins(self) -> None:
        labels = {
            "ctv_mm": _("CTV margin (mm):"),
            "ptv_mm": _("PTV margin (mm):"),
            "ventricles_mm": _("CTV into ventricles (mm):"),
            "bone": _("Stop at bone:"),
            "bone_hu": _("Bone threshold (HU):"),
            "bone_allowed_mm": _("CTV into bone (mm):"),
        }
        self.margins = SettingsForm(self.plan, TargetSettings, labels, self.attempt)
        self.form.addRow(self.margins.widget)
        self.suffix = qt.QLineEdit()
        self.suffix.placeholderText = _("Optional: High, 6000 or 2")
        self.suffix.toolTip = _(
            "Gives TG-263 names such as PTV_High, PTV_6000 (cGy) or PTV2 (second lesion). "
            "Each is a set of targets with its own steps."
        )
        self.suffix.connect("editingFinished()", self._setSuffix)
        self.form.addRow(_("Dose level or phase:"), self.suffix)

    def _unusable(self) -> list[SegmentChoice | None]:
        """The draft is replaced by every click, and targets cannot be made from themselves."""
        return [*self.logic.lesions.draft.segments, *map(self.plan.target, KINDS)]

    def _make(self, notes: Sequence[str] = (), warnings: Sequence[str] = ()) -> None:
        """Each scan that needs it is aligned first, and then each core is found. A refusal stops all."""
        targets = self.logic.targets

        def aligned(found: Alignment) -> None:
            self._make([*notes, showAlignment(found, scan, targets.planning)], [*warnings, *found.warnings])

        def made(segments: TargetSegments) -> None:
            self.jobs.report([*warnings, *segments.warnings], "\n".join(notes))
            self._made()

        if scan := targets.nextToAlign(self.plan):
            self.start(partial(targets.alignTask, scan), aligned)
        elif lesion := targets.nextToCut(self.plan):
            self.start(
                partial(targets.cores.task, lesion), lambda told: self._make(notes, [*warnings, *told])
            )
        else:
            self.start(partial(targets.updateTask, self.plan), made)

    def _setPreset(self, key: str | None) -> None:
        if key is not None:
            self.plan.changeSettings(TargetSettings, ctv_mm=PRESETS[key].ctv_mm, ptv_mm=PRESETS[key].ptv_mm)
            self.plan.setValue("WithoutOedema", None)
        self.plan.setValue("Preset", key or "own")
        self.plan.setValue("UseAnatomy", key is not None)

    def _setSuffix(self) -> None:
        if self.suffix.modified:
            self.suffix.modified = False
            self.attempt(lambda: selectPlan(self.store, self.suffix.text))
            self.refresh()

    def _undo(self) -> None:
        self.attempt(lambda: self.jobs.write(self.logic.targets.history.undo))

    def _edit(self, key: str) -> None:
        volumes = [self.store.node("Planning"), *(channel.node for channel in self.store.channels())]
        openSegmentEditor(self.store.node(key), *filter(None, volumes))
        allowOverlap()

    def _showStates(self, states: list[TargetState]) -> None:
        self.table.visible = bool(states)
        self.table.rowCount = len(states)
        for line, state in enumerate(states):
            stemMl = self.logic.targets.brainstemMl(state.segment)
            self.table.setColumnHidden(2, stemMl is None)
            cells = (state.name, f"{state.volumeMl:.1f}", f"{stemMl or 0:.1f}", _stateText(state))
            for place, cell in enumerate(cells):
                item = qt.QTableWidgetItem(cell)
                if state.outOfDate:
                    item.setForeground(qt.QBrush(qt.QColor(PROBLEM_COLOR)))
                self.table.setItem(line, place, item)
        for place in range(self.table.columnCount - 1):  # the last takes the rest
            self.table.resizeColumnToContents(place)
        fitRows(self.table, len(states))


def _stateText(state: TargetState) -> str:
    if state.outOfDate:
        return _("Out of date")
    return _("Edited by hand") if state.edited else _("Up to date")
