"""The Segment Editor effect, on Slicer's own editor logic and by mouse events in the slice views."""

import gc
import threading
import weakref

import numpy as np
import pytest
import slicer
import vtk

import multispectral
from host import editor as tools
from host import scenes, user
from host.mouse import Mouse
from multispectral import DetectSettings, Volume
from SeedTumorDetectLib.logic.plans import Plan, segmentList

TUMOUR, CYST, EDGE, FAR = (32, 18, 18), (-30, -44, 18), (34, 40, 18), (0, -40, 30)
PHANTOM = multispectral.make_phantom(3.0)
GRID = PHANTOM.brain.grid
DETECTOR = multispectral.LesionDetector(PHANTOM.images)


@pytest.fixture
def volumes():
    return [scenes.add_volume(image) for image in PHANTOM.images]


@pytest.fixture
def editor(app, volumes):
    app.load("SeedTumorDetect")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumes[0])
    app.editor.setSegmentationNode(node)
    app.editor.setActiveEffectByName("Outline lesion")
    return app.editor


@pytest.fixture
def options(editor):
    return editor.activeEffect().self().options


@pytest.fixture
def mouse(editor):
    with Mouse() as mouse:
        yield mouse


@pytest.fixture
def voxels(editor, options, volumes):
    def read(id=None):
        user.wait(options)
        return scenes.labels_of(editor.segmentationNode(), volumes[0], [id or editor.currentSegmentID()]) > 0

    return read


def core(**settings):
    return DETECTOR.detect(DetectSettings(**settings)).mask.array > 0


def brush(editor, mask, erase=False):
    editor.setActiveEffectByName("Paint")
    tools.brush(editor, mask, erase)
    editor.setActiveEffectByName("Outline lesion")


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def test_a_click_outlines_the_selected_segment_and_adds_one_if_there_is_none(editor, options, mouse, voxels):
    mouse.click(TUMOUR)
    assert np.array_equal(voxels(), core(seeds=[TUMOUR]))
    assert options.figures.text.startswith(f"{0.027 * voxels().sum():.2f} mL")
    first = editor.currentSegmentID()
    tools.add_segment(editor)
    mouse.click(CYST)
    assert np.array_equal(voxels(), core(seeds=[CYST])) and np.array_equal(
        voxels(first), core(seeds=[TUMOUR])
    )


def test_the_editors_undo_and_redo_take_the_marks_along(editor, mouse, voxels):
    mouse.click(TUMOUR)
    mouse.click(EDGE, control=True)  # before the first is answered
    assert np.array_equal(voxels(), core(seeds=[TUMOUR], exclusions=[EDGE]))
    editor.undo()
    assert np.array_equal(voxels(), core(seeds=[TUMOUR]))
    editor.redo()
    assert np.array_equal(voxels(), core(seeds=[TUMOUR], exclusions=[EDGE]))
    editor.undo()
    mouse.click(CYST)
    assert np.array_equal(voxels(), core(seeds=[TUMOUR, CYST]))


@pytest.mark.parametrize(
    ("view", "corners"),
    [
        ("Red", [(2, -14, 18), (60, 50, 18)]),
        ("Green", [(2, 18, -12), (60, 18, 48)]),
        ("Yellow", [(32, -14, 48), (32, 50, -12)]),
    ],
)
def test_a_box_works_in_every_view(editor, voxels, view, corners):
    with Mouse(view) as mouse:
        mouse.drag(*corners)
    assert np.array_equal(voxels(), core(box=corners))


@pytest.mark.parametrize(("axis", "degrees"), [((1, 0, 0), 20), ((0, 0, 1), 45), ((1, 2, 3), 50)])
def test_a_box_and_a_lasso_work_in_a_tilted_view(app, editor, voxels, axis, degrees):
    turn, view = vtk.vtkTransform(), app.views.widgets["Red"].mrmlSliceNode()
    turn.RotateWXYZ(degrees, *axis)
    view.GetSliceToRAS().DeepCopy(turn.GetMatrix())
    view.UpdateMatrices()

    def inView(*pixels):
        return [np.add(TUMOUR, turn.TransformVector(x, y, 0)) for x, y in pixels]

    with Mouse() as mouse:
        mouse.drag(*inView((-31, -31), (31, 31)))
        assert dice(voxels(), core(seeds=[TUMOUR])) > 0.9
        mouse.press("l")
        mouse.drag(*inView((8, -9), (26, -9), (26, 9), (8, 9)), control=True)
    under = np.rint(GRID.to_index(inView(*((x, y) for x in range(11, 24) for y in range(-6, 7))))).astype(int)
    opposite = np.rint(GRID.to_index(inView((-18, 0)))).astype(int)
    assert voxels()[tuple(under.T)].mean() < 0.05 and voxels()[tuple(opposite.T)].all()


def test_each_of_two_boxes_outlines_its_lesion_and_a_third_replaces_the_one_it_overlaps(mouse, voxels):
    boxes = [(12, -4, 18), (50, 40, 18)], [(-48, -62, 18), (-12, -26, 18)], [(2, -14, 18), (60, 50, 18)]
    for box in boxes:
        mouse.drag(*box)
    assert np.array_equal(voxels(), core(box=boxes[1]) | core(box=boxes[2]))


def test_a_scribble_alone_outlines_the_lesion(mouse, voxels):
    mouse.press("s")
    mouse.drag((16, 10, 18), (32, 24, 18), (48, 14, 18))
    assert dice(voxels(), core(seeds=[TUMOUR])) > 0.9


def test_the_next_click_keeps_what_was_painted_and_erased(editor, mouse, voxels):
    mouse.click(TUMOUR)
    voxels()
    brush(editor, painted := scenes.ball(GRID, FAR, 5))
    brush(editor, erased := scenes.ball(GRID, (32, 30, 24), 6), erase=True)
    for point in (CYST, (24, 10, 18)):
        mouse.click(point)
        assert np.array_equal(voxels(), (core(seeds=[TUMOUR, CYST]) | painted) & ~erased)
    mouse.click((32, 30, 24))
    assert voxels()[erased].any()


def test_a_stroke_painted_while_the_click_is_answered_is_kept_too(
    editor, options, mouse, voxels, monkeypatch
):
    detect, release = multispectral.LesionDetector.detect, threading.Event()
    monkeypatch.setattr(
        multispectral.LesionDetector,
        "detect",
        lambda *given, **named: release.wait(60) and detect(*given, **named),
    )
    mouse.click(TUMOUR)
    user.wait_until(lambda: options.jobs.running)  # so events are handled while the job waits
    editor.setActiveEffectByName("Paint")
    tools.brush(editor, painted := scenes.ball(GRID, FAR, 5))
    first, second = editor.currentSegmentID(), tools.add_segment(editor)
    release.set()
    assert np.array_equal(voxels(first), core(seeds=[TUMOUR]) | painted)
    assert editor.currentSegmentID() == second and not voxels().any()


def test_another_tools_outline_is_added_to_or_cut_but_never_grown(editor, mouse, voxels):
    tools.add_segment(editor)
    brush(editor, theirs := scenes.ball(GRID, TUMOUR, 14) | scenes.ball(GRID, (32, 36, 18), 8))
    mouse.click((32, 38, 18), control=True)
    assert not (voxels() & ~theirs).any() and voxels().sum() < theirs.sum() - 1
    editor.undo()
    mouse.click(CYST)
    assert np.array_equal(voxels(), theirs | core(seeds=[CYST]))


def test_an_emptied_segment_starts_anew(editor, mouse, voxels):
    mouse.click(TUMOUR)
    brush(editor, voxels(), erase=True)
    mouse.click(CYST)
    assert np.array_equal(voxels(), core(seeds=[CYST]))


@pytest.mark.parametrize("setting", ["overwrite", "overlap", "outside", "inside", "intensity"])
def test_the_editors_masking_and_overlap_settings_hold(editor, mouse, voxels, setting):
    other, node = tools.add_segment(editor), editor.mrmlSegmentEditorNode()
    brush(editor, theirs := scenes.ball(GRID, (50, 18, 18), 20))
    tools.add_segment(editor)
    lesion, t1 = core(seeds=[TUMOUR]), PHANTOM.images[0].array
    low, modes = float(np.median(t1[lesion])), slicer.vtkMRMLSegmentationNode
    if setting != "overwrite":
        node.SetOverwriteMode(node.OverwriteNone)
    if setting == "outside":
        node.SetMaskMode(modes.EditAllowedOutsideAllSegments)
    elif setting == "inside":
        node.SetMaskSegmentID(other)
        node.SetMaskMode(modes.EditAllowedInsideSingleSegment)
    elif setting == "intensity":
        node.SetSourceVolumeIntensityMaskRange(low, float(t1.max()))
        node.SourceVolumeIntensityMaskOn()
    mouse.click(TUMOUR)
    allowed = {"outside": ~theirs, "inside": theirs, "intensity": t1 >= low}.get(setting, True)
    assert np.array_equal(voxels(), lesion & allowed)
    assert np.array_equal(voxels(other), theirs & ~lesion if setting == "overwrite" else theirs)
    node.SetMaskMode(modes.EditAllowedEverywhere)
    node.SourceVolumeIntensityMaskOff()
    mouse.click(CYST)  # what the mask kept out was not erased by the user
    assert np.array_equal(voxels(), core(seeds=[TUMOUR, CYST]))


def test_the_patients_other_sequences_are_offered_and_another_patients_are_not(
    editor, options, mouse, voxels, volumes
):
    scenes.file_under_patient(volumes, "A")
    scenes.file_under_patient([scenes.add_volume(PHANTOM.ct, "CT")], "A", "2")
    scenes.file_under_patient([stranger := scenes.add_volume(PHANTOM.images[3], "Other flair")], "B")
    mouse.click(TUMOUR)
    voxels()
    offered = {check.text: check.checked for check in options.sequences.checks if check.visible}
    assert offered == {"t1": True, "t1c": True, "t2": True, "flair": True, "CT": False}
    for check in options.sequences.checks[2:4]:
        user.click(check)
    user.choose(options.target.widget, "The core, without oedema")
    expected = multispectral.detect(PHANTOM.images[:2], DetectSettings(seeds=[TUMOUR], target="core"))
    assert np.array_equal(voxels(), expected.mask.array)
    slicer.util.setSliceViewerLayers(background=stranger)
    mouse.click(CYST)
    assert np.array_equal(voxels(), expected.mask.array) and "different patients" in options.jobs.message.text


def test_a_finer_segmentation_under_a_transform_keeps_every_painted_voxel(
    app, editor, options, mouse, volumes
):
    fine = GRID.subgrid(-0.25, 0.5, np.multiply(GRID.shape, 2))
    reference = scenes.add_volume(Volume(np.zeros(fine.shape, np.uint8), fine), "Fine")
    node, shift = editor.segmentationNode(), scenes.add_linear_transform((30, -21, 9))
    node.SetReferenceImageGeometryParameterFromVolumeNode(reference)
    for moved in (node, reference, *volumes):
        moved.SetAndObserveTransformNodeID(shift.GetID())
    mouse.click(np.add(TUMOUR, (30, -21, 9)))
    user.wait(options)
    before = scenes.labels_of(node, reference) > 0
    assert np.array_equal(before[::2, ::2, ::2], core(seeds=[TUMOUR]))
    brush(editor, erased := scenes.ball(fine, (32, 30, 24), 2.6), erase=True)
    mouse.click(np.add(CYST, (30, -21, 9)))
    user.wait(options)
    after = scenes.labels_of(node, reference) > 0
    assert np.array_equal(after, core(seeds=[TUMOUR, CYST]).repeat(2, 0).repeat(2, 1).repeat(2, 2) & ~erased)


def test_a_hidden_segment_is_not_changed_unseen(app, editor, mouse, voxels):
    editor.segmentationNode().GetDisplayNode().SetSegmentVisibility(tools.add_segment(editor), False)
    app.answer = False
    mouse.click(TUMOUR)
    assert app.dialogs and not voxels().any()


def test_the_panels_draft_goes_on_in_the_effect_and_back(app, volumes):
    slicer.util.setSliceViewerLayers(background=volumes[0])
    panel = app.open("SeedTumorDetect")
    with Mouse() as mouse:
        mouse.click(TUMOUR)
        user.wait(panel)
        user.click(panel.outline.brushButton)
        app.editor.setActiveEffectByName("Outline lesion")
        mouse.click(EDGE, control=True)
        user.wait(app.editor.activeEffect().self().options)
    app.editor.setActiveEffectByName("")
    panel.enter()
    user.wait(panel)
    node = panel.store.node("Lesions")
    assert np.array_equal(scenes.labels_of(node, volumes[0]), core(seeds=[TUMOUR], exclusions=[EDGE]))
    user.click(panel.outline.undoButton)
    assert np.array_equal(scenes.labels_of(node, volumes[0]), core(seeds=[TUMOUR]))


def test_its_lesion_is_the_panels_gtv_and_its_marks_outlast_the_scene_being_saved(
    app, editor, options, mouse
):
    mouse.click(TUMOUR)
    user.wait(options)
    app.reopen_scene()
    panel = app.open("SeedTumorDetect")
    user.choose(panel.outline.channels.selectors[0], slicer.util.getNode("t1"))
    user.wait(panel)
    ((segment, _mm),) = segmentList(Plan(panel.store), "Parts")
    panel.exit()
    editor.setSegmentationNode(segment.node)
    editor.setActiveEffectByName("Outline lesion")
    mouse.click(EDGE, control=True)
    user.wait(options)
    found = scenes.labels_of(segment.node, slicer.util.getNode("t1"))
    assert np.array_equal(found, core(seeds=[TUMOUR], exclusions=[EDGE]))


def test_marks_are_drawn_on_their_slice_while_the_effect_is_active(app, editor, mouse, voxels):
    def green(point):
        pixels = np.array(app.views.render("Red", point), int)
        return np.sum(pixels[..., 1] - pixels[..., 0] > 80)

    editor.segmentationNode().GetDisplayNode().SetVisibility2D(False)
    mouse.click(TUMOUR)
    voxels()
    assert green(TUMOUR) > 10 and green((32, 18, 24)) == 0
    editor.setActiveEffectByName("")
    assert green(TUMOUR) == 0


def test_a_closed_editor_frees_the_effect(app, volumes):
    app.load("SeedTumorDetect")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    app.editor.setSegmentationNode(node)
    app.editor.setSourceVolumeNode(volumes[0])
    app.editor.setActiveEffectByName("Outline lesion")
    options = weakref.ref(app.editor.activeEffect().self().options)
    with Mouse() as mouse:
        mouse.click(TUMOUR)
    user.wait(options())
    assert np.array_equal(scenes.labels_of(node, volumes[0]), core(seeds=[TUMOUR]))
    app.reset()
    gc.collect()
    assert options() is None
