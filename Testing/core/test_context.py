import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multispectral import Volume
from multispectral.tissue import context
from multispectral.tissue.context import Context


def haslett(posteriors, priors, mask, spacing, strength):
    """The paper's formula, voxel by voxel."""
    rows = {tuple(place): row for row, place in enumerate(np.argwhere(mask))}
    result = posteriors.astype(float)
    for place, row in rows.items():
        for axis in range(3):
            a = strength ** spacing[axis]
            transitions = a * np.eye(len(priors)) + (1 - a) / len(priors)
            for step in (-1, 1):
                other = rows.get(tuple(np.add(place, step * np.eye(3, dtype=int)[axis])))
                if other is not None:
                    result[:, row] *= transitions @ (posteriors[:, other] / priors)
    return result / result.sum(axis=0)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    st.tuples(st.integers(1, 11), st.integers(1, 4), st.integers(2, 4)),
    st.floats(0, 0.95),
    st.integers(0, 99),
)
def test_context_is_hasletts_formula(shape, strength, seed):
    random = np.random.default_rng(seed)
    mask = random.random(shape) < 0.8
    mask.flat[0] = True
    posteriors = random.dirichlet(np.ones(3), mask.sum()).T.astype(np.float32)
    priors, spacing = random.dirichlet(np.full(3, 5)), (3.0, 1.0, 0.5)
    expected = haslett(posteriors, priors, mask, spacing, strength)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "_SLAB_VOXELS", 1)  # so that neighbours lie in other slabs
        ours = Context(posteriors, priors, mask, Volume.from_array(mask, spacing).grid)
        assert np.allclose(ours.probabilities(strength), expected, atol=1e-5)
        assert np.array_equal(ours.labels(strength), expected.argmax(axis=0))


def test_the_automatic_strength_grows_with_noise():
    truth = np.indices((30, 30, 30))[2] > 14
    strengths = []
    for noise in (0.1, 0.3, 0.5):
        values = np.random.default_rng(0).normal(truth.ravel(), noise)
        bright = 1 / (1 + np.exp((0.5 - values) / noise**2))
        found = Context(
            np.float32([1 - bright, bright]), np.full(2, 0.5), truth | True, Volume.from_array(truth).grid
        )
        strengths.append(found.automatic_strength())
        assert (found.labels(strengths[-1]) == truth.ravel()).mean() > 0.97
    assert strengths[0] < 0.01 < strengths[1] < strengths[2]
