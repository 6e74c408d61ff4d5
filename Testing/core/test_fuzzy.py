"""Fuzzy c-means against Bezdek's equations, written out directly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from multispectral import Cancelled, InputError
from multispectral.classifiers import FuzzyCMeans

CENTRES = np.array([[0.0, 40], [6, -30], [12, 10]])
METRICS = {"euclidean": "euclidean", "diagonal": "seuclidean", "mahalanobis": "mahalanobis"}


def blobs(count=300, seed=0):
    random = np.random.default_rng(seed)
    return np.repeat(CENTRES, count, axis=0) + random.normal(size=(3 * count, 2)) * [1, 6]


def distances(voxels, centres, norm):
    spread = {"diagonal": {"V": voxels.var(axis=0)}, "mahalanobis": {"VI": np.linalg.inv(np.cov(voxels.T))}}
    return cdist(voxels, centres, METRICS[norm], **spread.get(norm, {}))


@pytest.mark.parametrize("norm", METRICS)
@pytest.mark.parametrize("m", [1.3, 2, 3.5])
def test_the_fit_is_a_fixed_point_of_bezdeks_equations(norm, m):
    voxels = blobs()
    model = FuzzyCMeans(3, m=m, norm=norm).fit(voxels)
    apart = distances(voxels, model.cluster_centers_, norm)
    memberships = 1 / ((apart[:, :, None] / apart[:, None]) ** (2 / (m - 1))).sum(axis=2)
    pull = memberships.T**m
    assert np.allclose(model.predict_proba(voxels), memberships, atol=1e-4)
    assert np.allclose(model.cluster_centers_, pull @ voxels / pull.sum(axis=1, keepdims=True), atol=0.02)
    assert np.array_equal(model.predict(voxels), apart.argmin(axis=1))
    assert np.allclose(model.cluster_centers_, CENTRES, atol=1.5)


def test_the_adaptive_exponent_falls_in_the_papers_steps_to_the_same_centres():
    voxels = blobs()
    model = FuzzyCMeans(3, adaptive=True, n_init=1).fit(voxels)
    assert (model.exponents_[0], model.exponents_[-1]) == (6.5, 2)
    exponents, rates = model.exponents_, model.classification_rates_
    for t in np.flatnonzero(exponents > 2):
        assert exponents[t + 1] == max(exponents[t] - (0.5 if rates[t] > (2 + t) / 10 else 0.25), 2)
    assert np.allclose(model.cluster_centers_, FuzzyCMeans(3).fit(voxels).cluster_centers_, atol=0.05)


def test_the_first_step_starts_from_the_papers_centres_and_counts_the_decided_voxels():
    voxels = blobs()[:, :1]
    start = voxels.min() + np.arange(1, 4)[:, None] * np.ptp(voxels) / 3
    closeness = 1 / np.maximum(cdist(voxels, start), 1e-9) ** 2
    decided = np.mean(closeness.max(axis=1) / closeness.sum(axis=1) > 0.8)
    model = FuzzyCMeans(3, n_init=1).fit(voxels)
    assert model.classification_rates_[0] == pytest.approx(decided, abs=2e-3)
    final = np.mean(model.predict_proba(voxels).max(axis=1) > 0.8)
    assert model.tables()[0].rows == [(model.n_iter_, 2, pytest.approx(final, abs=2e-3))]


def test_centres_part_again_after_a_high_exponent_has_drawn_them_together():
    random = np.random.default_rng(0)
    voxels = 3 * np.eye(8)[random.integers(4, size=4000)] + 0.4 * random.normal(size=(4000, 8))
    assert np.bincount(FuzzyCMeans(4, adaptive=True, n_init=1).fit(voxels).predict(voxels)).min() > 900


def test_the_even_start_needs_no_random_numbers():
    fits = [FuzzyCMeans(3, n_init=1, random_state=seed).fit(blobs()).cluster_centers_ for seed in (0, 1)]
    assert np.array_equal(*fits)


def test_a_sample_stands_in_for_many_voxels():
    voxels = blobs(60_000)
    assert np.allclose(FuzzyCMeans(3, norm="diagonal").fit(voxels).cluster_centers_, CENTRES, atol=0.5)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(scale=st.floats(1e-8, 1e8), shift=st.floats(-1e4, 1e4), norm=st.sampled_from(list(METRICS)))
def test_units_and_constant_or_repeated_features_change_nothing(scale, shift, norm):
    voxels = blobs(50)
    expected = FuzzyCMeans(3, norm=norm).fit(voxels).predict_proba(voxels)
    changed = (np.column_stack([voxels, voxels, np.ones(150)]) + shift) * scale
    assert np.allclose(FuzzyCMeans(3, norm=norm).fit(changed).predict_proba(changed), expected, atol=5e-3)


def test_voxels_on_a_centre_belong_to_it_alone():
    voxels = np.repeat([[0], [1], [200]], [50, 5, 9], axis=0).astype(np.uint8)
    assert np.allclose(FuzzyCMeans(3).fit(voxels).predict_proba([[0], [1], [200]]), np.eye(3), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"), [({"m": 1}, "above 1"), ({"norm": "city"}, "norm"), ({"n_clusters": 4}, "distinct")]
)
def test_refusals_name_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        FuzzyCMeans(**{"n_clusters": 2, **options}).fit(CENTRES)


def test_a_fit_can_be_cancelled():
    def cancel(share, activity):
        raise Cancelled

    with pytest.raises(Cancelled):
        FuzzyCMeans(3).fit(blobs(), progress=cancel)
