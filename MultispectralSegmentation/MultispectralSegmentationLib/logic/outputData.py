"""Everything that a run puts into the scene, computed before the scene is touched."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from multispectral.base.tables import Table
from multispectral.image.segmentation import Segmentation
from multispectral.image.volume import Volume
from multispectral.settings.base import Settings, option

if TYPE_CHECKING:
    from multispectral.tissue.labelling import Classification

UNCERTAINTY = "uncertainty"


@dataclass(frozen=True, kw_only=True)
class Extras(Settings):
    """The volumes that a run makes besides its segmentation and labelmap."""

    posteriors: bool = option(False, "a volume for each class with its probability, from 0 to 1")
    uncertainty: bool = option(
        False, "the probability that a voxel's class is wrong, shown in red: paint there next"
    )
    bias: bool = option(False, "the estimated gain of each corrected channel, where 1 is no drift")
    corrected: bool = option(False, "each corrected channel divided by its gain")
    features: bool = option(
        False, "the further inputs, such as textures, that were computed from the channels"
    )


@dataclass(frozen=True, eq=False)
class OutputData:
    """`volumes` are keyed by what follows the segmentation's name in theirs."""

    segmentation: Segmentation
    tables: Sequence[Table] = ()
    volumes: Mapping[str, Volume] = field(default_factory=dict)
    scatter: Table | None = None

    @classmethod
    def of(cls, result: Classification, extras: Extras) -> OutputData:
        wanted = [
            (extras.posteriors, result.posteriors, "probability"),
            (extras.bias, result.bias_fields, "bias field"),
            (extras.corrected, result.corrected, "corrected"),
            (extras.features, result.feature_maps, "map"),
        ]
        volumes = {UNCERTAINTY: result.uncertainty()} if extras.uncertainty else {}
        for asked, make, kind in wanted:
            for number, volume in enumerate(make() if asked else (), 1):
                key = f"{volume.name} {kind}"
                volumes[f"{key} {number}" if key in volumes else key] = volume
        return cls(result.segmentation, list(result.tables.values()), volumes, result.scatter())
