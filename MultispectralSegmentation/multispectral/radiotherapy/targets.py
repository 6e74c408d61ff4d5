"""The chain from outlined tumour to GTV, CTV and PTV on the planning image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..anatomy.names import BRAINSTEM
from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..base.tables import Table
from ..image.grid import bounding_box
from ..image.identity import one_patient
from ..image.placement import check_one_frame, place_structure, trimmed
from ..image.segmentation import Segmentation
from ..image.structures import Structure, as_segmentation, target_names, volume_table
from ..image.volume import Volume
from ..settings.margin import MarginSettings
from ..settings.targets import TargetSettings
from .head_limits import head_limits, organs_at_risk, overlap_ml
from .margins import Barrier, margin, margin_box

# Bone is sought this far past the margin, so that a corner of the skull is not taken for a small body.
_BONE_CONTEXT_MM = 15

_AIR_HU = -900.0  # a float, as numpy 2.0 crashes on comparing unsigned voxels with a negative integer
# Smaller dense bodies are calcifications, clips or contrast, which stop no tumour.
_LEAST_BONE_ML = 1.0


@dataclass(frozen=True, eq=False)
class Targets:
    """Three nested structures on the planning image's grid, and the head's `anatomy` if it was used."""

    gtv: Structure
    ctv: Structure
    ptv: Structure
    warnings: list[str]
    anatomy: Segmentation | None = None

    @cached_property
    def organs(self) -> list[Structure]:
        return organs_at_risk(self.anatomy) if self.anatomy else []

    @property
    def structures(self) -> list[Structure]:
        return [self.gtv, self.ctv, self.ptv]

    @property
    def table(self) -> Table:
        table = volume_table({structure.name: structure.volume_ml for structure in self.structures})
        if not self.brainstem_ml:
            return table
        rows = [(name, volume, self.brainstem_ml[name]) for name, volume in table.rows]
        return Table(table.title, (*table.columns, "In the brainstem (mL)"), rows)

    @cached_property
    def brainstem_ml(self) -> dict[str, float]:
        """Each target's overlap with the brainstem, if that is known."""
        stems = [organ.mask for organ in self.organs if organ.name == BRAINSTEM]
        return {target.name: overlap_ml(target.mask, stem) for stem in stems for target in self.structures}

    @property
    def segmentation(self) -> Segmentation:
        return as_segmentation(self.structures)


def unite(parts: Sequence[Volume], planning: Volume, name: str = "GTV") -> tuple[Volume, list[str]]:
    """The union of masks from any grids on the planning image's grid, and warnings."""
    if not parts:
        raise InputError("Give at least one mask for the GTV.")
    union = np.zeros(planning.grid.shape, np.uint8)
    warnings = []
    for mask in parts:
        box, placed, notes = place_structure(mask, planning.grid, str(planning))
        union[box] |= placed
        warnings += notes
    return Volume(union, planning.grid, name, identity=one_patient([planning, *parts], True)), warnings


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
    gtv, warnings = unite(gtv_parts, planning, names[0])
    if ctv is None:
        if anatomy is not None:
            limits, notes = head_limits(anatomy, gtv, settings)
            barriers, warnings = [*barriers, *limits], warnings + notes
        if settings.bone and is_ct(planning):
            barriers = [*barriers, *bone_barriers(planning, gtv, settings)]
        elif settings.bone and anatomy is None:
            warnings.append(f"Bone was no barrier, because {planning} is not a CT.")
        step = part(progress, 0.2, 0.8)
        size = MarginSettings(mm=settings.ctv_mm, same_patient=settings.same_patient)
        grown = margin(gtv, size, barriers=barriers, inside=inside, progress=step)
        ctv, notes = grown.mask, grown.warnings
    else:
        ctv, notes = unite([ctv, gtv], planning)
    ctv = replace(ctv, name=names[1])
    if ptv is None:
        planned = margin(ctv, MarginSettings(mm=settings.ptv_mm), progress=part(progress, 0.8, 1))
        ptv, last_notes = planned.mask, planned.warnings
    else:
        ptv, last_notes = unite([ptv, ctv], planning)
    gross, clinical, padded = map(Structure, names, (gtv, ctv, replace(ptv, name=names[2])))
    return Targets(gross, clinical, padded, warnings + notes + last_notes, anatomy)


def bone_barriers(ct: Volume, gtv: Volume, settings: TargetSettings) -> list[Barrier]:
    """The bone that the CTV could reach, if there is any. The GTV lies on the CT's grid."""
    check_ct(ct)
    near = ct.crop(margin_box(trimmed(gtv).grid, ct.grid, settings.ctv_mm + _BONE_CONTEXT_MM))
    bone = bone_from_ct(replace(near, role="ct"), settings.bone_hu)
    return [Barrier(bone, settings.bone_allowed_mm)] if bone.array.any() else []


def is_ct(image: Volume) -> bool:
    """Whether the image has the role `ct` or, having no role, holds air in Hounsfield units."""
    if image.role is not None:
        return image.role == "ct"
    return bool((image.array[:, ::4, ::4] <= _AIR_HU).any())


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
