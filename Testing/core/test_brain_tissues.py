"""`cluster` and `classify` on heads: the default mask, named tissues, and lesions in other patients."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from multispectral import (
    ClassifySettings,
    ClusterSettings,
    InputError,
    Segmentation,
    Volume,
    classify,
    cluster,
    make_phantom,
    read_classes,
    read_segmentation,
    write_classes,
    write_volume,
)
from multispectral.cli import main
from multispectral.phantom import WHOLE, Tissue, example_strokes
from multispectral.tissue.brain.normal import _shared
from multispectral.tissue.classes import classes_from_json, classes_to_json
from multispectral.workflows.classify import ScanClassifier

NAMES = ["CSF", "Grey matter", "White matter"]
THREE = ClusterSettings(classes=3)


@cache
def head(**options):
    return make_phantom(2.5, **options)


@cache
def clustered():
    return cluster(head().images)


@cache
def trained():
    return classify(head().images, training=example_strokes(head()), mask=head().brain)


def labels(result):
    return result.segmentation.labels.array


def names(result):
    return [segment.name for segment in result.segmentation.segments]


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def painted(array, like):
    return Segmentation.from_labels(Volume(array.astype(np.uint8), like.grid))


@pytest.mark.parametrize("channel", [0, 2], ids=["t1", "t2"])
def test_one_whole_head_image_gives_named_tissues_whatever_their_brightness(channel):
    phantom = head(tumor=False)
    result = cluster([phantom.images[channel]], THREE)
    assert names(result) == NAMES and not labels(result)[phantom.mask(Tissue.SCALP).array].any()
    for tissue in (Tissue.GREY_MATTER, Tissue.WHITE_MATTER):
        assert dice(labels(result) == tissue, phantom.mask(tissue).array) > 0.85


def test_a_tumour_is_neither_grey_nor_white_and_a_healthy_brain_is_all_normal():
    assert names(clustered()) == [*NAMES, "Class 4", "Class 5", "Class 6"]
    assert (labels(clustered())[head().mask(*WHOLE).array] > 3).mean() > 0.9
    solid = head(tumor=False).mask(Tissue.GREY_MATTER, Tissue.WHITE_MATTER).array
    assert (labels(cluster(head(tumor=False).images))[solid] > 3).mean() < 0.02
    total = sum(volume.array for volume in clustered().posteriors())
    np.testing.assert_allclose(total[labels(clustered()) > 0], 1, atol=1e-4)


def test_the_order_of_the_channels_changes_nothing():
    assert np.array_equal(labels(cluster(head().images[::-1])), labels(clustered()))


def test_the_bias_field_is_each_channels_own():
    brain = head().brain.array
    for found, true in zip(clustered().bias_fields(), head().fields, strict=True):
        inside = brain & (found.array > 0)
        assert np.corrcoef(found.array[inside], true.array[inside])[0, 1] > 0.9


def test_constant_and_repeated_channels_and_a_spike_do_no_harm():
    t1 = head(tumor=False).images[0]
    spiked = t1.array.astype(np.float32)
    spiked[tuple(np.array(spiked.shape) // 2)] = 1e5
    t1 = replace(t1, array=spiked)
    flat = Volume(np.full(spiked.shape, 7, np.float32), t1.grid, "flat")
    settings = ClusterSettings(align="off")
    result = cluster([t1, flat, t1], settings)
    assert dice(labels(result) == 3, head(tumor=False).mask(Tissue.WHITE_MATTER).array) > 0.85


def test_groups_and_priors_go_by_the_tissues_names():
    wishes = ClusterSettings(classes=3, group="Solid=Grey matter+White matter", prior="CSF=0.2")
    result = cluster(head().images[:1], wishes)
    assert names(result) == ["CSF", "Solid"] and result.classes.priors()[1] == pytest.approx(0.2)


def test_classes_stay_numbered_elsewhere():
    t1 = head().images[0]
    region = Volume(ndimage.binary_dilation(head().mask(*WHOLE).array, iterations=2), t1.grid)
    for result in (
        cluster([t1], THREE, mask=region),
        cluster([t1], replace(THREE, mask="all")),
        cluster([t1], replace(THREE, anatomy="off")),
        cluster([t1], replace(THREE, method="kmeans")),
        cluster([replace(head().ct, role=None)], THREE),
    ):
        assert names(result) == ["Class 1", "Class 2", "Class 3"]
        assert not any(segment.tags for segment in result.segmentation.segments)
    assert labels(result)[head().mask(Tissue.SKULL).array].all()


def test_the_command_takes_the_words_for_masks_and_writes_the_terminology(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_volume(head().images[0], "t1.nrrd")
    write_volume(Volume.from_array(np.random.default_rng(0).normal(100, 9, (9, 9, 9))), "noise.nrrd")
    for word in ("brain", "all"):
        assert main(["cluster", "t1.nrrd", "--classes", "3", "--mask", word, "-o", f"{word}.seg.nrrd"]) == 0
    brain, everything = (read_segmentation(f"{word}.seg.nrrd") for word in ("brain", "all"))
    scalp = head().mask(Tissue.SCALP).array
    assert not brain.labels.array[scalp].any() and (everything.labels.array[scalp] > 0).mean() > 0.9
    assert "SCT^389081007^Gray Matter" in brain.segments[1].tags["TerminologyEntry"]
    assert main(["cluster", "noise.nrrd", "--mask", "brain", "-o", "none.nrrd"]) == 2
    assert "No head" in capsys.readouterr().err


def test_classes_painted_or_saved_outside_the_brain_keep_their_place():
    truth, scalp = head().truth.labels.array, head().mask(Tissue.SCALP).array
    classifier, paint = ScanClassifier(head().images), np.zeros_like(truth)
    paint[len(truth) // 2 + 8] = truth[len(truth) // 2 + 8]
    inner = classifier.classify(training=painted(paint * np.isin(paint, (2, 3)), head().brain))
    assert not labels(inner)[scalp].any()
    assert not labels(classifier.classify(classes=inner.classes))[scalp].any()
    outer = classifier.classify(training=painted(paint, head().brain))
    saved = classifier.classify(classes=classes_from_json(classes_to_json(outer.classes)))
    for result in (outer, saved):
        assert dice(labels(result) == Tissue.SCALP, scalp) > 0.8


def test_saved_lesions_are_found_whole_in_another_scan_and_missed_ones_flagged(tmp_path):
    write_classes(trained().classes, tmp_path / "classes.json")
    classes = read_classes(tmp_path / "classes.json")
    assert {leaf.label for leaf in classes.leaves if leaf.lesion} >= set(WHOLE)
    other = head(random_seed=1, noise=0.07)
    images = [replace(image, array=image.array * 3.7) for image in other.images[::-1]]
    result = classify(images, classes=classes)
    found = np.isin(labels(result), WHOLE)
    assert dice(found, other.mask(*WHOLE).array) > 0.85
    assert dice(labels(result) == Tissue.CYST, other.mask(Tissue.CYST).array) > 0.85
    healthy = classify(head(tumor=False).images, classes=classes)
    assert np.isin(labels(healthy), WHOLE).sum() < 0.02 * found.sum()
    assert any("lesion" in text for text in healthy.warnings)


def test_old_and_new_class_files_pool_and_bad_levels_are_refused():
    content = json.loads(classes_to_json(trained().classes))
    assert content["version"] == 2
    content["channels"][0]["normal"] = [1, 0]
    with pytest.raises(InputError, match="scale above zero"):
        classes_from_json(json.dumps(content))
    for entry in content["channels"] + content["classes"]:
        entry.pop("normal", None), entry.pop("lesion", None)
    old = classes_from_json(json.dumps(content | {"version": 1}))
    assert json.loads(classes_to_json(old))["version"] == 1
    assert old.pooled(trained().classes).subjects == trained().classes.pooled(old).subjects == 2


@pytest.mark.parametrize("seed", range(5))
def test_the_tissues_share_their_spread_in_the_direction_that_parts_them(seed):
    random = np.random.default_rng(seed)
    means, roots = random.normal(size=(3, 3)), random.normal(size=(3, 3, 6))
    own = roots @ roots.swapaxes(1, 2)
    fluid, grey, white = _shared(means, own)
    apart = np.linalg.solve(own[0] + own[1:].mean(axis=0), means[0] - means[1])
    assert np.array_equal(grey, white) and np.linalg.eigvalsh([fluid, grey]).min() > 0
    np.testing.assert_allclose(
        [apart @ fluid @ apart, apart @ grey @ apart], apart @ own.mean(axis=0) @ apart
    )


def test_scattered_lesions_are_found_from_dabs_and_never_confined_silently():
    phantom = head(tumor=False)
    deep = ndimage.binary_erosion(phantom.mask(Tissue.WHITE_MATTER).array, iterations=2)
    spots = np.zeros_like(deep)
    spots[::7, ::11, ::11] = deep[::7, ::11, ::11]
    lesions, k = ndimage.binary_dilation(spots, np.ones((3, 3, 3))), spots.sum(axis=(1, 2)).argmax()
    gains = {"t1": 0.8, "t1c": 0.8, "t2": 1.5, "flair": 1.9}
    images = [replace(one, array=one.array * np.where(lesions, gains[one.role], 1)) for one in phantom.images]
    classifier, paint = ScanClassifier(images), np.zeros(deep.shape, np.uint8)

    paint[k, deep.shape[1] // 2 + 2 :: 100] = (
        2 * ndimage.binary_erosion(phantom.brain.array[k], iterations=2)[deep.shape[1] // 2 + 2]
    )
    paint[k][lesions[k]] = 1
    dabbed = classifier.classify(training=painted(paint, phantom.brain))
    assert dabbed.reaches[1] == "everywhere" and dice(labels(dabbed) == 1, lesions) > 0.8

    first = np.zeros_like(spots[k])
    first[tuple(np.argwhere(spots[k])[0])] = True
    away = ndimage.distance_transform_edt(~first)
    paint[k] = (away < 1.5) + 2 * ((away > 2.5) & (away < 4))
    ringed = classifier.classify(training=painted(paint, phantom.brain))
    assert ringed.reaches[1] == "near" and "all over the white matter" in ringed.warnings[0]
    assert (
        classifier.classify(ClassifySettings(near="1"), training=painted(paint, phantom.brain)).warnings == []
    )


def test_a_ring_outlines_a_lung_tumour_that_looks_like_the_chest_wall():
    k, j, i = np.indices((40, 90, 90), sparse=True)
    away = np.sqrt((k - 20) ** 2 + (j - 45) ** 2 + (i - 45) ** 2)
    solid = (away < 8) | (np.hypot(j - 45, i - 45) > 28)
    image = Volume.from_array(np.random.default_rng(0).normal(np.where(solid, 40, -800), 20))
    paint = (k == 20) * ((away < 6) + 2 * ((away > 11) & (away < 14)))
    result = classify([replace(image, role="ct")], training=painted(paint, image))
    assert dice(labels(result) == 1, away < 8) > 0.9
