"""The section with the rarer choices of outlining."""

import qt
from slicer.i18n import tr as _

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.ui.controls import checkBox
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import NodePicker

from ..outlining.offers import settingLabels, unusedSettings
from .searchLimit import SearchLimit
from .sections import Section


class AdvancedSection(Section):
    def __init__(self, panel: Panel, layout: "qt.QLayout") -> None:
        super().__init__(panel, layout, _("Advanced outlining"), collapsed=True)
        self.limit = panel.follow(SearchLimit(panel))
        self.form.addRow(self.limit.widget)
        labels = {
            **settingLabels(),
            "method": _("Method:"),
            "classes": _("Classes:"),
            "norm": _("Distance:"),
            "fuzziness": _("Fuzziness:"),
            "adaptive": _("Adaptive fuzziness:"),
            "features": _("Derived images to add:"),
            "split_gain": _("Least gain of a split:"),
            "entropy_limit": _("Entropy limit:"),
        }
        words = {"auto": _("Automatic"), "fcm-regions": _("Fuzzy c-means and regions")}
        self.settings = SettingsForm(self.store, DetectSettings, labels, self.attempt, words)
        self.form.addRow(self.settings.widget)
        self.mapsCheck = checkBox(
            _("Also output the class map and the region map"),
            _("The two label volumes that this method lays over each other."),
            lambda checked: self.store.setValue("WriteMaps", checked),
        )
        self.form.addRow(self.mapsCheck)
        self.output = NodePicker(
            self.store,
            "Lesions",
            "vtkMRMLSegmentationNode",
            _("A new segmentation"),
            _("Where outlines go. Its other segments are never changed."),
        )
        self.form.addRow(_("Put outlines in:"), panel.follow(self.output).widget)
        self.addStatus()

    def refresh(self) -> None:
        self.settings.refresh(hidden=unusedSettings(self.store.channels()))
        self.mapsCheck.visible = self.store.settings(DetectSettings).method == "fcm-regions"
        self.mapsCheck.checked = self.store.value("WriteMaps", False)
        self.reason.visible = False
