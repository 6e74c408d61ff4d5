"""The grid of a stack of slices, from their positions alone. A tilted gantry stays in it as shear."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...base.errors import InputError
from ...base.limits import check_voxels
from ...image.grid import Grid
from ..stored import LPS_SIGNS, grid_from_lps
from .attributes import DAMAGE
from .slices import Slice

# Scanners round positions, some to a tenth of a millimetre. One missing slice moves others by a third.
POSITION_TOLERANCE_VOXELS = 0.15
# A missing slice doubles a step. Steps that differ by less than this are not a sign of one.
_WIDER = 1.4
# As many equal steps in a row were planned, and are not slices that happen to be missing in turn.
_PLANNED_STEPS = 3


def is_even(slices: Sequence[Slice]) -> bool:
    heights = _heights(slices)
    drift = np.abs(heights - np.linspace(0, heights[-1], len(heights))).max()
    return bool(drift * (len(heights) - 1) <= POSITION_TOLERANCE_VOXELS * heights[-1])


def stacked_grid(slices: Sequence[Slice], path: Path) -> Grid:
    """One plane for each slice, evenly spaced from the first to the last."""
    first = slices[0]
    if len(slices) == 1:
        step = first.normal * first.thickness
    else:
        step = (slices[-1].position - first.position) / (len(slices) - 1)
    steps = np.column_stack([*(first.axes * first.spacing[:, None]), step])
    return grid_from_lps((len(slices), *first.shape), steps, first.position, path)


def regular_grid(slices: Sequence[Slice], path: Path) -> tuple[Grid, np.ndarray]:
    """A grid, and each slice's fractional `k` on it. Among uneven slices, the thinnest lie on its planes."""
    grid = stacked_grid(slices, path)
    indices = grid.to_index([item.position * LPS_SIGNS for item in slices])
    if np.abs(indices[:, 1:]).max() > POSITION_TOLERANCE_VOXELS:
        raise InputError(f"{path}: the slices are shifted against each other, and so are not one volume.")
    levels = np.arange(len(slices), dtype=float)
    if not is_even(slices):
        steps = np.diff(indices[:, 0])
        runs = _runs(steps)
        _check_complete(slices, runs, path)
        finest = min([run for run in runs if len(run) > 1] or runs, key=lambda run: steps[run].mean())
        step, anchor = steps[finest].mean(), indices[finest[0], 0]
        levels = (indices[:, 0] - anchor) / step
        levels[finest[0] : finest[-1] + 2] = range(len(finest) + 1)
        start = math.floor(levels[0] + 0.5)
        levels -= start
        shape = (math.ceil(levels[-1] + 0.5), *grid.shape[1:])
        grid = grid.subgrid((anchor + start * step, 0, 0), (step, 1, 1), shape)
    check_voxels(grid.shape[::-1], str(path))
    return grid, levels


def _heights(slices: Sequence[Slice]) -> np.ndarray:
    return (np.array([item.position for item in slices]) - slices[0].position) @ slices[0].normal


def _runs(steps: np.ndarray) -> list[np.ndarray]:
    """The indices of each run of equal steps."""
    changes = np.abs(np.diff(steps)) > POSITION_TOLERANCE_VOXELS * np.minimum(steps[1:], steps[:-1])
    return np.split(np.arange(len(steps)), np.flatnonzero(changes) + 1)


def _check_complete(slices: Sequence[Slice], runs: list[np.ndarray], path: Path) -> None:
    """A wide step is planned if thicker slices fill it, or if it goes on and the numbering skips nothing."""
    steps, skips = np.diff(_heights(slices)), _skipped_numbers(slices)
    thicknesses = np.array([item.thickness for item in slices])
    thicker = np.maximum(thicknesses[1:], thicknesses[:-1])
    filled = (thicker > thicknesses.min()) & (steps <= thicker * (1 + POSITION_TOLERANCE_VOXELS))

    def step_of(beside: list[np.ndarray]) -> float:
        """That of the nearest run. A single wide step may be a gap itself, and so excuses no other."""
        return min(steps[run[0]] for run in beside[: 1 if len(beside[0]) > 1 else 2])

    for number, run in enumerate(runs):
        usual = max(
            map(step_of, filter(None, (runs[:number][::-1], runs[number + 1 :]))), default=steps.min()
        )
        for gap in run[(steps[run] > _WIDER * usual) & ~filled[run]]:
            if len(run) < _PLANNED_STEPS or skips[gap]:
                raise InputError(
                    f"{path}: the series has a gap: {slices[gap].path.name} and {slices[gap + 1].path.name} "
                    f"lie {steps[gap]:.3g} mm apart, others {usual:.3g} mm. Is a slice missing?"
                )


def _skipped_numbers(slices: Sequence[Slice]) -> np.ndarray:
    with suppress(*DAMAGE):
        counted = np.diff([int(item.header.InstanceNumber) for item in slices])
        if (counted > 0).all() or (counted < 0).all():
            return np.abs(counted) > np.abs(counted).min()
    return np.zeros(len(slices) - 1, bool)
