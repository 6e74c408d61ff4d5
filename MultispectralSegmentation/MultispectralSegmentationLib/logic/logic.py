"""Nodes in, nodes out. Scripts call the plain methods; the panel runs their tasks in the background."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import multispectral
from multispectral.base.errors import InputError
from multispectral.base.progress import Progress, part, silent
from multispectral.settings.classify import ClassifySettings
from multispectral.settings.cluster import ClusterSettings
from multispectral.settings.compare import CompareSettings
from multispectral.settings.measure import MeasureSettings
from multispectral.tissue.classes import ClassTree
from MultispectralSlicer.scene.frame import Frame, placement
from MultispectralSlicer.scene.inputs import Inputs, readInputs
from MultispectralSlicer.scene.scans import scanOf
from MultispectralSlicer.scene.segments import readSegmentation
from MultispectralSlicer.scene.store import AnySegment, Volumes
from MultispectralSlicer.scene.tasks import Task

from .attachedNodes import SCALAR, TABLE, AttachedNodes, Staged
from .output import Extras, Output, OutputData
from .training import withStrokes

if TYPE_CHECKING:
    from multispectral.measures.measurement import Measurement
    from multispectral.tissue.labelling import Classification
    from multispectral.workflows.texture import TextureMaps


class Result(Output):
    """A run's nodes, and the core's `classification` with its `classes` and `warnings`.

    `segmentation` and `labelmap` are nodes. `tables`, `plots` and `volumes` are dictionaries of nodes, and
    `iterations` is a list of them.
    """

    def __init__(self, output: Output, classification: Classification, frame: Frame, extras: Extras) -> None:
        super().__init__(output.segmentation)
        self.classification, self.frame, self.extras = classification, frame, extras

    @property
    def classes(self) -> ClassTree:
        return self.classification.classes

    @property
    def warnings(self) -> list[str]:
        return self.classification.warnings


@dataclass(frozen=True)
class Textures:
    """`ranking` is that one of `tables` which scores every input; it needs training segments."""

    volumes: dict[str, slicer.vtkMRMLScalarVolumeNode]
    tables: dict[str, slicer.vtkMRMLTableNode]
    warnings: list[str]
    ranking: slicer.vtkMRMLTableNode | None


@dataclass(frozen=True)
class Measured:
    """The table nodes by title, and the core's `measurement` with its typed figures."""

    tables: dict[str, slicer.vtkMRMLTableNode]
    measurement: Measurement

    @property
    def warnings(self) -> list[str]:
        return self.measurement.warnings


class MultispectralSegmentationLogic(ScriptedLoadableModuleLogic):
    """A mask or a reference tissue is (segmentation node, ID or name). Refusals raise `InputError`."""

    def cluster(
        self,
        volumes: Volumes,
        settings: ClusterSettings | None = None,
        *,
        mask: AnySegment | None = None,
        output: slicer.vtkMRMLSegmentationNode | None = None,
        extras: Extras | None = None,
        progress: Progress = silent,
    ) -> Result:
        """Find the classes without examples."""
        return self.clusterTask(readInputs(volumes, mask), settings, output, extras).run(progress)

    def classify(
        self,
        volumes: Volumes,
        settings: ClassifySettings | None = None,
        *,
        training: slicer.vtkMRMLSegmentationNode | None = None,
        classes: ClassTree | None = None,
        mask: AnySegment | None = None,
        reference: AnySegment | None = None,
        output: slicer.vtkMRMLSegmentationNode | None = None,
        extras: Extras | None = None,
        progress: Progress = silent,
    ) -> Result:
        """Learn the classes from painted segments, take them from a class tree, or both."""
        inputs = withStrokes(readInputs(volumes, mask, reference), training)
        return self.classifyTask(inputs, settings, classes, output, extras).run(progress)

    def regroup(
        self, result: Result, classes: ClassTree, *, extras: Extras | None = None, progress: Progress = silent
    ) -> Result:
        """Update a result's nodes with other groups, names, colours or priors, without fitting again."""
        return self.regroupTask(result, classes, extras).run(progress)

    def compare(
        self,
        result: slicer.vtkMRMLSegmentationNode,
        reference: slicer.vtkMRMLSegmentationNode,
        settings: CompareSettings | None = None,
        *,
        volume: slicer.vtkMRMLScalarVolumeNode | None = None,
        progress: Progress = silent,
    ) -> slicer.vtkMRMLTableNode:
        """Overlap and distances for each segment, on the grid of `volume`: by default the result's own."""
        return self.compareTask(result, reference, settings, volume).run(progress)

    def measure(
        self,
        segmentation: slicer.vtkMRMLSegmentationNode,
        volumes: Volumes,
        settings: MeasureSettings | None = None,
        *,
        baseline: slicer.vtkMRMLSegmentationNode | None = None,
        progress: Progress = silent,
    ) -> Measured:
        """Each segment's size, what the volumes show in it, and its change since a baseline."""
        return self.measureTask(segmentation, readInputs(volumes, copy=False), settings, baseline).run(
            progress
        )

    def textureMaps(
        self,
        volumes: Volumes,
        *,
        training: slicer.vtkMRMLSegmentationNode | None = None,
        mask: AnySegment | None = None,
        progress: Progress = silent,
    ) -> Textures:
        """Each channel's texture maps and, given training segments, how well each input separates them."""
        return self.textureTask(withStrokes(readInputs(volumes, mask, copy=False), training)).run(progress)

    def clusterTask(
        self,
        inputs: Inputs,
        settings: ClusterSettings | None,
        output: slicer.vtkMRMLSegmentationNode | None,
        extras: Extras | None,
        edited: ClassTree | None = None,
    ) -> Task[Result]:
        """The names, groups and priors of `edited` are kept if the same clusters are found again."""

        def job(progress: Progress) -> Classification:
            found = multispectral.cluster(inputs.images, settings, mask=inputs.mask, progress=progress)
            if edited is None or not _sameClusters(edited, found.classes):
                return found
            return found.regrouped(edited, part(progress, 1, 1))

        return _labellingTask(job, inputs.frame, inputs.nodes, output, extras)

    def classifyTask(
        self,
        inputs: Inputs,
        settings: ClassifySettings | None,
        classes: ClassTree | None,
        output: slicer.vtkMRMLSegmentationNode | None,
        extras: Extras | None,
    ) -> Task[Result]:
        def job(progress: Progress) -> Classification:
            return multispectral.classify(
                inputs.images,
                settings,
                training=inputs.strokes,
                classes=classes,
                mask=inputs.mask,
                reference=inputs.reference,
                progress=progress,
            )

        return _labellingTask(job, inputs.frame, inputs.nodes, output, extras)

    def regroupTask(self, result: Result, classes: ClassTree, extras: Extras | None) -> Task[Result]:
        job, frame = partial(result.classification.regrouped, classes), result.frame
        return _labellingTask(job, frame, [frame.reference], result.segmentation, extras or result.extras)

    def compareTask(
        self,
        result: slicer.vtkMRMLSegmentationNode,
        reference: slicer.vtkMRMLSegmentationNode,
        settings: CompareSettings | None,
        volume: slicer.vtkMRMLScalarVolumeNode | None = None,
    ) -> Task[slicer.vtkMRMLTableNode]:
        volume = volume or Output(result).source
        if volume is None:
            raise InputError(_("The volume that {name} was made from is gone.").format(name=result.GetName()))
        first, second = (readSegmentation(node, Frame(volume)) for node in (result, reference))
        return Task(
            lambda progress: multispectral.compare(first, second, settings, progress=progress),
            Output(result).addTable,
            [result, reference],
        )

    def measureTask(
        self,
        node: slicer.vtkMRMLSegmentationNode,
        inputs: Inputs,
        settings: MeasureSettings | None,
        baseline: slicer.vtkMRMLSegmentationNode | None,
    ) -> Task[Measured]:
        now, before = (
            item and readSegmentation(item, _ownFrame(item, inputs.frame)) for item in (node, baseline)
        )

        def compute(progress: Progress) -> Measurement:
            return multispectral.measure(now, inputs.images, settings, baseline=before, progress=progress)

        def finish(found: Measurement) -> Measured:
            return Measured(Output(node).replaceMeasurements(found.tables), found)

        return Task(compute, finish, [*inputs.nodes, node, baseline]).watching()

    def textureTask(self, inputs: Inputs) -> Task[Textures]:
        def compute(progress: Progress) -> tuple[TextureMaps, dict[str, Staged]]:
            found = multispectral.texture_maps(
                inputs.images, training=inputs.strokes, mask=inputs.mask, progress=progress
            )
            return found, {volume.name: Staged.of(volume) for volume in found.maps}

        def finish(computed: tuple[TextureMaps, dict[str, Staged]]) -> Textures:
            (found, maps), attached = computed, self._textureNodes()
            attached.releaseEdited(inputs.nodes)
            for name, staged in maps.items():
                attached.writeVolume(name, staged, inputs.frame)
            tables = {title: attached.writeTable(table) for title, table in found.tables.items()}
            attached.removeStale()
            ranking = tables[found.kld.ranking.title] if found.kld else None
            return Textures(attached.nodes(SCALAR), tables, found.warnings, ranking)

        return Task(compute, finish, inputs.nodes).watching()

    def textureTables(self) -> dict[str, slicer.vtkMRMLTableNode]:
        return self._textureNodes().nodes(TABLE)

    def _textureNodes(self) -> AttachedNodes:
        return AttachedNodes(self.getParameterNode(), _("Texture"))


def _ownFrame(node: slicer.vtkMRMLSegmentationNode, frame: Frame) -> Frame:
    """That of the volume it was drawn on, as resampling changes sizes. Under a warp only `frame` will do."""
    scan = scanOf(node)
    if not (scan.IsA(SCALAR) and scan.GetImageData()):
        return frame
    return frame if any(placement(item, None) is None for item in (scan, frame.reference)) else Frame(scan)


def _sameClusters(edited: ClassTree, found: ClassTree) -> bool:
    means = {leaf.label: leaf.description.as_gaussian().mean for leaf in found.leaves}
    return (bool(edited.leaves) and edited.columns == found.columns) and all(
        leaf.label in means and np.allclose(leaf.description.as_gaussian().mean, means[leaf.label], atol=0)
        for leaf in edited.leaves
    )


def _labellingTask(
    job: Callable[[Progress], Classification],
    frame: Frame,
    inputs: Sequence[slicer.vtkMRMLNode],
    node: slicer.vtkMRMLSegmentationNode | None,
    extras: Extras | None,
) -> Task[Result]:
    wanted = extras or Extras()

    def compute(progress: Progress) -> tuple[Classification, OutputData]:
        classification = job(part(progress, 0, 0.95))
        progress(0.95, "Preparing the outputs")
        return classification, OutputData.of(classification, wanted, part(progress, 0.95, 1))

    def finish(computed: tuple[Classification, OutputData]) -> Result:
        frame.check()
        output = Output.forRun(node, inputs)
        output.write(computed[1], frame, inputs)
        return Result(output, computed[0], frame, wanted)

    return Task(compute, finish, [*inputs, node])
