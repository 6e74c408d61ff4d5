"""A structure file as a segmentation: on its own series, or the job's image, or else a grid of its own.

Its own series is sought in the file's folder, and in those within, above and next to it. A voxel is inside
if its centre is. A contour within another is a hole; points and open lines are passed over.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from ....base.errors import InputError
from ....base.limits import MAX_MARGIN_MM, check_voxels
from ....image.grid import Grid, enclosing, first_corner
from ....image.identity import Identity
from ....image.placement import place_structure
from ....image.segmentation import Segmentation
from ....image.sparse import Patch
from ....image.volume import Volume
from ...choices import chosen_segments
from ...paths import source_files
from ..attributes import identity_of, refusing_damage
from ..series import Series
from .planes import Drawing, heights_on, implied_slices, is_parallel, patch_on, slices_under, thinnest
from .references import series_beside, start_of
from .segmentation import SegmentationFile
from .structure_set import StructureSet

_READERS = {"RTSTRUCT": StructureSet, "SEG": SegmentationFile}
_UNDEFINED_LENGTH = 0xFFFFFFFF
# Contours are not drawn on the job's image if its pixels are as coarse as a PET's.
_COARSEST_PIXEL_MM = 2.01
_THICKER = 1.05


@dataclass(frozen=True, eq=False)
class _Thick:
    """A drawing, and the heights of the slices on and around which it lies."""

    drawing: Drawing
    slices: np.ndarray

    @property
    def thinnest(self) -> tuple[float, float]:
        return thinnest(self.drawing.heights, self.slices)

    def fits(self, grid: Grid) -> bool:
        step = abs(self.drawing.normal @ grid.index_to_ras[:3, 0])
        return (
            is_parallel(self.drawing, grid)
            and self.drawing.suits(grid)
            and step <= _THICKER * self.thinnest[1]
        )


def structure_file(path: Path) -> Path | None:
    """This file if it holds structures, or the only one in this folder that does."""
    files = source_files(path) if path.is_dir() else [path]
    found = [file for file in files if start_of(file).get("Modality") in list(_READERS)]
    if len(found) > 1:
        listed = ", ".join(str(file.relative_to(path)) for file in found[:10])
        raise InputError(f"{path}: this holds {len(found)} files of structures. Name one: {listed}.")
    return found[0] if found else None


def read_whole(path: Path) -> Dataset:
    """pydicom does not notice that the last attribute is cut short."""
    dataset = pydicom.dcmread(path, force=True)
    last: Any = dataset.get_item(max(dataset.keys()))
    if isinstance(last, RawDataElement) and last.length not in (_UNDEFINED_LENGTH, len(last.value or b"")):
        raise EOFError
    return dataset


def read_drawn(
    path: Path, choice: str, like: Grid | None, like_identity: Identity, *, as_one: bool, room: bool
) -> Segmentation:
    """`as_one` says that they are to form one mask. With `room`, their own grid has space for a margin."""
    with refusing_damage(path):
        dataset = read_whole(path)
        file: Any = _READERS[dataset.Modality](dataset, path)
        filled = {segment.name.casefold() for segment in file.segments}
        if choice.casefold() in {name.casefold() for name in file.empty} - filled:
            raise InputError(f"{path}: {choice!r} has no closed contours, and so no volume.")
        if not file.segments:
            raise InputError(f"{path}: none of its structures has a volume.")
        # The union of a plan's structures would be the whole body.
        needs_choice = as_one and isinstance(file, StructureSet) and len(file.segments) > 1
        segments = chosen_segments(file.segments, choice, path) if choice or needs_choice else file.segments
        identity = identity_of(dataset, file.frame_of(segments))
        drawings = file.drawings(segments)
        series = series_beside(dataset, path)
        if series and series.identity.is_other_frame(identity):
            series = None
        thick = _with_slices(drawings, file, series, like, path)
        grids = [series.grid] if series else []
        # On the grid of an image in another frame of reference, they would pass for aligned with it.
        if like_identity.is_other_frame(identity):
            like = None
        if like and (isinstance(file, SegmentationFile) or like.spacing[1:].max() < _COARSEST_PIXEL_MM):
            grids.append(like)
        grid = next((grid for grid in grids if 2 * sum(one.fits(grid) for one in thick) >= len(thick)), None)
        grid = grid or _own_grid(thick, file, MAX_MARGIN_MM if room else 0)
        patches = [_patch(one, grid, file, path) for one in thick]
    # A contour may reach beyond its image, as a couch does, or the series may lack its last slices.
    box = enclosing([tuple(slice(0, side) for side in grid.shape), *(patch.box for patch in patches)])
    grid = grid.subgrid(first_corner(box), 1, [cut.stop - cut.start for cut in box])
    check_voxels(grid.shape[::-1], str(path))
    patches = [patch.shifted(-first_corner(box)) for patch in patches]
    return replace(Segmentation.from_patches(grid, segments, patches), source=str(path), identity=identity)


def _with_slices(
    drawings: Sequence[Drawing], file: Any, series: Series | None, like: Grid | None, path: Path
) -> list[_Thick]:
    @cache
    def of_all(*normal: float) -> np.ndarray:
        heights = file.all_heights(np.array(normal))
        return implied_slices(heights) if len(heights) > 2 else np.empty(0)

    def slices(drawing: Drawing) -> Iterator[np.ndarray | None]:
        under = partial(slices_under, drawing.heights)
        if series and is_parallel(drawing, series.grid):
            yield under(heights_on(drawing, series.grid, series.levels), certain=True)
        yield under(file.stated_slices(drawing), certain=True)
        parallel = like is not None and is_parallel(drawing, like)
        of_image = under(heights_on(drawing, like, np.arange(2))) if like and parallel else None
        # An image may have been resampled. Drawings on two of its planes in a row show that it was not.
        if of_image is not None and np.diff(drawing.heights).min(initial=np.inf) < 1.5 * np.diff(of_image)[0]:
            yield of_image
        yield under(of_all(*drawing.normal.round(9)))
        yield of_image
        yield under(implied_slices(drawing.heights), certain=True)

    thick = []
    for drawing in drawings:
        found = next((heights for heights in slices(drawing) if heights is not None), None)
        if found is None:
            raise InputError(
                f"{path}: nothing tells how thick its slices are. Put it beside the series that it refers to."
            )
        thick.append(_Thick(drawing, found))
    return thick


def _own_grid(thick: Sequence[_Thick], file: Any, room_mm: float) -> Grid:
    parallel = [one for one in thick if one.drawing.normal @ thick[0].drawing.normal > 1 - 1e-6]
    height, step = min((one.thinnest for one in parallel), key=lambda found: found[1])
    return file.own_grid([one.drawing for one in parallel], height, step, room_mm)


def _patch(one: _Thick, grid: Grid, file: Any, path: Path) -> Patch:
    if one.fits(grid):
        return patch_on(one.drawing, one.slices, grid, path)
    own = _own_grid([one], file, 0)
    box, inside = patch_on(one.drawing, one.slices, own, path)
    if not inside.any():
        return Patch.at((0, 0, 0), inside)
    mask = Volume(inside, own.subgrid(first_corner(box), 1, inside.shape), source=str(path))
    indices = grid.to_index(mask.grid.corners(0.5))
    start = np.floor(indices.min(axis=0)).astype(int)
    around = grid.subgrid(start, 1, np.ceil(indices.max(axis=0)) - start + 1)
    check_voxels(around.shape[::-1], str(path))
    box, placed, _ = place_structure(mask, around, "its image")
    return Patch.at(start + first_corner(box), placed)
