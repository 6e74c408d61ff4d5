"""The integrated loop, on phantoms with known classes and bias fields."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from multispectral import Cancelled, ClassifySettings, Segmentation, Volume, classify
from multispectral.phantom import example_strokes, make_phantom
from multispectral.tissue.classes import (
    Channel,
    Channels,
    ClassTree,
    Gaussian,
    classes_from_json,
    classes_to_json,
)
from textured import textured_lesion

INTEGRATED = ClassifySettings(method="integrated")
OTHER, TUMOUR, CYST = 1, 2, 3
THREE_CLASSES = np.array([0, OTHER, OTHER, OTHER, TUMOUR, TUMOUR, TUMOUR, CYST], np.uint8)


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def tumour_and_cyst(result, phantom):
    truth = THREE_CLASSES[phantom.truth.layers[0] * phantom.brain.array]
    return [dice(result.segmentation.layers[0] == label, truth == label) for label in (TUMOUR, CYST)]


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(2.5, field=0.4, skull=False)


@pytest.fixture(scope="module")
def strokes(phantom):
    painted = THREE_CLASSES[example_strokes(phantom).layers[0]]
    return Segmentation.from_labels(Volume(painted, phantom.truth.grid))


@pytest.fixture(scope="module")
def result(phantom, strokes):
    return classify(phantom.images, INTEGRATED, training=strokes)


def test_tumour_and_cyst_reach_the_papers_overlap_under_a_strong_field(result, phantom):
    assert min(tumour_and_cyst(result, phantom)) > 0.91


def test_the_true_field_is_recovered(result, phantom):
    for found, true in zip(result.bias_fields(), phantom.fields, strict=True):
        found, true = (np.log(field.array[phantom.brain.array]) for field in (found, true))
        assert np.std(found - true) < 0.2 * np.std(true)


def test_every_iteration_is_recorded_and_none_loses_likelihood(result, phantom):
    rows = result.tables["Iterations"].rows
    assert [row[0] for row in rows] == list(range(1, len(rows) + 1))
    assert all(after[1] >= before[1] for before, after in pairwise(rows) if after[2] == before[2])
    assert rows[-1][1] > rows[0][1] + 1
    brain_ml = phantom.brain.array.sum() * phantom.brain.grid.voxel_ml
    assert np.allclose([sum(row[3:]) for row in rows], brain_ml, rtol=1e-3)
    assert set(result.tables["Best features"].column("Feature")) <= set(rows[-1][2].split(", "))


def test_saved_classes_start_the_loop_on_another_scan(result):
    other = make_phantom(2.5, field=0.4, skull=False, random_seed=5)
    images = [replace(image, array=image.array * 3.5) for image in reversed(other.images)]
    found = classify(images, INTEGRATED, classes=classes_from_json(classes_to_json(result.classes)))
    assert min(tumour_and_cyst(found, other)) > 0.91


def test_saved_classes_have_only_the_chosen_textures(result):
    chosen = result.tables["Iterations"].column("Features")[-1].split(", ")
    assert list(result.classes.features) == [name for name in chosen if ":" in name]
    assert "hurst:t2" in result.tables["KLD ranking"].column("Feature")


@pytest.mark.parametrize("typed", [False, True])
def test_classes_move_from_untypical_examples_towards_the_scan(typed):
    truth = np.repeat([1, 2], 40) * np.ones((60, 1), int)
    values = 100.0 * truth + np.random.default_rng(0).normal(0, 10, truth.shape)
    images, settings = [Volume.from_array(values, name="t2")], replace(INTEGRATED, texture=False, bias="off")
    start = ClassTree(Channels((Channel("t2"),))).added("Dark", [100], [[100]]).added("Bright", [220], [[25]])
    start = start if typed else start.as_samples(2)
    mask = Volume.from_array(truth)
    adapted, fixed = (
        classify(images, replace(settings, adaptation=adapt), classes=start, mask=mask).classes[2].description
        for adapt in (True, False)
    )
    assert isinstance(adapted, Gaussian) == typed
    # The examples weigh as much as the voxels, whose mean is 200.
    assert adapted.as_gaussian().mean == pytest.approx([210], abs=4)
    assert adapted.as_gaussian().covariance[0, 0] > 80
    assert fixed.as_gaussian().mean == pytest.approx([220])


def test_each_iteration_gives_what_a_loop_stopped_there_would(phantom, strokes):
    settings = replace(INTEGRATED, texture=False, iterations=3, group=["Lesion=2+3"], prior=["Lesion=0.2"])
    three, two = (classify(phantom.images, replace(settings, iterations=n), training=strokes) for n in (3, 2))
    first, second, third = three.iterations()
    for step, whole in ((second, two), (third, three)):
        assert np.mean(step.segmentation.layers[0] != whole.segmentation.layers[0]) < 1e-5
        assert np.array_equal(step.corrected()[0].array, whole.corrected()[0].array)
    assert not np.array_equal(first.segmentation.layers[0], third.segmentation.layers[0])
    assert [segment.name for segment in first.segmentation.segments][1] == "Lesion"


def test_each_step_can_be_switched_off(phantom, strokes):
    def run(**switches):
        return classify(
            phantom.images, replace(INTEGRATED, texture=False, iterations=4, **switches), training=strokes
        )

    full, flat, fixed = (
        run(selection=False),
        run(selection=False, bias="off"),
        run(selection=False, adaptation=False),
    )
    assert full.tables["Iterations"].column("Features") == ["t1, t1c, t2, flair"] * 4
    assert flat.bias_fields() == []
    likelihoods = [each.tables["Iterations"].rows[-1][1] for each in (full, fixed, flat)]
    assert likelihoods == sorted(set(likelihoods), reverse=True)


def test_a_lesion_that_differs_only_in_texture_is_found_by_it():
    image, lesion, strokes = textured_lesion()
    found = classify([image], INTEGRATED, training=strokes)
    blind = classify([image], replace(INTEGRATED, texture=False, everywhere="2"), training=strokes)
    assert found.tables["Best features"].column("Feature") in (["fractal:t2"], ["hurst:t2"])
    assert [volume.name for volume in found.feature_maps()] == found.tables["Best features"].column("Feature")
    assert dice(found.segmentation.layers[0] == 2, lesion) > 0.9
    assert dice(blind.segmentation.layers[0] == 2, lesion) < 0.7


def test_a_noise_free_slice_with_a_constant_channel_and_a_one_voxel_class():
    truth = np.ones((40, 50), np.uint8)
    truth[5:15, 5:20], truth[25:35, 30:45] = 2, 3
    painted = np.zeros_like(truth)
    painted[20], painted[10, 8:16], painted[30, 35] = 1, 2, 3
    images = [
        Volume.from_array(np.array([0, 100, 50, 150])[truth]),
        Volume.from_array(np.full(truth.shape, 7.0)),
    ]
    training = Segmentation.from_labels(Volume.from_array(painted))
    found = classify(images, INTEGRATED, training=training, mask=Volume.from_array(truth))
    assert np.array_equal(found.segmentation.layers[0][0], truth)


def test_the_loop_can_be_cancelled(phantom, strokes):
    def cancel(share, activity):
        if activity.startswith("Fitting field"):
            raise Cancelled

    with pytest.raises(Cancelled):
        classify(phantom.images, replace(INTEGRATED, texture=False), training=strokes, progress=cancel)


def test_a_results_classes_serve_again_without_their_strokes(result, phantom):
    assert tumour_and_cyst(classify(phantom.images, classes=result.classes), phantom)[0] > 0.91
