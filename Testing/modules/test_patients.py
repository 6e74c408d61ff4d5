"""No choice and no contour goes from one patient to the next."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest
import slicer

import multispectral
from host import scenes, user
from host.mouse import Mouse
from multispectral import InputError, Volume, radiotherapy
from MultispectralSlicer.scene.motion import needsAligning
from MultispectralSlicer.scene.scans import identityOf, sameScan
from MultispectralSlicer.scene.sequences import volumesOnView, withSequences
from SeedTumorDetectLib.logic.plans import Plan, segmentList

PHANTOM = multispectral.make_phantom(3.0)
RIGHT, LEFT = (32, 18, 18), (-32, 18, 18)


def load(name, mirrored=False, dicom=False):
    """T1c, FLAIR and CT, on a grid that all patients share."""
    images = (PHANTOM.images[1], PHANTOM.images[3], replace(PHANTOM.ct, name="ct"))
    arrays = [image.array[..., :: -1 if mirrored else 1] for image in images]
    nodes = [
        scenes.add_volume(replace(image, array=array), f"{name} {image.name}")
        for image, array in zip(images, arrays, strict=True)
    ]
    if dicom:
        scenes.file_under_patient(nodes, name)
    return nodes


def blank(name, shape=(8, 8, 8)):
    return scenes.add_volume(Volume.from_array(np.ones(shape)), name)


def accept(panel, point):
    with Mouse() as mouse:
        mouse.click(point)
    user.wait(panel)
    user.click(panel.outline.acceptButton)


def press(panel, button):
    user.click(button)
    user.wait(panel)


@pytest.mark.parametrize(
    ("way", "dicom"),
    [
        ("rows first", False),
        ("last row first", False),
        ("ct first", True),
        ("by the view", False),
        ("by the view", True),
    ],
)
def test_the_second_patients_export_holds_the_second_patients_lesion(app, tmp_path, dicom, way):
    first, second = load("A", dicom=dicom), load("B", mirrored=True, dicom=dicom)
    slicer.util.setSliceViewerLayers(background=first[0])
    panel = app.open("SeedTumorDetect")
    rows, targets = panel.outline.channels.selectors, panel.targets
    accept(panel, RIGHT)
    user.choose(targets.barriers.choices[0].widget, "Lesion 1 (Lesions)")
    user.enter(panel.export.series, tmp_path / "A")
    user.enter(panel.export.file, tmp_path / "A.dcm")
    lesions = panel.store.node("Lesions")
    steps = {"rows first": (0, 1, 2), "last row first": (1, 0, 2), "ct first": (2, 1, 0), "by the view": ()}
    for step in steps[way]:
        user.choose([*rows[:2], targets.planning.widget][step], second[step])
    if way == "by the view":
        slicer.util.setSliceViewerLayers(background=second[0])
    user.wait(panel)
    accept(panel, LEFT)
    assert not {*first, lesions} & set(panel.store.nodes()) and not lesions.GetDisplayVisibility()
    assert volumesOnView() == [second[0]] and not segmentList(Plan(panel.store), "Barriers")
    assert panel.export.series.currentPath == panel.export.file.currentPath == ""
    user.wait(panel)
    user.click(targets.anatomyCheck)
    press(panel, targets.updateButton)
    radiotherapy.write_ct_series(replace(PHANTOM.ct, array=PHANTOM.ct.array[..., ::-1]), tmp_path / "B")
    user.enter(panel.export.series, tmp_path / "B")
    user.enter(panel.export.file, tmp_path / "B.dcm")
    press(panel, panel.export.exportButton)
    contours = pydicom.dcmread(tmp_path / "B.dcm").ROIContourSequence[0].ContourSequence
    assert np.concatenate([contour.ContourData[::3] for contour in contours]).min() > 0  # DICOM's x runs left
    user.choose(rows[0], first[0])
    assert panel.store.node("Lesions") is lesions and lesions.GetDisplayVisibility()
    assert [item.segment.node for item in segmentList(Plan(panel.store), "Parts")] == [lesions]


def test_a_scripts_second_planning_image_gets_none_of_the_firsts_targets(app):
    logic = app.open("SeedTumorDetect").logic
    for name, point in (("A", RIGHT), ("B", LEFT)):
        nodes = load(name, mirrored=name == "B")
        logic.detect(nodes[:2], multispectral.DetectSettings(seeds=[point]))
        logic.makeTargets(nodes[2], [logic.accept()], suffix=name, anatomy=False)
    assert [state.name for state in logic.targets.allStates()] == ["GTV_B", "CTV_B", "PTV_B"]
    assert slicer.util.getNode("Targets").GetSegmentation().GetNumberOfSegments() == 3


def test_a_running_job_does_not_write_into_the_next_patient(app):
    first, second = load("A"), load("B", mirrored=True)
    slicer.util.setSliceViewerLayers(background=first[0])
    panel = app.open("SeedTumorDetect")
    with Mouse() as mouse:
        mouse.click(RIGHT)
    user.wait_until(lambda: panel.jobs.running)
    user.choose(panel.outline.channels.selectors[0], second[0])
    user.wait(panel)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_two_patients_are_refused_until_the_user_says_that_they_are_one(app):
    first, second, third = (load(name, dicom=True) for name in "ABC")
    slicer.util.setSliceViewerLayers(background=first[0])
    panel = app.open("SeedTumorDetect")
    assert not panel.samePatient.widget.visible
    user.choose(panel.outline.channels.selectors[1], second[1])
    with Mouse() as mouse:
        mouse.click(RIGHT)
    user.wait(panel)
    assert "different patients" in panel.jobs.message.text and "B flair" in panel.samePatient.notice.text
    user.click(panel.samePatient.check)
    accept(panel, RIGHT)
    user.choose(panel.targets.planning.widget, third[2])
    assert not panel.samePatient.check.checked
    press(panel, panel.targets.updateButton)
    assert "different patients" in panel.jobs.message.text and panel.store.node("Targets") is None


def test_a_lesion_knows_its_patient_after_its_scan_is_deleted(app):
    first, second = load("A", dicom=True), load("B", dicom=True)
    logic = app.open("SeedTumorDetect").logic
    logic.detect(first[:2], multispectral.DetectSettings(seeds=[RIGHT]))
    lesion = logic.accept()
    assert identityOf(lesion.node) == identityOf(first[0]) and identityOf(first[0]).patient
    for node in first:
        slicer.mrmlScene.RemoveNode(node)
    app.reopen_scene()
    lesion, second = (slicer.util.getNode("Lesions"), "Lesion 1"), slicer.util.getNode("B ct")
    with pytest.raises(InputError, match="different patients"):
        logic.makeTargets(second, [lesion])


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("t1", "flair", True),
        ("t1", "flair_1", False),
        ("sub-01_ce-gad_T1w", "sub-01_FLAIR", True),
        ("sub-01_T1w", "sub-02_FLAIR", False),
        ("smith t1", "jones flair", False),
        ("a/t1", "a/t2", True),
        ("a/t1", "b/t2", False),
    ],
)
def test_files_are_of_one_scan_by_folder_and_name(first, second, same):
    nodes = [blank(path.split("/")[-1]) for path in (first, second)]
    for node, path in zip(nodes, (first, second), strict=True):
        node.AddDefaultStorageNode(f"/data/{path}.nrrd")
    assert sameScan(*nodes) == same


def test_two_folders_stay_two_scans_when_the_scene_is_saved_as_one_bundle(app):
    for path in ("a/t1c", "a/t2", "b/flair"):
        blank(path[2:]).AddDefaultStorageNode(f"/data/{path}.nrrd")
    panel = app.open("SeedTumorDetect")
    user.choose(panel.outline.channels.selectors[0], slicer.util.getNode("t1c"))
    app.reopen_scene()
    first, second, other = map(slicer.util.getNode, ("t1c", "t2", "flair"))
    assert sameScan(first, second) and not sameScan(first, other)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    ("place", "frames", "needed"),
    [
        (lambda node: scenes.tilt_gantry(node, 4), "12", True),
        (lambda node: scenes.tilt_gantry(node, 4), "11", False),
        (lambda node: node.AddCenteringTransform(), "11", True),
        (
            lambda node: node.SetAndObserveTransformNodeID(scenes.add_warp(scenes.bend(40)).GetID()),
            "12",
            False,
        ),
    ],
)
def test_a_transform_that_came_with_loading_is_no_alignment(app, which, place, frames, needed):
    nodes = blank("MR"), blank("CT")
    for node, frame in zip(nodes, frames, strict=True):
        scenes.file_under_patient([node], "A", node.GetName(), frame=f"1.{frame}")
    place(nodes[which])
    app.reopen_scene()
    assert needsAligning(*map(slicer.util.getNode, ("MR", "CT"))) == needed


def test_the_rows_take_one_image_of_each_kind_from_the_study_on_view():
    names = ("5: AX T1 post", "6: FLAIR", "7: T2 thick", "1: localizer", "9: DWI", "MR for planning CT")
    study = [blank(name) for name in names]
    scenes.file_under_patient(
        [*study, fine := blank("8: T2", (9, 9, 9)), blank("4: T1 slab", (2, 8, 8))], "A"
    )
    scenes.file_under_patient([blank("2: T1")], "A", "earlier")
    assert withSequences(study[0]) == [(study[0], "t1c"), (fine, "t2"), (study[1], "flair")]
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    hierarchy.SetItemAttribute(hierarchy.GetItemByDataNode(study[5]), "DICOM.Modality", "MR")
    assert withSequences(study[5]) == [(study[5], None)]
