"""Voxels as bytes, for the formats that are written here."""

import gzip
from collections.abc import Iterable
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np

# Higher levels take several times as long and save little.
_GZIP_LEVEL = 1


def write_voxels(
    file: BinaryIO, planes: Iterable[np.ndarray], dtype: np.dtype, compress: bool, prefix: bytes = b""
) -> None:
    """Little-endian and slice by slice, so no volume is copied. Equal voxels give equal bytes."""
    with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if compress else nullcontext(file) as stream:
        stream.write(prefix)
        for plane in planes:
            stream.write(plane.astype(dtype.newbyteorder("<"), copy=False).tobytes())
