"""The figures and the picture by which a case is judged."""

import math
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from ..base.tables import Table
from ..image.segmentation import Segmentation
from ..image.structures import Structure, color_of, structures_of
from ..image.volume import Volume
from ..io import read_segmentation, read_volume
from ..io.atomic import drafts, whole_file
from ..io.guard import Input
from ..io.structures import read_merged
from ..measures.agreement import HEADINGS, compare
from ..measures.measurement import size_cells
from ..measures.sizes import Size
from ..settings.compare import CompareSettings
from ..workflows.measure import measure
from .cases import Case
from .jobs import JOBS
from .overlay import three_views
from .records import SegmentFigures
from .session import Session

Row = dict[str, Any]

_CHEQUERS = 6
_OVERLAP = {"second_ml": "Reference (mL)"} | {
    field: heading
    for field, heading in HEADINGS.items()
    if field not in ("label", "name", "first_ml", "second_ml")
}


class Review:
    """Made before the command runs, so that the reference is read beside the command's inputs."""

    def __init__(self, case: Case, session: Session) -> None:
        self._case, self._session, self._pairing = case, session, JOBS[case.job].pairing
        arguments = vars(session.arguments)
        own_image = next(
            iter(arguments.get("images", ())), arguments.get("planning") or arguments.get("image")
        )
        like: Input | None = own_image or arguments.get("onto") or case.backdrop
        read = read_merged if self._pairing == "merged" else read_segmentation
        self._reference = case.reference and self._pairing and session.read_ahead(read, case.reference, like)
        self._backdrop = case.backdrop and not own_image and session.read_ahead(read_volume, case.backdrop)

    def finish(self) -> tuple[list[Row], list[SegmentFigures]]:
        """Writes the picture. Returns the case's rows of the cohort's table, and its segments.

        The outputs are still drafts.
        """
        job, session, arguments = self._case.job, self._session, self._session.arguments
        image = session.images[0] if session.images else self._backdrop.result() if self._backdrop else None
        labels, reference, rows = session.labels, session.reference, _rows(session.main_table)
        structures, segments = list[Structure](), list[SegmentFigures]()
        if self._pairing:
            written = read_segmentation(drafts()[Path(arguments.output)])
            labels = replace(written, source=str(arguments.output))
            reference = self._reference.result() if self._reference else None
            settings = CompareSettings(pairing=self._pairing, same_patient=bool(arguments.same_patient))
            rows, segments = _figures(labels, reference, settings)
        elif job == "compare":
            pairs = session.main_table.rows if session.main_table else ()
            segments = [SegmentFigures(pair.name, pair.label, dice=_plain(pair.dice)) for pair in pairs]
        elif job == "measure" and labels:
            sizes = labels.volumes().rows
            segments = [SegmentFigures(size.name, size.label, size.volume_ml) for size in sizes]
        elif job == "register":
            image = _chequered(session.images[1], read_volume(drafts()[Path(arguments.resampled)]))
        elif job == "rtstruct":
            image, structures = read_volume(arguments.series), session.structures
            segments = [SegmentFigures(name, volume_ml=ml) for name, ml in session.exported_ml.items()]
        if labels:
            structures = structures_of(labels)
            image = image or Volume(np.broadcast_to(np.uint8(0), labels.grid.shape), labels.grid)
        if image:
            seeds = vars(arguments).get("seeds", [])
            theirs = structures_of(reference) if reference else []
            picture = three_views(image, structures, theirs, seeds, JOBS[job].tissues)
            with whole_file(self._case.folder / f"{job}.jpg") as draft:
                draft.write_bytes(picture)
        colors = {item.name: to_hex(color_of(item, number)) for number, item in enumerate(structures, 1)}
        rows = [{heading: _plain(value) for heading, value in row.items()} for row in rows]
        return rows, [segment._replace(color=colors.get(segment.name)) for segment in segments]


def _rows(table: Table | None) -> list[Row]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows] if table else []


def _figures(
    labels: Segmentation, reference: Segmentation | None, settings: CompareSettings
) -> tuple[list[Row], list[SegmentFigures]]:
    """The columns that a case without a reference has too come first. So do our own segments, in order."""
    own: list[tuple[int | None, str, Size]] = [
        (item.label, item.name, item.size) for item in measure(labels).labels
    ]
    if settings.pairing == "merged" and len(own) > 1:
        own.insert(0, (None, "All", measure(Segmentation.from_mask(labels.labels, "All")).labels[0].size))
    rows, segments = [], []
    for ours, pair in zip_longest(own, compare(labels, reference, settings).rows if reference else ()):
        # The values of a clustering's leftovers are the reference's, and would pass for those of classes.
        label, name, size = ours or (None if settings.pairing == "overlap" else pair.label, pair.name, Size())
        row = {"Label": label or "", "Name": name} | size_cells(size)
        segment = SegmentFigures(name, label, size.volume_ml)
        if pair:
            row |= {heading: getattr(pair, field) for field, heading in _OVERLAP.items()}
            segment = segment._replace(reference_ml=pair.second_ml, dice=_plain(pair.dice))
        rows.append(row)
        segments.append(segment)
    return rows, segments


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
