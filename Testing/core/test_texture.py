"""Texture maps against surfaces of known roughness and a direct triangle-by-triangle computation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multispectral import InputError
from multispectral.features.texture import fractal_dimension, hurst_exponent

ONE_MM = np.ones(3)
both_maps = pytest.mark.parametrize("texture", [fractal_dimension, hurst_exponent])


def brownian(hurst, shape, spacing=ONE_MM, count=1):
    """Exact fractional Brownian fields, from the Cholesky factor of their covariance."""
    points = (np.indices(shape).reshape(3, -1).T + 1) * spacing
    from_origin = np.linalg.norm(points, axis=1) ** (2 * hurst)
    apart = np.linalg.norm(points[:, None] - points, axis=-1) ** (2 * hurst)
    factor = np.linalg.cholesky((from_origin[:, None] + from_origin - apart) / 2)
    return (factor @ np.random.default_rng(0).normal(size=(len(points), count))).T.reshape(count, *shape)


def whole(texture, image, spacing=ONE_MM):
    return texture(image, np.ones(image.shape, bool), spacing)


@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 0.7, 1.0)])
def test_maps_recover_the_roughness_of_brownian_surfaces(hurst, spacing):
    spacing = np.array(spacing, float)
    surfaces = brownian(hurst, (1, 32, 32), spacing, count=30)
    middle = (0, slice(11, -11), slice(11, -11))
    dimension = np.mean([whole(fractal_dimension, surface, spacing)[middle] for surface in surfaces])
    exponent = np.mean([whole(hurst_exponent, surface, spacing)[middle] for surface in surfaces])
    assert dimension == pytest.approx(3 - hurst, abs=0.06)
    assert exponent == pytest.approx(hurst, abs=0.09)


def test_white_noise_and_a_flat_image_are_the_two_extremes():
    noise = np.random.default_rng(0).normal(size=(40, 40, 40))
    assert whole(fractal_dimension, noise).mean() == pytest.approx(3, abs=0.02)
    assert whole(hurst_exponent, noise).mean() == pytest.approx(0, abs=0.08)
    assert np.allclose(whole(fractal_dimension, np.full((9, 9, 9), 7)), 2, atol=1e-4)
    assert whole(hurst_exponent, np.full((9, 9, 9), 7)).min() > 0.9


def test_prism_areas_match_cross_products():
    image = np.random.default_rng(1).normal(size=(1, 21, 21))
    lower, upper = np.percentile(image, [25, 75])
    heights = 1000 * image[0] / ((upper - lower) / 1.349)
    bell = np.convolve(np.convolve([1, 2, 1], [1, 0, 2, 0, 1]), [1, 0, 2, 0, 1])
    areas = []
    for side in (1, 2, 4):
        total = 0
        for row, column in np.ndindex(11, 11):
            steps = np.array([(0, 0), (0, side), (side, side), (side, 0)]) + 5 - side // 2
            corners = np.array([(y, x, heights[y, x]) for y, x in steps + np.array([row, column])])
            spokes = corners - corners.mean(axis=0)
            top = np.linalg.norm(np.cross(spokes, np.roll(spokes, 1, axis=0)), axis=1).sum() / 2
            total += bell[row] * bell[column] * top / side**2
        areas.append(total)
    expected = 2 - np.polyfit(np.log([1, 2, 4]), np.log(areas), 1)[0]
    assert whole(fractal_dimension, image)[0, 10, 10] == pytest.approx(expected, abs=1e-4)


@both_maps
@settings(max_examples=10, derandomize=True, deadline=None)
@given(scale=st.floats(1e-6, 1e6), shift=st.floats(-10, 10), outside=st.sampled_from([0, 1e9, np.nan]))
def test_intensity_scale_and_voxels_outside_the_mask_do_not_matter(texture, scale, shift, outside):
    random = np.random.default_rng(2)
    image, mask = random.normal(size=(10, 14, 17)), random.random((10, 14, 17)) < 0.9
    result = texture(np.where(mask, (image + shift) * scale, outside), mask, ONE_MM)
    assert np.allclose(result, texture(image, mask, ONE_MM), atol=1e-3)
    assert not result[~mask].any()


@both_maps
def test_tiles_leave_no_seams(texture, monkeypatch):
    image = np.random.default_rng(3).normal(size=(30, 33, 36))
    expected = whole(texture, image)
    monkeypatch.setattr("multispectral.features.texture._TILE_SIDE", 16)
    assert np.allclose(whole(texture, image), expected, atol=1e-5)


@both_maps
def test_thick_slices_are_measured_one_by_one(texture):
    image = np.random.default_rng(4).normal(size=(20, 6, 24))
    result = whole(texture, image, np.array([1.0, 5, 1]))
    assert np.allclose(result[:, 2:3], whole(texture, image[:, 2:3]), atol=1e-3)


@both_maps
def test_a_line_of_voxels_is_refused(texture):
    with pytest.raises(InputError, match="5 x 5"):
        whole(texture, np.zeros((1, 2, 50)))
