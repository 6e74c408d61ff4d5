"""How well the training segments can be told apart by their looks."""

from __future__ import annotations

import numpy as np

from ...base.progress import Progress, part, silent
from ...base.sampling import sample_indices
from ...base.tables import Table
from ...classifiers.base import winners
from ...classifiers.descriptions import MAX_SAMPLES
from ...settings.classify import ClassifySettings
from ..classes import ClassTree, Samples
from .methods import predict
from .paint import Strokes, follows_paint
from .voxels import ScanVoxels

_FOLDS = 5


def confusion_table(
    voxels: ScanVoxels,
    tree: ClassTree,
    strokes: Strokes,
    settings: ClassifySettings,
    progress: Progress = silent,
) -> Table:
    """One row for each painted class, with the voxels that went to each class while they were held out."""
    strokes = [rows[sample_indices(len(rows), MAX_SAMPLES)] for rows in strokes]
    folds = [folds_by_place(voxels.places(rows) * voxels.scan.grid.spacing) for rows in strokes]
    leaves, priors = tree.leaves, np.array(list(tree.priors().values()))
    counts = np.zeros((len(leaves), len(leaves)), int)
    for fold in range(_FOLDS):
        held = [rows[own == fold] for rows, own in zip(strokes, folds, strict=True)]
        descriptions = [
            Samples(voxels.values[rows[own != fold]])
            if follows_paint(leaf) and len(rows)
            else leaf.description
            for leaf, rows, own in zip(leaves, strokes, folds, strict=True)
        ]
        painted = np.repeat(np.arange(len(held)), [len(rows) for rows in held])
        if len(painted):
            step = part(progress, fold / _FOLDS, (fold + 1) / _FOLDS)
            posteriors = predict(descriptions, priors, voxels.values[np.concatenate(held)], settings, step)
            np.add.at(counts, (painted, winners(posteriors)), 1)
    rows = [
        (leaf.name, *row.tolist(), float(row[index] / row.sum()))
        for index, (leaf, row) in enumerate(zip(leaves, counts, strict=True))
        if row.any()
    ]
    return Table("Confusion", ("Painted as", *(leaf.name for leaf in leaves), "Share right"), rows)


def folds_by_place(points: np.ndarray) -> np.ndarray:
    """Equal slabs across the points' longest extent, as neighbours would give each other away.

    A single point is in no fold: nothing would be left to learn its class from.
    """
    if len(points) < 2:
        return np.full(len(points), -1)
    folds = np.empty(len(points), int)
    along = points[:, np.ptp(points, axis=0).argmax()]
    folds[np.argsort(along, kind="stable")] = np.arange(len(points)) * _FOLDS // len(points)
    return folds
