"""Settings of a radiotherapy margin."""

from dataclasses import dataclass

from ..base.limits import MAX_MARGIN_MM
from .base import Settings, option
from .targets import TargetSettings as TargetSettings  # The manual of 0.1 imports it from here.


@dataclass(frozen=True, kw_only=True)
class MarginSettings(Settings):
    mm: float = option(15.0, "the margin in millimetres", number=float, bounds=(0, MAX_MARGIN_MM))
