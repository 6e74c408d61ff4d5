"""Images, masks and segmentations from files. Each function takes `PATH` or `PATH#CHOICE`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from ..base.limits import check_voxels
from ..image.resampling import nonzero, resample_labels
from ..image.roles import guess_role, known_role
from ..image.segmentation import Segment, Segmentation, whole_numbers
from ..image.volume import Volume
from .nifti import read_nifti
from .nrrd import described_segments, uncropped_grid
from .paths import PathLike, existing, format_of, looks_like_dicom, stem
from .stored import Stored


def read_volume(path: PathLike, name: str = "", role: str | None = None) -> Volume:
    """One scalar image. `#CHOICE` picks a DICOM series, or a frame or colour counted from 1.

    Without `role`, it is what `name` spells; without either, what the file's name or DICOM header implies.
    """
    file, choice = existing(path)
    implied = guess_role(stem(Path(os.path.abspath(file))))
    with _naming(file):
        if _is_dicom(file):
            if file.is_file() and not looks_like_dicom(file):
                raise InputError(f"{file}: this is not .nii, .nii.gz, NRRD, MetaImage, PNG, TIFF or DICOM.")
            from .dicom.series import find_series

            series = find_series(path)
            array, grid, implied = series.read_voxels(), series.grid, series.role or implied
        else:
            stored = _read_file(file, labels=False)
            array, grid = _frame(stored, choice, file), stored.grid
    role = role or (known_role(name) if name else implied)
    return Volume(array, grid, name or role or stem(file), role, os.fspath(path))


def read_segmentation(path: PathLike) -> Segmentation:
    """A `.seg.nrrd` with its names, colours, tags and layers, or any label volume.

    `#CHOICE` keeps some segments: names or label values, separated by commas.
    """
    file, choice = existing(path)
    return _segmentation(_read_labels(file), file, choice)


def read_mask(path: PathLike, *, uncropped: bool = False) -> Volume:
    """True wherever the file is not 0, or in the segments that `#CHOICE` names.

    With `uncropped`, a `.seg.nrrd` that Slicer cropped gets its image's grid back, so a margin has room.
    """
    file, choice = existing(path)
    stored = _read_labels(file)
    if choice or stored.header:
        layers = _segmentation(stored, file, choice).layers
        inside = reduce(np.logical_or, map(nonzero, layers))
    elif format_of(file) in ("png", "tiff"):  # painted in any colour
        inside = reduce(np.logical_or, map(nonzero, stored.frames))
    else:
        inside = nonzero(_only_frame(stored, file))
    mask = Volume(inside, stored.grid, choice or stem(file), source=os.fspath(path))
    if uncropped and (grid := uncropped_grid(stored.header, mask.grid)).shape != mask.grid.shape:
        check_voxels(grid.shape, str(file))
        return replace(mask, array=resample_labels(mask, grid), grid=grid)
    return mask


def _is_dicom(path: Path) -> bool:
    return path.is_dir() or format_of(path) is None


def _read_file(path: Path, labels: bool) -> Stored:
    with open(path, "rb") as file:
        if not file.read(1):
            raise InputError(f"{path}: the file is empty.")
    match format_of(path):
        case "nifti":
            return read_nifti(path)
        case "png" | "tiff" as file_format:
            from .pictures import read_picture

            return read_picture(path, file_format, labels)
        case file_format:
            from .itk import read_with_itk

            return read_with_itk(path, str(file_format))


def _read_labels(path: Path) -> Stored:
    if _is_dicom(path):
        raise InputError(
            f"{path}: labels and masks must be .nii, .nii.gz, NRRD, MetaImage, PNG or TIFF files."
        )
    with _naming(path):
        return _read_file(path, labels=True)


def _frame(stored: Stored, choice: str, path: Path) -> np.ndarray:
    count = len(stored.frames)
    if count == 1 and choice in ("", "1"):
        return np.ascontiguousarray(stored.frames[0])
    if choice.isdecimal() and 1 <= int(choice) <= count:
        return stored.frames[int(choice) - 1].copy()
    if count == 1:
        raise InputError(f"{path}: this holds one volume, so there is no #{choice}.")
    raise InputError(f"{path}: this holds {count} volumes or colours. Choose one: {path}#1 to #{count}.")


def _only_frame(stored: Stored, path: Path) -> np.ndarray:
    if len(stored.frames) > 1:
        raise InputError(f"{path}: this holds {len(stored.frames)} volumes or colours, not one of labels.")
    return stored.frames[0]


def _segmentation(stored: Stored, path: Path, choice: str) -> Segmentation:
    if segments := described_segments(stored.header, len(stored.frames), path):
        frames = (Volume(frame, stored.grid, source=str(path)) for frame in stored.frames)
        layers = [whole_numbers(frame) for frame in frames]
        whole = Segmentation(layers, stored.grid, segments, str(path))
        return _keeping(whole, _chosen(whole, choice) if choice else segments)
    whole = Segmentation.from_labels(Volume(_only_frame(stored, path), stored.grid, source=str(path)))
    return _keeping(whole, _chosen(whole, choice)) if choice else whole


def _chosen(segmentation: Segmentation, choice: str) -> list[Segment]:
    """A list of values may name absent ones, as "1,4" does for a tumour without necrosis."""
    segments = segmentation.segments
    names = [segment.name.casefold() for segment in segments]
    words = [choice] if choice.casefold() in names else [word.strip() for word in choice.split(",")]
    chosen: list[Segment] = []
    for word in words:
        matches = [segment for segment in segments if segment.name.casefold() == word.casefold()]
        if not matches and word.isdecimal():
            matches = [segment for segment in segments if segment.label == int(word)]
        if len(matches) > 1 or not (matches or word.isdecimal()):
            chosen = []
            break
        chosen += matches
    if not chosen:
        listed = ", ".join(f"{segment.name} ({segment.label})" for segment in segments[:30]) or "none"
        raise InputError(f"{segmentation}: {choice!r} names no segment, or several. Its segments: {listed}.")
    return [segment for segment in segments if segment in chosen]


def _keeping(segmentation: Segmentation, segments: list[Segment]) -> Segmentation:
    """Only these segments' voxels. Slicer, too, shows no value that the header does not list."""
    layers = []
    for number, layer in enumerate(segmentation.layers):
        values = [segment.label for segment in segments if segment.layer == number]
        layers.append(layer * np.isin(layer, values, kind="sort"))
    return Segmentation(layers, segmentation.grid, segments, segmentation.source)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path} could not be read: {error.strerror or error}.") from error
