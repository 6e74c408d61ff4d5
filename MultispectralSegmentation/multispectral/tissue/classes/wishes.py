"""Edits of a class tree as people type them in settings. Classes go by name or label."""

from collections.abc import Sequence

from ...base.errors import InputError
from ...settings.labelling import LabellingSettings
from .nodes import Node
from .tree import ClassTree


def with_groups_and_priors(tree: ClassTree, settings: LabellingSettings) -> ClassTree:
    """Groups come first, so that a prior can be a group's."""
    for text in settings.group:
        tree = _grouped(tree, text)
    for text in settings.prior:
        tree = _with_prior(tree, text)
    given = [leaf.prior for leaf in tree.leaves if leaf.prior is not None]
    if settings.prior and len(given) < len(tree.leaves) and sum(given) > 1 - 1e-9:
        raise InputError(f"prior: these sum to {sum(given):g}, which leaves nothing for the other classes.")
    return tree


def with_reaches(tree: ClassTree, near: Sequence[str], everywhere: Sequence[str]) -> ClassTree:
    wishes: dict[int, str] = {}
    for reach, names in (("near", near), ("everywhere", everywhere)):
        for name in names:
            for node in _named(tree, name, reach):
                if wishes.setdefault(node.label, reach) != reach:
                    raise InputError(f"{node.name} cannot be both near and everywhere.")
                tree = tree.with_reach(node.label, reach)
    return tree


def _grouped(tree: ClassTree, text: str) -> ClassTree:
    name, _, members = (part.strip() for part in text.rpartition("="))
    nodes = {node.label: node for member in members.split("+") for node in _named(tree, member, "group")}
    if name and len(nodes) == 1:
        return tree.renamed(next(iter(nodes)), name)
    return tree.grouped(list(nodes), name or " + ".join(node.name for node in nodes.values()))


def _with_prior(tree: ClassTree, text: str) -> ClassTree:
    name, _, number = text.rpartition("=")
    try:
        prior = float(number)
    except ValueError:
        prior = 0
    if not (name and 0 < prior <= 1):
        raise InputError(
            f"prior: write a class and a number above 0 and at most 1, as in 2=0.1, not {text!r}."
        )
    for node in _named(tree, name, "prior"):
        tree = tree.with_prior(node.label, prior)
    return tree


def _named(tree: ClassTree, name: str, setting: str) -> list[Node]:
    wanted = name.strip().casefold()
    nodes = [node for node in tree.nodes() if wanted in (node.name.casefold(), str(node.label))]
    if not nodes:
        choices = ", ".join(f"{node.name} ({node.label})" for node in tree.nodes())
        raise InputError(f"{setting}: there is no class {name.strip()!r}. The classes are {choices}.")
    return nodes
