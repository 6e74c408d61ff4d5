"""The classifiers that `classify` can train, and how well one tells the training segments apart."""

from collections.abc import Sequence

import numpy as np

from ...base.progress import Progress, nth_part, part, silent
from ...base.sampling import sample_indices, sample_rows
from ...base.tables import Table
from ...classifiers.base import Classifier, winners
from ...classifiers.bayes import Bayes
from ...classifiers.class_mixtures import ClassMixtures
from ...classifiers.descriptions import MAX_SAMPLES, Description
from ...classifiers.learned import Forest, Network
from ...classifiers.neighbors import NearestNeighbors
from ...features.normalisation import Normalisation
from ...settings.classify import ClassifySettings
from ..classes import ClassTree, Samples
from ..voxels import ScanVoxels
from .paint import Strokes, follows_paint

# Pooled subjects can bring more samples than a classifier gains from.
_MOST_SAMPLES_PER_CLASS = 20_000

_FOLDS = 5


def predict(
    descriptions: Sequence[Description],
    priors: np.ndarray,
    voxels: np.ndarray,
    settings: ClassifySettings,
    progress: Progress = silent,
) -> np.ndarray:
    """Posteriors `(classes, voxels)` by looks alone."""
    if settings.method == "auto":
        return ClassMixtures(descriptions, priors).predict_proba(voxels, progress).T
    values = [
        sample_rows(described.as_samples().values, _MOST_SAMPLES_PER_CLASS) for described in descriptions
    ]
    samples = np.concatenate(values)
    members = np.repeat(np.arange(len(values)), [len(rows) for rows in values])
    model: Classifier
    if settings.method in ("bayes", "integrated"):
        return Bayes(priors).fit(samples, members).predict_proba(voxels, progress).T
    scale = Normalisation.standard(samples)
    samples = scale.apply(samples)
    if settings.method == "knn":
        model = NearestNeighbors(settings.neighbors, priors=priors, random_state=settings.random_seed)
        model.fit(samples, members)
    else:
        kind = Forest if settings.method == "forest" else Network
        model = kind(priors=priors, random_state=settings.random_seed)
        model.fit(samples, members, part(progress, 0, 0.3))
    return model.predict_proba(scale.apply(voxels), part(progress, 0.3, 1)).T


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
    leaves, priors = tree.leaves, tree.prior_array()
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
            step = nth_part(progress, fold, _FOLDS)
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
