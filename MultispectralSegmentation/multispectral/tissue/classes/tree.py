"""The class tree. It never changes: every edit returns a new tree, so undo is keeping the old one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...base.errors import InputError
from ...base.limits import MAX_CLASSES
from ...classifiers.descriptions import Description, Gaussian, Samples
from ...features.derived import feature_names, renamed_features
from ...image.segmentation import Color, Segment, default_color
from .channels import Channels
from .nodes import Group, Node, TissueClass, splice, walk
from .terminology import tags_for

# A class that a scan happens to lack must stay possible in the next one.
_LEAST_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class ClassTree:
    """Classes and groups, addressed by label. Each top-level entry of `classes` is one segment of a result.

    Descriptions have a column for each channel, in the intensities of the scan that they came from, and
    then one for each of `features`. `last_label` is the highest label ever used: none is given out twice.
    `subjects` counts the scans that were pooled.
    """

    channels: Channels
    classes: tuple[Node, ...] = ()
    features: tuple[str, ...] = ()
    last_label: int = 0
    subjects: int = 1

    def __post_init__(self) -> None:
        labels = [node.label for node in self.nodes()]
        if len(set(labels)) < len(labels):
            raise InputError("Two classes have the same label.")
        if self.subjects < 1:
            raise InputError("The number of subjects must be at least 1.")
        if len(self.leaves) > MAX_CLASSES:
            raise InputError(f"{len(self.leaves)} classes is more than the limit of {MAX_CLASSES}.")
        if feature_names(self.features, self.channels.names, self.channels.roles) != self.features:
            raise InputError("Give each feature once and in full, such as mean:flair:5.")
        for leaf in self.leaves:
            if leaf.description.columns != len(self.columns):
                raise InputError(f"{leaf.name}: give one value for each of {', '.join(self.columns)}.")
        object.__setattr__(self, "last_label", max([self.last_label, *labels]))

    @property
    def columns(self) -> list[str]:
        return [*self.channels.names, *self.features]

    @property
    def leaves(self) -> tuple[TissueClass, ...]:
        return tuple(leaf for node in self.classes for leaf in node.leaves)

    @property
    def descriptions(self) -> list[Description]:
        return [leaf.description for leaf in self.leaves]

    def nodes(self) -> Iterator[Node]:
        """Every class and group, each group before its members."""
        return walk(self.classes)

    def __getitem__(self, label: int) -> Node:
        for node in self.nodes():
            if node.label == label:
                return node
        raise InputError(f"There is no class with the label {label}.")

    def segments(self) -> list[Segment]:
        return [Segment(node.label, node.name, node.color, tags=tags_for(node.name)) for node in self.classes]

    def priors(self) -> dict[int, float]:
        """Each leaf's prior, by label. Those that are not set divide the rest by their shares."""
        given = sum(leaf.prior or 0 for leaf in self.leaves)
        shares = {leaf.label: max(leaf.share, _LEAST_SHARE) for leaf in self.leaves if leaf.prior is None}
        rest = max(1 - given, _LEAST_SHARE) if shares else 0
        return {
            leaf.label: (leaf.prior or rest * shares[leaf.label] / sum(shares.values())) / (given + rest)
            for leaf in self.leaves
        }

    def prior_array(self) -> np.ndarray:
        """`priors` in the order of the leaves."""
        return np.array(list(self.priors().values()))

    def added(self, name: str, mean: ArrayLike, covariance: ArrayLike) -> ClassTree:
        """With a typed-in class, whose label is the new tree's `last_label`."""
        label = self.last_label + 1
        share = float(np.mean([leaf.share for leaf in self.leaves] or [1]))
        description = Gaussian.of(mean, covariance)
        return self.with_class(TissueClass(label, name, default_color(label), description, share))

    def with_class(self, leaf: TissueClass) -> ClassTree:
        """With a further class, which gets a new label if its own is in use."""
        if any(node.label == leaf.label for node in self.nodes()):
            leaf = replace(leaf, label=self.last_label + 1)
        return replace(self, classes=(*self.classes, leaf))

    def removed(self, label: int) -> ClassTree:
        """Without this class, or without this group and its members."""
        return self._spliced(label, ())

    def renamed(self, label: int, name: str) -> ClassTree:
        return self._spliced(label, [replace(self[label], name=name.strip())])

    def recolored(self, label: int, color: Color) -> ClassTree:
        """`color` is RGB from 0 to 1."""
        return self._spliced(label, [replace(self[label], color=color)])

    def with_prior(self, label: int, prior: float | None) -> ClassTree:
        """None goes back to the share. A group's members divide its prior as they did before."""
        priors = self.priors()
        total = sum(priors[leaf.label] for leaf in self[label].leaves)
        return self.with_leaves(
            lambda leaf: replace(leaf, prior=prior and prior * (priors[leaf.label] / total)), label
        )

    def with_reach(self, label: int, reach: str) -> ClassTree:
        """Confine a class to the surroundings of its strokes ("near"), or not ("everywhere")."""
        return self.with_fields(label, reach=reach)

    def with_gaussian(self, label: int, mean: ArrayLike, covariance: ArrayLike) -> ClassTree:
        """A class that follows a training segment takes no new samples until it is converted back."""
        if isinstance(self[label], Group):
            raise InputError(f"{self[label].name} is a group. Edit its members.")
        return self.with_fields(label, description=Gaussian.of(mean, covariance))

    def as_gaussian(self, label: int) -> ClassTree:
        """With a class described by the mean and covariance of its samples."""
        return self.with_leaves(lambda leaf: replace(leaf, description=leaf.description.as_gaussian()), label)

    def as_samples(self, label: int) -> ClassTree:
        """With samples drawn from a class's Gaussian. They have exactly its mean and covariance."""
        return self.with_leaves(lambda leaf: replace(leaf, description=leaf.description.as_samples()), label)

    def grouped(self, labels: Sequence[int], name: str) -> ClassTree:
        """With a group in the place of the first of `labels`. Its label is the new tree's `last_label`."""
        members = tuple(self[label] for label in dict.fromkeys(labels))
        inner = [node.label for node in walk(members)]
        if len(members) < 2 or len(set(inner)) < len(inner):
            raise InputError("Choose at least two classes to group, none of them inside another.")
        tree = self
        for member in members[1:]:
            tree = tree.removed(member.label)
        return tree._spliced(labels[0], [Group(self.last_label + 1, name, members[0].color, members)])

    def ungrouped(self, label: int) -> ClassTree:
        """With a group's members in its place."""
        group = self[label]
        if not isinstance(group, Group):
            raise InputError(f"{group.name} is not a group.")
        return self._spliced(label, group.members)

    def moved(self, labels: Sequence[int], onto: int | None) -> ClassTree:
        """With classes or groups put into the group `onto`, or with None, at the end of the top level.

        If `onto` is a class, they form a new group with it. A group that is left with one member dissolves.
        """
        inner = {node.label for label in labels for node in walk([self[label]]) if node.label != label}
        nodes = [self[label] for label in dict.fromkeys(labels) if label not in inner]
        if onto in (*labels, *inner):
            raise InputError(f"{self[onto].name} cannot be moved into itself.")
        rest = splice(self.classes, {node.label: () for node in nodes})
        target = next((node for node in walk(rest) if node.label == onto), None)
        if onto is None:
            rest = (*rest, *nodes)
        elif target is None:  # all of a group's members, onto that group
            return self
        elif isinstance(target, Group):
            rest = splice(rest, {onto: [replace(target, members=(*target.members, *nodes))]})
        else:
            name = " + ".join(node.name for node in (target, *nodes))
            rest = splice(rest, {onto: [Group(self.last_label + 1, name, target.color, (target, *nodes))]})
        tree = replace(self, classes=rest)
        for group in walk(rest):
            if isinstance(group, Group) and len(group.members) == 1:
                tree = tree.ungrouped(group.label)
        return tree

    def with_channel_names(self, names: Sequence[str]) -> ClassTree:
        items = tuple(replace(item, name=name) for item, name in zip(self.channels.items, names, strict=True))
        features = tuple(renamed_features(self.features, self.channels.names, names))
        return replace(self, channels=replace(self.channels, items=items), features=features)

    def pooled(self, other: ClassTree) -> ClassTree:
        """With another subject's samples added, in these intensities, to the classes of the same name.

        A class that only `other` has keeps its label if that is free.
        """
        other = moved_to(_in_order_of(other, self), self.channels)
        weight = other.subjects / (self.subjects + other.subjects)
        incoming = {leaf.name.casefold(): leaf for leaf in other.leaves}
        for tree in (self, other):
            if len({leaf.name.casefold() for leaf in tree.leaves}) < len(tree.leaves):
                raise InputError("Classes are pooled by name, but two have the same. Rename one.")

        def merge(leaf: TissueClass) -> TissueClass:
            match = incoming.pop(leaf.name.casefold(), None)
            if match is None:
                return replace(leaf, share=(1 - weight) * leaf.share, segment=None)
            values = np.concatenate([part.description.as_samples().values for part in (leaf, match)])
            share = (1 - weight) * leaf.share + weight * match.share
            lesion = leaf.lesion or match.lesion
            return replace(leaf, description=Samples(values), share=share, segment=None, lesion=lesion)

        pooled = self.with_leaves(merge)
        for leaf in incoming.values():
            pooled = pooled.with_class(replace(leaf, share=weight * leaf.share, segment=None))
        overviews = [tree.channels.overview for tree in (self, other) if tree.channels.overview is not None]
        channels = replace(self.channels, overview=np.concatenate(overviews) if overviews else None)
        return replace(pooled, channels=channels, subjects=self.subjects + other.subjects)

    def emptied(self, channels: Channels, features: tuple[str, ...]) -> ClassTree:
        """The same names, groups and priors on other columns, with blank descriptions yet to be filled."""
        blank = Samples(np.zeros((1, len(channels.items) + len(features))))
        leaves = {leaf.label: [replace(leaf, description=blank)] for leaf in self.leaves}
        return ClassTree(channels, splice(self.classes, leaves), features, self.last_label)

    def with_fields(self, label: int, **fields: Any) -> ClassTree:
        """With new values for fields of the leaves under `label`."""
        return self.with_leaves(lambda leaf: replace(leaf, **fields), label)

    def with_leaves(self, edit: Callable[[TissueClass], TissueClass], label: int | None = None) -> ClassTree:
        """With `edit` applied to every leaf, or to those under `label`."""
        edited = {leaf.label: [edit(leaf)] for leaf in (self if label is None else self[label]).leaves}
        return replace(self, classes=splice(self.classes, edited))

    def _spliced(self, label: int, nodes: Sequence[Node]) -> ClassTree:
        return replace(self, classes=splice(self.classes, {self[label].label: nodes}))


def moved_to(tree: ClassTree, channels: Channels) -> ClassTree:
    """The same classes in the intensities of another scan, whose channels are in the tree's order."""
    old, new = tree.channels.levels, tree.channels.levels_in(channels)
    # Derived features come from normalised channels, so they stay as they are.
    factor, offset = np.ones(len(tree.columns)), np.zeros(len(tree.columns))
    factor[: len(old.scale)] = new.scale / old.scale
    offset[: len(old.scale)] = new.centre - old.centre * new.scale / old.scale
    items = tuple(
        channel.with_levels(float(centre), float(scale))
        for channel, centre, scale in zip(tree.channels.items, new.centre, new.scale, strict=True)
    )
    overview = tree.channels.overview
    if overview is not None:
        overview = new.undo((overview - old.centre) / old.scale)
    moved = tree.with_leaves(
        lambda leaf: replace(leaf, description=leaf.description.rescaled(factor, offset))
    )
    return replace(moved, channels=Channels(items, tree.channels.normalisation, overview))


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
