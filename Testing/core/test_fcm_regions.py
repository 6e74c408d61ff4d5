"""The fourth paper's method, step by step and whole, on shapes of known geometry."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from multispectral import DetectSettings, Volume, detect
from multispectral.image.neighbours import Lattice
from multispectral.lesion.fcm_regions import fcm_regions
from multispectral.lesion.fcm_regions.hierarchy import Hierarchy, split_regions
from multispectral.lesion.fcm_regions.superposition import superpose
from multispectral.lesion.fcm_regions.toboggan import toboggan
from multispectral.phantom import Tissue, make_phantom

ONE_MM = np.ones(3)


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def ball(shape, centre, radius, spacing=ONE_MM):
    return np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing, axis=-1) < radius


def regions_of(image, noise, gradient=None, gain=0.01, entropy=0.98):
    lattice = Lattice(np.ones(image.shape, bool), ONE_MM)
    values = image.reshape(1, -1).astype(np.float32)
    gradient = lattice.gradient(values) if gradient is None else gradient.ravel()
    leaves = split_regions(lattice, values, gradient, noise, gain, entropy).leaves
    return lattice.unmask(np.unique(leaves, return_inverse=True)[1] + 1)


def test_the_gradient_is_per_millimetre_over_all_channels():
    lattice = Lattice(np.ones((5, 6, 7), bool), np.array([4, 2, 0.5]))
    k, j, i = np.indices((5, 6, 7), np.float32).reshape(3, -1)
    gradient = lattice.unmask(lattice.gradient(np.array([4 * k + 4 * j, i])))
    assert np.allclose(gradient[1:-1, 1:-1, 1:-1], 3)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), slices=st.sampled_from([1, 4]))
def test_the_toboggan_ends_where_sliding_voxel_by_voxel_does(seed, slices):
    random = np.random.default_rng(seed)
    mask = random.random((slices, 6, 7)) < 0.8
    places, gradient = np.argwhere(mask), random.random(mask.sum())
    for voxel, end in enumerate(toboggan(Lattice(mask, ONE_MM), gradient)):
        for _ in places:
            near = np.flatnonzero(np.abs(places - places[voxel]).sum(axis=1) <= 1)
            lowest = near[gradient[near].argmin()]
            if lowest == voxel:
                break
            voxel = lowest
        assert voxel == end


def test_the_hierarchy_finds_a_faint_part_within_a_strong_one():
    shape = (1, 80, 90)
    truth = ball(shape, (0, 40, 45), 30).astype(int) + ball(shape, (0, 35, 50), 12)
    image = np.array([0, 10, 11])[truth] + 0.03 * np.random.default_rng(0).normal(size=shape)
    regions = regions_of(image, noise=0.03)
    assert len(set(zip(truth.ravel(), regions.ravel(), strict=True))) == regions.max() == 3


def test_noise_alone_is_one_region():
    assert regions_of(np.random.default_rng(0).normal(size=(20, 24, 28)), noise=1).max() == 1


@pytest.mark.parametrize(("step", "gain", "count"), [(0.1, 0.01, 1), (0.4, 0.01, 2), (0.4, 0.05, 1)])
def test_a_split_must_remove_the_share_f_of_the_variance(step, gain, count):
    image = np.indices((1, 40, 41)).sum(axis=0) % 2 * 2.0  # variance 1, of which a step removes step**2 / 4
    image[..., 21:] += step
    gradient = np.zeros(image.shape)
    gradient[..., 20] = 1
    assert regions_of(image, 0, gradient, gain).max() == count


@pytest.mark.parametrize(("uniform", "limit", "count"), [(True, 0.98, 2), (False, 0.98, 3), (True, 1, 3)])
def test_a_region_with_a_uniform_gradient_histogram_is_a_leaf(uniform, limit, count):
    image = np.repeat([0.0, 10, 11], 40) * np.ones((1, 60, 1))
    gradient = np.zeros(image.shape)
    if uniform:
        gradient[:] = np.abs(np.linspace(-0.99, 0.99, 60))[:, None]
    gradient[..., 36:44], gradient[..., 78:82] = 1, 0.9
    assert regions_of(image, 0, gradient, entropy=limit).max() == count


@settings(max_examples=25, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000))
def test_the_tree_sums_and_hands_down_as_walking_to_the_root_does(seed):
    random = np.random.default_rng(seed)
    parents = np.array([0, *(random.integers(region) for region in range(1, 20))])
    holds = np.eye(20, dtype=int)
    for region in range(1, 20):
        holds[:, region] |= holds[:, parents[region]] * (parents[region] > 0)
    tree, counts, chosen = (
        Hierarchy(np.empty(0), parents),
        random.integers(9, size=20),
        random.random(20) < 0.2,
    )
    assert np.array_equal(tree.summed(counts), holds @ counts)
    assert np.array_equal(tree.inherited(chosen), chosen @ holds > 0)


def superposed(leaves, parents, classes, seed, window=99):
    tree = Hierarchy(np.array([[leaves]]), np.array(parents))
    inside = np.arange(len(leaves)).reshape(1, 1, -1) < window
    lesion, unparted = superpose(np.array([[classes]]), tree, inside, np.array([[0, 0, seed]]))
    return np.flatnonzero(lesion).tolist(), len(unparted)


def test_superposition_takes_whole_regions_of_the_class_that_lie_in_the_window():
    leaves = [1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4]
    classes = [1, 1, 2, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2]
    assert superposed(leaves, [0] * 5, classes, 6, window=11) == ([2, 3, 4, 5, 6, 7], 0)
    assert superposed(leaves, [0] * 5, classes, 3, window=11) == ([2, 3, 4, 5, 6, 7], 0)  # on a speck


def test_a_region_higher_in_the_tree_brings_its_parts_of_another_class():
    leaves = [1, 1, 1, 1, 3, 3, 4, 4, 5, 5, 1, 1]
    classes = [1, 1, 1, 1, 2, 2, 3, 3, 2, 2, 1, 1]
    assert superposed(leaves, [0, 0, 0, 2, 2, 2], classes, 4) == ([4, 5, 6, 7, 8, 9], 0)


def test_a_seed_that_no_region_sets_apart_gets_its_class_and_is_reported():
    classes = [1] * 50 + [2] * 4 + [1] * 40
    assert superposed([1] * 94, [0, 0], classes, 50) == ([50, 51, 52, 53], 1)


@pytest.fixture(scope="module")
def mottled():
    """A lesion of two classes, with a dark speck in it. A bright speck lies far from it."""
    shape, random = (1, 120, 120), np.random.default_rng(0)
    lesion = ball(shape, (0, 60, 60), 22)
    image = 100 + 30.0 * (np.arange(120) > 95) + 120 * (lesion | ball(shape, (0, 15, 15), 2.5))
    image += 35 * (lesion & (np.arange(120) > 68))
    image[0, 60:62, 57:59] -= 70
    return Volume.from_array(ndimage.gaussian_filter(image, 0.5) + random.normal(0, 4, shape)), lesion


def outline(image, index, **options):
    seeds = [image.grid.to_ras(index)]
    return detect([image], DetectSettings(seeds=seeds, method="fcm-regions", **{"window": 80} | options))


@pytest.mark.parametrize("options", [{}, {"features": ["mean:3"]}, {"fuzziness": 3.5, "adaptive": True}])
def test_a_seed_on_a_speck_gives_the_lesion_around_it(mottled, options):
    image, lesion = mottled
    found = outline(image, (0, 60, 57), **options)
    assert dice(found.mask.array > 0, lesion) > 0.9
    assert found.warnings == []
    assert found.tables[-1].column("m") == [options.get("fuzziness", 2)]


def test_a_speck_and_an_outline_without_regions_come_with_a_warning(mottled):
    image, _ = mottled
    speck = outline(image, (0, 15, 15))
    assert speck.mask.array.sum() < 50
    assert any("mm across" in warning for warning in speck.warnings)
    assert "its fuzzy class alone" in outline(image, (0, 60, 45), split_gain=1).warnings[0]


def test_location_divides_the_classes_by_place(mottled):
    image, _ = mottled
    plain, placed = (
        outline(image, (0, 60, 45), features=f).maps["classes"].array for f in ([], ["location"])
    )
    corners = np.s_[0, 22:32, 8:18], np.s_[0, 88:98, 70:80]  # both are plain background
    assert set(plain[corners[0]].flat) & set(plain[corners[1]].flat)
    assert not set(placed[corners[0]].flat) & set(placed[corners[1]].flat)


@pytest.mark.parametrize(
    ("shape", "spacing"), [((1, 70, 60), (1, 1, 1)), ((40, 44, 48), (1, 1, 1)), ((14, 50, 60), (3, 1, 0.8))]
)
@pytest.mark.parametrize("options", [{}, {"norm": "diagonal", "adaptive": True, "fuzziness": 1.8}])
def test_a_noisy_lesion_of_one_intensity_is_found_and_its_twin_is_not(shape, spacing, options):
    spacing, centre = np.array(spacing, float), np.array(shape) // 2
    lesion = ball(shape, centre, 10, spacing)
    image = 1.0 + ball(shape, centre, 17, spacing) + lesion + 2 * ball(shape, (0, 0, 0), 10, spacing)
    noise = 0.15 * np.random.default_rng(0).normal(size=(2, *shape))
    channels = [ndimage.gaussian_filter(image, 0.6 / spacing) + noise[0], noise[1] - image]
    result = fcm_regions(
        channels, np.ones(shape, bool), spacing, [centre], settings=DetectSettings(**options)
    )
    assert dice(result.lesion, lesion) > 0.95
    assert np.unique(result.classes).tolist() == [1, 2, 3, 4]
    assert np.unique(result.regions).tolist() == list(range(1, result.regions.max() + 1))


def test_a_drawing_with_two_values_and_an_exclusion_in_the_seeds_region():
    image = np.zeros((1, 30, 50), np.uint8)
    image[0, 10:20, 5:45] = 200
    arguments = ([image], np.ones(image.shape, bool), ONE_MM, [(0, 15, 10)])
    assert dice(fcm_regions(*arguments).lesion, image > 0) > 0.98
    lesion = fcm_regions(*arguments, [(0, 15, 40)]).lesion
    assert lesion[0, 15, 5:25].all()
    assert not lesion[..., 26:].any()


def test_the_phantoms_cyst_is_found_within_a_window():
    phantom = make_phantom(2, skull=False)
    cyst, grid = phantom.mask(Tissue.CYST).array, phantom.truth.grid
    seed = np.argwhere(cyst).mean(axis=0).astype(int)
    window = np.abs(np.moveaxis(np.indices(grid.shape), 0, -1) - seed).max(axis=-1) <= 10
    channels = [image.array for image in phantom.images]
    result = fcm_regions(channels, phantom.brain.array, grid.spacing, [seed], window=window)
    assert dice(result.lesion, cyst) > 0.9
    assert np.array_equal(result.regions > 0, phantom.brain.array)
