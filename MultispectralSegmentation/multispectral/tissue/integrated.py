"""The second paper's loop: feature choice, posteriors, bias field and class statistics in turn.

The paper computes texture anew after each correction. A smooth gain hardly changes it, so here it is
computed once, after a first field. Likelihoods can be compared only between iterations with the same
features.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..base.progress import Progress, part, silent
from ..base.sampling import sample_indices, sample_rows, take_rows
from ..base.tables import Plot, Table
from ..base.threads import map_chunks
from ..classifiers.anchored import AnchoredMixture
from ..classifiers.em import EM
from ..features.normalisation import Normalisation
from ..image.scan import Scan
from ..settings.classify import ClassifySettings
from .bias import BiasEstimator, BiasField
from .classes import ClassTree, Gaussian, Samples
from .classes.nodes import splice
from .labelling import Fit
from .strokes.decision import confine
from .strokes.paint import Strokes
from .voxels import ScanVoxels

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
    prepared: ScanVoxels,
    classes: ClassTree,
    strokes: Strokes,
    settings: ClassifySettings,
    progress: Progress = silent,
) -> Fit:
    """Fit `classes` to the scan.

    The channels are taken afresh from the scan, because the loop finds its own bias field.
    """
    scan, channels = prepared.scan, len(prepared.scan.channels)
    unit = Normalisation.standard(prepared.values)
    examples = [
        unit.apply(sample_rows(leaf.description.as_samples().values, _EXAMPLES)).T for leaf in classes.leaves
    ]
    start = AnchoredMixture.from_examples(examples, channels, settings.random_seed)
    em = _IntegratedEM(start, scan, prepared.raw_values(), unit, settings)
    record = em.run(settings.iterations, part(progress, 0, 0.4)).record
    steps = [partial(_fit, state, prepared, classes, strokes, unit, settings.adaptation) for state in record]
    tables = _tables(record, classes, len(prepared.values) * scan.grid.voxel_ml)
    return replace(steps[-1](part(progress, 0.4, 1)), tables=tables, iterations=steps, start=classes)


def _fit(
    state: _Iteration,
    prepared: ScanVoxels,
    classes: ClassTree,
    strokes: Strokes,
    unit: Normalisation,
    adapted: bool,
    progress: Progress,
) -> Fit:
    """The whole scan as one iteration sees it, without the further features that lost."""
    scan, voxels, model = prepared.scan, prepared.raw_values(), state.model.pruned()
    if state.field is not None:
        state.field.correct(voxels, scan.mask)
    posteriors = _posteriors(model, voxels, unit, part(progress, 0, 0.7))
    kept = sorted({*range(len(scan.channels)), *model.chosen})
    classes = _with_shares(classes, model.shares)
    # The outline around the strokes is traced from the examples themselves, which lie there.
    narrowed = ScanVoxels(scan, prepared.values.T[kept].T, brain=prepared.brain)
    fit = confine(narrowed, _narrowed(classes, kept), strokes, posteriors, part(progress, 0.7, 1))
    if adapted:
        classes = _as_adapted(classes, model, unit)
    classes = _with_shares(_narrowed(classes, kept), [leaf.share for leaf in fit.classes.leaves])
    return replace(fit, voxels=voxels.T[kept].T, classes=classes, bias=state.field)


class _IntegratedEM(EM):
    """Runs on a sample. `record` has the state at each E step."""

    activity = "Fitting field, features and classes"

    def __init__(
        self,
        model: AnchoredMixture,
        scan: Scan,
        voxels: np.ndarray,
        unit: Normalisation,
        settings: ClassifySettings,
    ) -> None:
        indices = sample_indices(len(voxels), _SAMPLE, settings.random_seed)
        self._model, self._unit, self._settings = model, unit, settings
        self._sample, self._channels = take_rows(voxels, indices), len(scan.channels)
        raw = self._sample[:, : self._channels].T.copy()  # the sample is corrected in place
        self._estimator = BiasEstimator(scan, indices, raw) if settings.bias == "auto" else None
        self.record: list[_Iteration] = []

    def _expect(self) -> tuple[np.ndarray, float]:
        if self._settings.selection:
            self._model = self._model.with_best_features(self._channels)
        posteriors, likelihoods = self._model.expect(self._unit.apply(self._sample).T)
        shares = self._model.members @ posteriors.mean(axis=1, dtype=float)
        field = None if self._estimator is None else self._estimator.field()
        self.record.append(_Iteration(self._model, field, float(likelihoods.mean(dtype=float)), shares))
        return posteriors, self.record[-1].likelihood

    def _maximise(self, expected: np.ndarray) -> None:
        unit, channels = self._unit, self._channels
        if self._estimator is not None:
            _, means, covariances = self._model.tissues.components()
            covariances = (covariances * np.outer(unit.scale, unit.scale))[:, :channels, :channels]
            self._estimator.update(expected, unit.undo(means)[:, :channels], covariances)
            self._sample[:, :channels] = self._estimator.corrected().T
        self._model = self._model.improved(unit.apply(self._sample).T, expected, self._settings.adaptation)

    def _has_settled(self, gain: float) -> bool:
        """When the likelihood no longer rises on the same features. A step that lowers it is dropped."""
        if gain >= _LEAST_GAIN or self.record[-1].model.chosen != self.record[-2].model.chosen:
            return False
        if gain < 0:
            self.record.pop()
        return True


def _posteriors(
    model: AnchoredMixture, voxels: np.ndarray, unit: Normalisation, progress: Progress
) -> np.ndarray:
    posteriors = np.empty((len(model.members), len(voxels)), np.float32)

    def fill(chunk: slice) -> None:
        posteriors[:, chunk] = model.members @ model.expect(unit.apply(voxels[chunk]).T)[0]

    map_chunks(fill, len(voxels), progress, "Classifying", _CHUNK)
    return posteriors


def _with_shares(classes: ClassTree, shares: Iterable[float]) -> ClassTree:
    by_label = {leaf.label: min(float(share), 1) for leaf, share in zip(classes.leaves, shares, strict=True)}
    return classes.with_leaves(lambda leaf: replace(leaf, share=by_label[leaf.label]))


def _as_adapted(classes: ClassTree, model: AnchoredMixture, unit: Normalisation) -> ClassTree:
    """Samples can hold a class's several Gaussians. A class that was given as one Gaussian stays one."""
    for index, leaf in enumerate(classes.leaves):
        samples = Samples(unit.undo(model.samples(index)))
        described = samples.as_gaussian() if isinstance(leaf.description, Gaussian) else samples
        classes = classes.with_fields(leaf.label, description=described)
    return classes


def _narrowed(classes: ClassTree, columns: list[int]) -> ClassTree:
    leaves = {
        leaf.label: [replace(leaf, description=leaf.description.taken(columns))] for leaf in classes.leaves
    }
    features = tuple(classes.columns[index] for index in columns[len(classes.channels.items) :])
    return replace(classes, classes=splice(classes.classes, leaves), features=features)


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
    iterations = Table("Iterations", columns, rows, plot=Plot("curve", 0, 1))
    return [iterations, *record[-1].model.divergences().tables(names, features)]
