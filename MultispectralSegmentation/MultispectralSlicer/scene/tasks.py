"""A job in two steps: computing away from the scene, and writing the result into it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import slicer
from slicer.i18n import tr as _

from multispectral.base.checkpoints import cancellable
from multispectral.base.errors import InputError
from multispectral.base.progress import Progress, silent

T = TypeVar("T")


@dataclass(frozen=True)
class Task(Generic[T]):
    """`compute` never touches nodes or Qt. `finish` writes what it returned.

    The task is cancelled if one of `nodes` leaves the scene.
    """

    compute: Callable[[Progress], Any]
    finish: Callable[[Any], T]
    nodes: Sequence["slicer.vtkMRMLNode | None"] = ()

    def watching(self) -> "Task[T]":
        """The task, made to write nothing if the voxels of one of its volumes have changed meanwhile."""
        volumes = [node for node in self.nodes if node and node.IsA("vtkMRMLScalarVolumeNode")]
        started = list(map(_voxelTime, volumes))

        def finish(computed: Any) -> T:
            for node, time in zip(volumes, started, strict=True):
                if _voxelTime(node) != time:
                    raise InputError(
                        _("{name} was changed meanwhile. Run again.").format(name=node.GetName())
                    )
            return self.finish(computed)

        return replace(self, finish=finish)

    def run(self, progress: Progress = silent) -> T:
        """Do it now, on the caller's thread, as scripts want."""
        return self.finish(self.computed(progress=progress))

    @cancellable
    def computed(self, *, progress: Progress) -> Any:
        """What `compute` returns. It can be cancelled at each checkpoint on its way."""
        return self.compute(progress)


def _voxelTime(node: "slicer.vtkMRMLScalarVolumeNode") -> int | None:
    image = node.GetImageData()
    scalars = image and image.GetPointData().GetScalars()
    return None if scalars is None else scalars.GetMTime()
