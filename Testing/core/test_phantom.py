"""The phantoms: geometry, contrasts, noise, field and strokes."""

import numpy as np
import pytest
from scipy import ndimage

from multispectral import InputError
from multispectral.phantom import CORE, WHOLE, Tissue, example_strokes, make_phantom, make_stroke_phantom


@pytest.fixture(scope="module")
def head():
    return make_phantom(2.5)


def centroid(mask):
    return mask.grid.to_ras(np.argwhere(mask.array).mean(axis=0))


def label_at_seed(phantom):
    return phantom.truth.layers[0][tuple(np.rint(phantom.truth.grid.to_index(phantom.seed)).astype(int))]


def test_the_tumour_is_on_the_right_and_the_cyst_on_the_left(head):
    assert np.allclose(centroid(head.mask(*CORE)), (32, 18, 18), atol=2)
    assert np.allclose(centroid(head.mask(Tissue.CYST)), (-30, -44, 18), atol=1)
    assert head.mask(Tissue.CYST).array.sum() * head.truth.grid.voxel_ml == pytest.approx(8.44, rel=0.06)
    assert label_at_seed(head) == Tissue.ENHANCING_TUMOUR


def test_thick_slices_sample_the_same_head(head):
    thick = make_phantom((5, 2, 2))
    assert np.allclose(thick.truth.grid.spacing, (5, 2, 2))
    assert np.allclose(centroid(thick.mask(*WHOLE)), centroid(head.mask(*WHOLE)), atol=0.5)
    volumes = (phantom.truth.volumes().column("Volume (mL)") for phantom in (thick, head))
    assert np.allclose(*volumes, rtol=0.12)


def test_each_sequence_has_its_known_contrast(head):
    t1, t1c, t2, flair = (
        {tissue: np.median(image.array[head.mask(tissue).array]) for tissue in list(Tissue)[:7]}
        for image in head.images
    )
    assert t1[Tissue.CSF] < t1[Tissue.GREY_MATTER] < t1[Tissue.WHITE_MATTER]
    assert t2[Tissue.CSF] > t2[Tissue.GREY_MATTER] > t2[Tissue.WHITE_MATTER]
    assert max(t1c, key=t1c.get) == Tissue.ENHANCING_TUMOUR
    assert (min(flair, key=flair.get), max(flair, key=flair.get)) == (Tissue.CSF, Tissue.OEDEMA)
    assert np.median(head.ct.array[head.mask(Tissue.SKULL).array]) > 700
    assert np.median(head.ct.array[head.mask(0).array]) == -1000


def test_field_and_noise_are_as_asked_and_repeatable():
    clean, shaded = make_phantom(4, noise=0, field=0), make_phantom(4, noise=0, field=0.4)
    field = shaded.fields[2].array
    assert np.allclose(shaded.images[2].array, clean.images[2].array * field, rtol=1e-5)
    assert np.percentile(field[clean.brain.array], [0, 100]) == pytest.approx([0.8, 1.2], abs=1e-5)
    noisy, again, other = (make_phantom(4, noise=0.05, field=0, random_seed=seed) for seed in (0, 0, 1))
    errors = (noisy.images[0].array - clean.images[0].array)[clean.brain.array]
    assert errors.std() == pytest.approx(0.05 * 780, rel=0.03)
    assert np.array_equal(noisy.images[0].array, again.images[0].array)
    assert not np.array_equal(noisy.images[0].array, other.images[0].array)
    assert np.array_equal(noisy.truth.layers[0], other.truth.layers[0])


def test_tumour_and_skull_can_be_left_out():
    phantom = make_phantom(4, tumor=False, skull=False)
    assert not phantom.mask(*WHOLE, Tissue.CYST).array.any()
    assert np.array_equal(phantom.images[0].array > 0, phantom.brain.array)
    assert [segment.label for segment in example_strokes(phantom).segments] == [1, 2, 3]


def test_the_falx_parts_the_hemispheres_above_the_corpus_callosum(head):
    top = int(head.truth.grid.to_index((0, 0, 36))[0])
    assert ndimage.label((head.brain.array & ~head.falx.array)[top:], np.ones((3, 3, 3)))[1] == 2
    assert ndimage.label(head.brain.array & ~head.falx.array)[1] == 1


def test_strokes_are_true_sparse_and_cover_every_tissue(head):
    painted, truth = example_strokes(head).layers[0], head.truth.layers[0]
    assert np.array_equal(painted[painted > 0], truth[painted > 0])
    assert np.bincount(painted.ravel(), minlength=10).min() >= 10
    assert np.count_nonzero(painted) < 0.03 * np.count_nonzero(truth)


def test_the_usual_thresholds_find_the_strokes_core_and_mismatch():
    phantom = make_stroke_phantom(3)
    adc, mtt = (image.array for image in phantom.images)
    assert label_at_seed(phantom) == Tissue.INFARCT
    assert np.mean(adc[phantom.mask(Tissue.INFARCT).array] < 620) > 0.75
    penumbra = phantom.mask(Tissue.PENUMBRA).array
    assert np.mean((adc[penumbra] > 620) & (mtt[penumbra] > 7)) > 0.95


@pytest.mark.parametrize("options", [{"spacing": 0}, {"spacing": (1, 2)}, {"noise": -1}, {"field": 2}])
def test_impossible_arguments_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make_phantom(**options)
