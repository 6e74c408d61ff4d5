import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from MultispectralSegmentationLib.logic.givingWay import comeBackInOpenedScenes
from MultispectralSegmentationLib.logic.logic import MultispectralSegmentationLogic
from MultispectralSegmentationLib.logic.output import Extras
from MultispectralSegmentationLib.panel.widget import MultispectralSegmentationWidget
from MultispectralSegmentationLib.selfTest import MultispectralSegmentationTest
from MultispectralSlicer.samples import registerSampleData

__all__ = [
    "Extras",
    "MultispectralSegmentation",
    "MultispectralSegmentationLogic",
    "MultispectralSegmentationTest",
    "MultispectralSegmentationWidget",
]


class MultispectralSegmentation(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        super().__init__(parent)
        parent.title = _("Multispectral Segmentation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Plots", "Segmentations", "Tables", "Volumes"]
        parent.contributors = ["The MultispectralSegmentation contributors"]
        parent.helpText = _(
            "<p>Divides several aligned volumes of one patient, such as T1, T2 and FLAIR, into tissues.</p>"
            "<p>Choose the volumes and press <b>Apply</b>: the classes are found automatically. To teach it "
            "your own, choose <b>Painted segments</b> and paint a few strokes of each tissue. Under "
            "<b>Classes</b> you can rename, group and save them for other scans.</p>"
            "<p>Research software, not a medical device. Check every result on the images.</p>"
        )
        parent.acknowledgementText = _("The README lists the papers that the methods come from.")
        slicer.app.connect("startupCompleted()", registerSampleData)
        slicer.app.connect("startupCompleted()", comeBackInOpenedScenes)
