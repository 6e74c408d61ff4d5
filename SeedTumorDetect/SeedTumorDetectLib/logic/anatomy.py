"""The head's anatomy, as segments that the user can edit. Their IDs are the core's names."""

from collections.abc import Sequence
from dataclasses import replace

from slicer.i18n import tr as _

from multispectral.anatomy.names import BRAIN, BRAINSTEM, FALX, TENTORIUM, VENTRICLES
from multispectral.base.progress import Progress
from multispectral.image.segmentation import Segmentation
from multispectral.image.volume import Volume
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.segments import croppedMask, readSegmentation, writeSegments
from MultispectralSlicer.scene.store import SegmentChoice, Store

from .outputs import addOutlineNode
from .plans import ListedSegment, segmentList, setSegmentList

_LIMITS = (BRAIN, VENTRICLES, FALX, TENTORIUM)


def limitingSegments(store: Store) -> list[SegmentChoice | None]:
    return [SegmentChoice.existing(store.node("Anatomy"), id) for id in _LIMITS]


def brainstem(store: Store) -> SegmentChoice | None:
    return SegmentChoice.existing(store.node("Anatomy"), BRAINSTEM)


def readAnatomy(store: Store, frame: Frame) -> Segmentation | None:
    """Under the core's names, whatever the user calls them. None if there are none left."""
    ids = [choice.segmentId for choice in limitingSegments(store) if choice]
    if not ids:
        return None
    read = readSegmentation(store.node("Anatomy"), frame, {id: label for label, id in enumerate(ids, 1)})
    return replace(
        read, segments=[replace(segment, name=id) for segment, id in zip(read.segments, ids, strict=True)]
    )


def findAnatomy(images: Sequence[Volume], progress: Progress) -> Segmentation | None:
    """None if they show no head. It runs on a job's thread."""
    from multispectral.anatomy import NoHead, anatomy_of

    try:
        return anatomy_of(images, progress).segmentation
    except NoHead:
        return None


def writeAnatomy(store: Store, anatomy: Segmentation, frame: Frame) -> None:
    """Brain and brainstem are entered for export."""
    node = addOutlineNode(_("Anatomy"))
    ids = [segment.name for segment in anatomy.segments]
    writeSegments(anatomy, node, ids, frame)
    display = node.GetDisplayNode()
    display.SetOpacity2DFill(0)
    display.SetSliceIntersectionThickness(1)
    for id in ids:
        display.SetSegmentVisibility(id, id in (*_LIMITS, BRAINSTEM))
    organs = [ListedSegment(SegmentChoice(node, id)) for id in (BRAIN, BRAINSTEM) if croppedMask(node, id)]
    listed = segmentList(store, "Others")
    taken = {item.segment.name.casefold() for item in listed}
    setSegmentList(
        store, "Others", [*listed, *(item for item in organs if item.segment.name.casefold() not in taken)]
    )
    store.setNode("Anatomy", node)
