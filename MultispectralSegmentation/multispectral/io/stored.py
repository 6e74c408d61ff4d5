"""What every reader returns, and the geometry that the formats share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from ..image.grid import Grid
from ..image.identity import UNKNOWN, Identity

LPS_SIGNS = np.array([-1.0, -1.0, 1.0])
SWAP_LPS_RAS = np.diag([*LPS_SIGNS, 1.0])
IDENTITY_KEY = "MultispectralIdentity"


@dataclass(frozen=True, eq=False)
class Stored:
    """A file's content. `frames` is `(frames, k, j, i)`: time points, layers or colours come first."""

    frames: np.ndarray
    grid: Grid
    header: Mapping[str, str] = field(default_factory=dict)
    identity: Identity = UNKNOWN
    label_names: Mapping[int, str] = field(default_factory=dict)


def grid_from_lps(shape: tuple[int, ...], steps: np.ndarray, origin: np.ndarray, source: Path) -> Grid:
    """`steps` has one column in LPS millimetres for each of i, j and k."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = steps, origin
    return checked_grid(shape, SWAP_LPS_RAS @ matrix, source)


def checked_grid(shape: tuple[int, ...], ijk_to_ras: np.ndarray, source: Path) -> Grid:
    try:
        return Grid(shape, ijk_to_ras)
    except InputError as error:
        raise InputError(f"{source}: the header's size, spacing or orientation is not usable.") from error


def without_equal_colours(colours: np.ndarray) -> np.ndarray:
    """Only the first, if the picture is grey."""
    return colours[:1] if (colours[1:] == colours[0]).all() else colours


def ijk_to_lps(grid: Grid) -> np.ndarray:
    return SWAP_LPS_RAS @ grid.ijk_to_ras
