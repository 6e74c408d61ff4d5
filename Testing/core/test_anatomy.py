"""The parts of a head, on the phantom and on generated heads from seeds that training does not use."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import Grid, InputError, Volume, find_anatomy, make_phantom
from multispectral.anatomy import is_head
from multispectral.anatomy.head import _sheet
from multispectral.anatomy.pose import _fit, inputs
from multispectral.image.resampling import moved, resample_labels, resampled
from multispectral.phantom import WHOLE, Tissue
from Training.generator import brain_lesions
from Training.generator.canvas import Canvas, Dice
from Training.generator.contrasts import Contrasts
from Training.generator.heads import Head
from Training.generator.upright_heads import Upright

NAMES = [
    "Brain", "Left hemisphere", "Right hemisphere", "Cerebellum", "Brainstem", "Ventricles", "Falx",
    "Tentorium",
]  # fmt: skip


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(2.0)


@pytest.fixture(scope="module")
def found(phantom):
    return parts(phantom.images[0])


def parts(*images):
    segmentation = find_anatomy(images).segmentation
    return {segment.name: segmentation.mask(segment).array for segment in segmentation.segments}


def tissue_of(phantom):
    return phantom.mask(Tissue.GREY_MATTER, Tissue.WHITE_MATTER, *WHOLE).array


def right_of_midline(grid):
    points = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    return points[..., 0] - 0.03 * points[..., 1]


def check_against_truth(masks, tissue, inside_skull, rightwards):
    """The phantom's base is solid, so nothing shows exactly where its sides meet there."""
    assert masks["Brain"][tissue].mean() > 0.985
    assert ndimage.binary_dilation(inside_skull)[masks["Brain"]].mean() > 0.995
    assert (rightwards[masks["Left hemisphere"]] < 1.5).mean() > 0.995
    assert (rightwards[masks["Right hemisphere"]] > -1.5).mean() > 0.995
    assert np.abs(rightwards[masks["Falx"]]).mean() < 1.2


@pytest.mark.parametrize("role", ["t1", "t1c", "t2", "flair", "ct"])
def test_any_one_image_of_a_head_with_a_tumour_gives_its_parts(phantom, role):
    image = next(image for image in (*phantom.images, phantom.ct) if image.role == role)
    masks = parts(replace(image, role=None))
    assert list(masks) == NAMES
    check_against_truth(masks, tissue_of(phantom), phantom.brain.array, right_of_midline(image.grid))
    assert masks["Brain"][phantom.mask(*WHOLE, Tissue.CYST).array].all()
    assert phantom.mask(Tissue.CSF).array[masks["Ventricles"]].mean() > 0.7


@pytest.mark.parametrize("options", [{"skull": False}, {"spacing": (6, 1.5, 1.5)}], ids=str)
def test_without_the_skull_and_on_thick_slices(options):
    phantom = make_phantom(**{"spacing": 2.0} | options)
    image = phantom.images[3]
    check_against_truth(parts(image), tissue_of(phantom), phantom.brain.array, right_of_midline(image.grid))


@pytest.mark.parametrize("degrees", [(25, 0, 0), (-30, 0, 0), (10, 0, 30)])
def test_a_tilted_head(phantom, degrees):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    image = phantom.images[1]
    wide = Volume(
        np.zeros(np.add(image.grid.shape, 16)), image.grid.subgrid(-8, 1, np.add(image.grid.shape, 16))
    )
    truths = (tissue_of(phantom), phantom.brain.array, right_of_midline(image.grid))
    turned = (resample_labels(moved(Volume(truth, image.grid), turn), wide.grid) for truth in truths)
    check_against_truth(parts(resampled(image, turn, wide)), *turned)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_head_that_faces_another_way_than_its_geometry_says_is_refused(phantom, quarters):
    """The phantom's front is much like its back, and only its T2 tells them apart."""
    image = phantom.images[2 if quarters == 2 else 0]
    assert not is_head(Volume.from_array(np.rot90(image.array, quarters, (1, 2)), image.grid.spacing))


@pytest.mark.parametrize("box", [np.s_[35:60, :, :], np.s_[:, :60, :], np.s_[:, :, 25:]], ids=str)
def test_a_partial_field_of_view(phantom, box):
    truths = (tissue_of(phantom), phantom.brain.array, right_of_midline(phantom.ct.grid))
    check_against_truth(parts(phantom.images[2].crop(box)), *(truth[box] for truth in truths))


def test_a_second_image_fills_in_what_the_clearest_one_lacks(phantom):
    masks = parts(phantom.ct, phantom.images[0].crop(np.s_[35:60, :, :]))
    check_against_truth(masks, tissue_of(phantom), phantom.brain.array, right_of_midline(phantom.ct.grid))


def test_left_and_right_are_the_same_in_all_48_axis_orders():
    image = make_phantom(4.0).images[0].crop(np.s_[18:26, :, :])
    expected = find_anatomy([image]).segmentation.labels
    assert right_of_midline(image.grid)[expected.array == 2].mean() < -20
    for order, steps in product(permutations(range(3)), product((1, -1), repeat=3)):
        array = image.array.transpose(order)
        grid = Grid.from_index_matrix(array.shape, image.grid.index_to_ras[:, [*order, 3]])
        stored = Volume(array, grid).crop(tuple(slice(None, None, step) for step in steps))
        labels = find_anatomy([stored]).segmentation.labels
        assert labels.grid.same_as(stored.grid)
        assert np.array_equal(resample_labels(labels, image.grid), expected.array)


def test_the_side_follows_the_geometry_and_not_the_voxels(phantom, found):
    tumour = phantom.mask(*WHOLE).array
    mirrored = parts(replace(phantom.images[0], array=phantom.images[0].array[:, :, ::-1]))
    assert found["Right hemisphere"][tumour].mean() > 0.97
    assert mirrored["Left hemisphere"][tumour[:, :, ::-1]].mean() > 0.97


def test_the_falx_parts_the_hemispheres_except_at_the_corpus_callosum(phantom, found):
    grid = phantom.ct.grid
    above = int(grid.to_index((0, 0, 36))[0])
    for planes, joined in ((np.s_[above:], False), (np.s_[:], True)):
        pieces, _ = ndimage.label((found["Brain"] & ~found["Falx"])[planes])
        left, right = (
            np.bincount(pieces[found[f"{side} hemisphere"][planes]]).argmax() for side in ("Left", "Right")
        )
        assert (left == right) == joined


def test_the_falx_follows_a_midline_that_a_tumour_has_pushed_over():
    head, errors, shifts = Head.from_phantom(), [], []
    for seed in range(1000, 1006):
        dice, upright = Dice(seed), Upright(head)
        scene = brain_lesions.glioblastoma(
            dice, lambda *_, d=dice: Canvas(d, (80, 104, 80), 2, (0, 0, 0)), upright.place
        )
        image = Volume.from_array(Contrasts(dice).image(scene, "t2")[0], 2)
        falx, true_offsets = parts(image)["Falx"], upright.placed.parts["left"]
        straight = upright.placed.places()[..., 2] * inputs.BRAIN_SPREAD_MM[2]
        pushed = falx & (np.abs(straight) > 5)
        errors += np.abs(true_offsets[pushed]).tolist()
        shifts += np.abs(straight[pushed]).tolist()
    assert len(errors) > 300
    assert np.median(errors) < 0.3 * np.median(shifts)


def not_heads():
    random = np.random.default_rng(0)
    k, j, i = np.indices((60, 90, 90)) - np.array([30, 45, 45])[:, None, None, None]
    noise, phantom = random.normal(size=k.shape), make_phantom(3.0).images[0]
    yield "noise", Volume.from_array(noise, 3)
    yield "blank", Volume.from_array(0 * noise, 3)
    yield "no data", Volume.from_array(np.nan * noise, 3)
    yield "box of water", Volume.from_array((np.maximum(abs(j), abs(i)) < 30) + 0.03 * noise, 3)
    thigh = np.select([np.hypot(j, i) < radius for radius in (4, 6, 22, 28)], [200, 1200, 50, -100], -1000)
    yield "thigh", Volume.from_array(thigh + 10 * noise, 3)
    yield "one slice", phantom.crop(np.s_[28:29, :, :])
    yield "spacing in metres", Volume.from_array(phantom.array, 0.003)
    yield "spacing in tenths", Volume.from_array(phantom.array, 30)


@pytest.mark.parametrize("image", [pytest.param(image, id=name) for name, image in not_heads()])
def test_what_is_not_a_head_is_refused(image):
    assert not is_head(image)
    with pytest.raises(InputError, match="No head was found in the scan"):
        find_anatomy([replace(image, source="the scan")])


@pytest.mark.parametrize("seed", range(5))
def test_the_pose_of_exact_places_is_exact(seed):
    random = np.random.default_rng(seed)
    turn, size, shift = (
        Rotation.random(random_state=seed).as_matrix(),
        random.uniform(0.7, 1.3),
        random.normal(0, 99, 3),
    )
    places = random.normal(size=(50, 3))
    points = (places * inputs.BRAIN_SPREAD_MM * size)[:, ::-1] * [-1, -1, 1] @ turn.T + shift
    matrix, found_size, misfit = _fit(points, places)
    assert (found_size, misfit) == pytest.approx((size, 0), abs=1e-9)
    assert points @ matrix[:, :3].T + matrix[:, 3] == pytest.approx(places)
    assert _fit(-points, places)[2] > 20


@pytest.mark.parametrize("seed", range(5))
def test_a_sheet_is_tight_and_thin(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(20, 24, 28)), 3)
    sheet = _sheet(field)
    pieces, count = ndimage.label(~sheet)
    assert all(np.ptp(np.sign(field[pieces == number])) == 0 for number in range(1, count + 1))
    both_sides = ndimage.binary_dilation(field > 0) & ndimage.binary_dilation(field <= 0)
    assert both_sides[sheet].all()
    assert sheet.sum() < 0.55 * both_sides.sum()
