"""A job that follows its inputs by itself, such as the preview after a stroke."""

from collections.abc import Callable
from typing import Any

import qt

from .jobs import JobRunner


class LiveJob:
    """Calls `run` once `inputs()` has stopped changing for `delayMs`, so that one gesture costs one job.

    `run` starts its job in the name of `owner`. It waits for anyone else's, which it would cancel.
    """

    def __init__(
        self, jobs: JobRunner, owner: object, inputs: Callable[[], Any], run: Callable[[], None], delayMs: int
    ) -> None:
        self._jobs, self._owner, self._inputs, self._run = jobs, owner, inputs, run
        self._seen: Any = None
        self.timer = qt.QTimer(jobs.widget)
        self.timer.setSingleShot(True)
        self.timer.setInterval(delayMs)
        self.timer.connect("timeout()", self._onTimeout)

    @property
    def busy(self) -> bool:
        return self.timer.isActive() or self._jobs.runningFor(self._owner)

    def request(self) -> None:
        self._seen = self._inputs()
        self.timer.start()

    def requestIfChanged(self) -> None:
        """The first inputs that it sees are no change, so that opening a scene starts nothing."""
        before, self._seen = self._seen, self._inputs()
        if before is not None and before != self._seen:
            self.timer.start()

    def forgetInputs(self) -> None:
        self._seen = None

    def cancel(self) -> None:
        self.timer.stop()
        if self._jobs.runningFor(self._owner):
            self._jobs.cancel()

    def _onTimeout(self) -> None:
        if self._jobs.runningForAnother(self._owner):
            self.timer.start()
        else:
            self._run()
