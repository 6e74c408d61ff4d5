import numpy as np
import pytest

from multispectral import DetectSettings, detect, make_phantom, read_segmentation, read_volume, write_volume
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
