"""Named outlines, with the names, colours and codes that radiotherapy gives its targets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..base.errors import InputError
from ..base.tables import Table
from .identity import one_patient
from .resampling import nonzero
from .segmentation import Color, Segment, Segmentation, default_color
from .sparse import Patch, SparseLayers
from .volume import Volume

TG263_LENGTH = 16


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


class TargetKind(NamedTuple):
    color: Color
    code: Code


TARGET_CATEGORY = Code("130041", "DCM", "RT Target")
TARGET_KINDS = {
    "GTV": TargetKind((1.0, 0.15, 0.15), Code("228791009", "SCT", "GTV")),
    "CTV": TargetKind((0.2, 0.85, 0.3), Code("228792002", "SCT", "CTV")),
    "PTV": TargetKind((0.25, 0.5, 1.0), Code("228793007", "SCT", "PTV")),
}


@dataclass(frozen=True, eq=False)
class Structure:
    """A mask, on any grid, with its name. Without a colour, a target gets its conventional one."""

    name: str
    mask: Volume
    color: Color | None = None

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self.mask.array)) * self.mask.grid.voxel_ml


def target_kind(name: str) -> str | None:
    """Whichever of GTV, CTV and PTV the name starts with."""
    start = name[:3].upper()
    return start if start in TARGET_KINDS else None


def target_names(suffix: str = "") -> list[str]:
    """TG-263 names of GTV, CTV and PTV: "High" gives `PTV_High`, "6000" `PTV_6000`, and lesion "2" `PTV2`."""
    suffix = suffix.strip().lstrip("_")
    joint = "" if re.match(r"(\d{1,2}|[np]\d{0,2})?(_|$)", suffix) else "_"
    names = [kind + joint + suffix for kind in TARGET_KINDS]
    if len(names[0]) > TG263_LENGTH or not re.fullmatch(r"[A-Za-z0-9_.+^!=-]*", suffix):
        raise InputError(
            f"{names[0]!r} is not a TG-263 name: at most {TG263_LENGTH} plain letters, digits and _, "
            "with no spaces."
        )
    return names


def _terminology_entry(kind: str) -> str:
    """The value of a Slicer segment's `TerminologyEntry` tag for "GTV", "CTV" or "PTV"."""
    codes = (TARGET_CATEGORY, TARGET_KINDS[kind].code)
    category, target = (f"{code.scheme}^{code.value}^{code.meaning}" for code in codes)
    return f"Radiotherapy targets~{category}~{target}~^^~Anatomic codes - DICOM master list~^^~^^"


def color_of(structure: Structure, number: int) -> Color:
    kind = target_kind(structure.name)
    return structure.color or (TARGET_KINDS[kind].color if kind else default_color(number))


def as_segmentation(structures: Sequence[Structure]) -> Segmentation:
    """Structures that share a grid, each in a layer of its own, so that none eats another."""
    segments = []
    for layer, structure in enumerate(structures):
        kind = target_kind(structure.name)
        tags = {"TerminologyEntry": _terminology_entry(kind)} if kind else {}
        segments.append(Segment(1, structure.name, color_of(structure, layer + 1), layer, tags))
    grid = structures[0].mask.grid
    layers = SparseLayers(
        grid.shape, [{1: Patch.at((0, 0, 0), nonzero(one.mask.array))} for one in structures]
    )
    identity = one_patient([structure.mask for structure in structures], same_patient=True)
    return Segmentation(layers, grid, segments, identity=identity)


def structures_of(segmentation: Segmentation) -> list[Structure]:
    """Each mask covers only its own box of the grid."""
    return [Structure(item.name, segmentation.cropped(item), item.color) for item in segmentation.segments]


def volume_table(volumes_ml: Mapping[str, float]) -> Table:
    return Table("Structures", ("Name", "Volume (mL)"), list(volumes_ml.items()))
