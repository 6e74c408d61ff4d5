"""PNG and TIFF."""

from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from ..base.errors import InputError
from ..base.limits import check_voxels
from ..image.volume import Volume
from .itk import read_grid, read_with_itk
from .stored import Stored

# ITK turns palette indices into colours, and refuses or scrambles one-bit pictures and grey with opacity.
_MODES_FOR_PILLOW = ("1", "P", "LA")
# Bytes of a directory's count, entries and offsets, by version: TIFF and BigTIFF.
_TIFF_LAYOUTS = {42: (2, 12, 4), 43: (8, 20, 8)}


def read_picture(path: Path, file_format: str, labels: bool) -> Stored:
    """One frame if the picture is grey, however it is stored; otherwise red, green and blue.

    With `labels`, a palette picture gives its indices and not their colours.
    """
    if file_format == "tiff":
        _check_pages(path)
    stored = _read_with_pillow(path, file_format, labels) or read_with_itk(path, file_format)
    colours = stored.frames[: 3 if len(stored.frames) > 2 else 1]  # without opacity
    if (colours[1:] == colours[0]).all():
        colours = colours[:1]
    return Stored(colours, stored.grid)


def _check_pages(path: Path) -> None:
    """Each page points to the next. Both libraries stop quietly where that chain leaves the file."""
    with open(path, "rb") as file:
        order: Literal["little", "big"] = "little" if file.read(2) == b"II" else "big"

        def number(size: int) -> int:
            if len(data := file.read(size)) < size:
                raise InputError(f"{path}: the file is truncated.")
            return int.from_bytes(data, order)

        if (layout := _TIFF_LAYOUTS.get(number(2))) is None:
            return
        count_bytes, entry_bytes, offset_bytes = layout
        file.seek(offset_bytes)
        seen, end = {0}, path.stat().st_size
        while (page := number(offset_bytes)) not in seen:
            seen.add(page)
            file.seek(min(page, end))
            file.seek(min(page + count_bytes + number(count_bytes) * entry_bytes, end))


def _read_with_pillow(path: Path, file_format: str, labels: bool) -> Stored | None:
    try:
        with Image.open(path) as picture:
            if picture.mode not in _MODES_FOR_PILLOW:
                return None
            check_voxels((*picture.size, getattr(picture, "n_frames", 1)), str(path))
            mode = picture.mode if labels or picture.mode != "P" else "RGBA"
            pages = np.stack([np.asarray(page.convert(mode)) for page in ImageSequence.Iterator(picture)])
    except (UnidentifiedImageError, Image.DecompressionBombError):
        return None  # ITK knows more types of pixel, and its size is checked against our own limit
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: the file is truncated or damaged.") from error
    frames = np.moveaxis(pages.reshape(*pages.shape[:3], -1), -1, 0)
    if (mode, file_format) == ("LA", "png"):
        return Stored(frames, Volume.from_array(frames[0]).grid)
    return Stored(frames, read_grid(path, file_format))
