"""Training segments keep their classes' label values, although Slicer renumbers them between layers."""

from typing import NamedTuple

import slicer

from multispectral.tissue.classes import ClassTree
from MultispectralSlicer.scene.segments import segmentIds


class Painted(NamedTuple):
    """A training segment as it was when it was last used."""

    label: int
    name: str
    color: list[float]


def paintedSegments(
    node: "slicer.vtkMRMLSegmentationNode", known: dict[str, Painted] | None = None
) -> dict[str, Painted]:
    """By segment ID. A new segment keeps its own value, unless another one has or had it."""
    known = known or {}
    taken = {painted.label for painted in known.values()}
    segments = {id: node.GetSegmentation().GetSegment(id) for id in segmentIds(node)}
    highest = max([0, *taken, *(segment.GetLabelValue() for segment in segments.values())])
    found = {}
    for id, segment in segments.items():
        label = known[id].label if id in known else segment.GetLabelValue()
        if id not in known and label in taken:
            label = highest = highest + 1
        taken.add(label)
        # Saving rounds colours, which must not count as a change.
        found[id] = Painted(label, segment.GetName(), [round(part, 4) for part in segment.GetColor()])
    return found


def followed(classes: ClassTree, before: dict[str, Painted], now: dict[str, Painted]) -> ClassTree:
    """The classes after what was done in Segment Editor: segments deleted, renamed or recoloured."""
    ids = {painted.label: id for id, painted in before.items()}
    for leaf in classes.leaves:
        if leaf.segment not in ids:
            continue
        old, new = before[ids[leaf.segment]], now.get(ids[leaf.segment])
        if new is None:
            classes = classes.removed(leaf.label)
            continue
        if new.name != old.name:
            classes = classes.renamed(leaf.label, new.name)
        if new.color != old.color:
            classes = classes.recolored(leaf.label, (new.color[0], new.color[1], new.color[2]))
    return classes
