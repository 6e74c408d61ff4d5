"""When the preview is drawn again, and when it gives way."""

from collections.abc import Sequence

import slicer
from slicer.i18n import tr as _

from MultispectralSlicer.scene.store import Store
from MultispectralSlicer.ui.controls import checkBox
from MultispectralSlicer.ui.jobs import JobRunner
from MultispectralSlicer.ui.liveJob import LiveJob

from ..logic.givingWay import comeBack, giveWay
from ..logic.preview import Preview
from ..logic.workspace import PAINTED, Workspace

# Long enough that the changes of one gesture share a preview.
_DELAY_MS = 50


class LivePreview:
    def __init__(self, workspace: Workspace, store: Store, jobs: JobRunner) -> None:
        self._workspace, self._store, self._jobs = workspace, store, jobs
        self.nodes = Preview(workspace, store)
        self._live = LiveJob(jobs, self, self.nodes.choices, self._start, _DELAY_MS)
        self.box = checkBox(
            _("Live preview"),
            _("Show the result after every stroke, in Segment Editor too."),
            lambda on: self._live.request() if on else self.stop(),
        )

    @property
    def settled(self) -> bool:
        return not self._live.busy and not self._jobs.running

    def refresh(self) -> None:
        if self.box.checked and self._workspace.source != PAINTED:
            self.stop()
        elif self.box.checked:
            self._live.requestIfChanged()

    def segmentsEdited(self, node: "slicer.vtkMRMLSegmentationNode") -> None:
        if self.box.checked and node in self.nodes.segmentationsUsed():
            self._live.request()

    def stop(self) -> None:
        self.box.checked = False
        self._live.cancel()
        self._live.forgetInputs()
        comeBack()
        self.nodes.clear()

    def _start(self) -> None:
        if not self._workspace.obstacle():
            self._jobs.start(self.nodes.task, self._shown, owner=self)

    def _shown(self, warnings: Sequence[str]) -> None:
        output = self._store.node("Output")
        if output is not None and output is not self._store.node("Training"):
            giveWay(output)  # or it would cover the preview
        self._jobs.report(warnings)
