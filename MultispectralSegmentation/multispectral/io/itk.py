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


class _Voxels:
    """Lends an image's buffer to numpy and keeps the image alive, which saves a copy."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def read_with_itk(path: Path, file_format: str) -> Stored:
    reader = _opened(path, file_format)
    grid = _grid(reader, path)
    with _refusing(path, file_format):
        voxels = np.asarray(_Voxels(reader.Execute()))
    components = reader.GetNumberOfComponents() if voxels.ndim > reader.GetDimension() else 1
    frames = np.moveaxis(voxels.reshape(-1, *grid.shape, components), -1, 0).reshape(-1, *grid.shape)
    keys = [key for key in reader.GetMetaDataKeys() if key.startswith("Segment")]
    return Stored(frames, grid, {key: reader.GetMetaData(key) for key in keys})


def read_grid(path: Path, file_format: str) -> Grid:
    return _grid(_opened(path, file_format), path)


def write_with_itk(frames: Sequence[np.ndarray], grid: Grid, path: Path, file_format: str) -> None:
    name = _name(path)
    voxels = frames[0] if len(frames) == 1 else np.stack(frames, axis=-1)
    rank = 2 if file_format != "meta" and grid.shape[0] == 1 else 3
    image = sitk.GetImageFromArray(voxels if rank == 3 else voxels[0], isVector=len(frames) > 1)
    matrix, spacing = ijk_to_lps(grid), grid.spacing[::-1]
    image.SetSpacing(spacing[:rank].tolist())
    image.SetOrigin(matrix[:rank, 3].tolist())
    image.SetDirection((matrix[:3, :3] / spacing)[:rank, :rank].ravel().tolist())
    try:
        sitk.WriteImage(image, name, True, imageIO=_FORMATS[file_format][0], compressionLevel=1)
        # These writers do not all notice a full disk.
        read_with_itk(path, file_format)
    except (RuntimeError, InputError) as error:
        raise OSError("the disk may be full") from error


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
