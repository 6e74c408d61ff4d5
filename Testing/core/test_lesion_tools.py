import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from multispectral import Grid, Volume
from multispectral.image import morphology
from multispectral.lesion.images import LesionImages
from multispectral.lesion.window import Window
from multispectral.measures.diameters import longest_diameter
from multispectral.phantom import make_phantom

MASKS = arrays(bool, array_shapes(min_dims=3, max_dims=3, min_side=2, max_side=7))
quick = settings(max_examples=40, deadline=None, derandomize=True)


def oblique_grid(shape):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", [20, -35, 10], degrees=True).as_matrix() * [0.7, 1.1, 3]
    return Grid(shape, matrix)


@quick
@given(MASKS)
def test_morphology_agrees_with_scipy(mask):
    assert np.array_equal(morphology.dilate(mask, 2), ndimage.binary_dilation(mask, iterations=2))
    assert np.array_equal(morphology.erode(mask), ndimage.binary_erosion(mask, border_value=1))
    assert np.array_equal(morphology.fill_holes(mask), ndimage.binary_fill_holes(mask))


@quick
@given(MASKS.filter(lambda mask: mask.sum() > 1))
def test_the_diameter_is_the_greatest_distance_of_all(mask):
    grid = oblique_grid(mask.shape)
    assert longest_diameter(mask, grid) == pytest.approx(pdist(grid.to_ras(np.argwhere(mask))).max())


@pytest.mark.parametrize("span", [20, 45, 160])
def test_a_view_keeps_its_place_in_the_patient(span):
    grid = oblique_grid((60, 130, 200))

    def ramp(grid):
        return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) @ [1, 2, 3] + 1000

    other = Grid(
        (70, 70, 70), np.diag([5.0, 5, 5, 1]) + np.outer([*grid.corners().min(axis=0) - 20, 0], [0, 0, 0, 1])
    )
    images = LesionImages([Volume(ramp(grid), grid), Volume(ramp(other), other)])
    view = images.view(np.array(images.grid.shape) / 2, span)
    placed = Grid.from_index_matrix(
        view.grid.shape, images.grid.index_to_ras @ view.grid.index_map_to(view.voxels)
    )
    assert placed.spacing == pytest.approx(0.7 * span / 40, rel=1e-3)
    for values in images.on_cells(view):
        assert values == pytest.approx(ramp(placed), abs=0.04 * span / 4)


def test_cells_beyond_the_image_are_unseen():
    images = LesionImages([Volume.from_array(np.ones((20, 20, 20)))])
    (values,) = images.on_cells(images.view(np.full(3, 9.5), 40))
    assert np.isnan(values).sum() == 40**3 - 20**3
    assert values[10:30, 10:30, 10:30] == pytest.approx(1)


def test_the_window_is_a_cube_in_patient_space():
    grid = oblique_grid((12, 30, 40))
    window = Window(grid.to_ras([6, 15, 20]), 14.3)
    offsets = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) - window.centre
    expected = np.abs(offsets).max(axis=-1) <= 7.15
    assert np.array_equal(window.holds(grid), expected)
    assert expected[window.box(grid)].sum() == expected.sum()


@pytest.mark.parametrize("skull", [False, True])
def test_roles_are_inferred_from_brain_images_and_not_from_noise(skull):
    images = make_phantom(3.0, skull=skull).images[::-1]
    assert LesionImages([Volume(image.array, image.grid) for image in images]).roles == [
        i.role for i in images
    ]
    noise = np.random.default_rng(0).normal(100, 10, (4, *images[0].grid.shape))
    assert LesionImages([Volume(array, images[0].grid) for array in noise]).roles == [None] * 4


def test_a_ct_is_known_by_its_units():
    phantom = make_phantom(3.0)
    ct, mr = phantom.ct, phantom.images[0]
    picture = Volume((ct.array.clip(0, 80) * 3).astype(np.uint8), ct.grid, role="ct")
    scans = [Volume(ct.array, ct.grid), Volume(mr.array, mr.grid), Volume(mr.array - 900, mr.grid), picture]
    assert [LesionImages([scan]).roles for scan in scans] == [["ct"], [None], [None], [None]]
