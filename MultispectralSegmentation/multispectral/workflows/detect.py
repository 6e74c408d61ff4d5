"""Outlining a lesion from clicks, a box or strokes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..base.cache import Cache
from ..base.checkpoints import cancellable
from ..base.progress import Progress, part, silent
from ..base.tables import Table
from ..base.threads import one_blas_thread
from ..image.grid import Grid, bounding_box
from ..image.morphology import dilate
from ..image.resampling import resample_labels
from ..image.scan import Scan
from ..image.segmentation import Segment, Segmentation, default_color
from ..image.volume import Volume
from ..lesion import parts
from ..lesion.checks import checked_marks, point_text
from ..lesion.images import LesionImages
from ..lesion.inputs import OUTPUTS, shows_no_oedema
from ..lesion.marks import Mark
from ..lesion.threshold import trace_hot_regions
from ..lesion.tracer import Trace, Tracer
from ..lesion.window import Window
from ..measures.diameters import longest_diameter
from ..settings.detect import DetectSettings
from .channels import checked_channels

if TYPE_CHECKING:
    from ..lesion.fcm_regions.on_images import Outlined

# A core of which less than this share enhances was not marked out by the enhancement.
_LEAST_ENHANCING = 0.05


@dataclass(frozen=True, eq=False)
class Detection:
    """`mask` lies on the first image's grid. If no lesion is `found`, it holds the seeds' voxels alone.

    `segmentation` is the mask with its name, or its parts. `diameter_mm` is the longest in any direction.
    `maps` has fcm-regions' "classes" and "regions". `roles` are those that the images were taken to have.
    """

    mask: Volume
    segmentation: Segmentation
    found: bool
    volume_ml: float
    diameter_mm: float
    warnings: list[str]
    maps: Mapping[str, Volume]
    roles: Sequence[str | None] = ()
    method_tables: Sequence[Table] = ()

    @property
    def tables(self) -> list[Table]:
        whole = Table(
            "Lesion", ["Volume (mL)", "Longest diameter (mm)"], [[self.volume_ml, self.diameter_mm]]
        )
        of_parts = [self.segmentation.volumes()] if len(self.segmentation.segments) > 1 else []
        return [whole, *of_parts, *self.method_tables]


@cancellable
def detect(
    images: Sequence[Volume],
    settings: DetectSettings,
    *,
    marks: Volume | None = None,
    progress: Progress = silent,
) -> Detection:
    """Outline a lesion in one patient's images. In the labelmap `marks`, 1 is inside and 2 outside."""
    return LesionDetector(images).detect(settings, progress, marks=marks)


class LesionDetector:
    """Gives the same results as `detect`, and keeps its work so that further marks are answered sooner.

    The images must not change while it is in use.
    """

    def __init__(self, images: Sequence[Volume]) -> None:
        self._volumes = tuple(images)
        self._kept = Cache()

    @one_blas_thread()
    def detect(
        self, settings: DetectSettings, progress: Progress = silent, *, marks: Volume | None = None
    ) -> Detection:
        progress(0, "Preparing the images")
        channels = checked_channels(self._volumes, settings, marks, progress=part(progress, 0, 0.05))
        state = bool(channels.motions), channels.identity
        outliner = self._kept.get("outliner", state, lambda: _Outliner(channels.images))
        detection = outliner.detect(settings, progress, channels.along(marks))
        return replace(detection, warnings=channels.warnings + detection.warnings)


class _Outliner:
    """The work on images that lie in one place."""

    def __init__(self, images: Sequence[Volume]) -> None:
        self._volumes = tuple(images)

    @cached_property
    def _images(self) -> LesionImages:
        return LesionImages(self._volumes)

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self._images)

    @cached_property
    def _whole_scan(self) -> Scan:
        from ..lesion.fcm_regions.on_images import prepare

        return prepare(self._volumes)

    def detect(self, settings: DetectSettings, progress: Progress, marks: Volume | None) -> Detection:
        images = self._images
        user_marks = checked_marks(images, settings, marks)
        window = Window.around(user_marks, images.grid, settings)
        mask, lesion = self._blank()
        trace, published = Trace(lesion.view(bool)), None
        if settings.method == "fcm-regions":
            published = self._published_method(trace, settings, window, part(progress, 0.05, 0.95))
        elif settings.percent_of_max is not None:
            trace_hot_regions(
                trace, self._tracer, user_marks, window, settings.percent_of_max, part(progress, 0.05, 0.9)
            )
        else:
            core = settings.target == "core" or shows_no_oedema(images.roles)
            self._tracer.trace(trace, user_marks, core, part(progress, 0.05, 0.9))
        if window.side is not None and trace.boxes:
            trace.lesion[trace.box] &= window.holds(images.grid.crop(trace.box))
        # A click overrules a stroke.
        for mark in sorted(
            (mark for mark in user_marks if isinstance(mark, Mark)), key=lambda mark: not mark.painted
        ):
            trace.obey(mark)
        progress(0.95, "Measuring")
        inside, grid = trace.lesion[trace.box], images.grid.crop(trace.box)
        voxels = np.count_nonzero(inside)
        if any(not seed.painted for seed in trace.lone) or not (trace.outlines or published):
            mask = replace(mask, identity=replace(mask.identity, lone_seeds=True))
        detection = Detection(
            mask=mask,
            segmentation=self._segmentation(mask, trace, settings),
            found=bool(voxels and (trace.outlines or published)),
            volume_ml=float(voxels * grid.voxel_ml),
            diameter_mm=longest_diameter(inside, grid) if voxels else 0.0,
            warnings=[*self._warnings(trace, window, settings), *(published.warnings if published else ())],
            maps=published.maps if published else {},
            roles=[image.role for image in self._volumes] if published else images.roles,
            method_tables=published.tables if published else (),
        )
        progress(1, "Done")
        return detection

    def _blank(self) -> tuple[Volume, np.ndarray]:
        """Labels on the first image's grid, and a view of them on the working grid."""
        grid = self._volumes[0].grid
        labels = Volume(np.zeros(grid.shape, np.uint8), grid, "lesion", identity=self._volumes[0].identity)
        return labels, resample_labels(labels, self._images.grid)

    def _published_method(
        self, trace: Trace, settings: DetectSettings, window: Window, progress: Progress
    ) -> Outlined:
        from ..lesion.fcm_regions.on_images import outlined

        found = outlined(self._whole_scan, settings, window, progress)
        lesion = resample_labels(found.lesion, self._images.grid).view(bool)
        if lesion.any():
            trace.set(box := bounding_box(lesion), lesion[box])
        return found

    def _segmentation(self, mask: Volume, trace: Trace, settings: DetectSettings) -> Segmentation:
        if settings.target != "parts":
            name = "Tumour core" if settings.target == "core" else "Lesion"
            return Segmentation(
                [mask.array], mask.grid, [Segment(1, name, default_color(1))], identity=mask.identity
            )
        labels, view = self._blank()
        all_core = shows_no_oedema(self._images.roles)
        view[trace.box] = parts.label_parts(trace.lesion, trace.box, trace.outlines, all_core)
        segments = [Segment(label, name, parts.COLORS[label]) for label, name in parts.NAMES.items()]
        return Segmentation([labels.array], labels.grid, segments, identity=mask.identity)

    def _warnings(self, trace: Trace, window: Window, settings: DetectSettings) -> Iterator[str]:
        images = self._images
        for seed in (seed for seed in trace.lone if not seed.painted):
            yield (
                f"No lesion stands out here, at {point_text(images.grid.to_ras(seed.voxels[0]))}. "
                "Draw a box around the lesion, or click in it a second time."
            )
        if trace.outlines and settings.percent_of_max is None:
            yield from _target_warnings(trace, images.roles, settings.target)
        if window.side != settings.window:
            yield f"The search window was widened to {window.side:.0f} mm to hold every seed."
        inside, grid = trace.lesion[trace.box], images.grid.crop(trace.box)
        if _is_cut(inside, grid, window):
            yield "The outline reaches the search window's edge. Widen the search if the lesion goes on."
        for image in images.lacking(trace.box, dilate(inside)):
            yield f"{image} has no data in part of the outline, or beside it. Check the outline there."


def _target_warnings(trace: Trace, roles: Sequence[str | None], target: str) -> Iterator[str]:
    if shows_no_oedema(roles):
        if target != "core" and "t1c" in roles:
            yield "Oedema cannot be seen without a FLAIR or T2 image, so this is the core."
    elif target == "core":
        looks = [outline.last for outline in trace.outlines]
        shares = [(seen.odds[OUTPUTS.index("enhancing")][seen.mask] > 0).mean() for seen in looks]
        if not {"t1c", "ct", "pet", None} & set(roles) or min(shares) < _LEAST_ENHANCING:
            yield "No enhancement outlines a core here, so it is a rough estimate."


def _is_cut(lesion: np.ndarray, grid: Grid, window: Window) -> bool:
    if window.side is None or not lesion.any():
        return False
    last_voxel = 1 - 2 * grid.spacing[list(grid.axes)].min(initial=window.side) / window.side
    return bool(window.reach(grid)[lesion].max() > last_voxel)
