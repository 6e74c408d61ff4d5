"""A segmentation node that holds a result, with the labelmap, tables, plots and volumes that go with it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from multispectral.base.checkpoints import checkpoint
from multispectral.base.progress import Progress, silent
from multispectral.base.tables import Table
from multispectral.image.placement import filled_part
from multispectral.image.segmentation import Segment, Segmentation, SegmentVolume
from multispectral.settings.base import Settings, option
from multispectral.tissue.classes.terminology import tags_for
from MultispectralSlicer.scene import segments
from MultispectralSlicer.scene.edits import Foreseen, edited, stamp
from MultispectralSlicer.scene.frame import Frame, placement
from MultispectralSlicer.scene.segments import segmentIds
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.scene.volumes import addNode

from .attachedNodes import LABELMAP, SCALAR, TABLE, AttachedNodes, Staged
from .plots import CHART, SCATTER, restyleScatter, writePlot, writeScatter

if TYPE_CHECKING:
    from multispectral.tissue.labelling import Classification

UNCERTAINTY = "uncertainty"

# A tag on each segment that a run wrote: its label, then its stamp.
_WRITTEN = "Multispectral.Written"
_MEASURED = "Multispectral.Measured"
_SOURCE = "MultispectralSource"
_COLORS = "vtkMRMLColorTableNode"
_MOST_COLORS = 2**16


@dataclass(frozen=True, kw_only=True)
class Extras(Settings):
    """The volumes that a run makes besides its segmentation and labelmap."""

    posteriors: bool = option(False, "a volume for each class with its probability, from 0 to 1")
    uncertainty: bool = option(
        False, "the probability that a voxel's class is wrong, shown in red: paint there next"
    )
    bias: bool = option(False, "the estimated gain of each corrected channel, where 1 is no drift")
    corrected: bool = option(False, "each corrected channel divided by its gain")
    features: bool = option(
        False, "the further inputs, such as textures, that were computed from the channels"
    )
    iterations: bool = option(False, "a labelmap of the result after each iteration of integrated EM")


@dataclass(frozen=True, eq=False)
class OutputData:
    """Everything that a run puts into the scene, computed before the scene is touched.

    `volumes` are keyed by what follows the segmentation's name in theirs. `samples` are for the scatter
    plot: by label, some voxels' values of `columns`. `labelmaps` are the segmentation's labels, and those
    of any iterations. `foreseen` goes with the segments.
    """

    segmentation: Segmentation
    tables: Sequence[Table] = ()
    labelmaps: Mapping[str, Staged] = field(default_factory=dict)
    foreseen: Sequence[Foreseen] = ()
    volumes: Mapping[str, Staged] = field(default_factory=dict)
    columns: Sequence[str] = ()
    samples: Mapping[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def ofSegments(cls, segmentation: Segmentation, tables: Sequence[Table]) -> OutputData:
        foreseen = []
        for segment in segmentation.segments:
            checkpoint()
            foreseen.append(Foreseen.of(filled_part(segmentation.cropped(segment)), segmentation.grid))
        return cls(
            segmentation, tables, {"labels": Staged.of(segmentation.labels)} if foreseen else {}, foreseen
        )

    @classmethod
    def of(cls, result: Classification, extras: Extras, progress: Progress = silent) -> OutputData:
        wanted = [
            (extras.posteriors, result.posteriors, "probability"),
            (extras.bias, result.bias_fields, "bias field"),
            (extras.corrected, result.corrected, "corrected"),
            (extras.features, result.feature_maps, "map"),
        ]
        volumes = {UNCERTAINTY: Staged.of(result.uncertainty())} if extras.uncertainty else {}
        for asked, make, kind in wanted:
            for number, volume in enumerate(make() if asked else (), 1):
                key = f"{volume.name} {kind}"
                volumes[f"{key} {number}" if key in volumes else key] = Staged.of(volume)
        data = cls.ofSegments(result.segmentation, list(result.tables.values()))
        steps = {
            f"iteration {number}": Staged.of(step.segmentation.labels)
            for number, step in enumerate(result.iterations(progress) if extras.iterations else (), 1)
        }
        return replace(
            data,
            labelmaps={**data.labelmaps, **steps},
            volumes=volumes,
            columns=result.classes.columns,
            samples=result.samples(),
        )


class Output:
    """A run replaces the segments that an earlier run wrote, unless the user has changed them since."""

    def __init__(self, segmentation: slicer.vtkMRMLSegmentationNode) -> None:
        self.segmentation = segmentation

    @classmethod
    def forRun(
        cls, node: slicer.vtkMRMLSegmentationNode | None, inputs: Sequence[slicer.vtkMRMLNode]
    ) -> Output:
        """`node`, unless it is an input, holds surfaces or holds another scan's result: then a new one."""
        if node is not None and node.GetScene() and node not in inputs:
            output = cls(node)
            editable = node.GetSegmentation().GetSourceRepresentationName() == segments.LABELMAP
            if editable and (output.source in inputs or not output._written()):
                return output
        name = _("{volume} classes").format(volume=inputs[0].GetName())
        return cls(addNode("vtkMRMLSegmentationNode", name))

    @property
    def source(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        """The volume on whose grid the result lies."""
        return self.segmentation.GetNodeReference(_SOURCE)

    @property
    def labelmap(self) -> slicer.vtkMRMLLabelMapVolumeNode | None:
        return self._attached().nodes(LABELMAP).get("labels")

    @property
    def iterations(self) -> list[slicer.vtkMRMLLabelMapVolumeNode]:
        nodes = self._attached().nodes(LABELMAP)
        return [node for key, node in nodes.items() if key != "labels"]

    @property
    def volumes(self) -> dict[str, slicer.vtkMRMLScalarVolumeNode]:
        return self._attached().nodes(SCALAR)

    @property
    def tables(self) -> dict[str, slicer.vtkMRMLTableNode]:
        return {key: node for key, node in self._attached().nodes(TABLE).items() if key != SCATTER}

    @property
    def plots(self) -> dict[str, slicer.vtkMRMLPlotChartNode]:
        return {key.removesuffix(" plot"): node for key, node in self._attached().nodes(CHART).items()}

    def write(self, data: OutputData, frame: Frame, inputs: Collection[slicer.vtkMRMLNode] = ()) -> None:
        self._writeSegments(data, frame)
        self.segmentation.SetNodeReferenceID(_SOURCE, frame.reference.GetID())
        attached = self._attached()
        attached.releaseEdited(inputs)
        if data.segmentation.segments:
            _writeLabelmaps(attached, data, frame)
        for key, volume in data.volumes.items():
            node = attached.writeVolume(key, volume, frame)
            if key == UNCERTAINTY:
                styleUncertainty(node)
        for table in data.tables:
            writePlot(attached, table, attached.writeTable(table))
        if data.samples:
            writeScatter(attached, data.columns, data.samples, data.segmentation.segments)
        attached.removeStale()

    def restyle(self, styles: Sequence[Segment]) -> None:
        """Give new names and colours to the segments with these labels, and to what shows them."""
        if SCATTER in self.plots:
            restyleScatter(self.plots[SCATTER], styles)
        if table := self.tables.get("Volumes"):
            names = {str(style.label): style.name for style in styles}
            labelColumn, nameColumn = map(SegmentVolume._fields.index, ("label", "name"))
            for row in range(table.GetNumberOfRows()):
                if name := names.get(table.GetCellText(row, labelColumn)):
                    table.SetCellText(row, nameColumn, name)
        ids = {label: id for id, label in self._unedited().items()}
        colors = self._attached().nodes(_COLORS).get("colors")
        for style in styles:
            if style.label in ids:
                segment = self._segment(ids[style.label])
                for key in tags_for(segment.GetName()):
                    segment.RemoveTag(key)
                for key, value in style.tags.items():
                    segment.SetTag(key, value)
                segment.SetName(style.name)
                segment.SetColor(style.color)
                self._mark(ids[style.label], style.label)
            if colors is not None and style.label < colors.GetNumberOfColors():
                colors.SetColor(style.label, style.name, *style.color, 1)

    def addTable(self, table: Table) -> slicer.vtkMRMLTableNode:
        """It stays until the next run."""
        return self._attached().writeTable(table)

    def replaceMeasurements(self, tables: Sequence[Table]) -> dict[str, slicer.vtkMRMLTableNode]:
        """An earlier measurement's tables go, or its change from a baseline would pass for this one's."""
        for title, node in self.tables.items():
            if node.GetAttribute(_MEASURED) and title not in [table.title for table in tables]:
                slicer.mrmlScene.RemoveNode(node)
        nodes = {table.title: self.addTable(table) for table in tables}
        for node in nodes.values():
            node.SetAttribute(_MEASURED, "true")
        return nodes

    def snapshot(self) -> tuple[Segmentation, Frame] | None:
        """The segments that the next run would replace, and their frame."""
        if self.source is None:
            return None
        frame = Frame(self.source)
        return segments.readSegmentation(self.segmentation, frame, self._unedited()), frame

    def _attached(self) -> AttachedNodes:
        return AttachedNodes(self.segmentation, self.segmentation.GetName())

    def _writeSegments(self, data: OutputData, frame: Frame) -> None:
        node, result = self.segmentation, data.segmentation
        with slicer.util.NodeModify(node):
            for id in filter(self._edited, self._written()):
                self._release(id, [segment.name for segment in result.segments])
            previous = {label: id for id, label in self._written().items()}
            ids = [previous.get(segment.label) or self._freeId(segment) for segment in result.segments]
            segments.writeSegments(result, node, ids, frame, obsolete=list(previous.values()))
            isWarped = placement(frame.reference, node) is None
            for id, segment, foreseen in zip(ids, result.segments, data.foreseen, strict=True):
                self._mark(id, segment.label, None if isWarped else foreseen)

    def _mark(self, id: str, label: int, foreseen: Foreseen | None = None) -> None:
        self._segment(id).SetTag(_WRITTEN, f"{label} {stamp(SegmentChoice(self.segmentation, id), foreseen)}")

    def _release(self, id: str, newNames: Collection[str]) -> None:
        segment = self._segment(id)
        segment.RemoveTag(_WRITTEN)
        if segment.GetName() in newNames:
            segment.SetName(_("{name} (edited)").format(name=segment.GetName()))

    def _freeId(self, segment: Segment) -> str:
        id = f"Class_{segment.label}"
        while self._segment(id):
            id += "_"
        return id

    def _segment(self, id: str) -> slicer.vtkSegment:
        return self.segmentation.GetSegmentation().GetSegment(id)

    def _tag(self, id: str) -> list[str]:
        value = vtk.reference("")
        self._segment(id).GetTag(_WRITTEN, value)
        return str(value).split(" ", 1)

    def _written(self) -> dict[str, int]:
        """The label of each segment that a run wrote, by ID."""
        tags = {id: self._tag(id)[0] for id in segmentIds(self.segmentation)}
        return {id: int(label) for id, label in tags.items() if label}

    def _edited(self, id: str) -> bool:
        return edited(SegmentChoice(self.segmentation, id), self._tag(id)[1])

    def _unedited(self) -> dict[str, int]:
        return {id: label for id, label in self._written().items() if not self._edited(id)}


def styleUncertainty(node: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Red where the class is in doubt, and clear elsewhere."""
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeRed")
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(-0.5, 0.5)
        display.SetInterpolate(False)
        display.SetThreshold(0.1, 1)
        display.SetApplyThreshold(True)


def _writeLabelmaps(attached: AttachedNodes, data: OutputData, frame: Frame) -> None:
    result = data.segmentation
    nodes = [attached.writeVolume(*item, frame, LABELMAP) for item in data.labelmaps.items()]
    count = max(segment.label for segment in result.segments) + 1
    if count > _MOST_COLORS:
        return
    colors = attached.obtain(_COLORS, "colors")
    with slicer.util.NodeModify(colors):
        colors.SetTypeToUser()
        colors.SetNumberOfColors(0)
        colors.SetNumberOfColors(count)
        colors.SetColor(0, "Background", 0, 0, 0, 0)
        for segment in result.segments:
            colors.SetColor(segment.label, segment.name, *segment.color, 1)
    for node in nodes:
        node.GetDisplayNode().SetAndObserveColorNodeID(colors.GetID())
