from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from multispectral import Grid, Volume
from multispectral.image import morphology
from multispectral.image.scan import Scan
from multispectral.lesion import shapes
from multispectral.lesion.contrast import infer_roles
from multispectral.lesion.patch import Patch
from multispectral.lesion.smoothing import flatten
from multispectral.lesion.window import Window
from multispectral.measures.diameters import longest_diameter
from multispectral.phantom import make_phantom

EVERYTHING = (slice(None),) * 3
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
    assert np.array_equal(shapes.fill_holes(mask), ndimage.binary_fill_holes(mask))


@quick
@given(MASKS)
def test_enclosure_counts_the_rays_that_meet_a_wall(walls):
    padded = np.pad(walls, 4)
    rays = [
        np.any([np.roll(padded, np.multiply(step, -length), (0, 1, 2)) for length in range(4)], axis=0)
        for step in product((-1, 0, 1), repeat=3)
        if any(step)
    ]
    assert shapes.enclosure(walls, 4) == pytest.approx(np.mean(rays, axis=0)[4:-4, 4:-4, 4:-4])


@quick
@given(MASKS.filter(lambda mask: mask.sum() > 1))
def test_the_diameter_is_the_greatest_distance_of_all(mask):
    grid = oblique_grid(mask.shape)
    assert longest_diameter(mask, grid) == pytest.approx(pdist(grid.to_ras(np.argwhere(mask))).max())


def test_a_body_is_cut_at_its_neck():
    mask = np.zeros((9, 9, 30), bool)
    mask[1:8, 1:8, 1:8] = mask[1:8, 1:8, 20:27] = mask[4, 4, 1:27] = True
    body = shapes.body_of(mask, shapes.distances_from((4, 4, 4), mask.shape) < 2)
    assert body[2:7, 2:7, 1:8].all()
    assert not body[..., 10:].any()


@pytest.mark.parametrize("shape", [(41, 41, 41), (1, 41, 41)])
def test_a_ball_is_round_and_a_rod_is_not(shape):
    ball = shapes.distances_from(np.array(shape) // 2, shape) <= 15
    assert shapes.roundness(ball) == pytest.approx(1, abs=0.01)
    rod = np.zeros(shape, bool)
    rod[:2, :2] = True
    assert shapes.roundness(rod) < 0.15


def test_thresholds_of_the_flattened_evidence_are_minimum_cuts():
    random = np.random.default_rng(0)
    evidence = random.normal(0, 2, (2, 2, 3)).astype(np.float32)
    pairs = morphology.neighbour_pairs(evidence.shape)
    costs = [random.random(evidence[here].shape, np.float32) for here, _ in pairs]

    def energy(mask, level):
        cut = sum(
            cost[mask[here] != mask[there]].sum() for cost, (here, there) in zip(costs, pairs, strict=True)
        )
        return 0.8 * cut - (evidence - level)[mask].sum()

    masks = np.reshape(list(product((False, True), repeat=evidence.size)), (-1, *evidence.shape))
    for level in (-0.5, 0.5):
        least = min(energy(mask, level) for mask in masks)
        assert energy(flatten(evidence, costs, 0.8) > level, level) == pytest.approx(least, abs=1e-4)


def test_cells_keep_their_place_in_the_patient():
    grid = oblique_grid((12, 30, 40))

    def ramp(grid):
        return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) @ [1, 2, 3] + 1000

    patch = Patch.from_scan(Scan.from_images([Volume(ramp(grid), grid)]), EVERYTHING, 2.0)
    inner = (slice(2, -2),) * 3
    assert patch.grid.spacing == pytest.approx(2, abs=1e-3)
    assert patch.normalisation.undo(patch.channels[0])[inner] == pytest.approx(
        ramp(patch.grid)[inner], abs=0.3
    )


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
    patch = Patch.from_scan(Scan.from_images(images), EVERYTHING, 2.0)
    assert infer_roles(patch, [None] * 4) == [image.role for image in images]
    patch.channels[...] = np.random.default_rng(0).normal(size=patch.channels.shape)
    assert infer_roles(patch, [None] * 4) == [None] * 4
