"""Grids around the origin, and masks on them from RAS coordinates."""

import numpy as np
from scipy.spatial.transform import Rotation

from multispectral import Grid, Volume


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
