"""The module's logic as scripts use it: the command line's voxels, in nodes that respect the user's work."""

import re
from pathlib import Path

import numpy as np
import pytest
import slicer

import multispectral
from host.scenes import add_grid_transform, add_linear_transform, labels_of, paint, scene_state, segment_names
from multispectral import Cancelled, ClassifySettings, ClusterSettings, InputError
from multispectral.cli import main
from multispectral.phantom import example_strokes, make_phantom
from MultispectralSegmentation import Extras, MultispectralSegmentationLogic
from MultispectralSegmentationLib.logic.output import Output
from MultispectralSlicer.samples import addExampleStrokes, loadPhantom
from MultispectralSlicer.scene.segments import segmentIds

PHANTOM = make_phantom((6, 4, 4))
QUICK = ClusterSettings(method="kmeans", classes=4, bias="off", context="off")
logic = MultispectralSegmentationLogic()


@pytest.fixture
def sample():
    return loadPhantom(PHANTOM, "Head")


@pytest.fixture
def strokes(sample):
    return addExampleStrokes(sample)


def cluster(sample, settings=QUICK, **options):
    return logic.cluster(sample.channels, settings, mask=(sample.brain, "Brain"), **options)


def voxels(node):
    return slicer.util.arrayFromVolume(node)


@pytest.mark.parametrize("job", ["cluster", "classify"])
def test_the_module_and_the_command_line_give_the_same_voxels(job, tmp_path):
    paths = [tmp_path / f"{image.role}.nii.gz" for image in PHANTOM.images]
    for image, path in zip(PHANTOM.images, paths, strict=True):
        multispectral.write_volume(image, path)
    multispectral.write_segmentation(example_strokes(PHANTOM), tmp_path / "strokes.seg.nrrd")
    training = ["--training", tmp_path / "strokes.seg.nrrd"] if job == "classify" else []
    assert main([job, *(f"{p.name[:-7]}={p}" for p in paths), *training, "-o", tmp_path / "out.nrrd"]) == 0
    volumes = [slicer.modules.volumes.logic().AddArchetypeVolume(str(p), p.name[:-7], 0) for p in paths]
    painted = slicer.modules.segmentations.logic().LoadSegmentationFromFile(
        str(tmp_path / "strokes.seg.nrrd")
    )
    result = logic.classify(volumes, training=painted) if training else logic.cluster(volumes)
    expected = multispectral.read_volume(tmp_path / "out.nrrd")
    assert np.array_equal(voxels(result.labelmap), expected.array)
    values = np.array([0, *(node.label for node in result.classes.classes)])
    assert np.array_equal(values[labels_of(result.segmentation, volumes[0])], expected.array)


@pytest.mark.parametrize("make", [add_linear_transform, add_grid_transform])
def test_an_unhardened_transform_is_honoured_and_inputs_stay(sample, make):
    expected = voxels(cluster(sample).labelmap).copy()
    moved = sample.channels[2].node
    moved.SetOrigin(np.subtract(moved.GetOrigin(), (12, 0, 6)))
    moved.SetAndObserveTransformNodeID(make((12, 0, 6)).GetID())
    before = scene_state()
    assert (voxels(cluster(sample).labelmap) == expected).mean() > 0.9999
    assert before.items() <= scene_state().items()


def test_further_volumes_come_when_asked_for_and_go_when_not(sample):
    extras = Extras(posteriors=True, uncertainty=True, bias=True, corrected=True, features=True)
    result = cluster(sample, ClusterSettings(classes=4, features="t1c-t1"), extras=extras)
    brain, volumes = PHANTOM.brain.array > 0, {key: voxels(node) for key, node in result.volumes.items()}
    posteriors = np.array([volumes[f"Class {label} probability"] for label in range(1, 5)])[:, brain]
    assert np.array_equal(posteriors.argmax(axis=0) + 1, voxels(result.labelmap)[brain])
    assert volumes["uncertainty"][brain] == pytest.approx(1 - posteriors.max(axis=0), abs=1e-5)
    restored = volumes["t2 corrected"] * volumes["t2 bias field"]
    assert restored[brain] == pytest.approx(PHANTOM.images[2].array[brain], rel=1e-4)
    assert volumes["t1c-t1 map"][brain].std() > 0
    assert not cluster(sample, output=result.segmentation).volumes
    assert not slicer.util.getNodes("*probability")


def test_tables_and_plots_hold_the_results_figures(sample):
    result = cluster(sample, ClusterSettings(classes="auto", max_classes=4, bias="off"))
    labels, count = voxels(result.labelmap), len(result.classes.classes)
    expected = np.bincount(labels.ravel())[1:] * PHANTOM.truth.grid.voxel_ml
    column = slicer.util.arrayFromTableColumn
    assert column(result.tables["Volumes"], "Volume (mL)") == pytest.approx(expected, rel=1e-5)
    assert {"Volumes", "Scatter", "Description length", "Convergence"} <= result.plots.keys()
    curve = result.plots["Description length"].GetNthPlotSeriesNode(0)
    counts, lengths = (
        column(curve.GetTableNode(), n) for n in (curve.GetXColumnName(), curve.GetYColumnName())
    )
    assert counts[lengths.argmin()] == count
    dots = result.plots["Scatter"].GetNthPlotSeriesNode(count - 1)
    assert column(dots.GetTableNode(), dots.GetYColumnName()).mean() == pytest.approx(
        PHANTOM.images[1].array[labels == count].mean(), rel=0.03
    )
    assert result.labelmap.GetDisplayNode().GetColorNode().GetColorName(2) == "Class 2"


def test_running_again_reuses_every_node(sample):
    first = cluster(sample)
    first.segmentation.CreateClosedSurfaceRepresentation()
    before = scene_state().keys()
    second = cluster(sample, ClusterSettings(method="kmeans", classes=3), output=first.segmentation)
    assert scene_state().keys() == before
    assert second.segmentation.GetClosedSurfaceInternalRepresentation("Class_3").GetNumberOfPoints()
    assert segment_names(second.segmentation) == ["Class 1", "Class 2", "Class 3"]
    assert np.array_equal(labels_of(second.segmentation, sample.channels[0].node), voxels(second.labelmap))


@pytest.mark.parametrize("reopened", [False, True])
def test_running_again_keeps_what_the_user_did(app, sample, reopened):
    volume, node = sample.channels[0].node, cluster(sample).segmentation
    corner = np.zeros(PHANTOM.truth.grid.shape, bool)
    corner[0, :3, :3] = True
    paint(node, "Class_1", corner, volume)
    node.GetSegmentation().GetSegment("Class_2").SetName("Mine")
    paint(node, node.GetSegmentation().AddEmptySegment("Own", "Own"), corner[::-1], volume)
    kept = labels_of(node, volume, ["Class_1", "Class_2", "Own"])
    if reopened:
        app.reopen_scene()
    volumes = [slicer.util.getNode(f"Head {image.name}") for image in PHANTOM.images]
    result = logic.cluster(volumes, QUICK, output=slicer.util.getNode("Head t1 classes"))
    new = [f"Class {label}" for label in range(1, 5)]
    assert segment_names(result.segmentation) == ["Class 1 (edited)", "Mine", "Own", *new]
    assert np.array_equal(labels_of(result.segmentation, volumes[0], ["Class_1", "Class_2", "Own"]), kept)
    ids = segmentIds(result.segmentation)[3:]
    assert np.array_equal(labels_of(result.segmentation, volumes[0], ids), voxels(result.labelmap))


def test_a_volume_that_the_user_changed_renamed_or_uses_is_left_alone(sample):
    settings = ClusterSettings(method="kmeans", classes=3)
    first = cluster(sample, settings, extras=Extras(corrected=True))
    labelmap, volumes = first.labelmap, first.volumes
    voxels(labelmap)[0, 0, 0] = 9
    volumes["t2 corrected"].SetName("Keep")
    second = logic.cluster([sample.channels[0], volumes["t1c corrected"]], QUICK, output=first.segmentation)
    assert second.segmentation is first.segmentation and second.labelmap is not labelmap
    assert [key for key, node in volumes.items() if node.GetScene()] == ["t1c corrected", "t2 corrected"]
    assert voxels(labelmap)[0, 0, 0] == 9


def test_an_input_or_another_scans_result_is_never_the_output(sample):
    first = cluster(sample).segmentation
    before = scene_state()
    inner = logic.cluster(sample.channels, QUICK, mask=(first, "Class_2"), output=first)
    other = cluster(loadPhantom(PHANTOM, "Other"), output=first)
    assert first not in (inner.segmentation, other.segmentation)
    assert before.items() <= scene_state().items()


def test_regrouping_updates_the_nodes_without_fitting(sample, monkeypatch):
    result = cluster(sample)
    before = voxels(result.labelmap).copy()
    monkeypatch.setattr(multispectral, "cluster", None, raising=False)
    grouped = logic.regroup(result, result.classes.grouped([3, 4], "Brain"))
    assert grouped.segmentation is result.segmentation
    assert segment_names(grouped.segmentation) == ["Class 1", "Class 2", "Brain"]
    assert (voxels(grouped.labelmap)[before >= 3] == 5).all()


def test_a_cancelled_or_refused_run_leaves_the_scene_as_it_was(sample):
    def cancel(share, activity):
        if share > 0.9:
            raise Cancelled

    output = cluster(sample).segmentation
    sample.brain.GetSegmentation().AddEmptySegment("Empty", "Nothing")
    before = scene_state()
    with pytest.raises(Cancelled):
        cluster(sample, output=output, progress=cancel)
    with pytest.raises(InputError, match="Nothing: the mask is empty"):
        logic.cluster(sample.channels, mask=(sample.brain, "Empty"), output=output)
    assert scene_state() == before


def test_training_keeps_labels_and_gives_a_confusion_table(sample, strokes):
    settings = ClassifySettings(cross_validate=True)
    result = logic.classify(sample.channels, settings, training=strokes, mask=(sample.brain, "Brain"))
    brain = PHANTOM.brain.array > 0
    assert (voxels(result.labelmap) == PHANTOM.truth.layers[0])[brain].mean() > 0.85
    assert result.tables["Confusion"].GetNumberOfRows() == len(result.classes.classes)


def test_the_integrated_loop_records_its_iterations(sample, strokes):
    settings = ClassifySettings(method="integrated")
    result = logic.classify(sample.channels[1:3], settings, training=strokes, mask=(sample.brain, "Brain"))
    assert result.tables["Iterations"].GetNumberOfRows() > 1
    assert "Iterations" in result.plots


def test_texture_maps_are_the_cores_and_come_with_their_ranking(sample, strokes):
    found = logic.textureMaps(sample.channels[3:], training=strokes)
    for expected in multispectral.texture_maps(PHANTOM.images[3:]).maps:
        assert np.array_equal(voxels(found.volumes[expected.name]), expected.array)
    assert any("KLD" in title for title in found.tables)


def test_the_comparison_is_the_cores_and_goes_with_its_result(sample):
    result = cluster(sample)
    table = logic.compare(result.segmentation, sample.truth)
    expected = multispectral.compare(result.classification.segmentation, PHANTOM.truth).column("Dice")
    assert slicer.util.arrayFromTableColumn(table, "Dice") == pytest.approx(expected, rel=1e-5, nan_ok=True)
    cluster(sample, output=result.segmentation)
    assert "Comparison" not in Output(result.segmentation).tables


def test_the_manuals_script_runs(monkeypatch):
    monkeypatch.setattr("MultispectralSlicer.samples.loadHeadPhantom", lambda: loadPhantom(PHANTOM, "Head"))
    manual = (Path(__file__).parents[2] / "docs" / "slicer.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    made = {"slicer": slicer}
    exec(script, made)
    assert made["comparison"].GetNumberOfRows() >= len(made["result"].classes.classes)
    assert Path(slicer.app.temporaryPath, "classes.json").is_file()


def test_a_mask_can_be_given_by_its_name(sample):
    sample.brain.GetSegmentation().GetSegment("Brain").SetName("Inside")
    settings = ClusterSettings(method="kmeans", classes=3, bias="off", context="off")
    result = MultispectralSegmentationLogic().cluster(
        sample.channels, settings, mask=(sample.brain, "Inside")
    )
    assert np.array_equal(slicer.util.arrayFromVolume(result.labelmap) > 0, sample.phantom.brain.array > 0)
