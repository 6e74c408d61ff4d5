"""Progress reports, which are also the points at which a job can be cancelled."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the finished share (0 to 1) and what is being done. Raises `Cancelled` to stop the job."""


def silent(share: float, activity: str) -> None:
    """The callback of callers that want no reports."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a step that takes from `start` to `end` of the whole."""
    return lambda share, activity: progress(start + share * (end - start), activity)


def nth_part(progress: Progress, index: int, count: int) -> Progress:
    """A callback for one of `count` equal steps, counted from 0."""
    return part(progress, index / count, (index + 1) / count)
