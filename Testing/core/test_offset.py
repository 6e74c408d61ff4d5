"""Images to whose values a program has added a constant."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multispectral import DetectSettings, detect, find_anatomy, make_phantom
from multispectral.image.offset import added_offset


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(2.0)


def lifted(image, by):
    return replace(image, array=image.array.astype(np.float32) + by)


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


@pytest.mark.parametrize("cut", [np.s_[:], np.s_[45:46]], ids=["volume", "slice"])
def test_the_constant_is_found_and_noise_is_not_taken_for_one(phantom, cut):
    for image in phantom.images:
        array = image.array[cut].astype(float)
        assert added_offset(array) == 0
        assert added_offset(array + 32768) == pytest.approx(32768, abs=0.03 * array.max())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(3, 18), st.floats(20, 1000), st.floats(0, 20))
def test_the_ground_of_a_drawing_is_no_air(radius, inside, noise):
    ball = np.linalg.norm(np.indices((40, 40, 40)) - 20, axis=0) < radius
    assert (
        added_offset(np.where(ball, inside, 100) + np.random.default_rng(0).normal(0, noise, ball.shape)) == 0
    )


def test_outline_and_brain_stay_the_same(phantom):
    images, click = [lifted(image, 5000) for image in phantom.images], DetectSettings(seeds=[phantom.seed])
    assert dice(detect(images, click).mask.array, detect(phantom.images, click).mask.array) > 0.98
    assert dice(find_anatomy(images[:1]).brain.array, find_anatomy(phantom.images[:1]).brain.array) > 0.99
