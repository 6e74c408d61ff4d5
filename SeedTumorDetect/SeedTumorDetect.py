from importlib.util import find_spec

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

__all__ = ["SeedTumorDetect", "SeedTumorDetectWidget"]

if find_spec("MultispectralSlicer") is None:
    from SeedTumorDetectLib.missing import SeedTumorDetectWidget
else:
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
            "<p>Choose the volumes, press <b>Click in the lesion</b> and click in a slice view. Further "
            "clicks add or exclude tissue. <b>Accept</b> keeps the outline as a segment.</p>"
            "<p>The sections below align the MR to the planning CT, grow GTV, CTV and PTV around barriers, "
            "and export them as an RT Structure Set of the original series.</p>"
            "<p>Research software, not a medical device. Check every result on the images.</p>"
        )
        parent.acknowledgementText = _("The README lists the papers that the methods come from.")
