"""The three kinds of edit, by what they need: nothing, the fit, or classifying again."""

from collections.abc import Callable
from typing import Any

from multispectral.tissue.classes import ClassTree
from MultispectralSlicer.ui.jobs import JobRunner

from ..logic.workspace import Workspace

Edit = Callable[[ClassTree], ClassTree]


class ClassEdits:
    """The user can go on while the result is brought up to date: a further edit builds on the last."""

    def __init__(self, workspace: Workspace, jobs: JobRunner, refused: Callable[[], None]) -> None:
        self._workspace, self._jobs, self._refused = workspace, jobs, refused
        self._wanted: ClassTree | None = None
        self._waiting: Callable[[], Any] | None = None

    @property
    def running(self) -> bool:
        return self._jobs.runningFor(self)

    @property
    def classes(self) -> ClassTree | None:
        return self._wanted if self.running else self._workspace.classes

    def restyle(self, edit: Edit) -> None:
        self._make(edit, self._regroup if self.running else self._workspace.restyle)

    def regroup(self, edit: Edit) -> None:
        self._make(edit, self._regroup)

    def redescribe(self, edit: Edit) -> None:
        self._make(edit, self._redescribe)

    def whenDone(self, action: Callable[[], Any]) -> Callable[[], None]:
        """For a button: `action` waits for the edit that is under way, which it would otherwise cancel."""

        def request() -> None:
            if self.running:
                self._waiting = action
            else:
                action()

        return request

    def _make(self, edit: Edit, take: Callable[[ClassTree], None]) -> None:
        classes = self.classes
        assert classes is not None
        edited = self._jobs.perform(lambda: edit(classes))
        if edited is None:
            self._refused()
        else:
            take(edited)

    def _regroup(self, tree: ClassTree) -> None:
        self._wanted, self._waiting = tree, self._waiting if self.running else None
        self._jobs.start(lambda: self._workspace.regroupTask(tree), self._done, owner=self)

    def _redescribe(self, tree: ClassTree) -> None:
        if self.running:
            self._jobs.cancel()
        self._workspace.redescribe(tree)

    def _done(self, result: object) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting is not None:
            waiting()
