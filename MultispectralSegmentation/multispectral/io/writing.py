"""Volumes and segmentations to files. The format follows the extension; an existing file is replaced."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from ..image.grid import Grid
from ..image.identity import Identity
from ..image.segmentation import Segmentation
from ..image.volume import Volume
from .atomic import whole_file
from .nifti import MAX_SIDE, write_nifti
from .notes import note
from .nrrd import segment_fields, write_nrrd
from .paths import PathLike, extension, output_format
from .stored import IDENTITY_KEY

# Rounded DICOM geometry is slightly sheared. Squaring it may move a corner this far.
_SQUARING_VOXELS = 0.1


def write_volume(volume: Volume, path: PathLike) -> None:
    if extension(Path(path)) == ".seg.nrrd":
        write_segmentation(Segmentation.from_labels(volume), path)
    else:
        write_volumes([volume], path)


def write_volumes(volumes: Sequence[Volume], path: PathLike) -> None:
    """Volumes of one grid and type as the frames of one file: 4D NIfTI, or vectors in NRRD and MetaImage."""
    if not volumes or not all(volume.grid.same_as(volumes[0].grid) for volume in volumes):
        raise InputError(f"{path}: a file takes one or more volumes on one grid.")
    if extension(Path(path)) == ".seg.nrrd":
        raise InputError(f"{path}: Slicer would take these volumes for segments. End the name in .seq.nrrd.")
    _write([volume.array for volume in volumes], volumes[0].grid, Path(path), {}, volumes[0].identity)


def write_segmentation(segmentation: Segmentation, path: PathLike) -> None:
    """Only `.seg.nrrd` keeps names, colours and overlaps."""
    if extension(Path(path)) != ".seg.nrrd":
        write_volume(segmentation.labels, path)
        if _overlaps(segmentation):
            note(f"{path} has one label for each voxel, so segments lack what others overlap. Use .seg.nrrd.")
        return
    if not _overlaps(segmentation):
        segmentation = segmentation.merged()
    _write(
        list(segmentation.layers),
        segmentation.grid,
        Path(path),
        segment_fields(segmentation),
        segmentation.identity,
    )


def storable_grid(grid: Grid, path: Path) -> Grid:
    """The grid as this file will hold it. Refuses a format that would put the voxels elsewhere."""
    file_format = output_format(path)
    if file_format == "nifti":
        if max(grid.shape) > MAX_SIDE:
            raise InputError(f"{path}: NIfTI holds at most {MAX_SIDE} voxels a side. Write .nrrd instead.")
        return _squared(grid, path)
    if file_format in ("png", "tiff"):
        if file_format == "png" and grid.shape[0] > 1:
            raise InputError(f"{path}: PNG holds one slice, not {grid.shape[0]}. Write .nrrd or .nii.gz.")
        _, height, width = grid.spacing
        if not grid.same_as(Grid(grid.shape, np.diag([-width, -height, 1, 1]))):
            raise InputError(f"{path}: a picture would lose the image's position. Write .nrrd or .nii.gz.")
    return grid


def _squared(grid: Grid, path: Path) -> Grid:
    spacing = grid.spacing[::-1]
    left, _, right = np.linalg.svd(
        grid.ijk_to_ras[:3, :3] * np.multiply(spacing, np.square(grid.shape[::-1]))
    )
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, :3] = left @ right * spacing
    squared = Grid(grid.shape, matrix)
    drift = grid.drift_from(squared)
    if drift > _SQUARING_VOXELS:
        raise InputError(
            f"{path}: the image is sheared, as by a tilted gantry, and Slicer would misplace it as NIfTI. "
            "Write .nrrd instead."
        )
    return grid if drift < 1e-4 else squared


def _overlaps(segmentation: Segmentation) -> bool:
    patches = map(segmentation.patch, segmentation.segments if len(segmentation.layers) > 1 else ())
    return any(first.overlaps(second) for first, second in combinations(patches, 2))


def _write(
    frames: Sequence[np.ndarray], grid: Grid, path: Path, fields: Mapping[str, str], identity: Identity
) -> None:
    file_format, grid = output_format(path), storable_grid(grid, path)
    dtype = _stored_type(frames, file_format, path)
    frames = [frame.astype(dtype, copy=False) for frame in frames]
    with whole_file(path) as draft:
        if file_format == "nifti":
            write_nifti(frames, grid, draft, identity)
        elif file_format == "nrrd":
            write_nrrd(
                frames, grid, draft, {**fields, IDENTITY_KEY: identity.to_text()} if identity else fields
            )
        else:
            from .itk import write_with_itk

            write_with_itk(frames, grid, draft, file_format, identity)


def _stored_type(frames: Sequence[np.ndarray], file_format: str, path: Path) -> np.dtype:
    dtype = np.result_type(*(frame.dtype for frame in frames)).newbyteorder("=")
    if file_format not in ("png", "tiff"):
        return np.dtype({"bool": np.uint8, "float16": np.float32}.get(dtype.name, dtype))
    if len(frames) > 1:
        raise InputError(f"{path}: a picture holds one volume, not {len(frames)}. Write .nrrd or .nii.gz.")
    if dtype.kind != "f" and frames[0].min() >= 0 and frames[0].max() < 2**16:
        return np.min_scalar_type(int(frames[0].max()))
    if file_format == "png":
        raise InputError(f"{path}: PNG holds whole numbers from 0 to 65535 only. Write .tif or .nrrd.")
    return np.dtype(np.float32)
