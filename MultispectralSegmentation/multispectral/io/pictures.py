"""PNG, JPEG and TIFF.

A TIFF gives its spacing. PNG and JPEG have 1 mm pixels, unless ITK wrote a spacing into a PNG. A mask that
is painted over a picture, on black or on a clear layer, takes that picture's spacing.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from ..base.errors import InputError
from ..base.limits import check_voxels
from ..image.volume import Volume
from .itk import read_grid, read_with_itk
from .microscopy import read_microscope_tiff
from .stored import Stored, without_equal_colours
from .tiff import needs_tifffile

# ITK turns palette indices into colours, and refuses or scrambles one-bit pictures and grey with opacity.
_MODES_FOR_PILLOW = ("1", "P", "LA")
_SIGNATURES = {b"\xff\xd8\xff": "jpeg", b"\x89PN": "png"}
# Grey levels by which compression commonly errs, and the share of a mask that may err by more.
_JPEG_ERROR, _STRAY_SHARE = 12, 0.05


def read_picture(path: Path, file_format: str, labels: bool) -> Stored:
    """One frame if the picture is grey, however it is stored; otherwise red, green and blue.

    With `labels`, a palette picture gives its indices and not their colours.
    """
    file_format = _true_format(path) or file_format
    if file_format == "jpeg":
        return _read_jpeg(path, labels)
    if file_format == "tiff" and needs_tifffile(path):
        return read_microscope_tiff(path)
    stored = _read_with_pillow(path, file_format, labels) or read_with_itk(path, file_format)
    colours = stored.frames[: 3 if len(stored.frames) > 2 else 1]  # without opacity
    if labels and len(stored.frames) in (2, 4) and not stored.frames[-1].all():
        # What is painted on a clear layer is what shows, in black too.
        opaque = stored.frames[-1:] > stored.frames[-1].max() / 2
        painted = colours * opaque
        colours = painted if painted.any() else opaque.astype(np.uint8)
    return Stored(without_equal_colours(colours), stored.grid)


def _true_format(path: Path) -> str | None:
    """Pictures are often renamed instead of converted."""
    with open(path, "rb") as file:
        return _SIGNATURES.get(file.read(3))


def _read_jpeg(path: Path, labels: bool) -> Stored:
    """Upright, as viewers show it, and without the small differences that its compression makes up."""
    try:
        with Image.open(path, formats=["JPEG"]) as picture:
            upright = ImageOps.exif_transpose(picture)
            colours = np.moveaxis(np.asarray(upright.convert("RGB")), -1, 0)
            grey = np.asarray(upright.convert("L"))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: the picture is too large. Crop it first.") from error
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: the file is truncated, damaged or not JPEG.") from error
    is_grey = np.ptp(colours, axis=0).max() <= _JPEG_ERROR
    frames = grey[None] if is_grey else colours
    if labels:
        frames = _painted(grey if is_grey else colours.max(axis=0), grey, path)[None]
    return Stored(frames[:, None], Volume.from_array(grey).grid)


def _painted(brightest: np.ndarray, grey: np.ndarray, path: Path) -> np.ndarray:
    """A mask of one colour on black, cut halfway. JPEG keeps the edges of grey better than of colours."""
    from scipy import ndimage

    if brightest.max() <= _JPEG_ERROR:
        raise InputError(f"{path}: the picture is black, or its labels are too faint for JPEG. Use PNG.")
    level = np.median(grey[brightest > brightest.max() / 2])
    inside = grey > level / 2
    away_from_edges = ndimage.minimum_filter(inside, 5) == ndimage.maximum_filter(inside, 5)
    stray = away_from_edges & (np.abs(grey - level * inside) > max(level / 5, _JPEG_ERROR))
    if stray.sum() > _STRAY_SHARE * inside.sum():
        raise InputError(f"{path}: a JPEG can only be a mask of one colour on black. Save labels as PNG.")
    return inside.astype(np.uint8)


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
