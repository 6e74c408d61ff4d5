"""The figures that the report's page shows, and how the main ones spread over the cases."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import quantiles
from typing import NamedTuple

from .jobs import JOBS
from .outcomes import Outcome

_MAIN = re.compile(
    r"Volume \(mL\)|Diameter \(mm\)|Dice|Hausdorff.*|Volume change.*|Shift.*|Rotation.*|"
    r".* SUVbw: (Max|Metabolic.*)"
)
_TABLE_ONLY = re.compile(
    r"Label|Sokal-Sneath|Rogers-Tanimoto|(Centroid|Sum of products|Axial product|Now) .*|"
    r".*: (Min|\d+%|Median)"
)
_OF_LESIONS = re.compile(r"Lesions|(Diameter|Axial) .*")


def is_on_page(heading: str, job: str) -> bool:
    """The rest is left to results.csv."""
    return not (_TABLE_ONLY.fullmatch(heading) or (JOBS[job].tissues and _OF_LESIONS.fullmatch(heading)))


class Spread(NamedTuple):
    """One figure of one segment. `values` has it by the place of each case that has it."""

    segment: str
    figure: str
    values: dict[int, float]

    @property
    def quartiles(self) -> list[float]:
        """The least, the three quartiles and the greatest."""
        values = sorted(self.values.values())
        middle = quantiles(values, method="inclusive") if len(values) > 1 else values * 3
        return [values[0], *middle, values[-1]]


def spreads(outcomes: Sequence[Outcome]) -> list[Spread]:
    """A segment that was not found counts in its overlap and its change, but has no size."""
    found: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for place, outcome in enumerate(outcomes):
        for row in outcome.record.figures:
            if row.get("Lesion", "all") not in ("all", ""):
                continue
            if row.get("Reference (mL)") == 0:  # a class that the reference does not have
                row = row | {"Dice": None}
            for heading, value in row.items():
                is_size = heading in ("Volume (mL)", "Diameter (mm)")
                is_main = _MAIN.fullmatch(heading) and is_on_page(heading, outcome.case.job)
                if is_main and value is not None and not (is_size and row.get("Volume (mL)") == 0):
                    found[row.get("Name", "")][heading][place] = value
    return [
        Spread(segment, figure, values)
        for segment, figures in found.items()
        for figure, values in figures.items()
    ]
