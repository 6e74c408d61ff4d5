"""What the panel's sections share."""

from collections.abc import Callable
from typing import Any, TypeVar

import qt
from slicer.i18n import tr as _

from multispectral.base.limits import MAX_MARGIN_MM
from MultispectralSlicer.scene.segments import sceneSegments
from MultispectralSlicer.scene.store import SegmentChoice, Store
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.controls import Choice, Rows, label, row, section, showNumber, showText, spinBox
from MultispectralSlicer.ui.panel import Panel

from ..logic.plans import ListedSegment, segmentList, setSegmentList

T = TypeVar("T")


class Section:
    """A folding part of the panel. Progress and messages appear in the section that caused them."""

    def __init__(self, panel: Panel, layout: "qt.QLayout", title: str, collapsed: bool) -> None:
        self.panel, self.logic, self.store, self.jobs = panel, panel.logic, panel.store, panel.jobs
        self.form = section(layout, title, collapsed)
        self.reason = label()
        self._status = row()

    def unfold(self) -> None:
        self.form.parentWidget().collapsed = False

    def addStatus(self) -> None:
        self.form.addRow(self.reason)
        self.form.addRow(self._status)

    def enable(self, button: "qt.QPushButton", obstacle: str) -> None:
        """Show beside a disabled button what it waits for."""
        button.enabled = not obstacle and not self.jobs.running
        waiting = self.jobs.runningForAnother(self)
        showText(self.reason, _("Wait for the running step, or cancel it.") if waiting else obstacle)

    def start(self, prepare: Callable[[], Task[Any]], done: Callable[[Any], None] | None = None) -> None:
        """Without `done`, the result's warnings are shown."""
        self.takeMessages()
        self.jobs.start(prepare, done or (lambda result: self.jobs.report(result.warnings)), owner=self)

    def attempt(self, action: Callable[[], T]) -> T | None:
        self.takeMessages()
        return self.jobs.perform(action)

    def takeMessages(self) -> None:
        self._status.layout().addWidget(self.jobs.widget)


class SegmentListPicker:
    """A row for each chosen segment, and an empty row that adds one.

    With `allowance`, which suggests one from a segment's name, each row also has an allowance in mm.
    """

    def __init__(
        self,
        store: Store,
        key: str,
        toolTip: str,
        leftOut: Callable[[], list[SegmentChoice | None]],
        allowance: Callable[[str], float] | None = None,
    ) -> None:
        self._store, self._key, self._toolTip = store, key, toolTip
        self._leftOut, self._allowance = leftOut, allowance
        self._rows = Rows(self._makeRow)
        self.widget = self._rows.widget
        self.choices: list[Choice] = []
        self.allowances: list[qt.QDoubleSpinBox] = []

    def refresh(self) -> None:
        items, leftOut = segmentList(self._store, self._key), self._leftOut()
        offered = [(segment, text) for segment, text in sceneSegments() if segment not in leftOut]
        self._rows.show(len(items) + 1)
        for item, choice, box in zip([*items, None], self.choices, self.allowances, strict=False):
            choice.setItems([(None, _("Remove") if item else _("Add a segment")), *offered])
            choice.show(item and item.segment)
            box.visible = bool(item and self._allowance)
            if item:
                showNumber(box, item.allowedMm)

    def _makeRow(self, index: int) -> "qt.QWidget":
        choice = Choice([], self._toolTip, lambda segment: self._setSegment(index, segment))
        toolTip = _("How far the CTV may go on, in mm, after it has entered this barrier.")
        box = spinBox((0, MAX_MARGIN_MM), toolTip, lambda mm: self._setAllowance(index, mm), decimals=1)
        box.prefix, box.suffix = _("up to "), _(" mm in")
        self.choices.append(choice)
        self.allowances.append(box)
        made = row(choice.widget, box)
        made.layout().setStretch(0, 1)
        return made

    def _setSegment(self, index: int, segment: SegmentChoice | None) -> None:
        items = segmentList(self._store, self._key)
        if segment is None:
            del items[index : index + 1]
        elif segment not in (item.segment for item in items):
            items[index : index + 1] = [
                ListedSegment(segment, self._allowance(segment.name) if self._allowance else 0)
            ]
        setSegmentList(self._store, self._key, items)
        self.refresh()

    def _setAllowance(self, index: int, mm: float) -> None:
        items = segmentList(self._store, self._key)
        items[index] = ListedSegment(items[index].segment, mm)
        setSegmentList(self._store, self._key, items)
