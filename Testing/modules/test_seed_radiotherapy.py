"""SeedTumorDetect's radiotherapy steps: alignment, targets and their staleness, and export."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import slicer
import vtk
from PySide6.QtTest import QTest

import multispectral
from host import editor, scenes, user
from host.mouse import Mouse
from multispectral import InputError, Segmentation, radiotherapy
from multispectral.alignment.registration import DoubtfulAlignment
from multispectral.phantom import CORE, Tissue
from multispectral.settings.targets import TargetSettings
from MultispectralSegmentationLib.logic.logic import MultispectralSegmentationLogic
from MultispectralSlicer.samples import addSegmentation
from MultispectralSlicer.scene.frame import Frame, movedPoints
from MultispectralSlicer.scene.segments import readSegmentation
from SeedTumorDetectLib.logic.sample import loadSample


@pytest.fixture
def case(app, tmp_path):
    """The phantom, with its tumour core chosen as the GTV, no anatomy to find, and a file to export to."""
    panel = app.open("SeedTumorDetect")
    sample = loadSample(panel.store, spacing=3.0)
    ct, t1 = panel.store.node("Planning"), sample.channels[0].node
    drawn = addSegmentation(Segmentation.from_mask(sample.phantom.mask(*CORE), "Core"), "Drawn", Frame(t1))
    user.choose(panel.targets.parts.choices[0].widget, "Core (Drawn)")
    user.click(panel.targets.anatomyCheck)
    panel.export.file.currentPath = tmp_path / "out.dcm"
    path = tmp_path / "out.dcm"
    return SimpleNamespace(panel=panel, sample=sample, phantom=sample.phantom, ct=ct, drawn=drawn, path=path)


def press(case, button):
    user.click(button)
    user.wait(case.panel)


def make(case):
    press(case, case.panel.targets.updateButton)


def voxels(case, name):
    node = case.panel.store.node("Targets")
    id = node.GetSegmentation().GetSegmentIdBySegmentName(name)
    return scenes.labels_of(node, case.panel.store.node("Planning"), [id]) > 0


def table(case):
    user.wait(case.panel)
    shown = case.panel.targets.table
    return {shown.item(row, 0).text(): shown.item(row, 3).text() for row in range(shown.rowCount)}


def states(case):
    return [state[0] for state in table(case).values()]  # Up to date, Edited by hand, Out of date


def paint(case, name, centre):
    stroke = scenes.ball(case.phantom.ct.grid, centre, 5)
    scenes.paint(case.panel.store.node("Targets"), name, stroke, case.ct)
    return stroke


def move_with_scan(case, transform):
    for node in (case.drawn, case.sample.channels[0].node):
        node.SetAndObserveTransformNodeID(transform.GetID())
    user.wait(case.panel)


def exported_bounds(path):
    contours = pydicom.dcmread(path).ROIContourSequence[0].ContourSequence
    corners = np.concatenate([contour.ContourData for contour in contours]).reshape(-1, 3) * [-1, -1, 1]
    return [*corners.min(axis=0), *corners.max(axis=0)]


def exported_names(path):
    return [roi.ROIName for roi in pydicom.dcmread(path).StructureSetROISequence]


def core_bounds(case):
    points = case.phantom.ct.grid.to_ras(np.argwhere(case.phantom.mask(*CORE).array))
    return pytest.approx(
        [*points.min(axis=0) - [1.5, 1.5, 0], *points.max(axis=0) + np.array([1.5, 1.5, 0])], abs=0.01
    )


def to_world(node):
    matrix = vtk.vtkMatrix4x4()
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(node.GetParentTransformNode(), None, matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def test_the_panel_gives_the_cores_targets_with_tags_and_a_table(case):
    section, phantom = case.panel.targets, case.phantom
    user.choose(section.parts.choices[1].widget, "Cyst (Head phantom truth)")
    user.choose(section.preset.widget, "NRG/RTOG, 14 Gy boost")
    user.click(section.anatomyCheck)
    user.choose(section.barriers.choices[0].widget, "Falx (Head phantom barriers)")
    user.enter(section.barriers.allowances[0], 3)
    user.choose(section.inside.widget, "Brain (Head phantom mask)")
    make(case)
    expected = radiotherapy.plan_targets(
        phantom.ct,
        [phantom.mask(*CORE), phantom.mask(Tissue.CYST)],
        TargetSettings(ctv_mm=20),
        barriers=[radiotherapy.Barrier(phantom.falx, 3)],
        inside=phantom.brain,
    )
    for structure in expected.structures:
        assert np.array_equal(voxels(case, structure.name), structure.mask.array)
    assert table(case) == dict.fromkeys(["GTV", "CTV", "PTV"], "Up to date")
    volumes = slicer.util.arrayFromTableColumn(slicer.util.getNode("Target volumes"), "Volume (mL)")
    assert volumes == pytest.approx(expected.table.column("Volume (mL)"), rel=1e-5)
    terminologies, entry = slicer.vtkSlicerTerminologiesModuleLogic(), slicer.vtkSlicerTerminologyEntry()
    tag = case.panel.store.node("Targets").GetSegmentation().GetSegment("PTV").GetTerminology()
    terminologies.DeserializeTerminologyEntry(tag, entry)
    assert entry.GetTypeObject().GetCodeValue() == "228793007"
    user.enter(section.margins.fields["ctv_mm"].number, 12)
    assert section.preset.widget.currentText == "Own margins"


def test_an_edited_gtv_blocks_export_until_the_margins_follow_it(case):
    make(case)
    stroke = paint(case, "GTV", (30, -25, 18))
    assert states(case) == ["E", "O", "O"]
    assert not case.panel.export.exportButton.enabled
    assert "Out of date: CTV, PTV" in case.panel.export.reason.text
    with pytest.raises(InputError, match="Out of date"):
        case.panel.logic.export(case.path, case.panel.store.value("SeriesFolder"))
    make(case)
    assert states(case) == ["E", "U", "U"]
    assert voxels(case, "GTV")[stroke].all() and voxels(case, "CTV")[stroke].all()
    assert case.panel.export.exportButton.enabled


def test_an_edited_ctv_stays_and_is_set_aside_when_it_must_be_replaced(case):
    make(case)
    stroke = paint(case, "CTV", (-30, -25, 18))
    assert states(case) == ["U", "E", "O"]
    make(case)
    assert voxels(case, "PTV")[stroke].all()
    user.enter(case.panel.targets.margins.fields["ctv_mm"].number, 9)
    make(case)
    assert not voxels(case, "CTV")[stroke].any() and voxels(case, "zCTV_edited")[stroke].all()
    assert "zCTV_edited" in case.panel.jobs.message.text
    assert table(case) == dict.fromkeys(["GTV", "CTV", "PTV"], "Up to date")


def test_a_stroke_painted_during_a_run_is_not_lost(case):
    make(case)
    user.click(case.panel.targets.updateButton)
    stroke = paint(case, "PTV", (-30, -25, 18))
    user.wait(case.panel)
    assert "changed meanwhile" in case.panel.jobs.message.text
    assert voxels(case, "PTV")[stroke].all()


@pytest.mark.parametrize(
    ("planes", "refusal"), [(8, "PTV does not contain all of CTV"), (None, "Out of date")]
)
def test_a_ptv_that_no_longer_holds_the_ctv_is_not_exported(case, planes, refusal):
    make(case)
    node = case.panel.store.node("Targets")
    slicer.util.arrayFromSegmentInternalBinaryLabelmap(node, "PTV")[:planes] = 0
    press(case, case.panel.export.exportButton)
    assert refusal in case.panel.jobs.message.text
    make(case)
    press(case, case.panel.export.exportButton)
    assert case.path.exists(), case.panel.jobs.message.text


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda case: move_with_scan(case, scenes.add_linear_transform((1, 0, 0))), "OOO"),
        (lambda case: slicer.mrmlScene.RemoveNode(slicer.util.getNode("Head phantom barriers")), "UOO"),
        (lambda case: user.click(case.panel.targets.margins.fields["bone"].check), "UOO"),
        (lambda case: user.enter(case.panel.targets.margins.fields["ptv_mm"].number, 6), "UUO"),
        (lambda case: case.panel.store.node("Targets").RemoveSegment("GTV"), "OO"),
        (lambda case: slicer.mrmlScene.RemoveNode(case.drawn), "UUU"),
    ],
)
def test_each_change_marks_the_steps_after_it(case, change, expected):
    user.choose(case.panel.targets.barriers.choices[0].widget, "Falx (Head phantom barriers)")
    make(case)
    change(case)
    case.panel.enter()
    assert "".join(states(case)) == expected
    make(case)
    assert states(case) == ["U", "U", "U"]


def test_undo_restores_the_targets_but_never_loses_an_edit(case):
    section = case.panel.targets
    make(case)
    before = voxels(case, "CTV")
    user.enter(section.margins.fields["ctv_mm"].number, 6)
    make(case)
    assert voxels(case, "CTV").sum() < before.sum()
    user.click(section.undoButton)
    assert np.array_equal(voxels(case, "CTV"), before) and states(case) == ["U", "O", "O"]
    make(case)
    paint(case, "PTV", (-30, -25, 18))
    user.wait(case.panel)
    assert not section.undoButton.enabled


def test_the_steps_survive_reopening_and_run_again(app, case):
    make(case)
    app.reopen_scene()
    assert states(case) == ["U", "U", "U"]
    case.ct = case.panel.store.node("Planning")
    stroke = paint(case, "GTV", (30, -25, 18))
    app.reopen_scene()
    assert case.panel.logic.outOfDate() == ["CTV", "PTV"]
    case.panel.logic.updateTargets()
    assert voxels(case, "CTV")[stroke].all() and not case.panel.logic.outOfDate()


def test_two_phases_keep_their_own_steps_and_are_exported_together(case):
    section = case.panel.targets
    for suffix, mm in (("4600", 20), ("6000", 9)):
        user.enter(section.suffix, suffix)
        user.enter(section.margins.fields["ctv_mm"].number, mm)
        make(case)
    assert voxels(case, "CTV_4600").sum() > voxels(case, "CTV_6000").sum()
    user.enter(section.suffix, "4600")
    assert section.margins.fields["ctv_mm"].number.value == 20
    user.enter(section.suffix, "two words")
    assert "TG-263" in case.panel.jobs.message.text and section.suffix.text == "4600"
    user.choose(case.panel.export.others.choices[0].widget, "Brain (Head phantom mask)")
    press(case, case.panel.export.exportButton)
    names = exported_names(case.path)
    assert names == ["GTV_4600", "CTV_4600", "PTV_4600", "GTV_6000", "CTV_6000", "PTV_6000", "Brain"]


def test_editing_opens_segment_editor_with_overlap_allowed(app, case):
    make(case)
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetOverwriteMode() == editor.OverwriteNone
    user.click(case.panel.targets.editButton)
    assert app.editor.segmentationNode() is case.panel.store.node("Targets")


def test_export_takes_the_series_from_the_database_and_undoes_the_cts_transform(case):
    files = list(Path(case.panel.export.series.currentPath).iterdir())
    case.panel.export.series.currentPath = ""
    motion = scenes.add_linear_transform((20, 5, -8), 12)
    case.ct.SetAndObserveTransformNodeID(motion.GetID())
    move_with_scan(case, motion)
    make(case)
    assert "not from the DICOM database" in case.panel.export.reason.text
    scenes.put_in_database(case.ct, files)
    case.panel.enter()
    press(case, case.panel.export.exportButton)
    assert exported_bounds(case.path) == core_bounds(case)


def test_a_ct_whose_transform_was_hardened_is_refused(case):
    case.ct.SetAndObserveTransformNodeID(scenes.add_linear_transform((2, 0, 0)).GetID())
    case.ct.HardenTransform()
    make(case)
    press(case, case.panel.export.exportButton)
    assert "has been moved" in case.panel.jobs.message.text and not case.path.exists()


def test_a_file_is_replaced_only_when_the_user_agrees_and_a_slice_never(app, case):
    make(case)
    export = case.panel.export
    case.path.write_text("kept")
    app.answer = False
    press(case, export.exportButton)
    assert case.path.read_text() == "kept"
    with pytest.raises(InputError, match="exists"):
        case.panel.logic.export(case.path, export.series.currentPath)
    app.answer = True
    user.choose(export.format.widget, "DICOM Segmentation")
    press(case, export.exportButton)
    assert pydicom.dcmread(case.path).Modality == "SEG"
    export.file.currentPath = Path(export.series.currentPath, "CT0001.dcm")
    press(case, export.exportButton)
    assert pydicom.dcmread(export.file.currentPath).Modality == "CT"


def test_aligning_carries_the_sequences_and_their_outlines_and_keeps_the_users_transform(case):
    own = scenes.add_linear_transform((9, -8, 6), 8)
    channels = [channel.node for channel in case.sample.channels]
    for node in (*channels, case.drawn):
        node.SetAndObserveTransformNodeID(own.GetID())
    before = slicer.util.arrayFromTransformMatrix(own)
    for _ in range(2):
        press(case, case.panel.align.alignButton)
        for node in (*channels, case.drawn):
            assert to_world(node) @ [32, 18, 18, 1] == pytest.approx([32, 18, 18, 1], abs=1)
    assert np.array_equal(slicer.util.arrayFromTransformMatrix(own), before)
    assert own.GetParentTransformNode().GetParentTransformNode() is None
    assert case.ct.GetParentTransformNode() is None


def test_a_script_chains_every_step_from_a_displaced_mr(app, tmp_path):
    phantom = multispectral.make_phantom(3.0)
    radiotherapy.write_ct_series(phantom.ct, tmp_path / "ct")
    shift = np.eye(4)
    shift[:3, 3] = 10, -12, 200
    mr = [scenes.add_volume(radiotherapy.moved(image, shift)) for image in phantom.images]
    ct = scenes.add_volume(phantom.ct, "CT")
    logic = app.open("SeedTumorDetect").logic
    logic.detect(mr, multispectral.DetectSettings(seeds=[np.add(phantom.seed, shift[:3, 3])], target="core"))
    lesion = logic.accept("Tumour")
    assert lesion.node in logic.align(mr[1], ct, others=mr).moved
    logic.makeTargets(ct, [(lesion.node, "Tumour")], anatomy=False)
    logic.export(tmp_path / "rs.dcm", tmp_path / "ct")
    points = phantom.ct.grid.to_ras(np.argwhere(phantom.mask(*CORE).array))
    assert exported_bounds(tmp_path / "rs.dcm") == pytest.approx(
        [*points.min(axis=0), *points.max(axis=0)], abs=4.6
    )


@pytest.fixture
def shifting(monkeypatch):
    """Every alignment finds a shift of 10 mm to the right, and has a doubt."""
    matrix = np.eye(4)
    matrix[0, 3] = 10
    found = SimpleNamespace(matrix=matrix, rotation_degrees=0.0, shift_mm=10.0, warnings=["A doubt."])
    monkeypatch.setattr(multispectral, "register", lambda *images, **options: found)


def outline(case, volumes):
    case.panel.logic.detect(volumes, multispectral.DetectSettings(seeds=[case.phantom.seed]))
    return case.panel.logic.accept()


def test_lesions_of_two_scans_each_follow_their_own(case, shifting):
    t1, t1c, t2, flair = case.sample.channels
    first, second = outline(case, [flair, t2]), outline(case, [t1c, t1])
    case.panel.logic.align(t1c.node, case.ct, [t1.node])
    assert (to_world(first.node)[0, 3], to_world(second.node)[0, 3]) == (0, 10)


def test_one_sequence_can_be_aligned_again_without_the_others(case, shifting):
    align, nodes = case.panel.align, [channel.node for channel in case.sample.channels]
    press(case, align.alignButton)
    user.choose(align.moving.widget, nodes[3])
    user.click(align.together)
    press(case, align.alignButton)
    assert [to_world(node)[0, 3] for node in (*nodes, case.drawn)] == [10, 10, 10, 20, 10]


@pytest.mark.parametrize("harden", [False, True])
def test_a_segment_that_its_scan_has_left_behind_is_pointed_out(case, harden):
    motion = scenes.add_linear_transform((4, 0, 0), 2)
    case.panel.store.setValue("AlignFirst", False)
    for node, warned in ((case.sample.channels[0].node, True), (case.drawn, False)):
        node.SetAndObserveTransformNodeID(motion.GetID())
        if harden:
            node.HardenTransform()
        make(case)
        assert ("no longer lies on" in case.panel.jobs.message.text) == warned


def test_a_labelmap_of_the_other_module_is_aligned_with_its_scan(case, shifting):
    settings = multispectral.ClusterSettings(method="kmeans", classes=3, bias="off", context="off")
    result = MultispectralSegmentationLogic().cluster(case.sample.channels, settings)
    press(case, case.panel.align.alignButton)
    assert [to_world(node)[0, 3] for node in (result.segmentation, result.labelmap, case.ct)] == [10, 10, 0]


@pytest.mark.parametrize(("grid", "shift"), [("moving", 10), ("fixed", 0)])
def test_another_tools_file_follows_the_scan_whose_grid_it_has(case, shifting, tmp_path, grid, shift):
    other = multispectral.make_phantom(4.0)
    mask = (other if grid == "moving" else case.phantom).mask(*CORE)
    multispectral.write_segmentation(Segmentation.from_mask(mask, "Cavity"), tmp_path / "cavity.seg.nrrd")
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "cavity.seg.nrrd"))
    case.panel.logic.align(scenes.add_volume(other.images[0]), case.ct)
    assert to_world(loaded)[0, 3] == shift


def test_an_alignment_is_dropped_if_the_volume_was_moved_during_it(case, shifting):
    user.click(case.panel.align.alignButton)
    moving = case.sample.channels[0].node
    moving.SetAndObserveTransformNodeID(scenes.add_linear_transform((3, 0, 0)).GetID())
    user.wait(case.panel)
    assert "meanwhile" in case.panel.jobs.message.text and to_world(moving)[0, 3] == 3


def click(case, point):
    with Mouse() as mouse:
        mouse.click(point)


def test_aligning_keeps_the_draft_its_marks_and_its_own_message(case, shifting):
    click(case, (32, 18, 18))
    user.wait(case.panel)
    press(case, case.panel.align.alignButton)
    lesions = case.panel.logic.lesions
    assert "A doubt." in case.panel.jobs.message.text and case.panel.outline.acceptButton.enabled
    assert lesions.outliner.gesturesInWorld(lesions.draft.segment)[0].centre == pytest.approx((42, 18, 18))


def test_a_running_step_is_not_dropped_for_another(case, shifting, monkeypatch):
    register, release = multispectral.register, threading.Event()
    monkeypatch.setattr(multispectral, "register", lambda *images, **options: release.wait(60) and register())
    user.click(case.panel.align.alignButton)
    assert not case.panel.targets.updateButton.enabled and "Wait" in case.panel.targets.reason.text
    click(case, (32, 18, 18))
    QTest.qWait(30)
    release.set()
    user.wait(case.panel)
    assert to_world(case.sample.channels[0].node)[0, 3] == 10
    assert case.panel.logic.lesions.draft.segment is not None


@pytest.mark.parametrize("typed", ["second", "UP.DCM", ""])
def test_the_file_that_is_shown_is_the_one_that_is_written(case, tmp_path, typed):
    make(case)
    for name in ("first.dcm", typed):
        user.enter(case.panel.export.file, name and tmp_path / name)
    with user.answering("QFileDialog", "getSaveFileName", tmp_path / "asked.dcm"):
        press(case, case.panel.export.exportButton)
    assert [path.name for path in tmp_path.iterdir()] == [typed or "asked.dcm"]


def test_the_targets_can_go_into_a_copy_of_the_clinics_structure_set(case, tmp_path):
    export, theirs = case.panel.export, tmp_path / "clinic.dcm"
    eye = radiotherapy.Structure("Cyst", case.phantom.mask(Tissue.CYST))
    radiotherapy.write_rtstruct([eye], export.series.currentPath, theirs)
    before = theirs.read_bytes()
    make(case)
    user.enter(export.structureSet, theirs)
    press(case, export.exportButton)
    assert exported_names(case.path) == ["Cyst", "GTV", "CTV", "PTV"] and theirs.read_bytes() == before
    user.choose(export.format.widget, "DICOM Segmentation")
    assert not export.structureSet.visible


def test_the_found_anatomy_limits_the_ctv_and_an_edit_of_it_makes_the_targets_out_of_date(app, case):
    section, phantom = case.panel.targets, case.phantom
    user.click(section.anatomyCheck)
    make(case)
    node = case.panel.store.node("Anatomy")
    anatomy = readSegmentation(node, Frame(case.ct))
    expected = radiotherapy.plan_targets(phantom.ct, [phantom.mask(*CORE)], anatomy=anatomy)
    assert np.array_equal(voxels(case, "CTV"), expected.ctv.mask.array)
    assert (
        voxels(case, "CTV").sum()
        < radiotherapy.plan_targets(phantom.ct, [phantom.mask(*CORE)]).ctv.mask.array.sum()
    )
    user.click(section.anatomyButton)
    for name, expected_states in (("Brainstem", "UUU"), ("Falx", "UOO")):
        app.editor.setCurrentSegmentID(name)
        editor.brush(app.editor, wall := scenes.ball(phantom.ct.grid, (32, -12, 18), 6))
        case.panel.enter()
        assert "".join(states(case)) == expected_states
    stem = scenes.labels_of(node, case.ct, ["Brainstem"]) > 0
    assert float(section.table.item(2, 2).text()) == pytest.approx(
        0.027 * np.sum(stem & voxels(case, "PTV")), abs=0.06
    )
    assert voxels(case, "CTV")[wall].any()
    make(case)
    assert not (voxels(case, "CTV") & ~voxels(case, "GTV"))[wall].any()
    app.reopen_scene()
    assert states(case) == ["U", "U", "U"]


def test_bone_is_not_offered_on_an_mr(case):
    section = case.panel.targets
    user.choose(section.planning.widget, case.sample.channels[0].node)
    assert not any(
        section.margins.fields[name].widget.visible for name in ("bone", "bone_hu", "bone_allowed_mm")
    )
    make(case)
    assert "Bone" not in case.panel.jobs.message.text and states(case) == ["U", "U", "U"]


def test_a_loaded_patient_goes_from_click_to_the_guidelines_structure_set_in_five_actions(
    app, tmp_path, monkeypatch
):
    phantom, shift = multispectral.make_phantom(3.0), np.eye(4)
    shift[:3, 3] = 9, -12, 120
    mr = [scenes.add_volume(radiotherapy.moved(image, shift)) for image in phantom.images]
    scenes.file_under_patient(mr, "A", "MR", frame="1.1")
    ct, files = scenes.add_volume(phantom.ct, "CT"), radiotherapy.write_ct_series(phantom.ct, tmp_path / "ct")
    scenes.file_under_patient([ct], "A", "CT", frame=pydicom.dcmread(files[0]).FrameOfReferenceUID)
    scenes.put_in_database(ct, files)
    slicer.util.setSliceViewerLayers(background=mr[1])
    panel = app.open("SeedTumorDetect")

    def act(action, control, *arguments):
        assert control is None or control.visible  # no section needs opening
        action(*filter(None, [control]), *arguments)
        user.wait(panel)

    with Mouse() as mouse:
        act(mouse.click, None, np.add((32, 18, 18), shift[:3, 3]))
    act(user.click, panel.outline.acceptButton)
    act(user.click, panel.targets.updateButton)
    assert "was aligned to CT" in panel.jobs.message.text
    with user.answering("QFileDialog", "getSaveFileName", tmp_path / "rs.dcm"):  # the fifth
        act(user.click, panel.export.exportButton)
    assert exported_names(tmp_path / "rs.dcm")[:4] == ["GTV", "CTV", "PTV", "Brain"]
    points = phantom.ct.grid.to_ras(np.argwhere(phantom.mask(*CORE).array))
    assert exported_bounds(tmp_path / "rs.dcm") == pytest.approx(
        [*points.min(axis=0), *points.max(axis=0)], abs=4.6
    )


def test_a_refused_alignment_is_shown_and_makes_no_targets(case, monkeypatch):
    def refuse(*images, **options):
        raise DoubtfulAlignment("They cannot be aligned with confidence.")

    monkeypatch.setattr(multispectral, "register", refuse)
    scenes.file_under_patient([channel.node for channel in case.sample.channels], "A", frame="1.1")
    scenes.file_under_patient([case.ct], "A", frame="1.2")
    case.panel.enter()
    make(case)
    assert "with confidence. Nothing was moved" in case.panel.jobs.message.text and not table(case)
    user.click(case.panel.targets.alignCheck)
    make(case)
    assert states(case) == ["U", "U", "U"]


@pytest.mark.parametrize("mm", [0.01, 4])
@pytest.mark.parametrize("warped", ["moving", "fixed"])
def test_a_scan_under_a_warp_is_aligned_from_afar(app, mm, warped):
    phantom, shift = multispectral.make_phantom(3.0), np.eye(4)
    shift[2, 3] = 100
    moving, fixed = (
        scenes.add_volume(radiotherapy.moved(phantom.images[0], shift)),
        scenes.add_volume(phantom.ct),
    )
    warp = scenes.add_warp(lambda points: scenes.bend(0.01)(points) + np.array([0, mm, 0]))
    {"moving": moving, "fixed": fixed}[warped].SetAndObserveTransformNodeID(warp.GetID())
    app.open("SeedTumorDetect").logic.align(moving, fixed)
    assert movedPoints([(32, 18, 118)], moving, fixed)[0] == pytest.approx((32, 18, 18), abs=1)


def test_a_second_planning_image_gets_its_own_alignment_and_none_of_the_firsts_choices(case, shifting):
    section, nodes = case.panel.targets, [channel.node for channel in case.sample.channels]
    again = scenes.add_volume(case.phantom.ct, "Second CT")
    for number, scan in enumerate((nodes, [case.ct], [again])):
        scenes.file_under_patient(scan, "A", str(number), frame=f"1.{number}")
    case.panel.enter()
    for planning, shift in ((case.ct, 10), (case.ct, 10), (again, 20)):
        user.choose(section.planning.widget, planning)
        make(case)
        assert [to_world(node)[0, 3] for node in (*nodes, case.drawn)] == [shift] * 5
    assert case.panel.export.series.currentPath == case.panel.export.file.currentPath == ""


def test_a_structure_in_air_is_exported_only_once_the_user_says_so(case):
    grid, export = case.phantom.ct.grid, case.panel.export
    corner = multispectral.Volume(scenes.ball(grid, grid.to_ras((grid.shape[0] - 6, 4, 4)), 8), grid)
    addSegmentation(Segmentation.from_mask(corner, "Bolus"), "Own", Frame(case.ct))
    user.choose(export.others.choices[0].widget, "Bolus (Own)")
    assert not export.anywhere.visible
    press(case, export.exportButton)
    assert "lies in air" in case.panel.jobs.message.text
    assert not case.path.exists()
    user.click(export.anywhere)
    press(case, export.exportButton)
    assert case.path.exists()
    assert not export.anywhere.checked


def test_targets_span_only_their_own_box_of_the_planning_grid(case):
    make(case)
    image = (
        case.panel.store.node("Targets")
        .GetSegmentation()
        .GetSegment("CTV")
        .GetRepresentation("Binary labelmap")
    )
    indices = np.argwhere(voxels(case, "CTV"))[:, ::-1]
    assert list(image.GetExtent()) == np.c_[indices.min(axis=0), indices.max(axis=0)].ravel().tolist()
    assert image.GetOrigin() == pytest.approx(case.ct.GetOrigin())


def test_targets_of_a_ct_that_a_script_changes_meanwhile_are_not_written(case):
    task = case.panel.logic.targets.updateTask(case.panel.targets.plan)
    slicer.util.arrayFromVolume(case.ct)[20:30] = 40
    slicer.util.arrayFromVolumeModified(case.ct)
    with pytest.raises(InputError, match="changed meanwhile"):
        task.run()
    assert case.panel.store.node("Targets") is None
