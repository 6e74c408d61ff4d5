"""The test behind Slicer's Reload and Test button, and CTest's."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from multispectral.settings.cluster import ClusterSettings
from multispectral.settings.compare import CompareSettings
from MultispectralSlicer.samples import addExampleStrokes, loadHeadPhantom
from MultispectralSlicer.scene.store import SegmentChoice

from .logic.logic import MultispectralSegmentationLogic


class MultispectralSegmentationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def runTest(self) -> None:
        self.setUp()
        self.test_findsThePhantomsTissues()

    def test_findsThePhantomsTissues(self) -> None:
        logic, sample = MultispectralSegmentationLogic(), loadHeadPhantom(3)
        mask = SegmentChoice(sample.brain, "Brain")
        strokes = addExampleStrokes(sample)
        self.delayDisplay("Clustering, then classifying from strokes")
        for result in (
            logic.cluster(sample.channels, ClusterSettings(classes=7), mask=mask),
            logic.classify(sample.channels, training=strokes, mask=mask),
        ):
            table = logic.compare(result.segmentation, sample.truth, CompareSettings(pairing="overlap"))
            names = [table.GetCellText(row, 1) for row in range(table.GetNumberOfRows())]
            dice = dict(zip(names, slicer.util.arrayFromTableColumn(table, "Dice"), strict=True))
            for tissue in ("White matter", "Oedema"):
                self.assertGreater(max(score for name, score in dice.items() if tissue in name), 0.75, tissue)
        self.delayDisplay("Test passed")
