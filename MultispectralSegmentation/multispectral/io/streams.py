"""Voxels as bytes, for the formats that are written here."""

import zlib
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import numpy as np

# Higher levels take several times as long and save little.
_GZIP_LEVEL = 1
_GZIP_WRAPPER = 16 + zlib.MAX_WBITS


def write_voxels(
    file: BinaryIO, planes: Iterable[np.ndarray], dtype: np.dtype, compress: bool, prefix: bytes = b""
) -> None:
    """Little-endian and slice by slice, so no volume is copied. Equal voxels give equal bytes."""
    pieces = (plane.astype(dtype.newbyteorder("<"), copy=False).tobytes() for plane in planes)
    first = next(pieces)
    if not compress:
        file.writelines(chain([prefix, first], pieces))
        return
    # In a map of measurements only the zeros around it repeat, and seeking other matches doubles the time.
    only_runs = dtype.kind == "f" and not any(first[: dtype.itemsize])
    strategy = zlib.Z_RLE if only_runs else zlib.Z_DEFAULT_STRATEGY
    gzip = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WRAPPER, strategy=strategy)
    file.writelines(map(gzip.compress, chain([prefix, first], pieces)))
    file.write(gzip.flush())
