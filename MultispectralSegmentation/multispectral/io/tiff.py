"""The directories of a TIFF file, which the libraries that Slicer bundles read only in part."""

import re
from pathlib import Path
from typing import Literal

from ..base.errors import InputError

# Bytes of a directory's count and of an offset, by version: TIFF and BigTIFF.
_LAYOUTS = {42: (2, 4), 43: (8, 8)}
_BITS_PER_SAMPLE, _DESCRIPTION = 258, 270
_DESCRIPTION_BYTES = 2**12
# ImageJ, OME, and tifffile's own note of channels, of times, or of a fourth axis that is not colour.
_PAGES_ARE_NOT_SLICES = re.compile(
    rb'\AImageJ=|<(\w+:)?OME\b|\A\{"shape": (.*"axes": "\w*[CT]|\[(\d+, ){3,}(?![134]\]))'
)


def needs_tifffile(path: Path) -> bool:
    """Whether ITK would misread or refuse it.

    Refuses a file whose chain of pages leaves it, since ITK and Pillow stop there without a word.
    """
    with open(path, "rb") as file:
        order: Literal["little", "big"] = "little" if file.read(2) == b"II" else "big"
        end = path.stat().st_size

        def number(place: int, size: int) -> int:
            if place + size > end:
                raise InputError(f"{path}: the file is truncated.")
            file.seek(place)
            return int.from_bytes(file.read(size), order)

        if (layout := _LAYOUTS.get(number(2, 2))) is None:
            return False
        count_bytes, width = layout
        entry_bytes = 4 + 2 * width
        pages: dict[int, range] = {}
        page = number(width, width)
        while page and page not in pages:
            start = page + count_bytes
            pages[page] = range(start, start + number(page, count_bytes) * entry_bytes, entry_bytes)
            page = number(pages[page].stop, width)

        for entry in next(iter(pages.values()), ()):
            tag, count, value = number(entry, 2), number(entry + 4, width), entry + 4 + width
            if tag == _BITS_PER_SAMPLE and count == 1 and number(value, 2) == 64:
                return True
            if tag == _DESCRIPTION and count > width:
                file.seek(min(number(value, width), end))
                if _PAGES_ARE_NOT_SLICES.search(file.read(min(count, _DESCRIPTION_BYTES))):
                    return True
    return False
