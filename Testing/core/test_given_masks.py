"""Labels, probability maps and images, given as masks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from multispectral import InputError, Volume, make_phantom
from multispectral.image.given_masks import as_mask
from multispectral.image.scan import Scan

RADII = np.linalg.norm(np.indices((44, 48, 52)) - 22.3, axis=0)


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(3.0)


def inside(array):
    return as_mask(Volume.from_array(array)).array


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.floats(6, 16), st.floats(0.4, 3), st.sampled_from([1, 100, 255, 1000]), st.booleans(), st.booleans()
)
def test_a_probability_is_cut_at_a_half_on_any_scale(radius, blur, scale, whole, cube):
    shape = ndimage.maximum_filter(RADII < 1, int(2 * radius)) if cube else radius > RADII
    probability = ndimage.gaussian_filter(shape.astype(float), blur) * scale
    if whole and scale > 1:
        probability = np.rint(probability).astype(np.uint16)
    assert np.array_equal(inside(probability), probability >= scale / 2)


def test_a_network_s_output_never_reaches_zero():
    probability = (
        0.02 + 0.9 / (1 + np.exp(RADII - 10)) + np.random.default_rng(0).normal(0, 0.01, RADII.shape)
    )
    assert np.array_equal(inside(probability), probability >= 0.5)


@pytest.mark.parametrize("values", [(1,), (255,), (0.3,), (-1,), (1, 2, 4), (1.001, 1.9986), (50, 100, 255)])
def test_every_label_is_inside(values):
    labels = np.select([8 + 5 * n > RADII for n in range(len(values))], values)
    assert np.array_equal(inside(labels), labels != 0)


def test_an_atlas_of_many_labels_is_no_image():
    labels = np.kron(np.random.default_rng(0).integers(0, 256, (8, 8, 8)), np.ones((5, 5, 5), int))
    labels = np.pad(labels, 3)
    assert np.array_equal(inside(labels), labels != 0)


@pytest.mark.parametrize("padding", [np.nan, -1, -1024])
def test_padding_is_outside(padding):
    assert np.array_equal(inside(np.where(RADII > 20, padding, RADII < 9)), RADII < 9)


def test_grey_images_are_refused_in_any_units(phantom):
    for image in (*phantom.images, phantom.ct):
        for array in (image.array, (image.array - image.array.min()) * phantom.brain.array):
            scaled = (array - array.min()) / np.ptp(array)
            for stored in (array, scaled, (255 * scaled).astype(np.uint8), array - array.mean()):
                with pytest.raises(InputError, match="grey image"):
                    inside(stored)


def test_a_map_that_is_nowhere_likely_is_refused():
    with pytest.raises(InputError, match="no probability reaches a half"):
        inside(0.4 * np.exp(-RADII))


def test_a_job_s_mask_may_be_a_probability_map(phantom):
    probability = ndimage.gaussian_filter(phantom.brain.array.astype(float), 1.5)
    scan = Scan.from_images(phantom.images, Volume(probability, phantom.brain.grid))
    assert np.count_nonzero(scan.mask) == np.count_nonzero(probability >= 0.5)
