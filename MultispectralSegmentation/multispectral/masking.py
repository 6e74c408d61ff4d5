"""Which voxels hold no tissue: padding, and the air around the patient. Arrays are in canonical order."""

from collections.abc import Sequence

import numpy as np

from .volume import bounding_box

# Air is darker than this share of the way from the darkest voxels to typical tissue.
_AIR_LEVEL = 0.12
# Noise can lift air above that level. A border brighter than this share is taken for tissue.
_NOISY_AIR_LEVEL = 0.3
# With fewer dark voxels than this the air is already cut away, and the dark ones are fluid or bone.
_LEAST_AIR_SHARE = 0.1
_BRIGHTEST_AIR_HU = -900


def padding_value(channel: np.ndarray) -> float | None:
    """The constant that scanners, resamplers and skull strippers wrote where they had no data, if any.

    It fills most of a face of the image, and is zero or the lowest value. A positive one could be a
    tissue without noise, and has to fill most of the whole border.
    """
    faces = _faces(channel)
    for face in faces:
        value = np.partition(face, face.size // 2)[face.size // 2]
        filled = np.concatenate(faces) if value > 0 else face
        if 2 * np.count_nonzero(filled == value) > filled.size and (
            value == 0 or value == np.nanmin(channel)
        ):
            return float(value)
    return None


def find_padding(channels: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the voxels that no channel covers, and of those that at least one does not.

    A channel covers a voxel unless it is NaN, infinite or padding there.
    """
    blanks = [_blank(channel) for channel in channels]
    # A constant channel is all padding by its looks, but says nothing about where the patient is.
    blanks = [blank for blank in blanks if not blank.all()] or [np.zeros(channels[0].shape, bool)]
    empty = blanks[0].copy()
    for blank in blanks[1:]:
        empty &= blank
    uncovered = empty.copy()
    if not empty.all():
        box = bounding_box(~empty)
        for blank in blanks:
            # A zero that tissue encloses is a measurement, such as a delay of 0 s.
            if (blank[box] != empty[box]).any():
                uncovered[box] |= _in_line_with_border(blank[box])
    for channel in channels:
        if channel.dtype.kind == "f":
            uncovered |= ~np.isfinite(channel)
    return empty, uncovered


def find_air(channels: Sequence[np.ndarray], uncovered: np.ndarray) -> np.ndarray | None:
    """The voxels that are dark in every channel and lie around the patient, or None if there are none."""
    sparse = (slice(None, None, max(1, round((uncovered.size / 100_000) ** (1 / 3)))),) * 3
    covered = ~uncovered[sparse]
    if not channels or not covered.any():
        return None
    ranges = [_air_range(channel[sparse], covered) for channel in channels]
    for channel, (low, width) in zip(channels, ranges, strict=True):
        # Air is as dark as the padding around it, except in CT, which is padded with less than air.
        if low > max(float(np.nanmin(channel[sparse])) + width, _BRIGHTEST_AIR_HU):
            return None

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
    return _outside_in_each_slice(_majority(dark_in((slice(None),) * 3) | uncovered))


def _faces(array: np.ndarray) -> list[np.ndarray]:
    axes = [axis for axis in range(3) if array.shape[axis] > 1] or [0]
    return [np.moveaxis(array, axis, 0)[end].ravel() for axis in axes for end in (0, -1)]


def _blank(channel: np.ndarray) -> np.ndarray:
    value = padding_value(channel)
    blank = np.zeros(channel.shape, bool) if value is None else channel == channel.dtype.type(value)
    if channel.dtype.kind == "f":
        blank |= ~np.isfinite(channel)
    return blank


def _in_line_with_border(blank: np.ndarray) -> np.ndarray:
    """The blank voxels from which an unbroken run of blanks along some axis reaches the border."""
    reached = np.zeros(blank.shape, bool)
    for axis in np.flatnonzero(np.array(blank.shape) > 1):
        planes, marks = np.moveaxis(blank, axis, 0), np.moveaxis(reached, axis, 0)
        for order in (range(len(planes)), reversed(range(len(planes)))):
            running = np.ones(planes.shape[1:], bool)
            for index in order:
                running &= planes[index]
                marks[index] |= running
    return reached


def _air_range(channel: np.ndarray, covered: np.ndarray) -> tuple[float, float]:
    """The lowest value that air would have, and how far above that it would reach."""
    values = channel[covered].astype(np.float32)
    low = float(np.percentile(values, 1))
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


def _outside_in_each_slice(dark: np.ndarray) -> np.ndarray:
    """Slice by slice, because in 3D bone, sinuses and lungs join the outside air through the neck."""
    from scipy import ndimage

    outside = np.empty(dark.shape, bool)
    axis = int(np.argmin(dark.shape)) if 1 in dark.shape else 0
    for plane, result in zip(np.moveaxis(dark, axis, 0), np.moveaxis(outside, axis, 0), strict=True):
        parts, _ = ndimage.label(np.pad(plane, 1, constant_values=True))
        result[...] = parts[1:-1, 1:-1] == parts[0, 0]
    return outside
