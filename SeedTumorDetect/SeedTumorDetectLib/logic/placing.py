"""Whether the chosen segments lie in the planning image's place. The user can vouch that they all do."""

from collections.abc import Sequence

import slicer
from slicer.i18n import tr as _

from MultispectralSlicer.scene.frame import placedIdentity
from MultispectralSlicer.scene.motion import needsAligning
from MultispectralSlicer.scene.scans import drawnOn, scanOf
from MultispectralSlicer.scene.segments import leftBehind
from MultispectralSlicer.scene.store import SegmentChoice, Store


def vouchedFor(store: Store) -> bool:
    return not store.value("AlignFirst", True)


def unalignedScans(store: Store, segments: Sequence[SegmentChoice]) -> list["slicer.vtkMRMLScalarVolumeNode"]:
    """Those of the segments that nothing has yet put in the planning image's place."""
    planning = store.node("Planning")
    scans = dict.fromkeys(scanOf(choice.node) for choice in segments)
    return [scan for scan in scans if planning and planning.GetImageData() and needsAligning(scan, planning)]


def notInPlace(store: Store, segments: Sequence[SegmentChoice]) -> list["slicer.vtkMRMLNode"]:
    """The unaligned scans, and segmentations of another frame of reference that have no scan to align."""
    planning = store.node("Planning")
    alone = (choice.node for choice in segments if planning and scanOf(choice.node) is choice.node)
    elsewhere = [node for node in alone if placedIdentity(node).is_other_frame(placedIdentity(planning))]
    return [*unalignedScans(store, segments), *elsewhere]


def partedFromScan(segments: Sequence[SegmentChoice]) -> list[str]:
    """A message for each segmentation that was moved without its scan, or that its scan has left.

    Either may be in the right place, so aligning the scan, which takes its segmentations along, may not be.
    """
    problem = _("{name} no longer lies on {volume}, which it was drawn on: one was moved without the other.")
    nodes = filter(leftBehind, dict.fromkeys(choice.node for choice in segments))
    return [problem.format(name=node.GetName(), volume=drawnOn(node).GetName()) for node in nodes]


def partedObstacle(store: Store, segments: Sequence[SegmentChoice]) -> str:
    parted = [] if vouchedFor(store) else partedFromScan(segments)
    advice = _("Give both the same transform. If the segments are in place already, untick Align first.")
    return f"{parted[0]} {advice}" if parted else ""


def placeObstacle(store: Store, segments: Sequence[SegmentChoice]) -> str:
    """Why they cannot be taken onto the planning image as they lie, or ""."""
    problem = _("{name} is not aligned to the planning image. Align it, or untick Align first.")
    nodes = [] if vouchedFor(store) else notInPlace(store, segments)
    return partedObstacle(store, segments) or (problem.format(name=nodes[0].GetName()) if nodes else "")
