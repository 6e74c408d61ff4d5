"""How each case went, and which deserve a second look."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ..base.tables import Table
from .cases import Case
from .records import Record, SegmentFigures

_LOW_DICE = 0.5
# Iglewicz and Hoaglin's rule for outliers: 3.5 robust standard deviations, in a cohort that has some.
_OUTLIER_DEVIATIONS, _MEDIAN_DEVIATIONS_IN_ONE, _LEAST_COHORT = 3.5, 1.4826, 5
# A cohort of nearly equal volumes would otherwise make an outlier of any difference.
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class Outcome:
    case: Case
    record: Record
    flags: list[str]
    least_dice: float

    @property
    def status(self) -> str:
        return "failed" if self.record.error else "check" if self.flags else "ok"

    @property
    def doubt(self) -> tuple[bool, int, float]:
        """Higher for failed cases, then for more flags, then for worse overlap."""
        return bool(self.record.error), len(self.flags), -self.least_dice


def judge(cases: Sequence[Case], records: Sequence[Record]) -> list[Outcome]:
    volumes = defaultdict(list)
    segments = [segment for record in records for segment in record.segments]
    for segment in segments:
        if segment.volume_ml:
            volumes[_key(segment)].append(segment.volume_ml)
    usual = {key: _usual(values) for key, values in volumes.items() if len(values) >= _LEAST_COHORT}
    # A class that no reference has, such as normal brain beside a tumour, cannot be judged by overlap.
    judged = {_key(item) for item in segments if item.dice is not None and item.reference_ml != 0}
    outcomes = []
    for case, record in zip(cases, records, strict=True):
        flags = [case.to_share(record.error)] if record.error else list(record.warnings)
        least_dice = 1.0
        for segment in record.segments:
            dice = segment.dice if _key(segment) in judged else None
            flags += _flags(segment, dice, usual.get(_key(segment)))
            least_dice = least_dice if dice is None else min(dice, least_dice)
        outcomes.append(Outcome(case, record, flags, least_dice))
    return outcomes


def results_table(outcomes: Sequence[Outcome]) -> Table:
    """One row for each segment of each case."""
    figures = list(dict.fromkeys(name for item in outcomes for row in item.record.figures for name in row))
    rows = []
    for item in outcomes:
        after = [" | ".join(item.flags), item.record.version, *item.case.notes.values()]
        for row in item.record.figures or [{}]:
            values = ("" if row.get(name) is None else row[name] for name in figures)
            rows.append([item.case.name, item.status, *values, *after])
    return Table("Results", ["Case", "Status", *figures, "Flags", "Version", *outcomes[0].case.notes], rows)


def _key(segment: SegmentFigures) -> tuple[int | None, str]:
    """Segments in layers of their own, such as GTV and CTV, can share a value."""
    return segment.label, segment.name


def _usual(volumes: Sequence[float]) -> tuple[float, float]:
    """The median, and how far from it a volume may lie."""
    middle = median(volumes)
    spread = _MEDIAN_DEVIATIONS_IN_ONE * median(abs(volume - middle) for volume in volumes)
    return middle, _OUTLIER_DEVIATIONS * max(spread, _LEAST_SPREAD * middle)


def _flags(segment: SegmentFigures, dice: float | None, usual: tuple[float, float] | None) -> list[str]:
    name, volume = segment.name, segment.volume_ml
    if volume == 0:
        return [f"{name} was not found."]
    flags = []
    if dice is not None and dice < _LOW_DICE:
        flags.append(f"{name} has a Dice of only {dice:.2f}.")
    if volume and usual and abs(volume - usual[0]) > usual[1]:
        flags.append(f"{name} measures {volume:.1f} mL, far from the cohort's median of {usual[0]:.1f} mL.")
    return flags
