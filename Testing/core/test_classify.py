from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from multispectral import (
    Cancelled,
    ClassifySettings,
    ClusterSettings,
    InputError,
    Segment,
    Segmentation,
    Volume,
    classify,
    cluster,
)
from multispectral.classifiers.class_mixtures import ClassMixtures
from multispectral.image.resampling import resample_labels
from multispectral.phantom import Tissue, example_strokes, make_phantom, make_stroke_phantom
from multispectral.tissue.classes import Gaussian, Samples
from multispectral.tissue.strokes.geodesic import FAR, geodesic_distances
from multispectral.tissue.strokes.methods import folds_by_place
from multispectral.tissue.strokes.whole_scan import regress
from multispectral.workflows.classify import ScanClassifier

SHAPE, SPACING = (30, 64, 72), (3, 2, 2)
NORMAL, LESION = 3, 227
PLAIN = ClassifySettings(bias="off")


def ball(centre, radius):
    offsets = (np.indices(SHAPE).T - centre) * SPACING
    return radius >= np.linalg.norm(offsets, axis=-1).T


PAINTED, TWIN = ball((10, 18, 18), 12), ball((21, 46, 54), 12)


def twins(noise=8):
    """Two lesions that look the same, far apart."""
    random = np.random.default_rng(0)
    return [
        Volume.from_array(
            level + step * (PAINTED | TWIN) + random.normal(0, noise, SHAPE), SPACING, role=role
        )
        for role, level, step in (("t1", 300, -40), ("flair", 200, 60))
    ]


def strokes(whole_slice=False):
    paint = np.zeros(SHAPE, np.uint8)
    paint[10][(~PAINTED if whole_slice else ball((10, 18, 18), 22) & ~ball((10, 18, 18), 16))[10]] = NORMAL
    paint[10][ball((10, 18, 18), 12 if whole_slice else 9)[10]] = LESION
    return Segmentation.from_labels(Volume.from_array(paint, SPACING))


@cache
def head(seed=0):
    return make_phantom(3, random_seed=seed, skull=False)


@cache
def head_result():
    return classify(head().images, training=example_strokes(head()))


def labels(result):
    return result.segmentation.labels.array


def reaches(result):
    table = result.tables["Classes"]
    return dict(zip(table.column("Label"), table.column("Reach"), strict=True))


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("method", ["auto", "bayes", "knn", "forest", "network"])
def test_an_outlined_lesion_stays_near_its_strokes(method):
    result = classify(twins(), ClassifySettings(method=method), training=strokes())
    assert reaches(result) == {NORMAL: "everywhere", LESION: "near"}
    assert dice(labels(result) == LESION, PAINTED) > 0.95
    np.testing.assert_allclose(sum(volume.array for volume in result.posteriors()), 1, atol=1e-4)


@pytest.mark.parametrize(("wish", "whole_slice"), [({"everywhere": "227"}, False), ({}, True)])
def test_other_lesions_are_found_on_request_or_when_a_whole_slice_is_painted(wish, whole_slice):
    result = classify(twins(), replace(PLAIN, **wish), training=strokes(whole_slice))
    assert reaches(result)[LESION] == "everywhere"
    assert dice(labels(result) == LESION, PAINTED | TWIN) > 0.95


def test_a_small_dab_grows_to_the_whole_of_a_large_lesion():
    lesion = ball((15, 30, 30), 38)
    image = 200 + 60 * lesion + np.random.default_rng(0).normal(0, 8, SHAPE)
    paint = LESION * ball((15, 30, 30), 5) + NORMAL * ball((15, 30, 60), 6)
    training = Segmentation.from_labels(Volume.from_array(paint, SPACING))
    result = classify([Volume.from_array(image, SPACING)], replace(PLAIN, near="227"), training=training)
    assert dice(labels(result) == LESION, lesion) > 0.97


@pytest.mark.parametrize(("method", "context"), [("auto", "auto"), ("bayes", 0.8), ("knn", 0.8)])
def test_context_mends_noise(method, context):
    scores = []
    for setting in ("off", context):
        settings = replace(PLAIN, method=method, context=setting, everywhere="227")
        result = classify(twins(noise=28), settings, training=strokes(whole_slice=True))
        scores.append(dice(labels(result) == LESION, PAINTED | TWIN))
    assert scores[1] > scores[0] + 0.05


def test_tissues_are_everywhere_and_lesions_near():
    result, truth = head_result(), head().truth.labels.array
    for label, reach in reaches(result).items():
        assert reach == ("everywhere" if label <= Tissue.WHITE_MATTER else "near")
        assert dice(labels(result) == label, truth == label) > 0.8


def test_the_stroke_case_keeps_physical_units():
    phantom = make_stroke_phantom(3)
    result = classify(phantom.images, training=example_strokes(phantom))
    assert result.bias_fields() == []
    for tissue in (Tissue.INFARCT, Tissue.PENUMBRA):
        assert dice(labels(result) == tissue, phantom.mask(tissue).array) > 0.85
    doubled = [replace(image, array=image.array * 2) for image in phantom.images]
    other = classify(doubled, classes=result.classes)
    stored = (tree[Tissue.INFARCT].description.values for tree in (other.classes, result.classes))
    np.testing.assert_allclose(*stored)
    assert any("unlike" in text for text in other.warnings)


def test_plain_bayes_is_quadratic_discriminant_analysis():
    images, training = twins(noise=25), strokes(whole_slice=True)
    settings = ClassifySettings(method="bayes", bias="off", context="off", everywhere="3,227")
    voxels, paint = np.stack([image.array.ravel() for image in images], axis=1), training.layers[0].ravel()
    expected = QuadraticDiscriminantAnalysis().fit(voxels[paint > 0], paint[paint > 0]).predict(voxels)
    assert (labels(classify(images, settings, training=training)).ravel() == expected).mean() > 0.999


@pytest.mark.parametrize("features", ["", "t1c-t1,mean:flair"])
def test_saved_classes_work_on_a_rescaled_and_reordered_scan(features):
    # The anatomy takes zero for air, so with it a shift of the intensities would move a few voxels.
    settings = replace(PLAIN, features=features, anatomy="off")
    classes = classify(head().images, settings, training=example_strokes(head()), mask=head().brain).classes
    other, brain = head(seed=1).images, head().brain
    changed = [replace(image, array=image.array * 3.7 + 500, name="") for image in other[::-1]]
    plain, result = (classify(images, settings, classes=classes, mask=brain) for images in (other, changed))
    assert result.warnings == []
    assert (labels(result) == labels(plain)).mean() > 0.9999
    assert dice(labels(result) == Tissue.OEDEMA, head().mask(Tissue.OEDEMA).array) > 0.8


def test_a_missing_channel_is_named_and_swapped_ones_are_flagged():
    t1, t1c, t2, flair = head().images
    with pytest.raises(InputError, match="need the channel flair"):
        classify([t1, t1c, t2], classes=head_result().classes)
    swapped = [replace(t1, array=t2.array), t1c, replace(t2, array=t1.array), flair]
    assert any("unlike" in text for text in classify(swapped, classes=head_result().classes).warnings)


def test_a_reference_tissue_matches_scans_of_different_extent():
    phantom, white = head(), head().mask(Tissue.WHITE_MATTER)
    classes = classify(phantom.images, PLAIN, training=example_strokes(phantom), reference=white).classes
    # Mostly fluid and tumour, so the scan's own median is far from the brain's.
    truth = phantom.truth.labels.array
    kept = (phantom.brain.array > 0) & (
        (truth == Tissue.CSF) | (truth >= 4) | (np.indices(truth.shape)[1] % 8 == 0)
    )
    images = [replace(image, array=image.array * 2 + 70) for image in phantom.images]
    result = classify(images, PLAIN, classes=classes, mask=replace(white, array=kept), reference=white)
    assert (labels(result) == truth)[kept].mean() > 0.9
    with pytest.raises(InputError, match="reference tissue"):
        classify(images, classes=classes)


def test_clusters_serve_as_classes():
    found = cluster(head().images, ClusterSettings(classes=4, covariance="full", bias="off", context="off"))
    again = classify(head().images, replace(PLAIN, context="off"), classes=found.classes)
    assert (labels(again) == labels(found))[labels(found) > 0].mean() > 0.98


def test_further_strokes_keep_the_users_edits():
    classifier = ScanClassifier(twins())
    tree = classifier.classify(PLAIN, training=strokes()).classes
    tree = tree.renamed(LESION, "Tumour").with_reach(LESION, "everywhere").as_gaussian(NORMAL)
    result = classifier.classify(PLAIN, training=strokes(whole_slice=True), classes=tree)
    assert (result.classes[LESION].name, reaches(result)[LESION]) == ("Tumour", "everywhere")
    assert result.classes[NORMAL].description.mean == pytest.approx(tree[NORMAL].description.mean)
    fewer = classify(twins()[1:], PLAIN, training=strokes(), classes=tree.as_samples(NORMAL))
    assert (fewer.classes.columns, fewer.classes[LESION].name) == (["flair"], "Tumour")


def test_regrouping_and_priors_give_what_a_new_run_gives():
    tree = (
        head_result().classes.grouped([Tissue.ENHANCING_TUMOUR, Tissue.NECROSIS], "Core").with_prior(1, 0.6)
    )
    again = classify(head().images, training=example_strokes(head()), classes=tree)
    assert (labels(again) == labels(head_result().regrouped(tree))).mean() > 0.9999
    assert (labels(again) == 1).sum() > (labels(head_result()) == 1).sum()


def test_kept_work_and_a_cancelled_run_change_nothing():
    def cancel(share, activity):
        if share > 0.6:
            raise Cancelled

    classifier, training = ScanClassifier(head().images), example_strokes(head())
    with pytest.raises(Cancelled):
        classifier.classify(replace(PLAIN, features="mean"), training=training, progress=cancel)
    for _ in range(2):
        assert np.array_equal(labels(classifier.classify(training=training)), labels(head_result()))


def test_axis_order_and_scale_change_nothing():
    images = twins(noise=20)
    grid = images[0].grid.from_index_matrix(SHAPE[::-1], images[0].grid.index_to_ras[:, [2, 1, 0, 3]])
    turned = [Volume(image.array.T * 1024, grid, role=image.role) for image in images]
    first, second = (classify(scan, training=strokes()).segmentation.labels for scan in (images, turned))
    assert np.array_equal(first.array, resample_labels(second, first.grid))


@pytest.mark.parametrize("method", ["auto", "bayes", "knn"])
def test_a_picture_with_painted_air_a_constant_channel_and_tiny_segments(method):
    random, rows = np.random.default_rng(0), np.indices((90, 100))
    radius = np.hypot(rows[0] - 45, rows[1] - 50)
    picture = np.abs(np.select([radius < 8, radius < 30], [200, 100]) + random.normal(0, 3, radius.shape))
    paint = np.zeros(radius.shape, np.uint8)
    paint[5:8, 10:90], paint[25:28, 40:60], paint[45, 50] = 1, 2, 3
    training = Segmentation.from_labels(Volume.from_array(paint))
    training = replace(training, segments=[*training.segments, Segment(9, "Forgotten", (1, 0, 0))])
    images = [Volume.from_array(picture), Volume.from_array(np.full(radius.shape, 5))]
    result = classify(images, ClassifySettings(method=method, neighbors=1), training=training)
    assert (labels(result)[0] == np.select([radius < 8, radius < 30], [3, 2], 1)).mean() > 0.99
    assert any("Forgotten" in text for text in result.warnings)


def test_refusals():
    images, training = twins(), strokes()
    for settings, given, cause in (
        (PLAIN, None, "Give training"),
        (PLAIN, replace(training, segments=training.segments[:1]), "only Label 3"),
        (replace(PLAIN, near="3,227"), training, "one class must be everywhere"),
        (replace(PLAIN, near="cyst"), training, "no class 'cyst'"),
        (replace(PLAIN, near="3", everywhere="label 3"), training, "both"),
    ):
        with pytest.raises(InputError, match=cause):
            classify(images, settings, training=given)


def test_cross_validation_is_not_fooled_by_neighbours():

    # Smooth noise: a voxel's neighbours give its label away, although the classes do not differ.
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(8, 60, 200)), (0, 3, 3))
    paint = Segmentation.from_labels(Volume.from_array(1 + (np.indices((60, 200))[0] >= 30)))
    settings = replace(PLAIN, method="knn", neighbors=1, cross_validate=True)
    table = classify([Volume.from_array(a + 9) for a in noise], settings, training=paint).tables["Confusion"]
    assert np.mean(table.column("Share right")) < 0.65
    table = classify(twins(), settings, training=strokes()).tables["Confusion"]
    assert min(table.column("Share right")) > 0.97
    assert folds_by_place(np.array([[0, 9 - x, 0] for x in range(10)])).tolist() == [
        4,
        4,
        3,
        3,
        2,
        2,
        1,
        1,
        0,
        0,
    ]


def test_mixtures_give_a_class_as_many_gaussians_as_it_needs():
    random = np.random.default_rng(0)
    outer = Samples(random.normal(size=(900, 1)) + random.choice([-8, 8], (900, 1)))
    model = ClassMixtures([outer, Gaussian([0.0], [[9.0]])])
    assert model.predict([[-8], [0], [8]]).tolist() == [0, 1, 0]
    values = np.linspace(-30, 30, 601)[:, None]
    np.testing.assert_allclose(np.exp(model.log_densities(values)).sum(axis=1) / 10, 1, atol=1e-3)


def test_geodesic_distances_are_those_of_a_shortest_path_search():
    shape, spacing = (5, 7, 6), np.array([2.0, 1.0, 0.7])
    heights = np.random.default_rng(0).normal(0, 0.3, (2, *shape))
    mask = np.ones(shape, bool)
    mask[:, 3, :4] = False
    places = np.argwhere(mask)
    points = np.column_stack([places * spacing, heights[:, mask].T])
    lengths = sparse.lil_array((len(places),) * 2)
    for first, second in product(range(len(places)), repeat=2):
        if np.abs(places[first] - places[second]).max() == 1:
            lengths[first, second] = np.linalg.norm(points[first] - points[second])
    exact, found = dijkstra(lengths.tocsr(), indices=0), np.full((1, *shape), FAR)
    found[0, 0, 0, 0] = 0
    for _ in range(4):
        found = geodesic_distances(found, heights, mask, spacing)
        assert (found[0, mask] >= exact - 1e-4).all()
    np.testing.assert_allclose(found[0, mask], exact, rtol=1e-5)
    assert (found[0, ~mask] == FAR).all()


def test_regression_matches_scikit_learn():
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(300, 3)), random.uniform(0.5, 2, 300)
    truth = (points @ [2, -1, 0] + random.logistic(size=300) > 0).astype(int)
    expected = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-9).fit(points, truth, weights).coef_[0]
    evidence = np.stack([0 * points.T, points.T], axis=1)
    np.testing.assert_allclose(
        regress(evidence, truth, weights, np.zeros(3), np.full(3, 4)), expected, atol=1e-4
    )


def test_painted_scalp_is_no_ring_around_a_lesion():
    radius = np.linalg.norm(np.indices((1, 90, 90))[1:] - 45, axis=0).repeat(80, axis=0)
    layers = np.digitize(radius, [18, 30, 40])
    noise = np.random.default_rng(0).normal(0, 4, layers.shape)
    image = Volume.from_array(np.array([100, 160, 240, 0])[layers] + noise * (layers < 3), 2)
    paint = np.zeros(layers.shape, np.uint8)
    paint[40] = (layers[40] + 1) * np.isin(radius[40].round(), (10, 24, 35))
    result = classify([image], PLAIN, training=Segmentation.from_labels(Volume(paint, image.grid)))
    assert result.reaches[2] == result.reaches[3] == "everywhere"
    assert np.mean(result.segmentation.labels.array == (layers + 1) % 4) > 0.99
