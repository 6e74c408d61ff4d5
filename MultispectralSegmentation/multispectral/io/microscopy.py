"""TIFF files of ImageJ, OME and tifffile, whose pages may be channels and times as well as slices."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..base.limits import check_voxels
from .stored import Stored, grid_from_lps, without_equal_colours

_MILLIMETRES = {
    "nm": 1e-6, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "\\u00b5m": 1e-3, "micron": 1e-3, "microns": 1e-3,
    "micrometer": 1e-3, "mm": 1.0, "cm": 10.0, "inch": 25.4, "in": 25.4, "m": 1e3, "meter": 1e3,
    "pixel": 1.0, "pixels": 1.0,
}  # fmt: skip


def read_microscope_tiff(path: Path) -> Stored:
    """One frame for each channel of each time."""
    try:
        import tifffile
    except ImportError as error:  # Slicer does not bundle it
        raise InputError(
            f"{path}: an ImageJ, OME or 64-bit TIFF file needs `pip install tifffile`."
        ) from error
    try:
        with tifffile.TiffFile(path) as file:
            if len(file.series) > 1:
                raise InputError(f"{path}: this holds {len(file.series)} images. Save one by itself.")
            (series,) = file.series
            check_voxels(series.shape, str(path))
            voxels, axes = series.asarray(), series.axes
            sizes = (
                _ome_sizes(tifffile.xml2dict(file.ome_metadata)) if file.ome_metadata else _imagej_sizes(file)
            )
            claimed = (file.imagej_metadata or {}).get("images", 0)
    except InputError:
        raise
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: the file is truncated, damaged or of an unknown kind ({error})."
        ) from error
    sides = dict(zip(axes, voxels.shape, strict=True))
    if claimed > math.prod(side for axis, side in sides.items() if axis not in "YXS"):
        raise InputError(f"{path}: the file is truncated.")
    if unknown := [unit for _, unit in sizes if unit.lower() not in _MILLIMETRES]:
        raise InputError(f"{path}: {unknown[0]!r} is not a known unit of length.")
    spatial = [*[axis for axis in axes if axis in "ZIQ"][-1:], "Y", "X"]
    shape = (1, *(sides[axis] for axis in spatial))[-3:]
    frames = np.moveaxis(voxels, [axes.index(axis) for axis in spatial], range(-len(spatial), 0))
    frames = frames.reshape(-1, *shape)
    steps = [size * _MILLIMETRES[unit.lower()] for size, unit in sizes]
    grid = grid_from_lps(shape, np.diag([*steps[:2], steps[2] if shape[0] > 1 else 1]), np.zeros(3), path)
    return Stored(without_equal_colours(frames) if "S" in axes else frames, grid)


def _imagej_sizes(file: Any) -> list[tuple[float, str]]:
    """A voxel's sides along x, y and z, each with its unit."""
    described, page = file.imagej_metadata or {}, file.pages.first
    unit = str(
        described.get("unit") or {2: "inch", 3: "cm"}.get(page.tags.valueof("ResolutionUnit"), "pixel")
    )
    width, height = (1 / count if count else 1.0 for count in page.resolution)
    return [
        (width, unit),
        (height, str(described.get("yunit", unit))),
        (
            abs(float(described.get("spacing") or 1)),
            str(described.get("zunit", described.get("unit", "pixel"))),
        ),
    ]


def _ome_sizes(described: dict[str, Any]) -> list[tuple[float, str]]:
    pixels = described["OME"]["Image"]["Pixels"]
    keys = [f"PhysicalSize{axis}" for axis in "XYZ"]
    return [
        (float(pixels[key]), pixels.get(f"{key}Unit", "um")) if key in pixels else (1, "mm") for key in keys
    ]
