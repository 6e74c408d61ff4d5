import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.neighbors import KNeighborsClassifier

from multispectral import InputError
from multispectral.classifiers import Bayes, NearestNeighbors
from multispectral.classifiers.learned import Forest, Network


def clouds(count, features=3, seed=0, apart=1.5):
    random = np.random.default_rng(seed)
    members = random.choice(3, count, p=[0.6, 0.3, 0.1])
    centres = apart * np.random.default_rng(7).normal(size=(3, features))
    points = centres[members] + random.normal(size=(count, features)) * (0.6 + 0.3 * members[:, None])
    return points, np.array([2, 5, 227])[members]


@pytest.mark.parametrize("priors", [None, [0.1, 0.2, 0.7]])
def test_bayes_follows_bayes_rule(priors):
    samples, labels = clouds(900)
    voxels = clouds(500, seed=1)[0]
    groups = [samples[labels == label] for label in (2, 5, 227)]
    joint = np.transpose(
        [multivariate_normal(group.mean(0), np.cov(group.T, bias=True)).pdf(voxels) for group in groups]
    ) * (priors or [len(group) for group in groups])
    model = Bayes(priors).fit(samples, labels)
    np.testing.assert_allclose(model.predict_proba(voxels), joint / joint.sum(1, keepdims=True), atol=1e-4)
    assert np.array_equal(model.predict(voxels), np.take([2, 5, 227], joint.argmax(1)))


def test_bayes_survives_a_single_sample_and_constant_or_repeated_features():
    samples, labels = clouds(300, apart=6)
    samples, labels = np.vstack([samples, [[40, 40, 40]]]), np.append(labels, 9)
    samples = np.column_stack([samples, samples[:, 0], np.full(len(samples), 7.0)])
    assert (Bayes().fit(samples, labels).predict(samples) == labels).mean() > 0.99


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(1, 8), st.integers(1, 25), st.sampled_from([1, 70, 9000, 20_001]))
def test_neighbours_match_a_full_search(features, k, count):
    samples, labels = clouds(600, features)
    voxels = clouds(count, features, seed=1)[0]
    ours, theirs = NearestNeighbors(k).fit(samples, labels), KNeighborsClassifier(k).fit(samples, labels)
    assert (ours.predict(voxels) == theirs.predict(voxels)).mean() > 0.9995
    assert (np.abs(ours.predict_proba(voxels) - theirs.predict_proba(voxels)) < 1e-6).mean() > 0.9995


def test_neighbours_are_normalised_by_prior_and_sample_size():
    samples, labels = clouds(600)
    voxels, priors = clouds(8000, seed=1)[0], np.array([0.2, 0.3, 0.5])
    votes = KNeighborsClassifier(9).fit(samples, labels).predict_proba(voxels)
    scores = priors * votes / np.unique(labels, return_counts=True)[1]
    model = NearestNeighbors(9, priors=priors).fit(samples, labels)
    np.testing.assert_allclose(model.predict_proba(voxels), scores / scores.sum(1, keepdims=True), atol=1e-6)
    assert np.array_equal(model.predict(voxels), np.take([2, 5, 227], scores.argmax(1)))


def test_equally_near_samples_do_not_favour_the_first_class():
    samples, labels = np.zeros((1000, 1), np.uint8), np.repeat([1, 2], [100, 900])
    assert (NearestNeighbors(15).fit(samples, labels).predict(np.zeros((9000, 1), np.uint8)) == 2).all()


def test_a_tied_vote_goes_to_the_lowest_label():
    assert NearestNeighbors(2).fit([[0], [2], [9]], [7, 3, 7]).predict([[0.5]]).tolist() == [3]


@pytest.mark.parametrize("kind", [Forest, Network])
def test_learned_classifiers_learn_a_ring_and_follow_priors(kind):
    points = np.random.default_rng(0).normal(size=(3000, 2))
    labels = np.where(np.hypot(*points.T) < 1.1, 4, 1)
    found = kind().fit(points[:1500], labels[:1500]).predict(points[1500:])
    assert (found == labels[1500:]).mean() > 0.95
    favoured = kind(priors=[1, 200]).fit(points[:1500], labels[:1500]).predict(points[1500:])
    assert (favoured == 4).sum() > (found == 4).sum()


@pytest.mark.parametrize(
    ("model", "labels", "cause"),
    [
        (Bayes(), [1, 1, 1], "one class"),
        (Bayes(), [1, 2], "one label for each"),
        (Bayes([1, 0]), [1, 2, 2], "above zero"),
        (NearestNeighbors(0), [1, 2, 2], "whole number"),
    ],
)
def test_refusals(model, labels, cause):
    with pytest.raises(InputError, match=cause):
        model.fit([[0], [1], [2]], labels)
