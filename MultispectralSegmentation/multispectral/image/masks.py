"""Which voxels hold no tissue: padding, and the air around the patient. Arrays are in canonical order."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..base.checkpoints import checkpoint
from .grid import bounding_box
from .morphology import faces, pieces_touching
from .slabs import from_slabs

# Air is darker than this share of the way from the darkest voxels to typical tissue.
_AIR_LEVEL = 0.12
# Noise can lift air above that level. A border brighter than this share is taken for tissue.
_NOISY_AIR_LEVEL = 0.3
# With fewer dark voxels than this the air is already cut away, and the dark ones are fluid or bone.
_LEAST_AIR_SHARE = 0.1
_BRIGHTEST_AIR_HU = -900
# Programs mark failed fits with the largest float. No measurement comes near this, and its square is finite.
_LARGEST_VALUE = 1e15
# How much further the values reach above their median than below: 1.48 for Rayleigh noise, 1 for tissue.
_LOPSIDED = 1.3


def padding_value(channel: np.ndarray) -> float | None:
    """The constant that scanners, resamplers and skull strippers wrote where they had no data, if any.

    It fills most of a face of the image, and is zero or the lowest value. A positive one could be a tissue
    drawn without noise, so it has to fill most of the whole border, around an image that does have noise.
    """
    sides = _faces(channel)
    for face in sides:
        value = np.partition(face, face.size // 2)[face.size // 2]
        filled = np.concatenate(sides) if value > 0 else face
        if 2 * np.count_nonzero(filled == value) <= filled.size:
            continue
        if value == 0 or (value == np.nanmin(channel) and (value < 0 or not _is_drawing(channel, value))):
            return float(value)
    return None


def find_padding(channels: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the voxels that no channel covers, and of those that at least one does not.

    A channel covers a voxel unless it is NaN, absurdly large or padding there. The two may be one array.
    """
    blanks = [_blank(channel) for channel in channels]
    # A constant channel is all padding by its looks, but says nothing about where the patient is.
    blanks = [blank for blank in blanks if not blank.all()] or [np.zeros(channels[0].shape, bool)]
    empty = uncovered = reduce(np.logical_and, blanks)
    if len(blanks) > 1 and not empty.all():
        box, uncovered = bounding_box(~empty), empty.copy()
        for blank in blanks:
            # A zero that tissue encloses is a measurement, such as a delay of 0 s.
            if np.count_nonzero(blank) > np.count_nonzero(empty):
                uncovered[box] |= _in_line_with_border(blank[box])
    if not (floats := [channel for channel in channels if channel.dtype.kind == "f"]):
        return empty, uncovered

    def with_gaps(planes: slice) -> np.ndarray:
        return reduce(np.logical_or, (unmeasured(channel[planes]) for channel in floats), uncovered[planes])

    return empty, from_slabs(with_gaps, empty.shape)


def with_dark_padding(image: np.ndarray) -> np.ndarray:
    """With the lowest value in place of padding amid the tissue's, as in a z-scored brain or a resampled CT.

    Otherwise the same array.
    """
    sample = image[tuple(slice(None, None, max(side // 32, 1)) for side in image.shape)]
    shown = sample[np.isfinite(sample) & (sample != 0)]
    if 20 * np.count_nonzero(shown < 0) <= shown.size or padding_value(sample) != 0:
        return image
    lowest = np.percentile(shown, 0.1, method="lower")
    # Splines leave small negative ripples in the background of an image that is dark there anyway.
    if -float(lowest) < 0.15 * float(np.percentile(shown, 95)):
        return image
    return np.where(_in_line_with_border(image == 0), lowest, image)


def find_air(channels: Sequence[np.ndarray], uncovered: np.ndarray) -> np.ndarray | None:
    """The voxels that are dark in every channel and lie around the patient, or None if there are none."""
    sparse = (slice(None, None, max(1, round((uncovered.size / 100_000) ** (1 / 3)))),) * 3
    covered = ~uncovered[sparse]
    if not channels or not covered.any():
        return None
    ranges = [_air_range(channel[sparse], covered) for channel in channels]

    def dark_in(box: tuple[slice, ...], widths: int = 1) -> np.ndarray:
        dark = np.ones(uncovered[box].shape, bool)
        for channel, (low, width) in zip(channels, ranges, strict=True):
            dark &= channel[box] <= low + widths * width
        return dark

    dark = dark_in(sparse)
    share = dark[covered].mean()
    surrounds = np.concatenate(_faces(dark | ~covered)).mean() > 0.5
    # Air is a peak of the histogram with a gap above it. Dark tissue goes on into brighter tissue.
    stands_apart = dark_in(sparse, 2)[covered].mean() < 1.5 * share
    if not (surrounds and stands_apart and _LEAST_AIR_SHARE < share < 1):
        return None
    for channel, (_, width) in zip(channels, ranges, strict=True):
        if width and not _has_no_signal(channel[sparse][dark & covered], np.nanmin(channel[sparse]), width):
            return None

    def air_in(planes: slice) -> np.ndarray:
        wide = slice(max(planes.start - 1, 0), planes.stop + 1)
        return _majority(dark_in((wide,)) | uncovered[wide])[
            planes.start - wide.start : planes.stop - wide.start
        ]

    shape = uncovered.shape
    if 1 in shape:
        return pieces_touching(air_in(slice(0, shape[0])), faces(shape))
    return from_slabs(lambda planes: outside_in_each_slice(air_in(planes)), shape)


def _has_no_signal(dark: np.ndarray, lowest: float, width: float) -> bool:
    """Whether these values are those of air, and not of an even tissue around something brighter."""
    low, median, high = np.percentile(dark.astype(np.float32), [5, 50, 95])
    if median < _BRIGHTEST_AIR_HU:  # CT, which is padded with less than air
        return True
    if low > lowest + width:  # brighter than the padding around it
        return False
    if low < max(high - low, width / 2):
        return True
    # The noise of a magnitude image is lopsided, which shows even when its zero has been shifted. Shading
    # can be lopsided too, but unlike noise it hardly changes from one voxel to the next.
    is_noise = np.abs(np.diff(dark.astype(np.float32))).mean() > 0.3 * (high - low)
    return bool(is_noise and high - median > _LOPSIDED * (median - low))


def _is_drawing(channel: np.ndarray, background: float) -> bool:
    """Whether most voxels, the background apart, equal their neighbour."""
    rows = np.moveaxis(channel, int(np.argmax(channel.shape)), 0)
    shown = rows[1:] != background
    return bool(2 * np.count_nonzero(shown & (rows[1:] == rows[:-1])) > np.count_nonzero(shown))


def _faces(array: np.ndarray) -> list[np.ndarray]:
    axes = [axis for axis in range(3) if array.shape[axis] > 1] or [0]
    return [np.moveaxis(array, axis, 0)[end].ravel() for axis in axes for end in (0, -1)]


def _blank(channel: np.ndarray) -> np.ndarray:
    value = padding_value(channel)
    if value is None and channel.dtype.kind != "f":
        return np.zeros(channel.shape, bool)

    def blank_in(planes: slice) -> np.ndarray:
        slab = channel[planes]
        padding = value is not None and slab == channel.dtype.type(value)
        return unmeasured(slab) | padding if channel.dtype.kind == "f" else np.asarray(padding)

    return from_slabs(blank_in, channel.shape)


def unmeasured(channel: np.ndarray) -> np.ndarray:
    largest = min(_LARGEST_VALUE, float(np.finfo(channel.dtype).max))
    return ~((channel < largest) & (channel > -largest))


def _in_line_with_border(blank: np.ndarray) -> np.ndarray:
    """The blank voxels from which an unbroken run of blanks along some axis reaches the border."""
    columns = np.arange(blank.shape[2], dtype=np.min_scalar_type(blank.shape[2]))

    def along_rows(planes: slice) -> np.ndarray:
        slab = blank[planes]
        before, after = (side.argmin(axis=2, keepdims=True) for side in (slab, slab[..., ::-1]))
        before[slab[..., :1] & (before == 0)] = len(columns)  # a row of nothing but blanks
        return (columns < before.astype(columns.dtype)) | (columns[::-1] < after.astype(columns.dtype))

    reached = from_slabs(along_rows, blank.shape) if len(columns) > 1 else np.zeros(blank.shape, bool)
    for axis in np.flatnonzero(np.array(blank.shape[:2]) > 1):
        planes, marks = np.moveaxis(blank, axis, 0), np.moveaxis(reached, axis, 0)
        for order in (range(len(planes)), reversed(range(len(planes)))):
            checkpoint()
            running = np.ones(planes.shape[1:], bool)
            for index in order:
                running &= planes[index]
                if not running.any():
                    break
                marks[index] |= running
    return reached


def _air_range(channel: np.ndarray, covered: np.ndarray) -> tuple[float, float]:
    """The lowest value that air would have, and how far above that it would reach."""
    values = channel[covered].astype(np.float32)
    low, high = np.percentile(values, [1, 99.5]).tolist()
    values = np.minimum(values, high)  # a few spikes must not pass for all the tissue
    tissue = float(np.median(values[values >= min(values.mean(), values.max())])) - low
    width = _AIR_LEVEL * tissue
    on_border = np.concatenate(_faces(covered))
    if on_border.mean() > 0.25:
        border = np.concatenate(_faces(channel))[on_border].astype(np.float32) - low
        quartile, median = np.percentile(border, [25, 50])
        width = max(width, min(float(median + 4 * (median - quartile)), _NOISY_AIR_LEVEL * tissue))
    return low, width


def _majority(mask: np.ndarray) -> np.ndarray:
    """Each voxel takes the value of most of its 3x3x3 neighbourhood, which removes specks of noise."""
    votes = np.pad(mask, 1, mode="edge").view(np.uint8)
    votes = votes[:-2] + votes[1:-1] + votes[2:]
    votes = votes[:, :-2] + votes[:, 1:-1] + votes[:, 2:]
    return votes[:, :, :-2] + votes[:, :, 1:-1] + votes[:, :, 2:] > 13


def outside_in_each_slice(dark: np.ndarray) -> np.ndarray:
    """Slice by slice, because in 3D bone, sinuses and lungs join the outside air through the neck."""
    return pieces_touching(dark, np.broadcast_to(faces((1, *dark.shape[1:])), dark.shape), in_each_plane=True)
