"""The figures and the picture by which a case is judged."""

import math
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from ..base.tables import Table
from ..image.grid import Grid
from ..image.resampling import resample_labels
from ..image.segmentation import Segmentation
from ..image.structures import Structure, as_segmentation
from ..image.volume import Volume
from ..io import read_mask, read_segmentation, read_volume
from ..io.atomic import drafts, whole_file
from ..io.guard import Input
from ..measures.agreement import HEADINGS, compare
from ..settings.compare import CompareSettings
from .cases import Case
from .jobs import JOBS
from .overlay import three_views
from .records import SegmentFigures
from .session import Session

_WHITE = (1.0, 1.0, 1.0)
_CHEQUERS = 6
_VOLUME_HEADINGS = ("Label", "Name", "Volume (mL)")
_OVERLAP = [field for field in HEADINGS if field not in ("label", "name", "first_ml", "second_ml")]


def review(case: Case, session: Session) -> tuple[list[dict[str, Any]], list[SegmentFigures]]:
    """Writes the picture. Returns the case's rows of the cohort's table, and its segments.

    The outputs are still drafts.
    """
    arguments, pairing = session.arguments, JOBS[case.job].pairing
    image = session.images[0] if session.images else read_volume(case.backdrop) if case.backdrop else None
    labels = reference = None
    table, segments = session.main_table, list[SegmentFigures]()
    if pairing:
        labels = replace(read_segmentation(drafts()[Path(arguments.output)]), source=str(arguments.output))
        reference = _read_reference(case.reference, pairing) if case.reference else None
        table, segments = _against(labels, reference, pairing) if reference else _volumes(labels)
    elif case.job == "compare":
        labels, reference = read_segmentation(arguments.first), read_segmentation(arguments.second)
        if table:
            segments = [SegmentFigures(pair.name, pair.label, dice=_plain(pair.dice)) for pair in table.rows]
    elif case.job == "register":
        image = _chequered(session.images[1], read_volume(drafts()[Path(arguments.resampled)]))
    elif case.job == "rtstruct":
        image = read_volume(arguments.series)
        labels = _structures_on(image.grid, session.structures)
        segments = [SegmentFigures(name, volume_ml=ml) for name, ml in session.exported_ml.items()]
    if image is None and labels is not None:
        image = Volume(np.zeros(labels.grid.shape, np.uint8), labels.grid)
    if image is not None:
        with whole_file(case.folder / f"{case.job}.jpg") as draft:
            draft.write_bytes(three_views(image, labels, _in_white(reference)))
    rows = [dict(zip(table.columns, map(_plain, row), strict=True)) for row in table.rows] if table else []
    colors = {item.name: to_hex(item.color) for item in labels.segments} if labels else {}
    return rows, [segment._replace(color=colors.get(segment.name)) for segment in segments]


def _read_reference(path: Input, pairing: str) -> Segmentation:
    if pairing == "merged":
        return Segmentation.from_mask(read_mask(path), "Reference")
    return read_segmentation(path)


def _volumes(labels: Segmentation) -> tuple[Table, list[SegmentFigures]]:
    sizes = labels.volumes().rows
    table = Table("Volumes", _VOLUME_HEADINGS, [(size.label, size.name, size.volume_ml) for size in sizes])
    return table, [SegmentFigures(size.name, size.label, size.volume_ml) for size in sizes]


def _against(
    labels: Segmentation, reference: Segmentation, pairing: str
) -> tuple[Table, list[SegmentFigures]]:
    """The columns that a case without a reference has too come first, under the same headings."""
    rows, segments = [], []
    pairs = compare(labels, reference, CompareSettings(pairing=pairing)).rows
    # Our segments come first, in order, and keep their own names in every case.
    for pair, own in zip_longest(pairs, labels.segments[: len(pairs)]):
        name = own.name if own else pair.name
        # The values of a clustering's leftovers are the reference's, and would pass for those of classes.
        label = pair.label if own or pairing != "overlap" else None
        overlap = [getattr(pair, field) for field in _OVERLAP]
        rows.append([label or "", name, pair.first_ml, pair.second_ml, *overlap])
        segments.append(SegmentFigures(name, label, pair.first_ml, pair.second_ml, _plain(pair.dice)))
    headings = [*_VOLUME_HEADINGS, "Reference (mL)", *(HEADINGS[field] for field in _OVERLAP)]
    return Table("Comparison", headings, rows), segments


def _structures_on(grid: Grid, structures: list[Structure]) -> Segmentation:
    return as_segmentation(
        [replace(item, mask=Volume(resample_labels(item.mask, grid), grid)) for item in structures]
    )


def _in_white(labels: Segmentation | None) -> Segmentation | None:
    return labels and replace(labels, segments=[replace(item, color=_WHITE) for item in labels.segments])


def _chequered(fixed: Volume, moved: Volume) -> Volume:
    """Edges run on from square to square where the two images are aligned."""
    i, j, k = (index * _CHEQUERS // index.size for index in np.indices(fixed.grid.shape, sparse=True))
    scaled = []
    for image in (fixed, moved):
        voxels = np.nan_to_num(image.array.astype(np.float32))
        low, high = np.percentile(voxels[::2, ::4, ::4], [1, 99.5])
        scaled.append(np.clip((voxels - low) / (high - low or 1), 0, 1))
    return Volume(np.where((i + j + k) % 2, *scaled), fixed.grid)


def _plain(cell: Any) -> Any:
    value = cell.item() if isinstance(cell, np.generic) else cell
    return None if isinstance(value, float) and not math.isfinite(value) else value
