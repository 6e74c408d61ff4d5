import errno
import gzip
import struct
import sys
import tracemalloc

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from multispectral import Grid, InputError, Segment, Segmentation, Volume
from multispectral.io import (
    read_mask,
    read_segmentation,
    read_volume,
    write_segmentation,
    write_volume,
    write_volumes,
)
from multispectral.io.atomic import all_or_nothing, whole_file
from sample_files import AXIS_ORDERS, assert_same_place, lopsided, tilted

VOLUME_FORMATS = ["nii", "nii.gz", "nrrd", "mha"]
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def as_itk_reads(path):
    image = sitk.ReadImage(str(path))
    matrix = np.eye(4)
    matrix[:3] = np.c_[np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()]
    array = sitk.GetArrayFromImage(image)
    return Volume(array, Grid(array.shape, np.diag([-1, -1, 1, 1]) @ matrix))


def nifti_image(volume, kind=nibabel.Nifti1Image, **header):
    return kind(volume.array.T, volume.grid.ijk_to_ras, kind.header_class(**header), dtype=volume.array.dtype)


@pytest.mark.parametrize("extension", VOLUME_FORMATS)
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "u4", "i4", "i8", "f4", "f8"])
def test_what_we_write_is_what_itk_and_we_read(tmp_path, extension, dtype):
    volume, path = lopsided(dtype=dtype), tmp_path / f"a scan é.{extension}"
    write_volume(volume, path)
    for found in (read_volume(path), as_itk_reads(path)):
        assert_same_place(found, volume)
        assert found.array.dtype == np.dtype(dtype).newbyteorder("=")


@quick
@given(order=st.sampled_from(AXIS_ORDERS), degrees=st.tuples(*[st.sampled_from([0, 7, 45, 90, 180])] * 3))
def test_both_nifti_transforms_hold_the_geometry(tmp_path_factory, order, degrees):
    volume, path = lopsided(order, degrees), tmp_path_factory.getbasetemp() / "both.nii"
    write_volume(volume, path)
    image = nibabel.load(path)
    np.testing.assert_allclose(image.get_sform(), volume.grid.ijk_to_ras, atol=1e-5)
    np.testing.assert_allclose(image.get_qform(), volume.grid.ijk_to_ras, atol=3e-3)
    image.header["sform_code"] = 0
    path.write_bytes(image.header.binaryblock + path.read_bytes()[348:])
    np.testing.assert_allclose(read_volume(path).grid.ijk_to_ras, volume.grid.ijk_to_ras, atol=3e-3)


@pytest.mark.parametrize("name", ["X.NII.GZ", "x.Nii.gz", "X.MHA", "X.NRRD"])
def test_extensions_may_have_any_letter_case(tmp_path, name):
    write_volume(lopsided(), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert_same_place(read_volume(tmp_path / name), lopsided())


@pytest.mark.parametrize("extension", VOLUME_FORMATS)
def test_nan_and_infinity_survive(tmp_path, extension):
    volume = lopsided(dtype=np.float32)
    volume.array[1, 2, 3:5] = np.nan, np.inf
    write_volume(volume, tmp_path / f"x.{extension}")
    assert_same_place(read_volume(tmp_path / f"x.{extension}"), volume)


@pytest.mark.parametrize("extension", [*VOLUME_FORMATS, "png", "tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.95])
@pytest.mark.parametrize("read", [read_volume, read_mask])
def test_a_truncated_file_is_refused_by_name(tmp_path, extension, kept, read):
    path = tmp_path / f"cut.{extension}"
    write_volume(Volume.from_array(np.random.default_rng(0).integers(0, 999, (60, 70), np.uint16)), path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\..*(truncated|empty)"):
        read(path)


@pytest.mark.parametrize("name", ["x.mha", "x.nrrd", "x.mhd", "x.nhdr"])
def test_truncated_uncompressed_voxels_are_refused(tmp_path, name):
    sitk.WriteImage(sitk.GetImageFromArray(lopsided().array), str(tmp_path / name))
    voxels = next(tmp_path.glob("*.raw"), tmp_path / name)
    voxels.write_bytes(voxels.read_bytes()[:-10])
    with pytest.raises(InputError, match="truncated"):
        read_volume(tmp_path / name)


def test_a_flipped_bit_in_compressed_nifti_is_refused(tmp_path):
    path = tmp_path / "x.nii.gz"
    data = bytearray(gzip.compress(nifti_image(lopsided()).to_bytes(), compresslevel=0))
    data[-20] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_volume(path)


@pytest.mark.filterwarnings("ignore:.*other programs")
@settings(quick, max_examples=200)
@given(position=st.integers(0, 347), value=st.sampled_from([0, 1, 0x7F, 0x80, 0xFF]))
def test_a_damaged_nifti_header_is_read_or_refused(tmp_path_factory, position, value):
    path = tmp_path_factory.getbasetemp() / "damaged.nii"
    data = bytearray(nifti_image(lopsided()).to_bytes())
    data[position] = value
    path.write_bytes(data)
    try:
        assert read_volume(path).array.size <= 240
    except InputError as error:
        assert "damaged.nii" in str(error)


@pytest.mark.parametrize("extension", [*VOLUME_FORMATS, "png", "tif", "dcm", "txt"])
def test_text_is_no_image(tmp_path, extension):
    (path := tmp_path / f"x.{extension}").write_text("hello\n" * 100)
    with pytest.raises(InputError, match=rf"x\.{extension}.* not "):
        read_volume(path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_in_another_encoding_is_refused_without_a_crash(tmp_path):
    write_volume(lopsided(), path := tmp_path / "\udce9.nrrd")
    with pytest.raises(InputError, match="UTF-8"):
        read_volume(path)


def test_compressed_nifti_is_not_confused_with_its_neighbour(tmp_path):
    write_volume(lopsided(), tmp_path / "x.nii.gz")
    write_volume(Volume(lopsided().array * 0, lopsided().grid), tmp_path / "x.nii")
    assert_same_place(read_volume(tmp_path / "x.nii.gz"), lopsided())


def test_other_kinds_of_nifti_read_alike(tmp_path):
    volume = lopsided()
    one_frame = nibabel.Nifti1Image(volume.array.T[..., None], volume.grid.ijk_to_ras)
    extended = nifti_image(volume)
    extended.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a note" * 20))
    images = [
        nifti_image(volume, nibabel.Nifti2Image),
        nifti_image(volume, endianness=">"),
        one_frame,
        extended,
    ]
    for data in [image.to_bytes() for image in images] + [gzip.compress(extended.to_bytes())]:
        (tmp_path / "x.nii").write_bytes(data)
        assert_same_place(read_volume(tmp_path / "x.nii"), volume)


def test_detached_headers_are_read_but_not_written(tmp_path):
    write_volume(lopsided(), tmp_path / "x.nrrd")
    for name in ("a.mhd", "b.nhdr"):
        sitk.WriteImage(sitk.ReadImage(str(tmp_path / "x.nrrd")), str(tmp_path / name))
        assert_same_place(read_volume(tmp_path / name), lopsided())
        with pytest.raises(InputError, match="must end in"):
            write_volume(lopsided(), tmp_path / name)


def test_size_is_refused_from_the_header(tmp_path):
    data = bytearray(nifti_image(lopsided()).to_bytes())
    data[42:48] = struct.pack("3h", 4000, 4000, 4000)
    (tmp_path / "x.nii").write_bytes(data)
    (tmp_path / "x.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n1"
    )
    for name in ("x.nii", "x.nrrd"):
        tracemalloc.start()
        with pytest.raises(InputError, match=r"4000 x 4000 x 4000 .* limit"):
            read_volume(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 20e6
        tracemalloc.stop()


def test_labels_stored_with_a_scale_factor_stay_apart(tmp_path):
    labels = np.resize([0, 1, 2, 227], (4, 5, 6))
    nibabel.save(nibabel.Nifti1Image(labels.T.astype(float), np.eye(4), dtype=np.int16), tmp_path / "x.nii")
    assert (read_volume(tmp_path / "x.nii").array != labels).any()
    np.testing.assert_array_equal(read_segmentation(tmp_path / "x.nii").labels.array, labels)


@pytest.mark.parametrize("extension", VOLUME_FORMATS)
def test_several_volumes_share_a_file_and_one_can_be_chosen(tmp_path, extension):
    volumes = [Volume(lopsided(dtype=np.float32).array * gain, lopsided().grid) for gain in (1, 2, 3)]
    path = tmp_path / f"x.{extension}"
    write_volumes(volumes, path)
    assert_same_place(read_volume(f"{path}#2"), volumes[1])
    stacked = sitk.GetArrayFromImage(sitk.ReadImage(str(path)))
    np.testing.assert_array_equal(stacked.take(2, axis=0 if "nii" in extension else 3), volumes[2].array)
    for text in (path, f"{path}#4"):
        with pytest.raises(InputError, match=r"3 volumes.*#1 to #3"):
            read_volume(text)


def test_roles_come_from_the_name_given_or_else_from_the_file(tmp_path):
    write_volume(lopsided(), path := tmp_path / "sub-1#a_T1Gd.nii")
    assert read_volume(path).role == "t1c"
    assert read_volume(path, "FLAIR").role == "flair"
    assert (read_volume(path, "mine").name, read_volume(path, "mine").role) == ("mine", None)


def test_a_format_that_would_misplace_the_voxels_is_refused(tmp_path):
    flat = lopsided().crop((slice(1), slice(None), slice(None)))
    fractions = Volume.from_array(np.full((3, 3), 0.5))
    for volume, name, cause in [
        (tilted(), "x.nii", "sheared"),
        (lopsided(), "x.png", "one slice"),
        (flat, "x.png", "position"),
        (lopsided(), "x.tif", "position"),
        (fractions, "x.png", "whole numbers"),
    ]:
        with pytest.raises(InputError, match=cause):
            write_volume(volume, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_geometry_rounded_by_a_scanner_still_fits_nifti(tmp_path):
    matrix = lopsided().grid.ijk_to_ras.round(3)
    write_volume(volume := Volume(lopsided().array, Grid((4, 5, 6), matrix)), tmp_path / "x.nii")
    assert_same_place(as_itk_reads(tmp_path / "x.nii"), volume, tolerance=0.01)


class TestPictures:
    pixels = np.arange(12, dtype=np.uint8).reshape(3, 4) % 3

    @pytest.mark.parametrize("extension", ["png", "tif"])
    @pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P"])
    def test_grey_is_grey_however_it_is_stored(self, tmp_path, extension, mode):
        Image.fromarray(self.pixels * 90).convert(mode).save(path := tmp_path / f"x.{extension}")
        np.testing.assert_array_equal(read_volume(path).array[0], self.pixels * 90)

    @pytest.mark.parametrize("extension", ["png", "tif"])
    def test_a_palette_holds_labels_in_its_indices(self, tmp_path, extension):
        picture = Image.fromarray(self.pixels)
        picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
        picture.save(path := tmp_path / f"x.{extension}")
        np.testing.assert_array_equal(read_segmentation(path).labels.array[0], self.pixels)
        with pytest.raises(InputError, match="colours"):
            read_volume(path)

    @pytest.mark.parametrize("extension", ["png", "tif"])
    def test_a_black_and_white_picture_is_a_mask(self, tmp_path, extension):
        Image.fromarray(self.pixels > 0).save(path := tmp_path / f"x.{extension}")
        np.testing.assert_array_equal(read_mask(path).array[0], self.pixels > 0)

    def test_a_mask_may_be_painted_in_colour(self, tmp_path):
        colours = np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])
        Image.fromarray(colours[self.pixels]).save(path := tmp_path / "x.png")
        np.testing.assert_array_equal(read_mask(path).array[0], self.pixels > 0)

    def test_only_tiff_resolution_is_spacing(self, tmp_path):
        for name, spacing in (("x.tif", [1, 0.25, 0.5]), ("x.png", [1, 1, 1])):
            Image.fromarray(self.pixels).save(tmp_path / name, dpi=(50.8, 101.6))
            np.testing.assert_allclose(read_volume(tmp_path / name).grid.spacing, spacing, rtol=1e-5)

    @pytest.mark.parametrize("name", ["x.png", "x.tif", "X.TIFF"])
    def test_labels_and_spacing_survive(self, tmp_path, name):
        volume = Volume.from_array(self.pixels.astype(np.int32) * 300, (0.5, 0.25))
        write_volume(volume, tmp_path / name)
        assert_same_place(read_segmentation(tmp_path / name).labels, volume)

    def test_a_tiff_stack_that_lost_its_last_pages_is_refused(self, tmp_path):
        write_volume(Volume.from_array(np.arange(9000.0).reshape(10, 30, 30)), path := tmp_path / "x.tif")
        data = path.read_bytes()
        for kept in range(100, len(data) - 100, len(data) // 23):
            path.write_bytes(data[:kept])
            with pytest.raises(InputError, match="truncated"):
                read_volume(path)

    def test_a_tiff_stack_is_a_volume(self, tmp_path):
        write_volume(volume := Volume.from_array(lopsided().array / 4), tmp_path / "x.tif")
        assert_same_place(read_volume(tmp_path / "x.tif"), volume)


class TestSegmentations:
    @pytest.fixture
    def nested(self):
        values = lopsided().array
        segments = [Segment(1, "GTV, left", (1, 0, 0), 0, {"Key": "a:b"}), Segment(1, "CTV", (0, 0.5, 0), 1)]
        return Segmentation(
            [(values < limit).astype(np.uint8) for limit in (10, 50)], lopsided().grid, segments
        )

    def test_layers_names_colours_and_tags_survive(self, tmp_path, nested):
        write_segmentation(nested, tmp_path / "x.seg.nrrd")
        found = read_segmentation(tmp_path / "x.seg.nrrd")
        assert found.segments == nested.segments
        np.testing.assert_array_equal(found.layers, nested.layers)

    @pytest.mark.parametrize(("choice", "voxels"), [("", 49), ("#ctv", 49), ("#GTV, left", 9)])
    def test_a_segment_can_be_a_mask(self, tmp_path, nested, choice, voxels):
        write_segmentation(nested, tmp_path / "x.seg.nrrd")
        assert read_mask(f"{tmp_path}/x.seg.nrrd{choice}").array.sum() == voxels

    @pytest.mark.parametrize("choice", ["PTV", "1", "7", "CTV,PTV"])
    def test_an_unknown_or_ambiguous_choice_lists_the_segments(self, tmp_path, nested, choice):
        write_segmentation(nested, tmp_path / "x.seg.nrrd")
        with pytest.raises(InputError, match=r"GTV, left \(1\), CTV \(1\)"):
            read_mask(f"{tmp_path}/x.seg.nrrd#{choice}")

    def test_label_values_can_be_chosen(self, tmp_path):
        write_volume(lopsided(), tmp_path / "x.nii")
        found = read_mask(f"{tmp_path}/x.nii#3, 5,999").array
        np.testing.assert_array_equal(found, np.isin(lopsided().array, [3, 5]))

    def test_segments_that_do_not_overlap_share_one_layer(self, tmp_path, nested):
        nested.layers[1][nested.layers[0] > 0] = 0
        write_segmentation(nested, tmp_path / "x.seg.nrrd")
        assert np.bincount(as_itk_reads(tmp_path / "x.seg.nrrd").array.ravel()).tolist() == [71, 9, 40]

    def test_label_values_are_kept_even_for_an_empty_segment(self, tmp_path):
        labels = np.resize(np.uint8([0, 1, 227]), (4, 5, 6))
        segments = [Segment(value, f"s{value}", (0, 0, 1)) for value in (1, 2, 227)]
        write_segmentation(Segmentation([labels], lopsided().grid, segments), tmp_path / "x.seg.nrrd")
        found = read_segmentation(tmp_path / "x.seg.nrrd")
        assert found.segments == segments
        np.testing.assert_array_equal(found.labels.array, labels)

    @pytest.mark.parametrize("name", ["Ödem 脳", "a\nencoding: raw\n\nb", "back\\new", "x:=y #1"])
    def test_a_name_stays_text(self, tmp_path, name):
        write_segmentation(Segmentation.from_mask(lopsided(), name), tmp_path / "x.seg.nrrd")
        assert read_segmentation(tmp_path / "x.seg.nrrd").segments[0].name == name

    def test_any_label_but_zero_and_nan_is_inside_a_mask(self, tmp_path):
        write_volume(Volume.from_array([[0, 2, 7, np.nan]]), tmp_path / "x.nii")
        assert read_mask(tmp_path / "x.nii").array.ravel().tolist() == [False, True, True, False]


def test_a_full_disk_leaves_earlier_files_as_they_were(tmp_path):
    (tmp_path / "old.nii").write_text("old")
    with pytest.raises(InputError, match=r"second\.json could not be written: No space"), all_or_nothing():
        write_volume(lopsided(), tmp_path / "old.nii")
        with whole_file(tmp_path / "second.json"):
            raise OSError(errno.ENOSPC, "No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.nii": "old"}


def test_a_failed_write_gives_the_librarys_reason_if_the_disk_has_room(tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("Exception thrown in SimpleITK:\nThis pixel type is not supported.")

    monkeypatch.setattr("SimpleITK.WriteImage", fail)
    with pytest.raises(InputError, match=r"x\.mha could not be written: This pixel type is not supported\.$"):
        write_volume(Volume.from_array(np.ones((2, 3, 4))), tmp_path / "x.mha")
    assert not list(tmp_path.iterdir())
