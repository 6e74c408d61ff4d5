"""No structure on another patient, in another frame of reference or outside the body; and odd series."""

from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest

from multispectral import InputError, Volume, read_mask, read_segmentation, read_volume, write_volume
from multispectral.cli import main
from multispectral.image.identity import UNKNOWN, Identity
from multispectral.io.transforms import load_transform
from multispectral.radiotherapy import Structure, moved, write_dicom_seg, write_rtstruct, write_transform
from sample_files import ball, edit, make_series, scan_grid, sheared, write_series, write_uneven_series

GRID = scan_grid(spacing=(2, 2, 3), shape=(10, 40, 40))
BODY = ball(GRID, (0, 0, 0), 26)
WRITERS = [write_rtstruct, write_dicom_seg]


def gtv(centre=(5, 5, 0), identity=UNKNOWN, name="GTV"):
    return [Structure(name, Volume(ball(GRID, centre, 7), GRID, identity=identity))]


def scan(folder, modality="CT", **attributes):
    noise = np.random.default_rng(0).normal(0, 10, GRID.shape)
    voxels = np.where(BODY, 40, -1000) + noise if modality == "CT" else np.abs(BODY * 500 + noise)
    write_series(Volume(voxels, GRID), folder, Modality=modality, **attributes)
    return read_volume(folder).identity


@pytest.mark.parametrize("extension", ["nii.gz", "nrrd", "seg.nrrd", "mha"])
def test_identity_travels_through_files_without_name_or_id(tmp_path, extension):
    identity = scan(tmp_path / "ct", PatientName="Doe^Jane", PatientID="4711-X")
    assert identity == Identity.from_dicom("4711-X", "Doe^Jane", "1.2.4")
    write_volume(gtv(identity=identity)[0].mask, path := tmp_path / f"gtv.{extension}")
    assert {read(path).identity for read in (read_volume, read_mask, read_segmentation)} == {identity}
    scan(tmp_path / "other", PatientID="4712")
    export = ["rtstruct", str(path), "--series", str(tmp_path / "other"), "-o", str(tmp_path / "rs.dcm")]
    assert (main(export), (tmp_path / "rs.dcm").exists()) == (2, False)
    assert main([*export, "--same-patient"]) == 0


@pytest.mark.parametrize("write", WRITERS)
def test_another_patient_or_frame_is_refused(tmp_path, write):
    identity, path = scan(tmp_path / "ct"), tmp_path / "out.dcm"
    for other, cause in (
        (("other", "1.2.4"), "different patients"),
        (("TEST", "1.2.5"), "frames of reference"),
    ):
        structures = gtv(identity=Identity.from_dicom(other[0], "", other[1]))
        with pytest.raises(InputError, match=cause):
            write(structures, tmp_path / "ct", path)
        write(structures, tmp_path / "ct", path, same_patient=True)
        assert read_mask(path).identity == identity


def test_a_transform_is_only_applied_between_its_own_images(tmp_path):
    mr, ct, stranger = (Identity.from_dicom(*ids) for ids in (("A", "", "1"), ("A", "", "2"), ("B", "", "3")))
    matrix = np.eye(4)
    matrix[:3, 3] = 1, 2, 3
    write_transform(matrix, tmp_path / "x.tfm", moving=mr, fixed=ct)
    transform = load_transform(tmp_path / "x.tfm")
    mask, image, other = (gtv(identity=identity)[0].mask for identity in (mr, ct, stranger))
    result = transform.apply(mask, image)
    assert result.identity == ct
    assert result.grid.same_as(moved(mask, matrix).grid)
    assert transform.apply(gtv()[0].mask).identity == replace(ct, frame="")
    for volume, onto, cause in (
        (other, image, "patients"),
        (mask, other, "patients"),
        (image, mask, "way round"),
    ):
        with pytest.raises(InputError, match=cause):
            transform.apply(volume, onto)


@pytest.mark.parametrize("modality", ["CT", "MR"])
@pytest.mark.parametrize(("centre", "cause"), [((30, 28, 0), "in air"), ((0, 0, 17), "outside")])
def test_a_structure_of_unknown_origin_must_lie_in_the_body(tmp_path, modality, centre, cause):
    identity, path = scan(tmp_path / "scan", modality), tmp_path / "rs.dcm"
    shift = np.eye(4)
    shift[:3, 3] = centre
    astray = moved(gtv((0, 0, 0))[0].mask, shift)
    with pytest.raises(InputError, match=cause):
        write_rtstruct([*gtv(), Structure("Node", astray)], tmp_path / "scan", path)
    assert not path.exists()
    for fine in (gtv((22, 0, 0)), [Structure("Bolus", replace(astray, identity=identity))]):
        assert all(write_rtstruct(fine, tmp_path / "scan", path).volumes_ml.values())


def test_an_airway_may_be_hollow_but_a_tumour_may_not(tmp_path):
    hollow = np.where(BODY & ~ball(GRID, (5, 5, 0), 9), 40, -1000)
    write_series(Volume(hollow, GRID), tmp_path / "ct", Modality="CT")
    assert write_rtstruct(gtv(name="Trachea"), tmp_path / "ct", tmp_path / "rs.dcm").volumes_ml
    with pytest.raises(InputError, match="in air"):
        write_rtstruct(gtv(), tmp_path / "ct", tmp_path / "rs.dcm")


def test_each_label_is_a_structure_but_each_probability_is_not(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scan(tmp_path / "ct")
    write_volume(Volume(gtv()[0].mask.array * 5 + ball(GRID, (-9, -9, 0), 6) * 2, GRID), "organs.nii")
    depth = np.mean([ball(GRID, (0, 0, 0), radius) for radius in np.linspace(6, 14, 60)], axis=0)
    write_volume(Volume(np.rint(255 * depth).astype(np.uint8), GRID), "soft.nii")
    write_volume(Volume(BODY & False, GRID), "none.nii")
    assert (
        main(["rtstruct", "organs.nii", "Nodes=none.nii", "soft.nii", "--series", "ct", "-o", "rs.dcm"]) == 0
    )
    assert "none.nii: the mask is empty, so Nodes was left out" in capsys.readouterr().err
    found = read_segmentation("rs.dcm")
    assert [segment.name for segment in found.segments] == ["organs_2", "organs_5", "soft"]
    assert np.array_equal(found.mask(found.segments[2]).array, depth >= 0.5)


def test_uneven_slices_get_contours_on_their_own_planes(tmp_path):
    heights = np.r_[0:8:2, 11:32:5]
    write_uneven_series(heights, tmp_path / "mr")

    def contour_heights(mask, **options):
        write_rtstruct([Structure("GTV", mask)], tmp_path / "mr", tmp_path / "rs.dcm", **options)
        contours = pydicom.dcmread(tmp_path / "rs.dcm").ROIContourSequence[0].ContourSequence
        return [z for contour in contours for z in set(contour.ContourData[2::3])]

    mask = Volume.from_array(np.zeros((32, 8, 8), bool))
    mask.array[4:18, 1:3, 1:3] = mask.array[24, 5:7, 5:7] = True
    assert contour_heights(mask) == [4, 6, 11, 16, 26]
    spread = Volume.from_array(np.tile(heights[:, None, None] * 10, (1, 8, 8)), (31 / 8, 1, 1))
    assert contour_heights(replace(spread, array=spread.array == 60), planning=spread) == [6]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
        ("ISO_IR 6", "Doe^Jane"),
        ("ISO_IR 192", "Wang^XiaoDong=王^小東"),
    ],
)
def test_texts_stay_as_they_were(tmp_path, write, character_set, name):
    texts = {"PatientName": name, "StudyDescription": ["HEAD", "BRAIN"]}
    scan(tmp_path / "ct", SpecificCharacterSet=character_set, **texts)
    write(gtv(), tmp_path / "ct", tmp_path / "out.dcm")
    written = pydicom.dcmread(tmp_path / "out.dcm")
    assert {keyword: written[keyword].value for keyword in texts} == texts


@pytest.mark.parametrize("stated", [0, -3, 7])
def test_a_segs_spacing_comes_from_the_positions(tmp_path, stated):
    for path in make_series(tmp_path / "ct", GRID):
        edit(path, SpacingBetweenSlices=stated)
    assert not write_dicom_seg(gtv(), tmp_path / "ct", tmp_path / "seg.dcm").warnings
    assert highdicom.seg.segread(tmp_path / "seg.dcm").get_volume().spacing == pytest.approx((3, 2, 2))


def test_a_seg_that_slicer_would_misplace_says_so(tmp_path):
    make_series(tmp_path / "ct", sheared(GRID))
    assert "tilted gantry" in write_dicom_seg(gtv(), tmp_path / "ct", tmp_path / "seg.dcm").warnings[-1]
