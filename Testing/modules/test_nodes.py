"""Volumes and segments keep their place in the patient on their way from nodes and back."""

import numpy as np
import pytest
import slicer
import vtk
from hypothesis import HealthCheck, given, settings, strategies

from host.scenes import add_grid_transform, add_linear_transform, add_volume, add_warp, bend, labels_of, paint
from multispectral import Grid, InputError, Segment, Segmentation, Table, Volume
from multispectral.image.resampling import resample_image, resample_labels
from MultispectralSlicer.scene.edits import fingerprint
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.segments import (
    readSegment,
    readSegmentation,
    removeSegments,
    segmentIds,
    writeSegments,
)
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.scene.tables import writeTable
from MultispectralSlicer.scene.volumes import addNode, readVolume, writeVolume

GRID = Grid((14, 22, 30), [[0, -1.5, 0, 20], [1, 0, 0, -12], [0, 0, -3, 15], [0, 0, 0, 1]])
SHIFT = (3, -4, 6)  # whole voxels of GRID
RED = (1.0, 0.0, 0.0)
TRANSFORMS = {
    "none": lambda: None,
    "shift": lambda: add_linear_transform(SHIFT),
    "turn": lambda: add_linear_transform((2, 1, -1), 12),
    "warp": lambda: add_grid_transform(SHIFT),
    "bend": lambda: add_warp(bend(20)),
}


def blocks():
    labels = np.zeros(GRID.shape, np.uint8)
    labels[4:8, 7:13, 8:16], labels[8:10, 7:13, 8:20] = 1, 227
    labels[4, 7, 8] = 0
    segments = [Segment(1, "One", RED), Segment(2, "Empty", RED), Segment(227, "Last", RED)]
    return Segmentation([labels], GRID, segments)


def under(node, kind):
    transform = TRANSFORMS[kind]()
    node.SetAndObserveTransformNodeID(transform and transform.GetID())
    return node


def in_world(node, point):
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, transform)
    return transform.TransformPoint(point)


def centroid(volume):
    return volume.grid.to_ras(np.argwhere(volume.array > 0.5).mean(axis=0))


@pytest.fixture
def reference():
    return add_volume(Volume(blocks().layers[0].astype(np.int16), GRID, "Reference"))


@pytest.fixture
def segmentation(reference):
    node = addNode("vtkMRMLSegmentationNode", "Blocks")
    writeSegments(blocks(), node, ["a", "b", "c"], Frame(reference))
    return node


@pytest.mark.parametrize("first", TRANSFORMS)
@pytest.mark.parametrize("second", TRANSFORMS)
def test_transforms_on_either_node_are_honoured(reference, segmentation, first, second):
    mask = blocks().mask(blocks().segments[0])
    other = under(add_volume(Volume(mask.array.astype(np.float32), GRID, "Other")), second)
    under(segmentation, second)
    frame = Frame(under(reference, first))
    expected = frame.fromWorld([in_world(other, centroid(mask))])[0]
    for read in (readVolume(other, frame), readSegment(segmentation, "a", frame)):
        assert frame.grid.to_index(centroid(read)) == pytest.approx(frame.grid.to_index(expected), abs=0.4)
    assert np.array_equal(readVolume(reference, frame).array, blocks().layers[0])


@pytest.mark.parametrize("first", TRANSFORMS)
@pytest.mark.parametrize("second", TRANSFORMS)
def test_a_segment_lands_in_place_in_a_segmentation_under_another_transform(
    reference, segmentation, first, second
):
    under(segmentation, second)
    frame = Frame(under(reference, first))
    before = [fingerprint(SegmentChoice(segmentation, id)) for id in "abc"]
    mask = Volume(blocks().layers[0] == 1, frame.grid)
    writeSegments(Segmentation.from_mask(mask, "New", RED), segmentation, ["new"], frame)
    seen = labels_of(segmentation, reference, ["new"]) == 1
    assert np.argwhere(seen).mean(axis=0) == pytest.approx(np.argwhere(mask.array).mean(axis=0), abs=0.3)
    assert [fingerprint(SegmentChoice(segmentation, id)) for id in "abc"] == before


@pytest.mark.parametrize("kind", TRANSFORMS)
def test_results_lie_exactly_on_the_reference_and_move_with_it(reference, kind):
    frame = Frame(under(reference, kind))
    volume = readVolume(reference, frame)
    under(reference, "turn")  # while the job runs
    node, copy = addNode("vtkMRMLSegmentationNode", "Out"), addNode("vtkMRMLLabelMapVolumeNode", "Copy")
    writeSegments(Segmentation.from_labels(volume), node, ["a", "c"], frame)
    writeVolume(volume, copy, frame)
    assert np.array_equal(np.array([0, 1, 227])[labels_of(node, reference)], volume.array)
    assert Frame(copy).grid.same_as(Frame(reference).grid)
    assert node.GetTransformNodeID() == copy.GetTransformNodeID() == reference.GetTransformNodeID()


@settings(derandomize=True, deadline=None, max_examples=24, suppress_health_check=list(HealthCheck))
@given(
    axes=strategies.permutations(range(3)),
    signs=strategies.tuples(*[strategies.sampled_from([-1, 1])] * 3),
    degrees=strategies.integers(0, 180),
)
def test_segments_are_read_as_slicer_reads_them_in_any_orientation(app, axes, signs, degrees):
    app.reset()
    matrix = np.eye(4)
    matrix[:3] = GRID.ijk_to_ras[axes] * np.array(signs)[:, None]
    volume = add_volume(Volume(blocks().layers[0], Grid(GRID.shape, matrix), "Reference"))
    volume.SetAndObserveTransformNodeID(add_linear_transform(SHIFT, degrees).GetID())
    node = addNode("vtkMRMLSegmentationNode", "Out")
    writeSegments(
        Segmentation.from_labels(readVolume(volume, Frame(volume))), node, ["a", "c"], Frame(volume)
    )
    node.HardenTransform()
    read = readSegmentation(node, Frame(volume), {"a": 1, "c": 2}).labels.array
    assert np.array_equal(read, labels_of(node, volume))
    assert np.array_equal(read > 0, blocks().layers[0] > 0)


def test_voxels_that_a_warped_volume_does_not_reach_are_not_dark(reference):
    other = under(add_volume(Volume(np.full(GRID.shape, 7, np.uint8), GRID, "Other")), "warp")
    values = resample_image(readVolume(other, Frame(reference)), GRID)
    assert np.isnan(values).any() and np.nanmin(values) == 7


def test_label_values_and_fingerprints_survive_saving(app, reference, segmentation):
    before = [fingerprint(SegmentChoice(segmentation, id)) for id in "abc"]
    app.reopen_scene()
    node = slicer.util.getNode("Blocks")
    read = readSegmentation(node, Frame(slicer.util.getNode("Reference")))
    assert [(s.label, s.name) for s in read.segments] == [(1, "One"), (2, "Empty"), (227, "Last")]
    assert np.array_equal(resample_labels(read.labels, GRID), blocks().layers[0])  # Slicer flips GRID
    assert [fingerprint(SegmentChoice(node, id)) for id in "abc"] == before


def test_painting_changes_a_fingerprint(reference, segmentation):
    before = fingerprint(SegmentChoice(segmentation, "a"))
    dot = np.zeros(GRID.shape, bool)
    dot[1, 1, 1] = True
    paint(segmentation, "a", dot, reference)
    assert fingerprint(SegmentChoice(segmentation, "a")) != before


def test_replacing_or_removing_a_segment_leaves_its_layer_mates(reference, segmentation):
    frame = Frame(reference)
    everything = Volume(np.ones(GRID.shape, bool), GRID)
    writeSegments(Segmentation.from_mask(everything, "All", RED), segmentation, ["a"], frame)
    assert segmentIds(segmentation) == ["a", "b", "c"]
    assert labels_of(segmentation, reference, ["a"]).all()
    removeSegments(segmentation, ["a", "b"])
    assert np.array_equal(labels_of(segmentation, reference) == 1, blocks().layers[0] == 227)


def test_a_surface_is_read_without_changing_its_node(reference):
    sphere = vtk.vtkSphereSource(center=(5, 2, -3), radius=9, theta_resolution=40, phi_resolution=40)
    sphere.Update()
    node = addNode("vtkMRMLSegmentationNode", "Surfaces")
    node.SetSourceRepresentationToClosedSurface()
    id = node.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "Ball")
    mask = readSegment(node, id, Frame(reference))
    assert resample_labels(mask, GRID).sum() * GRID.voxel_ml == pytest.approx(3.05, rel=0.1)
    assert not node.GetSegmentation().ContainsRepresentation("Binary labelmap")


def test_an_unpainted_segment_is_an_empty_mask(reference):
    node = addNode("vtkMRMLSegmentationNode", "New")
    id = node.GetSegmentation().AddEmptySegment()
    assert not readSegment(node, id, Frame(reference)).array.any()
    assert not readSegmentation(node, Frame(reference)).labels.array.any()


def test_a_grey_picture_is_read_and_a_coloured_one_refused():
    pixels = np.repeat(np.arange(20, dtype=np.uint8).reshape(1, 4, 5, 1), 3, axis=3)
    node = slicer.util.addVolumeFromArray(pixels, name="Photo", nodeClassName="vtkMRMLVectorVolumeNode")
    assert np.array_equal(readVolume(node, Frame(node)).array, pixels[..., 0])
    slicer.util.arrayFromVolume(node)[..., 1] += 1
    with pytest.raises(InputError, match="Photo has several values"):
        readVolume(node, Frame(node))


def test_a_volume_without_voxels_is_named():
    with pytest.raises(InputError, match="Blank has no voxels"):
        Frame(addNode("vtkMRMLScalarVolumeNode", "Blank"))


def test_a_table_keeps_numbers_as_numbers_through_saving(app):
    table = Table("T", ("Name", "Count", "mL"), [("a, b", 3, 1 / 3), ("ü", np.int64(4), 2)])
    writeTable(table, addNode("vtkMRMLTableNode", "T"))
    app.reopen_scene()
    node = slicer.util.getNode("T")
    assert [node.GetCellText(row, 0) for row in (0, 1)] == ["a, b", "ü"]
    assert slicer.util.arrayFromTableColumn(node, "Count").tolist() == [3, 4]
    assert slicer.util.arrayFromTableColumn(node, "mL") == pytest.approx([1 / 3, 2], rel=1e-5)


def test_a_frame_outlives_new_intensities_but_not_another_grid():
    node = slicer.util.addVolumeFromArray(np.zeros((4, 5, 6), np.int16))
    frame = Frame(node)
    slicer.util.updateVolumeFromArray(node, np.ones((4, 5, 6), np.int16))
    assert frame.usable
    slicer.util.updateVolumeFromArray(node, np.ones((3, 5, 6), np.int16))
    with pytest.raises(InputError, match="resampled"):
        frame.check()


@pytest.mark.parametrize(("mm", "counts"), [(0.002, False), (1.5, False), (4, True)])
def test_a_warp_of_less_than_a_voxel_counts_as_no_transform(reference, mm, counts):
    other = add_volume(Volume(blocks().layers[0], GRID.subgrid(0.3, 1, GRID.shape), "Other"))
    other.SetAndObserveTransformNodeID(add_warp(bend(mm)).GetID())  # within the volume, by 0.6 of `mm`
    read = readVolume(other, Frame(reference))
    assert read.grid.same_as(GRID) == counts and np.array_equal(read.array, blocks().layers[0]) != counts


def test_segments_have_what_slicers_dicom_export_looks_for(segmentation):
    for id in "abc":
        segment, kind = segmentation.GetSegmentation().GetSegment(id), vtk.reference("")
        assert segment.GetRepresentation("Binary labelmap").GetPointData().GetArray("ImageScalars")
        assert segment.GetTag("DICOM.SegmentAlgorithmType", kind) and kind == "SEMIAUTOMATIC"
        assert segment.HasTag("DICOM.SegmentAlgorithmName")


def test_shared_voxels_outlive_their_node_and_its_new_voxels():
    array = np.arange(np.prod(GRID.shape), dtype=np.int16).reshape(GRID.shape)
    node = slicer.util.addVolumeFromArray(array)
    read = readVolume(node, Frame(node))
    slicer.util.updateVolumeFromArray(node, np.zeros_like(array))
    slicer.mrmlScene.RemoveNode(node)
    assert np.array_equal(read.array, array)
    assert not read.array.flags.writeable
