"""PNG and TIFF."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from ..errors import InputError
from .itk import read_grid, read_with_itk
from .stored import Stored


def read_picture(path: Path, file_format: str, labels: bool) -> Stored:
    """One frame if the picture is grey, however it is stored; otherwise red, green and blue.

    With `labels`, a palette picture gives its indices and not their colours.
    """
    stored = _read_indices(path, file_format) if labels else read_with_itk(path, file_format)
    colours = stored.frames[: 3 if len(stored.frames) > 2 else 1]  # without opacity
    if (colours == colours[0]).all():
        colours = colours[:1]
    return Stored(colours, stored.grid)


def _read_indices(path: Path, file_format: str) -> Stored:
    grid = read_grid(path, file_format)
    try:
        with Image.open(path) as picture:
            pages = np.stack([np.asarray(page) for page in ImageSequence.Iterator(picture)])
        return Stored(np.moveaxis(pages.reshape(*grid.shape, -1), -1, 0), grid)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: the picture cannot be read as labels ({error}).") from error
