"""Points at which a job can be cancelled, in code that has no progress of its own to report."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from .errors import Cancelled
from .progress import Progress, silent

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Reports:
    def __init__(self, progress: Progress) -> None:
        self._progress, self._thread = progress, threading.get_ident()
        self._last: tuple[float, str] | None = None
        self._stopped = False

    def __call__(self, share: float, activity: str) -> None:
        self._last = share, activity
        try:
            self._progress(share, activity)
        except BaseException:
            self._stopped = True
            raise

    def repeat(self) -> None:
        if threading.get_ident() != self._thread:
            if self._stopped:
                raise Cancelled
        elif self._last:
            self(*self._last)


_running: ContextVar[_Reports | None] = ContextVar("reports", default=None)


def cancellable(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """While this job runs, each `checkpoint` repeats the last report to its keyword argument `progress`."""

    @wraps(job)
    def run(*arguments: Any, **keywords: Any) -> Result:
        if keywords.get("progress", silent) is silent:
            return job(*arguments, **keywords)
        reports = keywords["progress"] = _Reports(keywords["progress"])
        token = _running.set(reports)
        try:
            return job(*arguments, **keywords)
        finally:
            _running.reset(token)

    return run


def checkpoint(share: float = 0, activity: str = "") -> None:
    """It also serves as a `Progress`. On the job's other threads it reports nothing, but ends them too."""
    if reports := _running.get():
        reports.repeat()
