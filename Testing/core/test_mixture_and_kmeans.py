import os

import numpy as np
import pytest
import sklearn.cluster
import sklearn.mixture
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from multispectral import InputError
from multispectral.classifiers import GaussianMixture, KMeans
from multispectral.classifiers.partial_volume import PartialVolumeMixture
from multispectral.classifiers.rival_mixtures import Mixtures, SampleEM
from multispectral.classifiers.weighted_sample import WeightedSample

CLUSTERERS = [GaussianMixture, KMeans, PartialVolumeMixture]


def blobs(count, seed=0, shares=(0.5, 0.3, 0.2), features=3):
    random = np.random.default_rng(seed)
    labels = random.choice(len(shares), count, p=shares)
    means = random.normal(0, 2, (len(shares), features))
    means[:, 0] = 4 * np.arange(len(shares))
    shapes = np.eye(features) + 0.3 * random.normal(size=(len(shares), features, features))
    return means[labels] + (shapes[labels] @ random.normal(size=(count, features, 1)))[..., 0], labels


@pytest.mark.parametrize(("ours", "theirs"), [("full", "full"), ("shared", "tied")])
def test_the_mixture_finds_scikit_learns_maximum(ours, theirs):
    X, _ = blobs(4000)
    mixture = GaussianMixture(3, covariance_type=ours).fit(X)
    reference = sklearn.mixture.GaussianMixture(3, covariance_type=theirs, tol=1e-8, random_state=0).fit(X)
    order = np.argsort(reference.means_[:, 0])
    assert np.allclose(mixture.weights_, reference.weights_[order], atol=2e-3)
    assert np.allclose(mixture.means_, reference.means_[order], atol=0.02)
    covariances = np.broadcast_to(reference.covariances_, (3, 3, 3))[order]
    assert np.allclose(mixture.covariances_, covariances, atol=0.03)
    assert mixture.score(X) == pytest.approx(reference.score(X), abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 5), st.sampled_from([0, 0.5, 0.9]), st.sampled_from([0, 3e4]))
def test_likelihood_never_falls_and_posteriors_follow_bayes(seed, features, momentum, offset):
    X = (blobs(800, seed, features=features)[0] * 20 + offset).astype(np.float32)
    mixture = GaussianMixture(4, momentum=momentum).fit(X)
    assert (np.diff(mixture.log_likelihoods_) > -1e-4).all()
    parts = zip(mixture.weights_, mixture.means_, mixture.covariances_, strict=True)
    joint = np.stack([w * multivariate_normal(mean, spread).pdf(X) for w, mean, spread in parts], axis=1)
    assert np.allclose(mixture.predict_proba(X), joint / joint.sum(axis=1, keepdims=True), atol=2e-3)


def test_momentum_saves_iterations_on_overlapping_classes():
    random = np.random.default_rng(0)
    X = np.concatenate([random.normal(0, 1, 20000), random.normal(2, 1.5, 8000)])[:, None]
    sample = WeightedSample.of(X, len(X), 0)
    start = Mixtures(np.array([[0.5, 0.5]]), np.array([[[-1.0], [1.0]]]), np.ones((1, 2, 1, 1)))
    plain, pushed = (
        np.array(SampleEM(sample, False, share).run(start, 2000, 1e-6).history) for share in (0, 0.8)
    )
    assert pushed[-1] >= plain[-1] and np.argmax(pushed >= plain[-1]) < len(plain) / 2


def test_kmeans_matches_scikit_learns_inertia_and_gives_the_nearest_centre():
    X, _ = blobs(200_000, shares=(0.3, 0.25, 0.2, 0.15, 0.1))
    kmeans = KMeans(5).fit(X)
    distances = np.square(X[:, None] - kmeans.cluster_centers_).sum(axis=-1)
    assert (kmeans.predict(X) == distances.argmin(axis=1)).mean() > 0.99999
    assert (
        distances.min(axis=1).sum()
        < 1.002 * sklearn.cluster.KMeans(5, n_init=2, random_state=0).fit(X).inertia_
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("clusterer", "distance"), [(GaussianMixture, 8), (KMeans, 25)])
def test_a_lesion_of_three_in_a_thousand_survives_the_sampling(clusterer, distance, seed):
    X, labels = blobs(400_000, seed)
    X[:1200] = X[labels == 1].mean(axis=0) + np.random.default_rng(seed).normal(
        [0, distance, 0], 0.7, (1200, 3)
    )
    found = clusterer(4).fit(X).predict(X)
    lesion = found == found[0]
    assert lesion[:1200].mean() > 0.95 and lesion.sum() < 1400


@pytest.mark.parametrize("clusterer", CLUSTERERS)
def test_results_do_not_depend_on_the_cores(clusterer, monkeypatch):
    X, _ = blobs(150_000)
    results = []
    for cores in (1, 4):
        monkeypatch.setattr(os, "cpu_count", lambda cores=cores: cores)
        results.append(clusterer(3).fit(X).predict_proba(X))
    assert np.array_equal(*results)


@pytest.mark.parametrize("clusterer", CLUSTERERS)
def test_constant_and_repeated_features_and_few_values(clusterer):
    X, labels = blobs(3000, features=1)
    X = np.c_[np.full(len(X), 5.0), X, X] / 3
    assert (clusterer(3).fit(X).predict(X) == labels).mean() > 0.9
    rare = np.zeros((300_000, 1))
    rare[7], rare[200_000:] = 9, 1
    assert clusterer(3).fit(rare).predict([[0], [1], [9]]).tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="only 3 distinct"):
        clusterer(4).fit(rare)


def test_ties_go_to_the_lowest_label_and_bad_arrays_are_named():
    kmeans = KMeans(2).fit([[0], [0], [2], [2]])
    assert kmeans.predict([[1]]).tolist() == [0]
    for X, cause in (([[np.nan]], "NaN"), ([[1, 2]], "2 features"), ([1, 2], "shape")):
        with pytest.raises(InputError, match=cause):
            kmeans.predict(X)


def test_partial_volumes_are_split_at_half_and_leave_the_pure_means_alone():
    random = np.random.default_rng(0)
    share = np.concatenate([np.zeros(24000), np.ones(4000), random.random(12000)])[:, None]
    X = share * [3, -2] + random.normal(0, 0.15, (len(share), 2))
    tissues, plain = PartialVolumeMixture(2).fit(X), GaussianMixture(2).fit(X)
    assert np.allclose(tissues.means_, [[0, 0], [3, -2]], atol=0.03)
    errors = [(model.predict(X) != (share[:, 0] > 0.5)).mean() for model in (tissues, plain)]
    assert errors[0] < 0.012 < errors[1] / 5
