"""What RTSTRUCT and DICOM SEG share: structures on a series' slices, and the series' patient and study."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian

from ...base.errors import InputError
from ...base.tables import Table
from ...image.grid import Box
from ...image.placement import place_structure
from ...image.resampling import resample_image
from ...image.segmentation import Color, Segmentation
from ...image.structures import TG263_LENGTH, Structure, color_of, structures_of, volume_table
from ...image.volume import Volume
from ..atomic import whole_file
from ..paths import PathLike
from .series import Series, find_series

SeriesSource = PathLike | Sequence[PathLike]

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
# A cropped or resampled copy of a series correlates with it better than this; other patients do not.
_SAME_IMAGE_CORRELATION = 0.98
_SAME_PLACE_VOXELS = 0.2


@dataclass(frozen=True)
class Export:
    """The volumes by name as they were written, on the series' voxels."""

    volumes_ml: dict[str, float]
    warnings: list[str]

    @property
    def table(self) -> Table:
        return volume_table(self.volumes_ml)


class Placed(NamedTuple):
    """A structure whose mask covers `box` of the series."""

    name: str
    color: Color
    box: Box
    mask: Volume


def prepare(
    structures: Sequence[Structure] | Segmentation,
    source: SeriesSource,
    path: PathLike,
    planning: Volume | None,
) -> tuple[Series, list[Placed], Export]:
    """Find the series, check everything, and bring the structures onto its slices."""
    if isinstance(structures, Segmentation):
        structures = structures_of(structures)
    warnings = _check_names([structure.name for structure in structures])
    series = find_series(source)
    where = f"the series in {series.slices[0].path.parent}"
    for item in series.slices:
        if os.path.exists(path) and item.path.samefile(path):
            raise InputError(f"{item.path} is a slice of the series. Choose another name.")
        if missing := [name for name in _IDENTIFIERS if not item.header.get(name)]:
            raise InputError(f"{item.path}: it has no {missing[0]}, so no structure can refer to it.")
    if len({header.FrameOfReferenceUID for header in series.headers}) > 1:
        raise InputError(f"The slices of {where} have different frames of reference.")
    placed = []
    for number, structure in enumerate(structures, 1):
        box, inside, notes = place_structure(structure.mask, series.grid, where)
        color = color_of(structure, number)
        placed.append(Placed(structure.name, color, box, Volume(inside, series.grid.crop(box))))
        warnings += notes
    if planning is not None and not _shows(series, planning, placed[0].box[0]):
        raise InputError(
            f"{planning} is not the image of {where}, or it has been moved since it was loaded. "
            "Choose the series that the structures were drawn on."
        )
    volumes_ml = {item.name: Structure(item.name, item.mask).volume_ml for item in placed}
    return series, placed, Export(volumes_ml, warnings)


def patient_and_study(series: Series, names: Sequence[str]) -> Dataset:
    """The attributes that tie a new object to the series, in a character set that can hold `names` too."""
    header = series.headers[0]
    shared = Dataset()
    # Planning systems compare patients' names byte by byte, so the series' character set stays if it can.
    character_set = header.get("SpecificCharacterSet") if all(map(str.isascii, names)) else "ISO_IR 192"
    if character_set:
        shared.SpecificCharacterSet = character_set
    for name in (*_ALWAYS_PRESENT, *(name for name in _COPIED_IF_PRESENT if name in header)):
        # Real series hold overlong values, and ours must match theirs.
        value = str(header.get(name) or "")
        shared.add(DataElement(name, dictionary_VR(name), value, validation_mode=config.IGNORE))
    return shared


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


def _shows(series: Series, image: Volume, planes: slice) -> bool:
    """Whether `image` holds the series' voxels in their own place, judged on the middle one of `planes`."""
    ours, theirs = image.grid.canonical(), series.grid.canonical()
    if ours.shape == theirs.shape and ours.drift_from(theirs) > _SAME_PLACE_VOXELS:
        return False
    number = (planes.start + planes.stop - 1) // 2
    plane = slice(number, number + 1)
    grid = series.grid.crop((plane, slice(None), slice(None)))
    stored, loaded = Series(series.slices[plane], grid).read_voxels(), resample_image(image, grid)
    covered = np.isfinite(loaded)
    stored, loaded = stored[covered], loaded[covered].astype(np.float32)
    if not covered.any() or np.ptp(stored) == 0 or np.ptp(loaded) == 0:
        return bool(covered.any() and np.array_equal(stored, loaded))
    return bool(np.corrcoef(stored, loaded)[0, 1] >= _SAME_IMAGE_CORRELATION)


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def save(dataset: Dataset, path: PathLike) -> None:
    """In Implicit VR Little Endian, which every system reads and which has no limit on a contour's length."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    with whole_file(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)
