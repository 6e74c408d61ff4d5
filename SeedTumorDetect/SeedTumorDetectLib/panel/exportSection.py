"""The section that writes the targets as DICOM."""

import os
from typing import TYPE_CHECKING

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.ui.controls import Choice, button, pathEdit
from MultispectralSlicer.ui.panel import Panel

from ..logic.plans import segmentList
from .sections import Section, SegmentListPicker

if TYPE_CHECKING:
    from multispectral.io.dicom.export import Export


class ExportSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout") -> None:
        super().__init__(panel, layout, _("Export as DICOM"), collapsed=True)
        self.others = SegmentListPicker(
            self.store,
            "Others",
            _("Segments to export beside the targets, such as organs at risk."),
            self._unusable,
        )
        self.form.addRow(_("Also export:"), panel.follow(self.others).widget)
        self.series = self._pathEdit(
            "SeriesFolder",
            ctk.ctkPathLineEdit.Dirs,
            _("The planning image's original files. Not needed if the DICOM module loaded it."),
        )
        self.form.addRow(_("Series folder:"), self.series)
        self.format = Choice(
            [("rtstruct", _("RT Structure Set")), ("seg", _("DICOM Segmentation"))],
            _("Planning systems read structure sets."),
            lambda format: self.store.setValue("ExportFormat", format),
        )
        self.form.addRow(_("Format:"), self.format.widget)
        writable = ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Writable
        self.file = self._pathEdit("ExportFile", writable, _("The one file to write. It holds no images."))
        self.file.nameFilters = [_("DICOM files") + " (*.dcm)"]
        self.form.addRow(_("File:"), self.file)
        self.exportButton = button(
            _("Export"), _("Write the structures on the original series."), self._export
        )
        self.form.addRow(self.exportButton)
        self.addStatus()

    def refresh(self) -> None:
        for edit, key in ((self.series, "SeriesFolder"), (self.file, "ExportFile")):
            if edit.currentPath != self.store.value(key, ""):
                edit.currentPath = self.store.value(key, "")
        self.format.show(self.store.value("ExportFormat"))
        self.enable(self.exportButton, self.logic.exportObstacle(self._others()) or self._missingPath())

    def _pathEdit(self, key: str, filters: int, toolTip: str) -> "ctk.ctkPathLineEdit":
        return pathEdit(filters, toolTip, lambda path: self.store.setValue(key, path))

    def _path(self, key: str) -> str:
        """Windows' "Copy as path" adds quotation marks."""
        return os.path.expanduser(self.store.value(key, "").strip().strip('"'))

    def _others(self) -> list[SegmentChoice]:
        return [item.segment for item in segmentList(self.store, "Others")]

    def _unusable(self) -> list[SegmentChoice | None]:
        return [self.store.segment("Draft"), *(state.segment for state in self.logic.targets.allStates())]

    def _missingPath(self) -> str:
        fromDatabase = self.store.node("Planning").GetAttribute("DICOM.instanceUIDs")
        if not self._path("SeriesFolder") and not fromDatabase:
            return _("Choose the series folder, as the planning image is not from the DICOM database.")
        return "" if self._path("ExportFile") else _("Choose the file to write.")

    def _export(self) -> None:
        path, series = os.path.abspath(self._path("ExportFile")), self._path("SeriesFolder")
        if os.path.isfile(path) and not slicer.util.confirmOkCancelDisplay(
            _("Replace {path}?").format(path=path)
        ):
            return

        def written(export: "Export") -> None:
            names = ", ".join(export.volumes_ml)
            self.jobs.report(export.warnings, _("Wrote {names} to {path}.").format(names=names, path=path))

        self.start(lambda: self.logic.exportTask(path, series, self.format.value(), self._others()), written)
