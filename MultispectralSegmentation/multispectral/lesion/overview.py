"""What a sparse sample of the whole scan tells: where its air is, and what its unnamed images are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..image.masks import unmeasured
from ..image.morphology import dilate, erode, faces, fill_holes
from ..image.resampling import resample_labels
from ..image.roles import FITTED_ROLES
from ..image.scan import Scan
from ..image.volume import Volume

_SAMPLES_ACROSS = 56
_DENSEST_AIR_HU = -500
# Skin, fat and skull take up this share of a head's length.
_SKULL_SHARE = 0.07
# Normal fluid is brighter on T2 than oedema, so values beyond this many deviations say no more.
_FLUID = 2.5


class Overview:
    def __init__(self, images: Sequence[Volume]) -> None:
        self._scan = Scan.from_images([_sparse(image) for image in images])

    def in_air(self, point: np.ndarray) -> bool:
        """Whether a RAS point is well clear of the patient. Lungs and cavities are part of the patient."""
        grid = self._scan.output_grid
        air = ~dilate(fill_holes(resample_labels(Volume(self._scan.mask, self._scan.grid), grid)))
        return bool(air[tuple(np.rint(grid.to_index(point)).astype(int).clip(0, np.subtract(grid.shape, 1)))])

    def brain_sequences(self) -> list[str | None]:
        """The roles of three or four images, if they relate as brain MR sequences do.

        T2 runs against the others, as it alone shows fluid bright. Outside fluid, FLAIR follows T2 and the
        T1s do not. Vessels give the T1 with contrast agent the longer bright tail.
        """
        scan = self._scan
        unknown: list[str | None] = [None] * len(scan.channels)
        deep = erode(scan.mask & ~faces(scan.grid.shape), round(_SKULL_SHARE * max(scan.grid.shape)))
        inner = deep if np.count_nonzero(deep) > 0.3 * np.count_nonzero(scan.mask) else scan.mask
        values = np.array([channel[inner] for channel in scan.channels], float)
        if values.shape[1] < 100:
            return unknown
        lower, median, upper = np.percentile(values, [25, 50, 75], axis=1, keepdims=True)
        values = (values - median) / ((upper - lower) / 1.349 + 0.02 * values.std(axis=1)[:, None] + 1e-30)
        together = _correlations(values)
        t2 = int(together.sum(axis=0).argmin())
        outside_fluid = _correlations(values[:, values[t2] <= np.percentile(values[t2], 65)])[t2]
        flair, *t1s = sorted(set(range(len(values))) - {t2}, key=lambda channel: -outside_fluid[channel])
        if together[t2, t1s].min() > -0.05 or outside_fluid[flair] < 0.15:
            return unknown
        t1s.sort(key=lambda channel: -np.percentile(values[channel], 99.5))
        found = {t2: "t2", flair: "flair", **dict(zip(t1s, ("t1c", "t1"), strict=False))}
        return [found[channel] for channel in range(len(values))]


def role_by_units(image: Volume) -> str | None:
    """A CT is read in Hounsfield units, which a picture of one has lost and an unnamed one shows."""
    if image.role not in ("ct", None):
        return image.role
    values = _sparse(image).array
    if image.role == "ct":
        return "ct" if (values < 0).any() else None
    air, soft = ((values > low) & (values < high) for low, high in ((-1050, -800), (-150, 150)))
    between = (values > -600) & (values < -300)
    return "ct" if min(air.mean(), soft.mean()) > max(0.03, 2 * between.mean()) else None


def dark_level(image: Volume, role: str | None) -> float:
    """Air is darker than this, unless the image is a fitted map, whose air may hold anything."""
    if role == "ct":
        return _DENSEST_AIR_HU
    values = _sparse(image).array.astype(np.float32)
    values = values[~unmeasured(values)]
    if role in FITTED_ROLES or not values.size:
        return np.inf
    return float(values.mean() + 0.5 * values.std())


def _sparse(image: Volume) -> Volume:
    grid = image.grid
    step = max(np.multiply(grid.shape, grid.spacing)[list(grid.axes)], default=0) / _SAMPLES_ACROSS
    step /= 1 if len(grid.axes) == 3 else 3
    strides = np.clip(np.rint(step / grid.spacing), 1, np.maximum(np.array(grid.shape) // 8, 1)).astype(int)
    return image.crop(tuple(slice(by // 2, None, by) for by in strides.tolist()))


def _correlations(values: np.ndarray) -> np.ndarray:
    """Of clipped values, so that the lesion has little say. A constant channel correlates with none."""
    offsets = values.clip(-_FLUID, _FLUID)
    offsets -= offsets.mean(axis=1, keepdims=True)
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-6
    return offsets @ offsets.T
