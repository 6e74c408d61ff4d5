"""The fourth paper's method, step by step and whole, on shapes of known geometry."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from multispectral.image.neighbours import Lattice
from multispectral.lesion.fcm_regions import fcm_regions
from multispectral.lesion.fcm_regions.hierarchy import split_regions
from multispectral.lesion.fcm_regions.superposition import superpose
from multispectral.lesion.fcm_regions.toboggan import toboggan
from multispectral.phantom import Tissue, make_phantom

ONE_MM = np.ones(3)


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def ball(shape, centre, radius, spacing=ONE_MM):
    return np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing, axis=-1) < radius


def regions_of(image, noise, gradient=None):
    lattice = Lattice(np.ones(image.shape, bool), ONE_MM)
    values = image.reshape(1, -1).astype(np.float32)
    gradient = lattice.gradient(values) if gradient is None else gradient.ravel()
    return lattice.unmask(split_regions(lattice, values, gradient, noise))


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


@pytest.mark.parametrize(("step", "count"), [(0.1, 1), (0.4, 2)])
def test_a_split_must_remove_a_hundredth_of_the_variance(step, count):
    image = np.indices((1, 40, 41)).sum(axis=0) % 2 * 2.0  # variance 1, of which a step removes step**2 / 4
    image[..., 21:] += step
    gradient = np.zeros(image.shape)
    gradient[..., 20] = 1
    assert regions_of(image, 0, gradient).max() == count


@pytest.mark.parametrize(("uniform", "count"), [(True, 2), (False, 3)])
def test_a_region_with_a_uniform_gradient_histogram_is_a_leaf(uniform, count):
    image = np.repeat([0.0, 10, 11], 40) * np.ones((1, 60, 1))
    gradient = np.zeros(image.shape)
    if uniform:
        gradient[:] = np.abs(np.linspace(-0.99, 0.99, 60))[:, None]
    gradient[..., 36:44], gradient[..., 78:82] = 1, 0.9
    assert regions_of(image, 0, gradient).max() == count


def test_superposition_takes_whole_regions_that_lie_mostly_in_class_and_window():
    regions = np.array([[[1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4]]])
    classes = np.array([[[1, 2, 2, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2]]])
    lesion = superpose(classes, regions, np.arange(13).reshape(1, 1, -1) < 10, np.array([[0, 0, 6]]))
    assert np.flatnonzero(lesion).tolist() == [2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("shape", "spacing"), [((1, 70, 60), (1, 1, 1)), ((40, 44, 48), (1, 1, 1)), ((14, 50, 60), (3, 1, 0.8))]
)
@pytest.mark.parametrize("options", [{}, {"norm": "diagonal", "adaptive": True}])
def test_a_noisy_lesion_of_one_intensity_is_found_and_its_twin_is_not(shape, spacing, options):
    spacing, centre = np.array(spacing, float), np.array(shape) // 2
    lesion = ball(shape, centre, 10, spacing)
    image = 1.0 + ball(shape, centre, 17, spacing) + lesion + 2 * ball(shape, (0, 0, 0), 10, spacing)
    noise = 0.15 * np.random.default_rng(0).normal(size=(2, *shape))
    channels = [ndimage.gaussian_filter(image, 0.6 / spacing) + noise[0], noise[1] - image]
    result = fcm_regions(channels, np.ones(shape, bool), spacing, [centre], **options)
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
