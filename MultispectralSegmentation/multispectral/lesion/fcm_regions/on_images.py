"""The method on a user's images and points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...base.errors import InputError
from ...base.progress import Progress
from ...image.grid import on_array
from ...image.resampling import resample_image
from ...image.scan import Scan
from ...image.volume import Volume
from ...settings.detect import DetectSettings
from ..window import Window
from .superposition import fcm_regions

# Tissue that is shorter than this, and spans less than this share of the image, is no part of a body.
_OBJECT_MM = 100
_OBJECT_SPAN = 0.6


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


def outline_regions(
    scan: Scan, settings: DetectSettings, window: Window, progress: Progress
) -> dict[str, Volume]:
    """The "lesion", the fuzzy "classes" and the gradient "regions", on the first image's grid."""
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
    result = fcm_regions(
        scan.channels,
        scan.mask,
        scan.grid.spacing,
        seeds,
        on_array(exclusions, scan.grid.shape),
        window=None if window.side is None else allowed,
        classes=settings.classes,
        norm=settings.norm,
        adaptive=settings.adaptive,
        progress=progress,
    )
    maps = {"lesion": result.lesion.view(np.uint8), "classes": result.classes, "regions": result.regions}
    return {name: scan.to_output(array, name) for name, array in maps.items()}
