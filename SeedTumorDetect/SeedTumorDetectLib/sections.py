"""What the panel's sections share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import qt
from slicer.i18n import tr as _

from multispectral.settings.margin import MAX_MARGIN_MM
from MultispectralSlicer.controls import Choice, label, row, section
from MultispectralSlicer.jobs import Task
from MultispectralSlicer.pickers import sceneSegments
from MultispectralSlicer.store import SegmentChoice, Store

from .plans import Listed, listed, setListed

if TYPE_CHECKING:
    from .widget import SeedTumorDetectWidget

T = TypeVar("T")


class Section:
    """A folding part of the panel. Progress and messages appear in the section that caused them."""

    def __init__(
        self, panel: "SeedTumorDetectWidget", layout: "qt.QLayout", title: str, collapsed: bool
    ) -> None:
        self.panel, self.logic, self.store, self.jobs = panel, panel.logic, panel.store, panel.jobs
        self.form = section(layout, title, collapsed)
        self.reason = label()
        self._status = row()

    @property
    def working(self) -> bool:
        return self.jobs.running and self.panel.lastStarted is self

    def addStatus(self) -> None:
        self.form.addRow(self.reason)
        self.form.addRow(self._status)

    def enable(self, button: "qt.QPushButton", obstacle: str) -> None:
        """Show beside a disabled button what it waits for."""
        button.enabled = not obstacle
        self.reason.text = obstacle
        self.reason.visible = bool(obstacle)

    def start(self, prepare: Callable[[], Task[T]], done: Callable[[T], None]) -> None:
        self.takeMessages()
        self.panel.lastStarted = self
        self.jobs.start(prepare, done)

    def attempt(self, action: Callable[[], T]) -> T | None:
        self.takeMessages()
        self.jobs.say("")
        return self.jobs.attempt(action)

    def report(self, outcome: str, warnings: list[str]) -> None:
        self.jobs.say("\n".join(filter(None, [outcome, *warnings])), problem=bool(warnings))

    def takeMessages(self) -> None:
        self._status.layout().addWidget(self.jobs.widget)


class SegmentList:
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
        self.widget = qt.QWidget()
        self._layout = qt.QVBoxLayout(self.widget)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(2)
        self.choices: list[Choice] = []
        self.allowances: list[qt.QDoubleSpinBox] = []
        self._rows: list[qt.QWidget] = []

    def refresh(self) -> None:
        items, leftOut = listed(self._store, self._key), self._leftOut()
        offered = [(segment, text) for segment, text in sceneSegments() if segment not in leftOut]
        # Rows are hidden, never deleted, since a row's own signal may be what brought us here.
        while len(self._rows) <= len(items):
            self._addRow(len(self._rows))
        for index, widget in enumerate(self._rows):
            item = items[index] if index < len(items) else None
            widget.visible = index <= len(items)
            self.choices[index].setItems([(None, _("Remove") if item else _("Add a segment")), *offered])
            self.choices[index].show(item and item.segment)
            box = self.allowances[index]
            box.visible = bool(item and self._allowance)
            if item and box.value != item.allowedMm:
                box.blockSignals(True)
                box.value = item.allowedMm
                box.blockSignals(False)

    def _addRow(self, index: int) -> None:
        choice = Choice([], self._toolTip, lambda segment: self._setSegment(index, segment))
        box = qt.QDoubleSpinBox()
        box.setRange(0, MAX_MARGIN_MM)
        box.decimals = 1
        box.prefix, box.suffix = _("enter by "), _(" mm")
        box.toolTip = _("How far the CTV may go on, in mm, after it has entered this barrier.")
        box.keyboardTracking = False
        box.connect("valueChanged(double)", lambda mm: self._setAllowance(index, mm))
        self.choices.append(choice)
        self.allowances.append(box)
        self._rows.append(row(choice.widget, box))
        self._rows[-1].layout().setStretch(0, 1)
        self._layout.addWidget(self._rows[-1])

    def _setSegment(self, index: int, segment: SegmentChoice | None) -> None:
        items = listed(self._store, self._key)
        if segment is None:
            del items[index : index + 1]
        elif segment not in (item.segment for item in items):
            name = segment.node.GetSegmentation().GetSegment(segment.segmentId).GetName()
            items[index : index + 1] = [Listed(segment, self._allowance(name) if self._allowance else 0)]
        setListed(self._store, self._key, items)
        self.refresh()

    def _setAllowance(self, index: int, mm: float) -> None:
        items = listed(self._store, self._key)
        items[index] = Listed(items[index].segment, mm)
        setListed(self._store, self._key, items)
