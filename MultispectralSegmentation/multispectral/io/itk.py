"""The formats that SimpleITK reads or writes for us."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..base.errors import InputError
from ..base.limits import check_voxels
from ..image.grid import Grid
from .stored import Stored, grid_from_lps, ijk_to_lps

# Named, because ITK does not recognise every extension in upper case.
_FORMATS = {
    "nrrd": ("NrrdImageIO", "NRRD"),
    "meta": ("MetaImageIO", "MetaImage"),
    "png": ("PNGImageIO", "PNG"),
    "tiff": ("TIFFImageIO", "TIFF"),
    "dicom": ("GDCMImageIO", "DICOM"),
}


def read_with_itk(path: Path, file_format: str) -> Stored:
    reader = _opened(path, file_format)
    grid = _grid(reader, path)
    with _refusing(path, file_format):
        voxels = sitk.GetArrayFromImage(reader.Execute())
    components = reader.GetNumberOfComponents() if voxels.ndim > reader.GetDimension() else 1
    frames = np.moveaxis(voxels.reshape(-1, *grid.shape, components), -1, 0).reshape(-1, *grid.shape)
    keys = [key for key in reader.GetMetaDataKeys() if key.startswith("Segment")]
    return Stored(frames, grid, {key: reader.GetMetaData(key) for key in keys})


def read_grid(path: Path, file_format: str) -> Grid:
    return _grid(_opened(path, file_format), path)


def write_with_itk(frames: Sequence[np.ndarray], grid: Grid, path: Path, file_format: str) -> None:
    name = _name(path)
    voxels = frames[0] if len(frames) == 1 else np.stack(frames, axis=-1)
    is_picture = file_format != "meta" and grid.shape[0] == 1
    image = sitk.GetImageFromArray(voxels[0] if is_picture else voxels, isVector=len(frames) > 1)
    place_image(image, ijk_to_lps(grid))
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
    name = _name(path)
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


def _name(path: Path) -> str:
    """SimpleITK ends the whole process on a name that is not text."""
    if str(path).encode(errors="replace").decode() != str(path):
        raise InputError(f"{path}: the path is not valid UTF-8. Rename the file or its folder.")
    return str(path)


def _opened(path: Path, file_format: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_FORMATS[file_format][0])
    reader.SetFileName(_name(path))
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
        raise InputError(f"{path}: the file is truncated, damaged or not {name}.") from error
