"""Outlining a lesion from clicks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..base.tables import Table
from ..base.threads import one_blas_thread
from ..image.grid import Grid, bounding_box
from ..image.resampling import resample_image, resample_labels
from ..image.scan import Scan
from ..image.volume import Volume
from ..lesion.shapes import fill_holes
from ..lesion.tracer import Clicks, Trace, Tracer
from ..lesion.window import Window
from ..measures.diameters import longest_diameter
from ..settings.detect import DetectSettings

# A click this close to tissue is not in air: masks and skull stripping fray at the surface.
_SURFACE_MM = 2
# How much room a widened window leaves around a seed.
_SEED_ROOM_MM = 10
# Tissue that is shorter than this, and spans less than this share of the image, is no part of a body.
_OBJECT_MM = 100
_OBJECT_SPAN = 0.6


@dataclass(frozen=True, eq=False)
class Detection:
    """`mask` lies on the first image's grid. If no lesion is `found`, it holds the seeds' voxels alone.

    `diameter_mm` is the longest in any direction. `maps` has fcm-regions' "classes" and "regions".
    """

    mask: Volume
    found: bool
    volume_ml: float
    diameter_mm: float
    warnings: list[str]
    maps: Mapping[str, Volume]

    @property
    def tables(self) -> list[Table]:
        return [
            Table("Lesion", ["Volume (mL)", "Longest diameter (mm)"], [[self.volume_ml, self.diameter_mm]])
        ]


def detect(images: Sequence[Volume], settings: DetectSettings, *, progress: Progress = silent) -> Detection:
    """Outline the lesion at `settings.seeds` in co-registered images."""
    return LesionDetector(images).detect(settings, progress)


class LesionDetector:
    """Gives the same results as `detect`, and keeps its work so that further clicks answer sooner.

    The images must not change while it is in use.
    """

    def __init__(self, images: Sequence[Volume]) -> None:
        self._images = tuple(images)

    @cached_property
    def _tissue(self) -> Scan:
        return Scan.from_images(self._images)

    @cached_property
    def _scan(self) -> Scan:
        return _with_background(self._tissue, self._images) if _is_lone_object(self._tissue) else self._tissue

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self._scan)

    @one_blas_thread()
    def detect(self, settings: DetectSettings, progress: Progress = silent) -> Detection:
        progress(0, "Preparing the images")
        clicks = self._checked_clicks(settings)
        progress(0.05, "Preparing the images")
        scan, grid = self._scan, self._scan.output_grid
        if settings.method == "fcm-regions":
            trace, maps = _published_method(scan, clicks, settings, part(progress, 0.05, 0.95))
        else:
            trace, maps = self._tracer.trace(clicks, settings.target, part(progress, 0.15, 0.95)), {}
        mask = scan.to_output(trace.lesion.view(np.uint8), "lesion")
        mask.array[tuple(_voxels(grid, clicks.seeds).T)] = 1
        mask.array[tuple(_voxels(grid, clicks.exclusions).T)] = 0
        inside = mask.array.view(bool)
        progress(0.95, "Measuring")
        detection = Detection(
            mask=mask,
            found=len(trace.lone_seeds) < len(clicks.seeds),
            volume_ml=float(np.count_nonzero(inside) * grid.voxel_ml),
            diameter_mm=longest_diameter(inside, grid),
            warnings=[*_warnings(trace, scan.grid, clicks.window, settings), *scan.warnings],
            maps=maps,
        )
        progress(1, "Done")
        return detection

    def _checked_clicks(self, settings: DetectSettings) -> Clicks:
        if not settings.seeds:
            raise InputError("Give a seed: a point inside the lesion.")
        seeds, exclusions = (np.reshape(points, (-1, 3)) for points in (settings.seeds, settings.exclusions))
        grid, first = self._tissue.output_grid, self._images[0]
        for kind, points in (("seed", seeds), ("exclusion", exclusions)):
            for point, voxel in zip(points, _voxels(grid, points), strict=True):
                if (voxel < 0).any() or (voxel >= grid.shape).any():
                    raise InputError(f"The {kind} {_text(point)} lies outside {first}. {_extent(grid)}")
        for seed in seeds:
            if not _in_tissue(self._tissue, seed):
                raise InputError(
                    f"The seed {_text(seed)} lies in air, or where an image has no data, in {first}."
                )
            if (_voxels(grid, exclusions) == _voxels(grid, seed)).all(axis=1).any():
                raise InputError(
                    f"The seed {_text(seed)} and an exclusion lie in the same voxel. Remove one."
                )
        side, farthest = settings.window, float(np.abs(seeds - seeds[0]).max())
        if side is not None and 2 * farthest > side:
            side = 2 * (farthest + _SEED_ROOM_MM)
        return Clicks(seeds, exclusions, Window(seeds[0], side))


def _published_method(
    scan: Scan, clicks: Clicks, settings: DetectSettings, progress: Progress
) -> tuple[Trace, dict[str, Volume]]:
    from ..lesion.fcm_regions import fcm_regions

    last = np.subtract(scan.grid.shape, 1)
    seeds, exclusions = _voxels(scan.grid, clicks.seeds).clip(0, last), _voxels(scan.grid, clicks.exclusions)
    if not scan.mask[tuple(seeds.T)].all():
        raise InputError("A seed lies at the very edge of the tissue. Move it into the lesion.")
    window = clicks.window.holds(scan.grid)
    window[tuple(seeds.T)] = True
    result = fcm_regions(
        scan.channels,
        scan.mask,
        scan.grid.spacing,
        seeds,
        exclusions[((exclusions >= 0) & (exclusions <= last)).all(axis=1)],
        window=None if clicks.window.side is None else window,
        classes=settings.classes,
        norm=settings.norm,
        adaptive=settings.adaptive,
        progress=progress,
    )
    maps = {"classes": result.classes, "regions": result.regions}
    return Trace(result.lesion), {name: scan.to_output(array, name) for name, array in maps.items()}


def _warnings(trace: Trace, grid: Grid, window: Window, settings: DetectSettings) -> Iterator[str]:
    for seed in trace.lone_seeds:
        yield f"No lesion stands out here, at {_text(seed)}. Only that voxel is marked."
    if trace.estimated:
        yield "No enhancement outlines a core here, so it is a rough estimate from the lesion's inner part."
    if window.side != settings.window:
        yield f"The window was widened to {window.side:.0f} mm to hold every seed."
    if _is_cut(trace.lesion, grid, window):
        yield "The outline reaches the window's edge. Widen the window if the lesion goes on."


def _is_lone_object(scan: Scan) -> bool:
    """A hot spot or a test object on an empty background is the lesion, though it passes for the patient."""
    longest_mm = np.multiply(scan.grid.shape, scan.grid.spacing)[list(scan.grid.axes)].max(initial=0)
    share = np.count_nonzero(scan.mask) / np.prod(scan.output_grid.shape)
    return bool(longest_mm < _OBJECT_MM and share < _OBJECT_SPAN ** len(scan.output_grid.axes))


def _with_background(scan: Scan, images: Sequence[Volume]) -> Scan:
    grid = scan.output_grid.canonical()
    channels = [resample_image(image, grid) for image in images]
    covered = np.logical_and.reduce([np.isfinite(channel) for channel in channels])
    return replace(scan, channels=channels, mask=covered, grid=grid)


def _in_tissue(scan: Scan, point: np.ndarray) -> bool:
    grid = scan.output_grid.canonical()
    around = grid.crop(Window(point, 2 * _SURFACE_MM).box(grid))

    def touches(mask: np.ndarray) -> bool:
        return bool(resample_labels(Volume(mask, scan.grid), around).any())

    return touches(scan.mask) or touches(fill_holes(scan.mask))


def _is_cut(lesion: np.ndarray, grid: Grid, window: Window) -> bool:
    if window.side is None or not lesion.any():
        return False
    box = bounding_box(lesion)
    last_voxel = 1 - 2 * grid.spacing[list(grid.axes)].min(initial=window.side) / window.side
    return bool(window.reach(grid.crop(box))[lesion[box]].max() > last_voxel)


def _voxels(grid: Grid, points: np.ndarray) -> np.ndarray:
    # Clipped, so that absurd coordinates do not overflow.
    return np.rint(grid.to_index(points).clip(-1, grid.shape)).astype(int)


def _text(point: np.ndarray) -> str:
    return "({:.6g}, {:.6g}, {:.6g})".format(*point.round(1) + 0.0)


def _extent(grid: Grid) -> str:
    corners = grid.to_ras(np.argwhere(np.ones((2, 2, 2))) * np.subtract(grid.shape, 1))
    first, last = _text(corners.min(axis=0)), _text(corners.max(axis=0))
    return f"Points are RAS millimetres, and the image spans {first} to {last}."
