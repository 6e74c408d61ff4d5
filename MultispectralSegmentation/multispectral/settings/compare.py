"""Settings of the comparison of two segmentations."""

from dataclasses import dataclass

from .base import option
from .inputs import PatientSettings


@dataclass(frozen=True, kw_only=True)
class CompareSettings(PatientSettings):
    pairing: str = option(
        "labels",
        "labels pairs segments of one name, then of one value; overlap pairs those that agree best, "
        "as clusters need; merged treats each file as one mask",
        words=("labels", "overlap", "merged"),
    )
    tolerance: float = option(
        2.0, "millimetres within which surfaces agree, for surface Dice", number=float, bounds=(0, 1000)
    )
