"""Supervised classification, from painted strokes, from saved classes, or from both."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..base.cache import Cache
from ..base.checkpoints import cancellable
from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..base.tables import Table
from ..base.threads import one_blas_thread
from ..image.scan import Scan
from ..image.segmentation import Segmentation
from ..image.volume import Volume
from ..settings.classify import ClassifySettings
from ..tissue.classes import ClassTree
from ..tissue.classes.channels import is_unlike
from ..tissue.classes.tree import moved_to
from ..tissue.classes.wishes import with_groups_and_priors, with_reaches
from ..tissue.integrated import integrated_em
from ..tissue.labelling import Classification, Fit
from ..tissue.preparation import Preparation
from ..tissue.strokes.decision import confine, decide
from ..tissue.strokes.methods import confusion_table, predict
from ..tissue.strokes.paint import NO_PAINT, Paint, Strokes, follows_paint
from ..tissue.voxels import ScanVoxels
from .channels import checked_channels

# This share of a segment may lie outside the brain by a slip of the brush.
_STRAY_PAINT = 0.05


def classify(
    images: Sequence[Volume],
    settings: ClassifySettings | None = None,
    *,
    training: Segmentation | None = None,
    classes: ClassTree | None = None,
    mask: Volume | None = None,
    reference: Volume | None = None,
    progress: Progress = silent,
) -> Classification:
    """Label every voxel with a class of `training` or `classes`, keeping their label values.

    Given both, the segments renew the samples of the classes that came from them, and add new classes.
    `reference` is a mask of one tissue, by which intensities are matched between scans.
    """
    classifier = ScanClassifier(images, mask=mask, reference=reference)
    return classifier.classify(settings, training=training, classes=classes, progress=progress)


class ScanClassifier:
    """`classify` for one scan and changing strokes. The mask, bias field and features are found once."""

    def __init__(
        self, images: Sequence[Volume], *, mask: Volume | None = None, reference: Volume | None = None
    ) -> None:
        self._images, self._mask, self._reference = list(images), mask, reference
        self._kept = Cache()

    @cancellable
    @one_blas_thread()
    def classify(
        self,
        settings: ClassifySettings | None = None,
        *,
        training: Segmentation | None = None,
        classes: ClassTree | None = None,
        progress: Progress = silent,
    ) -> Classification:
        settings = settings or ClassifySettings()
        if training is None and classes is None:
            raise InputError("Give training segments or saved classes.")
        progress(0, "Preparing the channels")
        drawings = (self._mask, self._reference, training)
        channels = checked_channels(self._images, settings, *drawings, progress=part(progress, 0, 0.05))
        training = channels.along(training)
        preparation = self._kept.get(
            "preparation",
            (settings.align, channels.identity),
            lambda: Preparation(channels.images, channels.along(self._mask), channels.along(self._reference)),
        )
        step = part(progress, 0.05, 0.35)
        voxels, paint, tree, warnings = _train(preparation, settings, training, classes, step)
        strokes = paint.strokes(tree)
        # Priors that the user set act last, just as when they are changed in a finished result.
        natural = tree.with_leaves(lambda leaf: replace(leaf, prior=None))
        fit = _fit(voxels, natural, strokes, settings, part(progress, 0.35, 0.8))
        fit = _with_priors(fit, tree)
        tables = [*fit.tables, _class_table(fit, strokes)]
        if settings.cross_validate and training is not None:
            tables.append(confusion_table(voxels, tree, strokes, settings, part(progress, 0.8, 0.9)))
        fit = replace(fit, tables=tables, warnings=[*channels.warnings, *warnings, *fit.warnings])
        context = "off" if _has_own_context(settings, strokes) else settings.context
        return fit.labelled(context, part(progress, 0.9, 1))


def _train(
    preparation: Preparation,
    settings: ClassifySettings,
    training: Segmentation | None,
    classes: ClassTree | None,
    progress: Progress,
) -> tuple[ScanVoxels, Paint, ClassTree, list[str]]:
    """The scan's columns and the classes in its intensities, with warnings."""
    scan, paint = _painted_scan(preparation, settings, training, classes, part(progress, 0, 0.4))
    if classes is not None and training is not None:
        classes = paint.linked(classes)
    renewed = [leaf for leaf in (classes.leaves if classes and training else ()) if follows_paint(leaf)]
    model = classes if classes and len(renewed) < len(classes.leaves) else None
    # Classes are used with the kind of bias field that they were made with.
    guided = model is None or model.channels.of_brain
    prepared = preparation.prepare(scan, settings, part(progress, 0.4, 1), model, guided)
    warnings = [*paint.warnings, *(f"The classes do not use {name}." for name in prepared.unused)]
    if model is None:
        tree = ClassTree(prepared.channels, features=prepared.features)
        tree = tree if classes is None else classes.emptied(prepared.channels, prepared.features)
    else:
        tree = moved_to(model, prepared.channels)
        if is_unlike(tree.channels, prepared.channels):
            warnings.append(
                "This scan is unlike the ones that the classes came from. Check that the sequences, "
                "their roles and the mask are the same, and look at the result."
            )
    if training is not None:
        tree = paint.sampled(tree, prepared.voxels.values)
    _check_two_classes(tree, paint)
    tree = with_reaches(with_groups_and_priors(tree, settings), settings.near, settings.everywhere)
    return prepared.voxels, paint, tree, warnings


def _painted_scan(
    preparation: Preparation,
    settings: ClassifySettings,
    training: Segmentation | None,
    classes: ClassTree | None,
    progress: Progress,
) -> tuple[Scan, Paint]:
    """The brain, unless a class lies outside it. Someone who paints the air wants that as a class too."""

    def painted(scan: Scan) -> tuple[Scan, Paint]:
        return scan, NO_PAINT if training is None else Paint.on(scan, training)

    is_repainted = training is not None and all(map(follows_paint, classes.leaves if classes else ()))
    insists = settings.mask == "brain"
    may_be_brain = insists or is_repainted or (classes is not None and classes.channels.of_brain)
    if may_be_brain and (brain := preparation.brain(settings.mask, progress)):
        scan, paint = painted(brain)
        if insists or paint.outside <= _STRAY_PAINT:
            return scan, paint
    scan, paint = painted(preparation.scan())
    if paint.outside > 0.5 and preparation.mask is None:
        return painted(preparation.scan(with_air=True))
    return scan, paint


def _check_two_classes(tree: ClassTree, paint: Paint) -> None:
    if len(tree.leaves) < 2:
        found = f"only {tree.leaves[0].name}" if tree.leaves else "none"
        source = f"{paint.source}: at" if paint.source else "At"
        raise InputError(
            " ".join([f"{source} least two classes are needed, but there is {found}.", *paint.warnings])
            + " Paint the surrounding tissue as a class too."
        )


def _has_own_context(settings: ClassifySettings, strokes: Strokes) -> bool:
    """With strokes to learn from, `auto` weighs the neighbours itself, in the place of Haslett's step."""
    return settings.method == settings.context == "auto" and all(map(len, strokes))


def _fit(
    voxels: ScanVoxels, tree: ClassTree, strokes: Strokes, settings: ClassifySettings, progress: Progress
) -> Fit:
    if settings.method == "integrated":
        return integrated_em(voxels, tree, strokes, settings, progress)
    if settings.method == "auto":
        return decide(voxels, tree, strokes, _has_own_context(settings, strokes), progress)
    step = part(progress, 0, 0.7)
    posteriors = predict(tree.descriptions, tree.prior_array(), voxels.values, settings, step)
    return confine(voxels, tree, strokes, posteriors, part(progress, 0.7, 1))


def _with_priors(fit: Fit, wishes: ClassTree) -> Fit:
    if all(leaf.prior is None for leaf in wishes.leaves):
        return fit
    tree = fit.classes.with_leaves(lambda leaf: replace(leaf, prior=wishes[leaf.label].leaves[0].prior))
    before, after, posteriors = fit.classes.priors(), tree.priors(), fit.posteriors.T
    posteriors *= np.array([[after[label] / before[label]] for label in before], np.float32)
    posteriors /= posteriors.sum(axis=0)
    return replace(fit, classes=tree)


def _class_table(fit: Fit, strokes: Strokes) -> Table:
    priors = fit.classes.priors()
    rows = [
        (leaf.label, leaf.name, len(painted), priors[leaf.label], fit.reaches[leaf.label])
        for leaf, painted in zip(fit.classes.leaves, strokes, strict=True)
    ]
    return Table("Classes", ("Label", "Name", "Painted voxels", "Prior", "Reach"), rows)
