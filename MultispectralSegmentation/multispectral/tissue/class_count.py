"""Choosing the number of classes by minimum description length (first paper)."""

import numpy as np

from ..base.progress import Progress, nth_part, silent
from ..base.sampling import sample_rows
from ..base.tables import Plot, Table
from ..classifiers.mixture import GaussianMixture
from ..classifiers.weighted_sample import has_distinct

# A million correlated voxels would drown the penalty, so the likelihood is scaled to this many.
_SCORED_VOXELS = 5000
_FITTED_VOXELS = 16384
_PENALTY = 0.75


def choose_class_count(
    voxels: np.ndarray, most: int, shared: bool, seed: int, progress: Progress = silent
) -> tuple[int, Table]:
    """The number of classes, from 1 to `most`, with the shortest description, and a table of all lengths.

    A length is -log L + 0.75 J log n of a Gaussian mixture, J being its parameters.
    """
    sample = sample_rows(voxels, _FITTED_VOXELS, seed)
    scored, features = min(len(sample), _SCORED_VOXELS), sample.shape[1]
    rows = []
    for count in range(1, most + 1):
        if not has_distinct(sample, count) and len(np.unique(sample, axis=0)) < count:
            break
        mixture = GaussianMixture(
            count, covariance_type="shared" if shared else "full", tol=2e-4, random_state=seed
        )
        mixture.fit(sample, progress=nth_part(progress, count - 1, most))
        covariances = 1 if shared else count
        parameters = count - 1 + count * features + covariances * features * (features + 1) // 2
        rows.append((count, -scored * mixture.score(sample) + _PENALTY * parameters * float(np.log(scored))))
    table = Table("Description length", ("Classes", "Description length"), rows, plot=Plot("curve", 0, 1))
    return min(rows, key=lambda row: row[1])[0], table
