"""Files that other programs write, and that were once read as something else."""

import gzip
import json

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from pydicom.uid import ExplicitVRBigEndian

import multispectral as ms
from multispectral.cli import main
from multispectral.image.structures import as_segmentation
from multispectral.io.dicom.attributes import item
from multispectral.io.dicom.pet import uptake_of
from multispectral.io.transforms import read_transform
from sample_files import (
    ball,
    edit,
    make_series,
    points_of,
    scan_grid,
    write_series,
    write_structure_set,
    write_uneven_series,
)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(capsys, *words):
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["labels"]


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("RepetitionTime", (500, 2000)),
        ("ImageComments", ("0%", "50%", "90%")),
        ("DiffusionGradientOrientation", np.eye(3).tolist()),
    ],
)
def test_any_attribute_keeps_the_volumes_of_a_series_apart(tmp_path, name, values, numbered):
    numbers = iter(np.random.default_rng(0).permutation(99).tolist())
    for level, value in enumerate(values):
        volume = ms.Volume.from_array(np.full((6, 4, 4), level))
        for path in write_series(volume, tmp_path / str(level), SeriesInstanceUID="1.9", **{name: value}):
            edit(path, InstanceNumber=next(numbers) if numbered else 1)
    found = [np.unique(ms.read_volume(f"{tmp_path}#1.{n + 1}").array).tolist() for n in range(len(values))]
    assert sorted(found) == [[level] for level in range(len(values))]


def test_one_gap_does_not_excuse_the_next(tmp_path):
    write_uneven_series([0, 1, 2, 3, 6, 10, 11, 12], tmp_path)
    with pytest.raises(ms.InputError, match="3 mm apart, others 1 mm"):
        ms.read_volume(tmp_path)


@pytest.mark.parametrize("name", ["50%d 1 2 3", " Zoë "])
def test_gzip_in_several_members_is_read_under_any_name(tmp_path, name):
    voxels = np.random.default_rng(0).normal(size=(20, 30, 40))
    voxels[1, 2, 3] = np.nan
    content = nibabel.Nifti1Image(voxels, np.eye(4)).to_bytes()
    path = tmp_path / f"{name}.nii.gz"
    path.write_bytes(b"".join(gzip.compress(content[n : n + 9000]) for n in range(0, len(content), 9000)))
    np.testing.assert_array_equal(ms.read_volume(path).array, voxels.T)


@pytest.mark.parametrize("options", [{"ome": True, "bigtiff": True, "byteorder": ">"}, {}])
def test_channels_of_a_tiff_are_not_slices(options):
    voxels = np.arange(240, dtype=np.uint16).reshape(4, 2, 5, 6)
    tifffile.imwrite("a.tif", voxels, photometric="minisblack", metadata={"axes": "ZCYX"}, **options)
    np.testing.assert_array_equal(ms.read_volume("a.tif#2").array, voxels[:, 1])


def test_a_tiff_of_doubles_is_read():
    tifffile.imwrite("a.tif", voxels := np.random.default_rng(0).random((2, 5, 6)))
    np.testing.assert_array_equal(ms.read_volume("a.tif").array, voxels)


def test_a_transform_before_a_composite_is_refused(tmp_path):
    shift = sitk.TranslationTransform(3, (0, 0, 2))
    sitk.WriteTransform(shift, "one.tfm")
    sitk.WriteTransform(sitk.CompositeTransform([shift, shift]), "two.tfm")
    one, two = ((tmp_path / name).read_text() for name in ("one.tfm", "two.tfm"))
    (tmp_path / "TWO.TFM").write_text(two)
    assert read_transform("TWO.TFM")[2, 3] == pytest.approx(-4)
    (tmp_path / "both.tfm").write_text(one + two.split("\n", 1)[1])
    with pytest.raises(ms.InputError, match="lists 4 transforms"):
        read_transform("both.tfm")


def test_a_big_endian_structure_set_is_not_copied(tmp_path):
    grid = scan_grid(shape=(4, 20, 20))
    images = make_series(tmp_path / "ct", grid)
    write_structure_set({"Point": [np.zeros((1, 3))]}, images, "plan.dcm")
    plan = pydicom.dcmread("plan.dcm")
    list(plan.iterall())
    plan.file_meta.TransferSyntaxUID = ExplicitVRBigEndian
    pydicom.dcmwrite("plan.dcm", plan, implicit_vr=False, little_endian=False, force_encoding=True)
    ours = [ms.Structure("GTV", ms.Volume(ball(grid, 0, 3), grid))]
    with pytest.raises(ms.InputError, match="big-endian"):
        ms.write_rtstruct(ours, images, "both.dcm", into="plan.dcm")


@pytest.mark.parametrize("scale", [np.float32(1), np.uint8(100)])
def test_a_merged_comparison_cuts_a_probability_at_a_half(capsys, scale):
    radii = np.linalg.norm(np.indices((30, 30, 30)).T - 15, axis=-1)
    probability = (scale / (1 + np.exp((radii - 8) / 2))).astype(scale.dtype)
    ms.write_volume(ms.Volume.from_array(probability), "soft.nii")
    ms.write_volume(ms.Volume.from_array(radii <= 8), "hard.nii")
    assert printed(capsys, "compare", "soft.nii", "hard.nii", "--pairing", "merged")[0]["dice"] == 1


def test_labels_painted_over_a_picture_are_measured_in_its_pixels(capsys):
    tifffile.imwrite("slide.tif", np.full((20, 20), 7, np.uint8), resolution=(40, 40), resolutionunit=3)
    Image.fromarray(np.pad(np.full((1, 9), 255, np.uint8), ((10, 9), (10, 1)))).save("line.png")
    assert printed(capsys, "measure", "line.png", "slide.tif")[0]["diameter_mm"] == pytest.approx(8 * 0.25)


def test_a_sheet_from_a_mac_with_a_failed_formula_runs(tmp_path):
    ms.write_volume(ms.Volume.from_array(np.ones((2, 5, 10), np.uint8)), "Zoë.nii")
    (tmp_path / "cases.csv").write_text("case,labels,lesions,age\na,Zoe\u0308.nii,Y,#N/A\n", encoding="utf-8")
    assert main(["batch", "cases.csv", "-o", "out", "--job", "measure"]) == 0
    assert "a,ok,1,Label 1,all,0.1," in (tmp_path / "out" / "results.csv").read_text(encoding="utf-8")


def test_a_renamed_segment_is_not_blamed_on_alignment():
    mask = ms.Volume.from_array(np.ones((2, 2, 2), bool))
    now, before = (
        as_segmentation([ms.Structure(name, mask) for name in ("Brain", own)]) for own in ("GTV", "Tumour")
    )
    (warning,) = ms.measure(now, baseline=before).warnings
    assert "GTV counts as new and Tumour as gone" in warning


@pytest.mark.parametrize("degrees", [(17, -9, 25), (0, 45, 0)])
def test_margins_by_direction_are_reported_as_they_are_on_an_oblique_grid(degrees):
    grid = scan_grid(degrees, (1, 1, 2), (26, 50, 50))
    voxel = np.zeros(grid.shape, bool)
    voxel[13, 25, 25] = True
    result = ms.margin(ms.Volume(voxel, grid), ms.MarginSettings(mm=(3, 6, 9, 12, 2, 15)))
    steps = points_of(grid)[result.mask.array > 0] - points_of(grid)[voxel]
    assert list(result.achieved_mm) == ["left", "right", "posterior", "anterior", "inferior", "superior"]
    reached = np.column_stack([-steps.min(axis=0), steps.max(axis=0)]).ravel()
    np.testing.assert_allclose(list(result.achieved_mm.values()), reached, atol=1e-3)


@pytest.mark.parametrize(
    ("injection", "scan", "last_bed"),
    [
        ({"Time": "225800"}, {"SeriesTime": "235800", "AcquisitionTime": "235800"}, "001300"),
        ({"Time": "100000"}, {"SeriesTime": "120000", "SeriesDate": "19000101"}, "111500"),
        ({"DateTime": "20200101090000+0000"}, {"TimezoneOffsetFromUTC": "+0100"}, "111500"),
        ({"DateTime": "20200101000000", "Time": "100000"}, {}, "111500"),
    ],
)
def test_suv_of_a_scan_one_half_life_after_the_injection(injection, scan, last_bed):
    times = {f"RadiopharmaceuticalStart{kind}": value for kind, value in injection.items()}
    dose = item(RadionuclideTotalDose=280e6, RadionuclideHalfLife=3600, **times)
    header = {
        "Modality": "PT", "Units": "BQML", "DecayCorrection": "START", "PatientWeight": 70,
        "SeriesDate": "20200101", "SeriesTime": "110000", "AcquisitionDate": "20200101",
        "AcquisitionTime": "110000", "RadiopharmaceuticalInformationSequence": [dose],
    } | scan  # fmt: skip
    headers = [item(**header), item(**header | {"AcquisitionTime": last_bed})]
    assert uptake_of(headers).suv_per_unit == pytest.approx(70_000 / 140e6)
