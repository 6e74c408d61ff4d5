"""What a head's anatomy means for a CTV: where it stops, and the organs that it may overlap."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..anatomy.names import BRAIN, BRAINSTEM, FALX, LEFT, RIGHT, TENTORIUM, VENTRICLES
from ..base.cache import Cache
from ..base.errors import InputError
from ..image.distance import distances_to
from ..image.grid import Grid
from ..image.morphology import dilate, pieces_touching
from ..image.placement import blocked_voxels
from ..image.resampling import resample_labels
from ..image.segmentation import Segmentation
from ..image.structures import Structure
from ..image.volume import Volume
from ..settings.targets import TargetSettings
from .margins import Barrier, margin_box

# A GTV with less than this share in the brain is no brain tumour.
_LEAST_SHARE_IN_BRAIN = 0.2
# A tumour against the falx is outlined, and the falx found, to about this. It has not crossed.
_SLIVER_MM = 3.0
# A brain's outermost slice is smaller than this, unless the scan ended there.
_CUT_MM2 = 4000


class HeadParts:
    """An anatomy's segments that are not empty, by their names. Each is cropped once."""

    def __init__(self, anatomy: Segmentation) -> None:
        self.anatomy, self._masks = anatomy, Cache()
        self._segments = {segment.name.strip().casefold(): segment for segment in anatomy.segments}

    def masks(self, *names: str) -> dict[str, Volume]:
        masks = {
            name: self._masks.get(
                name, None, partial(self.anatomy.cropped, self._segments.get(name.casefold()))
            )
            for name in names
        }
        return {name: mask for name, mask in masks.items() if mask.array.any()}

    def organs_at_risk(self) -> list[Structure]:
        """Brain and brainstem, whose names are TG-263's too."""
        return [
            Structure(name, mask, self._segments[name.casefold()].color)
            for name, mask in self.masks(BRAIN, BRAINSTEM).items()
        ]


def head_limits(
    head: HeadParts, gtv: Volume, image: Grid, settings: TargetSettings
) -> tuple[list[Barrier], list[str]]:
    """Barriers and warnings. The barriers and the trimmed GTV lie on boxes of `image`."""
    parts = head.masks(BRAIN, VENTRICLES, FALX, TENTORIUM)
    if not parts:
        raise InputError(f"{head.anatomy} has no segment named {BRAIN}, {VENTRICLES}, {FALX} or {TENTORIUM}.")
    grid = image.crop(margin_box(gtv.grid, image, settings.ctv_mm))
    tumour = resample_labels(gtv, grid) > 0
    walls = {name: blocked_voxels(mask, grid, outside=name == BRAIN) for name, mask in parts.items()}
    if BRAIN in walls and walls[BRAIN][tumour].mean() > 1 - _LEAST_SHARE_IN_BRAIN:
        return [], [f"{gtv} lies outside the brain, so the brain's anatomy does not limit its margin."]
    if BRAIN in parts:
        _check_whole(parts[BRAIN], grid)
    nothing = np.zeros_like(tumour)
    membranes = walls.get(FALX, nothing) | walls.get(TENTORIUM, nothing)
    slivers = _slivers(tumour, Volume(membranes, grid))
    sides = {name: resample_labels(mask, grid) for name, mask in head.masks(BRAIN, LEFT, RIGHT).items()}
    brain, left, right = (sides.get(name, nothing) for name in (BRAIN, LEFT, RIGHT))
    held = [
        side
        for side in (left, right, brain & ~left & ~right)
        if (side & tumour & ~slivers & ~membranes).any()
    ]
    limits = [
        # Wherever the tumour is, there is brain to grow from, and a ventricle has given way.
        ("Skull", walls.get(BRAIN, nothing) & ~tumour, 0.0),
        (VENTRICLES, walls.get(VENTRICLES, nothing) & ~tumour, settings.ventricles_mm),
        (
            "Falx or tentorium",
            slivers | (_moved_out_of(held[0], membranes, brain) if len(held) == 1 else membranes),
            0.0,
        ),
    ]
    return [Barrier(Volume(wall, grid, name), allowed) for name, wall, allowed in limits if wall.any()], []


def overlap_ml(target: Volume, organ: Volume) -> float:
    box = target.grid.box_around(organ.grid)
    if box is None:
        return 0.0
    shared = (target.array[box] > 0) & resample_labels(organ, target.grid.crop(box))
    return np.count_nonzero(shared) * target.grid.voxel_ml


def _check_whole(brain: Volume, reach: Grid) -> None:
    """The edge of the slab in which a brain was found must not pass for the skull."""
    corners = brain.grid.to_index(reach.corners())
    for axis, planes in enumerate(np.moveaxis(brain.array, axis, 0) for axis in range(3)):
        pixel_mm2 = np.delete(brain.grid.spacing, axis).prod()
        for face, beyond in ((0, -corners[:, axis].min()), (-1, corners[:, axis].max() - len(planes) + 1)):
            if beyond > 1.5 and np.count_nonzero(planes[face]) * pixel_mm2 > _CUT_MM2:
                raise InputError(
                    f"{brain} is cut off within the CTV's reach, as by the edge of a scan. Find the anatomy "
                    "in an image that shows more of the head, or make the targets without it."
                )


def _moved_out_of(side: np.ndarray, wall: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """A membrane is far thinner than its voxels. Those on the tumour's side are tissue that needs covering.

    They change places with their neighbours across the surface. Where the user has thickened it, it holds.
    """
    given_up = wall & side & dilate(brain & ~side & ~wall)
    return wall & ~given_up | dilate(given_up) & ~side


def _slivers(tumour: np.ndarray, wall: Volume) -> np.ndarray:
    """What the wall cuts off a tumour, if all of it is close to the wall. No margin should grow from it."""
    if not (tumour & wall.array).any():
        return np.zeros_like(tumour)
    clear = distances_to(wall.array, wall.grid, _SLIVER_MM) > _SLIVER_MM
    return pieces_touching(tumour, clear) & ~pieces_touching(tumour & ~wall.array, clear)
