import numpy as np
import pytest
from scipy import ndimage

from multispectral import Grid, InputError, Volume
from multispectral.features.derived import feature_names, with_features
from multispectral.image.scan import Scan
from multispectral.image.smoothing import local_deviation, local_mean

NAMES, ROLES = ["3: T1-post", "flair"], ["t1c", "flair"]


def test_names_are_written_in_full():
    requests = [
        "T1Gd - FLAIR",
        "flair-3: T1-post",
        "mean",
        "deviation:t1c:2.5 mm",
        "MEAN:flair:5",
        "hurst:flair",
    ]
    names = feature_names(requests, NAMES, ROLES)
    assert names == (
        "3: T1-post-flair",
        "flair-3: T1-post",
        "mean:3: T1-post:5",
        "mean:flair:5",
        "deviation:3: T1-post:2.5",
        "hurst:flair",
    )
    assert feature_names(names, NAMES, ROLES) == names


@pytest.mark.parametrize(
    ("text", "cause"), [("t1c-t2", "not a feature"), ("mean:0", "size"), ("mean:t2:3", "t2 is not one")]
)
def test_wrong_names_are_explained(text, cause):
    with pytest.raises(InputError, match=cause):
        feature_names([text], NAMES, ROLES)


def test_local_statistics_match_a_direct_window_and_ignore_the_outside():
    random = np.random.default_rng(0)
    image, mask = random.normal(size=(5, 8, 9)), random.random((5, 8, 9)) > 0.2
    mask[::2, ::2] = True
    image[~mask] = np.nan
    for ours, direct in ((local_mean, np.nanmean), (local_deviation, np.nanstd)):
        expected = ndimage.generic_filter(image, direct, (1, 3, 5), mode="constant", cval=np.nan)
        np.testing.assert_allclose(
            ours(image, mask, np.array([15, 5, 3]), 15)[mask], expected[mask], atol=1e-4
        )


@pytest.mark.parametrize("spacing", [0.4, 0.7, 1.0])
def test_a_size_means_the_same_on_every_grid(spacing):
    ramp = (np.arange(61) - 30.0)[None, None] * spacing
    deviation = local_deviation(ramp, np.ones(ramp.shape, bool), np.full(3, spacing), 12)[0, 0, 30]
    assert deviation == pytest.approx(12 / np.sqrt(12), rel=0.01)


def test_features_do_not_depend_on_the_intensity_scale():
    first, second = np.random.default_rng(0).normal(100, 10, (2, 6, 12, 12))
    columns = []
    for channels in ((first, second), (7 * first + 50, second / 3)):
        scan = Scan.from_images(
            [Volume.from_array(a, name=name) for a, name in zip(channels, "ab", strict=True)]
        )
        columns.append(with_features(scan, scan.voxels(), ["a-b", "mean:3", "deviation:a"])[:, 2:])
    np.testing.assert_allclose(*columns, atol=1e-4)


def test_variance_and_location_on_a_turned_grid():
    values = np.random.default_rng(0).normal(size=(5, 6, 7))
    grid = Grid(values.shape, np.array([[0, -2.0, 0, 30], [0, 0, 2, -8], [2, 0, 0, 5], [0, 0, 0, 1]]))
    scan = Scan.from_images([Volume(values, grid, "t2")], Volume(np.ones(values.shape, bool), grid))
    requests = ["variance:6", "deviation:6", "Location"]
    assert feature_names(requests, scan.names, scan.roles)[2:] == ("location:r", "location:a", "location:s")
    columns = with_features(scan, scan.voxels(), requests)
    assert np.allclose(columns[:, 1], columns[:, 2] ** 2)
    places = scan.grid.to_ras(np.argwhere(scan.mask))
    assert np.allclose(40 * columns[:, 3:], places - places.mean(axis=0), atol=1e-3)
