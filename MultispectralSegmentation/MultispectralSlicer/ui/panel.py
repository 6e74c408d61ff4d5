"""The life of a module's panel: following the scene, and running one job at a time."""

import re
from pathlib import Path
from typing import Any, Protocol, TypeVar

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

import multispectral
from multispectral.base.errors import InputError

from ..scene.store import Store
from .controls import column, label, showText
from .jobs import JobRunner
from .samePatient import SamePatient

_BUNDLED_CORE = Path(__file__).parents[2] / "multispectral" / "__init__.py"


class Refreshable(Protocol):
    def refresh(self) -> None: ...


Part = TypeVar("Part", bound=Refreshable)


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """Subclasses set `logicClass`, add their controls to `layout` in `build`, and may extend the rest.

    Controls write to `store`; `refresh` then shows the store, and must not write to it.
    """

    logicClass: type
    storeClass = Store

    def __init__(self, parent: "qt.QWidget | None" = None) -> None:
        # In this order, because without a parent Slicer's class calls `setup` at once.
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def build(self, layout: "qt.QVBoxLayout") -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Called when the store, the scene's nodes, their segments or the job's state have changed."""
        for part in self._parts:
            part.refresh()

    def segmentsEdited(self, node: "slicer.vtkMRMLSegmentationNode") -> None:
        """Called when any segmentation's voxels or segments change, whichever module is showing."""

    def sceneClosing(self) -> None:
        """The place to let go of nodes and prepared work."""
        self.jobs.cancel()
        self.jobs.say("")

    def scanChanged(self) -> None:
        """Called once the store has gone over to another scan, where no earlier job may write."""
        self.sceneClosing()

    def follow(self, part: Part) -> Part:
        """Have `refresh` reach a picker, a form or anything else with that method."""
        self._parts.append(part)
        return part

    def setup(self) -> None:
        super().setup()
        self.logic = self.logicClass()
        self.store = self.storeClass(self.logic.getParameterNode)
        self.jobs = JobRunner(self.update)
        self._parts: list[Refreshable] = []
        self._shadowing = _shadowingProblem()
        self._updating = True
        self._closed = False
        self.problemLabel, self.body = label(), column()
        self.layout.addWidget(self.problemLabel)
        self.layout.addWidget(self.body)
        self._scan: int | None = self.store.scan
        self.samePatient = self.follow(SamePatient(self.store.nodes, self.update))
        self.body.layout().addWidget(self.samePatient.widget)
        self.build(self.body.layout())
        self.layout.addStretch(1)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.StartImportEvent, self._onSceneClosing)  # it may replace every choice
        self.addObserver(scene, scene.EndBatchProcessEvent, self.update)
        self.addObserver(scene, scene.NodeAddedEvent, self._onNodeAdded)
        self.addObserver(scene, scene.NodeRemovedEvent, self._onNodeRemoved)
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            self._watchSegments(node)
        self._updating = False
        self.update()

    def enter(self) -> None:
        self.update()

    def cleanup(self) -> None:
        self._closed = True
        self.removeObservers()
        self.sceneClosing()
        self.jobs.close()

    def update(self, *event: Any) -> None:
        """Refresh, unless that is under way or the scene is busy."""
        if self._updating or self._closed or self.jobs.writing or slicer.mrmlScene.IsBatchProcessing():
            return
        self._updating = True
        try:
            parameters = self.store.parameterNode()
            if not self.hasObserver(parameters, vtk.vtkCommand.ModifiedEvent, self.update):
                self.addObserver(parameters, vtk.vtkCommand.ModifiedEvent, self.update)
            before, self._scan = self._scan, self.store.scan
            if before not in (None, self._scan):
                self.scanChanged()
            problem = self._shadowing or self.store.problem() or self._tryRefresh()
            showText(self.problemLabel, problem)
            self.body.enabled = not problem
        finally:
            self._updating = False

    def _tryRefresh(self) -> str:
        try:
            self.refresh()
        except InputError as error:
            return _("The choices saved in this scene cannot be used. {error}").format(error=error)
        return ""

    def _onSceneClosing(self, caller: Any, event: str) -> None:
        self.sceneClosing()
        self._scan = None

    def _onSegmentsChanged(self, node: "slicer.vtkMRMLSegmentationNode", event: str) -> None:
        if node.GetSaveWithScene():  # no picker lists a preview's segments
            self.update()
        self._onVoxelsChanged(node, event)

    def _onVoxelsChanged(self, node: "slicer.vtkMRMLSegmentationNode", event: str) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.segmentsEdited(node)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, scene: Any, event: str, node: "slicer.vtkMRMLNode") -> None:
        if node.IsA("vtkMRMLSegmentationNode"):
            self._watchSegments(node)
        if node.IsA("vtkMRMLStorableNode"):
            self.update()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeRemoved(self, scene: Any, event: str, node: "slicer.vtkMRMLNode") -> None:
        self._stopObserving(node)
        self.jobs.cancelIfItUses(node)
        self.update()

    def _stopObserving(self, node: "slicer.vtkMRMLNode") -> None:
        """The mixin lets go of a node, and so of its voxels, only when all of its observers are removed."""
        observations = self.Observations
        if any(subject is node for subject, *_rest in observations):
            self.removeObservers()
            for subject, event, method, *_rest in observations:
                if subject is not node:
                    self.addObserver(subject, event, method)

    def _watchSegments(self, node: "slicer.vtkMRMLSegmentationNode") -> None:
        kind = slicer.vtkSegmentation
        for event in (kind.SegmentAdded, kind.SegmentRemoved, kind.SegmentModified):
            self.addObserver(node, event, self._onSegmentsChanged)
        self.addObserver(node, kind.SourceRepresentationModified, self._onVoxelsChanged)


def _shadowingProblem() -> str:
    """A message if a pip-installed core of another version hides the bundled one, or else ""."""
    (bundled,) = re.findall(r'^__version__ = "(.+)"', _BUNDLED_CORE.read_text(encoding="utf-8"), re.MULTILINE)
    if multispectral.__version__ == bundled:
        return ""
    return _(
        "This extension needs its own copy of multispectral, {bundled}, but version {found} in {folder} "
        'hides it. Run slicer.util.pip_uninstall("multispectral") in the Python console, and restart Slicer.'
    ).format(bundled=bundled, found=multispectral.__version__, folder=Path(multispectral.__file__).parent)
