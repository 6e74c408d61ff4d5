"""Bone in a CT, as a barrier."""

import numpy as np

from ..base.errors import InputError
from ..image.grid import bounding_box
from ..image.volume import Volume
from ..settings.margin import TargetSettings

_AIR_HU = -900.0  # a float, as numpy 2.0 crashes on comparing unsigned voxels with a negative integer
# Smaller dense bodies are calcifications, clips or contrast, which stop no tumour.
_LEAST_BONE_ML = 1.0


def is_ct(image: Volume) -> bool:
    """Whether the image has the role `ct` or, having no role, holds air in Hounsfield units."""
    if image.role is not None:
        return image.role == "ct"
    return bool((image.array[:, ::4, ::4] <= _AIR_HU).any())


def check_ct(image: Volume) -> None:
    if not is_ct(image):
        raise InputError(f"{image}: bone can only be taken from a CT in Hounsfield units.")


def bone_from_ct(ct: Volume, threshold_hu: float = TargetSettings.bone_hu) -> Volume:
    """The voxels of at least `threshold_hu`, without bodies under 1 mL."""
    from scipy import ndimage

    check_ct(ct)
    dense = ct.array >= threshold_hu
    if dense.any():
        box = bounding_box(dense)
        bodies = ndimage.label(dense[box], np.ones((3, 3, 3)))[0][dense[box]]
        dense[dense] = (np.bincount(bodies) * ct.grid.voxel_ml >= _LEAST_BONE_ML)[bodies]
    return Volume(dense, ct.grid, "Bone")
