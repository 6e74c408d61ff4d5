"""A job's input nodes, read out of the scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import slicer

from multispectral.base.cache import Cache
from multispectral.image.segmentation import Segmentation
from multispectral.image.volume import Volume

from .changes import transformState, volumeState
from .edits import fingerprint
from .frame import Frame
from .scans import identityOf
from .segments import readSegment
from .store import AnySegment, Channel, SegmentChoice, Volumes, asChannels, asSegment
from .volumes import readVolume

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Inputs:
    """Voxels in the first volume's frame, and the `nodes` that they came from, that volume first."""

    nodes: Sequence["slicer.vtkMRMLNode"]
    frame: Frame
    images: list[Volume]
    mask: Volume | None
    reference: Volume | None
    strokes: Segmentation | None = None


def readInputs(
    volumes: Volumes, mask: AnySegment | None = None, reference: AnySegment | None = None, copy: bool = True
) -> Inputs:
    """`copy` is as for `readVolume`."""
    channels = asChannels(volumes)
    frame, roles = Frame(channels[0].node), [role for _node, role in channels]
    images = [readVolume(node, frame, role, copy) for node, role in channels]
    # Names go into tables and class files: a role is short, and never holds a patient's name.
    images = [
        replace(image, name=image.role) if image.role and roles.count(image.role) == 1 else image
        for image in images
    ]
    segments = [item and asSegment(item) for item in (mask, reference)]
    inside, tissue = (readSegment(*segment, frame) if segment else None for segment in segments)
    nodes = [item.node for item in (*channels, *segments) if item]
    return Inputs(nodes, frame, images, inside, tissue)


class PreparedInputs(Generic[T]):
    """Inputs, and an object of the core that keeps its work on them from one click or stroke to the next."""

    def __init__(self, prepare: Callable[[Inputs], T]) -> None:
        self._prepare, self._cache = prepare, Cache()

    def get(
        self,
        channels: Sequence[Channel],
        mask: SegmentChoice | None = None,
        reference: SegmentChoice | None = None,
    ) -> tuple[Inputs, T]:
        """The same pair until one of these is changed, moved or replaced."""

        def read() -> tuple[Inputs, T]:
            inputs = readInputs(channels, mask, reference, copy=False)
            return inputs, self._prepare(inputs)

        # Segments by their voxels, as a stroke in another segment of the layer changes their state too.
        state = (
            [(channel, volumeState(channel.node), identityOf(channel.node)) for channel in channels],
            [item and (item, transformState(item.node), fingerprint(item)) for item in (mask, reference)],
        )
        return self._cache.get("inputs", state, read)

    def clear(self) -> None:
        self._cache.clear()
