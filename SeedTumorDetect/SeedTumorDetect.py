from importlib.util import find_spec

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

__all__ = ["SeedTumorDetect", "SeedTumorDetectWidget"]

_COMPLETE = find_spec("MultispectralSlicer") is not None

if not _COMPLETE:
    from SeedTumorDetectLib.missing import SeedTumorDetectWidget
else:
    from SeedTumorDetectLib.effect.registration import registerEffect
    from SeedTumorDetectLib.logic.logic import SeedTumorDetectLogic
    from SeedTumorDetectLib.panel.widget import SeedTumorDetectWidget  # type: ignore[assignment]
    from SeedTumorDetectLib.selfTest import SeedTumorDetectTest

    __all__ += ["SeedTumorDetectLogic", "SeedTumorDetectTest"]


class SeedTumorDetect(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        super().__init__(parent)
        parent.title = _("Seed Tumor Detect")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        # Not MultispectralSegmentation: without it Slicer would drop this module, and say nothing.
        parent.dependencies = ["Markups", "Segmentations", "Tables", "Transforms"]
        parent.contributors = ["The MultispectralSegmentation contributors"]
        parent.helpText = _(
            "<p>Outlines a tumour in 3D from one click, and makes radiotherapy targets from it.</p>"
            "<p>Click in the lesion in a slice view, or drag a box around it. Further marks add to it, and "
            "with Ctrl they remove. <b>Accept</b> keeps the outline as a segment. Segment Editor's effect "
            "<b>Outline lesion</b> does the same.</p>"
            "<p>The sections below measure the lesions, grow GTV, CTV and PTV on the planning CT, and export "
            "them as an RT Structure Set of the original series.</p>"
            "<p>Research software, not a medical device. Check every result on the images.</p>"
        )
        parent.acknowledgementText = _("The README lists the papers that the methods come from.")
        if _COMPLETE:
            slicer.app.connect("startupCompleted()", registerEffect)
