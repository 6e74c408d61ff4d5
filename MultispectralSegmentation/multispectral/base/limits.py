"""The largest inputs that are accepted. Checks come before the memory is taken."""

import math
from collections.abc import Sequence

from .errors import InputError

MAX_MARGIN_MM = 100
MAX_VOXELS = 2**30  # four times a CT of 512 x 512 x 1024
MAX_CHANNELS = 64
MAX_CLASSES = 255


def check_voxels(shape: Sequence[int], source: str) -> None:
    if math.prod(int(side) for side in shape) > MAX_VOXELS:
        size = " x ".join(str(side) for side in shape)
        raise InputError(f"{source}: {size} voxels is more than the limit of {MAX_VOXELS:,}. Crop it first.")


def check_channels(count: int) -> None:
    if count == 0:
        raise InputError("Give at least one image.")
    if count > MAX_CHANNELS:
        raise InputError(f"{count} channels is more than the limit of {MAX_CHANNELS}.")
