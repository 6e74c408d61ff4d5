"""Reading RTSTRUCT and DICOM SEG, judged by geometry and by other people's programs."""

import json
import shutil
import subprocess
import tracemalloc

import highdicom
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, JPEGLSLossless, RLELossless

from multispectral import InputError, Volume, read_mask, read_segmentation, read_volume, write_volume
from multispectral.cli import main
from multispectral.image.resampling import resample_labels
from multispectral.io.dicom.contours import fill, trace
from multispectral.radiotherapy import Structure, write_dicom_seg, write_rtstruct
from sample_files import (
    POSITIONS,
    ball,
    hollow_ball,
    make_series,
    needs,
    scan_grid,
    sheared,
    write_structure_set,
    write_uneven_series,
)

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)
SMALL = (14, 40, 44)


def circle(radius, centre=(20.3, 21.6), corners=60):
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return np.add(centre, radius * np.column_stack([np.sin(angles), np.cos(angles)]))


def on_planes(grid, planes, *polygons):
    return [grid.to_ras(np.c_[np.full(len(one), k), one]) for k in planes for one in polygons]


def inside(polygon, shape=SMALL[1:]):
    return Polygon(polygon).contains_points(np.argwhere(np.ones(shape))).reshape(shape)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def alone(path, tmp_path):
    """Too far from its series to find it."""
    (folder := tmp_path / "far" / "away").mkdir(parents=True, exist_ok=True)
    return shutil.copy(path, folder)


def filled(polygons, shape, **options):
    corner, plane = fill(polygons, **options)
    whole = np.zeros(shape, bool)
    whole[tuple(map(slice, corner, corner + plane.shape))] = plane
    return whole


@quick
@given(st.integers(0, 10**6), st.floats(0.05, 1))
def test_filling_undoes_tracing(seed, density):
    plane = np.random.default_rng(seed).random((14, 17)) < density
    plane[3, 3] = True
    assert np.array_equal(filled(trace(plane), plane.shape), plane)


@quick
@given(st.integers(0, 10**6))
def test_any_polygon_is_filled_as_matplotlib_fills_it(seed):
    polygon = np.random.default_rng(seed).uniform(0, 39, (9, 2))
    ours = filled([polygon], (40, 40))
    surely = [inside(polygon + shift, (40, 40)) for shift in ([0, 0], [-0.01, 0], [0, 0.01], [0.01, -0.01])]
    assert (ours >= np.all(surely, axis=0)).all()
    assert (ours <= np.any(surely, axis=0)).all()


@pytest.mark.parametrize("xor", [False, True])
def test_nested_contours_are_holes_and_overlapping_ones_unite(xor):
    outer, hole, island, beside = circle(12), circle(7)[::-1], circle(3), circle(5, (20.3, 34.6))
    nested = inside(outer) & ~inside(hole) | inside(island)
    expected = nested ^ inside(beside) if xor else nested | inside(beside)
    found = filled(
        [island, beside, outer, hole, *([] if xor else [np.roll(outer, 5, 0)])], SMALL[1:], xor=xor
    )
    assert dice(found, expected) > 0.995


@needs("plastimatch")
@pytest.mark.parametrize("position", ["prone", "oblique"])
def test_a_clinics_contours_are_read_as_plastimatch_reads_them(tmp_path, position):
    grid = scan_grid(POSITIONS[position], shape=SMALL)
    paths = make_series(tmp_path / "ct", grid)
    keyhole = np.concatenate([circle(14), circle(14)[:1], circle(6)[:1], circle(6)[::-1]])
    rois = {
        "Ball": [part for k in range(2, 11) for part in on_planes(grid, [k], circle(14 - 2 * abs(k - 6)))],
        "Nested": on_planes(grid, range(3, 7), circle(15), circle(9), circle(4)),
        "Keyhole": on_planes(grid, [0, 1, 5, 13], keyhole),
        "Small": on_planes(grid, [8], circle(2.4)),
    }
    write_structure_set(rois, paths, tmp_path / "ct" / "rs.dcm")
    command = "plastimatch convert --input ct --output-prefix out --prefix-format nrrd --xor-contours"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    for name in rois:
        theirs = read_mask(tmp_path / "out" / f"{name}.nrrd")
        ours = read_mask(f"{tmp_path}/ct/rs.dcm#{name}")
        assert ours.grid.same_as(grid)
        assert dice(resample_labels(ours, theirs.grid), theirs.array) > 0.995
        without_series = read_mask(f"{alone(tmp_path / 'ct' / 'rs.dcm', tmp_path)}#{name}")
        assert dice(resample_labels(without_series, theirs.grid), theirs.array) >= 0.97


def test_a_contour_through_pixel_centres_keeps_its_area():
    corner, plane = fill([np.array([(5, 5), (5, 12), (9, 16), (13, 12), (13, 5)])])
    assert (corner.tolist(), plane.sum()) == ([5, 6], 7 * 8 + 16)


@pytest.mark.parametrize("write", [write_rtstruct, write_dicom_seg])
@pytest.mark.parametrize("position", ["feet first", "oblique", "tilted"])
def test_our_own_files_come_back_whole(tmp_path, write, position):
    grid = scan_grid(POSITIONS.get(position, (0, 0, 0)), shape=(19, 37, 51))
    inner = hollow_ball(sheared(grid) if position == "tilted" else grid)
    outer = Volume(ball(inner.grid, (4, -2, 1), 17), inner.grid)
    make_series(tmp_path / "ct", inner.grid)
    given = [Structure("Höhle, links", inner, (0.2, 0.4, 1)), Structure("CTV", outer, (1, 0.6, 0))]
    write(given, tmp_path / "ct", path := tmp_path / "out.dcm")
    image, far = read_volume(tmp_path / "ct"), alone(path, tmp_path)
    for found in (read_segmentation(path), read_segmentation(far, like=image), read_segmentation(far)):
        assert found.identity == image.identity
        for segment, structure, size in zip(found.segments, given, found.volumes().rows, strict=True):
            assert (segment.name, segment.color) == (structure.name, pytest.approx(structure.color, abs=0.01))
            assert np.array_equal(resample_labels(found.mask(segment), inner.grid), structure.mask.array)
            assert size.volume_ml == pytest.approx(structure.volume_ml, rel=0.01)
    assert read_mask(f"{far}#ctv", like=image).grid.same_as(image.grid)


@pytest.mark.parametrize("write", [write_rtstruct, write_dicom_seg])
def test_structures_on_uneven_slices_keep_their_thickness(tmp_path, write):
    heights = np.r_[0:16:2, 19:50:5]
    write_uneven_series(heights, tmp_path / "ct")
    box = Volume.from_array(np.zeros((50, 8, 8), bool))
    box.array[4:32, 2:6, 2:5] = True
    export = write([Structure("GTV", box)], tmp_path / "ct", path := tmp_path / "out.dcm")
    assert export.volumes_ml["GTV"] == pytest.approx(12 * (31.5 - 3) / 1000)
    for source in (path, alone(path, tmp_path)):
        mask = read_mask(source)
        filled_heights = np.unique(mask.grid.to_ras(np.argwhere(mask.array))[:, 2].round(3))
        assert filled_heights.tolist() == list(range(4, 31, 2))


def test_without_a_series_thickness_comes_from_the_other_structures_or_the_image(tmp_path):
    grid = scan_grid(spacing=(1, 1, 3), shape=SMALL)
    paths, path = make_series(tmp_path / "ct", grid), tmp_path / "rs.dcm"
    rois = {"Islands": on_planes(grid, [2, 5], circle(5)), "Body": on_planes(grid, range(9), circle(15))}
    fine = Volume(np.zeros((42, *SMALL[1:])), grid.subgrid((-1 / 3, 0, 0), (1 / 3, 1, 1), (42, *SMALL[1:])))
    write_structure_set(rois, paths, path)
    for like in (None, fine):
        mask = read_mask(f"{alone(path, tmp_path)}#Islands", like=like)
        assert Structure("", mask).volume_ml == pytest.approx(2 * 3 * np.pi * 25 / 1000, rel=0.03)
    write_structure_set({"One": on_planes(grid, [2], circle(5))}, paths, path)
    assert read_mask(alone(path, tmp_path), like=read_volume(paths[0])).array.sum() == inside(circle(5)).sum()
    with pytest.raises(InputError, match="how thick"):
        read_mask(alone(path, tmp_path))


def test_contours_on_other_planes_or_beyond_the_series_keep_their_place_and_volume(tmp_path):
    grid = scan_grid(spacing=(1, 1, 2), shape=SMALL)
    coronal = scan_grid((90, 0, 0), (1, 1, 1), SMALL)
    rois = {
        "Couch": on_planes(grid, range(-3, 3), circle(8, (38.3, 20.6))),
        "Body": on_planes(grid, range(9), circle(15)),
        "Coronal": on_planes(coronal, range(3, 12), circle(8)),
    }
    write_structure_set(rois, make_series(tmp_path / "ct", grid), tmp_path / "rs.dcm")
    found = read_segmentation(tmp_path / "rs.dcm")
    for segment, length in ((found.segments[0], 12), (found.segments[2], 9)):
        points = found.grid.to_ras(np.argwhere(found.mask(segment).array))
        assert len(points) * 2 == pytest.approx(length * np.pi * 64, rel=0.03)
        assert points.mean(axis=0) == pytest.approx(np.mean(rois[segment.name], axis=(0, 1)), abs=0.5)


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = scan_grid(spacing=(1, 1, 2), shape=SMALL)
    rois = {
        "BODY": on_planes(grid, range(14), circle(18)),
        "Isocentre": [np.zeros((1, 3))],
        "GTV": on_planes(grid, range(5, 9), circle(5)),
        "Unused": [],
    }
    (tmp_path / "rs").mkdir()
    write_structure_set(rois, make_series(tmp_path / "ct", grid), "rs/plan.dcm", ApprovalStatus="APPROVED")
    gtv = Volume(np.zeros(SMALL, bool), grid)
    gtv.array[5:9] = inside(circle(5))
    write_volume(gtv, "gtv.nii.gz")
    return gtv


@pytest.mark.parametrize(
    ("choice", "cause"), [("", r"BODY \(1\), GTV \(3\)"), ("#PTV", "names no"), ("#isocentre", "no closed")]
)
def test_a_plan_is_no_mask_until_a_structure_with_a_volume_is_chosen(plan, choice, cause):
    with pytest.raises(InputError, match=cause):
        read_mask(f"rs/plan.dcm{choice}")


def test_commands_take_a_structure_wherever_they_take_a_mask(plan, tmp_path, capsys):
    far = f"{alone('rs/plan.dcm', tmp_path)}#GTV"
    for pair in (["gtv.nii.gz", "rs#GTV"], [far, "gtv.nii.gz"]):
        assert main(["compare", *pair, "--json"]) == 0
        assert [row["dice"] for row in json.loads(capsys.readouterr().out)["labels"]] == [1]
    assert main(["compare", "gtv.nii.gz", "rs/plan.dcm", "--pairing", "merged"]) == 2
    assert main(["margin", far, "--mm", "20", "-o", "ctv.nrrd"]) == 0
    ctv = read_mask("ctv.nrrd")
    assert np.ptp(ctv.grid.to_ras(np.argwhere(ctv.array)), axis=0) == pytest.approx([50, 50, 46], abs=1)
    assert main(["rtstruct", "rs/plan.dcm", "--series", "ct", "--format", "seg", "-o", "seg.dcm"]) == 0
    assert np.array_equal(read_mask("seg.dcm#GTV").array, plan.array)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("write", [write_rtstruct, write_dicom_seg])
def test_a_truncated_file_is_refused_or_complete(plan, tmp_path, write):
    write([Structure("GTV", plan)], "ct", path := tmp_path / "out.dcm")
    data, path = path.read_bytes(), tmp_path / alone(path, tmp_path)
    refused = 0
    for kept in range(140, len(data), len(data) // 15):
        path.write_bytes(data[:kept])
        try:
            assert np.array_equal(read_mask(path, like=plan).array, plan.array)
        except InputError as error:
            refused += "out.dcm" in str(error)
    assert refused >= 14


@pytest.mark.parametrize(("name", "explicit"), [("Ours", True), ("Höhle", False)])
def test_adding_to_a_structure_set_leaves_the_others_untouched(plan, tmp_path, capsys, name, explicit):
    old = pydicom.dcmread("rs/plan.dcm")
    old.update({"SpecificCharacterSet": "ISO_IR 100", "ReviewerName": "A^B"})
    old.StructureSetROISequence[3].ROIName = "Rückenmark"
    if explicit:
        old.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    old.save_as("rs/plan.dcm")
    before, options = (
        (tmp_path / "rs/plan.dcm").read_bytes(),
        ["--series", "ct", "--into", "rs/plan.dcm", "-o", "new.dcm"],
    )
    assert main(["rtstruct", "gtv=gtv.nii.gz", *options]) == 2
    assert "has a structure 'gtv' already" in capsys.readouterr().err
    assert main(["rtstruct", f"{name}=gtv.nii.gz", *options]) == 0
    new = pydicom.dcmread("new.dcm")
    for sequence in ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"):
        assert list(new[sequence].value)[:-1] == list(old[sequence].value)
    assert (new.ApprovalStatus, new.get("ReviewerName")) == ("UNAPPROVED", None)
    assert (
        new.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID
        == old.SOPInstanceUID
        != new.SOPInstanceUID
    )
    assert np.array_equal(read_mask(f"new.dcm#{name}").array, plan.array)
    assert (tmp_path / "rs/plan.dcm").read_bytes() == before


def test_a_structure_set_of_another_series_is_not_added_to(plan, tmp_path):
    make_series(tmp_path / "other", plan.grid)
    with pytest.raises(InputError, match="was not drawn on"):
        write_rtstruct([Structure("Ours", plan)], "other", "new.dcm", into="rs/plan.dcm", same_patient=True)
    with pytest.raises(InputError, match="never changed"):
        write_rtstruct([Structure("Ours", plan)], "ct", "rs/plan.dcm", into="rs/plan.dcm")


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [
        ("BINARY", ExplicitVRLittleEndian),
        ("FRACTIONAL", ExplicitVRLittleEndian),
        ("FRACTIONAL", RLELossless),
        ("LABELMAP", ExplicitVRLittleEndian),
        ("LABELMAP", JPEGLSLossless),
    ],
)
def test_segs_that_highdicom_writes_are_read(tmp_path, kind, syntax):
    grid = scan_grid(POSITIONS["oblique"], shape=(12, 21, 23))
    images = [pydicom.dcmread(path) for path in make_series(tmp_path / "ct", grid)]
    labels = np.zeros(grid.shape, np.uint8)
    labels[[1, 4], 3:9, 2:12], labels[8:10, 10:20, 5:8] = 1, 2
    soft = np.stack([np.where(labels == value, 0.6, 0.3 * (labels > 0)) for value in (1, 2)], -1)
    descriptions = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for number, name in enumerate(("Liver", "Lesion"), 1)
    ]
    uids = [pydicom.uid.generate_uid() for _ in range(2)]
    highdicom.seg.Segmentation(
        images, soft if kind == "FRACTIONAL" else labels, kind, descriptions, uids[0], 1, uids[1], 1, *"abcd",
        transfer_syntax_uid=syntax,
    ).save_as(path := tmp_path / "seg.dcm")  # fmt: skip
    for source in (path, alone(path, tmp_path)):
        found = read_segmentation(source)
        assert [segment.name for segment in found.segments] == ["Liver", "Lesion"]
        assert np.array_equal(resample_labels(found.labels, grid), labels)


@pytest.mark.parametrize("write", [write_rtstruct, write_dicom_seg])
def test_memory_follows_the_structures_size(tmp_path, write):
    grid = scan_grid(shape=(12, 300, 300))
    make_series(tmp_path / "ct", grid)
    piece = Volume(np.ones((2, 6, 6), bool), grid.crop(np.s_[4:6, 100:106, 100:106]))
    write([Structure("first", piece)], tmp_path / "ct", tmp_path / "out.dcm")  # loads the libraries
    tracemalloc.start()
    write([Structure(f"s{n}", piece) for n in range(20)], tmp_path / "ct", tmp_path / "out.dcm")
    sizes = read_segmentation(tmp_path / "out.dcm").volumes()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [size.voxels for size in sizes.rows] == [72] * 20
    assert peak < 10 * np.prod(grid.shape)
