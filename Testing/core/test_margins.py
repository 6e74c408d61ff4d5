"""Margins against geometry whose shortest paths are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from multispectral import Cancelled, Grid, InputError, MarginSettings, Volume
from multispectral.image.resampling import resample_labels
from multispectral.radiotherapy import Barrier, margin

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def centred_grid(spacing, side_mm=80, degrees=(0, 0, 0)):
    """`spacing` is along i, j, k. A voxel centre lies at the origin."""
    half = np.floor(side_mm / 2 / np.broadcast_to(spacing, 3)).astype(int)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing
    matrix[:3, 3] = -matrix[:3, :3] @ half
    return Grid(tuple(2 * half[::-1] + 1), matrix)


def coordinates(grid):
    return np.moveaxis(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)


def where(grid, test, name=""):
    return Volume(test(*coordinates(grid)), grid, name)


def ball(grid, radius):
    return where(grid, lambda x, y, z: x**2 + y**2 + z**2 <= radius**2 + 1e-6, "GTV")


def grow(mask, mm, **limits):
    return margin(mask, MarginSettings(mm=mm), **limits).mask.array.astype(bool)


@seeded
@given(st.integers(0, 10**6), st.floats(0, 9), st.sampled_from([0, 0.3]), st.sampled_from([1, 7]))
def test_a_plain_margin_holds_exactly_the_voxels_within_distance(seed, mm, shear, slices):
    random = np.random.default_rng(seed)
    matrix = np.diag([*random.uniform(0.7, 3, 3), 1])
    matrix[1, 2] = shear * matrix[2, 2]
    matrix[:3, :3] = Rotation.random(random_state=seed).as_matrix() @ matrix[:3, :3]
    grid = Grid((slices, 12, 10), matrix)
    mask = random.random(grid.shape) < 0.01
    mask[0, 3, 4] = True
    points = coordinates(grid).reshape(3, -1).T
    nearest = cdist(points, points[mask.ravel()]).min(axis=1).reshape(grid.shape)
    clear = np.abs(nearest - mm) > 1e-3
    assert np.array_equal(grow(Volume(mask, grid), mm)[clear], (nearest <= mm)[clear])


@pytest.mark.parametrize("shape", [(30, 90, 100), (1, 90, 100)])
@pytest.mark.parametrize("filled", [(0, slice(2, 9), slice(3)), ...], ids=["corner", "everything"])
def test_a_margin_of_many_voxels_is_exact_too(shape, filled, monkeypatch):
    monkeypatch.setattr("multispectral.image.distance._LEAST_ITK_VOXELS", 0)
    mask = Volume.from_array(np.zeros(shape, bool), (2, 0.5, 0.6))
    mask.array[filled] = True
    nearest = ndimage.distance_transform_edt(~mask.array, mask.grid.spacing)
    assert np.array_equal(grow(mask, 30.02), nearest <= 30.02)


def test_a_margin_of_whole_voxels_survives_rounded_spacing():
    grid = centred_grid(np.float32(1.1), 20)
    assert grow(ball(grid, 0), 3.3)[9, 9].sum() == 7


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 3), (0.7, 1.2, 2)])
def test_the_margin_goes_round_the_edge_of_a_wall(spacing):
    grid = centred_grid(spacing)
    x, y, z = coordinates(grid)
    wall_x, edge_y = round(6 / spacing[0]) * spacing[0], (round(6 / spacing[1]) + 0.5) * spacing[1]
    wall = np.isclose(x, wall_x) & (y < edge_y)
    hidden = (x > wall_x) & (y * wall_x < edge_y * x)
    in_plane = np.where(hidden, np.hypot(wall_x, edge_y) + np.hypot(x - wall_x, y - edge_y), np.hypot(x, y))
    path = np.hypot(in_plane, z)
    grown = grow(ball(grid, 0), 30, barriers=[Barrier(Volume(wall, grid))])
    error = np.abs(path - 30) * ((grown != (path <= 30)) & ~wall) / max(spacing)
    assert not (grown & wall).any()
    assert error[hidden].max() <= 1.3
    assert error[~hidden].max() <= 1


def test_a_point_straight_behind_a_disc_is_reached_over_its_rim():
    grid = centred_grid(1, 64)
    disc = Barrier(where(grid, lambda x, y, z: (x == 5) & (np.hypot(y, z) <= 10)))
    to_rim = np.hypot(4.5, 10) + 1
    reached = coordinates(grid)[0, 32, 32][grow(ball(grid, 0), 30, barriers=[disc])[32, 32]]
    assert reached.max() == pytest.approx(5.5 + np.sqrt((30 - to_rim) ** 2 - 10**2), abs=1)


@seeded
@given(st.integers(0, 10**6), st.sampled_from([(1, 1, 3), (1.1, 0.9, 1), (0.6, 0.6, 2.5)]), st.booleans())
def test_no_margin_passes_a_slanting_wall_one_voxel_thick_on_any_grid(seed, spacing, as_limit):
    random = np.random.default_rng(seed)
    grid, own = centred_grid(spacing, 26), centred_grid(1, 50, random.uniform(-20, 20, 3) * (seed % 2))
    normal = Rotation.random(random_state=seed).as_matrix()[0]
    near_side = np.tensordot(normal, coordinates(own), 1) < 5
    wall = ndimage.binary_dilation(near_side) & ~near_side
    limits = {"inside": Volume(~wall, own)} if as_limit else {"barriers": [Barrier(Volume(wall, own))]}
    grown = grow(ball(grid, 1), 12, **limits)
    depth = np.tensordot(normal, coordinates(grid), 1)
    assert depth[grown].max() < 5.9
    assert depth[grown].min() < -10


@pytest.mark.parametrize("thickness", [1, 8, 30])
def test_an_allowance_counts_from_where_the_barrier_is_entered(thickness):
    grid = centred_grid(1, 60)
    slab = where(grid, lambda x, y, z: (x > 8) & (x <= 8 + thickness))
    x = coordinates(grid)[0]
    plain = grow(ball(grid, 4), 20)
    assert np.array_equal(grow(ball(grid, 4), 20, barriers=[Barrier(slab, 5)]), plain & (x <= 13))


def test_each_barrier_keeps_its_own_allowance():
    grid = centred_grid(1, 60)
    barriers = [
        Barrier(where(grid, lambda x, y, z: x > 8), 5),
        Barrier(where(grid, lambda x, y, z: x < -8), 2),
        Barrier(where(grid, lambda x, y, z: y > 6)),
    ]
    x, y, _ = coordinates(grid)[:, grow(ball(grid, 4), 20, barriers=barriers)]
    assert (x.min(), x.max(), y.min(), y.max()) == (-10, 13, -24, 6)


def test_an_outline_that_strays_into_a_wall_is_kept_but_does_not_open_it():
    grid = centred_grid(1, 40)
    gtv, falx = ball(grid, 5), where(grid, lambda x, y, z: x == 5, "falx")
    result = margin(gtv, MarginSettings(mm=10), barriers=[Barrier(falx)])
    assert result.mask.array[gtv.array].all()
    assert not result.mask.array[coordinates(grid)[0] > 5].any()
    assert result.warnings == ["0.001 mL of GTV lie in the barrier falx. They are kept."]


def test_the_file_order_of_axes_changes_nothing():
    grid = centred_grid((1, 1.3, 2), 50)
    barriers = [Barrier(where(grid, lambda x, y, z: (np.abs(x + y / 3 - 7) < 1) & (z < 3)), 2)]
    other = Grid(grid.shape[::-1], grid.ijk_to_ras[:, [2, 1, 0, 3]]).crop((slice(None, None, -1),) * 3)
    turned = Volume(grow(ball(other, 4), 15, barriers=barriers), other)
    assert np.array_equal(resample_labels(turned, grid), grow(ball(grid, 4), 15, barriers=barriers))


def test_a_margin_that_thick_slices_cannot_represent_is_reported():
    result = margin(ball(centred_grid((1, 1, 5)), 10), MarginSettings(mm=3))
    assert result.achieved_mm == {"left-right": 3, "anterior-posterior": 3, "superior-inferior": 0}
    assert "0.0 mm superior-inferior" in result.warnings[0]


def test_the_volume_that_the_edge_cuts_off_is_reported():
    whole = ball(centred_grid(1, 50), 5)
    lost_ml = grow(whole, 10)[33:].sum() / 1000
    result = margin(whole.crop((slice(33), slice(None), slice(None))), MarginSettings(mm=10))
    assert result.warnings == [f"The image's edge cuts {lost_ml:.3g} mL off the margin around GTV."]


def test_a_margin_does_not_go_round_a_wall_outside_the_image():
    grid = centred_grid(1, 12)
    grown = grow(ball(grid, 1), 40, barriers=[Barrier(where(grid, lambda x, y, z: x == 3))])
    assert np.array_equal(grown, coordinates(grid)[0] < 3)


def test_masks_that_cannot_be_meant_are_refused():
    grid = centred_grid(1, 20)
    gtv, empty = ball(grid, 3), Volume(np.zeros(grid.shape), grid, "nothing")
    shifted = grid.ijk_to_ras.copy()
    shifted[0, 3] += 500
    far = Volume(gtv.array, Grid(grid.shape, shifted), "far")
    for mask, limits, message in [
        (empty, {}, "nothing: the mask is empty"),
        (gtv, {"barriers": [Barrier(empty)]}, "nothing: the mask is empty"),
        (gtv, {"barriers": [Barrier(far)]}, "far: the barrier does not overlap"),
        (gtv, {"inside": far}, "wholly outside far"),
    ]:
        with pytest.raises(InputError, match=message):
            margin(mask, **limits)
    with pytest.raises(InputError, match="allowance into GTV"):
        Barrier(gtv, -1)


def test_a_margin_can_be_cancelled():
    def cancel(share, activity):
        raise Cancelled

    with pytest.raises(Cancelled):
        margin(ball(centred_grid(1, 20), 3), progress=cancel)


@pytest.mark.parametrize("mm", [0, 2.9, 7.3, 20.1, 40.1])
def test_short_and_long_margins_are_both_euclidean(mm):
    spacing = np.array([2.5, 0.5, 0.75])
    source = np.zeros((12, 110, 40), bool)
    source[[0, 4, 4, 7], [3, 20, 21, 9], [39, 8, 8, 20]] = True
    grown = margin(Volume(source, Grid(source.shape, np.diag([*spacing[::-1], 1]))), MarginSettings(mm=mm))
    assert np.array_equal(grown.mask.array, ndimage.distance_transform_edt(~source, spacing) <= mm)


@pytest.mark.parametrize("spacing", [1, 0.6, (0.6, 0.6, 1.25)])
def test_a_wall_that_touches_the_mask_casts_no_shadow_on_the_other_side(spacing):
    grid = centred_grid(spacing, 40)
    gtv = where(grid, lambda x, y, z: (x**2 + y**2 + z**2 <= 25) & (x < 3.1))
    wall = where(grid, lambda x, y, z: x >= 3.1)
    assert np.array_equal(grow(gtv, 12, barriers=[Barrier(wall)]), grow(gtv, 12) & ~wall.array)
