"""The nodes of a self-organizing map, as people see them: on their grid, and in the images' units."""

from collections.abc import Sequence
from typing import NamedTuple

from ..base.tables import Table


class MapNode(NamedTuple):
    """`label` is the class that it was merged into, and `share` that of the voxels nearest to it."""

    row: int
    column: int
    label: int
    share: float
    values: dict[str, float]


def node_table(nodes: Sequence[MapNode]) -> Table:
    rows = [(node.row + 1, node.column + 1, node.label, node.share, *node.values.values()) for node in nodes]
    return Table("Map nodes", ("Row", "Column", "Class", "Share", *nodes[0].values), rows)
