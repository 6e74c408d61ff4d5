"""The second paper's loop: feature choice, posteriors, bias field and class statistics in turn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..bias import BiasEstimator, BiasField
from ..classes import ClassTree
from ..classifiers.anchored import AnchoredMixture
from ..features.normalisation import Normalisation
from ..parallel import map_chunks
from ..progress import Progress, part, silent
from ..sampling import sample_indices, sample_rows, take_rows
from ..scan import Scan
from ..settings.classify import ClassifySettings
from ..table import Table
from .labelling import Fit

_SAMPLE = 16_000
_EXAMPLES = 1500
_LEAST_GAIN = 1e-3
# With hundreds of components, this many voxels fill the processor's cache.
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class _Iteration:
    model: AnchoredMixture
    field: BiasField | None
    likelihood: float
    shares: np.ndarray


def integrated_em(
    scan: Scan,
    voxels: np.ndarray,
    classes: ClassTree,
    settings: ClassifySettings,
    priors: np.ndarray | None = None,
    progress: Progress = silent,
) -> Fit:
    """Fit `classes`, which describe the columns of `voxels`, to the scan.

    The channels' own columns are taken afresh from the scan, because the loop finds its own bias field.
    `priors` `(voxels, leaves)` say where each class may occur; without them it is as likely everywhere.
    """
    channels = len(scan.channels)
    unit = Normalisation.standard(voxels)
    examples = [
        unit.apply(sample_rows(leaf.description.as_samples().values, _EXAMPLES)).T for leaf in classes.leaves
    ]
    start = AnchoredMixture.from_examples(examples, channels, settings.random_seed)
    voxels = np.array(voxels, order="F")
    voxels[:, :channels] = scan.voxels()

    record: list[_Iteration] = []
    for iteration in _iterate(start, scan, voxels, unit, priors, settings):
        progress(0.6 * len(record) / settings.iterations, "Fitting field, features and classes")
        # Likelihoods on different features cannot be compared.
        comparable = bool(record) and iteration.model.chosen == record[-1].model.chosen
        gain = iteration.likelihood - record[-1].likelihood if comparable else np.inf
        if gain >= 0:
            record.append(iteration)
        if gain < _LEAST_GAIN or len(record) == settings.iterations:
            break

    last = record[-1]
    if last.field is not None:
        last.field.correct(voxels, scan.mask)
    shares = dict(zip(classes.priors(), np.clip(last.shares, 0, 1).tolist(), strict=True))
    classes = classes.with_leaves(lambda leaf: replace(leaf, share=shares[leaf.label]))
    if priors is None:
        priors = np.broadcast_to(list(classes.priors().values()), (len(voxels), len(shares)))
    posteriors = _posteriors(last.model.pruned(), voxels, unit, priors, part(progress, 0.6, 1))
    return Fit(
        scan,
        voxels,
        classes,
        posteriors,
        last.field,
        _tables(record, classes, len(voxels) * scan.grid.voxel_ml),
    )


def _iterate(
    model: AnchoredMixture,
    scan: Scan,
    voxels: np.ndarray,
    unit: Normalisation,
    priors: np.ndarray | None,
    settings: ClassifySettings,
) -> Iterator[_Iteration]:
    """The state at each E step, on a sample, without end."""
    indices = sample_indices(len(voxels), _SAMPLE, settings.random_seed)
    sample = take_rows(voxels, indices)
    sample_priors = None if priors is None else take_rows(priors, indices).T
    estimator = BiasEstimator(scan, voxels, indices) if settings.bias == "auto" else None
    channels = len(scan.channels)
    while True:
        if settings.selection:
            model = model.with_best_features()
        posteriors, likelihoods = model.expect(unit.apply(sample).T, sample_priors)
        shares = model.members @ posteriors.mean(axis=1, dtype=float)
        yield _Iteration(model, estimator and estimator.field(), float(likelihoods.mean(dtype=float)), shares)
        if estimator is not None:
            _, means, covariances = model.tissues.components()
            covariances = (covariances * np.outer(unit.scale, unit.scale))[:, :channels, :channels]
            estimator.update(posteriors, unit.undo(means)[:, :channels], covariances)
            sample[:, :channels] = estimator.corrected().T
        model = model.improved(unit.apply(sample).T, posteriors, settings.adaptation)


def _posteriors(
    model: AnchoredMixture, voxels: np.ndarray, unit: Normalisation, priors: np.ndarray, progress: Progress
) -> np.ndarray:
    posteriors = np.empty(priors.shape, np.float32, order="F")

    def fill(chunk: slice) -> None:
        of_classes = model.members @ model.expect(unit.apply(voxels[chunk]).T, priors[chunk].T)[0]
        posteriors[chunk] = of_classes.T

    map_chunks(fill, len(voxels), progress, "Classifying", _CHUNK)
    return posteriors


def _tables(record: Sequence[_Iteration], classes: ClassTree, total_ml: float) -> list[Table]:
    names, features = [leaf.name for leaf in classes.leaves], classes.columns
    rows: list[Sequence[str | int | float]] = [
        (
            number,
            iteration.likelihood,
            ", ".join(features[index] for index in iteration.model.chosen),
            *(iteration.shares * total_ml).tolist(),
        )
        for number, iteration in enumerate(record, 1)
    ]
    columns = ("Iteration", "Log-likelihood", "Features", *(f"{name} (mL)" for name in names))
    return [Table("Iterations", columns, rows), *record[-1].model.divergences().tables(names, features)]
