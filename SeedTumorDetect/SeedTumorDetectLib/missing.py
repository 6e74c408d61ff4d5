"""The panel that is shown when this module's folder was added without the one that holds the core."""

import qt
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget


class SeedTumorDetectWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.problemLabel = qt.QLabel(
            _(
                "This module needs the folder MultispectralSegmentation, which lies beside its own. Add it "
                "under Edit > Application Settings > Modules > Additional module paths, and restart Slicer."
            )
        )
        self.problemLabel.wordWrap = True
        self.layout.addWidget(self.problemLabel)
        self.layout.addStretch(1)
