"""The figures that `measure` gives, as fields, as tables and as JSON."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..base.tables import Table
from .change import Change
from .intensities import Intensities
from .sizes import Size

_SIZE_HEADINGS = {
    "volume_ml": "Volume (mL)",
    "lesion_count": "Lesions",
    "diameter_mm": "Diameter (mm)",
    "axial_long_mm": "Axial long (mm)",
    "axial_perpendicular_mm": "Axial perpendicular (mm)",
    "axial_product_mm2": "Axial product (mm2)",
}
_SPREAD_HEADINGS = {
    "mean": "Mean", "sd": "SD", "min": "Min", "p5": "5%", "p25": "25%", "median": "Median", "p75": "75%",
    "p95": "95%", "max": "Max",
}  # fmt: skip
_PET_HEADINGS = {
    "max": "Max", "peak": "Peak", "metabolic_volume_ml": "Metabolic volume (mL)",
    "total_glycolysis": "Total glycolysis",
}  # fmt: skip
_CHANGE_HEADINGS = {
    "volume_percent": "Volume change (%)",
    "diameter_percent": "Diameter change (%)",
    "axial_product_percent": "Product change (%)",
    "product_sum_percent": "Sum of products change (%)",
}

_Cells = dict[str, Any]


@dataclass(frozen=True)
class Figures:
    """Of a segment, or of its lesion with the number `lesion`. The fields of `size` serve as its own."""

    label: int
    name: str
    size: Size
    images: list[Intensities]
    lesion: int | None = None
    lesions: list["Figures"] = field(default_factory=list)

    def __getattr__(self, name: str) -> Any:
        if name not in Size._fields:
            raise AttributeError(name)
        return getattr(self.size, name)


@dataclass(frozen=True)
class SegmentChange:
    """The change of the `whole` segment, and of its `lesions`. `now` is None if only the baseline has it."""

    label: int
    name: str
    whole: Change
    lesions: list[Change]
    now: Figures | None

    def count(self, status: str) -> int:
        return sum(item.status == status for item in self.lesions)


@dataclass(frozen=True)
class Measurement:
    """`labels` has every segment, in order. `changes` is empty without a baseline. NaN is no figure."""

    labels: list[Figures]
    changes: list[SegmentChange]
    warnings: list[str]

    @property
    def tables(self) -> list[Table]:
        """Those of Sizes, Places, Intensities, PET, Change and Lesion changes that have rows."""
        figures = [item for segment in self.labels for item in (segment, *segment.lesions)]
        shown = [
            (_named(item) | {"Image": one.image, "Unit": one.unit or "-"}, one)
            for item in figures
            for one in item.images
        ]
        pet = [(cells, one) for cells, one in shown if not math.isnan(one.peak)]
        rows = {
            "Sizes": [_named(item) | size_cells(item.size) for item in figures],
            "Places": [_named(item) | _place_cells(item.size) for item in figures],
            "Intensities": [cells | _cells(one, _SPREAD_HEADINGS) for cells, one in shown],
            "PET": [cells | _cells(one, _PET_HEADINGS) for cells, one in pet],
            "Change": [{"Name": item.name} | _segment_change_cells(item) for item in self.changes],
            "Lesion changes": [
                {"Name": item.name} | _lesion_change_cells(one)
                for item in self.changes
                for one in item.lesions
            ],
        }
        return [_table(title, cells) for title, cells in rows.items() if cells]

    @property
    def wide_table(self) -> Table:
        """For a spreadsheet: all figures of a segment in one row. The segments come first, then lesions."""
        return _table("Measurements", list(self._wide_rows()))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        changes = [
            {"label": item.label, "name": item.name, "new": item.count("new"), "gone": item.count("gone")}
            | item.whole._asdict()
            | {"pairs": item.lesions}
            for item in self.changes
        ]
        return _plain({"labels": self.labels, "changes": changes, "warnings": self.warnings})

    def _wide_rows(self) -> Iterator[_Cells]:
        changes = {id(item.now): item for item in self.changes if item.now}
        for segment in self.labels:
            found = changes.get(id(segment))
            yield _all_cells(segment) | (_segment_change_cells(found) if found else {})
        for item in self.changes:
            if item.now is None:
                yield _all_cells(Figures(item.label, item.name, Size(), [])) | _segment_change_cells(item)
        for segment in self.labels:
            pairs = changes[id(segment)].lesions if id(segment) in changes else []
            by_number = {number: _lesion_change_cells(pair) for pair in pairs for number in pair.lesions}
            for lesion in segment.lesions:
                yield _all_cells(lesion) | by_number.get(lesion.lesion or 0, {})
            for pair in pairs:
                if segment.lesions and not pair.lesions:
                    yield _named(segment) | {"Lesion": "-"} | _lesion_change_cells(pair)


def size_cells(size: Size) -> _Cells:
    return _cells(size, _SIZE_HEADINGS)


def _cells(figures: Any, headings: Mapping[str, str]) -> _Cells:
    return {heading: getattr(figures, name) for name, heading in headings.items()}


def _named(item: Figures) -> _Cells:
    named = {"Label": item.label, "Name": item.name}
    return named | {"Lesion": str(item.lesion or "all")} if item.lesion or item.lesions else named


def _place_cells(size: Size) -> _Cells:
    return {f"Centroid {axis} (mm)": mm for axis, mm in zip("RAS", size.centroid_ras, strict=True)}


def _all_cells(item: Figures) -> _Cells:
    cells = _named(item) | size_cells(item.size) | {"Sum of products (mm2)": item.size.product_sum_mm2}
    cells |= _place_cells(item.size)
    for one in item.images:
        headings = _SPREAD_HEADINGS | ({} if math.isnan(one.peak) else _PET_HEADINGS)
        # With the unit in the heading, SUV and Bq/mL of different cases never share a column.
        start = f"{one.image} {one.unit}".strip()
        cells |= {f"{start}: {heading}": value for heading, value in _cells(one, headings).items()}
    return cells


def _change_cells(found: Change) -> _Cells:
    volumes = {"Baseline (mL)": found.baseline.volume_ml, "Now (mL)": found.now.volume_ml}
    return volumes | _cells(found, _CHANGE_HEADINGS)


def _segment_change_cells(item: SegmentChange) -> _Cells:
    return _change_cells(item.whole) | {"New": item.count("new"), "Gone": item.count("gone")}


def _lesion_change_cells(found: Change) -> _Cells:
    earlier, later = (
        " + ".join(map(str, numbers)) or "-" for numbers in (found.baseline_lesions, found.lesions)
    )
    return {"Baseline lesion": earlier, "Present lesion": later, "Change": found.status} | _change_cells(
        found
    )


def _table(title: str, rows: Sequence[_Cells]) -> Table:
    columns = list(dict.fromkeys(heading for row in rows for heading in row))
    texts = {heading for row in rows for heading, value in row.items() if isinstance(value, str)}
    return Table(
        title,
        columns,
        [[row.get(name, "" if name in texts else math.nan) for name in columns] for row in rows],
    )


def _plain(value: Any) -> Any:
    if isinstance(value, Figures):
        named = {"lesion": value.lesion} if value.lesion else {"label": value.label, "name": value.name}
        lesions = {"lesions": value.lesions} if value.lesions else {}
        return _plain(named | value.size._asdict() | {"images": value.images} | lesions)
    if isinstance(value, Size | Intensities | Change):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
