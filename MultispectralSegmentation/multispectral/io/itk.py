"""The formats that SimpleITK reads or writes for us."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk

from ..base.errors import InputError
from ..base.limits import check_voxels
from ..image.grid import Grid
from ..image.identity import Identity
from .stored import IDENTITY_KEY, Stored, grid_from_lps, ijk_to_lps

# Named, because ITK does not recognise every extension in upper case.
_FORMATS = {
    "nrrd": ("NrrdImageIO", "NRRD"),
    "gzip": ("NrrdImageIO", "gzip"),
    "meta": ("MetaImageIO", "MetaImage"),
    "png": ("PNGImageIO", "PNG"),
    "tiff": ("TIFFImageIO", "TIFF"),
    "dicom": ("GDCMImageIO", "DICOM"),
}
_NRRD_HEADER_FAULT = re.compile(r"\[nrrd\] (?:\w*(?:Parse|Check)\w*): ([ -~]{1,150}?)\.?$", re.MULTILINE)


def read_with_itk(path: Path, file_format: str, stand_in: Path | None = None) -> Stored:
    """With `stand_in`, that file is read, and messages still name `path`."""
    reader = _opened(path, file_format, stand_in)
    grid = _grid(reader, path)
    with _refusing(path, file_format):
        voxels = _voxels_of(reader.Execute())
    components = reader.GetNumberOfComponents() if voxels.ndim > reader.GetDimension() else 1
    frames = np.moveaxis(voxels.reshape(-1, *grid.shape, components), -1, 0).reshape(-1, *grid.shape)
    keys = [key for key in reader.GetMetaDataKeys() if key.startswith(("Segment", IDENTITY_KEY))]
    header = {key: reader.GetMetaData(key) for key in keys}
    identity = Identity.from_text(header.pop(IDENTITY_KEY, ""))
    return Stored(frames, grid, header, identity)


@contextmanager
def scratch_file(name: str, content: bytes) -> Iterator[Path]:
    """ITK reads only from files."""
    handle, path = mkstemp(name)
    try:
        with open(handle, "wb") as file:
            file.write(content)
        yield Path(path)
    finally:
        os.unlink(path)


def gunzipped(path: Path, start: int, rows: int, row_bytes: int) -> np.ndarray:
    """Bytes from `start` of a gzip file's content. ITK's zlib is three to ten times as fast as Python's.

    They are read as the data of an NRRD header, because that reader changes no value and checks the sum.
    """
    name = os.fsencode(path.absolute().as_posix())
    if len(name.splitlines()) > 1:
        raise InputError(f"{str(path)!r}: the path holds a line break. Rename the file or its folder.")
    fields = f"type: uchar\ndimension: 2\nsizes: {row_bytes} {rows}\nencoding: gzip\nbyte skip: {start}\n"
    # Only in a list is a name with % taken as it stands.
    header = f"NRRD0005\n{fields}data file: LIST 2\n".encode() + name + b"\n"
    with scratch_file("bytes.nhdr", header) as stand_in, _refusing(path, "gzip"):
        return _voxels_of(sitk.ReadImage(checked_name(stand_in), imageIO=_FORMATS["gzip"][0])).ravel()


def _voxels_of(image: sitk.Image) -> np.ndarray:
    """An array that keeps the image alive, since a copy would take as long as reading it."""
    layout = sitk.GetArrayViewFromImage(image).__array_interface__
    owner = SimpleNamespace(image=image, __array_interface__=layout | {"data": (layout["data"][0], False)})
    return np.asarray(owner)


def read_grid(path: Path, file_format: str) -> Grid:
    return _grid(_opened(path, file_format), path)


def write_with_itk(
    frames: Sequence[np.ndarray], grid: Grid, path: Path, file_format: str, identity: Identity
) -> None:
    name = checked_name(path)
    voxels = frames[0] if len(frames) == 1 else np.stack(frames, axis=-1)
    is_picture = file_format != "meta" and grid.shape[0] == 1
    image = sitk.GetImageFromArray(voxels[0] if is_picture else voxels, isVector=len(frames) > 1)
    place_image(image, ijk_to_lps(grid))
    if identity and file_format == "meta":
        image.SetMetaData(IDENTITY_KEY, identity.to_text())
    with _explaining_failure(path):
        sitk.WriteImage(image, name, True, imageIO=_FORMATS[file_format][0], compressionLevel=1)
        # These writers do not all notice a full disk.
        read_with_itk(path, file_format)


def place_image(image: sitk.Image, ijk_to_space: np.ndarray) -> None:
    rank, spacing = image.GetDimension(), np.linalg.norm(ijk_to_space[:3, :3], axis=0)
    image.SetSpacing(spacing[:rank].tolist())
    image.SetOrigin(ijk_to_space[:rank, 3].tolist())
    image.SetDirection((ijk_to_space[:3, :3] / spacing)[:rank, :rank].ravel().tolist())


def write_affine(matrix: np.ndarray, path: Path) -> None:
    name = checked_name(path)
    transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    with _explaining_failure(path):
        sitk.WriteTransform(transform, name)
        if not np.allclose(sitk.ReadTransform(name).GetParameters(), transform.GetParameters()):
            raise RuntimeError("it does not read back as it was written")


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, InputError) as error:
        # ITK drops the system's reason. If that was a full disk or a quota, one more write raises it again.
        with open(path, "ab") as file:
            file.write(bytes(2**20))
        raise OSError(
            str(error).strip().splitlines()[-1].replace(str(path), "the file").rstrip(".")
        ) from error


def checked_name(path: Path) -> str:
    """SimpleITK ends the whole process on a name that is not text."""
    try:
        return os.fsencode(path).decode()
    except UnicodeError as error:
        raise InputError(f"{path}: the path is not valid UTF-8. Rename the file or its folder.") from error


def _opened(path: Path, file_format: str, stand_in: Path | None = None) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_FORMATS[file_format][0])
    reader.SetFileName(checked_name(stand_in or path))
    with _refusing(path, file_format):
        reader.ReadImageInformation()
    components = reader.GetNumberOfComponents()
    check_voxels([*reader.GetSize(), *([components] if components > 1 else [])], str(path))
    return reader


def _grid(reader: sitk.ImageFileReader, path: Path) -> Grid:
    rank = reader.GetDimension()
    kept = min(rank, 3)
    steps, origin = np.eye(3), np.zeros(3)
    steps[:kept, :kept] = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:3, :3]
    origin[:kept] = reader.GetOrigin()[:3]
    return grid_from_lps((*reader.GetSize(), 1, 1)[2::-1], steps, origin, path)


@contextmanager
def _refusing(path: Path, file_format: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "allocate memory" in str(error):
            raise MemoryError from error
        name = _FORMATS[file_format][1]
        if file_format == "nrrd" and (faults := _NRRD_HEADER_FAULT.findall(str(error))):
            raise InputError(f"{path}: the NRRD header is damaged or incomplete: {faults[-1]}.") from error
        raise InputError(f"{path}: the file is truncated, damaged or not {name}.") from error
