"""Work on a thread, with progress and cancel, that changes the scene only once it has succeeded."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.base.errors import Cancelled, InputError

from ..scene.tasks import Task
from .controls import PROBLEM_COLOR, button, column, label, row, showText

T = TypeVar("T")

_JOIN_SECONDS = 0.02
_filtersLock = threading.Lock()


class _Worker(threading.Thread):
    def __init__(self, task: Task, previous: "_Worker | None") -> None:
        super().__init__(daemon=True)
        self.task, self._previous = task, previous
        self.cancelled = threading.Event()
        self.report = (0.0, "")
        self.result: Any = None
        self.error: Exception | None = None
        self.logged: list[logging.LogRecord] = []

    def run(self) -> None:
        # A cancelled job may share prepared work with this one, and stops only at its next report.
        if self._previous is not None:
            self._previous.join()
            self._previous = None
        try:
            with _logHeldBack(self.logged):
                self._progress(0, "")
                self.result = self.task.computed(progress=self._progress)
        except Exception as error:
            self.error = error

    def _progress(self, share: float, activity: str) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self.report = (share, activity)


@contextmanager
def _logHeldBack(warnings: list[logging.LogRecord]) -> Iterator[None]:
    """Keep this thread's records from Slicer's log handlers, which call Qt, and collect the warnings."""
    thread, handlers = threading.current_thread(), list(logging.root.handlers)

    def passes(record: logging.LogRecord) -> bool:
        ours = threading.current_thread() is thread
        if ours and record.levelno >= logging.WARNING and record not in warnings[-1:]:
            warnings.append(record)
        return not ours

    # New lists, because the other module's job may be going through the present ones.
    with _filtersLock:
        for handler in handlers:
            handler.filters = [*handler.filters, passes]
    try:
        yield
    finally:
        with _filtersLock:
            for handler in handlers:
                handler.filters = [other for other in handler.filters if other is not passes]


class JobRunner:
    """One job at a time. `widget` shows its progress, a Cancel button and the last message."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._worker: _Worker | None = None
        self._done: Callable[[Any], None] | None = None
        self._owner: object = None
        self.writing = False  # a result into the scene, which is not to be shown half-way
        self.progressBar = qt.QProgressBar()
        self.cancelButton = button(_("Cancel"), _("Stop, and leave the scene as it is."), self._cancelByUser)
        self.message = label()
        self._progressRow = row(self.progressBar, self.cancelButton)
        self.widget = column(self._progressRow, self.message)
        self._progressRow.visible = False
        self.say("")
        # Slicer's idle event loop holds the interpreter lock: a thread runs only while Python code waits.
        # A timer keeps its slot's owner alive, so it needs a parent to die with.
        self._timer = qt.QTimer(self.widget)
        self._timer.setInterval(0)
        self._timer.connect("timeout()", self._poll)

    @property
    def running(self) -> bool:
        return self._worker is not None and not self._worker.cancelled.is_set()

    def runningFor(self, owner: object) -> bool:
        return self.running and self._owner is owner

    def runningForAnother(self, owner: object) -> bool:
        """Whether starting a job would cancel one that is not the owner's."""
        return self.running and self._owner is not owner

    def start(
        self,
        prepare: Callable[[], Task[T] | None],
        done: Callable[[T], None] | None = None,
        owner: object = None,
    ) -> None:
        """Replace any running job. `done` gets what the task's `finish` returns. Failures are shown."""
        self.cancel()
        task = self.perform(prepare)
        if task is not None:
            self._worker, self._done, self._owner = _Worker(task, self._worker), done, owner
            self._worker.start()
            self._timer.start()
            self.progressBar.value = 0
            self._showState()

    def cancel(self) -> None:
        """Frees the panel at once; the thread ends at its next report, and its result is dropped."""
        if self._worker is not None and self.running:
            self._worker.cancelled.set()
            self._showState()

    def close(self) -> None:
        """Before the widgets are destroyed, as a cancelled thread may outlive them."""
        self.cancel()
        self._timer.stop()

    def cancelIfItUses(self, node: "slicer.vtkMRMLNode") -> None:
        if self._worker is not None and self.running and node in self._worker.task.nodes:
            self.cancel()
            self.say(_("Stopped, because {name} was deleted.").format(name=node.GetName()), problem=True)

    def attempt(self, action: Callable[[], T]) -> T | None:
        """Do something quick on the main thread. If it fails, show why and return None."""
        try:
            return action()
        except Exception as error:
            self._fail(error)
            return None

    def perform(self, action: Callable[[], T]) -> T | None:
        """`attempt` a step that makes the last message obsolete."""
        self.say("")
        return self.attempt(action)

    def write(self, change: Callable[[], T]) -> T:
        """Change the scene. The panel follows once, at the end, rather than node by node."""
        before, self.writing = self.writing, True
        try:
            return change()
        finally:
            self.writing = before
            self._changed()

    def say(self, text: str, problem: bool = False) -> None:
        showText(self.message, text)
        self.message.styleSheet = f"color: {PROBLEM_COLOR}" if problem else ""

    def report(self, warnings: Sequence[str], outcome: str = "") -> None:
        self.say("\n".join(filter(None, [outcome, *warnings])), problem=bool(warnings))

    def _cancelByUser(self) -> None:
        self.cancel()
        self.say(_("Cancelled."))

    def _poll(self) -> None:
        worker = self._worker
        assert worker is not None
        worker.join(_JOIN_SECONDS)
        if worker.is_alive():
            share, activity = worker.report
            self.progressBar.value = round(100 * share)
            self.progressBar.format = f"{activity} %p%".strip()
            return
        self._timer.stop()
        self._worker = None
        for record in worker.logged:
            logging.root.handle(record)
        if worker.cancelled.is_set():
            return
        if worker.error is not None:
            self._fail(worker.error)
        else:
            self.attempt(lambda: self._finish(worker))
        self._showState()

    def _finish(self, worker: _Worker) -> None:
        result = self.write(lambda: worker.task.finish(worker.result))
        if self._done is not None:
            self._done(result)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, InputError | OSError):
            self.say(str(error), problem=True)
        elif isinstance(error, MemoryError):
            self.say(_("There is not enough memory. Crop the volumes first."), problem=True)
        else:
            logging.error("A job failed", exc_info=error)
            self.say(_("It failed: {error}. The log has details.").format(error=repr(error)), problem=True)

    def _showState(self) -> None:
        self._progressRow.visible = self.running
        self._changed()
