"""Texture maps, and how well each separates the painted classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..features.derived import feature_names, with_features
from ..features.selection import Divergences
from ..progress import Progress, part, silent
from ..resampling import resample_labels
from ..sampling import take_rows
from ..scan import Scan
from ..segmentation import Segmentation
from ..table import Table
from ..volume import Volume

_TEXTURES = ("fractal", "hurst")


@dataclass(frozen=True, eq=False)
class TextureMaps:
    """`maps` are named like `fractal:t2`, and are 0 outside the mask. `tables` are keyed by title."""

    maps: list[Volume]
    tables: Mapping[str, Table]
    warnings: list[str]


def texture_maps(
    images: Sequence[Volume],
    *,
    training: Segmentation | None = None,
    mask: Volume | None = None,
    progress: Progress = silent,
) -> TextureMaps:
    """Every image's fractal dimension and Hurst exponent; with `training`, their KLD and the images' own."""
    progress(0, "Preparing the channels")
    scan = Scan.from_images(images, mask)
    painted, warnings = ([], []) if training is None else _painted(scan, training)
    names = feature_names(_TEXTURES, scan.names, scan.roles)
    voxels = with_features(scan, scan.voxels(), names, progress=part(progress, 0.05, 0.9))
    maps = []
    for index, name in enumerate(names):
        progress(0.9 + 0.1 * index / len(names), "Placing the maps")
        maps.append(scan.to_output(scan.unmask(voxels[:, len(scan.names) + index]), name))
    tables = []
    if painted:
        samples = (take_rows(voxels, rows) for _, rows in painted)
        moments = np.array([(own.mean(axis=0, dtype=float), own.var(axis=0, dtype=float)) for own in samples])
        divergences = Divergences.between(moments[:, 0], moments[:, 1])
        tables = divergences.tables([name for name, _ in painted], [*scan.names, *names])
    return TextureMaps(maps, {table.title: table for table in tables}, scan.warnings + warnings)


def _painted(scan: Scan, training: Segmentation) -> tuple[list[tuple[str, np.ndarray]], list[str]]:
    painted, warnings = [], []
    for segment in training.segments:
        rows = np.flatnonzero(resample_labels(training.mask(segment), scan.grid)[scan.mask])
        if len(rows):
            painted.append((segment.name, rows))
        else:
            warnings.append(f"{segment.name} has no voxel inside the mask, and was left out.")
    if len(painted) < 2:
        raise InputError(f"{training}: at least two classes must be painted inside the image's mask.")
    return painted, warnings
