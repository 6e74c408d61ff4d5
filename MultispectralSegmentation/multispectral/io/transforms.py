"""Linear transforms. In memory they are 4x4 RAS matrices from the moving image to the fixed one.

ITK's files, which Slicer reads and writes, hold the opposite: fixed points to moving points, in LPS.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..base.errors import InputError
from ..image.identity import UNKNOWN, Identified, Identity, one_patient
from ..image.resampling import checked_matrix, moved
from ..image.volume import Volume
from .atomic import whole_file
from .paths import PathLike, existing
from .stored import SWAP_LPS_RAS

if TYPE_CHECKING:
    import SimpleITK as sitk

_EXTENSIONS = (".tfm", ".txt", ".h5", ".mat")
_WHOLE_TEXT = re.compile(rb"FixedParameters:(\s*|(\s+\S+){3,}\s*)\Z")
_TEXT_EXTENSIONS = (".tfm", ".txt")
# All three formats spell out the type of each transform that they hold.
_TYPE_NAME = re.compile(rb"([A-Z][A-Za-z0-9]{,60})_(?:double|float)_\d_\d")
_COMPOSITE = b"CompositeTransform"
_COMMENT = re.compile(rb"^#.*", re.MULTILINE)


@dataclass(frozen=True)
class _End:
    name: str
    identity: Identity

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Transform:
    """A matrix, and the identities of the images that it was found for."""

    matrix: np.ndarray
    moving: Identity = UNKNOWN
    fixed: Identity = UNKNOWN
    source: str = "The transform"

    def check(self, moving: Identified, onto: Identified | None, same_patient: bool) -> None:
        """Refuse what the transform was not found for."""
        start = _End(f"the moving image of {self.source}", self.moving)
        end = _End(f"the fixed image of {self.source}", self.fixed)
        for given, expected in ((moving, start), (onto, end)):
            one_patient([given, expected], same_patient)
            if given and not same_patient and given.identity.is_other_frame(expected.identity):
                raise InputError(
                    f"{given} is not in the frame of reference of {expected}. Is it the transform of other "
                    "images, or the wrong way round? If only their labels differ, add --same-patient."
                )

    def apply(self, volume: Volume, onto: Identified | None = None, same_patient: bool = False) -> Volume:
        """The moved volume, after a `check`."""
        self.check(volume, onto, same_patient)
        # Whoever registered two patients' images has said that they are one.
        identity = one_patient([_End("", self.fixed), volume, _End("", self.moving)], same_patient=True)
        frame = self.fixed.frame if volume.identity.frame and self.moving.frame else ""
        return replace(moved(volume, self.matrix), identity=replace(identity, frame=frame))


def matrix_of(transform: sitk.Transform) -> np.ndarray:
    """The 4x4 matrix that moves points as a linear ITK transform does."""
    matrix = np.eye(4)
    matrix[:3, 3] = transform.TransformPoint((0.0, 0.0, 0.0))
    matrix[:3, :3] = np.transpose(
        [transform.TransformPoint(axis) - matrix[:3, 3] for axis in np.eye(3).tolist()]
    )
    return matrix


def write_transform(
    matrix: np.ndarray, path: PathLike, moving: Identity = UNKNOWN, fixed: Identity = UNKNOWN
) -> None:
    """An ITK transform, which Slicer loads and applies to the moving image. Text keeps the identities."""
    from .itk import write_affine

    if Path(path).suffix.lower() not in _EXTENSIONS:
        raise InputError(f"{path}: the name must end in one of {', '.join(_EXTENSIONS)}.")
    with whole_file(path) as draft:
        write_affine(_other_convention(checked_matrix(matrix)), draft)
        if draft.suffix in _TEXT_EXTENSIONS and (moving or fixed):
            title, rest = draft.read_bytes().split(b"\n", 1)
            comments = f"\n#Moving {moving.to_text()}\n#Fixed {fixed.to_text()}\n"
            draft.write_bytes(title + comments.encode() + rest)


def read_transform(path: PathLike) -> np.ndarray:
    """The matrix of a linear ITK transform file: `.tfm`, `.txt`, `.h5` or `.mat`."""
    return load_transform(path).matrix


def load_transform(path: PathLike) -> Transform:
    import SimpleITK as sitk

    from .itk import checked_name, scratch_file

    file = existing(path)[0]
    suffix = file.suffix.lower()
    try:
        content = file.read_bytes()
        comments = _COMMENT.findall(content) if suffix in _TEXT_EXTENSIONS else []
        # ITK reads a text file that ends early as the identity.
        if suffix in _TEXT_EXTENSIONS and not _WHOLE_TEXT.search(content):
            raise EOFError
        listed = _TYPE_NAME.findall(_COMMENT.sub(b"", content) if comments else content)
        # ITK would take the first alone, unless that is made of the others.
        if len(listed) > 1 and (listed[0] != _COMPOSITE or _COMPOSITE in listed[1:]):
            raise InputError(
                f"{file}: this lists {len(listed)} transforms. Save them as one linear transform."
            )
        with scratch_file(f"transform{suffix}", content) as copy:  # ITK knows only lower-case extensions
            transform = sitk.ReadTransform(checked_name(copy))
    except (EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{file}: this is truncated, or not an ITK transform (.tfm, .h5, .mat).") from error
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError(f"{file}: only linear 3D transforms can be used. Resample the image with it first.")
    moving, fixed = (
        Identity.from_text(str([line for line in comments if line.startswith(start)]))
        for start in (b"#Moving", b"#Fixed")
    )
    matrix = _other_convention(checked_matrix(matrix_of(transform), str(file)))
    return Transform(matrix, moving, fixed, str(file))


def _other_convention(matrix: np.ndarray) -> np.ndarray:
    return SWAP_LPS_RAS @ np.linalg.inv(matrix) @ SWAP_LPS_RAS
