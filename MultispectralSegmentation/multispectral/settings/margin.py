"""Settings of a radiotherapy margin."""

from dataclasses import dataclass

from ..base.limits import MAX_MARGIN_MM
from .base import option
from .inputs import PatientSettings
from .targets import TargetSettings as TargetSettings  # The manual of 0.1 imports it from here.


@dataclass(frozen=True, kw_only=True)
class MarginSettings(PatientSettings):
    mm: float | tuple[float, ...] = option(
        15.0,
        "the margin in millimetres: one for all directions, three for left-right, anterior-posterior and "
        "superior-inferior, or six for left, right, posterior, anterior, inferior and superior. "
        "A negative one shrinks",
        number=float,
        bounds=(-MAX_MARGIN_MM, MAX_MARGIN_MM),
        counts=(3, 6),
    )

    @property
    def sides_mm(self) -> tuple[float, ...]:
        """Left, right, posterior, anterior, inferior and superior."""
        given = self.mm if isinstance(self.mm, tuple) else (self.mm,)
        return tuple(mm for mm in given for _ in range(6 // len(given)))
