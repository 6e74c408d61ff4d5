"""From a click to the GTV that the guideline defines, in the planning image's place."""

import numpy as np
import pytest
import slicer

import multispectral
from host import editor, scenes, user
from host.mouse import Mouse
from multispectral import DetectSettings, InputError, radiotherapy

TUMOUR, FAR = (32, 18, 18), (0, -40, 30)
PHANTOM = multispectral.make_phantom(3.0)
PARTS = multispectral.detect(PHANTOM.images, DetectSettings(seeds=[TUMOUR], target="parts"))
WHOLE, CORE = PARTS.mask.array > 0, np.isin(PARTS.segmentation.labels.array, (1, 2))


@pytest.fixture
def volumes():
    nodes = [scenes.add_volume(image) for image in PHANTOM.images]
    scenes.add_volume(PHANTOM.ct, "CT")
    slicer.util.setSliceViewerLayers(background=nodes[1])
    return nodes


@pytest.fixture
def panel(app, volumes):
    panel = app.open("SeedTumorDetect")
    user.click(panel.targets.anatomyCheck)
    return panel


def click(owner, point=TUMOUR):
    with Mouse() as mouse:
        mouse.click(point)
    user.wait(owner)


def accept(panel):
    click(panel)
    user.click(panel.outline.acceptButton)


def choose_guideline(panel, title):
    user.choose(panel.targets.preset.widget, title)
    user.click(panel.targets.anatomyCheck)


def gtv(panel, name="GTV"):
    user.wait(panel)
    user.click(panel.targets.updateButton)
    user.wait(panel)
    assert panel.store.node("Targets") and not panel.logic.outOfDate(), panel.jobs.message.text
    return scenes.labels_of(panel.store.node("Targets"), panel.store.node("Planning"), [name]) > 0


@pytest.mark.parametrize("target", [None, "Enhancing tumour, necrosis and oedema"])
def test_one_click_gives_each_phase_its_guidelines_gtv(app, panel, target):
    if target:
        user.choose(panel.outline.target.widget, target)
    accept(panel)
    assert np.array_equal(gtv(panel), CORE) and CORE.sum() < 0.7 * WHOLE.sum()
    app.reopen_scene()
    assert not panel.logic.outOfDate()
    choose_guideline(panel, "NRG/RTOG, 46 Gy")
    assert "GTV" in panel.logic.outOfDate() and np.array_equal(gtv(panel), WHOLE)
    user.enter(panel.targets.suffix, "6000")
    choose_guideline(panel, "NRG/RTOG, 14 Gy boost")
    user.enter(panel.targets.margins.fields["ctv_mm"].number, 12)
    assert np.array_equal(gtv(panel, "GTV_6000"), CORE)
    assert np.array_equal(
        scenes.labels_of(panel.store.node("Lesions"), panel.store.node("Planning")) > 0, WHOLE
    )


def test_the_effects_lesion_gives_its_core_with_all_that_was_painted_or_erased(app, panel, volumes):
    panel.exit()
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumes[1])
    app.editor.setSegmentationNode(node)
    app.editor.setActiveEffectByName("Outline lesion")
    click(app.editor.activeEffect().self().options)
    app.editor.setActiveEffectByName("Paint")
    editor.brush(app.editor, painted := scenes.ball(PHANTOM.ct.grid, FAR, 5))
    panel.enter()
    assert np.array_equal(gtv(panel), CORE | painted) and "that you painted" in panel.jobs.message.text
    editor.brush(app.editor, erased := scenes.ball(PHANTOM.ct.grid, (32, 28, 18), 5), erase=True)
    assert np.array_equal(gtv(panel), (CORE | painted) & ~erased) and CORE[erased].any()


def test_a_whole_lesion_that_the_user_chose_stays_whole_until_they_say_otherwise(panel):
    user.choose(panel.outline.target.widget, "The whole lesion, with oedema")
    accept(panel)
    assert np.array_equal(gtv(panel), WHOLE) and "is in the GTV" in panel.targets.mismatch.text
    user.click(panel.targets.oedemaCheck)
    assert np.array_equal(gtv(panel), CORE) and not panel.targets.mismatch.text


def test_a_core_outlasts_its_images_but_is_never_replaced_by_the_whole_unasked(panel, volumes):
    accept(panel)
    gtv(panel)
    for node in volumes:
        slicer.mrmlScene.RemoveNode(node)
    user.enter(panel.targets.margins.fields["ctv_mm"].number, 9)
    assert np.array_equal(gtv(panel), CORE)
    panel.store.node("Lesions").SetAndObserveTransformNodeID(scenes.add_linear_transform((3, 0, 0)).GetID())
    with pytest.raises(InputError, match="oedema of Lesion 1 cannot be found"):
        panel.logic.updateTargets()


def test_a_click_on_the_planning_image_leaves_the_targets_in_view(panel, volumes):
    scenes.file_under_patient(volumes, "A", "MR", frame="1.1")
    scenes.file_under_patient([ct := slicer.util.getNode("CT")], "A", "CT", frame="1.1")
    accept(panel)
    gtv(panel)
    slicer.util.setSliceViewerLayers(background=ct)
    click(panel, (-25, 30, 30))
    assert panel.store.node("Targets").GetDisplayVisibility()


@pytest.fixture
def elsewhere(panel, volumes):
    """A lesion on an MR that is not in the CT's frame of reference."""
    scenes.file_under_patient(volumes, "A", "MR", frame="1.1")
    scenes.file_under_patient([slicer.util.getNode("CT")], "A", "CT", frame="1.2")
    panel.logic.detect(volumes, DetectSettings(seeds=[TUMOUR], target="core"))
    lesion = panel.logic.accept()
    user.wait(panel)
    return lesion


@pytest.mark.parametrize("from_dicom", [False, True])
def test_a_segment_of_an_unaligned_scan_is_not_exported(panel, elsewhere, tmp_path, from_dicom):
    if from_dicom:  # a series of its own, which names no volume
        elsewhere.node.RemoveNodeReferenceIDs(elsewhere.node.GetReferenceImageGeometryReferenceRole())
        scenes.file_under_patient([elsewhere.node], "A", "MR", frame="1.1")
        panel.enter()
    radiotherapy.write_ct_series(PHANTOM.ct, tmp_path / "ct")
    with pytest.raises(InputError, match="is not aligned"):
        panel.logic.export(tmp_path / "rs.dcm", tmp_path / "ct", others=[elsewhere])
    user.click(panel.targets.alignCheck)
    assert panel.logic.export(tmp_path / "rs.dcm", tmp_path / "ct", others=[elsewhere]).volumes_ml


@pytest.mark.parametrize("way", ["moved", "hardened", "finer"])
def test_a_segmentation_that_the_user_has_placed_is_not_moved_a_second_time(panel, elsewhere, way):
    node = elsewhere.node
    if way == "finer":
        fine = PHANTOM.ct.grid.subgrid(0, 0.5, (9, 9, 9))
        geometry = scenes.add_volume(multispectral.Volume(np.zeros(fine.shape, np.uint8), fine), "Fine")
        role = node.GetReferenceImageGeometryReferenceRole()
        scan = node.GetNodeReferenceID(role)
        node.SetReferenceImageGeometryParameterFromVolumeNode(geometry)
        node.SetNodeReferenceID(role, scan)
    node.SetAndObserveTransformNodeID(scenes.add_linear_transform((9, 0, 0)).GetID())
    if way == "hardened":
        node.HardenTransform()
    panel.enter()
    assert not panel.targets.updateButton.enabled and "no longer lies on" in panel.targets.reason.text
    placed = scenes.labels_of(node, slicer.util.getNode("CT")) > 0
    user.click(panel.targets.alignCheck)
    assert np.array_equal(gtv(panel), placed)
