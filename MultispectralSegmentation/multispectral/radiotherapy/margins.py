"""A margin in millimetres, measured around barriers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..base.errors import InputError
from ..base.limits import check_voxels
from ..base.progress import Progress, silent
from ..base.threads import one_blas_thread
from ..image.distance import ROUNDING, steps_within
from ..image.grid import Box, Grid, bounding_box
from ..image.placement import blocked_voxels, trimmed
from ..image.resampling import resample_labels
from ..image.volume import Volume
from ..settings.margin import MarginSettings
from .detours import within_distance

_DIRECTIONS = ("superior-inferior", "anterior-posterior", "left-right")
# A margin falls notably short when it loses more than either of these.
_NOTABLE_SHARE, _NOTABLE_MM = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class Barrier:
    """A mask, on any grid, that a margin goes around. The margin ends `allowed_mm` after entering it."""

    mask: Volume
    allowed_mm: float = 0.0

    def __post_init__(self) -> None:
        allowed = MarginSettings.options()["mm"].checked(f"The allowance into {self.mask}", self.allowed_mm)
        object.__setattr__(self, "allowed_mm", allowed)


@dataclass(frozen=True, eq=False)
class Margin:
    """`mask` holds the input and its margin. `achieved_mm` is what whole voxels make of it, by direction."""

    mask: Volume
    volume_ml: float
    achieved_mm: dict[str, float]
    warnings: list[str]


@one_blas_thread()
def margin(
    mask: Volume,
    settings: MarginSettings | None = None,
    *,
    barriers: Sequence[Barrier] = (),
    inside: Volume | None = None,
    progress: Progress = silent,
) -> Margin:
    """Grow a mask by the shortest paths that avoid `barriers` and stay in `inside`, on the mask's grid.

    The result always contains the mask. Parts of it that lie in a barrier are kept but do not grow, so an
    outline that strays into the falx does not open the other hemisphere.
    """
    mm = (settings or MarginSettings()).mm
    progress(0, "Growing the margin")
    whole = mask.grid.canonical()
    core = trimmed(mask)
    box = margin_box(core.grid, whole, mm)
    grid = whole.crop(box)
    source = resample_labels(core, grid)

    walls = [(_wall(barrier.mask, grid, mask), barrier.allowed_mm) for barrier in barriers]
    places = [f"in the barrier {barrier.mask}" for barrier in barriers]
    if inside is not None:
        walls.append((_outside(inside, grid, source, mask), 0.0))
        places.append(f"outside {inside}")
    warnings = [
        f"{overlap * grid.voxel_ml:.3g} mL of {mask} lie {place}. They are kept."
        for (wall, _), place in zip(walls, places, strict=True)
        if (overlap := np.count_nonzero(source & wall))
    ]
    grown = _grow(source, grid, mm, walls, progress)

    achieved = {_DIRECTIONS[axis]: _whole_steps(mm, whole.spacing[axis]) for axis in reversed(whole.axes)}
    if mm - min(achieved.values(), default=mm) > min(_NOTABLE_SHARE * mm, _NOTABLE_MM):
        listed = ", ".join(f"{value:.1f} mm {direction}" for direction, value in achieved.items())
        warnings.append(f"The voxels cannot represent {mm:g} mm around {mask}. The margin is {listed}.")
    if lost := _voxels_beyond_edge(source, grown, grid, mm, box, whole):
        warnings.append(f"The image's edge cuts {lost * grid.voxel_ml:.3g} mL off the margin around {mask}.")
    progress(1, "Growing the margin")
    placed = np.ascontiguousarray(resample_labels(Volume(grown.view(np.uint8), grid), mask.grid))
    return Margin(Volume(placed, mask.grid), int(np.count_nonzero(grown)) * grid.voxel_ml, achieved, warnings)


def margin_box(core: Grid, grid: Grid, mm: float) -> Box:
    """The box of `grid` that holds everything within `mm` of `core`, which is a part of it."""
    return cast(Box, grid.box_around(core, steps_within(mm, grid)))


def _wall(barrier: Volume, grid: Grid, mask: Volume) -> np.ndarray:
    blocked = blocked_voxels(barrier, grid)
    if not blocked.any() and mask.grid.box_around(trimmed(barrier).grid) is None:
        raise InputError(f"{barrier}: the barrier does not overlap the image of {mask}. Are they aligned?")
    return blocked


def _outside(inside: Volume, grid: Grid, source: np.ndarray, mask: Volume) -> np.ndarray:
    blocked = blocked_voxels(inside, grid, outside=True)
    if blocked[source].all():
        raise InputError(f"{mask} lies wholly outside {trimmed(inside)}, to which its margin is limited.")
    return blocked


def _grow(
    source: np.ndarray, grid: Grid, mm: float, walls: list[tuple[np.ndarray, float]], progress: Progress
) -> np.ndarray:
    """Stop at every wall, then go on from there for each allowance, as far as the margin itself reaches.

    Thinning a barrier by its allowance would be simpler, but would remove a thin one altogether.
    """

    def closed_to(depth: float) -> np.ndarray | None:
        closed = [wall for wall, allowed in walls if allowed < depth]
        return np.logical_or.reduce(closed) if closed else None

    stopped = within_distance(source, grid, mm, closed_to(np.inf))
    grown = stopped | source
    depths = sorted({allowed for wall, allowed in walls if allowed > 0 and wall.any()})
    for number, depth in enumerate(depths, 1):
        progress(number / (len(depths) + 1), "Growing into barriers")
        closed = closed_to(depth)
        further = within_distance(source, grid, mm, closed) & ~grown
        if further.any():
            box = bounding_box(further, steps_within(depth, grid))
            near = within_distance(
                stopped[box], grid.crop(box), depth, None if closed is None else closed[box]
            )
            grown[box] |= further[box] & near
    return grown


def _whole_steps(mm: float, spacing: float) -> float:
    return float(np.floor(mm * ROUNDING / spacing) * spacing)


def _voxels_beyond_edge(
    source: np.ndarray, grown: np.ndarray, grid: Grid, mm: float, box: Box, whole: Grid
) -> int:
    """How many voxels the margin would have past the image, if the barriers went straight on there."""
    widths = np.zeros((3, 2), int)
    filled, steps = bounding_box(source), steps_within(mm, grid)
    for axis in whole.axes:
        first, last = box[axis].start + filled[axis].start, box[axis].start + filled[axis].stop
        widths[axis] = max(steps[axis] - first, 0), max(last + steps[axis] - whole.shape[axis], 0)
    if not widths.any():
        return 0
    shape = tuple(np.add(grid.shape, widths.sum(axis=1)))
    check_voxels(shape, f"A margin of {mm:g} mm")
    reached = within_distance(np.pad(source, widths), Grid(shape, grid.ijk_to_ras), mm)
    reached &= np.pad(grown, widths, mode="edge") & np.pad(np.zeros_like(grown), widths, constant_values=True)
    return int(np.count_nonzero(reached))
