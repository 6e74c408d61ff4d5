"""Voxels as the little-endian bytes of a file, plain or in gzip. Equal voxels give equal bytes.

As in pigz, slabs are compressed side by side, and joined into one ordinary stream. Long runs of zeros, which
are most of a labelmap, are not compressed again and again.
"""

import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial, reduce
from itertools import chain, groupby, islice
from operator import xor
from typing import BinaryIO, NamedTuple

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.threads import map_threads
from ..image.slabs import slabs

_GZIP_START = b"\x1f\x8b\x08\0\0\0\0\0\x04\xff"
_LAST_BLOCK = b"\x03\0"
# Higher levels take several times as long and save little.
_LEVEL = 1
# A shorter run of zeros would save less than a new block costs.
_PAGE_BYTES, _MOST_PAGES = 8192, 32
_SLABS_AT_ONCE = 16
_SAMPLE_STEP, _EVEN_SHARE = 251, 0.2


class _Block(NamedTuple):
    """`size` bytes as they are `packed`. `summed` takes the checksum of all before them, and adds theirs."""

    packed: bytes
    size: int
    summed: Callable[[int], int]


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
        for block in chain(*map_threads(_blocks, some, checkpoint)):
            file.write(block.packed)
            checksum, size = block.summed(checksum), size + block.size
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


def _blocks(layers: Sequence[np.ndarray]) -> list[_Block]:
    voxels = _interleaved(layers)
    data, whole = voxels.view(np.uint8), voxels.nbytes // _PAGE_BYTES
    filled = data[: whole * _PAGE_BYTES].reshape(whole, _PAGE_BYTES).max(axis=1).astype(bool).tolist()
    if len(data) % _PAGE_BYTES:
        filled.append(True)
    strategy = _strategy(voxels.reshape(-1, len(layers))) if any(filled) else zlib.Z_RLE
    blocks, start = [], 0
    for is_filled, run in groupby(filled):
        pages = len(list(run))
        if is_filled:
            part = data[start : start + pages * _PAGE_BYTES].data
            blocks.append(_Block(_deflated(part, strategy), len(part), partial(zlib.crc32, part)))
        else:
            blocks += [_zeros(_MOST_PAGES)] * (pages // _MOST_PAGES)
            blocks += [_zeros(2**bit) for bit in range(_MOST_PAGES.bit_length() - 1) if pages & 2**bit]
        start += pages * _PAGE_BYTES
    return blocks


def _strategy(voxels: np.ndarray) -> int:
    """In measurements and in one-byte labels only single bytes repeat. Seeking more doubles the time."""
    these, following = voxels[:-1:_SAMPLE_STEP], voxels[1::_SAMPLE_STEP]
    repeated = np.count_nonzero(these[these == following])
    is_even = voxels[0].nbytes > 1 and repeated >= _EVEN_SHARE * np.count_nonzero(these)
    return zlib.Z_DEFAULT_STRATEGY if is_even else zlib.Z_RLE


@cache
def _zeros(pages: int) -> _Block:
    zeros = bytes(pages * _PAGE_BYTES)
    # Zeros change a checksum by a map that is linear in its bits, so these 33 sums give every other.
    base = zlib.crc32(zeros)
    of_bits = [zlib.crc32(zeros, 1 << bit) ^ base for bit in range(32)]

    def summed(checksum: int) -> int:
        return reduce(xor, [change for bit, change in enumerate(of_bits) if checksum >> bit & 1], base)

    return _Block(_deflated(zeros, zlib.Z_RLE), len(zeros), summed)


def _deflated(data: bytes | memoryview, strategy: int) -> bytes:
    """Blocks that refer to nothing before them and end on a whole byte, so that any others may follow."""
    if not len(data):
        return b""
    packer = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS, strategy=strategy)
    return packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)
