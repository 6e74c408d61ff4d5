from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import Grid, InputError, Segment, Segmentation, Volume
from multispectral.image.resampling import resample_image, resample_labels, resample_mask
from multispectral.image.roles import guess_role, known_role


def oblique_grid(shape, spacing, degrees, centre=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing[::-1]
    matrix[:3, 3] = centre - matrix[:3, :3] @ (np.array(shape[::-1]) - 1) / 2
    return Grid(shape, matrix)


def points_of(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


def test_all_48_orientations_have_one_canonical_form():
    grid = oblique_grid((4, 5, 6), (3, 2, 1), (10, -5, 20))
    array = np.arange(120).reshape(grid.shape)
    expected = resample_labels(Volume(array, grid), grid.canonical())
    for order, steps in product(permutations(range(3)), product((1, -1), repeat=3)):
        turned = Grid.from_index_matrix(array.transpose(order).shape, grid.index_to_ras[:, [*order, 3]])
        volume = Volume(array.transpose(order), turned).crop(tuple(slice(None, None, s) for s in steps))
        assert volume.grid.canonical().same_as(grid.canonical())
        assert np.array_equal(resample_image(volume, grid.canonical()), expected)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.tuples(*[st.floats(-180, 180)] * 3), st.floats(0, 0.3))
def test_a_linear_ramp_keeps_its_place_on_any_grid(degrees, shear):
    source = oblique_grid((20, 22, 24), (2, 1.5, 1.5), degrees)
    source = Grid(
        source.shape, source.ijk_to_ras @ (np.eye(4) + shear * np.outer([0, 1, 0, 0], [0, 0, 1, 0]))
    )
    target = oblique_grid((4, 5, 6), (1, 2, 1), (5, 10, 15), source.to_ras([9.5, 10.5, 11.5]))
    slope = np.array([1.0, -2.0, 0.5])
    resampled = resample_image(Volume(points_of(source) @ slope, source), target)
    assert np.allclose(resampled, points_of(target) @ slope, atol=1e-3)


def test_a_sphere_on_a_tilted_thick_grid_keeps_its_centre():
    thick, fine = (
        oblique_grid((16, 60, 60), (5, 1, 1), (15, 10, 0)),
        oblique_grid((60,) * 3, (1, 1, 1), (0, 0, 0)),
    )
    centre = np.array([4.0, -3.0, 2.0])
    sphere = Volume(np.linalg.norm(points_of(thick) - centre, axis=-1) < 18, thick)
    found = fine.to_ras(ndimage.center_of_mass(resample_mask(sphere, fine)))
    assert np.linalg.norm(found - centre) < 0.5


@pytest.mark.parametrize("shift", [3, 3.25])
def test_what_an_image_does_not_reach_is_nan_not_dark(shift):
    image = Volume.from_array(np.full((4, 4, 10), 7, np.uint8))
    moved = image.grid.ijk_to_ras.copy()
    moved[:3, 3] = image.grid.to_ras([0, 0, shift])
    row = resample_image(image, Grid(image.grid.shape, moved))[0, 0]
    assert np.array_equal(row, [7] * 7 + [np.nan] * 3, equal_nan=True)


def test_masks_that_are_empty_or_elsewhere_are_refused():
    grid = oblique_grid((5, 5, 5), (1, 1, 1), (0, 0, 0))
    with pytest.raises(InputError, match="brain: the mask is empty"):
        resample_mask(Volume(np.full(grid.shape, np.nan), grid, "brain"), grid)
    with pytest.raises(InputError, match="does not overlap"):
        resample_mask(
            Volume(np.ones(grid.shape), oblique_grid(grid.shape, (1, 1, 1), (0, 0, 0), (50, 0, 0))), grid
        )


def test_float_labels_near_whole_numbers_are_labels_and_fractions_are_not():
    labels = Segmentation.from_labels(Volume.from_array([[0, 1.001], [1.9986, 227]], spacing=10))
    assert labels.volumes().column("Label") == [1, 2, 227]
    assert labels.volumes().column("Volume (mL)") == pytest.approx([0.1] * 3)
    with pytest.raises(InputError, match="whole numbers"):
        Segmentation.from_labels(Volume.from_array([[0, 0.5]]))


def test_layers_that_share_a_value_stay_apart_when_merged():
    first, second = np.array([[[1, 1, 0]]]), np.array([[[0, 1, 1]]])
    segments = [Segment(1, "a", (1, 0, 0)), Segment(1, "b", (0, 1, 0), layer=1)]
    merged = Segmentation([first, second], Volume.from_array(first).grid, segments).merged()
    assert merged.labels.array.ravel().tolist() == [1, 2, 2]
    assert [(segment.label, segment.name) for segment in merged.segments] == [(1, "a"), (2, "b")]


def test_roles_in_their_usual_spellings():
    assert [known_role(text) for text in ("T1Gd", "t1ce", "T1+C", "T2-FLAIR", "liver")] == [
        *["t1c"] * 3,
        "flair",
        None,
    ]
    guesses = {
        "case7_t1ce.nii.gz": "t1c",
        "AX T1 post": "t1c",
        "T1 pre contrast": "t1",
        "t2_flair_tra": "flair",
        "dwi_adc": "adc",
        "petra": None,
        "pet_ct": None,
        "mr_on_ct": None,
        "t1c_on_ct": "t1c",
        "flair_reg_to_t1": "flair",
        "sub-C_T1w": "t1",
        "post_op_t1": "t1",
        "pre-op T1 Gd": "t1c",
        "T2*": None,
        "t1_map": None,
    }
    assert {name: guess_role(name) for name in guesses} == guesses
