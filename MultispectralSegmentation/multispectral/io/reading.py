"""Images, masks and segmentations from files. Each function takes `PATH` or `PATH#CHOICE`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from ..base.errors import InputError
from ..base.limits import check_voxels
from ..image.given_masks import as_mask
from ..image.grid import Grid
from ..image.identity import UNKNOWN, Identity
from ..image.resampling import resample_labels
from ..image.roles import choose_role, known_role
from ..image.segmentation import Segmentation, whole_numbers
from ..image.slabs import map_slabs
from ..image.volume import Volume
from .choices import chosen_segments
from .headers import check_data_files, check_space, read_header
from .nifti import read_nifti
from .notes import note
from .nrrd import described_segments, read_nrrd, uncropped_grid
from .paths import PICTURES, PathLike, existing, format_of, is_dicom, looks_like_dicom, stem
from .stored import Stored
from .strays import refuse_stray


class OnGrid(Protocol):
    """A volume, segmentation or series."""

    @property
    def grid(self) -> Grid: ...

    @property
    def identity(self) -> Identity: ...


def read_volume(path: PathLike, name: str = "", role: str | None = None) -> Volume:
    """One scalar image. `#CHOICE` picks a DICOM series, or a frame or colour counted from 1.

    Without `role`, it is what `name` spells; without either, what the DICOM header or the name implies.
    """
    file, choice = existing(path)
    with _naming(file):
        if is_dicom(file):
            image = _read_series(path)
        else:
            stored = _read_file(file, labels=False)
            image = replace(_volume(_frame(stored, choice, file), stored, path), role=choose_role(stem(file)))
    role = role or (known_role(name) if name else image.role)
    return replace(image, name=name or role or stem(file), role=role)


def read_segmentation(path: PathLike, *, like: OnGrid | None = None) -> Segmentation:
    """A `.seg.nrrd`, RTSTRUCT or DICOM SEG with its names, colours and overlaps, or any label volume.

    `#CHOICE` keeps some segments: names or label values, separated by commas. DICOM structures lie on the
    series beside their file. Failing that they lie on the grid of `like`, if it suits them.
    """
    file, choice = existing(path)
    with _naming(file):
        if not is_dicom(file):
            return _segmentation(_read_labels(file, like), file, choice)
        return _read_drawn(file, choice, like) or Segmentation.from_labels(_read_series(path))


def read_mask(path: PathLike, *, uncropped: bool = False, like: OnGrid | None = None) -> Volume:
    """True in every label, in the segments that `#CHOICE` names, or where a probability is at least a half.

    With `uncropped`, a file that holds only its segments' surroundings gets room for a margin. `like` is as
    for `read_segmentation`.
    """
    file, choice = existing(path)
    with _naming(file):
        if not is_dicom(file):
            mask = _mask_in(_read_labels(file, like), file, choice, uncropped)
        elif structures := _read_drawn(file, choice, like, as_one=True, room=uncropped):
            mask = _union(structures)
        else:
            mask = as_mask(_read_series(path))
    return Volume(mask.array, mask.grid, choice or stem(file), source=os.fspath(path), identity=mask.identity)


def has_named_segments(path: PathLike) -> bool:
    file = existing(path)[0]
    with _naming(file):
        if not is_dicom(file):
            return file.name.lower().endswith(".seg.nrrd")
        from .dicom.drawn.reading import structure_file

        return structure_file(file) is not None


def _read_series(path: PathLike) -> Volume:
    given = existing(path)[0]
    file = Path(os.path.abspath(given))
    if file.is_file() and not looks_like_dicom(file):
        refuse_stray(given)
        raise InputError(f"{path}: this is not .nii, .nii.gz, NRRD, MetaImage, PNG, JPEG, TIFF or DICOM.")
    from .dicom.pet import uptake_of
    from .dicom.series import find_series

    series = find_series(path)
    if not series.is_even:
        note(f"{path}: its uneven slices were interpolated to a spacing of {series.grid.spacing[0]:.3g} mm.")
    return Volume(
        series.read_voxels(),
        series.grid,
        role=series.role(file.name, *([file.parent.name] if file.is_file() else [])),
        source=os.fspath(path),
        identity=series.identity,
        uptake=uptake_of(series.headers),
    )


def _read_drawn(
    path: Path, choice: str, like: OnGrid | None, as_one: bool = False, room: bool = False
) -> Segmentation | None:
    from .dicom.drawn.reading import read_drawn, structure_file

    file = structure_file(path)
    grid, identity = (like.grid, like.identity) if like else (None, UNKNOWN)
    return read_drawn(file, choice, grid, identity, as_one=as_one, room=room) if file else None


def _read_file(path: Path, labels: bool) -> Stored:
    with open(path, "rb") as file:
        if not file.read(1):
            raise InputError(f"{path}: the file is empty.")
    try:
        return _read_as(str(format_of(path)), path, labels)
    except InputError:
        refuse_stray(path)
        raise


def _read_as(file_format: str, path: Path, labels: bool) -> Stored:
    if file_format == "nifti":
        return read_nifti(path)
    if file_format in PICTURES:
        from .pictures import read_picture

        return read_picture(path, file_format, labels)
    from .itk import read_with_itk

    header = read_header(path, file_format)
    check_space(header)
    check_data_files(header)
    return read_nrrd(header) if file_format == "nrrd" else read_with_itk(path, file_format)


def _read_labels(path: Path, like: OnGrid | None) -> Stored:
    """Labels that were painted over a picture fit it, whatever resolution they were saved with."""
    stored = _read_file(path, labels=True)
    if like and format_of(path) in PICTURES and like.grid.shape == stored.grid.shape:
        unplaced = Volume.from_array(stored.frames[0], like.grid.spacing).grid
        return replace(stored, grid=like.grid) if unplaced.same_as(like.grid) else stored
    return stored


def _volume(frame: np.ndarray, stored: Stored, path: PathLike) -> Volume:
    return Volume(frame, stored.grid, source=os.fspath(path), identity=stored.identity)


def _frame(stored: Stored, choice: str, path: Path) -> np.ndarray:
    count = len(stored.frames)
    if count == 1 and choice in ("", "1"):
        return np.ascontiguousarray(stored.frames[0])
    if choice.isdecimal() and 1 <= int(choice) <= count:
        return stored.frames[int(choice) - 1].copy()
    if count == 1:
        raise InputError(f"{path}: this holds one volume, so there is no #{choice}.")
    raise InputError(f"{path}: this holds {count} volumes or colours. Choose one: {path}#1 to #{count}.")


def _only_frame(stored: Stored, path: Path) -> Volume:
    if len(stored.frames) > 1:
        raise InputError(f"{path}: this holds {len(stored.frames)} volumes or colours, not one of labels.")
    return _volume(stored.frames[0], stored, path)


def _mask_in(stored: Stored, path: Path, choice: str, uncropped: bool) -> Volume:
    if len(stored.frames) > 1 and not stored.header and format_of(path) not in PICTURES:
        mask = as_mask(_volume(_frame(stored, choice, path), stored, path))  # one class of posteriors
    elif choice or stored.header:
        mask = _union(_listed(stored, path, choice))
    else:  # a picture may be painted in any colour
        brightest = stored.frames.max(axis=0) if len(stored.frames) > 1 else stored.frames[0]
        mask = as_mask(_volume(brightest, stored, path))
    if uncropped and (grid := uncropped_grid(stored.header, mask.grid)).shape != mask.grid.shape:
        check_voxels(grid.shape, str(path))
        return replace(mask, array=resample_labels(mask, grid), grid=grid)
    return mask


def _union(segmentation: Segmentation) -> Volume:
    inside = np.zeros(segmentation.grid.shape, bool)
    for box, part in map(segmentation.patch, segmentation.segments):
        inside[box] |= part
    return Volume(inside, segmentation.grid, identity=segmentation.identity)


def _segmentation(stored: Stored, path: Path, choice: str) -> Segmentation:
    listed = _listed(stored, path, choice)
    return _without_others(listed) if choice or stored.header else listed


def _listed(stored: Stored, path: Path, choice: str) -> Segmentation:
    """The chosen segments, in layers that may hold others."""
    if segments := described_segments(stored.header, len(stored.frames), path):
        layers = [whole_numbers(_volume(frame, stored, path)) for frame in _apart(stored.frames)]
        whole = Segmentation(layers, stored.grid, segments, str(path), stored.identity)
    else:
        whole = Segmentation.from_labels(_only_frame(stored, path))
        segments = [replace(one, name=stored.label_names.get(one.label, one.name)) for one in whole.segments]
    return replace(whole, segments=chosen_segments(segments, choice, path) if choice else segments)


def _apart(frames: np.ndarray) -> list[np.ndarray]:
    """The voxels of layers take turns in a file, which makes each pass over one many times slower."""
    if len(frames) == 1:
        return list(frames)
    layers = [np.zeros(frames.shape[1:], frames.dtype) for _ in frames]

    def copy(planes: slice) -> None:
        if frames[:, planes].max() != 0 or frames[:, planes].min() != 0:
            for layer, frame in zip(layers, frames, strict=True):
                layer[planes] = frame[planes]

    map_slabs(copy, frames.shape[1:])
    return layers


def _without_others(segmentation: Segmentation) -> Segmentation:
    """Only its segments' voxels. Slicer, too, shows no value that the header does not list."""
    layers = [np.zeros(layer.shape, layer.dtype) for layer in segmentation.layers]
    for segment in segmentation.segments:
        box, inside = segmentation.patch(segment)
        if inside.any():
            np.copyto(layers[segment.layer][box], segment.label, where=inside)
    return replace(segmentation, layers=layers)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path} could not be read: {error.strerror or error}.") from error
