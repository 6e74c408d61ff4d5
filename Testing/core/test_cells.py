"""Cells, masked smoothing and face neighbours, against the same taken voxel by voxel."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import Grid
from multispectral.image.cells import Cells
from multispectral.image.neighbours import Lattice
from multispectral.image.smoothing import masked_mean, smoothed_probabilities

MATRIX = np.eye(4)
MATRIX[:3] = np.column_stack(
    [Rotation.from_rotvec([0.2, -0.4, 0.3]).as_matrix() * [0.7, -1.1, 3], [5, -8, 13]]
)
GRID = Grid((9, 71, 110), MATRIX)
RANDOM = np.random.default_rng(0)
VALUES, MASK = RANDOM.random(GRID.shape), RANDOM.random(GRID.shape) > 0.3


def ramp(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) @ [0.3, -0.2, 0.5]


def test_blocks_hold_the_sums_of_their_voxels_in_the_mask():
    cells = Cells.covering(GRID, (1, 2, 3))
    places = np.argwhere(MASK)
    assert np.array_equal(cells.holding(places), places // (1, 2, 3))
    expected = np.zeros(cells.grid.shape)
    np.add.at(expected, tuple(cells.holding(places).T), VALUES[MASK])
    assert np.allclose(cells.sums(np.where(MASK, VALUES, np.nan), MASK), expected, atol=1e-5)
    assert np.array_equal(cells.nearest(expected)[MASK], expected[tuple(cells.holding(places).T)])


@pytest.mark.parametrize("side_mm", [0.6, 1.7, 4.0])
def test_a_ramp_keeps_its_place_on_the_way_to_cubic_cells_and_back(side_mm):
    cells = Cells.covering(GRID, side_mm / GRID.spacing)
    assert np.allclose(cells.grid.spacing, side_mm, rtol=1e-3)
    (means,), shares = cells.means([ramp(GRID)], np.ones(GRID.shape, bool))
    inner = (slice(3, -3),) * 3
    assert np.allclose(shares[inner], 1, atol=1e-4)
    assert np.allclose(means[inner], ramp(cells.grid)[inner], atol=0.15)
    assert np.allclose(cells.spread(ramp(cells.grid))[inner], ramp(GRID)[inner], atol=0.15)


def test_cells_may_lie_partly_or_wholly_outside_the_voxels():
    cells = Cells(GRID, GRID.subgrid((0, 64.5, -3.5), (1, 2, 2), (2, 6, 5)))
    assert cells.box == (slice(0, 2), slice(64, 71), slice(0, 6))
    (means,), shares = cells.means([VALUES], np.ones(GRID.shape, bool))
    assert shares[0, :, 2].tolist() == [1, 1, 1, 0.5, 0, 0] and not means[shares == 0].any()
    assert means[1, 3, 2] == pytest.approx(VALUES[1, 70, :2].mean())
    assert not Cells(GRID, GRID.subgrid(500, 2, (3, 3, 3))).sums(VALUES).any()


def test_a_masked_mean_is_a_weighted_mean_of_the_masks_voxels():
    sigma, centre = (0.5, 1.5, 2.0), (0, 30, 108)
    impulse = np.zeros(GRID.shape)
    impulse[centre] = 1
    weights = ndimage.gaussian_filter(impulse, sigma, mode="constant", truncate=2.2) * MASK
    assert masked_mean(VALUES, MASK, sigma)[centre] == pytest.approx(np.average(VALUES, weights=weights))
    both = np.stack([VALUES, 1 - VALUES])
    smoothed = smoothed_probabilities(both[:, MASK].astype(np.float32), MASK, sigma)
    assert np.allclose(smoothed, masked_mean(both, MASK, sigma)[:, MASK], atol=1e-5)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("step", [-200, -3, -1, 1, 2, 70])
def test_a_step_on_the_lattice_never_leaves_its_row(axis, step):
    places = np.argwhere(MASK)
    wanted = places + step * np.eye(3, dtype=int)[axis]
    present = (wanted[:, axis] >= 0) & (wanted[:, axis] < MASK.shape[axis])
    present[present] = MASK[tuple(wanted[present].T)]
    found = places[Lattice(MASK, GRID.spacing).beside(axis, step)]
    assert np.array_equal(found, np.where(present[:, None], wanted, places))
