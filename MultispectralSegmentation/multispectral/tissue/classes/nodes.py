"""The entries of a class tree: classes, and groups of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...base.errors import InputError
from ...classifiers.descriptions import Description
from ...image.segmentation import Color

REACHES = ("auto", "near", "everywhere")
_MAX_LABEL = 2**31 - 1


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
    one of `REACHES`. `segment` is the value of the training segment that the class follows, if any. A
    `lesion` was outlined in a brain and fitted none of its normal tissues.
    """

    description: Description
    share: float = 1.0
    prior: float | None = None
    reach: str = "auto"
    segment: int | None = None
    lesion: bool = False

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


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, Group):
            yield from walk(node.members)


def splice(nodes: Sequence[Node], replacements: Mapping[int, Sequence[Node]]) -> tuple[Node, ...]:
    """`nodes` with some labels replaced at any depth. A group that is left empty goes too."""
    result: list[Node] = []
    for node in nodes:
        if node.label in replacements:
            result += replacements[node.label]
        elif isinstance(node, TissueClass):
            result.append(node)
        elif members := splice(node.members, replacements):
            result.append(replace(node, members=members))
    return tuple(result)
