from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from multispectral import Cancelled, ClusterSettings, Grid, InputError, Volume, cluster, make_phantom
from multispectral.image.resampling import moved, resample_labels
from multispectral.phantom import Tissue

METHODS = ["em", "kmeans", "fcm", "som"]


@pytest.fixture(scope="module")
def healthy():
    return make_phantom(2.5, tumor=False, field=0.4)


def labels_of(images, mask=None, **settings):
    return cluster(images, ClusterSettings(**{"classes": 3, **settings}), mask=mask).segmentation.labels


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def tissue_dice(labels, phantom):
    return np.mean([dice(labels.array == k, phantom.truth.labels.array == k) for k in (1, 2, 3)])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_tissues_darkest_first(healthy, method):
    assert tissue_dice(labels_of(healthy.images, healthy.brain, method=method), healthy) > 0.93


def test_each_step_earns_its_place():
    phantom = make_phantom(1.5, tumor=False, field=0.4, noise=0.09)
    changes = [{}, {"bias": "off"}, {"context": "off"}]
    default, *others = (
        tissue_dice(labels_of(phantom.images[:1], phantom.brain, **c), phantom) for c in changes
    )
    assert default > 0.92 and default > max(others) + 0.02


def test_a_tumours_tissues_get_classes_of_their_own():
    phantom = make_phantom(1.5)
    labels = labels_of(phantom.images, phantom.brain, classes=7).array
    for tissue in (Tissue.OEDEMA, Tissue.ENHANCING_TUMOUR, Tissue.NECROSIS, Tissue.CYST):
        assert max(dice(labels == k, phantom.mask(tissue).array) for k in range(1, 8)) > 0.85


@pytest.mark.parametrize("true_count", [2, 3, 5])
def test_auto_finds_the_true_number_of_classes(true_count):
    random = np.random.default_rng(true_count)
    angles = 2 * np.pi * random.integers(true_count, size=(30, 30, 30)) / true_count
    images = [Volume.from_array(random.normal(100 + 30 * wave(angles), 5)) for wave in (np.cos, np.sin)]
    result = cluster(images, ClusterSettings(classes="auto", max_classes=8))
    assert len(result.segmentation.segments) == true_count
    assert result.tables["Description length"].column("Classes") == list(range(1, 9))


def test_axis_order_data_type_and_scale_change_nothing(healthy):
    whole = [
        replace(image, array=np.rint(image.array * 250 / image.array.max())) for image in healthy.images[:3]
    ]
    expected = labels_of(whole, classes=5)
    typed = [replace(image, array=image.array.astype(t)) for image, t in zip(whole, "Bhf", strict=True)]
    assert np.array_equal(labels_of(typed, classes=5).array, expected.array)

    first = whole[0].crop((slice(None, None, -1), slice(None), slice(None, None, -1)))
    grid = Grid.from_index_matrix(first.array.T.shape, first.grid.index_to_ras[:, [2, 1, 0, 3]])
    turned = labels_of([replace(first, array=first.array.T, grid=grid), *whole[1:]], classes=5)
    assert turned.grid.same_as(grid) and np.array_equal(
        resample_labels(turned, expected.grid), expected.array
    )

    scaled = [replace(image, array=image.array * s) for image, s in zip(whole, (1e-4, 37, 1e5), strict=True)]
    assert (labels_of(scaled, classes=5).array == expected.array).mean() > 0.999


@pytest.mark.parametrize("method", METHODS)
def test_zeros_nan_and_constant_or_repeated_channels(method):
    truth = np.zeros((40, 40, 40), int)
    truth[12:27, 12:27, 12:27] = np.repeat([1, 2, 3], 5)
    values = np.random.default_rng(0).normal(40.0 * truth, 3) * (truth > 0)
    holed = values.copy()
    holed[20, 20, 14:19] = np.nan
    truth[20, 20, 14:19] = 0
    images = [Volume.from_array(array) for array in (values, np.full(truth.shape, 9), holed, truth * 0)]
    result = cluster(images, ClusterSettings(method=method, classes=3))
    assert (result.segmentation.labels.array == truth).mean() > 0.9999
    assert result.tables["Coverage"].column("Count") == [15**3 - 5, 5]
    assert np.allclose(sum(volume.array for volume in result.posteriors()), truth > 0, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_skewed_histogram_leaves_no_class_empty(method):
    values = np.random.default_rng(0).lognormal(4, 0.6, (24, 24, 24))
    result = cluster([Volume.from_array(values)], ClusterSettings(method=method, classes=3))
    assert min(result.tables["Volumes"].column("Voxels")) > 0


@pytest.mark.parametrize("spike", [1e6, np.finfo(np.float32).max])
def test_a_few_wild_voxels_change_nothing_else(healthy, spike):
    t1 = healthy.images[0]
    wild = replace(t1, array=t1.array.copy())
    wild.array[30, 40, 30:34] = spike
    for mask in (None, healthy.brain):
        assert (labels_of([wild], mask).array == labels_of([t1], mask).array).mean() > 0.99


def test_a_drawing_is_segmented_exactly_and_more_classes_are_refused():
    truth = np.tile(np.repeat([1, 2, 3], 8), (20, 1))
    drawing = [Volume.from_array(np.pad(truth * 50, 2))]
    assert np.array_equal(labels_of(drawing).array[0], np.pad(truth, 2))
    with pytest.raises(InputError, match="only 3 distinct values"):
        labels_of(drawing, classes=4)
    with pytest.raises(InputError, match="same value"):
        labels_of([Volume.from_array(np.ones((5, 5)))])


def test_a_group_has_the_sum_of_its_members_posteriors(healthy):
    result = cluster(healthy.images, ClusterSettings(classes=3, context="off"), mask=healthy.brain)
    grouped = result.regrouped(result.classes.grouped([2, 3], "Brain"))
    fluid, grey, white = (volume.array for volume in result.posteriors())
    assert np.allclose(grouped.posteriors()[1].array, grey + white, atol=1e-6)
    assert np.array_equal(grouped.segmentation.labels.array == 4, grey + white > fluid)
    assert np.allclose(grouped.uncertainty().array, np.minimum(fluid, grey + white), atol=1e-5)


def test_progress_rises_and_can_cancel_at_any_point(healthy):
    shares = []
    cluster(healthy.images, progress=lambda share, _: shares.append(share))
    assert shares[-1] == pytest.approx(1) and min(np.diff(shares)) > -1e-9
    for last in (0, len(shares) // 2, len(shares) - 1):
        calls = count()

        def cancel(share, activity, calls=calls, last=last):
            if next(calls) == last:
                raise Cancelled

        with pytest.raises(Cancelled):
            cluster(healthy.images, progress=cancel)


def test_the_euclidean_norm_follows_the_channel_with_the_larger_units():
    down, across = np.indices((40, 40)) // 20
    noise = np.random.default_rng(0).normal(0, 0.02, (3, 40, 40))
    images = [Volume.from_array(values) for values in (1000 * (down + noise[0]), *(across + noise[1:]))]
    mask, options = Volume.from_array(np.ones((40, 40))), {"classes": 2, "method": "fcm", "bias": "off"}
    by_units = labels_of(images, mask, norm="euclidean", **options).array[0]
    assert np.array_equal(by_units, down + 1)
    assert abs(np.corrcoef(labels_of(images, mask, **options).array.ravel(), across.ravel())[0, 1]) > 0.99
    result = cluster(images, ClusterSettings(norm="mahalanobis", adaptive=True, **options), mask=mask)
    assert result.tables["Convergence"].column("m")[0] == 6.5


def test_the_maps_nodes_lie_on_their_grid_in_the_images_units():
    truth = np.repeat([1, 2, 3], 20) * np.ones((40, 1), int)
    image = Volume.from_array(100 * truth + np.random.default_rng(0).normal(0, 5, truth.shape), name="t2")
    settings = ClusterSettings(method="som", classes=3, map_side=4, bias="off")
    nodes = cluster([image], settings, mask=Volume.from_array(truth)).map_nodes
    assert [node[:2] for node in nodes] == list(np.ndindex(4, 4))
    assert sum(node.share for node in nodes) == pytest.approx(1)
    assert all(abs(node.values["t2"] - 100 * node.label) < 20 for node in nodes if node.share > 0.01)


def test_a_shifted_channel_is_aligned_and_takes_its_mask_along():
    phantom = make_phantom(3, tumor=False)
    # Not by whole voxels, so that the mask is plainly the second image's.
    shift = np.eye(4) + np.outer([12, 1, 0, 0], [0, 0, 0, 1])
    first, second = phantom.images[0], phantom.images[2]
    settings = ClusterSettings(classes=3, method="kmeans", bias="off")
    found = cluster([first, moved(second, shift)], settings, mask=moved(phantom.brain, shift))
    assert "aligned" in found.warnings[0]
    assert tissue_dice(found.segmentation.labels, phantom) > 0.9
