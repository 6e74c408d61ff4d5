"""Posteriors for every class, from the whole scan's classification and the outline around the strokes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ...base.progress import Progress, nth_part, part, silent
from ...base.sampling import sample_indices, sample_rows, take_rows
from ...classifiers.base import winners
from ...classifiers.class_mixtures import ClassMixtures
from ...classifiers.descriptions import MAX_SAMPLES, Description
from ...image.slabs import map_slabs
from ..classes import ClassTree, Samples
from ..labelling import Fit
from ..voxels import ScanVoxels
from .near_classes import choose_near, single_lesions
from .outline import Outline
from .paint import Strokes, enriched, follows_paint, values_at, with_shares
from .saved_lesions import gather_lesions
from .scattered import confinement_warnings, favour_white_matter
from .whole_scan import DOMINANT_SHARE, classify_whole_scan, with_blends

_SHARE_SAMPLE = 300_000
# Anatomy alone can give an estimated gain this much deviation.
_WEAK_DRIFT = 0.05
# An outline is a lesion's, not a normal structure's, if this share of it fits no normal tissue.
_ABNORMAL_SHARE = 0.33

_View = tuple[ScanVoxels, Sequence[Description]]
_Outlined = tuple[np.ndarray, np.ndarray]
"""Rows, and their posteriors for the background and each near class."""


def decide(
    voxels: ScanVoxels, tree: ClassTree, strokes: Strokes, neighbours: bool, progress: Progress = silent
) -> Fit:
    """The method `auto`. `neighbours` lets nearby voxels have a say, and needs strokes for every class."""
    near, in_doubt = _near_and_doubtful(voxels, tree, strokes)
    descriptions: Sequence[Description] = tree.descriptions
    views = [(voxels, descriptions)]
    if in_doubt.any():
        descriptions = with_blends(voxels, descriptions)

    def everywhere(view: _View, start: float, end: float) -> np.ndarray:
        return _everywhere(
            *view, tree.prior_array(), strokes if neighbours else None, ~near, part(progress, start, end)
        )

    posteriors = everywhere((voxels, descriptions), 0.1, 0.35)
    if (settled := single_lesions(voxels, posteriors, strokes, in_doubt)).any():
        near |= settled
        posteriors = everywhere((voxels, descriptions), 0.35, 0.45)
    seeks_lesions = np.count_nonzero(~near) > 1 and posteriors.mean(axis=1).max() > DOMINANT_SHARE
    all_painted = all(map(follows_paint, tree.leaves)) and all(map(len, strokes))
    if voxels.corrected and all_painted and (near.any() or seeks_lesions):
        # Lesions and regional differences bend the estimated field, which can hide a lesion or feign one.
        # So the image as it was measured gets an equal say: around the strokes, or everywhere if the
        # field is weak.
        raw = voxels.uncorrected
        views.append((raw, [Samples(values_at(raw.values, rows)) for rows in strokes]))
        if seeks_lesions and voxels.drift < _WEAK_DRIFT:
            posteriors += everywhere(views[1], 0.45, 0.6)
            posteriors /= 2
    if seeks_lesions:
        favour_white_matter(voxels, posteriors, strokes, tree.prior_array())
    warnings = []
    lesions = [rows for leaf, rows in zip(tree.leaves, strokes, strict=True) if leaf.lesion]
    is_saved = 0 < len(lesions) < np.count_nonzero(~near) and not any(map(len, lesions))
    gathers = bool(is_saved and voxels.brain)
    if gathers:
        warnings = gather_lesions(voxels, tree, posteriors)
    if near.any():
        outlines = [
            _outlined(*view, strokes, near, neighbours, nth_part(part(progress, 0.6, 1), number, len(views)))
            for number, view in enumerate(views)
        ]
        _inlay(posteriors, near, outlines)
    for index, rows in enumerate(strokes):
        posteriors[:, rows] = np.eye(len(near))[:, [index]]
    fit = _fit(voxels, posteriors, near, _as_found(voxels, tree, strokes, posteriors), strokes)
    return replace(fit, warnings=[*warnings, *fit.warnings], local_priors=gathers)


def confine(
    voxels: ScanVoxels, tree: ClassTree, strokes: Strokes, posteriors: np.ndarray, progress: Progress = silent
) -> Fit:
    """Another method's `posteriors`, changed in place so that near classes keep to their strokes."""
    near, in_doubt = _near_and_doubtful(voxels, tree, strokes)
    near |= single_lesions(voxels, posteriors, strokes, in_doubt)
    if not near.any():
        return _fit(voxels, posteriors, near, tree, strokes)
    descriptions = _against_background(tree.descriptions, near)
    outline = Outline.trace(voxels, descriptions, _strokes_against_background(strokes, near), progress)
    priors, inside = tree.prior_array().astype(np.float32), posteriors[:, outline.rows]
    looks = np.array([inside[~near].sum(axis=0) / priors[~near].sum(), *(inside[near] / priors[near, None])])

    def without_near(rows: slice) -> None:
        own = posteriors[:, rows]
        own += np.float32(1e-20) * priors[:, None]  # for voxels that only a near class could explain
        own[near] = 0
        own /= own.sum(axis=0)

    map_slabs(without_near, posteriors.T.shape)
    _inlay(posteriors, near, [(outline.rows, outline.posteriors(looks / looks.sum(axis=0), smooth=False))])
    found = posteriors.mean(axis=1, dtype=float)
    shares = np.where(near, found, priors / priors[~near].sum() * found[~near].sum())
    return _fit(voxels, posteriors, near, with_shares(tree, strokes, shares), strokes)


def _fit(
    voxels: ScanVoxels, posteriors: np.ndarray, near: np.ndarray, tree: ClassTree, strokes: Strokes
) -> Fit:
    """From `posteriors` `(leaves, voxels)`, a mask of the near leaves, and the classes as learnt."""
    pairs = zip(tree.leaves, near, strict=True)
    reaches = {leaf.label: "near" if is_near else "everywhere" for leaf, is_near in pairs}
    is_lesion, warnings = False, []
    if voxels.brain and near.any():
        found = posteriors[near].sum(axis=0)
        abnormal = float(voxels.abnormal @ found)
        is_lesion = bool(abnormal > _ABNORMAL_SHARE * found.sum())
        unasked = near & [leaf.reach == "auto" for leaf in tree.leaves]
        warnings = confinement_warnings(voxels, tree, strokes, unasked, abnormal)
    for leaf, rows, is_near in zip(tree.leaves, strokes, near.tolist(), strict=True):
        if len(rows):
            tree = tree.with_fields(leaf.label, lesion=is_near and is_lesion)
    return Fit(
        voxels.scan, voxels.values, tree, posteriors.T, voxels.bias, warnings=warnings, reaches=reaches
    )


def _near_and_doubtful(
    voxels: ScanVoxels, tree: ClassTree, strokes: Strokes
) -> tuple[np.ndarray, np.ndarray]:
    if not any(
        len(rows) and leaf.reach != "everywhere" for leaf, rows in zip(tree.leaves, strokes, strict=True)
    ):
        return np.zeros(len(strokes), bool), np.zeros(len(strokes), bool)
    return choose_near(voxels, tree.leaves, strokes, ClassMixtures(tree.descriptions))


def _everywhere(
    voxels: ScanVoxels,
    descriptions: Sequence[Description],
    priors: np.ndarray,
    strokes: Strokes | None,
    among: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Posteriors of all leaves, of which only those in the mask `among` have any."""
    found = np.broadcast_to(np.float32(1), (1, len(voxels.values)))
    if np.count_nonzero(among) > 1:
        own = strokes and list(compress(strokes, among))
        found = classify_whole_scan(voxels, list(compress(descriptions, among)), priors[among], own, progress)
        if among.all():
            return found
    posteriors = np.zeros((len(among), len(voxels.values)), np.float32)
    map_slabs(lambda rows: posteriors.__setitem__((among, rows), found[:, rows]), posteriors.T.shape)
    return posteriors


def _against_background(descriptions: Sequence[Description], near: np.ndarray) -> list[Description]:
    """One description for all classes that are everywhere, and then those of the near ones."""
    rest = [description.as_samples().values for description in compress(descriptions, ~near)]
    background = Samples(np.concatenate([sample_rows(values, MAX_SAMPLES // len(rest)) for values in rest]))
    return [background, *compress(descriptions, near)]


def _strokes_against_background(strokes: Strokes, near: np.ndarray) -> Strokes:
    return [np.concatenate(list(compress(strokes, ~near))), *compress(strokes, near)]


def _outlined(
    voxels: ScanVoxels,
    descriptions: Sequence[Description],
    strokes: Strokes,
    near: np.ndarray,
    smooth: bool,
    progress: Progress,
) -> _Outlined:
    """The voxels are judged by mixtures that have also learnt from the outline on cells."""
    descriptions = _against_background(descriptions, near)
    strokes = _strokes_against_background(strokes, near)
    outline = Outline.trace(voxels, descriptions, strokes, part(progress, 0, 0.7))
    learnt = [
        enriched(description, values_at(voxels.values, outline.rows[outline.guess == index]))
        for index, description in enumerate(descriptions)
    ]
    looks = ClassMixtures(learnt).looks(take_rows(voxels.values, outline.rows), part(progress, 0.7, 1))
    return outline.rows, outline.posteriors(looks, smooth)


def _inlay(posteriors: np.ndarray, near: np.ndarray, outlines: Sequence[_Outlined]) -> None:
    """Give the near classes the outlines' mean. The others divide the rest as they did the whole."""
    touched = np.zeros(posteriors.shape[1], bool)
    for rows, _ in outlines:
        touched[rows] = True
    all_rows = np.flatnonzero(touched)
    rest = np.ones(len(all_rows), np.float32)
    for rows, outlined in outlines:
        rest[all_rows.searchsorted(rows)] -= (1 - outlined[0]) / len(outlines)
        for index, values in zip(np.flatnonzero(near), outlined[1:], strict=True):
            posteriors[index, rows] += values / len(outlines)
    np.maximum(rest, 0, out=rest)
    for index in np.flatnonzero(~near):
        posteriors[index, all_rows] *= rest


def _as_found(voxels: ScanVoxels, tree: ClassTree, strokes: Strokes, posteriors: np.ndarray) -> ClassTree:
    """Painted classes with their share of the result and samples from all of it, to serve on other scans."""
    sample = sample_indices(len(voxels.values), _SHARE_SAMPLE)
    found = winners(posteriors.take(sample, axis=1))
    for index, leaf in enumerate(tree.leaves):
        if len(strokes[index]):
            values = values_at(voxels.values, sample[found == index])
            tree = tree.with_fields(leaf.label, description=enriched(leaf.description, values))
    return with_shares(tree, strokes, np.bincount(found, minlength=len(strokes)) / len(sample))
