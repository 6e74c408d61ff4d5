"""Training examples: a view of a generated case, and the marks that a user might make on it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from multispectral.image.morphology import dilate
from multispectral.lesion.inputs import CellMarks, shows_no_oedema, slot_maps, spread

from .generator.canvas import Canvas, Dice
from .generator.cases import KINDS, Case, make_case
from .generator.heads import Head

# A case takes about as long to make as to learn from, so it is shown in more ways than one.
_USES = 2
_CASES_AT_ONCE = 12
_EXTRAS = {"any": 3, "ct": 2, "adc": 1, "dwi": 1, "pet": 1, "t2": 1}


@dataclass(frozen=True, eq=False)
class Example:
    """`truth` is `(3, k, j, i)`: the whole, the core and what enhances.

    The marks are about the `core` or about the whole, or else no lesion is `present` at them.
    """

    kind: str
    maps: dict[str, np.ndarray]
    marks: CellMarks
    core: bool
    truth: np.ndarray
    present: bool
    corrections: int = 0

    @property
    def target(self) -> np.ndarray:
        return self.truth[int(self.core)]


def examples(dice: Dice, heads: Sequence[Head], shape: Sequence[int]) -> Iterator[Example]:
    while True:
        some = [example for _ in range(_CASES_AT_ONCE) for example in _from_one_case(dice, heads, shape)]
        yield from (some[index] for index in dice.rng.permutation(len(some)))


def corrected(example: Example, found: np.ndarray, dice: Dice) -> Example | None:
    """The example with one more mark, in the deeper of the errors in the mask that was `found`."""
    truth = example.truth
    if dice.chance(0.2):
        truth = truth.copy()
        truth[int(example.core)] = _with_opinion(example.target, dice)
    wanted, seen = truth[int(example.core)] > 0.5, example.maps["unseen"] == 0
    errors = {"inside": wanted & ~found, "outside": found & ~wanted & seen}
    sigma = found.shape[-1] / 40 * dice.between(1, 2)
    depths = {side: spread(error, sigma) * error for side, error in errors.items()}
    side = max(depths, key=lambda side: depths[side].max())
    if not errors[side].any():
        return None
    mark = (
        _stroke(errors[side], depths[side], dice) if dice.chance(0.15) else depths[side] == depths[side].max()
    )
    marks = CellMarks(example.marks.inside & wanted, example.marks.outside & ~wanted)
    marks = replace(
        example.marks, **{"inside": marks.inside, "outside": marks.outside, side: getattr(marks, side) | mark}
    )
    return replace(example, marks=marks, truth=truth, corrections=example.corrections + 1)


def _from_one_case(dice: Dice, heads: Sequence[Head], shape: Sequence[int]) -> Iterator[Example]:
    name = dice.pick({name: kind.share[shape[0] == 1] for name, kind in KINDS.items()})
    kind = KINDS[name]
    sequences = dice.pick(kind.exams).split()
    if kind.in_head and dice.chance(0.05):
        sequences += [extra for extra in [dice.pick(_EXTRAS)] if extra not in sequences]
    core = shows_no_oedema(sequences) or dice.chance(0.48 if "t1c" in sequences else 0.05)
    # The core of a tumour that does not enhance is much a matter of opinion, and teaches little.
    core &= name != "low-grade glioma" or shows_no_oedema(sequences) or dice.chance(0.5)
    first_look = name.startswith("healthy") or dice.chance(0.42)
    frame = partial(_view, dice, shape, core, first_look)
    case = make_case(kind, sequences, dice, frame, heads[dice.count(0, len(heads) - 1)])
    for use in range(_USES):
        if example := _example(name, _mirrored(case, dice) if use else case, core, first_look, dice):
            yield example


def _mirrored(case: Case, dice: Dice) -> Case:
    turn = (..., *(slice(None, None, -1 if dice.chance(0.5) else 1) for _ in range(3)))
    arrays: dict[str, Any] = {
        name: value for name, value in vars(case).items() if isinstance(value, np.ndarray)
    }
    return replace(case, **{name: array[turn].swapaxes(-1, -2).copy() for name, array in arrays.items()})


def _example(kind: str, case: Case, core: bool, first_look: bool, dice: Dice) -> Example | None:
    shape, blind = case.whole.shape, shows_no_oedema(case.sequences)
    seen = _field_of_view(shape, 0.35 if first_look and not KINDS[kind].in_head else 0.04, dice)
    truth = np.stack([case.core if blind else case.whole, case.core, case.enhancing]) * seen
    hidden = dice.chance(0.13 if len(case.sequences) <= 2 else 0.05)
    roles = [None if name == "any" or (hidden and dice.chance(0.8)) else name for name in case.sequences]
    # Where nobody has said that the image is a T1, the whole is asked for and the core is all there is.
    core = core and not (blind and not shows_no_oedema(roles) and dice.chance(0.7))
    peak = float(truth[int(core)].max())
    if present := peak >= 0.08:
        # A lesion smaller than a cell still shows where to look closer.
        truth = np.minimum(truth / peak, 1)
        wanted = truth[int(core)] > 0.5
        whole, nothing = truth[0] > 0.5, np.zeros(shape, bool)
        steps = shape[-1] // 40
        if (
            dice.chance(0.09 if first_look else 0.02)
            and (far := (case.normal > 0.9) & seen & ~dilate(whole, 9 * steps)).any()
        ):
            marks, present = CellMarks(_click(_suspicious(case, far, dice), first_look, dice), nothing), False
        elif (
            dice.chance(0.045)
            and (beside := dilate(whole, dice.count(1, 3) * steps) & ~wanted & (case.normal > 0.5)).any()
        ):
            # In the oedema beside a core, or in a rim too faint to see.
            marks = CellMarks(_click(beside, first_look, dice), nothing)
        else:
            marks = _first_marks(wanted, first_look, dice)
        pieces, count = ndimage.label(wanted)
        if count > 1 and (clicked := pieces[marks.inside & wanted]).size:
            truth[int(core) :] *= ~wanted | np.isin(pieces, clicked)
    elif kind.startswith("healthy") and (normal := (case.normal > 0.9) & seen).any():
        marks = CellMarks(_click(_suspicious(case, normal, dice), True, dice), np.zeros(shape, bool))
    else:
        return None
    maps = slot_maps(np.where(seen, case.images, np.float32("nan")), roles, case.surroundings)
    return Example(kind, maps, marks, core, truth, present)


def _suspicious(case: Case, normal: np.ndarray, dice: Dice) -> np.ndarray:
    """Half the time, only the brightest of the normal cells: those are what passes for a lesion."""
    image = case.images[dice.count(0, len(case.images) - 1)]
    return normal & (image >= np.quantile(image[normal], 0.8 * dice.chance(0.5)))


def _first_marks(wanted: np.ndarray, first_look: bool, dice: Dice) -> CellMarks:
    nothing = np.zeros_like(wanted)
    if first_look or dice.chance(0.52):
        return CellMarks(_click(wanted, first_look, dice), nothing)
    if dice.chance(0.76):
        return CellMarks(nothing, nothing, *_box(wanted, dice))
    depth = spread(wanted, 2) * wanted
    if dice.chance(0.5):
        return CellMarks(_stroke(wanted, depth, dice), nothing)
    # A lasso or a brush in one slice, at times with a ring around it.
    plane = np.zeros_like(wanted)
    axis = dice.count(0, 2) if len(wanted) > 1 else 0
    np.moveaxis(plane, axis, 0)[np.unravel_index(depth.argmax(), depth.shape)[axis]] = True
    around = dilate(wanted, dice.count(1, 4))
    ring = dilate(around) & ~around & plane & dice.chance(0.4)
    return CellMarks(plane & (depth >= dice.between(0.01, 0.8) * depth.max()), ring)


def _view(
    dice: Dice, shape: Sequence[int], core: bool, first_look: bool, core_mm: float, whole_mm: float
) -> Canvas:
    """A first look is centred near a click and knows no size. Later ones fit the lesion roughly."""
    width = core_mm if core else whole_mm
    if not first_look:
        # Some were fitted to a mere part of the lesion, which then runs out of the view.
        room, stray = (
            (dice.log_between(1.05, 2.2), 0.07) if dice.chance(0.85) else (dice.between(0.4, 1), 0.15)
        )
        span = max(width * room, dice.between(12, 24))
    else:
        span, stray = (
            (dice.between(90, 200) if dice.chance(0.8 if width > 15 else 0.4) else dice.log_between(16, 90)),
            0.15,
        )
    centre = dice.rng.normal(0, stray * width, 3)
    cell = span / shape[-1]
    if shape[0] > 1:
        return Canvas(dice, shape, cell, centre)
    thickness = min(dice.between(1, 6.5), core_mm / 2)
    centre[0] = dice.between(-0.2, 0.2) * core_mm
    return Canvas(dice, (3, *shape[1:]), (thickness / 3, cell, cell), centre, flat=True)


def _field_of_view(shape: Sequence[int], cropped: float, dice: Dice) -> np.ndarray:
    seen = np.ones(shape, bool)
    # A cropped image ends on every side.
    ends = 0.85 if dice.chance(cropped) else 0.06
    for axis, side in enumerate(shape):
        along = np.moveaxis(seen, axis, 0)
        slab = dice.chance(0.025 if shape[0] > 1 else 0.005)
        for end in (along, along[::-1]):
            if side > 1 and (slab or dice.chance(ends)):
                end[: int(side * (dice.between(0.2, 0.47) if slab else dice.between(0, 0.33)))] = False
    return seen


def _click(allowed: np.ndarray, central: bool, dice: Dice) -> np.ndarray:
    side = allowed.shape[-1]
    odds = allowed * spread(allowed, side / 25) ** (3 if dice.chance(0.7) else 0)
    if central:
        middle = np.zeros_like(allowed)
        middle[tuple(np.array(allowed.shape) // 2)] = True
        odds *= spread(middle, side / 25) + 1e-6
    totals = np.cumsum(odds, dtype=float)
    click = np.zeros_like(allowed)
    click.flat[totals.searchsorted(dice.between(1e-9, 1) * totals[-1])] = True
    return click


def _stroke(allowed: np.ndarray, depth: np.ndarray, dice: Dice) -> np.ndarray:
    """A line or a brush's patch in one slice, through the deepest cell."""
    start = np.array(np.unravel_index(depth.argmax(), depth.shape))
    axis = dice.count(0, 2) if len(allowed) > 1 else 0
    canvas = Canvas(dice, allowed.shape, 1, (np.array(allowed.shape) - 1) / 2 - start)
    heading = dice.direction() * (np.arange(3) != axis)
    side = allowed.shape[-1]
    line = canvas.tube(side / 40 * dice.log_between(0.6, 4), (0, 0, 0), heading / np.linalg.norm(heading)) < 0
    return (
        allowed & line & (canvas.points[axis] == 0) & (canvas.ellipsoid(side * dice.between(0.08, 0.4)) < 0)
    )


def _box(wanted: np.ndarray, dice: Dice) -> tuple[np.ndarray, bool]:
    flat = len(wanted) == 1 or dice.chance(0.72)
    normal = dice.count(0, 2) if len(wanted) > 1 and dice.chance(0.3) else 0
    cells = np.argwhere(wanted)
    rows = np.zeros((3, 4))
    if flat:
        areas = np.bincount(cells[:, normal])
        plane = int(dice.rng.choice(np.flatnonzero(areas >= dice.between(0.75, 1) * areas.max())))
        cells = cells[cells[:, normal] == plane]
        rows[0, [normal, 3]] = 1, -plane - dice.between(-0.5, 0.5) * (len(wanted) > 1)
    loosest = 0.1 if dice.chance(0.85) else 0.3
    for row, axis in list(zip(rows, np.roll(np.arange(3), -normal).tolist(), strict=True))[flat:]:
        low, high = cells[:, axis].min() - 0.5, cells[:, axis].max() + 0.5
        low, high = [low, high] + dice.rng.uniform(-0.02, loosest, 2) * (high - low) * [-1, 1]
        row[[axis, 3]] = np.array([2, -low - high]) / (high - low)
    return rows, flat


def _with_opinion(target: np.ndarray, dice: Dice) -> np.ndarray:
    """With a piece more or less, for no reason that the images show: the user has the last word."""
    border = np.argwhere(np.abs(target - 0.5) < 0.4)
    if not len(border):
        return target
    canvas = Canvas(dice, target.shape, 1, (np.array(target.shape) - 1) / 2 - dice.rng.choice(border))
    size = float(target.sum() ** (1 / (2 + (len(target) > 1)))) * dice.between(0.2, 0.5)
    piece = canvas.inside(canvas.lump(size + 0.5))
    changed = np.maximum(target, piece) if dice.chance(0.55) else target * (1 - piece)
    return changed if changed.max() > 0.5 else target
