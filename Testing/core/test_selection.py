"""KLD feature selection, and the job that reports it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from multispectral import Grid, InputError, Segmentation, Volume, texture_maps
from multispectral.features.selection import Divergences
from textured import textured_lesion


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(-3, 3), st.floats(0.5, 2), st.floats(0.5, 2), st.floats(1e-6, 1e6))
def test_the_score_is_the_symmetric_divergence_in_any_unit(gap, first, second, unit):
    x = np.linspace(-30, 30, 4001)
    log_p, log_q = stats.norm.logpdf(x, 0, first), stats.norm.logpdf(x, gap, second)
    expected = integrate.trapezoid((np.exp(log_p) - np.exp(log_q)) * (log_p - log_q), x)
    found = Divergences.between(unit * np.array([[0], [gap]]), (unit * np.array([[first], [second]])) ** 2)
    assert found.scores.item() == pytest.approx(expected, abs=1e-6)


def test_each_pair_gets_its_own_feature_and_a_constant_one_scores_nothing():
    means = np.array([[7.0, 0, 0], [7, 5, 3], [7, 5, 4]])
    divergences = Divergences.between(means, np.array([[0.0, 1, 1]] * 3))
    best, ranking = divergences.tables(["other", "tumour", "cyst"], ["flat", "a", "b"])
    assert best.rows == [("other", "tumour", "a", 25), ("other", "cyst", "a", 25), ("tumour", "cyst", "b", 1)]
    assert ranking.rows[:3] == [
        ("other", "tumour", *entry) for entry in ((1, "a", 25), (2, "b", 9), (3, "flat", 0))
    ]


def test_texture_wins_where_the_lesion_differs_in_nothing_else():
    image, _, strokes = textured_lesion()
    result = texture_maps([image], training=strokes)
    ranking = result.tables["KLD ranking"]
    assert [volume.name for volume in result.maps] == ["fractal:t2", "hurst:t2"]
    assert ranking.column("Feature")[-1] == "t2"
    assert ranking.column("KLD")[1] > 20 * ranking.column("KLD")[2]


@pytest.mark.parametrize("order", [(2, 0, 1), (1, 0, 2)])
def test_maps_do_not_depend_on_the_axis_order(order):
    image, _, _ = textured_lesion()
    turned = Grid.from_index_matrix(np.take(image.grid.shape, order), image.grid.index_to_ras[:, [*order, 3]])
    flip = (slice(None), slice(None, None, -1), slice(None))
    other = Volume(image.array.transpose(order), turned).crop(flip)
    for expected, found in zip(texture_maps([image]).maps, texture_maps([other]).maps, strict=True):
        assert np.array_equal(expected.array.transpose(order)[flip], found.array)


def test_one_painted_class_is_refused():
    image, lesion, _ = textured_lesion()
    with pytest.raises(InputError, match="at least two classes"):
        texture_maps([image], training=Segmentation.from_labels(Volume(lesion, image.grid)))
