from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from multispectral import Cancelled, DetectSettings, Grid, InputError, LesionDetector, Volume, detect
from multispectral.image.resampling import resample_labels
from multispectral.phantom import CORE, WHOLE, Tissue, make_phantom, make_stroke_phantom

NECROSIS = (32, 18, 18)
CYST = (-30, -44, 18)


def dice(result, truth):
    found = resample_labels(result.mask, truth.grid) > 0
    return 2 * (found & truth.array).sum() / (found.sum() + truth.array.sum())


def at(volume, point):
    return volume.array[tuple(np.rint(volume.grid.to_index(point)).astype(int))]


def ball(radius, inside=200, outside=100, noise=8, shape=(48, 52, 56), spacing=1.0, hollow=None):
    """An image of a ball, its mask and its centre. `hollow` is the value within a wall of 4 mm."""
    grid = Volume.from_array(np.zeros(shape), spacing).grid
    centre = grid.to_ras(np.array(shape) // 2)
    distances = np.linalg.norm(grid.to_ras(np.moveaxis(np.indices(shape), 0, -1)) - centre, axis=-1)
    array = np.where(distances <= radius, inside, outside)
    if hollow is not None:
        array[distances < radius - 4] = hollow
    array = array + np.random.default_rng(0).normal(0, noise, shape)
    return Volume(array.astype(np.float32), grid), Volume(distances <= radius, grid), centre


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(2.0)


@pytest.fixture(scope="module")
def detector(phantom):
    return LesionDetector(phantom.images)


@pytest.mark.parametrize(
    "design",
    [
        {"radius": 10, "noise": 0},
        {"radius": 10, "inside": 130, "noise": 15},
        {"radius": 10, "inside": 40},
        {"radius": 10, "outside": 0, "noise": 0},
        {"radius": 10, "outside": 0},
        {"radius": 3},
        {"radius": 18},
        {"radius": 14, "hollow": 30},
        {"radius": 14, "hollow": 100},
        {"radius": 14, "outside": 0, "hollow": 0, "noise": 0},
        {"radius": 14, "shape": (14, 80, 80), "spacing": (5, 0.8, 0.8)},
        {"radius": 20, "shape": (1, 128, 110)},
        {"radius": 20, "shape": (110, 1, 128), "hollow": 30},
        {"radius": 1.5, "spacing": 0.15},
    ],
    ids=str,
)
def test_balls_and_rings_are_outlined_from_their_centre(design):
    image, truth, centre = ball(**design)
    result = detect([image], DetectSettings(seeds=[centre]))
    assert result.found
    assert dice(result, truth) > 0.92


def test_volume_and_diameter_are_those_of_the_ball():
    image, _, centre = ball(12)
    result = detect([image], DetectSettings(seeds=[centre]))
    assert result.volume_ml == pytest.approx(4 / 3 * np.pi * 1.2**3, rel=0.08)
    assert result.diameter_mm == pytest.approx(24, abs=1.5)
    assert result.tables[0].rows == [[result.volume_ml, result.diameter_mm]]


def test_a_blurred_hot_spot_is_cut_near_half_its_height():
    image, truth, centre = ball(12, inside=10, outside=1, noise=0.5)
    pet = Volume(ndimage.gaussian_filter(image.array, 2.5), image.grid, role="pet")
    assert dice(detect([pet], DetectSettings(seeds=[centre])), truth) > 0.88


@pytest.mark.parametrize(("target", "labels"), [("whole", WHOLE), ("core", CORE)])
def test_any_click_in_the_tumour_gives_the_tumour(phantom, detector, target, labels):
    truth = phantom.mask(*labels)
    anywhere = truth.grid.to_ras(np.random.default_rng(1).choice(np.argwhere(truth.array), 2))
    for seed in (phantom.seed, NECROSIS, *anywhere):
        assert dice(detector.detect(DetectSettings(seeds=[seed], target=target)), truth) > 0.9


@pytest.mark.parametrize(
    ("channels", "named", "target", "labels"),
    [
        ([3], True, "whole", WHOLE),
        ([3], False, "whole", WHOLE),
        ([1], True, "core", CORE),
        pytest.param(
            [2],
            True,
            "whole",
            WHOLE,
            marks=pytest.mark.xfail(strict=True, reason="On T2 alone the outline takes in fluid beside it."),
        ),
        ([1, 2], True, "whole", WHOLE),
        ([2, 0, 3, 1], False, "whole", WHOLE),
        ([2, 0, 3, 1], False, "core", CORE),
    ],
)
def test_fewer_or_unnamed_sequences(phantom, channels, named, target, labels):
    images = [phantom.images[index] for index in channels]
    images = images if named else [Volume(image.array, image.grid) for image in images]
    result = detect(images, DetectSettings(seeds=[NECROSIS], target=target))
    assert dice(result, phantom.mask(*labels)) > 0.9


def test_a_core_that_does_not_enhance_is_estimated_and_said_to_be(phantom):
    t1, _, t2, flair = phantom.images
    result = detect([t1, replace(t1, role="t1c"), t2, flair], DetectSettings(seeds=[NECROSIS], target="core"))
    assert dice(result, phantom.mask(*CORE)) > 0.55
    assert result.volume_ml < 0.8 * phantom.mask(*WHOLE).array.sum() * t1.grid.voxel_ml
    assert "estimate" in result.warnings[0]


def test_a_click_deep_in_the_oedema_still_gives_the_enhancing_core(phantom, detector):
    core, inner = phantom.mask(*CORE), ndimage.binary_erosion(phantom.mask(*WHOLE).array, iterations=2)
    farthest = (ndimage.distance_transform_edt(~core.array) * inner).argmax()
    seed = core.grid.to_ras(np.unravel_index(farthest, inner.shape))
    result = detector.detect(DetectSettings(seeds=[seed], target="core"))
    assert result.mask.array[core.array].mean() > 0.9 and dice(result, core) > 0.8
    assert not result.warnings


@pytest.mark.parametrize("random_seed", range(3))
def test_the_scalp_is_not_taken_for_a_rim(random_seed):
    head = make_phantom(2.0, random_seed=random_seed)
    result = detect([head.images[1]], DetectSettings(seeds=[head.seed], target="core"))
    assert dice(result, head.mask(*CORE)) > 0.9


def test_an_infarct_is_dark_on_adc():
    stroke = make_stroke_phantom()
    assert (
        dice(detect(stroke.images[:1], DetectSettings(seeds=[stroke.seed])), stroke.mask(Tissue.INFARCT))
        > 0.9
    )


@pytest.mark.parametrize("tissue", [Tissue.WHITE_MATTER, Tissue.GREY_MATTER, Tissue.CSF])
def test_nothing_stands_out_in_normal_tissue(phantom, detector, tissue):
    points = phantom.brain.grid.to_ras(np.argwhere(phantom.mask(tissue).array))
    far = points[(points[:, 0] < -10) & (np.linalg.norm(points - CYST, axis=1) > 30)]
    for seed, target in zip(np.random.default_rng(0).choice(far, 2), ("whole", "core"), strict=True):
        result = detector.detect(DetectSettings(seeds=[seed], target=target))
        assert not result.found
        assert result.mask.array.sum() == 1
        assert "No lesion stands out" in result.warnings[0]


@pytest.mark.parametrize("noise", [0, 10])
def test_nothing_stands_out_in_a_flat_image(noise):
    image, _, centre = ball(10, inside=100, noise=noise)
    assert not detect([image], DetectSettings(seeds=[centre], window=30)).found


def test_a_seed_in_another_lesion_adds_that_lesion(phantom, detector):
    result = detector.detect(DetectSettings(seeds=[phantom.seed, CYST]))
    assert dice(result, phantom.mask(*WHOLE, Tissue.CYST)) > 0.93
    assert result.mask.array[phantom.mask(Tissue.CYST).array].mean() > 0.9


def test_an_exclusion_removes_a_lobe_and_leaves_the_rest():
    image, truth, centre = ball(11, shape=(48, 48, 72))
    lobe = np.roll(truth.array, 19, axis=2) & ~truth.array
    joined = [Volume(image.array + 100 * lobe, image.grid)]
    both = DetectSettings(seeds=[centre], box=[centre - (31, 12, 0), centre + np.array([12, 12, 0])])
    assert detect(joined, both).mask.array[lobe].mean() > 0.9
    result = detect(joined, replace(both, exclusions=[centre - (19, 0, 0)]))
    assert result.mask.array[lobe].mean() < 0.1
    assert result.mask.array[truth.array].mean() > 0.8


def test_a_seed_adds_a_faint_part():
    image, truth, centre = ball(12, shape=(48, 48, 72))
    faint = np.roll(truth.array, 14, axis=2) & ~truth.array
    images = [Volume(image.array + 14 * faint, image.grid)]
    assert detect(images, DetectSettings(seeds=[centre])).mask.array[faint].mean() < 0.2
    result = detect(images, DetectSettings(seeds=[centre, centre - (19, 0, 0)]))
    assert dice(result, Volume(truth.array | faint, truth.grid)) > 0.88


def test_a_stray_seed_beside_the_lesion_does_not_flood():
    image, truth, centre = ball(8)
    result = detect([image], DetectSettings(seeds=[centre, centre + np.array([22, 0, 0])]))
    assert (result.mask.array > truth.array).sum() < 0.4 * truth.array.sum()


def test_a_seed_inside_the_outline_changes_nothing(phantom, detector):
    one, two = (
        detector.detect(DetectSettings(seeds=seeds)) for seeds in ([phantom.seed], [phantom.seed, NECROSIS])
    )
    assert np.array_equal(one.mask.array, two.mask.array)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.dictionaries(st.tuples(*[st.integers(-22, 22)] * 3), st.booleans(), max_size=5),
    st.sampled_from([None, 30]),
)
def test_seeds_end_inside_and_exclusions_outside(clicks, window):
    image, _, centre = ball(11)
    clicks = {(0, 0, 0): True} | clicks | {(0, 0, 0): True}
    seeds, exclusions = (
        [centre + offset for offset in clicks if clicks[offset] == kind] for kind in (True, False)
    )
    mask = detect([image], DetectSettings(seeds=seeds, exclusions=exclusions, window=window)).mask
    assert [bool(at(mask, centre + offset)) for offset in clicks] == list(clicks.values())


def test_the_window_cuts_the_outline_and_says_so():
    image, truth, centre = ball(14)
    result = detect([image], DetectSettings(seeds=[centre], window=22))
    reach = np.abs(image.grid.to_ras(np.moveaxis(np.indices(image.grid.shape), 0, -1)) - centre).max(axis=-1)
    assert reach[result.mask.array > 0].max() == 11
    assert dice(result, Volume(truth.array & (reach <= 11), truth.grid)) > 0.93
    assert "window's edge" in result.warnings[0]


def test_a_generous_window_changes_nothing(phantom, detector):
    free, wide = (detector.detect(DetectSettings(seeds=[phantom.seed], window=side)) for side in (None, 400))
    assert np.array_equal(free.mask.array, wide.mask.array)
    assert not wide.warnings


def test_axis_order_and_intensity_scale_do_not_matter(phantom, detector):
    def turned(image):
        grid = image.grid
        swapped = Grid.from_index_matrix(grid.shape[::-1], grid.index_to_ras[:, [2, 1, 0, 3]])
        flip = (slice(None, None, -1), slice(None), slice(None))
        return Volume(image.array.T * 37.0, swapped, role=image.role).crop(flip)

    click = DetectSettings(seeds=[phantom.seed], exclusions=[(32, 18, 40)], window=90)
    expected = detector.detect(click).mask
    result = detect([turned(image) for image in phantom.images], click).mask
    assert np.array_equal(resample_labels(result, expected.grid), expected.array)


def test_missing_voxels_and_a_constant_channel_do_no_harm():
    image, truth, centre = ball(10)
    image.array[:5] = np.nan
    result = detect([image, Volume(np.full(image.grid.shape, 7), image.grid)], DetectSettings(seeds=[centre]))
    assert dice(result, truth) > 0.95


def test_a_detector_survives_cancelling_and_agrees_with_a_fresh_run(phantom):
    def cancel(share, activity):
        if share > 0.3:
            raise Cancelled

    detector = LesionDetector(phantom.images)
    click = DetectSettings(seeds=[phantom.seed], exclusions=[(32, 18, 40)])
    with pytest.raises(Cancelled):
        detector.detect(click, cancel)
    detector.detect(DetectSettings(seeds=[phantom.seed]))
    assert np.array_equal(detector.detect(click).mask.array, detect(phantom.images, click).mask.array)


def test_the_published_method_gives_its_maps():
    image, truth, centre = ball(12)
    result = detect([image], DetectSettings(seeds=[centre], window=36, method="fcm-regions", classes=2))
    assert dice(result, truth) > 0.9
    assert np.unique(result.maps["classes"].array).tolist() == [1, 2]
    assert result.maps["regions"].grid.same_as(image.grid)


@pytest.mark.parametrize(
    ("clicks", "message"),
    [
        ({}, "Give a seed"),
        ({"seeds": [(900, 0, 0)]}, r"seed \(900, 0, 0\) lies outside"),
        ({"seeds": [(1e300, 0, 0)]}, "lies outside"),
        ({"seeds": [NECROSIS], "exclusions": [(0, 900, 0)]}, "exclusion .* lies outside"),
        ({"seeds": [NECROSIS], "exclusions": [NECROSIS]}, "same voxel"),
        ({"seeds": NECROSIS}, "list of points"),
        ({"seeds": [(0, np.nan, 0)]}, "finite"),
        ({"seeds": [NECROSIS], "window": -5}, "window must be"),
    ],
)
def test_bad_clicks_are_refused(detector, clicks, message):
    with pytest.raises(InputError, match=message):
        detector.detect(DetectSettings(**clicks))


def test_a_click_in_air_is_refused(phantom, detector):
    with pytest.raises(InputError, match="in air"):
        detector.detect(DetectSettings(seeds=[phantom.brain.grid.to_ras([3, 3, 3])]))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 9), (2, 2, 2), (1, 3, 4), (3, 40, 2)])
def test_tiny_images_give_an_answer(shape):
    image = Volume.from_array(np.random.default_rng(0).uniform(50, 100, shape))
    assert detect([image], DetectSettings(seeds=[(0, 0, 0)], target="core")).mask.array[0, 0, 0] == 1
