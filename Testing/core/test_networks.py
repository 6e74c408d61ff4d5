import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

from multispectral.lesion import inputs
from multispectral.networks import layers
from multispectral.networks.unet import WEIGHTS, UNet, shipped


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 7), min_size=2, max_size=3), st.integers(1, 3), st.integers(1, 3))
def test_convolution_agrees_with_scipy(space, channels, outputs):
    check_convolution(space, channels, outputs)


@pytest.mark.parametrize("space", [(11, 30, 31), (90, 70), (52, 51, 53)])
def test_convolution_has_no_seams_between_its_tiles(space):
    check_convolution(space, 2, 2)


def test_convolution_keeps_four_digits_in_single_precision():
    random = np.random.default_rng(0)
    values, weights = random.random((1, 12, 12, 12, 32)), random.normal(size=(8, 27 * 32))
    exact, single = (
        layers.convolve(values.astype(kind), layers.kernel(weights.astype(kind), 3), np.zeros(8, kind))
        for kind in ("f8", "f4")
    )
    assert single.dtype == "f4"
    assert np.abs(single - exact).max() < 1e-4 * np.abs(exact).max()


def check_convolution(space, channels, outputs):
    random = np.random.default_rng(0)
    values = random.normal(size=(2, *space, channels))
    kernels, bias = random.normal(size=(outputs, *[3] * len(space), channels)), random.normal(size=outputs)
    result = layers.convolve(values, layers.kernel(kernels.reshape(outputs, -1), len(space)), bias)
    for item, output in np.ndindex(2, outputs):
        expected = sum(
            ndimage.correlate(values[item, ..., channel], kernels[output, ..., channel], mode="constant")
            for channel in range(channels)
        )
        assert result[item, ..., output] == pytest.approx(expected + bias[output])


def test_activation_is_the_positive_part_of_each_cells_z_scores():
    values = np.random.default_rng(0).normal(3, 5, (2, 4, 5, 16))
    assert layers.activate(values) == pytest.approx(stats.zscore(values, axis=-1).clip(0), abs=1e-5)


def test_a_linear_layer_is_a_product_in_each_cell():
    random = np.random.default_rng(0)
    values, weights, bias = (
        random.normal(size=(2, 3, 4, 5)),
        random.normal(size=(5, 6)),
        random.normal(size=6),
    )
    assert layers.linear(values, weights, bias) == pytest.approx(np.einsum("abci,io", values, weights) + bias)


@pytest.mark.parametrize("space", [(4, 6), (2, 4, 6)])
def test_a_network_of_identities_puts_every_cell_back_in_its_place(space):
    width = 3 * 2 ** len(space)
    shapes = dict.fromkeys(("stem facts", "overview facts"), (width, 1))
    shapes |= dict.fromkeys(("stem mix", "overview", "overview spread", "head mix"), (width, width))
    weights = {name: np.zeros(shape) for name, shape in shapes.items()}
    weights |= dict.fromkeys(("stem", "head"), np.eye(width))
    weights |= {f"{name} bias": np.zeros(width) for name in weights}
    maps = np.random.default_rng(0).normal(size=(2, *space, 3))
    assert UNet(weights)(maps, np.ones((2, 1))) == pytest.approx(maps)


def test_the_shipped_weights_are_small_plain_arrays():
    files = sorted(WEIGHTS.iterdir())
    assert [file.stem for file in files] == ["head-parts", "head-pose", *sorted(inputs.SIDES)]
    for job in ("head", "lesion"):
        assert sum(file.stat().st_size for file in WEIGHTS.glob(f"{job}-*")) <= 4e6
    for file in files:
        assert all(np.isfinite(array).all() for array in np.load(file, allow_pickle=False).values())


@pytest.mark.parametrize("name", inputs.SIDES)
def test_pytorch_computes_the_same_network(name):
    torch = pytest.importorskip("torch")
    from Training import torch_layers

    random = np.random.default_rng(0)
    space = [side for side in inputs.SIDES[name] if side > 1]
    maps, facts = (
        random.random((1, *space, len(inputs.MAPS)), "f4"),
        random.random((1, len(inputs.FACTS)), "f4"),
    )
    weights = {
        key: torch.from_numpy(array).float() for key, array in np.load(WEIGHTS / f"{name}.npz").items()
    }
    expected = UNet(weights, torch_layers)(torch.from_numpy(maps), torch.from_numpy(facts)).numpy()
    assert np.abs(shipped(name)(maps, facts) - expected).max() < 1e-2
