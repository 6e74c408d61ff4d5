"""Margins against geometry whose shortest paths are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from multispectral import Cancelled, Grid, InputError, MarginSettings, Volume
from multispectral.image.distance import nearest
from multispectral.image.identity import Identity
from multispectral.image.resampling import resample_labels
from multispectral.radiotherapy import Barrier, margin
from sample_grids import centred_grid, coordinates, where

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def ball(grid, radius):
    return where(grid, lambda x, y, z: x**2 + y**2 + z**2 <= radius**2 + 1e-6, "GTV")


def grow(mask, mm, **limits):
    return margin(mask, MarginSettings(mm=mm), **limits).mask.array.astype(bool)


def to_nearest_slice(mask, spacing, mm):
    """The mask drawn out along each axis by the nearest whole number of voxels, and at least one."""
    steps = np.maximum(np.floor(mm / spacing + 0.5), mm > 0).astype(int)
    return np.any(
        [ndimage.maximum_filter1d(mask, 2 * n + 1, axis, mode="constant") for axis, n in enumerate(steps)],
        axis=0,
    )


@seeded
@given(
    st.integers(0, 10**6),
    st.integers(0, 900).map(lambda n: n / 100),
    st.sampled_from([0, 0.3]),
    st.sampled_from([1, 7]),
)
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
    expected = (nearest <= mm) | to_nearest_slice(mask, grid.spacing, mm)
    assert np.array_equal(grow(Volume(mask, grid), mm)[clear], expected[clear])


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


@pytest.mark.parametrize(
    ("mm", "slice_mm", "expected"), [(3, 5, 5), (1, 5, 5), (7, 5, 5), (8, 5, 10), (3, 2, 4), (-3, 5, -5)]
)
@pytest.mark.parametrize("axis", range(3))
def test_thick_slices_get_the_nearest_whole_slice_and_never_none(mm, slice_mm, expected, axis):
    grid = centred_grid(np.where(np.arange(3) == axis, slice_mm, 1), 44)
    result = margin(where(grid, lambda *xyz: np.abs(xyz).max(axis=0) <= 10), MarginSettings(mm=mm))
    achieved = np.where(np.arange(3) == axis, expected, mm)
    assert list(result.achieved_mm.values()) == achieved.tolist()
    assert extents(result.mask).tolist() == np.repeat(10 + achieved, 2).tolist()
    assert f"{expected:.1f} mm {list(result.achieved_mm)[axis]}" in result.warnings[0]


def test_the_last_slice_is_not_reached_through_a_barrier():
    grid = centred_grid((1, 1, 5), 40)
    roof = Barrier(where(grid, lambda x, y, z: z == 5))
    assert extents(margin(ball(grid, 0), MarginSettings(mm=9), barriers=[roof]).mask)[4:].tolist() == [10, 0]


def extents(mask):
    """How far it goes from the origin: left, right, posterior, anterior, inferior and superior."""
    points = mask.grid.to_ras(np.argwhere(mask.array))
    return np.column_stack([-points.min(axis=0), points.max(axis=0)]).ravel()


def stretched(offsets, sides):
    """The share of the margin that RAS offsets `(3, ...)` use up."""
    shares = [along / np.where(along > 0, sides[2 * n + 1], sides[2 * n]) for n, along in enumerate(offsets)]
    return np.linalg.norm(shares, axis=0)


@seeded
@given(st.integers(0, 10**6), st.booleans())
def test_six_margins_follow_the_patients_directions_on_any_grid(seed, oblique):
    random = np.random.default_rng(seed)
    degrees = random.uniform(-180, 180, 3) if oblique else random.integers(0, 4, 3) * 90
    grid, sides = centred_grid(random.uniform(1, 2, 3), 30, degrees), random.uniform(2.5, 10, 6)
    mask, points = ball(grid, 3), coordinates(grid)
    used = np.min(
        [stretched(points - start[:, None, None, None], sides) for start in points[:, mask.array].T], 0
    )
    grown = grow(mask, tuple(sides))
    assert grown[used < 0.97].all()
    assert used[grown].max() <= 1 + grid.spacing.max() / 2 / sides.min()


@pytest.mark.parametrize("degrees", [(0, 0, 0), (12, -20, 30)])
@pytest.mark.parametrize(
    "mm", [(9, 5, 2), (8, 8, 0), (0, 0, 0, 0, 0, 9), (-4, 0, 0, 0, 0, 0), (0, -2, 0, 0, 0, 6), (-2, -5, -3)]
)
def test_each_side_moves_by_its_own_margin(mm, degrees):
    settings = MarginSettings(mm=mm)
    block = where(centred_grid(1, 60, degrees), lambda *xyz: np.abs(xyz).max(axis=0) <= 10)
    found = extents(margin(block, settings).mask) - extents(block)
    assert found == pytest.approx(settings.sides_mm, abs=1.1 if any(degrees) else 1e-6)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (10, 15, -25)])
@pytest.mark.parametrize("sides", [(8, 24, 12, 16, 6, 10), (24, 24, 16, 16, 0, 0)])
def test_margins_by_direction_go_round_a_wall(sides, degrees):
    grid = centred_grid(1, 56, degrees)
    x, y, z = coordinates(grid)
    wall = (x > 4.5) & (x < 6.5) & (y < 3.5)
    rod = Volume((np.hypot(x, y) < 0.8) & (np.abs(z) < 9), grid)
    flat = np.array(sides[:4] * 2)

    def used(dx, dy):
        return stretched([np.asarray(dx), np.asarray(dy)], flat)

    behind = (x > 6.5) & (y < 3.5)
    path = used(4.5, 3.5) + used(2, 0) + used(x - 6.5, y - 3.5)
    grown = grow(rod, sides, barriers=[Barrier(Volume(wall, grid))])
    assert not (grown & wall).any()
    assert grown[behind & (np.abs(z) < 5) & (path < 0.88)].all()
    assert 0.95 < path[behind & grown].max() < 1.12


def test_a_negative_margin_is_the_distance_from_outside_however_the_file_is_cropped():
    grid = centred_grid((1, 0.5, 2), 40)
    blob = where(
        grid, lambda x, y, z: (np.hypot(np.hypot(x, y), z) < 13) | (np.hypot(x - 9, y) < 6) & (abs(z) < 15)
    )
    expected = ndimage.distance_transform_edt(blob.array, grid.spacing) > 4
    assert np.array_equal(grow(blob, -4, barriers=[Barrier(ball(grid, 3))]), expected)
    (box,) = ndimage.find_objects(blob.array.astype(int))
    assert np.array_equal(grow(blob.crop(box), -4), expected[box])
    assert grow(blob.crop((slice(10, 11), slice(None), slice(None))), -4).any()
    with pytest.raises(InputError, match="Nothing is left"):
        grow(blob, -14)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 3), (2, 2, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_an_allowance_is_kept_in_an_oblique_barrier_from_another_grid(spacing, seed):
    normal = Rotation.random(random_state=seed).as_matrix()[0]
    grid, own = centred_grid(spacing, 44), centred_grid(1, 70, (20, -15, 30))
    slab = Volume(np.tensordot(normal, coordinates(own), 1) > 7, own)
    depth = np.tensordot(normal, coordinates(grid), 1) - 7
    grown = grow(ball(grid, 4), 18, barriers=[Barrier(slab, 5)])
    ahead = grow(ball(grid, 4), 12)
    assert grown[ahead & (depth < 4.2)].all()
    assert 4.5 < depth[grown].max() < 5.7


@pytest.mark.parametrize(
    ("text", "mm"),
    [("-3", -3), ("5 5 3", (5, 5, 3)), ("5,5,3", (5, 5, 3)), ("2,5 2,5 3,5", (2.5, 2.5, 3.5)), ([4], 4)],
)
def test_margins_as_people_write_them(text, mm):
    settings = MarginSettings(mm=text)
    assert settings.mm == mm == MarginSettings.from_dict(settings.to_dict()).mm


@pytest.mark.parametrize("mm", ["2,5", (1, 2), (1, 2, 101), (), "wide"])
def test_other_counts_of_margins_are_refused(mm):
    with pytest.raises(InputError, match="3 of them or 6 of them"):
        MarginSettings(mm=mm)


def test_limits_of_another_patient_or_frame_are_refused():
    grid = centred_grid(1, 20)
    gtv = replace(ball(grid, 2), identity=Identity.from_dicom("A", "", "1.1"))
    for patient, frame, cause in [("B", "1.1", "different patients"), ("A", "1.2", "frames of reference")]:
        other = replace(ball(centred_grid(2, 20), 8), identity=Identity.from_dicom(patient, "", frame))
        with pytest.raises(InputError, match=cause):
            margin(gtv, inside=other)
        with pytest.raises(InputError, match=cause):
            margin(gtv, barriers=[Barrier(other)])
        assert margin(gtv, MarginSettings(same_patient=True), inside=other).mask.identity == gtv.identity


def test_a_probability_map_is_cut_at_a_half():
    grid = centred_grid(1, 40)
    soft = Volume(1 / (1 + np.exp(np.linalg.norm(coordinates(grid), axis=0) - 8.2)), grid)
    assert np.array_equal(grow(soft, 3), grow(ball(grid, 8.2), 3))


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
        (gtv, {"barriers": [Barrier(ball(grid, 6))]}, "wholly in the barrier"),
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
    within = ndimage.distance_transform_edt(~source, spacing) <= mm
    assert np.array_equal(grown.mask.array, within | to_nearest_slice(source, spacing, mm))


@pytest.mark.parametrize("spacing", [1, 0.6, (0.6, 0.6, 1.25)])
def test_a_wall_that_touches_the_mask_casts_no_shadow_on_the_other_side(spacing):
    grid = centred_grid(spacing, 40)
    gtv = where(grid, lambda x, y, z: (x**2 + y**2 + z**2 <= 25) & (x < 3.1))
    wall = where(grid, lambda x, y, z: x >= 3.1)
    assert np.array_equal(grow(gtv, 12, barriers=[Barrier(wall)]), grow(gtv, 12) & ~wall.array)


@pytest.mark.parametrize("counts", [(0, 5), (40, 30), (3000, 900)])
def test_the_nearest_goal_is_that_of_all_pairs(counts):
    points, goals = (np.random.default_rng(count).normal(size=(count, 3)) for count in counts)
    pairs = cdist(points, goals)
    distances, rows = nearest(points, goals, limit=0.4)
    within = pairs.min(axis=1) < 0.4
    assert distances == pytest.approx(np.where(within, pairs.min(axis=1), np.inf))
    assert np.array_equal(rows, np.where(within, pairs.argmin(axis=1), len(goals)))
