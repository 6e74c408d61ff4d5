from dataclasses import replace

import numpy as np
import pytest

from multispectral import classify, read_classes, read_segmentation, write_segmentation, write_volume
from multispectral.cli import main
from multispectral.phantom import Tissue, example_strokes, make_phantom


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(3, skull=False)


@pytest.fixture
def images(phantom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for image in phantom.images:
        write_volume(image, f"{image.role}.nrrd")
    write_segmentation(example_strokes(phantom), "strokes.seg.nrrd")
    return [f"{image.role}.nrrd" for image in phantom.images]


def test_training_saving_and_pooling(phantom, images, capsys):
    outputs = ["-o", "labels.seg.nrrd", "--save-classes", "classes.json"]
    assert main(["classify", *images, "--training", "strokes.seg.nrrd", "--cross-validate", *outputs]) == 0
    printed = capsys.readouterr().out
    assert "near" in printed and "Confusion" in printed
    expected = classify(phantom.images, training=example_strokes(phantom)).segmentation
    written = read_segmentation("labels.seg.nrrd")
    assert np.array_equal(written.labels.array, expected.labels.array)
    assert [segment.name for segment in written.segments] == [segment.name for segment in expected.segments]

    pooled = ["--load-classes", "classes.json"] * 2
    assert main(["classify", *images[::-1], *pooled, "-o", "again.nrrd", "--save-classes", "two.json"]) == 0
    again = read_segmentation("again.nrrd").labels.array
    assert (again == Tissue.OEDEMA)[phantom.mask(Tissue.OEDEMA).array].mean() > 0.8
    assert read_classes("two.json").subjects == 2


def test_one_class_is_refused_and_nothing_is_written(phantom, images, tmp_path, capsys):
    write_volume(replace(phantom.brain, array=phantom.brain.array.astype(np.uint8)), "one.nrrd")
    assert main(["classify", *images, "--training", "one.nrrd", "-o", "labels.nrrd"]) == 2
    assert "one.nrrd: at least two classes" in capsys.readouterr().err
    assert not (tmp_path / "labels.nrrd").exists()


def test_groups_priors_and_each_iteration(images, tmp_path, capsys):
    command = ["classify", *images, "--training", "strokes.seg.nrrd", "-o", "labels.seg.nrrd"]
    assert main([*command, "--each-iteration", "steps"]) == 2
    assert "needs --method integrated" in capsys.readouterr().err
    command += ["--method", "integrated", "--no-texture", "--iterations", "2", "--each-iteration", "steps"]
    command += [
        "--group",
        "Tumour=4+5",
        "--group",
        "6+7",
        "--prior",
        "Tumour=0.1",
        "--save-classes",
        "c.json",
    ]
    assert main([*command, "--corrected", "corrected"]) == 0
    assert {"001.seg.nrrd", "002.seg.nrrd", "002_t1.nrrd"} <= {p.name for p in (tmp_path / "steps").iterdir()}
    last, final = read_segmentation("steps/002.seg.nrrd"), read_segmentation("labels.seg.nrrd")
    assert np.mean(last.labels.array != final.labels.array) < 1e-5
    assert "Tumour" in [segment.name for segment in final.segments]
    classes = read_classes("c.json")
    assert len(classes.leaves) - len(classes.classes) == 2
    assert classes.priors()[4] + classes.priors()[5] == pytest.approx(0.1)
