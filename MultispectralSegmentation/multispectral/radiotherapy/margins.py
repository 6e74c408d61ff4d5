"""A margin in millimetres, measured around barriers.

A voxel belongs to it if a path of at most that length joins its centre to a voxel centre of the mask,
without touching a barrier. Where the mask is in sight this is the Euclidean distance, as in Slicer's Margin
effect. An allowance counts from the barrier's surface: with 5 mm, the margin ends 5 mm into a ventricle, or
4 mm beyond a 1 mm falx. Margins by direction follow the patient's axes, and are elliptical between them. On
an oblique grid, a direction without a margin may gain up to a voxel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from ..base.checkpoints import cancellable
from ..base.errors import InputError
from ..base.limits import MAX_MARGIN_MM, check_voxels
from ..base.progress import Progress, silent
from ..base.threads import one_blas_thread
from ..image.distance import ROUNDING, nearest_distances
from ..image.given_masks import as_mask
from ..image.grid import Box, Grid, bounding_box, first_corner
from ..image.identity import one_patient
from ..image.morphology import dilate
from ..image.placement import (
    blocked_voxels,
    check_no_failed_click,
    check_one_frame,
    nearest_border_points,
    regridded,
    trimmed,
)
from ..image.resampling import resample_labels
from ..image.volume import Volume
from ..settings.base import Option
from ..settings.margin import MarginSettings
from .detours import path_lengths, within_reach
from .reach import SIDES, Reach

_BOTH_SIDES = ("left-right", "anterior-posterior", "superior-inferior")
_ALLOWANCE = Option("", number=float, bounds=(0, MAX_MARGIN_MM))
# Whole voxels miss a margin notably by more than either of these.
_NOTABLE_SHARE, _NOTABLE_MM = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class Barrier:
    """A mask, on any grid, that a margin goes around. The margin ends `allowed_mm` after entering it."""

    mask: Volume
    allowed_mm: float = 0.0

    def __post_init__(self) -> None:
        allowed = _ALLOWANCE.checked(f"The allowance into {self.mask}", self.allowed_mm)
        object.__setattr__(self, "allowed_mm", allowed)
        object.__setattr__(self, "mask", as_mask(self.mask))


@dataclass(frozen=True, eq=False)
class Margin:
    """`mask` holds the input with its margin. `achieved_mm` is what whole voxels make of it, by direction."""

    mask: Volume
    volume_ml: float
    achieved_mm: dict[str, float]
    warnings: list[str]


class _Wall(NamedTuple):
    """A barrier on the working grid. `place` is how messages say that something lies in it."""

    blocked: np.ndarray
    barrier: Barrier
    place: str


@cancellable
def margin(
    mask: Volume,
    settings: MarginSettings | None = None,
    *,
    barriers: Sequence[Barrier] = (),
    inside: Volume | None = None,
    progress: Progress = silent,
) -> Margin:
    """Grow a mask by the shortest paths that avoid `barriers` and stay in `inside`, on the mask's grid.

    Parts of the mask that lie in a barrier are kept but do not grow, so an outline that strays into the
    falx does not open the other hemisphere. Negative margins then shrink the result, whatever the barriers.
    """
    check_no_failed_click(mask)
    near = cropped_margin(trimmed(mask), mask.grid, settings or MarginSettings(), barriers, inside, progress)
    return replace(near, mask=regridded(near.mask, mask.grid))


@one_blas_thread()
def cropped_margin(
    mask: Volume,
    image: Grid,
    settings: MarginSettings,
    barriers: Sequence[Barrier] = (),
    inside: Volume | None = None,
    progress: Progress = silent,
) -> Margin:
    """As `margin`, from a trimmed mask on a box of `image` to another box, whatever the image's size."""
    limits = [*(barrier.mask for barrier in barriers), *([inside] if inside else [])]
    identity = one_patient([mask, *limits], settings.same_patient)
    for limit in limits:
        check_one_frame(mask, limit, settings.same_patient)
    progress(0, "Growing the margin")
    whole, sides = image.canonical(), np.array(settings.sides_mm)
    outwards = Reach(sides.clip(min=0), whole)
    # The left border moves in as what lies outside grows to the right.
    inwards = Reach((-sides).clip(min=0).reshape(3, 2)[:, ::-1].ravel(), whole)
    box = cast(Box, whole.box_around(mask.grid, outwards.extent))
    grid = whole.crop(box)
    source = resample_labels(mask, grid)

    walls = [_wall(barrier, grid, image, mask) for barrier in barriers]
    if inside is not None:
        walls.append(_outside(as_mask(inside), grid, source, mask))
    warnings = []
    result = source
    if outwards.mm:
        warnings = _overlaps(source, walls, grid, mask)
        result = _grow(source, grid, outwards, walls, progress)
    lost = _voxels_beyond_edge(source, result, grid, outwards, box, whole)
    if inwards.mm:
        result = _shrink(result, grid, inwards, whole.axes)
        if not result.any():
            raise InputError(f"Nothing is left of {mask} after shrinking it by {inwards.mm:g} mm.")

    achieved, is_missed = _achieved(outwards, inwards, sides.reshape(3, 2), whole)
    if is_missed:
        asked = ", ".join(f"{mm:g}" for mm in np.atleast_1d(settings.mm))
        listed = ", ".join(f"{mm:.1f} mm {direction}" for direction, mm in achieved.items())
        warnings.append(f"The voxels cannot represent {asked} mm around {mask}. The margin is {listed}.")
    if lost:
        warnings.append(f"The image's edge cuts {lost * grid.voxel_ml:.3g} mL off the margin around {mask}.")
    progress(1, "Growing the margin")
    volume_ml = int(np.count_nonzero(result)) * grid.voxel_ml
    return Margin(Volume(result.view(np.uint8), grid, identity=identity), volume_ml, achieved, warnings)


def margin_box(core: Grid, grid: Grid, mm: float) -> Box:
    """The box of `grid` that holds a margin of `mm` around `core`, which is a part of it."""
    return cast(Box, grid.box_around(core, Reach(mm, grid).extent))


def _wall(barrier: Barrier, grid: Grid, image: Grid, mask: Volume) -> _Wall:
    own = barrier.mask
    blocked = blocked_voxels(own, grid)
    if not blocked.any() and image.box_around(trimmed(own).grid) is None:
        raise InputError(f"{own}: the barrier does not overlap the image of {mask}. Are they aligned?")
    return _Wall(blocked, barrier, f"in the barrier {own}")


def _outside(inside: Volume, grid: Grid, source: np.ndarray, mask: Volume) -> _Wall:
    blocked = blocked_voxels(inside, grid, outside=True)
    if blocked[source].all():
        raise InputError(f"{mask} lies wholly outside {trimmed(inside)}, to which its margin is limited.")
    return _Wall(blocked, Barrier(inside), f"outside {inside}")


def _overlaps(source: np.ndarray, walls: Sequence[_Wall], grid: Grid, mask: Volume) -> list[str]:
    """Warnings of the parts that will not grow. A mask of which nothing would is refused."""
    covered = [(wall.place, under) for wall in walls if (under := wall.blocked[source]).any()]
    if covered and np.logical_or.reduce([under for _, under in covered]).all():
        places = " or ".join(place for place, _ in covered)
        raise InputError(f"{mask} lies wholly {places}, so it would get no margin. Leave that barrier out.")
    return [
        f"{np.count_nonzero(under) * grid.voxel_ml:.3g} mL of {mask} lie {place}. They are kept."
        for place, under in covered
    ]


def _grow(
    source: np.ndarray, grid: Grid, reach: Reach, walls: Sequence[_Wall], progress: Progress
) -> np.ndarray:
    """Stop at every wall, then go on from there for each allowance, as far as the margin itself reaches.

    Thinning a barrier by its allowance would be simpler, but would remove a thin one altogether.
    """

    def closed_to(depth: float) -> np.ndarray | None:
        closed = [wall.blocked for wall in walls if wall.barrier.allowed_mm < depth]
        return np.logical_or.reduce(closed) if closed else None

    stopped = within_reach(source, grid, reach, closed_to(np.inf))
    grown = stopped | source
    met = [
        (wall, front)
        for wall in walls
        if wall.barrier.allowed_mm and (front := stopped & dilate(wall.blocked)).any()
    ]
    for number, (wall, front) in enumerate(met, 1):
        progress(number / (len(met) + 1), "Growing into barriers")
        closed = closed_to(wall.barrier.allowed_mm)
        further = within_reach(source, grid, reach, closed) & ~grown
        grown[tuple(_within_allowance(further, front, grid, wall, closed).T)] = True
    return grown


def _within_allowance(
    further: np.ndarray, front: np.ndarray, grid: Grid, wall: _Wall, closed: np.ndarray | None
) -> np.ndarray:
    """Indices of the `further` voxels within the allowance of where the `front` meets the barrier.

    That is on the barrier's own voxels, since it blocks up to a voxel more of another grid.
    """
    leaning, barrier = _leaning(np.argwhere(front), wall.blocked), wall.barrier
    starts = grid.to_ras(leaning.round())
    entries = nearest_border_points(barrier.mask, grid.to_ras(leaning), grid)
    gap, allowed = np.linalg.norm(entries - starts, axis=1).max(), barrier.allowed_mm * ROUNDING
    box, lengths = path_lengths(front, grid, Reach(allowed + gap, grid), closed)
    near = further[box] & (lengths <= allowed + gap)
    voxels, within = np.argwhere(near) + first_corner(box), lengths[near] <= allowed - gap
    within[~within] = nearest_distances(grid.to_ras(voxels[~within]), entries, allowed) < np.inf
    return voxels[within]


def _leaning(voxels: np.ndarray, blocked: np.ndarray) -> np.ndarray:
    """A point in each voxel for each blocked neighbour, a hair towards it, so that no tie loses a face."""
    steps = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    rows, faces = np.nonzero(np.pad(blocked, 1)[*np.moveaxis(voxels[:, None] + steps + 1, -1, 0)])
    return voxels[rows] + 1e-6 * steps[faces]


def _shrink(mask: np.ndarray, grid: Grid, reach: Reach, axes: Sequence[int]) -> np.ndarray:
    """What lies past the image along these `axes` counts as outside, so a cropped file shrinks alike."""
    widths = np.isin(range(3), axes).astype(int)
    outside = np.pad(~mask, widths[:, None], constant_values=True)
    reached = within_reach(outside, Grid(outside.shape, grid.ijk_to_ras), reach)
    return ~reached[tuple(slice(width, width + side) for width, side in zip(widths, mask.shape, strict=True))]


def _achieved(
    outwards: Reach, inwards: Reach, asked_mm: np.ndarray, grid: Grid
) -> tuple[dict[str, float], bool]:
    """The margin in whole voxels by direction, and whether any notably misses what was asked for."""
    whole_mm = outwards.achieved_mm() - inwards.achieved_mm()[:, ::-1]
    directions = sorted(outwards.sides[axis][0][0] for axis in grid.axes)
    achieved: dict[str, float] = {}
    for across in directions:
        is_alike = np.ptp(asked_mm[across]) == 0 and np.ptp(whole_mm[across]) < 1e-3
        names = [_BOTH_SIDES[across]] if is_alike else SIDES[across]
        achieved |= dict(zip(names, whole_mm[across].tolist(), strict=False))
    missed = np.abs(whole_mm - asked_mm) > np.minimum(_NOTABLE_SHARE * np.abs(asked_mm), _NOTABLE_MM)
    return achieved, bool(missed[directions].any())


def _voxels_beyond_edge(
    source: np.ndarray, grown: np.ndarray, grid: Grid, reach: Reach, box: Box, whole: Grid
) -> int:
    """How many voxels the margin would have past the image, if the barriers went straight on there."""
    widths = np.zeros((3, 2), int)
    filled, steps = bounding_box(source), reach.extent
    for axis in whole.axes:
        first, last = box[axis].start + filled[axis].start, box[axis].start + filled[axis].stop
        widths[axis] = max(steps[axis] - first, 0), max(last + steps[axis] - whole.shape[axis], 0)
    if not widths.any():
        return 0
    shape = tuple(np.add(grid.shape, widths.sum(axis=1)))
    check_voxels(shape, f"A margin of {reach.mm:g} mm")
    reached = within_reach(np.pad(source, widths), Grid(shape, grid.ijk_to_ras), reach)
    reached &= np.pad(grown, widths, mode="edge") & np.pad(np.zeros_like(grown), widths, constant_values=True)
    return int(np.count_nonzero(reached))
