"""What a PET image's values mean."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Uptake:
    """The voxels times `suv_per_unit` are body-weight SUV in g/mL. If it is None, `reason` says why."""

    suv_per_unit: float | None
    reason: str = ""
