"""DICOM series: finding, choosing, sorting and checking their slices.

Order and spacing come from the slices' positions alone. A tilted gantry stays in the grid as shear.
"""

import filecmp
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...base.errors import InputError
from ...base.limits import check_voxels
from ...base.threads import map_threads
from ...image.grid import Grid
from ...image.roles import guess_role
from ..paths import PathLike, existing, source_files
from ..stored import grid_from_lps
from .slices import Slice, check_readable, read_frames, read_slices

# Scanners round positions, some to a tenth of a millimetre. One missing slice moves others by a third.
_POSITION_TOLERANCE_VOXELS = 0.15
_SAME_ORIENTATION = 1e-3
_ROLE_OF_MODALITY = {"CT": "ct", "PT": "pet"}


@dataclass(frozen=True, eq=False)
class Series:
    """Evenly spaced slices. `slices[k]` is plane `k` of `grid`; `i` runs along rows and `j` down columns."""

    slices: Sequence[Slice]
    grid: Grid

    @property
    def headers(self) -> list[Dataset]:
        """Each slice's attributes, without pixels. The frames of one file share theirs."""
        return [item.header for item in self.slices]

    @property
    def role(self) -> str | None:
        header = self.slices[0].header
        modality = _ROLE_OF_MODALITY.get(str(header.get("Modality")))
        kinds = header.get("ImageType") or ()
        return modality or ("adc" if "ADC" in kinds else guess_role(_description(self.slices)))

    def read_voxels(self) -> np.ndarray:
        """Float32, because each slice may have its own scale."""
        voxels = np.empty(self.grid.shape, np.float32)
        planes_of: dict[Path, list[int]] = defaultdict(list)
        for plane, item in enumerate(self.slices):
            planes_of[item.path].append(plane)

        def read_file(planes: list[int]) -> None:
            frames = read_frames(self.slices[planes[0]])
            for plane in planes:
                voxels[plane] = frames[self.slices[plane].frame]

        map_threads(read_file, planes_of.values())
        return voxels


def find_series(source: PathLike | Sequence[PathLike]) -> Series:
    """The series in a folder and its subfolders, in a list of files, or the one that a file belongs to.

    Among several, `FOLDER#CHOICE` picks one by its number, description or UID.
    """
    if isinstance(source, str | os.PathLike):
        path, choice = existing(source)
        stacks = _stacks(_slices_at(path))
    else:
        files = [existing(file)[0] for file in source]
        path, choice = files[0].parent if files else Path(), ""
        stacks = _stacks([item for file in files for item in read_slices(file)])
    if not stacks:
        what = "the folder holds no DICOM images" if path.is_dir() else "this is not a DICOM image"
        raise InputError(f"{path}: {what}.")
    chosen = _chosen(stacks, choice, path)
    check_readable(chosen[0].header, chosen[0].path)
    slices = _in_order(chosen, path)
    check_voxels((*slices[0].shape, len(slices)), str(path))
    return Series(slices, _grid(slices, path))


def _slices_at(path: Path) -> list[Slice]:
    if path.is_dir():
        return [item for file in source_files(path) for item in read_slices(file)]
    own = read_slices(path)
    if len(own) != 1:
        return own
    beside = [item for file in source_files(path) for item in read_slices(file)]
    return [item for item in beside if _same_stack(item, own[0])]


def _same_stack(first: Slice, second: Slice) -> bool:
    return first.kind == second.kind and np.abs(first.axes - second.axes).max() < _SAME_ORIENTATION


def _stacks(slices: Sequence[Slice]) -> dict[str, list[Slice]]:
    """Slices that can form a volume, by the series' number; "7.1" and "7.2" where several have one number."""
    by_number: dict[int, list[list[Slice]]] = defaultdict(list)
    for item in slices:
        stacks = by_number[item.series_number]
        if (stack := next((stack for stack in stacks if _same_stack(stack[0], item)), None)) is None:
            stacks.append(stack := [])
        stack.append(item)
    return {
        str(number) if len(stacks) == 1 else f"{number}.{part}": stack
        for number, stacks in sorted(by_number.items())
        for part, stack in enumerate(sorted(stacks, key=lambda stack: stack[0].kind), 1)
    }


def _description(slices: Sequence[Slice]) -> str:
    return str(slices[0].header.get("SeriesDescription") or "")


def _chosen(stacks: dict[str, list[Slice]], choice: str, path: Path) -> list[Slice]:
    if choice in stacks:
        return stacks[choice]
    matches = [
        stack
        for stack in stacks.values()
        if choice.casefold() in ("", _description(stack).casefold(), stack[0].kind.series)
    ]
    if len(matches) == 1:
        return matches[0]
    lines = [
        f"  #{key}  {stack[0].header.get('Modality', '')} {_description(stack)!r}, {len(stack)} slices"
        + stack[0].kind.contrast
        for key, stack in stacks.items()
    ]
    cause = f"no single series is called {choice!r}" if choice else f"this holds {len(stacks)} series"
    largest = max(stacks, key=lambda key: len(stacks[key]))
    raise InputError("\n".join([f"{path}: {cause}. Choose one, as in {path}#{largest}", *lines]))


def _in_order(slices: list[Slice], path: Path) -> list[Slice]:
    normal = np.cross(*slices[0].axes)
    ordered: list[Slice] = []
    for item in sorted(slices, key=lambda item: item.position @ normal):
        last = ordered[-1] if ordered else None
        if last is None or (item.position - last.position) @ normal > 1e-3:
            ordered.append(item)
        elif item.path == last.path or not filecmp.cmp(item.path, last.path, shallow=False):
            raise InputError(
                f"{path}: {last.path.name} and {item.path.name} are duplicate slices at one position. "
                "Keep one volume of the series in the folder."
            )
    return ordered


def _grid(slices: Sequence[Slice], path: Path) -> Grid:
    first = slices[0]
    positions = np.array([item.position for item in slices])
    if len(slices) == 1:
        step = np.cross(*first.axes) * first.thickness
    else:
        step = (positions[-1] - positions[0]) / (len(slices) - 1)
    steps = np.column_stack([*(first.axes * first.spacing[:, None]), step])
    grid = grid_from_lps((len(slices), *first.shape), steps, positions[0], path)
    found = np.linalg.solve(steps, (positions - positions[0]).T).T
    if np.abs(found - np.outer(range(len(slices)), [0, 0, 1])).max() > _POSITION_TOLERANCE_VOXELS:
        distances = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        usual = np.sort(distances)[(len(distances) - 1) // 2]
        worst = int(np.abs(distances - usual).argmax())
        raise InputError(
            f"{path}: the series has a gap or uneven spacing: {slices[worst].path.name} and "
            f"{slices[worst + 1].path.name} lie {distances[worst]:.3g} mm apart, others {usual:.3g} mm. "
            "Is a slice missing?"
        )
    return grid
