"""Voxels on a grid."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from .grid import Box, Grid
from .identity import UNKNOWN, Identity
from .roles import ROLES, known_role
from .uptake import Uptake


@dataclass(frozen=True, eq=False)
class Volume:
    """One scalar image. Jobs never change its array.

    `name` labels the channel in tables and class files, `role` says what kind of image it is (one of
    `roles.ROLES`, or None), and `source` is the file or node that messages should name. `identity` tells
    patients and frames of reference apart. A PET image from DICOM has its `uptake`.
    """

    array: np.ndarray
    grid: Grid
    name: str = ""
    role: str | None = None
    source: str = ""
    identity: Identity = UNKNOWN
    uptake: Uptake | None = None

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise InputError(f"{self}: the array is {self.array.shape} but its grid is {self.grid.shape}.")
        if self.array.dtype.kind not in "buif":
            raise InputError(f"{self}: voxels must be real numbers, not {self.array.dtype}.")
        if self.role is not None:
            if known_role(self.role) is None:
                raise InputError(f"{self}: {self.role!r} is not a role. Choose from {', '.join(ROLES)}.")
            object.__setattr__(self, "role", known_role(self.role))

    def __str__(self) -> str:
        return self.source or self.name or self.role or "The image"

    @classmethod
    def from_array(
        cls, array: ArrayLike, spacing: ArrayLike = 1.0, name: str = "", role: str | None = None
    ) -> Volume:
        """A 2D or 3D array with its spacing in array order, placed as an axial image at the origin."""
        voxels = np.asarray(array)
        if voxels.ndim not in (2, 3):
            raise InputError(f"An image has two or three axes, not {voxels.ndim}.")
        steps = np.ones(3)
        steps[-voxels.ndim :] = spacing
        voxels = voxels.reshape((1,) * (3 - voxels.ndim) + voxels.shape)
        return cls(voxels, Grid(voxels.shape, np.diag([-steps[2], -steps[1], steps[0], 1])), name, role)

    def crop(self, box: Box) -> Volume:
        return replace(self, array=self.array[box], grid=self.grid.crop(box))
