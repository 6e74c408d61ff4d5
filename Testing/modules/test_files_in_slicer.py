"""Files against Slicer's own readers and writers."""

from itertools import product

import nibabel
import numpy as np
import pytest
import slicer
import vtk

from multispectral import Grid, Segment, Segmentation, Volume
from multispectral.image.resampling import resample_labels
from multispectral.io import (
    read_mask,
    read_segmentation,
    read_volume,
    write_segmentation,
    write_volume,
    write_volumes,
)
from sample_files import AXIS_ORDERS, assert_same_place, lopsided, tilted, write_series


def slicerReads(path, others=()):
    node, storage = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(path))
    storage.SetSingleFile(not others)
    for other in others:
        storage.AddFileName(str(other))
    assert storage.ReadData(node)
    return volumeOf(node)


def volumeOf(node):
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    array = slicer.util.arrayFromVolume(node).copy()
    return Volume(array, Grid(array.shape, slicer.util.arrayFromVTKMatrix(matrix)))


def slicerOpens(path):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node, storage


def segmentOn(grid, node, index):
    labelmap, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    node.GetBinaryLabelmapRepresentation(node.GetSegmentation().GetNthSegmentID(index), labelmap)
    labelmap.GetImageToWorldMatrix(matrix)
    array = np.array(labelmap.GetPointData().GetScalars()).reshape(labelmap.GetDimensions()[::-1])
    toRas = slicer.util.arrayFromVTKMatrix(matrix)
    toRas[:, 3] = toRas @ [*labelmap.GetExtent()[::2], 1]
    return resample_labels(Volume(array, Grid(array.shape, toRas)), grid) > 0


@pytest.mark.parametrize("degrees", [(0, 0, 0), (10, -20, 15)])
@pytest.mark.parametrize("extension", ["nii.gz", "nrrd", "mha"])
def test_all_48_axis_orders_lie_where_slicer_puts_them(tmp_path, extension, degrees):
    path = tmp_path / f"x.{extension}"
    for order in AXIS_ORDERS:
        volume = lopsided(order, degrees)
        write_volume(volume, path)
        assert_same_place(slicerReads(path), volume)
        assert_same_place(read_volume(path), volume)


def test_all_48_axis_orders_of_a_qform_written_by_nibabel(tmp_path):
    for order in AXIS_ORDERS:
        image = nibabel.Nifti1Image(lopsided().array.T, None)
        image.header.set_qform(lopsided(order).grid.ijk_to_ras, 1)
        nibabel.save(image, tmp_path / "x.nii")
        assert_same_place(read_volume(tmp_path / "x.nii"), slicerReads(tmp_path / "x.nii"))


@pytest.mark.parametrize("oddity", ["none", "shear", "scale", "meter", "2D", "negative", "zero"])
@pytest.mark.filterwarnings("ignore:.*other programs")
def test_nifti_headers_that_contradict_themselves(tmp_path, oddity):
    for qformCode, sformCode in product((0, 1), (0, 1, 2, 4)):
        if oddity == "shear" and not qformCode:
            continue  # Slicer refuses these
        sform = lopsided(AXIS_ORDERS[13]).grid.ijk_to_ras.copy()
        sform[:3, 1] += {"shear": 0.01 * sform[:3, 0], "scale": sform[:3, 1]}.get(oddity, 0)
        sform[:3, 3] += 20
        image = nibabel.Nifti1Image(lopsided().array[0 if oddity == "2D" else ...].T, None)
        image.header.set_qform(lopsided().grid.ijk_to_ras, qformCode)
        image.header.set_sform(sform, sformCode)
        image.header.set_xyzt_units("meter" if oddity == "meter" else "mm")
        data = bytearray(image.to_bytes())
        data[80:84] = np.float32({"negative": -0.7, "zero": 0}.get(oddity, 0.7)).tobytes()
        (path := tmp_path / "x.nii").write_bytes(data)
        assert_same_place(read_volume(path), slicerReads(path), 0.1 if oddity == "meter" else 1e-3)


@pytest.mark.parametrize("space", ["right-anterior-superior", "left-anterior-superior"])
def test_nrrd_in_other_spaces(tmp_path, space):
    write_volume(lopsided(), path := tmp_path / "x.nrrd")
    path.write_bytes(path.read_bytes().replace(b"left-posterior-superior", space.encode()))
    assert_same_place(read_volume(path), slicerReads(path))


@pytest.mark.parametrize("volume", [lopsided(), tilted()], ids=["oblique", "tilted"])
def test_a_dicom_series_and_its_results_lie_where_slicer_puts_them(tmp_path, volume):
    paths = write_series(volume, tmp_path / "series")
    found = read_volume(tmp_path / "series")
    assert_same_place(found, slicerReads(paths[0], paths))
    write_volume(found, tmp_path / "x.nrrd")
    assert_same_place(slicerReads(tmp_path / "x.nrrd"), found)


@pytest.mark.parametrize("volume", [*map(lopsided, AXIS_ORDERS[::9]), tilted()])
@pytest.mark.parametrize("layered", [False, True])
def test_segmentations_pass_through_slicer_and_back(tmp_path, volume, layered):
    inner, outer = (volume.array > 40) & (volume.array < 50), (volume.array > 30) & (volume.array < 90)
    layers = [inner * 227, outer * 227] if layered else [np.where(inner, 227, outer * 2)]
    segments = [
        Segment(227, "Ödem", (1, 0.5, 0), 0, {"Key": "a:b"}),
        Segment(227 if layered else 2, "CTV", (0, 1, 0), int(layered)),
    ]
    ours = Segmentation([layer.astype(np.uint8) for layer in layers], volume.grid, segments)
    write_segmentation(ours, tmp_path / "x.seg.nrrd")

    node, storage = slicerOpens(tmp_path / "x.seg.nrrd")
    for index, segment in enumerate(segments):
        theirs = node.GetSegmentation().GetNthSegment(index)
        assert (theirs.GetName(), theirs.GetColor(), theirs.GetLabelValue()) == (
            segment.name,
            segment.color,
            segment.label,
        )
        np.testing.assert_array_equal(segmentOn(volume.grid, node, index), ours.mask(segment).array)

    storage.SetFileName(str(tmp_path / "cropped.seg.nrrd"))
    storage.SetCropToMinimumExtent(True)
    assert storage.WriteData(node)
    again = read_segmentation(tmp_path / "cropped.seg.nrrd")
    assert again.segments[0].tags["Key"] == "a:b"
    assert read_mask(tmp_path / "cropped.seg.nrrd", uncropped=True).grid.same_as(volume.grid)
    for found, segment in zip(again.segments, segments, strict=True):
        assert found.name == segment.name
        np.testing.assert_array_equal(
            resample_labels(again.mask(found), volume.grid), ours.mask(segment).array
        )


@pytest.mark.parametrize("count", [2, 6])
def test_several_volumes_open_as_a_sequence(tmp_path, count):
    volumes = [Volume(lopsided(dtype=np.float32).array * gain, lopsided().grid) for gain in range(count)]
    write_volumes(volumes, tmp_path / "x.seq.nrrd")
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode")
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "x.seq.nrrd"))
    assert storage.ReadData(sequence)
    assert sequence.GetNumberOfDataNodes() == count
    assert_same_place(volumeOf(sequence.GetNthDataNode(count - 1)), volumes[-1])
