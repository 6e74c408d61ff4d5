"""What a volume means when it is given as a mask: labels, a probability map, or a mistake."""

from dataclasses import replace

import numpy as np

from ..base.errors import InputError
from .grid import bounding_box
from .slabs import from_slabs
from .volume import Volume

# What programs write for "certain": a fraction, per cent, a byte, per mille, and 16 bits.
_FULL_SCALES = (1, 100, 255, 1000, 32767, 65535)
# Spline interpolation overshoots by up to this factor.
_OVERSHOOT = 1.3
_FEW_VALUES = 16
_SAMPLES = 50_000
# Labels stored with a scale factor arrive as 1.001 or 1.9986.
WHOLE_NUMBER_TOLERANCE = 0.05


def as_mask(volume: Volume) -> Volume:
    """A boolean volume: every label but 0, or where a probability is at least a half. Refuses an image."""
    return volume if volume.array.dtype == bool else replace(volume, array=_inside(volume))


def _inside(volume: Volume) -> np.ndarray:
    """Only the box around what is not 0 is looked at, as a small mask often fills a large grid."""
    whole = volume.array
    marked = from_slabs(lambda planes: whole[planes] != 0, whole.shape)
    if marked.any():
        box = bounding_box(marked, 2)
        marked[box] = _inside_box(volume, whole[box], whole.size)
    return marked


def _inside_box(volume: Volume, array: np.ndarray, voxels: int) -> np.ndarray:
    if array.dtype.kind == "f":
        array = np.nan_to_num(array, nan=0, posinf=1, neginf=0)
    low, top = float(array.min()), float(array.max())
    marked = array != 0
    if low == top or (array.dtype.kind != "f" and low >= 0 and top <= _FEW_VALUES):
        return marked
    lines = _lines(array[bounding_box(marked, 2)])
    values = lines[0, 2]
    if np.ptp(array[marked] if np.ptp(values) == 0 else values) == 0:
        return marked
    scale = next((full for full in _FULL_SCALES if top <= full * _OVERSHOOT), np.inf)
    if scale > 1 and top < scale / 2:
        scale = 0
    filled = np.count_nonzero(marked) / voxels
    # Many values and no background are an image, however even its tissues.
    has_background = filled < 0.9 or len(np.unique(values)) <= _FEW_VALUES
    if scale != 1 and has_background and (lowest := _lowest_label(lines, scale)):
        return array >= lowest / 2 if top > 0 else marked
    is_padded = len(np.unique(values[values < 0])) == 1
    fits = 0 < scale < np.inf and (low > (1 - _OVERSHOOT) * scale or is_padded)
    if not fits or _is_grey(lines / scale, filled):
        raise InputError(
            f"{volume}: this is a grey image, with values from {low:.4g} to {top:.4g}, not a mask. Give "
            "labels or a probability map, or threshold it first."
        )
    if top < scale / 2:
        raise InputError(f"{volume}: no probability reaches a half, so the mask is empty.")
    return array >= scale / 2


def _lines(array: np.ndarray) -> np.ndarray:
    """`(axes, 5, samples)`: runs of five voxels along each axis, through a sample of those that are not 0."""
    flat = np.flatnonzero(array)
    centres = np.unravel_index(flat[:: len(flat) // _SAMPLES | 1], array.shape)
    lines = []
    for axis in [axis for axis in range(3) if array.shape[axis] > 1] or [0]:
        along = (centres[axis] + np.arange(-2, 3)[:, None]).clip(0, array.shape[axis] - 1)
        lines.append(array[(*centres[:axis], along, *centres[axis + 1 :])])
    return np.array(lines, float)


def _lowest_label(lines: np.ndarray, scale: float) -> float:
    """The lowest label, or 0 if there are none. Labels are even patches, perhaps with blurred edges."""
    values = lines[0, 2]
    even = (np.abs(lines[:, 1:4:2] - values) < 1e-3).any(axis=1).all(axis=0)
    whole = np.abs(values - np.rint(values)) < WHOLE_NUMBER_TOLERANCE
    between = (values > 0.1 * scale) & (values < 0.9 * scale)
    if whole.all() and not scale and len(np.unique(values)) <= _FEW_VALUES:
        return 1
    patches = whole & (np.abs(values) > 0.5) & even
    # A probability map is even too, but only where it is certain.
    if patches[between if scale and between.any() else np.abs(values) > 0.5].mean() < 0.4:
        return 0
    return 1 if whole.all() else float(np.abs(np.rint(values[patches])).min())


def _is_grey(lines: np.ndarray, filled: float) -> bool:
    """A probability is mostly near 0 or 1, and slopes from one to the other. Tissue dwells in between."""
    values = lines[0, 2]
    between = (values > 0.1) & (values < 0.85)
    if len(np.unique(values[between])) <= _FEW_VALUES:  # a vote, or a mask that was interpolated once
        return False
    near = lines[..., between]
    rise, path = np.abs(near[:, 4] - near[:, 0]).sum(axis=0), np.abs(np.diff(near, axis=1)).sum(axis=(0, 1))
    is_rough = np.mean(rise <= 0.85 * path) > 0.3
    is_thin_rim = np.median(np.ptp(near[:, 1:4], axis=(0, 1))) > 0.4 and between.mean() * filled < 0.03
    counts = np.histogram(values, 20, (0, 1))[0]
    valleys = np.maximum(np.minimum.accumulate(counts), np.minimum.accumulate(counts[::-1])[::-1])
    has_peak = (counts > 1.4 * valleys + 5 * np.sqrt(counts))[3:-1].any()
    is_seldom_sure = between.mean() > 0.6 or between.mean() > 20 * (values >= 0.85).mean() > 0
    return bool(is_rough and not is_thin_rim and (has_peak or is_seldom_sure))
