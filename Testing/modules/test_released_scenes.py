"""Scenes that release 0.1.0 saved from each panel, on the phantom. Every later release opens them whole."""

from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import slicer
from scipy import ndimage

from host import scenes, user
from host.mouse import Mouse
from multispectral import ClassifySettings, ClusterSettings, DetectSettings, TargetSettings, Volume
from MultispectralSegmentation import Extras
from SeedTumorDetectLib.logic.plans import Plan, segmentList

ROLES = ["t1", "t1c", "t2", "flair"]
CLASSES = ["CSF", "Grey matter", "White matter", "Oedema", "Tumour core", "Cyst"]
TARGETS_ML = {
    "GTV_4600": 36.16, "CTV_4600": 219.392, "PTV_4600": 286.784,
    "GTV_6000": 36.16, "CTV_6000": 130.048, "PTV_6000": 179.072,
}  # fmt: skip


def opened(app, module, name):
    panel = app.open(module)
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(Path(__file__).parent / "data" / name))
    assert not panel.store.problem()
    return panel


@pytest.fixture
def classified(app):
    return opened(app, "MultispectralSegmentation", "classes-version-1.mrb")


@pytest.fixture
def planned(app):
    return opened(app, "SeedTumorDetect", "targets-version-1.mrb")


def test_the_segmentation_panel_has_its_inputs_and_settings(classified):
    store = classified.store
    assert [(node.GetName(), role) for node, role in store.channels()] == [(f"Head {r}", r) for r in ROLES]
    assert (store.segment("Mask").name, store.node("Training").GetName()) == ("Brain", "Head strokes")
    assert store.settings(ClusterSettings) == ClusterSettings(
        method="fcm", classes=4, fuzziness=1.5, context=0.25
    )
    assert store.settings(ClassifySettings) == ClassifySettings(
        method="bayes", bias="off", context="off", cross_validate=True
    )
    assert store.settings(Extras) == Extras(uncertainty=True)
    assert classified.method.source.widget.currentText == "Painted segments"


def test_the_segmentation_panel_has_its_classes_and_result(classified):
    tree, output = classified.workspace.classes, classified.workspace.output
    assert [node.name for node in tree.classes] == scenes.segment_names(output.segmentation) == CLASSES
    assert [leaf.name for leaf in tree[8].leaves] == ["Enhancing tumour", "Necrosis"]
    assert tree[7].prior == pytest.approx(0.05)
    assert sorted(classified.classes.items) == list(range(1, 9))
    assert sorted(classified.workspace.chosenReaches()) == list(range(1, 8))
    assert set(output.tables) == {"Classes", "Confusion", "Volumes"}
    assert (set(output.volumes), set(output.plots)) == ({"uncertainty"}, {"Volumes", "Scatter"})


def test_a_class_edit_keeps_the_reaches_that_the_release_left_in_a_table(classified):
    workspace = classified.workspace
    reaches = workspace.chosenReaches()
    workspace.restyle(workspace.classes.renamed(1, "Fluid"))
    slicer.mrmlScene.RemoveNode(workspace.output.tables["Classes"])
    assert workspace.chosenReaches() == reaches and set(reaches.values()) == {"near", "everywhere"}


def test_applying_again_renews_the_saved_nodes(classified):
    nodes = scenes.scene_state().keys()
    saved = slicer.util.arrayFromVolume(classified.workspace.output.labelmap).copy()
    user.click(classified.applyButton)
    user.wait(classified)
    output = classified.workspace.output
    assert scenes.scene_state().keys() == nodes and scenes.segment_names(output.segmentation) == CLASSES
    assert np.mean((slicer.util.arrayFromVolume(output.labelmap) == saved)[saved > 0]) > 0.99


def test_seed_tumor_detect_has_its_clicks_and_outlines(planned):
    user.wait(planned)
    assert [role for _, role in planned.store.channels()] == ROLES
    marks = planned.logic.lesions.draft.record.marks
    assert (marks.clicks(True), marks.clicks(False)) == ([[-30, -44, 18]], [[-30, -20, 18]])
    assert planned.store.settings(DetectSettings) == DetectSettings(window=60)
    assert planned.outline.acceptButton.enabled
    assert "11.20 mL" in planned.outline.figures.text and "29.9 mm" in planned.outline.figures.text
    kept, _draft = scenes.segment_names(planned.store.node("Lesions"))
    assert kept == "Tumour"


def test_its_draft_can_be_corrected_and_its_targets_wait_while_another_scan_is_chosen(app, planned):
    user.wait(planned)
    draft, first = planned.logic.lesions.draft, planned.store.channels()[0].node
    before = scenes.labels_of(draft.segment.node, first)
    slicer.util.setSliceViewerLayers(background=first)
    with Mouse() as mouse:
        mouse.click((-30, -52, 18), control=True)
    user.wait(planned)
    assert not np.array_equal(scenes.labels_of(draft.segment.node, first), before)
    user.click(planned.outline.undoButton)
    assert np.array_equal(scenes.labels_of(draft.segment.node, first), before)
    name, other = first.GetName(), scenes.add_volume(Volume.from_array(np.ones((8, 8, 8))), "Other t1")
    user.choose(planned.outline.channels.selectors[0], other)
    app.reopen_scene()
    assert planned.store.nodes() == [slicer.util.getNode("Other t1")] * 2
    user.choose(planned.outline.channels.selectors[0], slicer.util.getNode(name))
    assert len(planned.logic.targets.allStates()) == len(TARGETS_ML) and not planned.logic.outOfDate()


def test_seed_tumor_detect_has_its_targets_and_their_steps(planned):
    def states():
        return {state.name: state for state in planned.logic.targets.allStates()}

    assert [name for name, state in states().items() if state.edited] == ["PTV_6000"]
    assert not planned.logic.outOfDate()
    assert planned.targets.suffix.text == "6000"
    assert planned.targets.margins.fields["ctv_mm"].number.value == 12
    assert planned.store.value("Plan1.TargetSettings")["bone_hu"] == 400 != TargetSettings.bone_hu
    assert {name: state.volumeMl for name, state in states().items()} == pytest.approx(TARGETS_ML)


def test_its_targets_are_made_again_as_they_were_but_for_an_allowance_that_it_fell_short_of(planned):
    """The set 4600 allows 2 mm into the falx, on 4 mm voxels.

    That release counted from the last voxel's centre, and so never entered. From the falx's surface, the
    centres of its first layer are just in reach.
    """
    ct, plan = planned.store.node("Planning"), Plan(planned.store, 1)

    def voxels(choice):
        return scenes.labels_of(choice.node, ct, [choice.segmentId]) > 0

    def targets():
        return {state.name: voxels(state.segment) for state in planned.logic.targets.allStates()}

    expected, ((falx, allowed_mm),) = targets(), segmentList(plan, "Barriers")
    assert (ct.GetSpacing(), allowed_mm) == ((4, 4, 4), 2)
    gtv, falx = expected["GTV_4600"], voxels(falx)
    first_layer = falx & ndimage.binary_dilation(expected["CTV_4600"] & ~falx)
    in_reach = ndimage.distance_transform_edt(~(gtv & ~falx), 4) <= 20
    is_open = voxels(plan.segment("Inside")) & (slicer.util.arrayFromVolume(ct) < 400)
    reachable = first_layer & in_reach & is_open
    planned.logic.updateTargets()
    gained = targets()["CTV_4600"] & reachable
    assert reachable.sum() == gained.sum() == 69
    expected["CTV_4600"] |= gained
    expected["PTV_4600"] = ndimage.binary_dilation(expected["CTV_4600"])
    differing = {name: np.sum(mask ^ expected[name]) for name, mask in targets().items()}
    assert differing == dict.fromkeys(TARGETS_ML, 0)


@pytest.mark.parametrize(
    "name",
    [
        "MultispectralSegmentation:Extras",
        "MultispectralSegmentation:MultispectralSegmentationLogic",
        "MultispectralSlicer.samples:addExampleStrokes",
        "MultispectralSlicer.samples:loadHeadPhantom",
        "SeedTumorDetect:SeedTumorDetectLogic",
    ],
)
def test_the_names_that_its_scripts_import_keep_their_paths(name):
    assert callable(resolve_name(name))
