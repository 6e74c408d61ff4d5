"""The figures and the picture by which a case is judged."""

import math
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from ...base.tables import Table
from ...batch.overlay import three_views
from ...batch.session import Session
from ...image.grid import Grid
from ...image.resampling import resample_labels
from ...image.segmentation import Segmentation
from ...image.volume import Volume
from ...io import read_mask, read_segmentation, read_volume
from ...io.atomic import drafts, whole_file
from ...io.guard import Input
from ...measures.agreement import HEADINGS, compare
from ...radiotherapy import as_segmentation
from ...settings.compare import CompareSettings
from ..commands import rtstruct
from .cases import Case
from .jobs import JOBS

_WHITE = (1.0, 1.0, 1.0)
_CHEQUERS = 6


def review(case: Case, session: Session) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Writes the picture. Returns the case's rows of the cohort's table, and the colour of each name in it.

    The outputs are still drafts.
    """
    arguments, pairing = session.arguments, JOBS[case.job].pairing
    image = session.images[0] if session.images else read_volume(case.backdrop) if case.backdrop else None
    labels = reference = None
    table = next((table for table in session.tables if table.title != "Images"), None)
    if pairing:
        labels = replace(read_segmentation(drafts()[Path(arguments.output)]), source=str(arguments.output))
        reference = _read_reference(case.reference, pairing) if case.reference else None
        table = _against(labels, reference, pairing) if reference else _volumes(labels)
    elif case.job == "compare":
        labels, reference = read_segmentation(arguments.first), read_segmentation(arguments.second)
    elif case.job == "register":
        image = _chequered(session.images[1], read_volume(drafts()[Path(arguments.resampled)]))
    elif case.job == "rtstruct":
        image = read_volume(arguments.series)
        labels = _structures_on(image.grid, arguments)
    if image is None and labels is not None:
        image = Volume(np.zeros(labels.grid.shape, np.uint8), labels.grid)
    if image is not None:
        with whole_file(case.folder / f"{case.job}.jpg") as draft:
            draft.write_bytes(three_views(image, labels, _in_white(reference)))
    rows = [dict(zip(table.columns, map(_plain, row), strict=True)) for row in table.rows] if table else []
    return rows, {item.name: to_hex(item.color) for item in labels.segments} if labels else {}


def _read_reference(path: Input, pairing: str) -> Segmentation:
    if pairing == "merged":
        return Segmentation.from_mask(read_mask(path), "Reference")
    return read_segmentation(path)


def _volumes(labels: Segmentation) -> Table:
    volumes, headings = labels.volumes(), ("Label", "Name", "Volume (mL)")
    return Table(volumes.title, headings, list(zip(*map(volumes.column, headings), strict=True)))


def _against(labels: Segmentation, reference: Segmentation, pairing: str) -> Table:
    """The columns that a case without a reference has too come first, under the same headings."""
    comparison = compare(labels, reference, CompareSettings(pairing=pairing))
    headings = HEADINGS | {"first_ml": "Volume (mL)", "second_ml": "Reference (mL)"}
    keys = sorted(HEADINGS, key=lambda key: key not in ("label", "name", "first_ml", "second_ml"))
    columns = {key: comparison.column(HEADINGS[key]) for key in keys}
    # Our segments come first, in order, and keep their own names in every case.
    columns["name"][: len(labels.segments)] = [segment.name for segment in labels.segments]
    if pairing == "overlap":  # the values of the reference's leftovers would pass for those of classes
        columns["label"][len(labels.segments) :] = [""] * (len(comparison.rows) - len(labels.segments))
    rows = list(zip(*columns.values(), strict=True))
    return Table(comparison.title, [headings[key] for key in keys], rows)


def _structures_on(grid: Grid, arguments: Namespace) -> Segmentation:
    structures = rtstruct.read_structures(arguments)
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
