"""A job in two steps: computing away from the scene, and writing the result into it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import slicer

from multispectral.base.progress import Progress, silent

T = TypeVar("T")


@dataclass(frozen=True)
class Task(Generic[T]):
    """`compute` works on copies, and never touches nodes or Qt. `finish` writes what it returned.

    The task is cancelled if one of `nodes` leaves the scene.
    """

    compute: Callable[[Progress], Any]
    finish: Callable[[Any], T]
    nodes: Sequence["slicer.vtkMRMLNode | None"] = ()

    def run(self, progress: Progress = silent) -> T:
        """Do it now, on the caller's thread, as scripts want."""
        return self.finish(self.compute(progress))
