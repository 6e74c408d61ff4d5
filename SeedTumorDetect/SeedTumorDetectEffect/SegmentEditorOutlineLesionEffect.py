"""The effect's entry. Slicer loads this file under its folder's name, so it lies here alone."""

from pathlib import Path
from typing import Any

import qt
import slicer
import vtk
from SegmentEditorEffects import AbstractScriptedSegmentEditorEffect
from slicer.i18n import tr as _

from SeedTumorDetectLib.effect.options import EffectOptions
from SeedTumorDetectLib.effect.registration import EFFECT_NAME, newEffect


class SegmentEditorOutlineLesionEffect(AbstractScriptedSegmentEditorEffect):
    def __init__(self, scriptedEffect: Any) -> None:
        scriptedEffect.name = EFFECT_NAME
        scriptedEffect.title = _("Outline lesion")
        scriptedEffect.requireSegments = False  # the first mark adds one
        super().__init__(scriptedEffect)
        self.options: EffectOptions | None = None

    def clone(self) -> Any:
        return newEffect()

    def icon(self) -> "qt.QIcon":
        return qt.QIcon(str(Path(__file__).parents[1] / "Resources" / "Icons" / "SeedTumorDetect.png"))

    def helpText(self) -> str:
        # The editor shows what comes before the first break, and folds the rest away.
        return "<html>" + _(
            "Click in a lesion, or drag a box around it, to outline it in 3D<br>."
            '<ul style="margin: 0">'
            "<li>Further clicks, scribbles and lassos add to it. With <b>Ctrl</b> they remove.</li>"
            "<li><b>C</b>, <b>S</b> and <b>L</b> choose the tool. <b>Z</b> and <b>Y</b> undo and redo.</li>"
            "<li>The next mark keeps what you paint or erase with other effects.</li></ul>"
            "<p>Research software, not a medical device. Check every slice.</p>"
        )

    def setupOptionsFrame(self) -> None:
        self.options = EffectOptions(self.scriptedEffect)
        self.scriptedEffect.addOptionsWidget(self.options.widget)

    def activate(self) -> None:
        if self.options is not None:
            self.options.setActive(True)

    def deactivate(self) -> None:
        if self.options is not None:
            self.options.setActive(False)

    def cleanup(self) -> None:
        if self.options is not None:
            self.options.close()
            self.options = None

    def processInteractionEvents(
        self, interactor: vtk.vtkRenderWindowInteractor, event: int, viewWidget: "slicer.qMRMLWidget"
    ) -> bool:
        if self.options is None or viewWidget.className() != "qMRMLSliceWidget":
            return False
        return self.options.handle(interactor, event, viewWidget.mrmlSliceNode())
