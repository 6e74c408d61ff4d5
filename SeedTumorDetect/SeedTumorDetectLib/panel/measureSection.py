"""The section that measures each lesion, and its change since a baseline."""

from functools import partial

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.settings.measure import MeasureSettings
from MultispectralSlicer.ui.controls import Choice, button, checkBox, fitRows
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import NodePicker

from ..logic.measuring import measureTask
from ..logic.plans import Plan, gtvParts
from .sections import Section

_SEGMENTATION = "vtkMRMLSegmentationNode"
_MOST_ROWS = 8


class MeasureSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout") -> None:
        super().__init__(panel, layout, _("Measure"), collapsed=True)
        self.lesions = NodePicker(
            self.store,
            "Measure",
            _SEGMENTATION,
            _("The lesions above"),
            _("Each of its segments is measured."),
        )
        self.baseline = NodePicker(
            self.store,
            "Baseline",
            _SEGMENTATION,
            _("None"),
            _("An earlier scan's lesions, to report the change. Align that scan to this one first."),
        )
        self.form.addRow(_("Lesions:"), panel.follow(self.lesions).widget)
        self.form.addRow(_("Compare with:"), panel.follow(self.baseline).widget)
        self.separately = checkBox(
            _("Also each separate lesion of a segment"),
            _("Pieces that do not touch get a row each, largest first."),
            partial(self.store.setValue, "MeasureSeparately"),
        )
        self.form.addRow(self.separately)
        self.measureButton = button(
            _("Measure"),
            _("Volume, diameters, place and intensities of each lesion, and SUV on PET."),
            self._measure,
        )
        self.form.addRow(self.measureButton)
        self.addStatus()
        self.tables = Choice(
            [], _("The tables are also nodes of the scene, to copy or save."), lambda _: self.refresh()
        )
        self.view = slicer.qMRMLTableView()
        self.view.verticalHeader().visible = False
        self.form.addRow(self.tables.widget)
        self.form.addRow(self.view)

    def refresh(self) -> None:
        ready = self._lesions() and self.store.channels()
        self.enable(self.measureButton, "" if ready else _("Outline a lesion, or choose a segmentation."))
        self.separately.checked = self.store.value("MeasureSeparately", True)
        titles = [title for title in self.store.value("Measured", []) if self.store.node(f"Measured.{title}")]
        self.tables.setItems([(title, title) for title in titles])
        table = self.store.node(f"Measured.{self.tables.value()}")
        self.tables.widget.visible = self.view.visible = table is not None
        if self.view.mrmlTableNode() is not table:
            self.view.setMRMLTableNode(table)
        if table is not None:
            self.view.setColumnHidden(0, table.GetColumnName(0) == "Label")
            self.view.resizeColumnsToContents()
            fitRows(self.view, min(table.GetNumberOfRows(), _MOST_ROWS))

    def _lesions(self) -> "slicer.vtkMRMLSegmentationNode | None":
        gtv = (part.node for part in gtvParts(Plan(self.store)))
        return self.store.node("Measure") or self.store.node("Lesions") or next(gtv, None)

    def _measure(self) -> None:
        settings, baseline = MeasureSettings(lesions=self.separately.checked), self.store.node("Baseline")
        self.start(
            lambda: measureTask(self.store, self._lesions(), self.store.channels(), settings, baseline)
        )
