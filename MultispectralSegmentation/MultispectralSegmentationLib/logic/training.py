"""Training segments keep their classes' label values, although Slicer renumbers them between layers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import slicer

from multispectral.tissue.classes import ClassTree
from MultispectralSlicer.scene.inputs import Inputs
from MultispectralSlicer.scene.segments import readSegmentation, segmentIds


class TrainingSegment(NamedTuple):
    """A training segment as it was when it was last used."""

    label: int
    name: str
    color: list[float]


def paintedSegments(
    node: "slicer.vtkMRMLSegmentationNode", known: dict[str, TrainingSegment] | None = None
) -> dict[str, TrainingSegment]:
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
        found[id] = TrainingSegment(label, segment.GetName(), [round(part, 4) for part in segment.GetColor()])
    return found


def withStrokes(
    inputs: Inputs,
    node: "slicer.vtkMRMLSegmentationNode | None",
    painted: Mapping[str, TrainingSegment] | None = None,
) -> Inputs:
    if node is None:
        return inputs
    labels = {id: segment.label for id, segment in (painted or paintedSegments(node)).items()}
    return replace(inputs, nodes=[*inputs.nodes, node], strokes=readSegmentation(node, inputs.frame, labels))


def withSegmentEdits(
    classes: ClassTree, before: dict[str, TrainingSegment], now: dict[str, TrainingSegment]
) -> ClassTree:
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
