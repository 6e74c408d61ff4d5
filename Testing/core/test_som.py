"""The self-organizing map: order, quantisation, conscience, and merging into tissues."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from multispectral import InputError
from multispectral.classifiers import SelfOrganizingMap


def tissues(counts, seed=0):
    truth = np.repeat(np.arange(len(counts)), counts)
    centres = np.array([[0.0, 0], [8, 9], [16, -2]])
    return centres[truth] + np.random.default_rng(seed).normal(size=(len(truth), 2)), truth


def test_on_a_uniform_square_the_map_unfolds_into_the_best_lattice():
    voxels = np.random.default_rng(0).random((20_000, 2))
    model = SelfOrganizingMap((5, 5)).fit(voxels)
    apart = cdist(voxels, model.cluster_centers_)
    assert np.mean(model.predict(voxels) == apart.argmin(axis=1)) > 0.9999
    assert np.mean(apart.min(axis=1) ** 2) == pytest.approx(2 * 0.2**2 / 12, rel=0.04)
    nodes = model.cluster_centers_.reshape(5, 5, 2)
    for axis in (0, 1):
        assert np.allclose(np.linalg.norm(np.diff(nodes, axis=axis), axis=-1), 0.2, atol=0.05)


def test_a_conscience_evens_out_the_wins_however_strong_it_is():
    voxels = np.random.default_rng(0).lognormal(sigma=0.6, size=(30_000, 2))
    spreads = [SelfOrganizingMap(conscience=value).fit(voxels).weights_.std() for value in (0, 1, 100)]
    assert spreads[1] < 0.8 * spreads[0]
    assert spreads[2] < 0.8 * spreads[0]


def test_without_a_conscience_a_small_lesion_keeps_a_class():
    voxels, truth = tissues([10_000, 10_000, 100])
    assert (
        np.mean(SelfOrganizingMap(conscience=0).fit(voxels).merge(3).predict(voxels)[truth == 2] == 2) > 0.98
    )


@settings(max_examples=10, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), scale=st.floats(1e-4, 1e4), shift=st.floats(-1e3, 1e3))
def test_merged_nodes_give_the_tissues_in_any_units(seed, scale, shift):
    voxels, truth = tissues([3000, 1500, 700], seed)
    voxels = (voxels + shift) * scale
    som = SelfOrganizingMap(random_state=seed).fit(voxels)
    merged = som.merge(3)
    assert np.mean(merged.predict(voxels) == truth) > 0.995
    of_nodes = som.predict_proba(voxels)
    summed = np.column_stack([of_nodes[:, merged.tissues_ == tissue].sum(axis=1) for tissue in range(3)])
    assert np.allclose(merged.predict_proba(voxels), summed, atol=1e-5)


def test_noise_free_values_are_told_apart_and_more_classes_are_refused():
    voxels = np.repeat([[10], [20], [90]], 400, axis=0)
    som = SelfOrganizingMap().fit(voxels)
    assert som.merge(3).predict([[10], [20], [90]]).tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="only 3 of the map's 25 nodes"):
        som.merge(4)


@pytest.mark.parametrize("options", [{"shape": (0, 5)}, {"shape": (2.5, 2)}, {"conscience": -1}])
def test_bad_parameters_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SelfOrganizingMap(**options).fit(np.eye(3))
