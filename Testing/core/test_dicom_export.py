"""RTSTRUCT and DICOM SEG, judged by geometry and by other people's readers."""

import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from scipy import ndimage

from multispectral import Grid, InputError, Volume, read_mask, read_volume
from multispectral.image.resampling import resample_labels
from multispectral.io.dicom.contours import trace
from multispectral.radiotherapy import Structure, moved, write_dicom_seg, write_rtstruct
from sample_files import POSITIONS, ball, hollow_ball, make_series, needs, scan_grid, sheared


def area(corners):
    return np.linalg.norm(np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0)) / 2


def contours(path):
    return [
        (np.reshape(contour.ContourData, (-1, 3)), contour.ContourImageSequence[0].ReferencedSOPInstanceUID)
        for contour in pydicom.dcmread(path).ROIContourSequence[0].ContourSequence
    ]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.floats(0, 1))
def test_polygons_fill_any_mask_exactly_and_never_overlap(seed, density):
    plane = np.random.default_rng(seed).random((14, 17)) < density
    centres = np.argwhere(np.ones_like(plane))
    polygons = trace(plane)
    cover = sum((Polygon(polygon).contains_points(centres) for polygon in polygons), np.zeros(plane.size))
    assert np.array_equal(cover.reshape(plane.shape), plane)
    assert len(polygons) == ndimage.label(plane)[1]
    assert sum(area(np.pad(polygon, [(0, 0), (0, 1)])) for polygon in polygons) == plane.sum()


@pytest.mark.parametrize("position", POSITIONS)
def test_contours_lie_on_their_own_slices_and_keep_volume_and_place(tmp_path, position):
    paths = make_series(tmp_path / "ct", scan_grid(POSITIONS[position]))
    mr_grid = scan_grid((10, 5, 0), (1, 1, 1), (50, 50, 50))
    gtv = Structure("GTV", Volume(ball(mr_grid, (7, -4, 3), 10), mr_grid))
    write_rtstruct([gtv], tmp_path / "ct", tmp_path / "rs.dcm")
    slices = {header.SOPInstanceUID: header for header in map(pydicom.dcmread, paths)}
    found = contours(tmp_path / "rs.dcm")
    for corners, uid in found:
        normal = np.cross(*np.reshape(slices[uid].ImageOrientationPatient, (2, 3)))
        assert np.abs((corners - slices[uid].ImagePositionPatient) @ normal).max() < 1e-3
    areas = [area(corners) for corners, _ in found]
    assert 2 * sum(areas) == pytest.approx(gtv.mask.array.sum(), rel=0.02)
    centre = np.average([corners.mean(axis=0) for corners, _ in found], axis=0, weights=areas)
    assert centre == pytest.approx([-7, 4, 3], abs=0.5)


@needs("plastimatch")
@pytest.mark.parametrize("position", POSITIONS)
def test_plastimatch_reads_back_holes_and_islands(tmp_path, position):
    mask = hollow_ball(scan_grid(POSITIONS[position]))
    make_series(tmp_path / "ct", mask.grid)
    write_rtstruct([Structure("Ring", mask)], tmp_path / "ct", tmp_path / "ct" / "rs.dcm")
    command = ["plastimatch", "convert", "--input", "ct", "--output-prefix", "out", "--prefix-format", "nrrd"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert np.array_equal(resample_labels(read_mask(tmp_path / "out" / "Ring.nrrd"), mask.grid), mask.array)


@needs("dciodvfy")
@pytest.mark.parametrize("write", [write_rtstruct, write_dicom_seg])
def test_dciodvfy_finds_no_error(tmp_path, write):
    mask = hollow_ball(scan_grid(POSITIONS["oblique"]))
    paths = make_series(tmp_path / "ct", mask.grid)
    write([Structure("GTV", mask), Structure("Höhle", mask)], paths, tmp_path / "out.dcm")
    for path in (paths[0], tmp_path / "out.dcm"):
        report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr
        assert report.strip()
        assert "Error" not in report, report


@pytest.mark.parametrize("position", POSITIONS)
def test_a_seg_keeps_nested_structures_in_place(tmp_path, position):
    inner = hollow_ball(scan_grid(POSITIONS[position]))
    outer = Volume(ndimage.binary_dilation(inner.array), inner.grid)
    make_series(tmp_path / "ct", inner.grid)
    write_dicom_seg([Structure("GTV", inner), Structure("CTV", outer)], tmp_path / "ct", tmp_path / "seg.dcm")
    stored = highdicom.seg.segread(tmp_path / "seg.dcm")
    volume = stored.get_volume()
    grid = Grid.from_index_matrix(volume.spatial_shape, np.diag([-1, -1, 1, 1]) @ volume.affine)
    for number, mask in enumerate((inner, outer)):
        assert np.array_equal(resample_labels(Volume(volume.array[..., number], grid), mask.grid), mask.array)
    assert stored.get_segment_description(2).segmented_property_type.meaning == "CTV"


@pytest.mark.filterwarnings("ignore:.*exceeds the maximum length")
@pytest.mark.parametrize("write", [write_rtstruct, write_dicom_seg])
@pytest.mark.parametrize("name", ["Lung-Left", "腫瘍"])
def test_the_patient_study_and_frame_are_the_series_own(tmp_path, write, name):
    mask = hollow_ball(scan_grid())
    odd = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Phantöm^Ü", "StudyID": "9" * 20}
    image = pydicom.dcmread(make_series(tmp_path / "ct", mask.grid, **odd)[0])
    write([Structure(name, mask)], tmp_path / "ct", tmp_path / "out.dcm")
    written = pydicom.dcmread(tmp_path / "out.dcm")
    for keyword in ("PatientName", "PatientID", "StudyID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert written[keyword].value == image[keyword].value
    assert written.SeriesInstanceUID != image.SeriesInstanceUID
    assert name in [item.value for item in written.iterall() if item.keyword in ("ROIName", "SegmentLabel")]


def test_a_structure_set_refers_to_every_slice_and_is_unapproved(tmp_path):
    mask = hollow_ball(scan_grid())
    images = [pydicom.dcmread(path) for path in make_series(tmp_path / "ct", mask.grid)]
    write_rtstruct([Structure("PTV_6000", mask)], tmp_path / "ct", tmp_path / "rs.dcm")
    written = pydicom.dcmread(tmp_path / "rs.dcm")
    (series,) = (
        written.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0].RTReferencedSeriesSequence
    )
    assert series.SeriesInstanceUID == images[0].SeriesInstanceUID
    assert [i.ReferencedSOPInstanceUID for i in series.ContourImageSequence] == [
        i.SOPInstanceUID for i in images
    ]
    assert written.ApprovalStatus == "UNAPPROVED"
    assert written.RTROIObservationsSequence[0].RTROIInterpretedType == "PTV"
    assert written.file_meta.TransferSyntaxUID == pydicom.uid.ImplicitVRLittleEndian


@pytest.mark.parametrize("kind", ["tilted gantry", "one file"])
def test_both_formats_fit_unusual_series(tmp_path, kind):
    grid = scan_grid(POSITIONS["feet first"])
    if kind == "tilted gantry":
        grid = sheared(grid)
    mask, files = hollow_ball(grid), make_series(tmp_path / "ct", grid)
    if kind == "one file":
        images = [pydicom.dcmread(file) for file in files[::-1]]
        uids = [pydicom.uid.generate_uid() for _ in range(2)]
        files = [tmp_path / "frames.dcm"]
        highdicom.legacy.LegacyConvertedEnhancedCTImage(images, uids[0], 1, uids[1], 1).save_as(files[0])
    write_rtstruct([Structure("GTV", mask)], files, tmp_path / "rs.dcm")
    write_dicom_seg([Structure("GTV", mask)], files, tmp_path / "seg.dcm")
    corners = np.concatenate([corners for corners, _ in contours(tmp_path / "rs.dcm")])
    indices, filled = grid.to_index(corners * [-1, -1, 1]), np.argwhere(mask.array)
    assert indices.min(axis=0) == pytest.approx(filled.min(axis=0) - [0, 0.5, 0.5], abs=1e-3)
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    assert seg.pixel_array.sum() == len(filled)
    for frame, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        origin = grid.to_index(np.multiply(groups.PlanePositionSequence[0].ImagePositionPatient, [-1, -1, 1]))
        assert np.array_equal(frame, mask.array[round(origin[0])])


def test_a_series_other_than_the_planning_image_is_refused(tmp_path):
    mask = hollow_ball(scan_grid())
    structures, path = [Structure("GTV", mask)], tmp_path / "rs.dcm"
    make_series(tmp_path / "ours", mask.grid)
    make_series(tmp_path / "theirs", mask.grid, seed=1)
    ct = read_volume(tmp_path / "ours")
    nudge = np.eye(4)
    nudge[0, 3] = 0.4
    for folder, planning in (("theirs", ct), ("ours", moved(ct, nudge))):
        with pytest.raises(InputError, match="is not the image of"):
            write_rtstruct(structures, tmp_path / folder, path, planning=planning)
    assert not path.exists()
    write_rtstruct(structures, tmp_path / "ours", path, planning=ct.crop(np.s_[3:, 5:, :-4]))
    assert contours(path)


def test_bad_structures_are_refused_and_nothing_is_written(tmp_path):
    mask = hollow_ball(scan_grid())
    make_series(tmp_path / "ct", mask.grid)
    far = np.eye(4)
    far[2, 3] = 300
    for structures, message in [
        ([], "at least one"),
        ([Structure("GTV", mask), Structure("gtv", mask)], "Two structures"),
        ([Structure("a\\b", mask)], "cannot name"),
        ([Structure("GTV", Volume(mask.array & False, mask.grid))], "empty"),
        ([Structure("GTV", moved(mask, far))], "does not overlap"),
    ]:
        with pytest.raises(InputError, match=message):
            write_rtstruct(structures, tmp_path / "ct", tmp_path / "rs.dcm")
    assert [path.name for path in tmp_path.iterdir()] == ["ct"]
