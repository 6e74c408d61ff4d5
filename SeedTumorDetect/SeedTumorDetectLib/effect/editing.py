"""Outlines into the editor's segments, by the editor's own calls, so that its masking and Undo hold."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import slicer

from multispectral.image.placement import filled_part
from multispectral.image.volume import Volume
from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.segments import (
    croppedMask,
    labelmapGrid,
    labelmapOf,
    ownGrid,
    tagAsComputed,
)
from MultispectralSlicer.scene.store import Channel, SegmentChoice
from MultispectralSlicer.scene.tasks import Task

from ..outlining.outliner import Mark, Outline, Outliner
from ..outlining.patches import labelsOn
from ..outlining.records import keyOf, recordOf


class Step(NamedTuple):
    """A mark, with what was chosen when it was made. Without one, the segment's marks are answered again."""

    segment: SegmentChoice
    mark: Mark | None
    channels: Sequence[Channel]
    settings: DetectSettings


def stepTask(effect: Any, outliner: Outliner, step: Step) -> Task[list[str]] | None:
    """None if the segment has gone, or the editor has left its segmentation."""
    if not _isEditable(effect, step.segment):
        return None
    write = partial(_write, effect, step.segment)
    return outliner.task(
        step.channels, step.settings, step.segment, step.mark, write, ownGrid(step.segment.node)
    )


def _isEditable(effect: Any, segment: SegmentChoice) -> bool:
    editor = effect.parameterSetNode()
    return bool(editor and editor.GetSegmentationNode() is segment.node and SegmentChoice.existing(*segment))


def _write(effect: Any, segment: SegmentChoice, outline: Outline) -> list[str]:
    if not _isEditable(effect, segment):
        return []
    if outline.labels is None:
        return outline.warnings
    node, editor, record = segment.node, effect.parameterSetNode(), recordOf(segment)
    ids = record.segmentIds if record and len(outline.segments) > 1 else [segment.segmentId]
    labels, previous = outline.frame.toNode(outline.labels, node), keyOf(segment) if record else ""
    effect.saveStateForUndo()
    # The user may have selected another segment meanwhile, and masking goes by the selected one.
    with slicer.util.NodeModify(editor):
        selected = editor.GetSelectedSegmentID()
        for label, id in enumerate(ids, 1):
            if member := SegmentChoice.existing(node, id):
                editor.SetSelectedSegmentID(id)
                _modify(effect, member, Volume(labels.array == label, labels.grid))
                tagAsComputed(member.segment)
        editor.SetSelectedSegmentID(selected)
    outline.record(node, ids, previous, record and record.inputs)
    return outline.warnings


def _modify(effect: Any, segment: SegmentChoice, wanted: Volume) -> None:
    """Only what changes is handed over, so that other segments lose no more than they would to a brush."""
    modes, present = slicer.qSlicerSegmentEditorAbstractEffect, croppedMask(*segment)
    grid = labelmapGrid(reference := effect.referenceGeometryImage())
    lattice = grid.subgrid(-np.array(reference.GetExtent()[4::-2]), 1, grid.shape)
    for mode, voxels, known in (
        (modes.ModificationModeRemove, present, wanted),
        (modes.ModificationModeAdd, wanted, present),
    ):
        if box := voxels and grid.box_around(voxels.grid):
            near = grid.crop(box)
            if change := filled_part(Volume(labelsOn(near, voxels) > labelsOn(near, known), near)):
                # The editor's default modifier spans the whole scan, and so would its work.
                effect.modifySelectedSegmentByLabelmap(labelmapOf(change, lattice), mode)
