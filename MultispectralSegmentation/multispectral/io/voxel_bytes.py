"""Voxels as the little-endian bytes of a file, plain or in gzip. Equal voxels give equal bytes.

As in pigz, slabs are compressed side by side, and joined into one ordinary stream. Long runs of zeros, which
are most of a labelmap, are not compressed again and again.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import BinaryIO

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.threads import map_threads
from ..image.slabs import slabs

_GZIP_START = b"\x1f\x8b\x08\0\0\0\0\0\x04\xff"
_LAST_BLOCK = b"\x03\0"
# Higher levels take several times as long and save little.
_LEVEL = 1
# A shorter run of zeros would save less than a new block costs.
_PAGE_BYTES, _MOST_PAGES = 8192, 64
_SLABS_AT_ONCE = 16
_SAMPLE_STEP, _EVEN_SHARE = 251, 0.2


def write_voxels(
    file: BinaryIO, frames: Iterable[Sequence[np.ndarray]], compress: bool, prefix: bytes = b""
) -> None:
    """Each frame is one or more volumes of a type, whose voxels take turns. No whole volume is copied."""
    cut = ([volume[slab] for volume in frame] for frame in frames for slab in slabs(frame[0].shape))
    if not compress:
        file.write(prefix)
        file.writelines(_interleaved(layers).data for layers in cut)
        return
    file.write(_GZIP_START + _deflated(prefix, zlib.Z_DEFAULT_STRATEGY))
    checksum, size = zlib.crc32(prefix), len(prefix)
    while some := list(islice(cut, _SLABS_AT_ONCE)):
        for voxels, packed in map_threads(_with_packed, some, checkpoint):
            file.write(packed)
            checksum, size = zlib.crc32(voxels.data, checksum), size + voxels.nbytes
    file.write(_LAST_BLOCK + struct.pack("<II", checksum, size % 2**32))


def _interleaved(layers: Sequence[np.ndarray]) -> np.ndarray:
    dtype = layers[0].dtype.newbyteorder("<")
    if len(layers) == 1:
        return np.ascontiguousarray(layers[0], dtype).ravel()
    voxels = np.zeros((*layers[0].shape, len(layers)), dtype)
    for number, layer in enumerate(layers):
        if np.count_nonzero(layer):
            voxels[..., number] = layer
    return voxels.ravel()


def _with_packed(layers: Sequence[np.ndarray]) -> tuple[np.ndarray, bytes]:
    voxels = _interleaved(layers)
    return voxels, b"".join(_blocks(voxels.view(np.uint8), _strategy(voxels.reshape(-1, len(layers)))))


def _strategy(voxels: np.ndarray) -> int:
    """In measurements and in one-byte labels only single bytes repeat. Seeking more doubles the time."""
    these, following = voxels[:-1:_SAMPLE_STEP], voxels[1::_SAMPLE_STEP]
    repeated = np.count_nonzero(these[these == following])
    is_even = voxels[0].nbytes > 1 and repeated >= _EVEN_SHARE * np.count_nonzero(these)
    return zlib.Z_DEFAULT_STRATEGY if is_even else zlib.Z_RLE


def _blocks(data: np.ndarray, strategy: int) -> Iterator[bytes]:
    whole = len(data) // _PAGE_BYTES
    # What is left after the last whole page counts as filled.
    filled = np.append(data[: whole * _PAGE_BYTES].reshape(whole, _PAGE_BYTES).max(axis=1) > 0, True)
    edges = [0, *(np.flatnonzero(filled[1:] != filled[:-1]) + 1).tolist(), len(filled)]
    for first, last in pairwise(edges):
        if filled[first]:
            yield _deflated(data[first * _PAGE_BYTES : last * _PAGE_BYTES].data, strategy)
        else:
            yield from (_zeros(min(last - page, _MOST_PAGES)) for page in range(first, last, _MOST_PAGES))


@cache
def _zeros(pages: int) -> bytes:
    return _deflated(bytes(pages * _PAGE_BYTES), zlib.Z_RLE)


def _deflated(data: bytes | memoryview, strategy: int) -> bytes:
    """Blocks that refer to nothing before them and end on a whole byte, so that any others may follow."""
    if not len(data):
        return b""
    packer = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS, strategy=strategy)
    return packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)
