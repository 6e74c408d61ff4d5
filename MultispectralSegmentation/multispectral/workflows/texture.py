"""Texture maps, and how well each separates the painted classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..base.checkpoints import cancellable
from ..base.errors import InputError
from ..base.progress import Progress, nth_part, part, silent
from ..base.tables import Table
from ..base.threads import one_blas_thread
from ..features.derived import feature_names
from ..features.selection import Divergences, FeatureTables
from ..features.texture import TEXTURES
from ..image.resampling import resample_image
from ..image.runs import Runs
from ..image.scan import Scan
from ..image.segmentation import Segmentation
from ..image.volume import Volume
from ..settings.inputs import ChannelSettings
from ..tissue.strokes.paint import NO_PAINT, Paint
from .channels import checked_channels


@dataclass(frozen=True, eq=False)
class TextureMaps:
    """`maps` are named like `fractal:t2`, and are 0 outside the mask. `kld` needs training segments."""

    maps: list[Volume]
    kld: FeatureTables | None
    warnings: list[str]

    @property
    def tables(self) -> Mapping[str, Table]:
        return {table.title: table for table in self.kld or ()}


@cancellable
@one_blas_thread()
def texture_maps(
    images: Sequence[Volume],
    settings: ChannelSettings | None = None,
    *,
    training: Segmentation | None = None,
    mask: Volume | None = None,
    progress: Progress = silent,
) -> TextureMaps:
    """Every image's fractal dimension and Hurst exponent; with `training`, their KLD and the images' own."""
    progress(0, "Preparing the channels")
    channels = checked_channels(
        images, settings or ChannelSettings(), mask, training, progress=part(progress, 0, 0.05)
    )
    scan, training = Scan.from_images(channels.images, channels.along(mask)), channels.along(training)
    paint = NO_PAINT if training is None else Paint.on(scan, training)
    if training is not None and len(paint.rows) < 2:
        raise InputError(" ".join([f"{training}: at least two classes must be painted.", *paint.warnings]))
    names = feature_names(list(TEXTURES), scan.names, scan.roles)
    columns, maps = list(scan.channels), []
    for index, (name, (texture, channel)) in enumerate(
        zip(names, product(TEXTURES.values(), columns), strict=True)
    ):
        step = nth_part(part(progress, 0.05, 1), index, len(names))
        maps.append(scan.to_output(texture(channel, scan.mask, scan.grid.spacing, step), name))
    kld = None
    if training is not None:
        columns += [resample_image(one, scan.grid) for one in maps]
        places = (tuple(at.T) for at in map(Runs(scan.mask).indices, paint.rows.values()))
        samples = (np.transpose([column[at] for column in columns]) for at in places)
        moments = np.array([(own.mean(axis=0, dtype=float), own.var(axis=0, dtype=float)) for own in samples])
        divergences = Divergences.between(moments[:, 0], moments[:, 1])
        classes = [segment.name for segment in paint.segments if segment.label in paint.rows]
        kld = divergences.tables(classes, [*scan.names, *names])
    return TextureMaps(maps, kld, channels.warnings + scan.warnings + paint.warnings)
