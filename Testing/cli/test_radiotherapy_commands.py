"""`register`, `margin` and `rtstruct`, chained as a user would."""

import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

import multispectral
from multispectral import Volume, radiotherapy, read_mask, read_volume, write_volume
from multispectral.cli import main
from multispectral.phantom import CORE


def test_a_gtv_drawn_on_a_displaced_mr_reaches_the_planning_ct(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    phantom = multispectral.make_phantom(2.0)
    motion = np.eye(4)
    motion[:3] = np.column_stack([Rotation.from_rotvec((0.1, 0.05, -0.1)).as_matrix(), (8, -9, 6)])
    radiotherapy.write_ct_series(phantom.ct, "ct")
    for name, volume in (("mr", phantom.images[1]), ("gtv", phantom.mask(*CORE)), ("falx", phantom.falx)):
        write_volume(radiotherapy.moved(volume, motion), f"{name}.nrrd")
    for command in (
        "register mr.nrrd ct -o mr.tfm --resampled aligned.nrrd",
        "margin gtv.nrrd -o CTV.seg.nrrd --mm 20 --barrier falx.nrrd --onto ct --transform mr.tfm --bone",
        "rtstruct GTV=gtv.nrrd --series ct --transform mr.tfm -o gtv.dcm",
        "rtstruct CTV.seg.nrrd --series ct --format seg -o ctv.dcm",
    ):
        assert main(command.split()) == 0
    assert (
        np.corrcoef(read_volume("aligned.nrrd").array.ravel(), phantom.images[1].array.ravel())[0, 1] > 0.99
    )
    ctv = read_mask("CTV.seg.nrrd").array
    assert ctv[phantom.mask(*CORE).array].all()
    assert not ctv[(phantom.falx.array > 0) | (phantom.ct.array >= 300)].any()
    contours = pydicom.dcmread("gtv.dcm").ROIContourSequence[0].ContourSequence
    corners = np.concatenate([contour.ContourData for contour in contours]).reshape(-1, 3) * [-1, -1, 1]
    truth = phantom.ct.grid.to_ras(np.argwhere(phantom.mask(*CORE).array))
    assert corners.min(axis=0) == pytest.approx(truth.min(axis=0), abs=1.01)
    assert corners.max(axis=0) == pytest.approx(truth.max(axis=0), abs=1.01)
    assert pydicom.dcmread("ctv.dcm").SegmentSequence[0].SegmentLabel == "CTV"


@pytest.fixture
def row(tmp_path, monkeypatch):
    """A one-voxel GTV, with a barrier that starts 5 mm to one side and a limit 3 mm to the other."""
    monkeypatch.chdir(tmp_path)
    columns = np.broadcast_to(np.arange(-20, 21), (3, 3, 41))
    for name, mask in (("gtv", columns == 0), ("wall", columns >= 5), ("brain", columns >= -3)):
        write_volume(Volume.from_array(mask), f"{name}.nii.gz")
    return columns


@pytest.mark.parametrize(("allowance", "last"), [("", 4), (":3", 7), (":3.0mm", 7)])
def test_barriers_take_an_allowance(row, allowance, last):
    limits = ["--barrier", f"wall.nii.gz{allowance}", "--inside", "brain.nii.gz"]
    assert main(["margin", "gtv.nii.gz", "-o", "ctv.nii.gz", "--mm", "10", *limits]) == 0
    assert np.array_equal(read_mask("ctv.nii.gz").array, (row >= -3) & (row <= last))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("margin gtv.nii.gz -o out.nii.gz --mm -200", "mm must be a number"),
        ("margin gtv.nii.gz -o out.nii.gz --mm 5 --barrier wall.nii.gz:-1", "allowance into wall.nii.gz"),
        ("margin gtv.nii.gz -o out.nii.gz --mm 5 --bone", "--onto"),
        ("margin gtv.nii.gz -o out.nii.gz --mm 5 --bone --onto brain.nii.gz", "Hounsfield"),
        ("margin gtv.nii.gz -o wall.nii.gz --mm 5 --barrier wall.nii.gz:2 --force", "is an input"),
        ("rtstruct GTV=gtv.nii.gz --series . -o out.dcm", "no DICOM images"),
        ("rtstruct GTV=gtv.nii.gz --series . -o out.nii", "not an image file"),
        ("register gtv.nii.gz wall.nii.gz -o out.tfm", "3D image"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(row, tmp_path, capsys, command, message):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(("shift", "voxels"), [(0, 33), (0.3, 1)])
def test_a_segmentation_that_slicer_cropped_grows_on_its_images_grid(tmp_path, monkeypatch, shift, voxels):
    monkeypatch.chdir(tmp_path)
    reference = f"0;1;0;{10 + shift};-1;0;0;20;0;0;1;30;0;0;0;1;0;8;0;9;0;10;"
    fields = [
        "NRRD0004", "type: uchar", "dimension: 3", "space: left-posterior-superior", "sizes: 1 1 1",
        "space directions: (0,1,0) (-1,0,0) (0,0,1)", "space origin: (-14,-17,35)", "encoding: raw",
        "Segment0_ID:=GTV", f"Segmentation_ConversionParameters:=Reference image geometry|{reference}|About&",
    ]  # fmt: skip
    (tmp_path / "gtv.seg.nrrd").write_bytes("\n".join([*fields, "", "\x01"]).encode())
    assert main(["margin", "gtv.seg.nrrd", "-o", "ctv.nii", "--mm", "2"]) == 0
    ctv = read_mask("ctv.nii")
    points = ctv.grid.to_ras(np.argwhere(ctv.array))
    assert len(points) == voxels
    assert points.mean(axis=0) == pytest.approx([14, 17, 35])
