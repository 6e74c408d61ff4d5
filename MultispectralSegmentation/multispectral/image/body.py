"""Whether a structure lies on the patient: all that can be checked where files carry no identity."""

from __future__ import annotations

import numpy as np

from ..base.errors import InputError
from .masks import find_air, find_padding, outside_in_each_slice
from .placement import trimmed
from .resampling import resample_image
from .volume import Volume

# Around the patient, and within: lung is brighter than the second.
_AIR_HU, _PURE_AIR_HU = -850.0, -950.0
# Air is sought at about this many pixels a side, on the structure's slices and on some all over the image.
PIXELS, SPREAD_SLICES = 128, 9
_POINTS, _OWN_SLICES = 2000, 16


class Misplaced(InputError):
    """A structure where none can be. `anywhere` overrules this."""

    @classmethod
    def found(cls, finding: str) -> Misplaced:
        return cls(
            f"{finding} Is it of another scan, or does it need a transform? If it is right, say so with "
            '--anywhere, or "Export it where it lies" in Slicer.'
        )


def check_on_patient(tumour: Volume, image: Volume) -> None:
    """Refuse a tumour that lies mostly beyond the image, or in the air or padding around the patient."""
    mask, grid = trimmed(tumour), image.grid.canonical()
    voxels = np.argwhere(mask.array)
    indices = np.rint(grid.to_index(mask.grid.to_ras(voxels[:: len(voxels) // _POINTS | 1]))).astype(int)
    is_within = ((indices >= 0) & (indices < grid.shape)).all(axis=1)
    if is_within.mean() < 0.5:
        raise Misplaced.found(f"{tumour}: {1 - is_within.mean():.0%} of it lies outside {image}.")
    indices = indices[is_within]
    own = np.quantile(indices[:, 0], (np.arange(_OWN_SLICES) + 0.5) / _OWN_SLICES, method="nearest")
    numbers = np.union1d(own, np.linspace(0, grid.shape[0] - 1, SPREAD_SLICES).astype(int))
    step = max(max(grid.shape[1:]) // PIXELS, 1)
    air = air_in_slices(resample_image(image, grid)[numbers, ::step, ::step], image.role)[1]
    planes, rows, columns = indices[np.isin(indices[:, 0], own)].T
    if (share := air[np.searchsorted(numbers, planes), rows // step, columns // step].mean()) > 0.5:
        raise Misplaced.found(f"{tumour}: {share:.0%} of it lies in air on {image}.")


def air_in_slices(planes: np.ndarray, role: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The air around the patient, and that together with any within that can be told from tissue."""
    if role == "ct":
        dark = planes < _AIR_HU
    else:
        dark, uncovered = find_padding([planes])
        # Healthy lung is as dark on PET as air is.
        if role != "pet" and (air := find_air([planes], uncovered)) is not None:
            dark = dark | air
    around = outside_in_each_slice(dark)
    return around, around | (planes < _PURE_AIR_HU) if role == "ct" else around
