"""SeedTumorDetect's outlining, by clicks that pass through Slicer's own markups widgets."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer

import multispectral
from host import scenes, user
from host.mouse import Mouse
from multispectral import DetectSettings

TUMOUR, CYST, AIR = (32, 18, 18), (-30, -44, 18), (150, 150, 18)
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def phantom():
    return multispectral.make_phantom(3.0)


@pytest.fixture
def volumes(phantom):
    return [scenes.add_volume(image) for image in phantom.images]


@pytest.fixture
def panel(app, volumes):
    panel = app.open("SeedTumorDetect")
    for index, node in enumerate(volumes):
        user.choose(panel.outline.channels.selectors[index], node)
    return panel


@pytest.fixture
def mouse(panel):
    with Mouse() as mouse:
        yield mouse


def settle(panel):
    user.wait_until(lambda: not panel.outline.busy)


def click(panel, mouse, point, button=None):
    button = button or panel.outline.seedButton
    if not button.checked:
        user.click(button)
    mouse.click(point)
    mouse.hover((0, 0, point[2]))
    settle(panel)


def segments(panel, reference):
    node = panel.store.node("Lesions")
    found = node.GetSegmentation()
    ids = found.GetSegmentIDs()
    return {found.GetSegment(id).GetName(): scenes.labels_of(node, reference, [id]) > 0 for id in ids}


def core_result(phantom, **settings):
    return multispectral.detect(phantom.images, DetectSettings(**settings))


def test_the_button_says_what_it_waits_for(app):
    outline = app.open("SeedTumorDetect").outline
    assert not outline.seedButton.enabled and not outline.acceptButton.enabled
    assert outline.reason.text == "Select at least one volume."


def test_one_click_gives_the_cores_voxels_and_figures(panel, mouse, phantom, volumes):
    click(panel, mouse, TUMOUR)
    expected = core_result(phantom, seeds=[TUMOUR])
    assert np.array_equal(segments(panel, volumes[0])["Draft"], expected.mask.array)
    assert (
        panel.outline.figures.text
        == f"{expected.volume_ml:.2f} mL, longest diameter {expected.diameter_mm:.1f} mm"
    )


def test_exclusions_dragging_the_window_and_undo_all_update_one_draft(panel, mouse, phantom, volumes):
    def shows(**settings):
        settle(panel)
        found = segments(panel, volumes[0])
        return list(found) == ["Draft"] and np.array_equal(
            found["Draft"], core_result(phantom, **settings).mask.array
        )

    click(panel, mouse, TUMOUR)
    click(panel, mouse, (30, -10, 18), panel.outline.excludeButton)
    assert shows(seeds=[TUMOUR], exclusions=[(30, -10, 18)])
    user.click(panel.outline.excludeButton)
    mouse.drag((30, -10, 18), (34, 42, 18))
    assert shows(seeds=[TUMOUR], exclusions=[(34, 42, 18)])
    user.click(panel.outline.undoButton)
    user.click(panel.outline.windowCheck)
    user.enter(panel.outline.windowSize, 60)
    assert shows(seeds=[TUMOUR], window=60)
    mouse.drag((62, 18, 18), (54, 18, 18))
    assert shows(seeds=[TUMOUR], window=44)
    box = panel.outline.clicks.window
    assert (*box.GetSize(), *box.GetCenterWorld()) == pytest.approx((44, 44, 44, *TUMOUR))
    user.choose(panel.outline.target.widget, "The core, without oedema")
    assert shows(seeds=[TUMOUR], window=44, target="core")


def test_accepted_lesions_stay_while_the_next_is_outlined(panel, mouse, volumes):
    click(panel, mouse, TUMOUR)
    first = segments(panel, volumes[0])["Draft"]
    user.click(panel.outline.acceptButton)
    assert not panel.outline.clicks.indices() and not panel.outline.seedButton.checked
    user.choose(panel.outline.target.widget, "The core, without oedema")
    click(panel, mouse, TUMOUR)
    user.click(panel.outline.acceptButton)
    click(panel, mouse, TUMOUR)
    user.click(panel.outline.discardButton)
    settle(panel)
    found = segments(panel, volumes[0])
    assert list(found) == ["Lesion 1", "Lesion 2"]
    assert np.array_equal(found["Lesion 1"], first)
    assert 0 < np.sum(found["Lesion 2"] & first) < first.sum()


def test_a_draft_edited_by_hand_is_kept(panel, mouse, volumes):
    click(panel, mouse, TUMOUR)
    stroke = np.zeros(slicer.util.arrayFromVolume(volumes[0]).shape, bool)
    stroke[5:8, 5:8, 5:8] = True
    scenes.paint(*panel.logic.lesions.draft().segment, stroke, volumes[0])
    click(panel, mouse, (36, 20, 18))
    found = segments(panel, volumes[0])
    assert found["Lesion 1"][stroke].all() and not found["Draft"][stroke].any()


@pytest.mark.parametrize(("point", "message"), [(AIR, "outside"), ((-25, 30, 30), "No lesion stands out")])
def test_a_fruitless_click_is_explained_and_does_not_spoil_the_next(panel, mouse, point, message):
    click(panel, mouse, point)
    assert message in panel.jobs.message.text
    assert panel.store.node("Lesions") is None
    click(panel, mouse, TUMOUR)
    assert panel.outline.clicks.settings().seeds == (TUMOUR,)
    assert panel.outline.acceptButton.enabled and panel.outline.seedButton.checked


def test_clicks_follow_volumes_under_a_transform(panel, mouse, phantom, volumes):
    shift = scenes.add_linear_transform((40, -20, 10))
    for node in volumes:
        node.SetAndObserveTransformNodeID(shift.GetID())
    click(panel, mouse, np.add(TUMOUR, (40, -20, 10)).tolist())
    assert np.array_equal(
        segments(panel, volumes[0])["Draft"], core_result(phantom, seeds=[TUMOUR]).mask.array
    )


def test_changed_voxels_are_not_served_from_the_prepared_copy(panel, phantom, volumes):
    settings = DetectSettings(seeds=[TUMOUR])
    assert panel.logic.detect(volumes, settings).volumeMl > 50
    for node, image in zip(volumes, multispectral.make_phantom(3.0, tumor=False).images, strict=True):
        slicer.util.updateVolumeFromArray(node, image.array)
    assert panel.logic.detect(volumes, settings).volumeMl < 20


def test_the_papers_method_can_output_its_maps(panel, mouse):
    assert not panel.mapsCheck.visible
    user.choose(panel.method.fields["method"].choice.widget, "Fuzzy c-means and regions")
    user.click(panel.mapsCheck)
    click(panel, mouse, CYST)
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Lesion classes")).max() == 4
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Lesion regions")).max() > 10


def test_clicks_and_draft_survive_reopening(app, panel, mouse):
    click(panel, mouse, TUMOUR)
    click(panel, mouse, (30, -10, 18), panel.outline.excludeButton)
    user.click(panel.outline.excludeButton)
    figures, settings = panel.outline.figures.text, panel.outline.clicks.settings()
    app.reopen_scene()
    settle(panel)
    assert (panel.outline.figures.text, panel.outline.clicks.settings()) == (figures, settings)
    mouse.drag((30, -10, 18), (34, 42, 18))
    settle(panel)
    assert panel.outline.figures.text != figures
    assert panel.store.node("Lesions").GetSegmentation().GetNumberOfSegments() == 1


@pytest.mark.parametrize("interruption", ["cancel", "close", "delete"])
def test_an_interrupted_run_leaves_no_segment(panel, mouse, volumes, monkeypatch, interruption):
    def endless(self, settings, progress):
        while True:
            progress(0, "")

    monkeypatch.setattr(multispectral.LesionDetector, "detect", endless)
    user.click(panel.outline.seedButton)
    mouse.click(TUMOUR)
    user.wait_until(lambda: panel.jobs.running)
    if interruption == "cancel":
        user.click(panel.jobs.cancelButton)
    elif interruption == "close":
        slicer.mrmlScene.Clear(0)
    else:
        for node in volumes:
            slicer.mrmlScene.RemoveNode(node)
    settle(panel)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_leaving_the_module_stops_placing(panel):
    user.click(panel.outline.seedButton)
    panel.exit()
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    assert interaction.GetCurrentInteractionMode() == interaction.ViewTransform
    assert not panel.outline.seedButton.checked


def test_the_self_test_passes(app):
    app.load("SeedTumorDetect").runTest()
    assert slicer.util.getNode("Targets").GetSegmentation().GetNumberOfSegments() == 3


@pytest.mark.parametrize(
    ("folders", "check"),
    [
        (["SeedTumorDetect"], "'folder MultispectralSegmentation' in panel.problemLabel.text"),
        (
            ["SeedTumorDetect", "MultispectralSegmentation"],
            "not {'scipy', 'SimpleITK', 'pydicom', 'highdicom', 'sklearn'} & set(sys.modules)",
        ),
    ],
)
def test_a_fresh_start_is_light_and_says_what_is_missing(tmp_path, folders, check):
    script = (
        "import sys, host; app = host.start()\n"
        "sys.path[:] = [p for p in sys.path if not p.endswith('MultispectralSegmentation')] + sys.argv[1:]\n"
        f"panel = app.open('SeedTumorDetect'); assert {check}; app.reset()"
    )
    command = [sys.executable, "-c", script, *(ROOT / folder for folder in folders)]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(ROOT / "Testing")}, cwd=tmp_path, check=True)


def paint_a_corner(panel, volume):
    stroke = np.zeros(slicer.util.arrayFromVolume(volume).shape, bool)
    stroke[5:10, 5:10, 5:10] = True
    scenes.paint(*panel.logic.lesions.draft().segment, stroke, volume)


def test_the_figures_follow_the_brush(panel, mouse, volumes):
    click(panel, mouse, TUMOUR)
    before = panel.logic.lesions.draft()
    paint_a_corner(panel, volumes[0])
    after = panel.logic.lesions.draft()
    assert after.volumeMl == pytest.approx(before.volumeMl + 1.5**3)
    assert after.diameterMm > before.diameterMm + 20
    user.click(panel.outline.acceptButton)
    assert f"{after.volumeMl:.2f} mL" in panel.jobs.message.text


def test_a_renamed_draft_is_kept(panel, mouse, volumes):
    click(panel, mouse, TUMOUR)
    node, id = panel.logic.lesions.draft().segment
    node.GetSegmentation().GetSegment(id).SetName("Glioma")
    user.click(panel.outline.discardButton)
    settle(panel)
    assert list(segments(panel, volumes[0])) == ["Glioma"]


def test_opening_a_scene_does_not_outline_again(app, panel, mouse, volumes):
    click(panel, mouse, TUMOUR)
    user.click(panel.outline.seedButton)
    paint_a_corner(panel, volumes[0])
    edited = segments(panel, volumes[0])["Draft"]
    app.reopen_scene()
    settle(panel)
    found = segments(panel, panel.store.channels()[0].node)
    assert list(found) == ["Draft"] and np.array_equal(found["Draft"], edited)


def test_scripts_give_a_box_and_strokes_in_world_coordinates(panel, phantom, volumes):
    marks = multispectral.Volume(np.zeros(phantom.brain.grid.shape, np.uint8), phantom.brain.grid)
    marks.array[tuple(np.rint(marks.grid.to_index((32, 18, 36))).astype(int))] = 2
    node = scenes.add_volume(marks)
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(shift, np.eye(4) + np.outer([50, 0, 0, 0], [0, 0, 0, 1]))
    for volume in (*volumes, node):
        volume.SetAndObserveTransformNodeID(shift.GetID())
    channels = [(volume, image.role) for volume, image in zip(volumes, phantom.images, strict=True)]
    lesion = panel.logic.detect(
        channels, DetectSettings(box=[(52, -14, 18), (110, 50, 18)], target="parts"), marks=node
    )
    settings = DetectSettings(box=[(2, -14, 18), (60, 50, 18)], target="parts")
    expected = multispectral.detect(phantom.images, settings, marks=marks)
    assert lesion.volumeMl == expected.volume_ml
    parts = slicer.util.arrayFromVolume(slicer.util.getNode("Lesion parts"))
    assert np.array_equal(parts, expected.segmentation.labels.array)
