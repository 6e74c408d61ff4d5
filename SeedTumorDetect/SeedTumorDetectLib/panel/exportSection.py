"""The section that writes the targets as DICOM."""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from multispectral.base.progress import Progress
from MultispectralSlicer.scene.scans import databaseFiles
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.controls import Choice, button, checkBox, pathEdit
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
            _("The folder with the planning image's original DICOM files."),
        )
        self._seriesLabel = qt.QLabel(_("DICOM folder:"))
        self.form.addRow(self._seriesLabel, self.series)
        self.format = Choice(
            [("rtstruct", _("RT Structure Set")), ("seg", _("DICOM Segmentation"))],
            _("Planning systems read structure sets."),
            lambda format: self.store.setValue("ExportFormat", format),
        )
        self.form.addRow(_("Format:"), self.format.widget)
        self.structureSet = self._pathEdit(
            "StructureSet",
            ctk.ctkPathLineEdit.Files,
            _("Optional: an existing structure set. The new file is a copy of it, with these added."),
        )
        self._structureSetLabel = qt.QLabel(_("Add to a copy of:"))
        self.form.addRow(self._structureSetLabel, self.structureSet)
        writable = ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Writable
        self.file = self._pathEdit(
            "ExportFile", writable, _("The one file to write. Export asks for it if this is empty.")
        )
        self.file.nameFilters = [_("DICOM files") + " (*.dcm)"]
        self.form.addRow(_("File:"), self.file)
        self.exportButton = button(
            _("Export"), _("Write the structures on the original series."), self._export
        )
        self.form.addRow(self.exportButton)
        self.addStatus()
        self.anywhere = checkBox(
            _("Export it where it lies"),
            _("For the next export alone. Tick this only if you have seen that each structure is in place."),
            lambda checked: None,
        )
        self.form.addRow(self.anywhere)
        self._misplacedOn: object = None

    def refresh(self) -> None:
        edits = {"SeriesFolder": self.series, "StructureSet": self.structureSet, "ExportFile": self.file}
        for key, edit in edits.items():
            if edit.currentPath != self.store.value(key, ""):
                edit.currentPath = self.store.value(key, "")
        self.anywhere.visible = doubted = self._misplacedOn == self._chosen()
        self.anywhere.checked = doubted and self.anywhere.checked
        self.format.show(self.store.value("ExportFormat"))
        self.structureSet.visible = self._structureSetLabel.visible = self.format.value() == "rtstruct"
        self.series.visible = self._seriesLabel.visible = (
            bool(self._path("SeriesFolder")) or not self._inDatabase()
        )
        self.enable(self.exportButton, self.logic.exportObstacle(self._others()) or self._missingSeries())

    def _pathEdit(self, key: str, filters: int, toolTip: str) -> "ctk.ctkPathLineEdit":
        return pathEdit(filters, toolTip, lambda path: self.store.setValue(key, path))

    def _path(self, key: str) -> str:
        """Windows' "Copy as path" adds quotation marks."""
        return os.path.expanduser(self.store.value(key, "").strip().strip('"'))

    def _others(self) -> list[SegmentChoice]:
        return [item.segment for item in segmentList(self.store, "Others")]

    def _unusable(self) -> list[SegmentChoice | None]:
        return [
            *self.logic.lesions.draft.segments,
            *(state.segment for state in self.logic.targets.allStates()),
        ]

    def _inDatabase(self) -> bool:
        planning = self.store.node("Planning")
        return bool(planning and databaseFiles(planning, first=1))

    def _missingSeries(self) -> str:
        if self._path("SeriesFolder") or self._inDatabase():
            return ""
        return _("Choose the planning image's DICOM folder, as it is not from the DICOM database.")

    def _chosenFile(self) -> str:
        """Empty if the user backs out. The file dialog asks about replacing by itself."""
        if not self._path("ExportFile"):
            filters = ";;".join(self.file.nameFilters)
            self.file.currentPath = qt.QFileDialog.getSaveFileName(
                self.file, _("Export"), "structures.dcm", filters
            )
            return self._path("ExportFile")
        path = os.path.abspath(self._path("ExportFile"))
        question = _("Replace {path}?").format(path=path)
        return path if not os.path.isfile(path) or slicer.util.confirmOkCancelDisplay(question) else ""

    def _export(self) -> None:
        path, series, format = self._chosenFile(), self._path("SeriesFolder"), self.format.value()
        into = self._path("StructureSet") if format == "rtstruct" else None
        if not path:
            return

        def written(export: "Export") -> None:
            names = ", ".join(export.volumes_ml)
            self.jobs.report(export.warnings, _("Wrote {names} to {path}.").format(names=names, path=path))

        def prepare() -> "Task[Export]":
            task = self.logic.exportTask(path, series, format, self._others(), into, anywhere)
            return replace(task, compute=partial(self._noting, task, self._chosen()))

        anywhere, self._misplacedOn = self.anywhere.checked, None
        self.start(prepare, written)

    def _noting(self, task: "Task[Export]", chosen: object, progress: Progress) -> "Export":
        """On the job's thread. Only a refusal of a structure's place brings up the way to overrule it."""
        from multispectral.image.body import Misplaced

        try:
            return task.compute(progress)
        except Misplaced:
            self._misplacedOn = chosen
            raise

    def _chosen(self) -> object:
        return self.store.node("Planning"), self._path("SeriesFolder"), self._others()
