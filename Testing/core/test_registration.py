"""Alignment on known motions, and transform files against ITK."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import Cancelled, Grid, InputError, Volume, make_phantom
from multispectral.image.resampling import resample_image
from multispectral.image.samples import interpolated
from multispectral.radiotherapy import moved, read_transform, register, resampled, write_transform


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(2.0)


def rigid(degrees, shift):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift
    return matrix


MOTION = rigid((6, -5, 6), (9, -8, 9))


def mean_error_mm(residual, phantom):
    points = phantom.brain.grid.to_ras(np.argwhere(phantom.brain.array))
    return np.linalg.norm(points @ residual[:3, :3].T + residual[:3, 3] - points, axis=1).mean()


def test_thick_mr_slices_far_away_are_aligned_to_a_ct_of_a_tilted_gantry(phantom):
    mr = resampled(phantom.images[1], MOTION, phantom.images[1])
    mr = replace(mr, array=ndimage.uniform_filter1d(mr.array, 3, axis=0)).crop(np.s_[::3, :, :])
    elsewhere = rigid((0, 0, 0), (40, 150, -600))
    tilt = np.eye(4)
    tilt[1, 2:] = 0.2, -8
    tilted = Grid(phantom.ct.grid.shape, phantom.ct.grid.ijk_to_ras @ tilt)
    result = register(moved(mr, elsewhere), Volume(resample_image(phantom.ct, tilted), tilted))
    assert mean_error_mm(result.matrix @ elsewhere @ MOTION, phantom) < 1
    assert result.rotation_degrees == pytest.approx(np.linalg.norm((6, -5, 6)), abs=1)


def test_a_given_transform_is_the_start_and_the_result_repeats(phantom):
    turned = rigid((0, 0, 150), (5, 0, 0))
    moving, initial = moved(phantom.images[2], turned), rigid((2, 0, 0), (0, 3, 0)) @ np.linalg.inv(turned)
    fixed = phantom.images[0].crop(np.s_[::2, ::2, ::2])
    first, second = (register(moving, fixed, initial=initial) for _ in range(2))
    assert mean_error_mm(first.matrix @ turned, phantom) < 1
    assert np.array_equal(first.matrix, second.matrix)


@pytest.mark.parametrize("degrees", [(0, 0, 180), (90, 0, 0), (-70, 95, 50)])
def test_a_head_is_found_in_any_orientation(phantom, degrees):
    turned = rigid(degrees, (-200, 30, 90))
    result = register(moved(phantom.images[2], turned), phantom.ct)
    assert mean_error_mm(result.matrix @ turned, phantom) < 0.5


@pytest.mark.parametrize("box", [np.s_[22:32, :, :], np.s_[55:67, :, :], np.s_[:, 40:52, :]])
def test_a_thin_slab_is_found_at_any_origin(phantom, box):
    away = rigid((3, -4, 5), (100, -80, 200))
    slab = moved(phantom.images[2].crop(box), away)
    assert mean_error_mm(register(slab, phantom.images[0]).matrix @ away, phantom) < 0.5


def test_a_start_that_leads_nowhere_is_left(phantom):
    away = rigid((0, 120, 0), (60, 0, 40))
    result = register(moved(phantom.images[0], away), phantom.ct, initial=np.eye(4))
    assert mean_error_mm(result.matrix @ away, phantom) < 0.5


def test_scale_units_gaps_and_the_order_of_voxels_do_not_matter(phantom):
    mouse = np.diag([0.1, 0.1, 0.1, 1])
    t2 = replace(
        phantom.images[2], array=np.where(phantom.brain.array, phantom.images[2].array * 1e-6, np.nan)
    )
    moving, fixed = moved(t2, mouse @ MOTION).crop(np.s_[::-1, :, ::-1]), moved(phantom.images[0], mouse)
    found = np.linalg.inv(mouse) @ register(moving, fixed).matrix @ mouse
    assert mean_error_mm(found @ MOTION, phantom) < 0.5


def test_another_head_a_mirror_image_and_another_organ_are_refused(phantom):
    t1, t2 = phantom.images[0], phantom.images[2]
    other_head = moved(t2, np.diag([1.08, 0.92, 1.05, 1]))
    organ = Volume.from_array(ndimage.gaussian_filter(np.random.default_rng(0).random((20, 80, 80)), 2), 2)
    for moving, why in (
        (other_head, "anatomy"),
        (organ, "anatomy"),
        (replace(t1, array=t1.array[..., ::-1]), "mirror"),
    ):
        with pytest.raises(InputError, match=why):
            register(moving, t1)
    kept = register(other_head, t1, initial=np.eye(4), keep_doubtful=True)
    assert "doubtful" in kept.warnings[0]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1, 2, -3])] * 3))
def test_any_view_is_interpolated_as_by_scipy(order, steps):
    random = np.random.default_rng(0)
    view = random.integers(0, 100, (9, 10, 11), np.int16).transpose(order)[
        tuple(slice(None, None, s) for s in steps)
    ]
    indices = np.float32(random.uniform(0, 0.99, (3, 50)) * (np.array(view.shape) - 1)[:, None])
    values, *slopes = interpolated(view, indices.copy(), slopes=True)
    assert values == pytest.approx(ndimage.map_coordinates(view, indices, float, order=1), abs=1e-3)
    for step, slope in zip(1e-5 * np.eye(3), slopes, strict=True):
        ahead, here = (
            ndimage.map_coordinates(view, indices + by[:, None], float, order=1) for by in (step, 0 * step)
        )
        assert slope == pytest.approx((ahead - here) / 1e-5, abs=1e-2)


def test_alignment_can_be_cancelled_between_iterations(phantom):
    shares = []

    def cancel_soon(share, activity):
        shares.append(share)
        if len(shares) == 5:
            raise Cancelled

    with pytest.raises(Cancelled):
        register(phantom.images[2], phantom.ct, progress=cancel_soon)
    assert len(shares) == 5


def test_what_cannot_be_aligned_is_refused(phantom):
    ct = phantom.ct
    with pytest.raises(InputError, match="blank"):
        register(replace(ct, array=ct.array * 0), ct)
    with pytest.raises(InputError, match="3D"):
        register(ct.crop(np.s_[40:41, :, :]), ct)
    with pytest.raises(InputError, match="overlap too little"):
        register(ct, ct, initial=rigid((0, 0, 0), (900, 0, 0)))


def test_the_file_takes_fixed_points_to_moving_points_in_lps(tmp_path):
    write_transform(MOTION, tmp_path / "a.tfm")
    moving = np.array([10.0, 20, 30])
    fixed = MOTION[:3] @ [*moving, 1]
    found = sitk.ReadTransform(tmp_path / "a.tfm").TransformPoint(fixed * [-1, -1, 1])
    assert found == pytest.approx(moving * [-1, -1, 1])
    assert read_transform(tmp_path / "a.tfm") == pytest.approx(MOTION)


@pytest.mark.parametrize("name", ["a.tfm", "a.h5", "a.mat"])
def test_other_tools_transforms_are_read_with_their_centre(tmp_path, name):
    transform = sitk.Euler3DTransform((5, 6, 7), 0.1, 0.2, 0.3, (1, 2, 3))
    sitk.WriteTransform(transform, tmp_path / name)
    moving = np.multiply(transform.TransformPoint((-10.0, -20, 30)), [-1, -1, 1])
    assert read_transform(tmp_path / name)[:3] @ [*moving, 1] == pytest.approx([10, 20, 30])


def test_a_transform_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "a.tfm"
    write_transform(MOTION, path)
    path.write_text(path.read_text(), newline="\r\n")
    assert read_transform(path) == pytest.approx(MOTION)


def test_truncated_and_deformable_transforms_are_refused(tmp_path):
    path = tmp_path / "a.tfm"
    write_transform(MOTION, path)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 1, 3):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"a\.tfm"):
            read_transform(path)
    sitk.WriteTransform(sitk.BSplineTransform(3), path)
    with pytest.raises(InputError, match="only linear"):
        read_transform(path)
