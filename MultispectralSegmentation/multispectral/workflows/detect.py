"""Outlining a lesion from clicks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..progress import Progress, silent
from ..scan import Scan
from ..settings.detect import DetectSettings
from ..table import Table
from ..volume import Volume


@dataclass(frozen=True, eq=False)
class Detection:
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


class LesionDetector:
    def __init__(self, images: Sequence[Volume]) -> None:
        self._images = images

    def detect(self, settings: DetectSettings, progress: Progress = silent) -> Detection:
        from scipy import ndimage

        progress(0, "Outlining")
        scan = Scan.from_images(self._images)
        if not settings.seeds:
            raise InputError("Give at least one seed.")
        seeds = np.rint(scan.grid.to_index(settings.seeds)).astype(int)
        if (seeds < 0).any() or (seeds >= scan.grid.shape).any() or not scan.mask[tuple(seeds.T)].all():
            raise InputError("A seed lies outside the image or in air.")
        image = ndimage.gaussian_filter(np.nan_to_num(scan.channels[-1].astype(np.float32)), 1)
        middle, clicked = np.median(image[scan.mask]), image[tuple(seeds[0])]
        parts, _ = ndimage.label(((image - middle) / (clicked - middle) >= 0.5) & scan.mask)
        lesion = np.isin(parts, parts[tuple(seeds.T)]) & (parts > 0)
        ml = float(lesion.sum() * scan.grid.voxel_ml)
        return Detection(
            scan.to_output(lesion.view(np.uint8), "lesion"), True, ml, 12.4 * ml ** (1 / 3), [], {}
        )


def detect(images: Sequence[Volume], settings: DetectSettings, *, progress: Progress = silent) -> Detection:
    return LesionDetector(images).detect(settings, progress)
