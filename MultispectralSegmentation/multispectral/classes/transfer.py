"""Carrying classes from one scan to another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..features.derived import renamed_features
from ..features.normalisation import Normalisation
from ..sampling import sample_rows
from .channels import Channels
from .descriptions import Samples
from .tree import ClassTree, TissueClass

# Different patients with the same sequences stay below both. Swapped T1 and T2 pass the first, and wrong
# units the second.
_MOST_CORRELATION_CHANGE = 1.0
_MOST_ENERGY_DISTANCE = 0.04


def moved_to(tree: ClassTree, channels: Channels) -> ClassTree:
    """The same classes in the intensities of another scan, whose channels are in the tree's order."""
    old, new = tree.channels.levels, tree.channels.levels_in(channels)
    # Derived features come from normalised channels, so they stay as they are.
    factor, offset = np.ones(len(tree.columns)), np.zeros(len(tree.columns))
    factor[: len(old.scale)] = new.scale / old.scale
    offset[: len(old.scale)] = new.centre - old.centre * new.scale / old.scale
    items = tuple(
        replace(channel, centre=float(centre), scale=float(scale))
        for channel, centre, scale in zip(tree.channels.items, new.centre, new.scale, strict=True)
    )
    overview = tree.channels.overview
    if overview is not None:
        overview = new.undo((overview - old.centre) / old.scale)
    moved = tree.with_leaves(
        lambda leaf: replace(leaf, description=leaf.description.rescaled(factor, offset))
    )
    return replace(moved, channels=Channels(items, tree.channels.normalisation, overview))


def is_unlike(trained: Channels, scan: Channels) -> bool:
    """Whether a scan's overview is far from the training scans', both being in the scan's intensities."""
    if trained.overview is None or scan.overview is None:
        return False
    levels = Normalisation.robust(trained.overview)
    ours, theirs = (levels.apply(sample_rows(rows, 1000)) for rows in (trained.overview, scan.overview))
    change = np.abs(_correlations(ours) - _correlations(theirs)).max()
    return bool(change > _MOST_CORRELATION_CHANGE or _energy_distance(ours, theirs) > _MOST_ENERGY_DISTANCE)


def _correlations(values: np.ndarray) -> np.ndarray:
    """Clipped so that a lesion has little say. 0 for a constant channel."""
    clipped = np.clip(values, *np.percentile(values, [10, 90], axis=0))
    standard = Normalisation.standard(clipped).apply(clipped)
    return standard.T @ standard / len(standard)


def _energy_distance(first: np.ndarray, second: np.ndarray) -> float:
    """As a share of the mean distance between the two sets: 0 if they are alike, and at most 1."""
    from scipy.spatial.distance import cdist

    between = 2 * cdist(first, second).mean()
    return 1 - (cdist(first, first).mean() + cdist(second, second).mean()) / between if between else 0.0


def pool(first: ClassTree, second: ClassTree) -> ClassTree:
    """`first` with the samples of `second` added, in its intensities. Classes pair up by name.

    A class that only `second` has keeps its label if that is free.
    """
    second = _in_order_of(second, first)
    second = moved_to(second, first.channels)
    weight = second.subjects / (first.subjects + second.subjects)
    incoming = {leaf.name.casefold(): leaf for leaf in second.leaves}
    for tree in (first, second):
        if len({leaf.name.casefold() for leaf in tree.leaves}) < len(tree.leaves):
            raise InputError("Classes are pooled by name, but two have the same. Rename one.")

    def merge(leaf: TissueClass) -> TissueClass:
        other = incoming.pop(leaf.name.casefold(), None)
        if other is None:
            return replace(leaf, share=(1 - weight) * leaf.share, segment=None)
        values = np.concatenate([part.description.as_samples().values for part in (leaf, other)])
        share = (1 - weight) * leaf.share + weight * other.share
        return replace(leaf, description=Samples(values), share=share, segment=None)

    pooled = first.with_leaves(merge)
    for leaf in incoming.values():
        pooled = pooled.with_class(replace(leaf, share=weight * leaf.share, segment=None))
    overviews = [tree.channels.overview for tree in (first, second) if tree.channels.overview is not None]
    channels = replace(first.channels, overview=np.concatenate(overviews) if overviews else None)
    return replace(pooled, channels=channels, subjects=first.subjects + second.subjects)


def _in_order_of(tree: ClassTree, model: ClassTree) -> ClassTree:
    """`tree` with the columns of `model`."""
    if tree.channels.normalisation != model.channels.normalisation:
        raise InputError(
            f"Classes with the normalisations {model.channels.normalisation} and "
            f"{tree.channels.normalisation} cannot be pooled."
        )
    order = model.channels.find_in(tree.channels.names, tree.channels.roles)
    names = [f"unused {index}" for index in range(len(tree.channels.items))]
    for name, index in zip(model.channels.names, order, strict=True):
        names[index] = name
    features = renamed_features(tree.features, tree.channels.names, names)
    if missing := [name for name in model.features if name not in features]:
        raise InputError(f"The classes to pool lack the feature {', '.join(missing)}.")
    columns = order + [len(names) + features.index(name) for name in model.features]
    overview = tree.channels.overview
    channels = Channels(
        tuple(replace(tree.channels.items[index], name=names[index]) for index in order),
        tree.channels.normalisation,
        None if overview is None else overview[:, order],
    )
    leaves = [
        replace(leaf, description=Samples(leaf.description.as_samples().values[:, columns]))
        for leaf in tree.leaves
    ]
    return replace(tree, channels=channels, classes=tuple(leaves), features=model.features)
