"""Choosing the number of classes by minimum description length (first paper)."""

import numpy as np

from ..base.progress import Progress, part, silent
from ..base.sampling import sample_rows
from ..base.tables import Table
from ..classifiers.mixture import GaussianMixture
from ..classifiers.weighted_sample import has_distinct

# A million correlated voxels would drown the penalty, so the likelihood is scaled to this many.
_SCORED_VOXELS = 5000
_FITTED_VOXELS = 16384
_PENALTY = 0.75


def description_lengths(
    voxels: np.ndarray, most: int, shared: bool, seed: int, progress: Progress = silent
) -> Table:
    """-log L + 0.75 J log n of the Gaussian mixtures with 1 to `most` classes, J being their parameters."""
    sample = sample_rows(voxels, _FITTED_VOXELS, seed)
    scored, features = min(len(sample), _SCORED_VOXELS), sample.shape[1]
    rows = []
    for count in range(1, most + 1):
        if not has_distinct(sample, count) and len(np.unique(sample, axis=0)) < count:
            break
        mixture = GaussianMixture(
            count, covariance_type="shared" if shared else "full", tol=2e-4, random_state=seed
        )
        mixture.fit(sample, progress=part(progress, (count - 1) / most, count / most))
        covariances = 1 if shared else count
        parameters = count - 1 + count * features + covariances * features * (features + 1) // 2
        rows.append((count, -scored * mixture.score(sample) + _PENALTY * parameters * float(np.log(scored))))
    return Table("Description length", ("Classes", "Description length"), rows)


def shortest(lengths: Table) -> int:
    """The number of classes with the shortest description."""
    return int(min(lengths.rows, key=lambda row: row[1])[0])
