"""Linear transforms. In memory they are 4x4 RAS matrices from the moving image to the fixed one.

ITK's files, which Slicer reads and writes, hold the opposite: fixed points to moving points, in LPS.
"""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..base.errors import InputError
from ..image.resampling import checked_matrix
from .atomic import whole_file
from .itk import write_affine
from .paths import PathLike, existing
from .stored import SWAP_LPS_RAS

_EXTENSIONS = (".tfm", ".txt", ".h5", ".mat")
_WHOLE_TEXT = re.compile(rb"FixedParameters:(\s*|(\s+\S+){3,}\s*)\Z")


def matrix_of(transform: sitk.Transform) -> np.ndarray:
    """The 4x4 matrix that moves points as a linear ITK transform does."""
    matrix = np.eye(4)
    matrix[:3, 3] = transform.TransformPoint((0.0, 0.0, 0.0))
    matrix[:3, :3] = np.transpose(
        [transform.TransformPoint(axis) - matrix[:3, 3] for axis in np.eye(3).tolist()]
    )
    return matrix


def write_transform(matrix: np.ndarray, path: PathLike) -> None:
    """An ITK transform, which Slicer loads and applies to the moving image."""

    if Path(path).suffix.lower() not in _EXTENSIONS:
        raise InputError(f"{path}: the name must end in one of {', '.join(_EXTENSIONS)}.")
    with whole_file(path) as draft:
        write_affine(_other_convention(checked_matrix(matrix)), draft)


def read_transform(path: PathLike) -> np.ndarray:
    """The matrix of a linear ITK transform file: `.tfm`, `.txt`, `.h5` or `.mat`."""

    file = existing(path)[0]
    try:
        # ITK reads a text file that ends early as the identity.
        if file.suffix in (".tfm", ".txt") and not _WHOLE_TEXT.search(file.read_bytes()):
            raise EOFError
        transform = sitk.ReadTransform(str(file))
    except (EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{file}: this is truncated, or not an ITK transform (.tfm, .h5, .mat).") from error
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError(f"{file}: only linear 3D transforms can be used. Resample the image with it first.")
    return _other_convention(checked_matrix(matrix_of(transform), str(file)))


def _other_convention(matrix: np.ndarray) -> np.ndarray:
    return SWAP_LPS_RAS @ np.linalg.inv(matrix) @ SWAP_LPS_RAS
