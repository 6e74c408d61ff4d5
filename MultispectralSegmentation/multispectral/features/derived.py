"""Further inputs: from the names that users type to columns beside the channels.

A full name stands for one column: `t1c-t1`, `mean:flair:3`, `deviation:flair:5`, `variance:flair:5`,
`fractal:t2`, `hurst:t2`, `location:r`.
A name without a channel or axis means every one, and one without a size means `DEFAULT_SIZE_MM`.

`mean`, `deviation` and `variance` are those of a cube with that side in millimetres, and `location` is the
place along a patient axis, from the middle of the mask. All are computed from bias-corrected channels,
scaled by median and interquartile range. Voxels outside the mask do not count.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError
from ..base.limits import MAX_CHANNELS
from ..base.progress import Progress, nth_part, silent
from ..image.roles import known_role
from ..image.scan import Scan
from ..image.slabs import gathered
from ..image.smoothing import local_deviation, local_mean
from .normalisation import Normalisation
from .texture import TEXTURES

DEFAULT_SIZE_MM = 5.0
MAX_SIZE_MM = 100.0
_WINDOWED: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]] = {
    "mean": local_mean,
    "deviation": local_deviation,
    "variance": lambda *window: local_deviation(*window) ** 2,
}
_AXES = ("r", "a", "s")
# About the deviation of places in a head, so that they vary as much as a normalised channel.
_LOCATION_UNIT_MM = 40.0
_SIZE = re.compile(r"(?:(.*):)?\s*(-?\d*\.?\d+(?:e-?\d+)?)\s*(?:mm)?", re.IGNORECASE)


@dataclass(frozen=True)
class _Feature:
    kind: str
    channels: tuple[int, ...]
    size_mm: float | None = None
    axis: int | None = None

    def name(self, names: Sequence[str]) -> str:
        if self.axis is not None:
            return f"{self.kind}:{_AXES[self.axis]}"
        if self.kind == "difference":
            return "-".join(names[index] for index in self.channels)
        size = "" if self.size_mm is None else f":{self.size_mm:g}"
        return f"{self.kind}:{names[self.channels[0]]}{size}"


def feature_names(
    requests: Sequence[str], names: Sequence[str], roles: Sequence[str | None]
) -> tuple[str, ...]:
    """The full name of each column that `requests` ask for, given the channels' names and roles."""
    return tuple(feature.name(names) for feature in _parse_all(requests, names, roles))


def renamed_features(features: Sequence[str], names: Sequence[str], new_names: Sequence[str]) -> list[str]:
    """Full names, after the channels `names` have become `new_names`."""
    return [feature.name(new_names) for feature in _parse_all(features, names, [None] * len(names))]


def with_features(
    scan: Scan,
    voxels: np.ndarray,
    requests: Sequence[str],
    levels: Normalisation | None = None,
    progress: Progress = silent,
) -> np.ndarray:
    """The scan's `(voxels, channels)` with a further column for each of `feature_names`.

    The new columns come from channels normalised by `levels`, robustly by default, so that a difference
    means something and no column depends on the scanner's scale.
    """
    features = _parse_all(requests, scan.names, scan.roles)
    if not features:
        return voxels
    levels = levels or Normalisation.robust(voxels)
    channels = len(scan.names)
    columns = np.empty((channels + len(features), len(voxels)), np.float32)
    columns[:channels] = voxels.T
    for number, feature in enumerate(features):
        step = nth_part(progress, number, len(features))
        step(0, f"Computing {feature.name(scan.names)}")
        inputs = [
            (columns[index] - np.float32(levels.centre[index])) / np.float32(levels.scale[index])
            for index in feature.channels
        ]
        columns[channels + number] = _compute(feature, inputs, scan, step)
    return columns.T


def _compute(feature: _Feature, inputs: Sequence[np.ndarray], scan: Scan, progress: Progress) -> np.ndarray:
    if feature.axis is not None:
        return _location(scan, feature.axis)
    if feature.kind == "difference":
        return inputs[0] - inputs[1]
    image = (scan.unmask(inputs[0]), scan.mask, scan.grid.spacing)
    if feature.size_mm is not None:
        return gathered(_WINDOWED[feature.kind](*image, feature.size_mm), scan.mask)
    return gathered(TEXTURES[feature.kind](*image, progress), scan.mask)


def _location(scan: Scan, axis: int) -> np.ndarray:
    """Along a patient axis, from the middle of the mask: the scanner's origin means nothing elsewhere."""
    steps = scan.grid.index_to_ras[axis, :3] / _LOCATION_UNIT_MM
    places = steps @ np.nonzero(scan.mask)
    return (places - places.mean()).round(6)


def _parse_all(requests: Sequence[str], names: Sequence[str], roles: Sequence[str | None]) -> list[_Feature]:
    features = list(dict.fromkeys(feature for text in requests for feature in _parse(text, names, roles)))
    if len(names) + len(features) > MAX_CHANNELS:
        raise InputError(f"Channels and features together are more than the limit of {MAX_CHANNELS}.")
    return features


def _parse(text: str, names: Sequence[str], roles: Sequence[str | None]) -> list[_Feature]:
    kind, _, channel = text.partition(":")
    kind = kind.strip().lower()
    if kind == "location" and (axis := channel.strip().lower()) in ("", *_AXES):
        return [_Feature(kind, (), axis=index) for index, name in enumerate(_AXES) if axis in ("", name)]
    if kind not in (*_WINDOWED, *TEXTURES):
        return [_difference(text, names, roles)]
    size = None
    if kind in _WINDOWED:
        size = DEFAULT_SIZE_MM
        if sized := _SIZE.fullmatch(channel):
            channel, size = sized[1] or "", float(sized[2])
        if not 0 < size <= MAX_SIZE_MM:
            raise InputError(f"The feature {text}: the size must be above 0 and at most {MAX_SIZE_MM:g} mm.")
    if not channel.strip():
        return [_Feature(kind, (index,), size) for index in range(len(names))]
    index = _find(channel, names, roles)
    if index is None:
        raise InputError(f"The feature {text}: {channel} is not one of the channels {', '.join(names)}.")
    return [_Feature(kind, (index,), size)]


def _difference(text: str, names: Sequence[str], roles: Sequence[str | None]) -> _Feature:
    # The channels' own names may hold hyphens.
    for hyphen in re.finditer("-", text):
        first, second = (_find(side, names, roles) for side in (text[: hyphen.start()], text[hyphen.end() :]))
        if first is not None and second is not None and first != second:
            return _Feature("difference", (first, second))
    raise InputError(
        f"{text!r} is not a feature. Choose mean, deviation, variance, location, fractal, hurst, or A-B for "
        f"the difference of two of the channels {', '.join(names)}."
    )


def _find(text: str, names: Sequence[str], roles: Sequence[str | None]) -> int | None:
    """The one channel that `text` means, by name or else by role."""
    role = known_role(text)
    for matches in (
        [name == text for name in names],
        [name.casefold() == text.strip().casefold() for name in names],
        [role is not None and other == role for other in roles],
    ):
        if sum(matches) == 1:
            return matches.index(True)
    return None
