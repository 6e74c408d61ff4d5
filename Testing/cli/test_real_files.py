"""Every command on files as people have them, and on the faults that users of other tools report."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from multispectral import (
    Grid,
    Segment,
    Segmentation,
    Volume,
    read_segmentation,
    read_volume,
    write_segmentation,
    write_volume,
)
from multispectral.cli import main
from multispectral.image.grid import bounding_box
from multispectral.image.resampling import resample_labels
from sample_files import assert_same_place, three_tissues, write_series

COMMANDS = {
    "cluster": "cluster t1={first} flair={second} --classes 3 --mask {mask}",
    "classify": "classify t1={first} flair={second} --training {labels}",
    "detect": "detect t1={first} flair={second} --seed -14 -10 10",
    "margin": "margin {labels}#3 --mm 4 --inside {mask}",
    "features": "features {first} {second} --training {labels}",
    "register": "register {second} {first}",
    "rtstruct": "rtstruct GTV={labels}#3 Body={mask} --series series",
}
OUTPUTS = {"features": "maps", "register": "x.tfm", "rtstruct": "x.dcm"}
CLEAN = {"first": "first.nii", "second": "second.nii", "labels": "labels.nii", "mask": "mask.nii"}


@pytest.fixture(autouse=True)
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (first, second), labels = three_tissues(shape=(12, 24, 28), radius=5)
    mask = Volume(np.pad(np.ones((12, 24, 25), np.uint8), ((0, 0), (0, 0), (3, 0))), first.grid)
    for volume, name in zip((first, second, labels, mask), CLEAN.values(), strict=True):
        write_volume(volume, name)
    write_series(first, Path("series"))
    return first, second, labels, mask


def run(command, *words, **files):
    output = OUTPUTS.get(command, "x.seg.nrrd")
    return main([*COMMANDS[command].format(**CLEAN | files).split(), "-o", output, "--force", *words])


def result(command, *words, **files):
    assert run(command, *words, **files) == 0
    return read_segmentation("x.seg.nrrd").labels


def turned(volume, order, flips):
    grid = volume.grid
    grid = Grid.from_index_matrix([grid.shape[axis] for axis in order], grid.index_to_ras[:, [*order, 3]])
    grid = grid.crop(tuple(slice(None, None, step) for step in flips))
    return Volume(resample_labels(volume, grid), grid)


@pytest.mark.parametrize("command", ["cluster", "classify", "detect", "margin"])
def test_format_axis_order_type_and_scale_change_nothing(scan, command):
    first, second, labels, mask = scan
    expected = result(command)
    assert expected.array.any()
    write_series(turned(first, (2, 0, 1), (1, -1, 1)), Path("sagittal"))
    write_volume(turned(Volume(second.array * 1024.0, second.grid), (1, 2, 0), (-1, -1, 1)), "b.mha")
    write_volume(turned(Volume(labels.array * 0.9996, labels.grid), (0, 2, 1), (-1, 1, 1)), "c.nii.gz")
    write_volume(Volume(mask.array * np.uint8(255), mask.grid).crop(bounding_box(mask.array > 0)), "d.nrrd")
    assert_same_place(
        result(command, first="sagittal", second="b.mha", labels="c.nii.gz", mask="d.nrrd"), expected
    )


@pytest.mark.parametrize(
    ("command", "broken"),
    [(command, key) for command, line in COMMANDS.items() for key in CLEAN if f"{{{key}}}" in line],
)
def test_any_truncated_input_is_named_and_nothing_is_written(capsys, command, broken):
    Path("cut.nii").write_bytes(Path(CLEAN[broken]).read_bytes()[:-50])
    before = set(os.listdir())
    assert run(command, **{broken: "cut.nii"}) == 2
    assert "cut.nii: the file is truncated" in capsys.readouterr().err
    assert set(os.listdir()) == before


@pytest.mark.parametrize(
    ("command", "key"),
    [
        (command, key)
        for command, line in COMMANDS.items()
        for key in ("second", "labels", "mask")
        if f"{{{key}}}" in line and command != "register"
    ],
)
def test_any_input_from_elsewhere_is_named(capsys, command, key):
    volume = read_volume(CLEAN[key])
    matrix = volume.grid.ijk_to_ras.copy()
    matrix[:3, 3] += 500
    write_volume(Volume(volume.array, Grid(volume.grid.shape, matrix)), "far.nii")
    assert run(command, **{key: "far.nii"}) == 2
    assert "far.nii" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["cluster", "margin", "rtstruct"])
def test_an_empty_mask_is_named(scan, capsys, command):
    write_volume(Volume(scan[3].array * 0, scan[3].grid), "none.nii")
    assert run(command, mask="none.nii") == (0 if command == "rtstruct" else 2)  # it exports the others
    message = capsys.readouterr().err
    assert "none.nii" in message and "empty" in message


def test_a_ball_on_a_tilted_grid_of_thick_slices_keeps_its_centre():
    centre = np.array([-20.0, -22, 19])
    fine = Volume.from_array(np.zeros((40, 40, 40))).grid
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xy", [20, -10], degrees=True).as_matrix() * [1, 1, 5]
    matrix[:3, 3] = centre - matrix[:3, :3] @ [40.3, 39.6, 7.8]
    thick = Grid((16, 80, 80), matrix)
    shifts = np.linspace(-0.4, 0.4, 5)[:, None] * [1, 0, 0]
    points = [thick.to_ras(np.moveaxis(np.indices(thick.shape), 0, -1) + shift) for shift in shifts]
    share = np.mean([np.linalg.norm(point - centre, axis=-1) < 12 for point in points], axis=0)
    write_volume(Volume(100 + 100 * share, thick), "thick.nii")
    write_volume(Volume(np.full(fine.shape, 7), fine), "fine.nii")
    write_volume(Volume(np.ones(fine.shape), fine), "all.nii")
    found = result(
        "cluster",
        "--classes",
        "2",
        "--method",
        "kmeans",
        first="fine.nii",
        second="thick.nii",
        mask="all.nii",
    )
    assert found.grid.same_as(fine)
    assert np.linalg.norm(fine.to_ras(np.argwhere(found.array == 2).mean(axis=0)) - centre) < 0.5


def test_voxels_that_one_image_does_not_reach_are_no_tissue(scan, capsys):
    write_volume(scan[1].crop((slice(8), slice(None), slice(None))), "short.nii")
    found = result("cluster", second="short.nii").array
    assert not found[8:].any() and found[:8, :, 3:].all()
    assert f"{4 * 24 * 25:,} voxels" in capsys.readouterr().err


def test_a_second_run_writes_the_same_bytes():
    result("cluster")
    once = Path("x.seg.nrrd").read_bytes()
    result("cluster")
    assert Path("x.seg.nrrd").read_bytes() == once


def paint(scan, values, names):
    labels = np.uint8([0, *values])[scan[2].array]
    return labels, [Segment(value, name, (0.5, 0.5, 0.5)) for value, name in names.items()]


def test_label_values_survive_training_saving_and_loading(scan, capsys):
    labels, segments = paint(scan, (1, 1, 227), {1: "Brain", 2: "Unused", 227: "Lesion"})
    write_segmentation(Segmentation([labels], scan[2].grid, segments), "paint.seg.nrrd")
    trained = result("classify", "--save-classes", "c.json", labels="paint.seg.nrrd")
    assert "Unused" in capsys.readouterr().err
    assert (
        main(["classify", "t1=first.nii", "flair=second.nii", "--load-classes", "c.json", "-o", "y.nii"]) == 0
    )
    for found in (trained, read_volume("y.nii")):
        assert np.unique(found.array).tolist() == [1, 227]
        assert np.mean(found.array == labels) > 0.99


def test_a_training_segment_of_one_voxel_works_or_is_named(scan, capsys):
    labels, segments = paint(scan, (1, 2, 0), {1: "Front", 2: "Back", 3: "Speck"})
    labels[5, 10, 14] = 3
    write_segmentation(Segmentation([labels], scan[2].grid, segments), "paint.seg.nrrd")
    if run("classify", labels="paint.seg.nrrd") == 0:
        assert read_segmentation("x.seg.nrrd").labels.array[5, 10, 14] == 3
    else:
        assert "Speck" in capsys.readouterr().err


def test_one_training_class_is_refused(capsys):
    assert run("classify", labels="mask.nii") == 2
    assert "mask.nii" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    [f"cluster --method {method}" for method in ("em", "kmeans", "fcm", "som")]
    + [f"classify --method {method}" for method in ("auto", "bayes", "knn", "integrated")]
    + ["detect --method auto", "detect --method fcm-regions"],
)
def test_the_papers_methods_run_on_what_slicer_bundles(monkeypatch, words):
    for name in {"sklearn", "matplotlib", "nibabel"} | {
        name for name in sys.modules if name.startswith("sklearn.")
    }:
        monkeypatch.setitem(sys.modules, name, None)
    found = result(*words.split()).array
    assert found[5, 10, 14] != found[5, 2, 14]
