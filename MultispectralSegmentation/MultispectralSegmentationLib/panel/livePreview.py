"""When the preview is drawn again, and when it gives way."""

from collections.abc import Hashable, Sequence

import qt
import slicer
from slicer.i18n import tr as _

from MultispectralSlicer.scene.store import Store
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.controls import checkBox
from MultispectralSlicer.ui.jobs import JobRunner

from ..logic.preview import Preview
from ..logic.workspace import PAINTED, Workspace

# Long enough that the changes of one gesture share a preview.
_DELAY_MS = 50


class LivePreview:
    def __init__(self, workspace: Workspace, store: Store, jobs: JobRunner) -> None:
        self._workspace, self._store, self._jobs = workspace, store, jobs
        self.nodes = Preview(workspace, store)
        self._drawn: Hashable = None
        self._task: Task | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(_DELAY_MS)
        self._timer.connect("timeout()", self._start)
        self.box = checkBox(
            _("Live preview"),
            _("Show the result after every stroke, in Segment Editor too."),
            lambda on: self.refresh() if on else self.stop(),
        )

    @property
    def settled(self) -> bool:
        return not self._timer.isActive() and not self._jobs.running

    @property
    def otherJobRuns(self) -> bool:
        return self._jobs.task is not None and self._jobs.task is not self._task

    def refresh(self) -> None:
        if self.box.checked and self._workspace.source != PAINTED:
            self.stop()
        elif self.box.checked and self.nodes.recipe() != self._drawn:
            self._timer.start()

    def segmentsEdited(self, node: "slicer.vtkMRMLSegmentationNode") -> None:
        if self.box.checked and node in self.nodes.segmentationsUsed():
            self._drawn = None
            self._timer.start()

    def stop(self) -> None:
        self.box.checked = False
        self._timer.stop()
        if not self.otherJobRuns:
            self._jobs.cancel()
        self._drawn = self._task = None
        if self.nodes.segmentation is not None:
            self._showOutput(True)
        self.nodes.clear()

    def _start(self) -> None:
        if self.otherJobRuns:
            return  # the refresh at that job's end comes back here
        self._drawn = self.nodes.recipe()
        if not self._workspace.obstacle():
            self._jobs.start(self._prepare, self._shown)

    def _prepare(self) -> Task[list[str]]:
        self._task = self.nodes.task()
        return self._task

    def _shown(self, warnings: Sequence[str]) -> None:
        self._showOutput(False)
        self._jobs.report(warnings)

    def _showOutput(self, visible: bool) -> None:
        """The last result would cover the preview."""
        output = self._store.node("Output")
        if output is not None and output is not self._store.node("Training"):
            output.SetDisplayVisibility(visible)
