"""The panel: outlining on top, the radiotherapy steps folded below it."""

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.ui.controls import button, checkBox, section
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import NodePicker

from ..logic.logic import SeedTumorDetectLogic
from ..logic.sample import loadSample
from .alignSection import AlignSection
from .exportSection import ExportSection
from .outlineSection import OutlineSection
from .targetSection import TargetSection


class SeedTumorDetectWidget(Panel):
    logicClass = SeedTumorDetectLogic

    def build(self, layout: "qt.QVBoxLayout") -> None:
        self.outline = self.follow(OutlineSection(self, layout))
        self._buildAdvanced(section(layout, _("Advanced outlining"), collapsed=True))
        self.align = self.follow(AlignSection(self, layout, self.outline))
        self.targets = self.follow(TargetSection(self, layout))
        self.export = self.follow(ExportSection(self, layout))
        self.sampleButton = button(
            _("Load the phantom"),
            _("A generated head with a glioma, its planning CT and the falx, to try every step on."),
            self._loadSample,
        )
        layout.addWidget(self.sampleButton)
        self.outline.takeMessages()

    def refresh(self) -> None:
        super().refresh()
        self.mapsCheck.visible = self.store.settings(DetectSettings).method == "fcm-regions"
        self.mapsCheck.checked = self.store.value("WriteMaps", False)

    def exit(self) -> None:
        self.outline.clicks.stopPlacing()

    def segmentsEdited(self, node: "slicer.vtkMRMLSegmentationNode") -> None:
        # While another module is showing, each brush stroke need not pay for this: entering catches up.
        if self.body.visible:
            self.enter()

    def sceneClosing(self) -> None:
        super().sceneClosing()
        self.outline.stop()
        self.logic.lesions.forget()
        self.logic.targets.forget()

    def _loadSample(self) -> None:
        question = _("The phantom will replace the chosen volumes, planning image and barriers. Load it?")
        inUse = self.store.node("Planning") or self.outline.clicks.indices()
        if not inUse or slicer.util.confirmOkCancelDisplay(question):
            self.outline.attempt(lambda: loadSample(self.store))

    def _buildAdvanced(self, form: "qt.QFormLayout") -> None:
        labels = {
            "method": _("Method:"),
            "percent_of_max": _("PET threshold (%):"),
            "classes": _("Classes:"),
            "norm": _("Norm:"),
            "adaptive": _("Adaptive fuzziness:"),
        }
        words = {"auto": _("Default"), "fcm-regions": _("Fuzzy c-means and regions")}
        self.method = self.follow(
            SettingsForm(self.store, DetectSettings, labels, self.outline.attempt, words)
        )
        form.addRow(self.method.widget)
        self.mapsCheck = checkBox(
            _("Also output the class map and the region map"),
            _("The two label volumes that this method lays over each other."),
            lambda checked: self.store.setValue("WriteMaps", checked),
        )
        form.addRow(self.mapsCheck)
        self.output = NodePicker(
            self.store,
            "Lesions",
            "vtkMRMLSegmentationNode",
            _("A new segmentation"),
            _("Where outlines go. Its other segments are never changed."),
        )
        form.addRow(_("Output:"), self.follow(self.output).widget)
