"""How `auto` divides the whole scan among the classes that may be anywhere."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..classes.descriptions import Description
from ..classifiers.base import softmax, winners
from ..progress import Progress, part, silent
from ..sampling import sample_indices
from .layout import Layout, smoothed
from .mixtures import ClassMixtures
from .paint import Strokes, enriched

_NEIGHBOURHOOD_CELLS = 0.75
_DOUBT = 0.003
_STROKE_SAMPLE = 20_000
_SCAN_SAMPLE = 300_000
# As firm as about this many doubtful voxels is the belief that looks alone decide.
_FIRMNESS = 10.0
# Unpainted tissue that is mistaken for a class this rare can outnumber it, so the scan is learnt from.
_RARE_SHARE = 0.03
_ROUNDS = 3


def survey(
    layout: Layout,
    descriptions: Sequence[Description],
    priors: np.ndarray,
    strokes: Strokes | None,
    progress: Progress = silent,
) -> np.ndarray:
    """Posteriors `(classes, voxels)`.

    With `strokes` for every class, the neighbours have as much say as is best for the painted voxels.
    """
    learnt = descriptions
    sample = sample_indices(len(layout.voxels), _SCAN_SAMPLE)
    for number in range(_ROUNDS):
        step = part(progress, number / _ROUNDS, (number + 1) / _ROUNDS)
        posteriors = ClassMixtures(learnt, priors).predict_proba(layout.voxels, step).T
        if strokes is None:
            break
        _weigh_neighbours(layout, posteriors, strokes)
        found = winners(posteriors[:, sample])
        if np.bincount(found, minlength=len(priors)).min() > _RARE_SHARE * len(sample):
            break
        learnt = [
            enriched(description, layout.voxels[sample[found == index]])
            for index, description in enumerate(descriptions)
        ]
    return posteriors


def _weigh_neighbours(layout: Layout, posteriors: np.ndarray, strokes: Strokes) -> None:
    """In place: P(class) becomes proportional to own ** a * (the neighbourhood's mean) ** b * odds."""
    scan = layout.scan
    # A neighbourhood holds the next voxels, however far apart they are in the finest direction.
    sigma_mm = max(
        _NEIGHBOURHOOD_CELLS * layout.cell_mm, 0.75 * scan.grid.spacing[list(scan.grid.axes)].min()
    )
    around = smoothed(posteriors, scan.mask, sigma_mm / scan.grid.spacing)
    for evidence in (posteriors, around):
        evidence += _DOUBT
        np.log(evidence, out=evidence)
    rows = np.concatenate(strokes)
    painted = np.repeat(np.arange(len(strokes)), [len(own) for own in strokes])
    chosen = sample_indices(len(rows), _STROKE_SAMPLE)
    powers, log_odds = _regress(
        np.array([posteriors[:, rows[chosen]], around[:, rows[chosen]]]), painted[chosen]
    )
    posteriors *= powers[0]
    around *= powers[1]
    posteriors += around
    posteriors += log_odds[:, None]
    softmax(posteriors)


def _regress(evidence: np.ndarray, painted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression on `(2, classes, n)`: a weight for each kind of evidence, and each class's offset."""
    from scipy.optimize import minimize

    kinds, classes, count = evidence.shape
    start = np.eye(1, kinds + classes)[0]
    firmness = np.repeat([_FIRMNESS, _FIRMNESS / 9], [kinds, classes])
    truth = (painted, np.arange(count))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.tensordot(weights[:kinds], evidence, 1) + weights[kinds:, None]
        value = -scores[truth].sum()
        value += softmax(scores).sum() + firmness @ (weights - start) ** 2 / 2
        scores[truth] -= 1
        gradient = np.concatenate([np.tensordot(evidence, scores, 2), scores.sum(axis=1)])
        return value, gradient + firmness * (weights - start)

    bounds = [(0, None)] * kinds + [(None, None)] * classes
    weights = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x.astype(np.float32)
    return weights[:kinds], weights[kinds:]
