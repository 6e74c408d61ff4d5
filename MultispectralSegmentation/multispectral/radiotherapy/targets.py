"""The chain from outlined tumour to GTV, CTV and PTV on the planning image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from ..anatomy.names import BRAINSTEM
from ..base.checkpoints import cancellable
from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..base.tables import Table
from ..image.grid import Box, Grid, bounding_box, enclosing, first_corner
from ..image.identity import one_patient
from ..image.placement import check_no_failed_click, check_one_frame, place_structure, regridded, trimmed
from ..image.resampling import resample_labels
from ..image.segmentation import Segmentation
from ..image.sparse import SparseLayers
from ..image.structures import Structure, as_segmentation, target_names, volume_table
from ..image.volume import Volume
from ..settings.margin import MarginSettings
from ..settings.targets import TargetSettings
from .head_limits import HeadParts, head_limits, overlap_ml
from .margins import Barrier, cropped_margin, margin_box

# Bone is sought this far past the margin, so that a corner of the skull is not taken for a small body.
_BONE_CONTEXT_MM = 15

_AIR_HU = -900.0  # a float, as numpy 2.0 crashes on comparing unsigned voxels with a negative integer
# Smaller dense bodies are calcifications, clips or contrast, which stop no tumour.
_LEAST_BONE_ML = 1.0


@dataclass(frozen=True, eq=False)
class Targets:
    """Three nested structures on the planning image's `grid`, and the `head`'s parts if they were used."""

    cropped: list[Structure]
    """GTV, CTV and PTV on one box of the grid, so that their cost does not grow with the image."""
    grid: Grid
    warnings: list[str]
    head: HeadParts | None = None

    @cached_property
    def structures(self) -> list[Structure]:
        return [replace(target, mask=regridded(target.mask, self.grid)) for target in self.cropped]

    @property
    def gtv(self) -> Structure:
        return self.structures[0]

    @property
    def ctv(self) -> Structure:
        return self.structures[1]

    @property
    def ptv(self) -> Structure:
        return self.structures[2]

    @property
    def anatomy(self) -> Segmentation | None:
        return self.head.anatomy if self.head else None

    @cached_property
    def organs(self) -> list[Structure]:
        return self.head.organs_at_risk() if self.head else []

    @property
    def table(self) -> Table:
        table = volume_table({structure.name: structure.volume_ml for structure in self.cropped})
        if not self.brainstem_ml:
            return table
        rows = [(name, volume, self.brainstem_ml[name]) for name, volume in table.rows]
        return Table(table.title, (*table.columns, "In the brainstem (mL)"), rows)

    @cached_property
    def brainstem_ml(self) -> dict[str, float]:
        """Each target's overlap with the brainstem, if that is known."""
        stems = [organ.mask for organ in self.organs if organ.name == BRAINSTEM]
        return {target.name: overlap_ml(target.mask, stem) for stem in stems for target in self.cropped}

    @property
    def segmentation(self) -> Segmentation:
        near = as_segmentation(self.cropped)
        corner = first_corner(cast(Box, self.grid.box_around(near.grid)))
        patches = [{segment.label: near.patch(segment).shifted(corner)} for segment in near.segments]
        return replace(near, layers=SparseLayers(self.grid.shape, patches), grid=self.grid)


def unite(parts: Sequence[Volume], planning: Volume, name: str = "GTV") -> tuple[Volume, list[str]]:
    """The union of masks from any grids on the planning image's grid, and warnings."""
    union, warnings = _cropped_union(parts, planning, name)
    return regridded(union, planning.grid), warnings


def _cropped_union(parts: Sequence[Volume], planning: Volume, name: str) -> tuple[Volume, list[str]]:
    if not parts:
        raise InputError("Give at least one mask for the GTV.")
    for mask in parts:
        check_no_failed_click(mask)
    placed = [place_structure(mask, planning.grid, str(planning)) for mask in parts]
    grid = planning.grid.crop(enclosing([box for box, _, _ in placed]))
    union = np.zeros(grid.shape, np.uint8)
    for box, inside, _ in placed:
        union |= resample_labels(Volume(inside, planning.grid.crop(box)), grid)
    mask = Volume(union, grid, name, identity=one_patient([planning, *parts], True))
    return mask.crop(bounding_box(union)), [note for _, _, notes in placed for note in notes]


@cancellable
def plan_targets(
    planning: Volume,
    gtv_parts: Sequence[Volume],
    settings: TargetSettings | None = None,
    *,
    barriers: Sequence[Barrier] = (),
    inside: Volume | None = None,
    anatomy: Segmentation | None = None,
    ctv: Volume | None = None,
    ptv: Volume | None = None,
    suffix: str = "",
    progress: Progress = silent,
) -> Targets:
    """The GTV is the union of `gtv_parts`, the CTV its margin around barriers, the PTV a plain margin.

    All masks must already be aligned with the planning image. A `ctv` or `ptv` that was edited by hand
    takes the place of that margin, and gains what it lacks of the target within it.
    `suffix` ends the three names. Of a head's `anatomy`, the CTV stays within the brain, stops at falx and
    tentorium, and enters the ventricles by the allowance.
    """
    settings = settings or TargetSettings()
    names = target_names(suffix)
    progress(0, "Making the GTV")
    one_patient([planning, *gtv_parts, anatomy, ctv, ptv], settings.same_patient)
    for given in filter(None, [*gtv_parts, anatomy]):
        check_one_frame(given, planning, settings.same_patient)
    gtv, warnings = _cropped_union(gtv_parts, planning, names[0])
    head = HeadParts(anatomy) if anatomy else None
    if ctv is None:
        found, notes = _barriers_found(planning, gtv, head, settings)
        size = MarginSettings(mm=settings.ctv_mm, same_patient=settings.same_patient)
        step = part(progress, 0.2, 0.8)
        grown = cropped_margin(trimmed(gtv), planning.grid, size, [*barriers, *found], inside, step)
        ctv, notes = replace(grown.mask, name=names[1]), notes + grown.warnings
    else:
        ctv, notes = _cropped_union([ctv, gtv], planning, names[1])
    if ptv is None:
        size, step = MarginSettings(mm=settings.ptv_mm), part(progress, 0.8, 1)
        grown = cropped_margin(trimmed(ctv), planning.grid, size, progress=step)
        ptv, last_notes = replace(grown.mask, name=names[2]), grown.warnings
    else:
        ptv, last_notes = _cropped_union([ptv, ctv], planning, names[2])
    near = planning.grid.crop(cast(Box, planning.grid.box_around(ptv.grid)))
    cropped = [Structure(mask.name, regridded(mask, near)) for mask in (gtv, ctv, ptv)]
    return Targets(cropped, planning.grid, warnings + notes + last_notes, head)


def _barriers_found(
    planning: Volume, gtv: Volume, head: HeadParts | None, settings: TargetSettings
) -> tuple[list[Barrier], list[str]]:
    barriers, warnings = head_limits(head, gtv, planning.grid, settings) if head else ([], [])
    if settings.bone and is_ct(planning):
        barriers += bone_barriers(replace(planning, role="ct"), gtv, settings)
    elif settings.bone and head is None:
        warnings.append(f"Bone was no barrier, because {planning} is not a CT.")
    return barriers, warnings


def bone_barriers(ct: Volume, gtv: Volume, settings: TargetSettings) -> list[Barrier]:
    """The bone that the CTV could reach, if there is any. The GTV lies on the CT's voxels."""
    check_ct(ct)
    near = ct.crop(margin_box(trimmed(gtv).grid, ct.grid, settings.ctv_mm + _BONE_CONTEXT_MM))
    bone = bone_from_ct(replace(near, role="ct"), settings.bone_hu)
    return [Barrier(bone, settings.bone_allowed_mm)] if bone.array.any() else []


def is_ct(image: Volume) -> bool:
    """Whether the image has the role `ct` or, having no role, holds air in Hounsfield units."""
    if image.role is not None:
        return image.role == "ct"
    return any((plane <= _AIR_HU).any() for plane in image.array[:, ::4, ::4])


def check_ct(image: Volume) -> None:
    if not is_ct(image):
        raise InputError(f"{image}: bone can only be taken from a CT in Hounsfield units.")


def bone_from_ct(ct: Volume, threshold_hu: float = TargetSettings.bone_hu) -> Volume:
    """The voxels of at least `threshold_hu`, without bodies under 1 mL."""
    from scipy import ndimage

    check_ct(ct)
    dense = ct.array >= threshold_hu
    if dense.any():
        box = bounding_box(dense)
        bodies = ndimage.label(dense[box], np.ones((3, 3, 3)))[0][dense[box]]
        dense[dense] = (np.bincount(bodies) * ct.grid.voxel_ml >= _LEAST_BONE_ML)[bodies]
    return Volume(dense, ct.grid, "Bone")
