import numpy as np
import pytest

from multispectral import (
    DetectSettings,
    Volume,
    detect,
    make_phantom,
    read_segmentation,
    read_volume,
    write_volume,
)
from multispectral.cli import main

SEED = ["--seed", "32", "18", "18"]


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(3.0)


@pytest.fixture(scope="module")
def files(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for image in phantom.images:
        write_volume(image, folder / f"{image.role}.nrrd")
    return [folder / f"{image.role}.nrrd" for image in phantom.images]


def test_the_command_gives_the_voxels_of_the_function(phantom, files, tmp_path, capsys):
    options = ["--exclude", "32", "18", "30", "--window", "80", "--target", "core"]
    assert main(["detect", *files, "-o", tmp_path / "gtv.seg.nrrd", *SEED, *options]) == 0
    settings = DetectSettings(seeds=[(32, 18, 18)], exclusions=[(32, 18, 30)], window=80, target="core")
    written = read_segmentation(tmp_path / "gtv.seg.nrrd")
    assert np.array_equal(written.layers[0], detect(phantom.images, settings).mask.array)
    assert written.segments[0].name == "Tumour core"
    assert "Longest diameter" in capsys.readouterr().out


def test_the_published_method_writes_its_maps(files, tmp_path):
    maps = ["--class-map", tmp_path / "classes.nrrd", "--region-map", tmp_path / "regions.nrrd"]
    method = ["--method", "fcm-regions", "--classes", "3"]
    assert main(["detect", files[3], "-o", tmp_path / "mask.nrrd", *SEED, *method, *maps]) == 0
    assert read_volume(tmp_path / "classes.nrrd").array.max() == 3
    assert read_volume(tmp_path / "regions.nrrd").array.max() > 3


def test_normal_tissue_is_reported_and_not_flooded(files, tmp_path, capsys):
    assert main(["detect", *files, "-o", tmp_path / "mask.nrrd", "--seed", "-30", "20", "25"]) == 0
    assert "No lesion stands out" in "".join(capsys.readouterr())
    assert read_volume(tmp_path / "mask.nrrd").array.sum() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--seed", "500", "0", "0"], "lies outside"), ([*SEED, "--class-map", "c.nrrd"], "need --method")],
)
def test_a_refusal_leaves_no_file(files, tmp_path, capsys, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    assert main(["detect", *files, "-o", "mask.nrrd", *options]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_box_strokes_and_parts_give_the_voxels_of_the_function(phantom, files, tmp_path):
    grid = phantom.brain.grid
    marks = Volume(np.zeros(grid.shape, np.uint8), grid)
    marks.array[tuple(np.rint(grid.to_index((32, 18, 36))).astype(int))] = 2
    write_volume(marks, tmp_path / "marks.nii.gz")
    options = [
        "--box",
        "2",
        "-14",
        "18",
        "60",
        "50",
        "18",
        "--marks",
        tmp_path / "marks.nii.gz",
        "--target",
        "parts",
    ]
    assert main(["detect", *files, "-o", tmp_path / "parts.seg.nrrd", *options]) == 0
    settings = DetectSettings(box=[(2, -14, 18), (60, 50, 18)], target="parts")
    expected, written = (
        detect(phantom.images, settings, marks=marks).segmentation,
        read_segmentation(tmp_path / "parts.seg.nrrd"),
    )
    assert np.array_equal(written.labels.array, expected.labels.array)
    assert [segment.name for segment in written.segments] == [
        "Enhancing tumour",
        "Necrosis or cavity",
        "Oedema",
    ]


def test_a_sheet_can_give_a_box_and_a_percentage(phantom, files, tmp_path):
    (tmp_path / "cases.csv").write_text(
        f"case,flair,box,percent of max\none,{files[3]},2 -14 -9 60 50 45,80\n"
    )
    assert (
        main(["batch", tmp_path / "cases.csv", "-o", tmp_path / "out", "--workers", "1", "--job", "detect"])
        == 0
    )
    settings = DetectSettings(box=[(2, -14, -9), (60, 50, 45)], percent_of_max=80)
    (written,) = tmp_path.glob("out/**/lesion.seg.nrrd")
    assert np.array_equal(
        read_segmentation(written).layers[0], detect(phantom.images[3:], settings).mask.array
    )
