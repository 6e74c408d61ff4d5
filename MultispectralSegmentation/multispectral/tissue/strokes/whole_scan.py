"""How `auto` divides the whole scan among the classes that may be anywhere."""

from collections.abc import Sequence

import numpy as np

from ...base.checkpoints import checkpoint
from ...base.progress import Progress, nth_part, silent
from ...base.sampling import sample_indices, sample_rows
from ...base.threads import map_chunks
from ...classifiers.base import softmax, winners
from ...classifiers.class_mixtures import ClassMixtures
from ...classifiers.descriptions import MAX_SAMPLES, Description, Samples
from ...image.smoothing import smoothed_probabilities
from ..voxels import ScanVoxels
from .paint import Strokes, enriched, values_at

_NEIGHBOURHOOD_CELLS = 1.0
_DOUBT = 0.001
_STROKE_SAMPLE = 12_000
_SCAN_SAMPLE = 300_000
# As firm as about this many doubtful voxels is the belief that looks alone decide.
_FIRMNESS = 10.0
DOMINANT_SHARE = 0.8
"""Beside a class this common, unpainted tissue that is mistaken for another class can outnumber it."""
# People paint classes out of all proportion. A prior is kept within this factor of the share found,
# though a rare class may keep up to the second figure.
_MOST_EMPHASIS = 2.0
HIGHEST_RARE_PRIOR = 0.03
_ROUNDS = 4
_COMMON_SHARE = 0.06
_BLENDS_PER_SAMPLE = 0.3

_MOST_STEPS = 30
_SETTLED = 1e-4


def classify_whole_scan(
    voxels: ScanVoxels,
    descriptions: Sequence[Description],
    priors: np.ndarray,
    strokes: Strokes | None,
    progress: Progress = silent,
) -> np.ndarray:
    """Posteriors `(classes, voxels)`.

    With `strokes` for every class, the neighbours have as much say as is best for the painted voxels, and
    beside one dominant class the classes are learnt again from the result.
    """
    learnt, tempered = descriptions, priors / priors.sum()
    sample = sample_indices(len(voxels.values), _SCAN_SAMPLE)
    for number in range(_ROUNDS):
        step = nth_part(progress, number, _ROUNDS)
        posteriors = ClassMixtures(learnt, tempered).predict_proba(voxels.values, step).T
        if strokes is None:
            break
        _weigh_neighbours(voxels, posteriors, strokes, tempered)
        found = winners(posteriors.take(sample, axis=1))
        shares = (np.bincount(found, minlength=len(priors)) + 1) / len(sample)
        lowest, highest = shares / _MOST_EMPHASIS, np.maximum(shares * _MOST_EMPHASIS, HIGHEST_RARE_PRIOR)
        if shares.max() > DOMINANT_SHARE:
            learnt = [
                enriched(description, values_at(voxels.values, sample[found == index]))
                for index, description in enumerate(descriptions)
            ]
        elif number > 0 or ((lowest <= tempered) & (tempered <= highest)).all():
            break
        tempered = np.clip(priors / priors.sum(), lowest, highest)
        tempered /= tempered.sum()
    return posteriors


def with_blends(voxels: ScanVoxels, descriptions: Sequence[Description]) -> Sequence[Description]:
    """Common tissues with samples that mix them with each other, each given to the tissue that fills most.

    Strokes keep clear of borders, so mixed voxels would go to any rare class that happens to lie in between.
    """
    found = ClassMixtures(descriptions).predict(sample_rows(voxels.values, MAX_SAMPLES))
    common = np.flatnonzero(np.bincount(found) > _COMMON_SHARE * len(found))
    if not 2 <= len(common) < len(descriptions):
        return descriptions
    random, result = np.random.default_rng(0), list(descriptions)
    values = {index: descriptions[index].as_samples().values for index in common.tolist()}
    for index, own in values.items():
        if isinstance(descriptions[index], Samples):
            count = int(np.ceil(_BLENDS_PER_SAMPLE * len(own) / (len(common) - 1)))
            others = np.concatenate(
                [random.choice(values[other], count) for other in values if other != index]
            )
            share = random.uniform(0.5, 1, (len(others), 1))
            blends = share * random.choice(own, len(others)) + (1 - share) * others
            result[index] = Samples(np.concatenate([own, blends]))
    return result


def _weigh_neighbours(
    voxels: ScanVoxels, posteriors: np.ndarray, strokes: Strokes, priors: np.ndarray
) -> None:
    """In place: P(class) becomes proportional to own ** a * (the neighbourhood's mean) ** b * odds."""
    scan = voxels.scan
    # A neighbourhood holds the next voxels, however far apart they are in the finest direction.
    sigma_mm = _NEIGHBOURHOOD_CELLS * max(voxels.cell_mm, voxels.finest_mm)
    around = smoothed_probabilities(posteriors, scan.mask, sigma_mm / scan.grid.spacing)
    strokes = [own[sample_indices(len(own), _STROKE_SAMPLE // len(strokes))] for own in strokes]
    rows, counts = np.concatenate(strokes), [len(own) for own in strokes]
    painted = np.repeat(np.arange(len(strokes)), counts)
    weights = (priors / counts)[painted] * len(rows)
    classes = len(strokes)
    offsets = np.broadcast_to(np.eye(classes)[..., None], (classes, classes, len(rows)))
    evidence = np.concatenate([[_logs(posteriors[:, rows]), _logs(around[:, rows])], offsets])
    firmness = np.repeat([_FIRMNESS, 1], [2, classes])
    slopes = regress(evidence, painted, weights, np.eye(1, 2 + classes)[0], firmness)

    def weigh(chunk: slice) -> None:
        scores = _logs(posteriors[:, chunk]) * max(slopes[0], 0) + _logs(around[:, chunk]) * max(slopes[1], 0)
        scores += slopes[2:, None]
        softmax(scores)
        posteriors[:, chunk] = scores

    map_chunks(weigh, posteriors.shape[1], checkpoint)


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities + _DOUBT)


def regress(
    evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, start: np.ndarray, firmness: np.ndarray
) -> np.ndarray:
    """The slopes whose sum of `evidence` `(kinds, classes, n)` best serves as log posteriors of `truth`.

    Samples count by `weights`, and each slope is held to its `start` as firmly as by `firmness` of them.
    """
    slopes, own = start.astype(float), evidence[:, truth, np.arange(len(truth))]
    for _ in range(_MOST_STEPS):
        posteriors = np.tensordot(slopes, evidence, 1)
        softmax(posteriors)
        expected = np.einsum("kcn,cn->kn", evidence, posteriors)
        spread = ((evidence - expected[:, None]) * np.sqrt(posteriors * weights)).reshape(len(slopes), -1)
        gradient = (own - expected) @ weights - firmness * (slopes - start)
        step = np.linalg.solve(spread @ spread.T + np.diag(firmness), gradient)
        # Newton's steps overshoot where the classes are well apart.
        slopes += step / max(1, np.abs(step).max())
        if np.abs(step).max() < _SETTLED:
            break
    return slopes.astype(np.float32)
