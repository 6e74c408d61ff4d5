"""The classifiers that `classify` can train on class descriptions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...base.progress import Progress, part, silent
from ...base.sampling import sample_rows
from ...classifiers.base import Classifier
from ...classifiers.bayes import Bayes
from ...classifiers.class_mixtures import ClassMixtures
from ...classifiers.descriptions import Description
from ...classifiers.learned import Forest, Network
from ...classifiers.neighbors import NearestNeighbors
from ...features.normalisation import Normalisation
from ...settings.classify import ClassifySettings

# Pooled subjects can bring more samples than a classifier gains from.
_MOST_SAMPLES_PER_CLASS = 20_000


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
        model = (Forest if settings.method == "forest" else Network)(
            priors=priors, random_state=settings.random_seed
        )
        model.fit(samples, members, part(progress, 0, 0.3))
    return model.predict_proba(scale.apply(voxels), part(progress, 0.3, 1)).T
