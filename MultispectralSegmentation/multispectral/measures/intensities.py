"""What an image shows within a mask. Its own voxels count, since interpolation would lower a maximum."""

import math
from typing import NamedTuple, cast

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.errors import InputError
from ..base.threads import map_threads
from ..image.distance import steps_within
from ..image.grid import Box, Grid
from ..image.placement import place_structure
from ..image.resampling import resample_labels
from ..image.runs import Runs
from ..image.slabs import from_slabs, gathered
from ..image.volume import Volume

SUV = "SUVbw"
_PERCENTILES = (0, 5, 25, 50, 75, 95, 100)
_PEAK_RADIUS_MM = (3000 / (4 * math.pi)) ** (1 / 3)  # of a sphere of 1 mL
_PEAK_SAMPLE_MM = 0.4
_CHUNK = 2**18


class Intensities(NamedTuple):
    """`unit` is "SUVbw", or empty for values as they are stored. The last three are NaN except on PET.

    `covered` is the share of the mask in which the image has data.

    `peak` is the highest mean of a 1 mL sphere centred in the mask. `metabolic_volume_ml` is what reaches a
    share of its own lesion's maximum, and `total_glycolysis` is that volume times its mean.
    """

    image: str
    unit: str = ""
    covered: float = 0.0
    mean: float = math.nan
    sd: float = math.nan
    min: float = math.nan
    p5: float = math.nan
    p25: float = math.nan
    median: float = math.nan
    p75: float = math.nan
    p95: float = math.nan
    max: float = math.nan
    peak: float = math.nan
    metabolic_volume_ml: float = math.nan
    total_glycolysis: float = math.nan


def is_pet(image: Volume) -> bool:
    return image.uptake is not None or image.role == "pet"


def intensities(image: Volume, mask: Volume, percent_of_max: float) -> Intensities:
    suv_per_unit = image.uptake.suv_per_unit if image.uptake else None
    nothing = Intensities(image.name, SUV if suv_per_unit else "")
    try:
        box, inside, _ = place_structure(mask, image.grid, str(image))
    except InputError:  # the mask is empty, or lies beyond the image
        return nothing
    voxels, scale = image.array[box], suv_per_unit or 1.0
    known = inside
    if voxels.dtype.kind == "f":
        known = from_slabs(lambda planes: inside[planes] & np.isfinite(voxels[planes]), inside.shape)
    if not known.any():
        return nothing
    values, of_pet = gathered(voxels, known), []
    covered = _share_within(mask, image.grid) * len(values) / int(np.count_nonzero(inside))
    if is_pet(image):
        active = _active_values(values.astype(float) * scale, known, percent_of_max)
        voxel_ml = image.grid.voxel_ml
        of_pet = [_peak(image, box, known) * scale, len(active) * voxel_ml, active.sum() * voxel_ml]
    figures = [*(_summary(values) * scale), *of_pet]
    return Intensities(nothing.image, nothing.unit, covered, *map(float, figures))


def _summary(values: np.ndarray) -> np.ndarray:
    """Mean, standard deviation and percentiles. It sorts `values`: a copy of a body's would be a gigabyte."""
    values.sort()
    chunks = np.split(values, range(_CHUNK, len(values), _CHUNK))
    mean = sum(map_threads(lambda chunk: chunk.sum(dtype=float), chunks, checkpoint)) / len(values)
    squares = map_threads(lambda chunk: np.square(chunk.astype(float) - mean).sum(), chunks, checkpoint)
    shares, ranks = np.modf(np.multiply(_PERCENTILES, len(values) - 1) / 100)
    below, above = (values.take(ranks.astype(int) + step, mode="clip").astype(float) for step in (0, 1))
    return np.array([mean, math.sqrt(sum(squares) / len(values)), *(below + shares * (above - below))])


def _share_within(mask: Volume, grid: Grid) -> float:
    corners = grid.to_index(mask.grid.corners())
    if ((corners >= -0.5) & (corners <= np.subtract(grid.shape, 0.5))).all():
        return 1.0
    near = grid.crop(cast(Box, grid.box_around(mask.grid)))
    within = resample_labels(Volume(np.ones(near.shape, bool), near), mask.grid)
    return float(within[mask.array].mean())


def _active_values(values: np.ndarray, inside: np.ndarray, percent_of_max: float) -> np.ndarray:
    """Each lesion is cut at its own maximum, or a hot one would hide the others."""
    if not percent_of_max:
        return values
    runs = Runs(inside)
    numbers, maxima = np.repeat(runs.pieces(corners=True), runs.lengths), np.full(len(runs.lengths), -np.inf)
    np.maximum.at(maxima, numbers, values)
    return values[(values >= maxima[numbers] * (percent_of_max / 100)) & (values > 0)]


def _peak(image: Volume, box: Box, inside: np.ndarray) -> float:
    """The highest mean of a 1 mL sphere that is centred on a voxel `inside` the box."""
    sphere, grid = _sphere(image.grid), image.grid.crop(box)
    near = image.crop(cast(Box, image.grid.box_around(grid, np.array(sphere.shape) // 2)))
    known, centres = np.isfinite(near.array), resample_labels(Volume(inside, grid), near.grid)
    sums, weights = (_convolved(array, sphere)[centres] for array in (np.where(known, near.array, 0), known))
    return float((sums / weights).max())


def _convolved(array: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """As `scipy.signal.fftconvolve(..., "same")`, whose import takes longer than the rest of `measure`."""
    checkpoint()
    shape, axes = np.add(array.shape, kernel.shape).tolist(), (0, 1, 2)
    product = np.fft.rfftn(array.astype(float), shape, axes) * np.fft.rfftn(kernel, shape, axes)
    starts = np.array(kernel.shape) // 2
    return np.fft.irfftn(product, shape, axes)[tuple(map(slice, starts, starts + array.shape))]


def _sphere(grid: Grid) -> np.ndarray:
    """The share of each voxel that lies in it. Whole voxels of a PET would miss 1 mL by up to a fifth."""
    reach, parts = (
        steps_within(_PEAK_RADIUS_MM, grid) + 1,
        np.ceil(grid.spacing / _PEAK_SAMPLE_MM).astype(int),
    )
    sides = 2 * reach + 1
    steps = [
        (np.arange(side * count) + 0.5) / count - side / 2 for side, count in zip(sides, parts, strict=True)
    ]
    mm = np.stack(np.meshgrid(*steps, indexing="ij"), axis=-1) @ grid.index_to_ras[:3, :3].T
    within = np.square(mm).sum(axis=-1) <= _PEAK_RADIUS_MM**2
    return within.reshape(np.column_stack([sides, parts]).ravel()).mean(axis=(1, 3, 5))
