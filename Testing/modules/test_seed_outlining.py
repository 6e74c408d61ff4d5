"""Seed Tumor Detect's outlining, by mouse events in the slice views."""

import gc
import json
import os
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer

import multispectral
from host import editor, scenes, user
from host.mouse import Mouse
from multispectral import DetectSettings
from MultispectralSlicer.scene.sequences import volumesOnView
from MultispectralSlicer.scene.store import Channel, asChannels
from sample_files import write_series
from sample_pet import SUV_PER_BQ, pet_attributes
from SeedTumorDetectLib.logic.plans import Plan, segmentList
from SeedTumorDetectLib.outlining.records import TAG, keyOf, recordOf

TUMOUR, CYST, AIR, NORMAL = (32, 18, 18), (-30, -44, 18), (150, 150, 18), (-25, 30, 30)
EDGE, BOX = (34, 40, 18), [(2, -14, 18), (60, 50, 18)]
ROOT = Path(__file__).parents[2]
PHANTOM = multispectral.make_phantom(3.0)
DETECTOR = multispectral.LesionDetector(PHANTOM.images)


@pytest.fixture
def volumes():
    nodes = [scenes.add_volume(image) for image in PHANTOM.images]
    slicer.util.setSliceViewerLayers(background=nodes[0])
    return nodes


@pytest.fixture
def panel(app, volumes):
    return app.open("SeedTumorDetect")


@pytest.fixture
def mouse(panel):
    with Mouse() as mouse:
        yield mouse


def mark(panel, mouse, *points, **keys):
    mouse.drag(*points, **keys)
    user.wait(panel)


def segments(panel):
    user.wait(panel)
    node, reference = panel.store.node("Lesions"), panel.store.channels()[0].node
    ids = node.GetSegmentation().GetSegmentIDs() if node else ()
    return {
        node.GetSegmentation().GetSegment(id).GetName(): scenes.labels_of(node, reference, [id]) > 0
        for id in ids
    }


def draft(panel):
    return segments(panel)["Draft"]


def core(marks=None, **settings):
    return DETECTOR.detect(DetectSettings(**settings), marks=marks)


def shows(panel, **settings):
    return list(segments(panel)) == ["Draft"] and np.array_equal(draft(panel), core(**settings).mask.array)


def clicks(panel):
    marks = panel.logic.lesions.draft.record.marks
    return np.round(marks.clicks(True), 3).tolist(), np.round(marks.clicks(False), 3).tolist()


def brush(app, panel, centre, erase=False):
    user.click(panel.outline.brushButton)
    editor.brush(app.editor, stroke := scenes.ball(PHANTOM.brain.grid, centre, 5), erase)
    panel.enter()
    return stroke


def test_an_empty_scene_says_what_to_do_and_fills_itself_from_the_view(app):
    panel = app.open("SeedTumorDetect")
    assert panel.outline.reason.text == "Load a scan, or select a volume."
    assert not panel.outline.tools.widget.enabled and not panel.outline.acceptButton.enabled
    for image in PHANTOM.images:  # as Slicer loads them
        slicer.util.setSliceViewerLayers(background=scenes.add_volume(image))
        user.wait(panel)
    assert [role for _node, role in panel.store.channels()] == ["flair", "t1", "t1c", "t2"]


def test_the_first_action_is_the_click_and_gives_the_cores_voxels_and_figures(panel, mouse):
    mark(panel, mouse, TUMOUR)
    assert shows(panel, seeds=[TUMOUR])
    expected = multispectral.measure(core(seeds=[TUMOUR]).mask).labels[0]
    assert panel.outline.figures.text.startswith(
        f"{expected.volume_ml:.2f} mL, longest diameter {expected.diameter_mm:.1f} mm, "
        f"axial {expected.axial_long_mm:.1f}"
    )


def test_removing_moving_a_click_undo_and_redo_all_update_one_draft(panel, mouse):
    mark(panel, mouse, TUMOUR)
    mark(panel, mouse, (30, -4, 18), control=True)
    assert shows(panel, seeds=[TUMOUR], exclusions=[(30, -4, 18)])
    mark(panel, mouse, (30, -4, 18), EDGE)
    assert shows(panel, seeds=[TUMOUR], exclusions=[EDGE])
    mouse.press("z")
    user.click(panel.outline.undoButton)
    assert shows(panel, seeds=[TUMOUR])
    user.click(panel.outline.undoButton)
    assert segments(panel) == {} and not panel.outline.undoButton.enabled
    mouse.press("y")
    user.click(panel.outline.redoButton)
    assert shows(panel, seeds=[TUMOUR], exclusions=[(30, -4, 18)])
    user.choose(panel.outline.target.widget, "The core, without oedema")
    assert shows(panel, seeds=[TUMOUR], exclusions=[(30, -4, 18)], target="core")
    user.click(panel.outline.undoButton)
    assert shows(panel, seeds=[TUMOUR], target="core")


def test_a_box_a_scribble_and_a_lasso_reach_the_core(panel, mouse):
    mark(panel, mouse, *BOX)
    assert shows(panel, box=BOX)
    mouse.press("l")
    user.click(panel.outline.tools.removeButton)
    mark(panel, mouse, (24, 32, 18), (42, 32, 18), (42, 46, 18), (24, 46, 18))
    user.click(panel.outline.tools.removeButton)
    user.click(panel.outline.tools.buttons["scribble"])
    mark(panel, mouse, (32, -8, 18), (32, -26, 18))
    found, grid = draft(panel), PHANTOM.brain.grid
    removed, added = (np.rint(grid.to_index(points)).astype(int) for points in (
        [(x, y, 18) for x in (26, 33, 40) for y in (34, 40)], [(32, y, 18) for y in range(-25, -8, 2)]
    ))  # fmt: skip
    assert not found[tuple(removed.T)].any() and found[tuple(added.T)].all()
    assert core(box=BOX).mask.array[tuple(removed.T)].any()


def test_with_a_search_limit_three_clicks_are_three_seeds_and_its_handle_can_be_dragged(panel, mouse):
    limit, seeds = panel.advanced.limit, [list(TUMOUR), [40, 26, 18], [24, 10, 18]]
    user.click(limit.check)
    user.enter(limit.size, 60)
    for seed in seeds:
        mark(panel, mouse, seed)
    assert clicks(panel) == (seeds, []) and shows(panel, seeds=seeds, window=60)
    assert slicer.util.getNodesByClass("vtkMRMLMarkupsNode") == [limit.box]
    mark(panel, mouse, (62, 18, 18), (54, 18, 18))
    assert shows(panel, seeds=seeds, window=44)
    assert (*limit.box.GetSize(), *limit.box.GetCenterWorld()) == pytest.approx((44, 44, 44, *TUMOUR))


def test_accepted_lesions_stay_while_the_next_is_outlined_and_a_discard_can_be_undone(panel, mouse):
    mark(panel, mouse, TUMOUR)
    first = draft(panel)
    user.click(panel.outline.acceptButton)
    mark(panel, mouse, CYST)
    user.click(panel.outline.discardButton)
    assert list(segments(panel)) == ["Lesion 1"]
    user.click(panel.outline.undoButton)
    user.click(panel.outline.acceptButton)
    found = segments(panel)
    assert list(found) == ["Lesion 1", "Lesion 2"] and np.array_equal(found["Lesion 1"], first)
    assert np.array_equal(found["Lesion 2"], core(seeds=[CYST]).mask.array)


def test_click_paint_click_accept_gives_one_lesion_with_both(app, panel, mouse):
    mark(panel, mouse, TUMOUR)
    before = panel.outline.figures.text
    painted, erased = brush(app, panel, (0, -40, 30)), brush(app, panel, (32, 30, 24), erase=True)
    assert panel.outline.figures.text != before and "2 pieces" in panel.outline.figures.text
    mark(panel, mouse, (36, 20, 18))
    assert "Only that voxel" not in panel.jobs.message.text
    user.click(panel.outline.acceptButton)
    ((name, lesion),) = segments(panel).items()
    assert name == "Lesion 1" and lesion[painted].all() and not lesion[erased].any()
    assert [item.segment.name for item in segmentList(Plan(panel.store), "Parts")] == ["Lesion 1"]


def test_undo_takes_back_the_brush_first_and_redo_never_overwrites_it(app, panel, mouse):
    mark(panel, mouse, TUMOUR)
    stroke = brush(app, panel, (0, -40, 30))
    user.click(panel.outline.undoButton)
    assert shows(panel, seeds=[TUMOUR])
    user.click(panel.outline.redoButton)
    assert draft(panel)[stroke].all()
    user.click(panel.outline.undoButton)
    other = brush(app, panel, (0, 40, 30))
    user.click(panel.outline.redoButton)
    assert draft(panel)[other].all() and "your edits" in panel.jobs.message.text


def test_parts_are_three_segments_that_keep_the_brush_and_are_entered_as_the_gtv(app, panel, mouse):
    user.choose(panel.outline.target.widget, "Enhancing tumour, necrosis and oedema")
    mark(panel, mouse, *BOX)
    expected = core(box=BOX, target="parts").segmentation
    for segment, found in zip(expected.segments, segments(panel).values(), strict=True):
        assert np.array_equal(found, expected.mask(segment).array)
    stroke = brush(app, panel, EDGE)
    mark(panel, mouse, TUMOUR)
    user.click(panel.outline.acceptButton)
    found = segments(panel)
    assert list(found) == [f"Lesion 1: {segment.name}" for segment in expected.segments]
    assert found["Lesion 1: Enhancing tumour"][stroke].all() and sum(found.values()).max() == 1
    assert [item.segment.name for item in segmentList(Plan(panel.store), "Parts")] == list(found)


@pytest.mark.parametrize(("point", "message"), [(AIR, "outside"), (NORMAL, "No lesion stands out")])
def test_a_fruitless_click_is_explained_and_leaves_nothing(panel, mouse, point, message):
    for expected in (False, True):
        mark(panel, mouse, point)
        assert message in panel.jobs.message.text and (panel.store.node("Lesions") is not None) == expected
        mark(panel, mouse, TUMOUR)
        assert shows(panel, seeds=[TUMOUR])


def test_the_draft_follows_its_volumes_and_is_made_again_when_one_moves_alone(panel, mouse, volumes):
    user.choose(panel.advanced.settings.fields["align"].choice.widget, "Off")
    mark(panel, mouse, TUMOUR)
    shift = scenes.add_linear_transform((42, -21, 9))
    for node in volumes:
        node.SetAndObserveTransformNodeID(shift.GetID())
    mark(panel, mouse, np.add(EDGE, (42, -21, 9)), control=True)
    assert shows(panel, seeds=[TUMOUR], exclusions=[EDGE])
    before = draft(panel)
    volumes[3].SetAndObserveTransformNodeID(scenes.add_linear_transform((54, -21, 9)).GetID())
    assert not panel.outline.acceptButton.enabled
    assert not np.array_equal(draft(panel), before) and panel.outline.acceptButton.enabled


def test_a_click_lands_where_a_warp_has_put_the_tumour(panel, mouse, volumes):
    warp = scenes.add_warp(scenes.bend(40))
    for node in volumes:
        node.SetAndObserveTransformNodeID(warp.GetID())
    mark(panel, mouse, (32 + round(40 * np.sin(np.pi / 4)), 20, 18))
    assert np.array_equal(draft(panel), core(seeds=[(31.7, 20, 18)]).mask.array)


def test_changed_voxels_are_not_served_from_the_prepared_copy(panel, volumes):
    settings = DetectSettings(seeds=[TUMOUR])
    assert panel.logic.detect(volumes, settings).volumeMl > 50
    for node, image in zip(volumes, multispectral.make_phantom(3.0, tumor=False).images, strict=True):
        slicer.util.updateVolumeFromArray(node, image.array)
    assert panel.logic.detect(volumes, settings).volumeMl < 20


def test_the_papers_method_can_output_its_maps(panel, mouse):
    user.choose(panel.advanced.settings.fields["method"].choice.widget, "Fuzzy c-means and regions")
    assert not panel.outline.target.widget.visible
    user.click(panel.advanced.mapsCheck)
    mark(panel, mouse, CYST)
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Lesion classes")).max() == 4
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Lesion regions")).max() > 10


def test_marks_edits_and_undo_survive_reopening_which_outlines_nothing_again(app, panel, mouse, monkeypatch):
    mark(panel, mouse, TUMOUR)
    mark(panel, mouse, EDGE, control=True)
    brush(app, panel, (0, -40, 30))
    edited = draft(panel)
    monkeypatch.delattr(multispectral.LesionDetector, "detect")
    app.reopen_scene()
    assert np.array_equal(draft(panel), edited) and clicks(panel) == ([list(TUMOUR)], [list(EDGE)])
    for _ in ("the brush", "the second click"):
        user.click(panel.outline.undoButton)
    monkeypatch.undo()
    assert shows(panel, seeds=[TUMOUR])


def test_a_scene_saved_during_a_correction_gets_it_on_opening(app, panel, mouse):
    mark(panel, mouse, TUMOUR)
    mouse.click(EDGE, control=True)
    app.reopen_scene()
    assert not panel.outline.acceptButton.enabled
    assert shows(panel, seeds=[TUMOUR], exclusions=[EDGE])


@pytest.mark.parametrize("interruption", ["cancel", "undo", "close", "delete"])
def test_an_interrupted_run_leaves_no_segment(panel, mouse, volumes, monkeypatch, interruption):
    def endless(self, settings, progress, marks):
        while not threading.Event().wait(0.002):
            progress(0, "")

    monkeypatch.setattr(multispectral.LesionDetector, "detect", endless)
    mouse.click(TUMOUR)
    user.wait_until(lambda: panel.jobs.running)
    if interruption in ("cancel", "undo"):
        user.click(panel.jobs.cancelButton if interruption == "cancel" else panel.outline.undoButton)
    elif interruption == "close":
        slicer.mrmlScene.Clear(0)
    else:
        for node in volumes:
            slicer.mrmlScene.RemoveNode(node)
    user.wait(panel)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


@pytest.mark.parametrize("way", ["another module", "no tool", "shift", "window/level"])
def test_the_mouse_stays_slicers_when_it_is_not_meant_for_us(panel, mouse, way):
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    if way == "another module":
        panel.exit()
    elif way == "no tool":
        user.click(panel.outline.tools.buttons["box"])
    elif way == "window/level":
        interaction.SetCurrentInteractionMode(interaction.AdjustWindowLevel)
    mark(panel, mouse, TUMOUR, shift=way == "shift")
    interaction.SwitchToViewTransformMode()
    assert segments(panel) == {}


def test_show_3d_holds_for_later_outlines_and_the_brush_keeps_the_view(app, panel, mouse, volumes):
    user.click(panel.outline.show3DButton)
    mark(panel, mouse, TUMOUR)
    lesions = panel.store.node("Lesions").GetSegmentation()
    assert lesions.GetNthSegment(0).GetRepresentation("Closed surface").GetNumberOfCells() > 100
    user.click(panel.outline.show3DButton)
    assert not lesions.ContainsRepresentation("Closed surface")
    user.click(panel.outline.show3DButton)
    assert lesions.ContainsRepresentation("Closed surface")
    slicer.util.setSliceViewerLayers(background=volumes[3])
    user.click(panel.outline.brushButton)
    assert volumesOnView() == [volumes[3]] == [app.editor.sourceVolumeNode()]


def test_each_lesion_is_measured_and_compared_with_a_baseline(panel, mouse, volumes):
    panel.logic.detect(volumes, DetectSettings(seeds=[TUMOUR], target="core"))
    baseline = panel.logic.accept("Tumour").node
    panel.store.setNode("Lesions", None)
    panel.logic.detect(volumes, DetectSettings(seeds=[TUMOUR, CYST]))
    panel.logic.accept("Tumour")
    user.choose(panel.measure.baseline.widget, baseline)
    user.click(panel.measure.measureButton)
    user.wait(panel)
    now, before = core(seeds=[TUMOUR, CYST]).mask, core(seeds=[TUMOUR], target="core").mask
    expected = multispectral.measure(
        now, PHANTOM.images, multispectral.MeasureSettings(lesions=True), baseline=before
    )
    assert sum(lesion.size.volume_ml > 1 for lesion in expected.labels[0].lesions) == 2
    for table, column in zip(expected.tables[::2], ("Volume (mL)", "Mean", "Volume change (%)"), strict=True):
        user.choose(panel.measure.tables.widget, table.title)
        shown = slicer.util.arrayFromTableColumn(panel.measure.view.mrmlTableNode(), column)
        assert shown == pytest.approx(table.column(column), rel=1e-4, nan_ok=True)


def test_a_renamed_draft_is_kept(panel, mouse):
    mark(panel, mouse, TUMOUR)
    panel.logic.lesions.draft.segment.segment.SetName("Glioma")
    user.click(panel.outline.discardButton)
    assert list(segments(panel)) == ["Glioma"]


def test_scripts_give_a_box_and_strokes_in_world_coordinates(panel, volumes):
    marks = multispectral.Volume(
        2 * scenes.ball(PHANTOM.brain.grid, (32, 18, 36), 4).astype(np.uint8), PHANTOM.brain.grid
    )
    node, shift = scenes.add_volume(marks, "Marks"), scenes.add_linear_transform((50, 0, 0))
    for volume in (*volumes, node):
        volume.SetAndObserveTransformNodeID(shift.GetID())
    lesion = panel.logic.detect(
        volumes, DetectSettings(box=np.add(BOX, (50, 0, 0)), target="parts"), marks=node
    )
    expected = core(marks, box=BOX, target="parts")
    user.wait(panel)
    assert lesion.volumeMl == pytest.approx(expected.volume_ml) and len(lesion.parts) == 3
    assert np.array_equal(
        scenes.labels_of(lesion.segment.node, volumes[0]), expected.segmentation.labels.array
    )


@pytest.mark.parametrize("module", ["SeedTumorDetect", "MultispectralSegmentation"])
def test_a_closed_panel_is_freed(app, volumes, module):
    panel = app.open(module)
    with Mouse() as mouse:
        mouse.click(TUMOUR)
    user.wait(panel)
    panel = weakref.ref(panel)
    app.reset()
    gc.collect()
    assert panel() is None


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


def test_a_click_on_a_sequence_that_lies_off_the_others_aligns_it_and_finds_what_was_clicked(
    panel, mouse, volumes
):
    volumes[3].SetOrigin(np.add(volumes[3].GetOrigin(), (-33, 0, 0)))
    slicer.util.setSliceViewerLayers(background=volumes[3])
    panel.store.setChannels(asChannels(volumes[::2] + volumes[1::2]))
    mark(panel, mouse, np.add(TUMOUR, (-33, 0, 0)))
    assert "aligned" in panel.jobs.message.text and panel.outline.acceptButton.enabled
    assert np.linalg.norm(np.subtract(clicks(panel)[0][0], TUMOUR)) < 1
    assert [node.GetParentTransformNode() is not None for node in volumes] == [False, False, False, True]
    expected = core(seeds=[TUMOUR]).mask.array > 0
    assert np.sum(draft(panel) ^ expected) < 0.1 * expected.sum()


def test_the_rows_show_what_unnamed_images_were_taken_for(panel, mouse, volumes):
    panel.store.setChannels([Channel(node, None) for node in volumes])
    mark(panel, mouse, TUMOUR)
    unnamed = [replace(image, role=None) for image in PHANTOM.images]
    expected = multispectral.detect(unnamed, DetectSettings(seeds=[TUMOUR]))
    assert [role for _node, role in panel.store.channels()] == list(expected.roles) and any(expected.roles)
    assert np.array_equal(draft(panel), expected.mask.array)


@pytest.mark.parametrize("converted", [False, True])
def test_a_pet_from_the_database_is_measured_in_suv_and_scaled_only_once(app, tmp_path, converted):
    counts = np.full((8, 20, 20), 1000, np.int16)
    counts[3:6, 8:13, 8:13] = 20_000
    image = multispectral.Volume.from_array(counts, 4.0, "PET")
    node = scenes.add_volume(replace(image, array=counts * SUV_PER_BQ) if converted else image)
    scenes.put_in_database(node, write_series(image, tmp_path, **pet_attributes()))
    if converted:  # by Slicer's PET extension
        units = slicer.vtkCodedEntry()
        units.SetValueSchemeMeaning("{SUVbw}g/ml", "UCUM", "Standardized Uptake Value body weight")
        node.SetVoxelValueUnits(units)
    logic = app.open("SeedTumorDetect").logic
    lesion = logic.detect([node], DetectSettings(seeds=[image.grid.to_ras((4, 10, 10))], percent_of_max=41))
    (shown,) = logic.measure(lesion.segment.node, [node]).labels[0].images
    assert (shown.max, shown.metabolic_volume_ml) == pytest.approx((8, 75 * 0.064))


@pytest.mark.parametrize("degrees", [0, 100])
def test_marks_go_along_when_a_transform_is_hardened(panel, mouse, volumes, degrees):
    mark(panel, mouse, TUMOUR)
    mark(panel, mouse, EDGE, control=True)
    before, lesions, outliner = draft(panel), panel.store.node("Lesions"), panel.logic.lesions.outliner
    transform = scenes.add_linear_transform((40, -25, 12), degrees)
    for node in (*volumes, lesions):
        node.SetAndObserveTransformNodeID(transform.GetID())
    moved = [item.points for item in outliner.gesturesInWorld(panel.logic.lesions.draft.segment)]
    for node in (lesions, *volumes):
        node.HardenTransform()
    after = draft(panel)
    kept = outliner.gesturesInWorld(panel.logic.lesions.draft.segment)
    assert [item.inside for item in kept] == [True, False]
    assert np.allclose([item.points for item in kept], moved, atol=0.01)
    assert not panel.logic.lesions.draft.painted
    assert 2 * (before & after).sum() / (before.sum() + after.sum()) > 0.9


def test_marks_stay_when_the_segmentation_gets_another_geometry(panel, mouse):
    mark(panel, mouse, TUMOUR)
    elsewhere = scenes.add_volume(PHANTOM.images[0], "Other")
    elsewhere.SetOrigin(np.add(elsewhere.GetOrigin(), 60))
    panel.store.node("Lesions").SetReferenceImageGeometryParameterFromVolumeNode(elsewhere)
    (click,) = recordOf(panel.logic.lesions.draft.segment).marks.gestures
    assert click.centre == pytest.approx(TUMOUR, abs=1)


def test_marks_that_were_saved_without_their_grid_hold_until_the_outline_moves(panel, mouse):
    mark(panel, mouse, TUMOUR)
    segment = panel.logic.lesions.draft.segment
    name = f"{TAG}.{keyOf(segment)}"
    stored = json.loads(segment.node.GetAttribute(name))
    del stored["grid"]
    segment.node.SetAttribute(name, json.dumps(stored))
    assert recordOf(segment).marks.gestures[0].centre == pytest.approx(TUMOUR, abs=1)
    segment.node.SetAndObserveTransformNodeID(scenes.add_linear_transform((40, -25, 12), 0).GetID())
    segment.node.HardenTransform()
    assert recordOf(segment) is None
