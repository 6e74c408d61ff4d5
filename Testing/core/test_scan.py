from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from multispectral import ClusterSettings, Grid, InputError, Volume, make_phantom
from multispectral.features.normalisation import Normalisation
from multispectral.image.scan import Scan


def mask_of(*images):
    scan = Scan.from_images(images)
    return scan.to_output(scan.mask).array


@pytest.mark.parametrize("noise", [0.0, 0.03, 0.09])
@pytest.mark.parametrize("channels", [slice(0, 1), slice(0, 4)])
def test_the_default_mask_keeps_the_head_and_drops_the_air(noise, channels):
    phantom = make_phantom(3, noise=noise)
    mask, head = mask_of(*phantom.images[channels]), phantom.truth.labels.array > 0
    assert mask[phantom.brain.array > 0].mean() > 0.999
    assert mask[~ndimage.binary_dilation(head, iterations=2)].mean() < 0.01


def test_a_stripped_brain_keeps_its_dark_fluid():
    t1 = make_phantom(3, skull=False).images[0]
    assert np.array_equal(mask_of(t1), t1.array != 0)


def test_a_zero_padded_slab_is_left_out_but_an_enclosed_zero_is_kept():
    values = np.random.default_rng(0).uniform(50, 100, (2, 12, 12, 12))
    values[1, :4] = 0
    values[1, 8, 6, 6] = 0
    scan = Scan.from_images([Volume.from_array(channel) for channel in values])
    assert scan.grid.shape == (8, 12, 12) and scan.mask.all()
    assert scan.excluded == 4 * 144 and "576 voxels" in scan.warnings[0]


def test_images_that_do_not_overlap_are_refused_by_name():
    first = Volume.from_array(np.random.default_rng(0).random((4, 4, 4)), name="first")
    far = replace(
        first, name="far", grid=Grid((4, 4, 4), first.grid.ijk_to_ras + np.outer([99, 0, 0, 0], [0, 0, 0, 1]))
    )
    with pytest.raises(InputError, match="far does not overlap first"):
        Scan.from_images([first, far])


def test_a_huge_volume_is_refused_before_memory_is_taken():
    huge = Volume.from_array(np.broadcast_to(np.uint8(1), (2000, 2000, 2000)))
    with pytest.raises(InputError, match="limit"):
        Scan.from_images([huge])


def test_robust_normalisation_ignores_a_lesion_and_undoes_itself():
    voxels = np.random.default_rng(0).normal(100, 10, (20000, 1))
    voxels[:200] = 1000
    levels = Normalisation.robust(voxels)
    assert levels.centre == pytest.approx([100], abs=0.5) and levels.scale == pytest.approx([10], abs=0.5)
    assert np.allclose(levels.undo(levels.apply(voxels)), voxels, rtol=1e-5)


def test_settings_take_typed_text_and_name_what_is_wrong():
    typed = ClusterSettings(method=" EM ", classes="4", context="0.5", features="mean, fractal")
    assert typed == ClusterSettings(classes=4, context=0.5, features=("mean", "fractal"))
    assert ClusterSettings.from_dict(typed.to_dict()) == typed
    for wrong in ({"classes": 2.5}, {"classes": True}, {"context": "nan"}, {"method": "best"}):
        with pytest.raises(InputError, match=f"{next(iter(wrong))} must be"):
            ClusterSettings(**wrong)


@pytest.mark.parametrize("noise", [0, 3, 10])
def test_an_even_tissue_around_a_lesion_is_neither_air_nor_padding(noise):
    values = np.random.default_rng(0).normal(
        np.pad(np.full((20, 20, 20), 250), 8, constant_values=100), noise
    )
    assert mask_of(Volume.from_array(values)).all()
    assert mask_of(Volume.from_array(values * (1 + np.linspace(0, 0.4, 36) ** 2))).all()


@pytest.mark.parametrize("skull", [True, False])
def test_the_mask_is_the_same_after_a_scale_and_a_shift(skull):
    t1 = make_phantom(2, skull=skull).images[0]
    assert (mask_of(replace(t1, array=t1.array * 3 + 500)) == mask_of(t1)).mean() > 0.9999
