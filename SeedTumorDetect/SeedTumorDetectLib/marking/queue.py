"""Marks that wait for their outline."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

import qt

from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.jobs import JobRunner

from ..outlining.outliner import Overtaken

Step = TypeVar("Step")


class MarkQueue(Generic[Step]):
    """Takes steps in turn, so that none is dropped however fast the hand, and each can be undone by itself.

    A step's task gives its warnings. Call `advance` whenever the jobs' state has changed.
    """

    def __init__(
        self,
        jobs: JobRunner,
        owner: object,
        prepare: Callable[[Step], Task[list[str]] | None],
        changed: Callable[[], None],
    ) -> None:
        self._jobs, self._owner, self._prepare, self._changed = jobs, owner, prepare, changed
        self.steps: list[Step] = []
        self._started = False
        self._told: list[str] = []  # by earlier tries of the present step
        self._timer = qt.QTimer(jobs.widget)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._takeNext)

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self._changed()
        self.advance()

    def advance(self) -> None:
        if self.steps:
            self._timer.start(0)

    def clear(self) -> None:
        self.steps, self._started, self._told = [], False, []
        if self._jobs.runningFor(self._owner):
            self._jobs.cancel()

    def dropLast(self) -> None:
        if len(self.steps) > 1:
            self.steps.pop()
        else:
            self.clear()
        self._changed()

    def _takeNext(self) -> None:
        if self._started and not self._jobs.runningFor(self._owner):  # done, refused or cancelled
            self._started, self._told = False, []
            del self.steps[0]
            self._changed()
        if self.steps and not self._jobs.running:
            self._started = True
            self._jobs.start(self._task, self._jobs.report, self._owner)
            self.advance()

    def _task(self) -> Task[list[str]] | None:
        task = self._prepare(self.steps[0])
        return task and replace(task, finish=partial(self._finish, task))

    def _finish(self, task: Task[list[str]], result: Any) -> list[str]:
        try:
            return [*self._told, *task.finish(result)]
        except Overtaken as overtaken:
            self._started, self._told = False, [*self._told, *overtaken.warnings]
            return []
