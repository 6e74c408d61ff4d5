"""Gestures as voxels, and which of two marks holds."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies
from scipy.spatial.transform import Rotation

from multispectral import Grid, Segment, Volume
from multispectral.image.placement import filled_part
from SeedTumorDetectLib.outlining.finding import Found, heldToPaint
from SeedTumorDetectLib.outlining.gestures import (
    BOX,
    LASSO,
    SCRIBBLE,
    Gesture,
    coveredVoxels,
    oppositeCorners,
)
from SeedTumorDetectLib.outlining.marks import Marks
from SeedTumorDetectLib.outlining.patches import labelsOn

GRID = Grid((10, 12, 14), [[0, -1.5, 0, 20], [1, 0, 0, -12], [0, 0, -3, 15], [0, 0, 0, 1]])
QUICK = settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
SEEDS = strategies.integers(0, 2**32 - 1)


def plane(seed):
    """A random origin, and two directions at a right angle."""
    random = np.random.default_rng(seed)
    return random.uniform(-20, 20, 3), Rotation.from_quat(random.normal(size=4)).as_matrix()[:2]


@QUICK
@given(SEEDS)
def test_a_lasso_in_any_plane_covers_its_disc_and_no_more(seed):
    origin, axes = plane(seed)
    angles = np.linspace(0, 2 * np.pi, 60)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    covered = coveredVoxels(Gesture.at(LASSO, True, origin + 12 * ring @ axes), GRID)
    offsets, halfVoxel = GRID.to_ras(covered) - origin, np.linalg.norm(GRID.spacing) / 2
    assert np.abs(offsets @ np.cross(*axes)).max() <= halfVoxel + 0.01
    assert np.linalg.norm(offsets @ axes.T, axis=1).max() <= 12.4 + halfVoxel
    within = np.rint(GRID.to_index(origin + np.concatenate([radius * ring for radius in range(11)]) @ axes))
    assert np.mean([voxel in covered.tolist() for voxel in within.tolist()]) > 0.95


@QUICK
@given(SEEDS)
def test_a_scribble_has_no_gaps(seed):
    from scipy import ndimage

    origin, axes = plane(seed)
    covered = coveredVoxels(Gesture.at(SCRIBBLE, True, origin + [[0, 0], [25, 3], [9, 30]] @ axes), GRID)
    drawn = np.zeros(np.ptp(covered, axis=0) + 1, bool)
    drawn[tuple((covered - covered.min(axis=0)).T)] = True
    assert ndimage.label(drawn, np.ones((3, 3, 3)))[1] == 1


@pytest.mark.parametrize("degrees", [10, 45, 80])
def test_a_square_that_is_turned_in_a_slice_keeps_its_size(degrees):
    axes = Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2]
    square = Gesture.at(BOX, True, 10 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ axes)
    assert np.abs(oppositeCorners(square, GRID)) == pytest.approx(np.array([[10, 10, 0]] * 2), abs=1e-4)


@QUICK
@given(SEEDS, strategies.lists(strategies.tuples(strategies.booleans(), strategies.booleans()), max_size=6))
def test_every_voxel_ends_on_the_side_of_its_last_stroke_or_edit_whatever_is_found(seed, steps):
    random, marks, expected = np.random.default_rng(seed), Marks(), np.full(GRID.shape, -1)
    present = (random.random(GRID.shape) < 0.5).astype(np.uint8)
    for byBrush, inside in steps:
        k, (top, bottom), (left, right) = (
            random.integers(10),
            *np.sort(random.choice(12, (2, 2), replace=False)),
        )
        area, edited = np.zeros(GRID.shape, bool), present.copy()
        area[k, top : bottom + 1, left : right + 1] = True
        edited[area] = inside
        if byBrush:
            marks = marks.afterEdits(Volume(present, GRID), filled_part(Volume(edited, GRID)), parts=False)
            area &= edited != present
        else:
            corners = GRID.to_ras([(k, top, left), (k, top, right), (k, bottom, right), (k, bottom, left)])
            marks = marks.after(Gesture.at(LASSO, inside, corners), GRID)
        present, expected[area] = edited, inside
    found = (random.random(GRID.shape) < 0.5).astype(np.uint8)
    held = heldToPaint(
        Found(Volume(found, GRID), [Segment(1, "", (0, 0, 0))], [], {}, []), marks.painted, GRID
    )
    assert np.array_equal(labelsOn(GRID, held), np.where(expected < 0, found, expected))
