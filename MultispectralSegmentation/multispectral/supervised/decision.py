"""Posteriors for every class, from the survey of the whole scan and the outline around the strokes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..classes import ClassTree, Samples
from ..classes.descriptions import MAX_SAMPLES, Description
from ..classifiers.base import winners
from ..progress import Progress, part, silent
from ..sampling import sample_indices, sample_rows, take_rows
from .layout import Layout
from .mixtures import ClassMixtures
from .outline import Outline
from .paint import Strokes, enriched, follows_paint, values_at
from .reach import choose_reach, is_one_lesion
from .survey import survey

_SHARE_SAMPLE = 300_000


@dataclass(frozen=True, eq=False)
class Decision:
    """`posteriors` are `(leaves, voxels)`, `near` marks leaves, and `classes` hold what was learnt."""

    posteriors: np.ndarray
    near: np.ndarray
    classes: ClassTree


def decide(
    layout: Layout, tree: ClassTree, strokes: Strokes, neighbours: bool, progress: Progress = silent
) -> Decision:
    """The method `auto`. `neighbours` lets the voxels around each one have a say."""
    near, in_doubt = _reach(layout, tree, strokes)
    posteriors = _surveyed(layout, tree, strokes, ~near, neighbours, part(progress, 0.1, 0.5))
    if _one_lesion(layout, posteriors, strokes, in_doubt):
        near |= in_doubt
        posteriors = _surveyed(layout, tree, strokes, ~near, neighbours, part(progress, 0.5, 0.55))
    if near.any():
        descriptions = _against_background(tree, near)
        outline = _trace(layout, descriptions, strokes, near, part(progress, 0.55, 0.85))
        learnt = [
            enriched(description, values_at(layout.voxels, outline.rows[outline.guess == index]))
            for index, description in enumerate(descriptions)
        ]
        values = take_rows(layout.voxels, outline.rows)
        looks = ClassMixtures(learnt).predict_proba(values, part(progress, 0.85, 1)).T
        _inlay(posteriors, near, outline.rows, outline.posteriors(looks, neighbours))
    for index, rows in enumerate(strokes):
        posteriors[:, rows] = np.eye(len(near))[:, [index]]
    return Decision(posteriors, near, _as_found(layout, tree, posteriors))


def confine(
    layout: Layout, tree: ClassTree, strokes: Strokes, posteriors: np.ndarray, progress: Progress = silent
) -> Decision:
    """Another method's `posteriors`, changed in place so that near classes keep to their strokes."""
    near, in_doubt = _reach(layout, tree, strokes)
    if _one_lesion(layout, posteriors, strokes, in_doubt):
        near |= in_doubt
    if not near.any():
        return Decision(posteriors, near, tree)
    outline = _trace(layout, _against_background(tree, near), strokes, near, progress)
    priors, inside = _priors(tree).astype(np.float32), posteriors[:, outline.rows]
    looks = np.array([inside[~near].sum(axis=0) / priors[~near].sum(), *(inside[near] / priors[near, None])])
    posteriors += np.float32(1e-20) * priors[:, None]  # for voxels that only a near class could explain
    posteriors[near] = 0
    posteriors /= posteriors.sum(axis=0)
    _inlay(posteriors, near, outline.rows, outline.posteriors(looks / looks.sum(axis=0), smooth=False))
    shares = np.where(
        near, posteriors.mean(axis=1), priors / priors[~near].sum() * posteriors[~near].mean(axis=1).sum()
    )
    for leaf, share in zip(tree.leaves, shares.tolist(), strict=True):
        if leaf.segment is not None:
            tree = tree.with_fields(leaf.label, share=min(share, 1))
    return Decision(posteriors, near, tree)


def _priors(tree: ClassTree) -> np.ndarray:
    return np.array(list(tree.priors().values()))


def _reach(layout: Layout, tree: ClassTree, strokes: Strokes) -> tuple[np.ndarray, np.ndarray]:
    if not any(
        len(rows) and leaf.reach != "everywhere" for leaf, rows in zip(tree.leaves, strokes, strict=True)
    ):
        return np.zeros(len(strokes), bool), np.zeros(len(strokes), bool)
    return choose_reach(
        layout, tree.leaves, strokes, ClassMixtures([leaf.description for leaf in tree.leaves])
    )


def _one_lesion(layout: Layout, posteriors: np.ndarray, strokes: Strokes, classes: np.ndarray) -> bool:
    if not classes.any():
        return False
    rows = np.concatenate([strokes[index] for index in np.flatnonzero(classes)])
    return is_one_lesion(layout, classes.astype(np.float32) @ posteriors > 0.5, rows)


def _surveyed(
    layout: Layout, tree: ClassTree, strokes: Strokes, among: np.ndarray, neighbours: bool, progress: Progress
) -> np.ndarray:
    """Posteriors of all leaves, of which only those in the mask `among` have any."""
    chosen = np.flatnonzero(among)
    found: np.ndarray | float = 1.0
    if len(chosen) > 1:
        own = [strokes[index] for index in chosen]
        descriptions = [tree.leaves[index].description for index in chosen]
        usable = neighbours and all(map(len, own))
        found = survey(layout, descriptions, _priors(tree)[chosen], own if usable else None, progress)
        if among.all():
            return found
    posteriors = np.zeros((len(among), len(layout.voxels)), np.float32)
    posteriors[chosen] = found
    return posteriors


def _against_background(tree: ClassTree, near: np.ndarray) -> list[Description]:
    """One description for all classes that are everywhere, and then those of the near ones."""
    descriptions = [leaf.description for leaf in tree.leaves]
    rest = [descriptions[index].as_samples().values for index in np.flatnonzero(~near)]
    background = Samples(np.concatenate([sample_rows(values, MAX_SAMPLES // len(rest)) for values in rest]))
    return [background, *(descriptions[index] for index in np.flatnonzero(near))]


def _trace(
    layout: Layout,
    descriptions: Sequence[Description],
    strokes: Strokes,
    near: np.ndarray,
    progress: Progress,
) -> Outline:
    background = np.concatenate([strokes[index] for index in np.flatnonzero(~near)])
    own = [background, *(strokes[index] for index in np.flatnonzero(near))]
    return Outline.trace(layout, descriptions, own, progress)


def _inlay(posteriors: np.ndarray, near: np.ndarray, rows: np.ndarray, outlined: np.ndarray) -> None:
    """Give the near classes their part of `rows`. The others divide the background as they did the whole."""
    for index in np.flatnonzero(~near):
        posteriors[index, rows] *= outlined[0]
    for index, values in zip(np.flatnonzero(near), outlined[1:], strict=True):
        posteriors[index, rows] = values


def _as_found(layout: Layout, tree: ClassTree, posteriors: np.ndarray) -> ClassTree:
    """Painted classes with their share of the result and samples from all of it, to serve on other scans."""
    sample = sample_indices(len(layout.voxels), _SHARE_SAMPLE)
    found = winners(posteriors.take(sample, axis=1))
    for index, leaf in enumerate(tree.leaves):
        rows = sample[found == index]
        if leaf.segment is not None:
            tree = tree.with_fields(leaf.label, share=len(rows) / len(sample))
        if follows_paint(leaf):
            tree = tree.with_fields(
                leaf.label, description=enriched(leaf.description, values_at(layout.voxels, rows))
            )
    return tree
