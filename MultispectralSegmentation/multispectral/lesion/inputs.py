"""What the lesion networks are shown. Training uses this file too: a change here needs new weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..image.cells import rescale

SIDES = {"lesion-3d": (40, 40, 40), "lesion-2d": (1, 96, 96)}
"""Each network's cells."""
SLOTS = ("t1", "t1c", "t2", "flair", "dwi", "adc", "pet", "ct", "ct wide", "other", "other 2")
COMPRESSION = 0.7
"""Scaled images are this times the arcsinh of their contrast."""
MAPS = (*SLOTS, "unseen", "inside", "outside", "box")
FACTS = (*SLOTS, "core", "flat box", "solid box")
OUTPUTS = ("whole", "core", "enhancing", "present")
"""Log-odds. "present" is read at a click: that there is a lesion at all. The others take that for granted."""


@dataclass(frozen=True, eq=False)
class CellMarks:
    """The cells marked `inside` and `outside`, and the box as the matrix from `(k, j, i, 1)` to its own axes.

    On those the box spans -1 to 1, except that the first row of a `flat` one gives cells from its plane.
    """

    inside: np.ndarray
    outside: np.ndarray
    box: np.ndarray | None = None
    flat: bool = False


def shows_no_oedema(roles: Sequence[str | None]) -> bool:
    return set(roles) <= {"t1", "t1c"}


def slot_maps(
    images: np.ndarray, roles: Sequence[str | None], surroundings: Iterable[np.ndarray]
) -> dict[str, np.ndarray]:
    """Images `(n, k, j, i)`, NaN where unseen, scaled for their slots. Those that find no slot are left out.

    Each is scaled by its `surroundings`, the values in a wide view. A close view that lies wholly in a lesion
    then still looks abnormal, and the noise of plain tissue does not pass for contrast.
    """
    seen = np.isfinite(images[0])
    maps = {"unseen": (~seen).astype(np.float32)}
    for image, role, around in zip(images, roles, surroundings, strict=True):
        slot = next((slot for slot in (role, "other", "other 2") if slot in SLOTS and slot not in maps), None)
        if slot == "ct":
            maps["ct wide"] = np.nan_to_num(image.clip(-1000, 1500) / 500)
        if slot is not None:
            maps[slot] = Scaling.of(image if slot == "pet" else around, slot)(image)
    if "ct" in maps and "other" not in maps:
        # A liver's lesion differs from it by a few units, which a scale that reaches to bone hides.
        ct = images[list(roles).index("ct")]
        soft = ct[(ct > 0) & (ct < 300)]
        maps["other"] = Scaling(float(np.median(soft[:: len(soft) // 5000 | 1])) if len(soft) else 40, 12)(ct)
    return maps


@dataclass(frozen=True)
class Scaling:
    """Gives contrast of about unit size, compressed where it is extreme. NaN becomes 0."""

    centre: float
    spread: float

    @classmethod
    def of(cls, image: np.ndarray, role: str | None) -> Scaling:
        if role == "ct":
            return cls(40, 25)
        sample = image.ravel()[:: image.size // 5000 | 1]
        sample = np.sort(sample[np.isfinite(sample)])
        if not len(sample):
            return cls(0, 1)
        lowest, highest, peak = sample[(len(sample) * np.array([0.01, 0.98, 0.998])).astype(int)].tolist()
        if role == "pet":
            centre, spread = 0.0, abs(peak) / 6
        else:
            # What is darker than this is air, unless hardly anything else is brighter.
            tissue = sample[sample.searchsorted(0.88 * min(lowest, 0) + 0.12 * highest) :]
            tissue = tissue if len(tissue) > 0.12 * len(sample) else sample
            centre = float(tissue[len(tissue) // 2])
            # The further terms give a drawing, or a scan of one tissue, a spread.
            spread = (
                float(np.median(np.abs(tissue - centre))) + 0.04 * abs(centre) + 0.02 * (highest - lowest)
            )
            if abs(centre) <= spread:
                # Where nearly all is zero, only what is not can set the scale.
                spread = max(spread, float(np.nanmax(np.abs(image))) / 6)
        return cls(centre, spread or 1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        contrast = ((values.astype(np.float32, copy=False) - self.centre) / self.spread).clip(-30, 30)
        contrast[np.isnan(contrast)] = 0
        return np.arcsinh(contrast) * COMPRESSION


def mark_maps(marks: CellMarks) -> dict[str, np.ndarray]:
    maps = {side: _glow(getattr(marks, side)) for side in ("inside", "outside") if getattr(marks, side).any()}
    if marks.box is not None:
        k, j, i = (np.float32(axis) for axis in np.ogrid[tuple(slice(side) for side in marks.inside.shape)])
        box = np.full((1, 1, 1), 2, np.float32)
        for number, (a, b, c, offset) in enumerate(marks.box.tolist()):
            along = np.abs(a * k + b * j + offset + c * i)
            if marks.flat and number == 0:
                box = box * (0.4 + 0.6 * np.exp(-0.5 * np.minimum(along, 8) ** 2))
            else:
                box = box * np.clip(0.5 + (1 - along) / max(float(np.linalg.norm([a, b, c])), 1e-6), 0, 1)
        maps["box"] = box
    return maps


def facts(maps: dict[str, np.ndarray], marks: CellMarks, core: bool) -> np.ndarray:
    boxed = marks.box is not None
    said = (core, boxed and marks.flat, boxed and not marks.flat)
    return np.array([*(slot in maps for slot in SLOTS), *said], np.float32)


def stacked(maps: dict[str, np.ndarray]) -> np.ndarray:
    """`(*space, MAPS)`, without the first axis of a single slice."""
    array = np.zeros((*maps["unseen"].shape, len(MAPS)), np.float32)
    for name, values in maps.items():
        array[..., MAPS.index(name)] = values
    return array[0] if len(array) == 1 else array


def spread(cells: np.ndarray, sigma: float) -> np.ndarray:
    """The sum of a Gaussian of height 1 around each cell's value."""
    return rescale(cells.astype(np.float32), [_bell(side, sigma) for side in cells.shape])


def _glow(cells: np.ndarray) -> np.ndarray:
    """Sharp enough to say where a mark is, and wide enough to be felt far from it."""
    side = cells.shape[-1]
    return 2 * np.tanh(spread(cells, side / 40)) + np.tanh(spread(cells, side / 8))


@lru_cache(32)
def _bell(side: int, sigma: float) -> np.ndarray:
    heights = np.exp(-0.5 * np.square((np.arange(side)[:, None] - np.arange(side)) / sigma))
    # Products of tinier numbers would be subnormal, and slow.
    return np.where(heights > 1e-4, heights, 0).astype(np.float32)
