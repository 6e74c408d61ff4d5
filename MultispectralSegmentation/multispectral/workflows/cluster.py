"""Unsupervised segmentation."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..base.checkpoints import cancellable
from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..base.sampling import sample_indices, sample_rows, take_rows
from ..base.tables import Plot, Table
from ..base.threads import one_blas_thread
from ..classifiers.base import Classifier
from ..classifiers.fuzzy import FuzzyCMeans
from ..classifiers.gaussian import floored, weighted_moments
from ..classifiers.kmeans import KMeans
from ..classifiers.mixture import GaussianMixture
from ..classifiers.partial_volume import PartialVolumeMixture
from ..classifiers.som import MergedMap, SelfOrganizingMap
from ..features.normalisation import Normalisation
from ..image.scan import Scan
from ..image.segmentation import default_color
from ..image.slabs import map_slabs
from ..image.volume import Volume
from ..settings.cluster import ClusterSettings
from ..tissue.brain.model import OTHER_CLASSES
from ..tissue.class_count import choose_class_count
from ..tissue.classes import ClassTree, Gaussian, TissueClass
from ..tissue.classes.terminology import BRAIN_TISSUES
from ..tissue.classes.wishes import with_groups_and_priors
from ..tissue.interior import interior_sample
from ..tissue.labelling import Classification, Fit
from ..tissue.map_nodes import MapNode, node_table
from ..tissue.preparation import Preparation
from .channels import checked_channels

_DESCRIPTION_SAMPLE = 100_000
# With no more classes than fluid, grey and white matter, none is left over for a lesion.
_NORMAL_TISSUES = 3
_SPIKE_PERCENT = 0.02


@cancellable
@one_blas_thread()
def cluster(
    images: Sequence[Volume],
    settings: ClusterSettings | None = None,
    *,
    mask: Volume | None = None,
    progress: Progress = silent,
) -> Classification:
    """Divide the voxels into classes, labelled from 1 in the order of the first image's brightness.

    In a brain, the default method's first three are CSF, grey and white matter, whatever their brightness.
    """
    settings = settings or ClusterSettings()
    progress(0, "Preparing the channels")
    channels = checked_channels(images, settings, mask, progress=part(progress, 0, 0.1))
    preparation = Preparation(channels.images, channels.along(mask))
    scan = preparation.brain(settings.mask, part(progress, 0.1, 0.25)) or preparation.scan()
    prepared = preparation.prepare(scan, settings, part(progress, 0.25, 0.5), guided=_names_tissues(settings))
    del preparation  # which keeps the channels a second time if there are features
    scan, voxels, brain = prepared.voxels.scan, prepared.voxels.values, prepared.voxels.brain
    step = part(progress, 0.5, 0.85)
    if brain is None:
        inputs = _standardised(voxels, [*prepared.channels.names, *prepared.features], images)
        posteriors, tables, nodes = _posteriors(scan, inputs, settings, step)
        del inputs
    else:
        posteriors = brain.posteriors(voxels, settings.classes != _NORMAL_TISSUES, step).T
        tables, nodes = [_convergence(brain.log_likelihoods)], []
    classes = ClassTree(prepared.channels, _describe(voxels, posteriors, settings), prepared.features)
    for label, term in enumerate(BRAIN_TISSUES if brain else (), 1):
        classes = classes.renamed(label, term.name).recolored(label, term.color)
    fit = Fit(
        scan,
        voxels,
        classes,
        posteriors,
        prepared.voxels.bias,
        tables,
        channels.warnings,
        map_nodes=nodes,
        local_priors=brain is not None,
    )
    return fit.labelled(settings.context, part(progress, 0.85, 1), with_groups_and_priors(classes, settings))


def _names_tissues(settings: ClusterSettings) -> bool:
    is_default_model = settings.method == "em" and settings.covariance == "auto" and not settings.features
    return is_default_model and settings.classes in (_NORMAL_TISSUES, _NORMAL_TISSUES + OTHER_CLASSES)


def _convergence(log_likelihoods: Iterable[float]) -> Table:
    rows = list(enumerate(map(float, log_likelihoods), 1))
    return Table(
        "Convergence", ("Iteration", "Log-likelihood"), rows, plot=Plot("curve", 0, 1), printed=False
    )


class _Inputs(NamedTuple):
    """Columns of unit variance. `levels` leads back to their own units."""

    values: np.ndarray
    names: list[str]
    levels: Normalisation


def _standardised(voxels: np.ndarray, names: Sequence[str], images: Sequence[Volume]) -> _Inputs:
    """Without the columns that are constant or repeat an earlier one."""
    limits = _spike_limits(voxels)
    sample = sample_rows(voxels, _DESCRIPTION_SAMPLE).clip(*limits)
    levels, standard = Normalisation.standard(sample), np.empty(voxels.shape, np.float32, order="F")

    def fill(rows: slice) -> np.ndarray:
        own = levels.apply(voxels[rows].clip(*limits), out=standard[rows])
        return np.array([own.min(axis=0), own.max(axis=0)])

    extremes, sample = np.concatenate(map_slabs(fill, voxels.shape)), levels.apply(sample)
    kept: list[int] = []
    for column in np.flatnonzero(np.ptp(extremes, axis=0) > 0):
        if not any(np.allclose(sample[:, column], sample[:, other], atol=1e-3) for other in kept):
            kept.append(int(column))
    if not kept:
        raise InputError(
            f"{', '.join(map(str, images))}: every voxel has the same value, so there are no classes."
        )
    return _Inputs(
        standard if len(kept) == len(names) else standard.T[kept].T,
        [names[column] for column in kept],
        Normalisation(levels.centre[kept], levels.scale[kept]),
    )


def _spike_limits(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within these, a handful of wild voxels cannot set a channel's scale, or take a class."""
    low, high = np.percentile(
        sample_rows(voxels, _DESCRIPTION_SAMPLE), [_SPIKE_PERCENT, 100 - _SPIKE_PERCENT], axis=0
    )
    room = np.where(high > low, high - low, np.inf)
    return (low - room).astype(np.float32), (high + room).astype(np.float32)


def _posteriors(
    scan: Scan, inputs: _Inputs, settings: ClusterSettings, progress: Progress
) -> tuple[np.ndarray, list[Table], list[MapNode]]:
    voxels, tables, nodes = inputs.values, [], []
    if isinstance(settings.classes, int):
        count = settings.classes
    else:
        shared = settings.covariance == "shared"
        search = part(progress, 0, 0.5)
        count, lengths = choose_class_count(
            voxels, settings.max_classes, shared, settings.random_seed, search
        )
        tables, progress = [lengths], part(progress, 0.5, 1)
    if settings.method == "fcm" and settings.norm == "euclidean":
        voxels = voxels * inputs.levels.scale.astype(np.float32)
    model = _fitted(scan, voxels, count, settings, part(progress, 0, 0.7))
    if isinstance(model, GaussianMixture | PartialVolumeMixture):
        tables.append(_convergence(model.log_likelihoods_))
    elif isinstance(model, FuzzyCMeans):
        tables += model.tables()
    elif isinstance(model, MergedMap):
        nodes = _map_nodes(model, inputs)
        tables.append(node_table(nodes))
    return model.predict_proba(voxels, part(progress, 0.7, 1)), tables, nodes


def _map_nodes(model: MergedMap, inputs: _Inputs) -> list[MapNode]:
    som, values = model.som, inputs.levels.undo(model.som.cluster_centers_).tolist()
    return [
        MapNode(row, column, int(tissue) + 1, float(share), dict(zip(inputs.names, own, strict=True)))
        for (row, column), tissue, share, own in zip(
            np.ndindex(som.shape), model.tissues_, som.weights_, values, strict=True
        )
    ]


def _fitted(
    scan: Scan, voxels: np.ndarray, count: int, settings: ClusterSettings, progress: Progress
) -> Classifier:
    seed = settings.random_seed
    if settings.method == "kmeans":
        return KMeans(count, random_state=seed).fit(voxels, progress=progress)
    if settings.method == "fcm":
        # Standardised voxels have the diagonal norm built in.
        norm = "mahalanobis" if settings.norm == "mahalanobis" else "euclidean"
        fuzzy = FuzzyCMeans(
            count, m=settings.fuzziness, norm=norm, adaptive=settings.adaptive, random_state=seed
        )
        return fuzzy.fit(voxels, progress=progress)
    if settings.method == "som":
        som = SelfOrganizingMap((settings.map_side,) * 2, conscience=settings.conscience, random_state=seed)
        return som.fit(voxels, progress=progress).merge(count)
    if settings.covariance != "auto":
        mixture = GaussianMixture(
            count, covariance_type=settings.covariance, momentum=settings.momentum, random_state=seed
        )
        return mixture.fit(voxels, progress=progress)
    interior = None
    if count > _NORMAL_TISSUES:
        interior = interior_sample(scan, voxels, count, seed, part(progress, 0, 0.1))
    tissues = PartialVolumeMixture(count, momentum=settings.momentum, random_state=seed)
    return tissues.fit(voxels, progress=part(progress, 0.1, 1), interior=interior)


def _describe(
    voxels: np.ndarray, posteriors: np.ndarray, settings: ClusterSettings
) -> tuple[TissueClass, ...]:
    """The classes as Gaussians in the voxels' own units, labelled from 1."""
    indices = sample_indices(len(voxels), _DESCRIPTION_SAMPLE)
    sample, weights = (
        take_rows(voxels, indices).clip(*_spike_limits(voxels)),
        take_rows(posteriors, indices).T,
    )
    if settings.method != "em":
        # Memberships are not probabilities: their long tails would widen every class.
        weights = (weights == weights.max(axis=0)) + 1e-9 * weights
    totals, means, covariances = weighted_moments(sample, weights)
    least = 1e-8 * Normalisation.standard(sample).scale ** 2
    gaussians = map(Gaussian, means, floored(covariances, least))
    return tuple(
        TissueClass(label, f"Class {label}", default_color(label), gaussian, float(total / totals.sum()))
        for label, (gaussian, total) in enumerate(zip(gaussians, totals, strict=True), 1)
    )
