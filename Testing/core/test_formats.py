"""What the formats' specifications allow and the common libraries get wrong."""

import gzip
import os
import stat
import sys

import nibabel
import numpy as np
import pytest
import scipy.io
import SimpleITK as sitk
import tifffile
from PIL import Image

from multispectral import (
    Grid,
    InputError,
    Volume,
    read_mask,
    read_segmentation,
    read_volume,
    write_volume,
    write_volumes,
)
from multispectral.io import write_segmentation
from multispectral.io.guard import Guard, Input
from multispectral.io.notes import collected_notes
from multispectral.io.paths import source_files
from multispectral.radiotherapy import Structure, as_segmentation, read_transform
from sample_files import assert_same_place, lopsided

VOXELS = np.arange(48, dtype=np.uint8)
STEPS = "(2,0,0) (0,0,3)"


def nrrd(path, *fields, data=VOXELS, encoding="raw"):
    content = gzip.compress(data.tobytes()) if encoding == "gzip" else data.tobytes()
    lines = ["NRRD0005", "type: uchar", f"encoding: {encoding}", *fields, "", ""]
    path.write_bytes("\n".join(lines).encode() + content)
    return path


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_a_plane_in_space_keeps_its_place(tmp_path, encoding):
    fields = [
        "dimension: 2",
        "sizes: 8 6",
        "space: RAS",
        f"space directions: {STEPS}",
        "space origin: (1,2,3)",
    ]
    found = read_volume(nrrd(tmp_path / "x.nrrd", *fields, "kinds: space space", encoding=encoding))
    assert np.array_equal(found.array.ravel(), VOXELS)
    assert found.grid.to_ras((0, 5, 7)).tolist() == [15, 2, 18]


@pytest.mark.parametrize("axis", [0, 1, 3])
@pytest.mark.parametrize("kind", [None, "domain", "time", "list"])
def test_an_axis_without_a_direction_lists_volumes(tmp_path, axis, kind):
    def with_extra(words, extra):
        return " ".join([*words[:axis], extra, *words[axis:]])

    sizes = with_extra(["4", "2", "3"], "2")
    fields = ["dimension: 4", f"sizes: {sizes}", "space: RAS", "space origin: (0,0,0)"]
    fields.append("space directions: " + with_extra([*STEPS.split(), "(0,1,0)"], "none"))
    fields += [f"kinds: {with_extra(['domain'] * 3, kind)}"] if kind else []
    found = read_volume(f"{nrrd(tmp_path / 'x.nrrd', *fields)}#2")
    assert np.array_equal(found.array, VOXELS.reshape([*map(int, sizes.split())][::-1]).take(1, 3 - axis))
    assert found.grid.to_ras((1, 1, 1)).tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (
            ["space: RAS", f"space directions: {STEPS} (0,1,0)", f'space units: "{unit}" "{unit}" "{unit}"'],
            unit,
        )
        for unit in ("cm", "m", "um", "microns", "mm")
    ]
    + [(["space: RAST", "space directions: (1,0,0,0) (0,1,0,0) (0,0,1,0)"], "RAST")],
)
def test_a_space_that_slicer_would_misread_is_refused(tmp_path, fields, cause):
    path = nrrd(tmp_path / "x.nrrd", "dimension: 3", "sizes: 4 4 3", *fields)
    if cause == "mm":
        assert read_volume(path).grid.spacing.tolist() == [1, 3, 2]
        return
    with pytest.raises(InputError, match=rf"\b{cause}\b.*Slicer"):
        read_volume(path)


@pytest.mark.parametrize("named", ["parts/all.bin", "LIST\nparts/1.bin\nparts/2.bin", "parts/%d.bin 1 2 1"])
@pytest.mark.parametrize("name", ["x.nhdr", "x.mhd"])
def test_a_detached_header_depends_on_the_files_that_it_names(tmp_path, name, named):
    (tmp_path / "parts").mkdir()
    parts = {"all": VOXELS} if "all" in named else {"1": VOXELS[:24], "2": VOXELS[24:]}
    files = [tmp_path / "parts" / f"{part}.bin" for part in parts]
    for file, voxels in zip(files, parts.values(), strict=True):
        file.write_bytes(voxels.tobytes())
    (tmp_path / "x.raw").write_text("another file's")
    start = {
        "x.nhdr": "NRRD0005\ntype: uchar\ndimension: 3\nsizes: 6 4 2\nencoding: raw\ndata file: ",
        "x.mhd": "NDims = 3\nDimSize = 6 4 2\nElementType = MET_UCHAR\nElementDataFile = ",
    }
    (path := tmp_path / name).write_text(f"{start[name]}{named}\n")
    assert np.array_equal(read_volume(path).array.ravel(), VOXELS)
    assert source_files(path) == [path, *files]
    assert Guard([Input(str(path))], force=True).is_input(files[-1])


@pytest.mark.parametrize(("pixdim", "noted"), [(0.7, False), (1.4, True), (-0.7, True)])
def test_a_nifti_that_other_programs_place_elsewhere_says_so(tmp_path, pixdim, noted):
    write_volume(lopsided(), path := tmp_path / "x.nii")
    path.write_bytes((data := path.read_bytes())[:80] + np.float32(pixdim).tobytes() + data[84:])
    with collected_notes(notes := []):
        read_volume(path)
    assert ["other programs" in note for note in notes] == [True] * noted


def test_labels_have_the_names_that_totalsegmentator_gives_them(tmp_path):
    table = '<Label Key="1" Red="0.5"><![CDATA[spleen]]></Label>\n<Label Key="5" Red="1">a &amp; b</Label>'
    image = nibabel.Nifti1Image(np.resize(np.uint8([0, 1, 2, 5]), (4, 4, 4)), np.eye(4))
    image.header.extensions.append(
        nibabel.nifti1.Nifti1Extension(0, f"<LabelTable>{table}</LabelTable>".encode())
    )
    nibabel.save(image, path := tmp_path / "organs.nii.gz")
    assert [segment.name for segment in read_segmentation(path).segments] == ["spleen", "Label 2", "a & b"]
    assert read_mask(f"{path}#Spleen").array.sum() == 16


def test_rgb_is_never_scaled(tmp_path):
    image = nibabel.Nifti1Image(VOXELS.view([(colour, "u1") for colour in "RGB"]).reshape(4, 2, 2), np.eye(4))
    data = image.to_bytes()
    (tmp_path / "x.nii").write_bytes(data[:112] + np.float32([2, 5]).tobytes() + data[120:])
    assert sorted(read_volume(f"{tmp_path}/x.nii#2").array.ravel()) == VOXELS[1::3].tolist()


def test_a_large_compressed_nifti_is_read_as_strictly_as_a_small_one(tmp_path):
    volume = Volume.from_array(np.random.default_rng(0).normal(size=(20, 64, 64)).astype(np.float32))
    volume.array[3, 4, 5:7] = np.nan, np.inf
    write_volumes([volume, volume], path := tmp_path / "50%d é.nii.gz")
    assert_same_place(read_volume(f"{path}#2"), volume)
    data = path.read_bytes()
    for damaged in (data[:-5], data[:9000] + data[-8:], data[:-6] + bytes([data[-6] ^ 1]) + data[-5:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"truncated|damaged"):
            read_volume(f"{path}#2")


@pytest.mark.parametrize("second", ["AffineTransform", "BSplineTransform"])
def test_a_list_of_transforms_is_refused_but_a_composite_is_not(tmp_path, second):
    shift = sitk.AffineTransform(np.eye(3).ravel().tolist(), (0, 0, 5))
    sitk.WriteTransform(sitk.CompositeTransform([shift, shift]), path := str(tmp_path / "x.tfm"))
    assert read_transform(path)[2, 3] == pytest.approx(-10)
    sitk.WriteTransform(sitk.CompositeTransform([shift, getattr(sitk, second)(3)]), path)
    lines = (tmp_path / "x.tfm").read_text().splitlines(keepends=True)
    (tmp_path / "x.tfm").write_text("".join(line for line in lines if "Composite" not in line))
    parameters = np.c_[shift.GetParameters()]
    pair = {"AffineTransform_double_3_3": parameters, "fixed": np.zeros((3, 1))}
    more = {"MatrixOffsetTransformBase_double_3_3": parameters, "fixed2": np.zeros((3, 1))}
    scipy.io.savemat(tmp_path / "x.mat", pair | more, format="4")
    for name in ("x.tfm", "x.mat"):
        with pytest.raises(InputError, match="lists 2 transforms"):
            read_transform(tmp_path / name)


@pytest.mark.parametrize("paint", [(0, 0, 0), (255, 0, 0)])
def test_a_mask_on_a_clear_layer_fits_its_picture(tmp_path, paint):
    inside = np.eye(6, 8, dtype=bool)
    Image.fromarray(VOXELS.reshape(6, 8)).save(tmp_path / "x.tif", dpi=(300, 300))
    layer = np.where(inside[..., None], (*paint, 255), (255, 255, 255, 0)).astype(np.uint8)
    Image.fromarray(layer).save(tmp_path / "mask.png")
    image = read_volume(tmp_path / "x.tif")
    assert_same_place(read_mask(tmp_path / "mask.png", like=image), Volume(inside[None], image.grid))


def test_nested_segments_all_survive_in_a_label_file(tmp_path):
    masks = [Volume(lopsided().array <= limit, lopsided().grid) for limit in (10, 50, 90)]
    nested = as_segmentation([Structure(f"{kind}TV", mask) for kind, mask in zip("GCP", masks, strict=True)])
    with pytest.warns(UserWarning, match="one label for each voxel"):
        write_segmentation(nested, tmp_path / "x.nii")
    assert np.bincount(read_volume(tmp_path / "x.nii").array.ravel()).tolist() == [30, 10, 40, 40]


class TestJpeg:
    rows, columns = np.indices((64, 80))
    disc = (rows - 30) ** 2 + (columns - 45) ** 2 < 400

    @pytest.mark.parametrize(("name", "mode"), [("x.jpg", "L"), ("X.JPEG", "RGB"), ("x.png", "L")])
    def test_grey_is_read_as_from_a_png(self, tmp_path, name, mode):
        grey = (self.rows + 2 * self.columns).astype(np.uint8)
        Image.fromarray(grey).convert(mode).save(tmp_path / name, "JPEG", dpi=(300, 300))
        found = read_volume(tmp_path / name)
        assert found.grid.same_as(Volume.from_array(grey).grid)
        np.testing.assert_allclose(found.array[0], grey, atol=3)

    def test_a_photograph_is_upright_and_has_colours(self, tmp_path):
        exif = Image.Exif()
        exif[274] = 6
        Image.fromarray(np.uint8(self.disc[..., None] * [250, 0, 0])).save(
            path := tmp_path / "x.jpg", exif=exif
        )
        assert np.mean((read_volume(f"{path}#1").array[0] > 125) == np.rot90(self.disc, -1)) > 0.99
        with pytest.raises(InputError, match="colours"):
            read_volume(path)

    @pytest.mark.parametrize("colour", [(255, 255, 255), (255, 0, 0), (0, 128, 0)])
    def test_a_masks_ripples_are_not_inside_it(self, tmp_path, colour):
        Image.fromarray(np.uint8(self.disc[..., None] * colour)).save(tmp_path / "x.jpg", quality=70)
        assert (read_mask(tmp_path / "x.jpg").array[0] != self.disc).sum() <= 3

    def test_what_jpeg_cannot_hold_is_refused(self, tmp_path):
        Image.fromarray(np.uint8(self.disc * 150 + (self.rows < 20) * 100)).save(path := tmp_path / "x.jpg")
        with pytest.raises(InputError, match="one colour"):
            read_mask(path)
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(InputError, match="truncated"):
            read_volume(path)
        with pytest.raises(InputError, match="must end in"):
            write_volume(Volume.from_array(self.disc), path)


class TestMicroscopy:
    voxels = np.random.default_rng(0).random((2, 5, 3, 8, 9), np.float32)

    @pytest.mark.parametrize("kind", ["imagej", "ome"])
    def test_channels_times_and_spacing_are_as_saved(self, tmp_path, kind, monkeypatch):
        sizes = {
            "imagej": {"spacing": 2, "unit": "um"},
            "ome": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2},
        }
        options = {kind: True, "resolution": (2, 4), "metadata": {"axes": "TZCYX"} | sizes[kind]}
        tifffile.imwrite(path := tmp_path / "x.tif", self.voxels, **options)
        grid = Grid((5, 8, 9), np.diag([-0.0005, -0.00025, 0.002, 1]))
        assert_same_place(read_volume(f"{path}#5"), Volume(self.voxels[1, :, 1], grid), tolerance=1e-9)
        monkeypatch.setitem(sys.modules, "tifffile", None)
        with pytest.raises(InputError, match="pip install tifffile"):
            read_volume(path)

    def test_a_truncated_stack_is_refused(self, tmp_path):
        tifffile.imwrite(path := tmp_path / "x.tif", self.voxels, imagej=True, truncate=True)
        assert np.array_equal(read_volume(f"{path}#1").array, self.voxels[0, :, 0])
        path.write_bytes(path.read_bytes()[:-2000])
        with pytest.raises(InputError, match="truncated"):
            read_volume(f"{path}#1")


@pytest.mark.skipif(os.name != "posix", reason="other systems have no such modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
@pytest.mark.parametrize("name", ["x.nii.gz", "x.mha"])
def test_a_replaced_file_keeps_its_mode_but_not_its_date(tmp_path, name, mode):
    (path := tmp_path / name).touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    write_volume(lopsided(), path)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert path.stat().st_mtime > 0
