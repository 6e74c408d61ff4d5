"""Settings of the measurement of segments."""

from dataclasses import dataclass

from .base import option
from .inputs import ChannelSettings


@dataclass(frozen=True, kw_only=True)
class MeasureSettings(ChannelSettings):
    lesions: bool = option(False, "also measure each separate lesion of a segment")
    percent_of_max: float = option(
        41.0,
        "the metabolic volume is what reaches this share of its lesion's maximum; 0 takes all of the segment",
        number=float,
        bounds=(0, 100),
    )
    pair_within: float = option(
        5.0,
        "a lesion that overlaps none at baseline is paired with one whose centroid lies within so many mm",
        number=float,
        bounds=(0, 100),
    )
