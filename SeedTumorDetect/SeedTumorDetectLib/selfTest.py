"""The self-test behind Slicer's Reload and Test: the whole path, on the phantom."""

import tempfile
from pathlib import Path

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from multispectral.image.resampling import resample_labels
from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.segments import readSegment

from .logic.logic import SeedTumorDetectLogic
from .logic.sample import loadSample

_BONE_HU = 300


class SeedTumorDetectTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def runTest(self) -> None:
        self.setUp()
        self.test_fromClickToStructureSet()

    def test_fromClickToStructureSet(self) -> None:
        import pydicom

        from multispectral.phantom import WHOLE

        self.delayDisplay("Outlining the phantom's tumour")
        logic = SeedTumorDetectLogic()
        sample = loadSample(logic.store, spacing=2.0)
        phantom, ct = sample.phantom, logic.store.node("Planning")
        logic.detect(sample.channels, DetectSettings(seeds=[phantom.seed]))
        targets = logic.makeTargets(ct, [logic.accept()])
        gtv, ctv, ptv = (
            resample_labels(readSegment(*item, Frame(ct)), phantom.ct.grid) for item in targets[:3]
        )
        truth = phantom.mask(*WHOLE).array
        self.assertGreater(2 * np.sum(gtv & truth) / (gtv.sum() + truth.sum()), 0.8)
        self.assertTrue(ctv[gtv].all() and ptv[ctv].all())
        self.assertLess(np.sum(ctv & ~gtv & (phantom.ct.array > _BONE_HU)), 0.01 * ctv.sum())

        self.delayDisplay("Exporting the targets")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rtstruct.dcm")
            logic.export(path, logic.store.value("SeriesFolder"))
            names = [roi.ROIName for roi in pydicom.dcmread(path).StructureSetROISequence]
        self.assertEqual(names, ["GTV", "CTV", "PTV"])
        self.delayDisplay("Test passed")
