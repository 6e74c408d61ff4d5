"""Whether structures belong on a series: to its patient, in its frame of reference, and within its body."""

from collections.abc import Sequence

import numpy as np

from ...base.errors import InputError
from ...image.body import PIXELS, SPREAD_SLICES, Misplaced, air_in_slices
from ...image.grid import Grid, first_corner
from ...image.identity import DifferentPatients, one_patient
from ...image.resampling import resample_image
from ...image.sparse import Patch
from ...image.structures import target_kind
from ...image.volume import Volume
from .pixels import read_planes
from .series import Series

# A cropped or resampled copy of a series correlates with it better than this; other patients do not.
_SAME_IMAGE_CORRELATION = 0.98
_SAME_PLACE_VOXELS = 0.2
# A structure is judged on the slices that halve these fifths of its voxels.
_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_PLANES_AT_ONCE = 16


def check_identity(masks: Sequence[Volume], series: Series) -> None:
    for mask in masks:
        one_patient([mask, series])
        if mask.identity.is_other_frame(series.identity):
            raise DifferentPatients(
                f"{mask} and {series} lie in different DICOM frames of reference. Register their images and "
                "give the transform. If they are aligned already, say so with --same-patient, or "
                '"Same patient" in Slicer.'
            )


def check_within(mask: Volume, share_kept: float, series: Series) -> None:
    corners = series.grid.to_index(mask.grid.corners())
    if share_kept < 0.5 and ((corners < -0.5) | (corners > np.subtract(series.grid.shape, 0.5))).any():
        raise Misplaced.found(f"{mask}: {1 - share_kept:.0%} of it lies outside {series}.")


def check_in_body(structures: Sequence[tuple[str, Volume, Patch]], series: Series) -> None:
    """Each structure is its name, its mask as it was given, and its voxels on the slices."""
    if not structures:
        return
    samples = [_typical_slices(patch) for _, _, patch in structures]
    spread = np.linspace(0, len(series.slices) - 1, SPREAD_SLICES).astype(int)
    numbers = np.union1d(np.concatenate(samples), spread)
    step = max(max(series.grid.shape[1:]) // PIXELS, 1)
    chunks = np.split(numbers, range(_PLANES_AT_ONCE, len(numbers), _PLANES_AT_ONCE))
    values = np.concatenate(
        [read_planes([series.slices[n] for n in chunk])[:, ::step, ::step].copy() for chunk in chunks]
    )
    around, hollow = air_in_slices(values, series.role())
    for (name, mask, patch), sample in zip(structures, samples, strict=True):
        top, *corner = first_corner(patch.box)
        # A tumour is not hollow, but an airway is.
        air, shares = hollow if target_kind(name) == "GTV" else around, []
        for number in sample:
            rows, columns = ((np.argwhere(patch.inside[number - top]) + corner) // step).T
            shares.append(air[np.searchsorted(numbers, number), rows, columns].mean())
        if np.mean(shares) > 0.5:
            raise Misplaced.found(f"{mask}: {np.mean(shares):.0%} of it lies in air on {series}.")


def check_planning(planning: Volume, series: Series, number: int) -> None:
    """Refuse an image that does not hold the series' voxels in their own place, judged on one slice."""
    grid = series.grid.subgrid((series.levels[number], 0, 0), 1, (1, *series.grid.shape[1:]))
    if not (_is_in_place(planning.grid, series.grid) and _shows(planning, series, number, grid)):
        raise InputError(
            f"{planning} is not the image of {series}, or it has been moved since it was loaded. "
            "Choose the series that the structures were drawn on."
        )


def _typical_slices(patch: Patch) -> np.ndarray:
    running = np.cumsum([np.count_nonzero(plane) for plane in patch.inside])
    return patch.box[0].start + np.searchsorted(running, np.multiply(_SHARES, running[-1]))


def _is_in_place(image: Grid, series: Grid) -> bool:
    ours, theirs = image.canonical(), series.canonical()
    return ours.shape != theirs.shape or ours.drift_from(theirs) <= _SAME_PLACE_VOXELS


def _shows(image: Volume, series: Series, number: int, grid: Grid) -> bool:
    stored, loaded = read_planes([series.slices[number]]), resample_image(image, grid)
    covered = np.isfinite(loaded)
    stored, loaded = stored[covered], loaded[covered].astype(np.float32)
    if not covered.any() or np.ptp(stored) == 0 or np.ptp(loaded) == 0:
        return bool(covered.any() and np.array_equal(stored, loaded))
    return bool(np.corrcoef(stored, loaded)[0, 1] >= _SAME_IMAGE_CORRELATION)
