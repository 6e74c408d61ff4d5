"""The method on a user's images and points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...base.errors import InputError
from ...base.progress import Progress
from ...base.tables import Table
from ...features.derived import with_features
from ...image.grid import bounding_box, on_array
from ...image.morphology import joined_to
from ...image.resampling import resample_image
from ...image.scan import Scan
from ...image.volume import Volume
from ...settings.detect import DetectSettings
from ..checks import point_text
from ..window import Window
from .superposition import Superposition, fcm_regions

# Tissue that is shorter than this, and spans less than this share of the image, is no part of a body.
_OBJECT_MM = 100
_OBJECT_SPAN = 0.6
# An outline that spans less than this share of the window is hardly what the window was chosen for.
_SPECK = 0.2


@dataclass(frozen=True, eq=False)
class Outlined:
    """`maps` are the fuzzy "classes" and the gradient "regions". All lie on the first image's grid."""

    lesion: Volume
    maps: dict[str, Volume]
    tables: list[Table]
    warnings: list[str]


def prepare(images: Sequence[Volume]) -> Scan:
    """A hot spot or a test object passes for the patient, and needs its empty background."""
    scan = Scan.from_images(images)
    longest_mm = np.multiply(scan.grid.shape, scan.grid.spacing)[list(scan.grid.axes)].max(initial=0)
    share = np.count_nonzero(scan.mask) / np.prod(scan.output_grid.shape)
    if longest_mm >= _OBJECT_MM or share >= _OBJECT_SPAN ** len(scan.output_grid.axes):
        return scan
    grid = scan.output_grid.canonical()
    channels = [resample_image(image, grid) for image in images]
    covered = np.logical_and.reduce([np.isfinite(channel) for channel in channels])
    return replace(scan, channels=channels, mask=covered, grid=grid)


def outlined(scan: Scan, settings: DetectSettings, window: Window, progress: Progress) -> Outlined:
    last = np.subtract(scan.grid.shape, 1)
    seeds, exclusions = (
        np.rint(scan.grid.to_index(np.reshape(points, (-1, 3)))).astype(int)
        for points in (settings.seeds, settings.exclusions)
    )
    seeds = seeds.clip(0, last)
    if not scan.mask[tuple(seeds.T)].all():
        raise InputError("A seed lies in air, or at the very edge of the tissue. Move it into the lesion.")
    allowed = window.holds(scan.grid)
    allowed[tuple(seeds.T)] = True
    features = None
    if settings.features:
        features = with_features(scan, scan.voxels(), settings.features)[:, len(scan.channels) :]
    result = fcm_regions(
        scan.channels,
        scan.mask,
        scan.grid.spacing,
        seeds,
        on_array(exclusions, scan.grid.shape),
        window=None if window.side is None else allowed,
        features=features,
        settings=settings,
        progress=progress,
    )
    maps = {"classes": result.classes, "regions": result.regions}
    return Outlined(
        scan.to_output(result.lesion.view(np.uint8), "lesion"),
        {name: scan.to_output(array, name) for name, array in maps.items()},
        [table for table in result.model.tables() if table.printed],
        [*scan.warnings, *_warnings(scan, result, seeds, window)],
    )


def _warnings(scan: Scan, result: Superposition, seeds: np.ndarray, window: Window) -> Iterator[str]:
    grid = scan.grid
    for seed in result.unparted:
        yield (
            f"No region within the window sets the seed at {point_text(grid.to_ras(seed))} apart, so the "
            "outline there is its fuzzy class alone. Widen the window, or lower the split gain."
        )
    # Without a window, a lesion is expected to span about a sixth of the scan.
    expected_mm = window.side or np.multiply(grid.shape, grid.spacing)[list(grid.axes)].max(initial=0) / 6
    for seed in seeds:
        box = bounding_box(joined_to(result.lesion, seed[None]))
        span_mm = max(
            ((box[axis].stop - box[axis].start) * grid.spacing[axis] for axis in grid.axes), default=0
        )
        if span_mm < _SPECK * expected_mm:
            yield (
                f"The outline at {point_text(grid.to_ras(seed))} is only {span_mm:.0f} mm across. If the "
                "lesion is larger, put the seed in its commonest tissue, add a seed, or use fewer classes."
            )
