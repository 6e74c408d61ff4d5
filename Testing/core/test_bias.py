from dataclasses import replace

import numpy as np
import pytest

from multispectral import ClusterSettings, Volume, cluster, make_phantom
from multispectral.image.scan import Scan
from multispectral.phantom import WHOLE
from multispectral.tissue.bias import estimate_bias


def log_gains(images, mask):
    scan = Scan.from_images(images, mask)
    field = estimate_bias(scan, scan.voxels())
    return {
        index: np.log(scan.to_output(field.gain(index)).array[mask.array > 0]) for index in field.channels
    }


@pytest.mark.parametrize("channels", [[0, 1, 2, 3], [0], [3]])
def test_a_forty_percent_field_is_recovered(channels):
    phantom = make_phantom(2, field=0.4)
    found = log_gains([phantom.images[index] for index in channels], phantom.brain)
    for number, index in enumerate(channels):
        true = np.log(phantom.fields[index].array[phantom.brain.array > 0])
        assert np.std(found[number] - true) < 0.2 * np.std(true)


@pytest.mark.parametrize("channels", [[0, 1, 2, 3], [3]])
def test_a_flat_image_stays_flat_even_over_a_tumour(channels):
    phantom = make_phantom(2, field=0)
    tumour = phantom.mask(*WHOLE).array[phantom.brain.array > 0]
    for gain in log_gains([phantom.images[index] for index in channels], phantom.brain).values():
        assert np.std(gain) < 0.01 and abs(gain[tumour].mean()) < 0.01


def test_a_large_smooth_tumour_is_not_absorbed():
    phantom = make_phantom(2, field=0, tumor=False)
    flair, brain = phantom.images[3], phantom.brain.array > 0
    points = flair.grid.to_ras(np.moveaxis(np.indices(brain.shape), 0, -1))
    radius = np.linalg.norm(points - [25, 10, 10], axis=-1)
    tumour = radius < 40
    assert tumour[brain].mean() > 0.15
    glow = np.where(tumour, 1.8 - 0.3 * radius / 40, 1)
    gain = log_gains([replace(flair, array=flair.array * glow)], phantom.brain)[0]
    assert abs(gain[tumour[brain]].mean()) < 0.03


def test_quantitative_and_standardised_images_are_never_corrected():
    phantom = make_phantom(3, field=0.4)
    t1, t1c, t2, _ = phantom.images
    standardised = replace(t2, array=t2.array - t2.array[phantom.brain.array > 0].mean())
    images = [replace(t1, role="adc"), t1c, standardised]
    assert list(log_gains(images, phantom.brain)) == [1]


def test_corrected_times_field_is_the_input():
    phantom = make_phantom(3, field=0.4)
    result = cluster(phantom.images[:2], ClusterSettings(method="kmeans"), mask=phantom.brain)
    inside = phantom.brain.array > 0
    for image, field, corrected in zip(
        phantom.images[:2], result.bias_fields(), result.corrected(), strict=True
    ):
        assert np.allclose((field.array * corrected.array)[inside], image.array[inside], rtol=1e-5)


def test_a_two_dimensional_image_is_corrected_too():
    random = np.random.default_rng(0)
    tissue = np.kron(random.choice([60, 100, 140], (25, 25)), np.ones((8, 8)))
    true = np.linspace(-0.2, 0.2, 200) * np.ones((200, 1))
    image = Volume.from_array(tissue * np.exp(true) + random.normal(0, 3, true.shape))
    assert np.std(log_gains([image], Volume.from_array(tissue))[0] - true.ravel()) < 0.01
