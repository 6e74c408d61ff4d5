"""The module's steps for scripts: nodes in, nodes out. The panel runs the same tasks in the background."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from multispectral.base.errors import InputError
from multispectral.base.progress import Progress, silent
from multispectral.settings.detect import DetectSettings
from multispectral.settings.measure import MeasureSettings
from multispectral.settings.targets import TargetSettings
from MultispectralSlicer.scene.store import AnySegment, SegmentChoice, Volumes, asChannels, asSegment
from MultispectralSlicer.scene.tasks import Task

from .alignment import Alignment, alignTask
from .choices import Choices
from .defaults import setPlanning
from .exporting import exportTask
from .lesions import Lesion, Lesions
from .measuring import measureTask
from .placing import placeObstacle
from .plans import ListedSegment, Plan, allPlans, selectPlan, setSegmentList
from .targets import Targets, TargetSegments

if TYPE_CHECKING:
    from multispectral.io.dicom.export import Export
    from multispectral.measures.measurement import Measurement


class SeedTumorDetectLogic(ScriptedLoadableModuleLogic):
    """Refusals raise `multispectral.InputError`, and a `progress` callback can cancel by raising."""

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self.store = Choices(self.getParameterNode)
        self.lesions = Lesions(self.store)
        self.targets = Targets(self.store, self.lesions.outliner)

    def detect(
        self,
        volumes: Volumes,
        settings: DetectSettings,
        progress: Progress = silent,
        *,
        marks: "slicer.vtkMRMLLabelMapVolumeNode | None" = None,
    ) -> Lesion:
        """Outline a lesion as the draft segment. Volumes are nodes, or (node, role). Points are world RAS."""
        return self.lesions.outlineTask(asChannels(volumes), settings, marks).run(progress)

    def accept(self, name: str = "") -> SegmentChoice:
        """Keep the draft, so that the next outline is another segment. Of parts, it returns the first."""
        return self.lesions.draft.accept(name)[0]

    def measure(
        self,
        segmentation: "slicer.vtkMRMLSegmentationNode",
        volumes: Volumes,
        settings: MeasureSettings | None = None,
        *,
        baseline: "slicer.vtkMRMLSegmentationNode | None" = None,
        progress: Progress = silent,
    ) -> "Measurement":
        """The core's figures of each segment and each lesion in it, also as table nodes."""
        settings = settings or MeasureSettings(lesions=True)
        return measureTask(self.store, segmentation, asChannels(volumes), settings, baseline).run(progress)

    def align(
        self,
        moving: "slicer.vtkMRMLScalarVolumeNode",
        fixed: "slicer.vtkMRMLScalarVolumeNode",
        others: Sequence["slicer.vtkMRMLTransformableNode"] = (),
        progress: Progress = silent,
    ) -> Alignment:
        """Put `moving`, `others` and the segmentations drawn on them under a rigid transform."""
        return alignTask(moving, fixed, others).run(progress)

    def makeTargets(
        self,
        planning: "slicer.vtkMRMLScalarVolumeNode",
        gtv: Sequence[AnySegment],
        settings: TargetSettings | None = None,
        *,
        barriers: Sequence[tuple[AnySegment, float]] = (),
        inside: AnySegment | None = None,
        suffix: str = "",
        anatomy: bool = True,
        align: bool = True,
        progress: Progress = silent,
    ) -> TargetSegments:
        """Store these steps in the scene and run them. Each barrier comes with its allowance in mm.

        With `anatomy`, a head's parts are found and limit the CTV. With `align`, a scan that nothing has put
        in the planning image's place is aligned to it first.
        """
        parts = [ListedSegment(asSegment(item)) for item in gtv]
        walls = [ListedSegment(asSegment(item), allowedMm) for item, allowedMm in barriers]
        limit = inside and asSegment(inside)
        plan = Plan(self.store)
        with self.store.batch():
            selectPlan(self.store, suffix)
            setPlanning(self.store, planning)
            self.store.setValue("AlignFirst", align)
            plan.setValue("UseAnatomy", anatomy)
            plan.setValue("WithoutOedema", False)
            setSegmentList(plan, "Parts", parts)
            setSegmentList(plan, "Barriers", walls)
            plan.setSegment("Inside", limit)
            plan.setSettings(settings or TargetSettings())
        return self._update(plan, progress)

    def outOfDate(self) -> list[str]:
        """The names of the targets whose inputs or settings have changed since they were made."""
        return [state.name for state in self.targets.allStates() if state.outOfDate]

    def updateTargets(self, progress: Progress = silent) -> list[TargetSegments]:
        """Run the stored steps of every set of targets again."""
        plans = [plan for plan in allPlans(self.store) if self.targets.states(plan)]
        return [self._update(plan, progress) for plan in plans]

    def export(
        self,
        path: "str | os.PathLike[str]",
        series: "str | os.PathLike[str] | None" = None,
        *,
        format: str = "rtstruct",
        others: Sequence[AnySegment] = (),
        into: "str | os.PathLike[str] | None" = None,
        overwrite: bool = False,
        anywhere: bool = False,
        progress: Progress = silent,
    ) -> "Export":
        """Write all targets, and `others`, on the series in the folder `series` or in the DICOM database.

        With `into`, the file is a copy of that structure set, with ours added. With `anywhere`, a structure
        in air or beyond the series is not refused.
        """
        if os.path.exists(path) and not overwrite:
            raise InputError(_("{path} exists. Pass overwrite=True to replace it.").format(path=path))
        segments = [asSegment(item) for item in others]
        return self.exportTask(path, series, format, segments, into, anywhere).run(progress)

    def exportObstacle(self, others: Sequence[SegmentChoice]) -> str:
        """Why nothing can be exported now, or ""."""
        if self.targets.planning is None:
            return _("Choose the planning image.")
        if names := self.outOfDate():
            return _("Out of date: {names}. Update the targets first.").format(names=", ".join(names))
        if not (others or self.targets.allStates()):
            return _("Make the targets first.")
        return placeObstacle(self.store, others)

    def exportTask(
        self,
        path: "str | os.PathLike[str]",
        series: "str | os.PathLike[str] | None",
        format: str,
        others: Sequence[SegmentChoice],
        into: "str | os.PathLike[str] | None" = None,
        anywhere: bool = False,
    ) -> "Task[Export]":
        self.targets.signatures.clear()  # a script can change voxels without telling Slicer
        if obstacle := self.exportObstacle(others):
            raise InputError(obstacle)
        self.targets.checkNesting()
        segments = dict.fromkeys([*(state.segment for state in self.targets.allStates()), *others])
        return exportTask(self.targets.planning, list(segments), path, series, format, into, anywhere)

    def _update(self, plan: Plan, progress: Progress) -> TargetSegments:
        while scan := self.targets.nextToAlign(plan):
            self.targets.alignTask(scan).run(progress)
        notes = []
        while lesion := self.targets.nextToCut(plan):
            notes += self.targets.cores.task(lesion).run(progress)
        made = self.targets.updateTask(plan).run(progress)
        return made._replace(warnings=notes + made.warnings)
