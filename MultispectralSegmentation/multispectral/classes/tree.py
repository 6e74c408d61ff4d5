"""The class tree. It never changes: every edit returns a new tree, so undo is keeping the old one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..features.derived import feature_names
from ..limits import MAX_CLASSES
from ..scan import Scan
from ..segmentation import Color, Segment, default_color
from .channels import Channels
from .descriptions import Description, Gaussian, Samples

REACHES = ("auto", "near", "everywhere")
_MAX_LABEL = 2**31 - 1
# A class that a scan happens to lack must stay possible in the next one.
_LEAST_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class _Named:
    label: int
    name: str
    color: Color

    def __post_init__(self) -> None:
        if not 1 <= self.label <= _MAX_LABEL:
            raise InputError(f"{self.name}: the label must lie between 1 and {_MAX_LABEL}.")
        if not self.name.strip():
            raise InputError(f"Class {self.label} needs a name.")
        if len(self.color) != 3 or not all(0 <= part <= 1 for part in self.color):
            raise InputError(f"{self.name}: a colour is three numbers from 0 to 1.")


@dataclass(frozen=True, eq=False)
class TissueClass(_Named):
    """A leaf of the tree.

    `share` is the part of its scan that the class filled; `prior`, if set, is used in its place. `reach` is
    one of `REACHES`. `segment` is the value of the training segment that the class follows, if any.
    """

    description: Description
    share: float = 1.0
    prior: float | None = None
    reach: str = "auto"
    segment: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.share <= 1:
            raise InputError(f"{self.name}: the share must lie between 0 and 1.")
        if self.prior is not None and not 0 < self.prior <= 1:
            raise InputError(f"{self.name}: the prior must be above 0 and at most 1.")
        if self.reach not in REACHES:
            raise InputError(f"{self.name}: the reach must be one of {', '.join(REACHES)}.")

    @property
    def leaves(self) -> tuple[TissueClass, ...]:
        return (self,)


@dataclass(frozen=True, eq=False)
class Group(_Named):
    """Classes that act as one. The members keep their labels, and get them back when it is ungrouped."""

    members: tuple[Node, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.members:
            raise InputError(f"{self.name}: a group needs members.")

    @property
    def leaves(self) -> tuple[TissueClass, ...]:
        return tuple(leaf for member in self.members for leaf in member.leaves)


Node = TissueClass | Group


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

    @classmethod
    def for_scan(cls, scan: Scan, voxels: np.ndarray, features: Sequence[str] = ()) -> ClassTree:
        """An empty tree. `voxels` are the scan's, in their own intensities; further columns are ignored."""
        channels = Channels.measure(scan.names, scan.roles, voxels[:, : len(scan.names)])
        return cls(channels, features=tuple(features))

    @classmethod
    def from_gaussians(
        cls,
        scan: Scan,
        voxels: np.ndarray,
        means: np.ndarray,
        covariances: np.ndarray,
        shares: np.ndarray,
        features: Sequence[str] = (),
    ) -> ClassTree:
        """The classes of an unsupervised result, labelled from 1."""
        classes = tuple(
            TissueClass(label, f"Class {label}", default_color(label), Gaussian(mean, spread), float(share))
            for label, (mean, spread, share) in enumerate(zip(means, covariances, shares, strict=True), 1)
        )
        return replace(cls.for_scan(scan, voxels, features), classes=classes)

    @property
    def columns(self) -> list[str]:
        return [*self.channels.names, *self.features]

    @property
    def leaves(self) -> tuple[TissueClass, ...]:
        return tuple(leaf for node in self.classes for leaf in node.leaves)

    def nodes(self) -> Iterator[Node]:
        """Every class and group, each group before its members."""
        return _walk(self.classes)

    def __getitem__(self, label: int) -> Node:
        for node in self.nodes():
            if node.label == label:
                return node
        raise InputError(f"There is no class with the label {label}.")

    def segments(self) -> list[Segment]:
        return [Segment(node.label, node.name, node.color) for node in self.classes]

    def priors(self) -> dict[int, float]:
        """Each leaf's prior, by label. Those that are not set divide the rest by their shares."""
        given = sum(leaf.prior or 0 for leaf in self.leaves)
        shares = {leaf.label: max(leaf.share, _LEAST_SHARE) for leaf in self.leaves if leaf.prior is None}
        rest = max(1 - given, _LEAST_SHARE) if shares else 0
        return {
            leaf.label: (leaf.prior or rest * shares[leaf.label] / sum(shares.values())) / (given + rest)
            for leaf in self.leaves
        }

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
        return self._spliced(label, ())

    def renamed(self, label: int, name: str) -> ClassTree:
        return self._spliced(label, [replace(self[label], name=name.strip())])

    def recolored(self, label: int, color: Color) -> ClassTree:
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
        return self.with_leaves(lambda leaf: replace(leaf, description=leaf.description.as_gaussian()), label)

    def as_samples(self, label: int) -> ClassTree:
        return self.with_leaves(lambda leaf: replace(leaf, description=leaf.description.as_samples()), label)

    def grouped(self, labels: Sequence[int], name: str) -> ClassTree:
        """With a group in the place of the first of `labels`. Its label is the new tree's `last_label`."""
        members = tuple(self[label] for label in dict.fromkeys(labels))
        inner = [node.label for node in _walk(members)]
        if len(members) < 2 or len(set(inner)) < len(inner):
            raise InputError("Choose at least two classes to group, none of them inside another.")
        tree = self
        for member in members[1:]:
            tree = tree.removed(member.label)
        return tree._spliced(labels[0], [Group(self.last_label + 1, name, members[0].color, members)])

    def ungrouped(self, label: int) -> ClassTree:
        group = self[label]
        if not isinstance(group, Group):
            raise InputError(f"{group.name} is not a group.")
        return self._spliced(label, group.members)

    def pooled(self, other: ClassTree) -> ClassTree:
        """With another subject's samples added to the classes of the same name."""
        from .transfer import pool  # which builds on this module

        return pool(self, other)

    def emptied(self, channels: Channels, features: tuple[str, ...]) -> ClassTree:
        """The same names, groups and priors on other columns, with blank descriptions yet to be filled."""
        blank = Samples(np.zeros((1, len(channels.items) + len(features))))
        leaves = {leaf.label: [replace(leaf, description=blank)] for leaf in self.leaves}
        return ClassTree(channels, _splice(self.classes, leaves), features, self.last_label)

    def with_fields(self, label: int, **fields: Any) -> ClassTree:
        """With new values for fields of the leaves under `label`."""
        return self.with_leaves(lambda leaf: replace(leaf, **fields), label)

    def with_leaves(self, edit: Callable[[TissueClass], TissueClass], label: int | None = None) -> ClassTree:
        """With `edit` applied to every leaf, or to those under `label`."""
        edited = {leaf.label: [edit(leaf)] for leaf in (self if label is None else self[label]).leaves}
        return replace(self, classes=_splice(self.classes, edited))

    def _spliced(self, label: int, nodes: Sequence[Node]) -> ClassTree:
        return replace(self, classes=_splice(self.classes, {self[label].label: nodes}))


def _walk(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, Group):
            yield from _walk(node.members)


def _splice(nodes: Sequence[Node], replacements: Mapping[int, Sequence[Node]]) -> tuple[Node, ...]:
    """`nodes` with some labels replaced at any depth. A group that is left empty goes too."""
    result: list[Node] = []
    for node in nodes:
        if node.label in replacements:
            result += replacements[node.label]
        elif isinstance(node, TissueClass):
            result.append(node)
        elif members := _splice(node.members, replacements):
            result.append(replace(node, members=members))
    return tuple(result)
