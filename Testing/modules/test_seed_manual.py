"""The script in Seed Tumor Detect's page of the manual."""

import re
from pathlib import Path

import pytest
import slicer

from multispectral.phantom import CORE
from SeedTumorDetectLib.logic.sample import loadSample


def test_the_manuals_script_outlines_the_core_and_makes_targets(app):
    phantom = loadSample(app.open("SeedTumorDetect").store, spacing=3.0).phantom
    manual = (Path(__file__).parents[2] / "docs" / "seed-tumor-detect.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    made = {"slicer": slicer}
    exec(script, made)
    assert made["draft"].volumeMl == pytest.approx(phantom.mask(*CORE).array.sum() * 3**3 / 1000, rel=0.2)
    node, segment = made["targets"].ctv
    assert node.GetSegmentation().GetSegment(segment).GetName() == "CTV"
