"""The panel on a head without a mask, and repeated runs of the integrated loop."""

import numpy as np
import pytest
import slicer
import vtk

from host import user
from host.scenes import segment_names
from multispectral import ClassifySettings, ClusterSettings
from multispectral.phantom import Tissue, make_phantom
from MultispectralSegmentationLib.panel import widget
from MultispectralSlicer.samples import loadPhantom

PHANTOM = make_phantom(3)


@pytest.fixture
def panel(app, monkeypatch):
    monkeypatch.setattr(widget, "loadHeadPhantom", lambda: loadPhantom(PHANTOM, "Head"))
    panel = app.open("MultispectralSegmentation")
    user.click(panel.headButton)
    return panel


def apply(panel):
    user.click(panel.applyButton)
    user.wait(panel)
    return slicer.util.arrayFromVolume(panel.workspace.output.labelmap).copy()


def terminology(node, index):
    value = vtk.reference("")
    node.GetSegmentation().GetNthSegment(index).GetTag("TerminologyEntry", value)
    return str(value)


def test_a_head_gets_named_tissues_whose_terminology_follows_their_names(panel):
    panel.store.setSegment("Mask", None)
    scalp = PHANTOM.mask(Tissue.SCALP).array
    assert not apply(panel)[scalp].any()
    node = panel.store.node("Output")
    assert segment_names(node)[:3] == ["CSF", "Grey matter", "White matter"]
    assert "White Matter" in terminology(node, 2)
    user.select(panel.classes.tree, panel.classes.items[3])
    user.enter(panel.classes.editor.name, "Something else")
    assert "White Matter" not in terminology(node, 2) and "Gray Matter" in terminology(node, 1)

    panel.store.changeSettings(ClusterSettings, mask="all")
    assert apply(panel)[scalp].any() and "Gray Matter" not in terminology(node, 1)


def test_integrated_em_gives_the_same_result_on_every_apply(panel):
    panel.store.changeSettings(ClusterSettings, method="kmeans", classes=4)
    apply(panel)
    user.choose(panel.method.source.widget, "The class list, saved or edited")
    panel.store.changeSettings(ClassifySettings, method="integrated", iterations=3)
    assert np.array_equal(apply(panel), apply(panel))
