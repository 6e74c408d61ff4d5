"""What RTSTRUCT and DICOM SEG share: structures on a series' slices, and the series' patient and study."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, generate_uid

from ... import __version__
from ...base.checkpoints import checkpoint
from ...base.errors import InputError
from ...base.tables import Table
from ...image.given_masks import as_mask
from ...image.grid import bounding_box, first_corner
from ...image.placement import place_structure
from ...image.segmentation import Segmentation
from ...image.sparse import Patch
from ...image.structures import TG263_LENGTH, Structure, color_of, structures_of, volume_table
from ...image.volume import Volume
from ..atomic import whole_file
from ..paths import PathLike
from .attributes import frame_count, item, value_of
from .checks import check_identity, check_in_body, check_planning, check_within
from .series import Series, find_series
from .slices import Slice
from .spacing import POSITION_TOLERANCE_VOXELS, stacked_grid

SeriesSource = PathLike | Sequence[PathLike] | Series

MANUFACTURER = "MultispectralSegmentation"
_LONGEST_NAME = 64
_IDENTIFIERS = (
    "SOPClassUID",
    "SOPInstanceUID",
    "StudyInstanceUID",
    "SeriesInstanceUID",
    "FrameOfReferenceUID",
)
_ALWAYS_PRESENT = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator",
)  # fmt: skip
_COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription", "StudyInstanceUID", "FrameOfReferenceUID")


@dataclass(frozen=True)
class Export:
    """The volumes by name as they were written, on the series' voxels."""

    volumes_ml: dict[str, float]
    warnings: list[str]

    @property
    def table(self) -> Table:
        return volume_table(self.volumes_ml)


class Placed(NamedTuple):
    """A structure on the slices of a series: the first axis of `patch` counts them."""

    name: str
    rgb: list[int]
    patch: Patch


def prepare(
    structures: Sequence[Structure] | Segmentation,
    source: SeriesSource,
    path: PathLike,
    planning: Volume | None,
    same_patient: bool,
    anywhere: bool,
) -> tuple[Series, list[Placed], Export]:
    """Find the series, check everything, and bring the structures onto its slices."""
    if isinstance(structures, Segmentation):
        structures = structures_of(structures)
    warnings = _check_names([structure.name for structure in structures])
    series = _referable(source if isinstance(source, Series) else find_series(source), path)
    if not same_patient:
        check_identity([structure.mask for structure in structures], series)
    target = _as_loaded(series, planning)
    # Each slice stands for the space halfway to its neighbours.
    thicknesses = np.gradient(series.levels) if len(series.levels) > 1 else np.ones(1)
    placed, doubtful, volumes_ml = [], [], {}
    for number, structure in enumerate(structures, 1):
        checkpoint()
        mask = as_mask(structure.mask)
        if not mask.array.any():
            warnings.append(f"{mask}: the mask is empty, so {structure.name} was left out.")
            continue
        mask = mask.crop(bounding_box(mask.array))
        box, inside, notes = place_structure(mask, target.grid, str(series))
        patch = _on_slices(Patch.at(first_corner(box), inside), target)
        rgb = [round(255 * float(share)) for share in color_of(structure, number)]
        placed.append(Placed(structure.name, rgb, patch))
        areas = [np.count_nonzero(plane) for plane in patch.inside]
        volumes_ml[structure.name] = float(areas @ thicknesses[patch.box[0]]) * series.grid.voxel_ml
        warnings += notes
        if not (anywhere or mask.identity.shares_frame_with(series.identity)):
            check_within(
                mask, np.count_nonzero(inside) * target.grid.voxel_ml / Structure("", mask).volume_ml, target
            )
            doubtful.append((structure.name, mask, patch))
    if not placed:
        raise InputError(f"{structures[0].mask}: the mask is empty, so there is nothing to export.")
    if planning is not None:
        planes = placed[0].patch.box[0]
        check_planning(planning, target, (planes.start + planes.stop - 1) // 2)
    check_in_body(doubtful, series)
    return series, placed, Export(volumes_ml, warnings)


def _referable(series: Series, path: PathLike) -> Series:
    replaces = os.path.exists(path)
    for one in series.slices:
        checkpoint()
        if replaces and one.path.samefile(path):
            raise InputError(f"{one.path} is a slice of the series. Choose another name.")
        if missing := [name for name in _IDENTIFIERS if not value_of(one.header, name)]:
            raise InputError(f"{one.path}: it has no {missing[0]}, so no structure can refer to it.")
        if one.tile:
            raise InputError(f"{one.path}: this is a mosaic, so no structure can refer to its slices.")
    if len({value_of(header, "FrameOfReferenceUID") for header in series.headers}) > 1:
        raise InputError(f"The slices of {series} have different frames of reference.")
    return series


def _as_loaded(series: Series, planning: Volume | None) -> Series:
    """Slicer spreads uneven slices evenly. What was drawn on one of them there still belongs to it."""
    if planning is None or series.is_even:
        return series
    spread = stacked_grid(series.slices, series.slices[0].path)
    ours, theirs = planning.grid.canonical(), spread.canonical()
    if ours.shape != theirs.shape or ours.drift_from(theirs) > POSITION_TOLERANCE_VOXELS:
        return series
    return replace(series, grid=spread, levels=np.arange(len(series.slices), dtype=float))


def _on_slices(patch: Patch, series: Series) -> Patch:
    """Each slice takes the nearest plane of the series' grid, and any island that all would miss."""
    if series.is_even:
        return patch
    from scipy import ndimage

    top, *corner = first_corner(patch.box)
    levels = series.levels - top
    owners = np.rint(np.interp(range(len(patch.inside)), levels, range(len(levels)))).astype(int)
    islands, count = ndimage.label(patch.inside, np.ones((3, 3, 3)))
    on_slices = np.zeros((len(levels), *patch.inside.shape[1:]), bool)
    missed = np.arange(count + 1) > 0
    for number, plane in enumerate(np.rint(levels).astype(int)):
        if 0 <= plane < len(islands):
            on_slices[number], missed[islands[plane]] = patch.inside[plane], False
    for owner, plane in zip(owners, islands, strict=True):
        on_slices[owner] |= missed[plane]
    return Patch.at((0, *corner), on_slices)


def patient_and_study(series: Series, *, in_utf8: bool) -> Dataset:
    """The attributes that tie a new object to the series, as they stand there, however overlong."""
    header = series.headers[0]
    shared = item(**dict.fromkeys(_ALWAYS_PRESENT, ""))
    # Planning systems compare patients' names byte by byte, so the series' character set stays if it can.
    if character_set := "ISO_IR 192" if in_utf8 else header.get("SpecificCharacterSet"):
        shared.SpecificCharacterSet = character_set
    for name in (*_ALWAYS_PRESENT, *_COPIED_IF_PRESENT):
        if name in header:
            shared.add(deepcopy(header[name]))
    return shared


def new_object(storage: str, modality: str) -> Dataset:
    return item(
        SOPClassUID=storage,
        SOPInstanceUID=generate_uid(None),
        SeriesInstanceUID=generate_uid(None),
        Modality=modality,
        SeriesNumber=1,
        InstanceNumber=1,
        SeriesDescription="Structures, for research",
        Manufacturer=MANUFACTURER,
        SoftwareVersions=__version__,
    )


def reference_to(plane: Slice) -> Dataset:
    header = plane.header
    kind, instance = value_of(header, "SOPClassUID"), value_of(header, "SOPInstanceUID")
    reference = item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=instance)
    if "PerFrameFunctionalGroupsSequence" in header or frame_count(header) > 1:
        reference.ReferencedFrameNumber = plane.frame + 1
    return reference


def _check_names(names: Sequence[str]) -> list[str]:
    if not names:
        raise InputError("Give at least one structure.")
    seen = set()
    for name in names:
        if not name.strip() or "\\" in name or not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
            raise InputError(
                f"{name!r} cannot name a structure: DICOM takes 1 to {_LONGEST_NAME} bytes and no backslash."
            )
        if name.strip().casefold() in seen:
            raise InputError(f"Two structures are called {name!r}. Names must differ, ignoring case.")
        seen.add(name.strip().casefold())
    return [
        f"The name {name!r} is longer than {TG263_LENGTH} characters, which some planning systems cut."
        for name in names
        if len(name) > TG263_LENGTH
    ]


def save(dataset: Dataset, path: PathLike) -> None:
    """In Implicit VR Little Endian, which every system reads and which has no limit on a contour's length."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    with whole_file(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)
