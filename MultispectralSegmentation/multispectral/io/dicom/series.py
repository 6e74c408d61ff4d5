"""One volume of a DICOM series: finding it, and reading its voxels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...base.errors import InputError
from ...image.grid import SAME_PLACE_VOXELS, Grid
from ...image.identity import Identity
from ...image.roles import choose_role
from ..paths import PathLike, existing, format_of, source_files
from .attributes import identity_of, value_of
from .pixels import read_planes
from .slices import Slice, check_readable, is_kind, read_slices
from .spacing import regular_grid
from .stacks import chosen, stacks_of

_PLANES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Series:
    """`slices[n]` lies at `k = levels[n]` of `grid`; `i` runs along rows and `j` down columns.

    If the slices are evenly spaced, they are the grid's planes.
    """

    slices: Sequence[Slice]
    grid: Grid
    levels: np.ndarray

    def __str__(self) -> str:
        return f"the series in {self.slices[0].path.parent}"

    @classmethod
    def of(cls, slices: Sequence[Slice], path: Path) -> "Series":
        check_readable(slices[0])
        if len({str(item.header.get("PatientID") or "") for item in slices} - {""}) > 1:
            raise InputError(f"{path}: the slices of this series are of different patients.")
        return cls(slices, *regular_grid(slices, path))

    @property
    def headers(self) -> list[Dataset]:
        """Each slice's attributes, without pixels. The frames of one file share theirs."""
        return [item.header for item in self.slices]

    @property
    def is_even(self) -> bool:
        return np.array_equal(self.levels, range(self.grid.shape[0]))

    @cached_property
    def identity(self) -> Identity:
        frames = {str(value_of(header, "FrameOfReferenceUID") or "") for header in self.headers}
        return identity_of(self.headers[0], frames.pop() if len(frames) == 1 else "")

    def role(self, *names: str) -> str | None:
        """By the header or, where that says nothing, by the `names` of its file and folder."""
        header = self.slices[0].header
        described = (str(header.get(name) or "") for name in ("SeriesDescription", "ProtocolName"))
        return choose_role(
            "adc" if is_kind(header, "ADC") else "",
            *described,
            *names,
            modality=str(header.get("Modality") or ""),
            contrast_agent=str(header.get("ContrastBolusAgent") or ""),
        )

    def read_voxels(self) -> np.ndarray:
        """On `grid`. A plane between two slices is interpolated linearly."""
        if self.is_even:
            return read_planes(self.slices)
        voxels = np.empty(self.grid.shape, np.float32)
        places = np.interp(range(len(voxels)), self.levels, range(len(self.levels)))
        lows = np.floor(places + SAME_PLACE_VOXELS).astype(int)
        for start in range(0, len(self.slices), _PLANES_AT_ONCE):
            planes = read_planes(self.slices[start : start + _PLANES_AT_ONCE + 1])
            for k in np.flatnonzero((start <= lows) & (lows < start + _PLANES_AT_ONCE)):
                voxels[k], share = planes[lows[k] - start], places[k] - lows[k]
                if share > SAME_PLACE_VOXELS:
                    voxels[k] += share * (planes[lows[k] - start + 1] - voxels[k])
        return voxels


def find_series(source: PathLike | Sequence[PathLike]) -> Series:
    """The series in a folder and its subfolders, in a list of files, or the one that a file belongs to.

    Among several, `FOLDER#CHOICE` picks one by its number, description or UID.
    """
    if isinstance(source, str | os.PathLike):
        path, choice = existing(source)
        slices = slices_in(source_files(path)) if path.is_dir() else _slices_with(path)
    else:
        files = [existing(file)[0] for file in source]
        path, choice = files[0].parent if files else Path(), ""
        slices = slices_in(files)
    stacks = stacks_of(slices)
    if not stacks:
        what = "the folder holds no DICOM images" if path.is_dir() else "this is not a DICOM image"
        others = [file for file in source_files(path) if format_of(file)] if path.is_dir() else []
        raise InputError(f"{path}: {what}." + (f" Name a file in it, such as {others[0]}." if others else ""))
    if path.is_file() and not choice:
        own = {key: stack for key, stack in stacks.items() if any(one.path == path for one in stack.slices)}
        stacks = own or stacks
    return Series.of(chosen(stacks, choice, path), path)


def slices_in(files: Sequence[Path]) -> list[Slice]:
    return [item for file in files for item in read_slices(file)]


def _slices_with(path: Path) -> list[Slice]:
    """A slice stands for its series. A file of several is complete, unless it says that it is continued."""
    own = read_slices(path)
    if not own or (len(own) > 1 and "ConcatenationUID" not in own[0].header):
        return own
    beside = slices_in([file for file in source_files(path) if file != path])
    return own + [item for item in beside if item.kind.series == own[0].kind.series]
