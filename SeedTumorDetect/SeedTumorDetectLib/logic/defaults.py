"""Choices that follow from others: they are made once for the user, and dropped with what they belong to."""

from collections.abc import Sequence
from typing import Any

import slicer

from MultispectralSlicer.scene.scans import images, roleOf, samePatient, sameScan, scanOf
from MultispectralSlicer.scene.segments import croppedMask, sceneSegments
from MultispectralSlicer.scene.store import SegmentChoice, Store

from ..outlining.records import recipeOf
from .plans import KINDS, ListedSegment, Plan, allPlans, segmentList, setSegmentList


def offerChoices(store: Store) -> None:
    """The patient's only CT as the planning image, and a lesion from Segment Editor as the GTV."""
    first = next((channel.node for channel in store.channels()), None)
    if first is None:
        return
    if store.node("Planning") is None and not store.value("PlanningChosen"):
        cts = [node for node in images() if roleOf(node) == "ct" and samePatient(node, first)]
        if len(cts) == 1:
            setPlanning(store, cts[0])
    draft = store.segment("Draft")
    for choice, _text in sceneSegments() if _wantsGtv(store) else ():
        if (recipe := recipeOf(choice)) and sameScan(choice.node, first):
            segments = [SegmentChoice.existing(choice.node, id) for id in recipe.segmentIds]
            if draft not in segments:
                offerAsGtv(store, list(filter(None, segments)))


def offerAsGtv(store: Store, segments: Sequence[SegmentChoice]) -> None:
    """The first lesion alone, with those of its parts that are not empty."""
    parts = [ListedSegment(choice) for choice in segments if croppedMask(*choice)]
    if parts and _wantsGtv(store):
        with store.batch():
            setSegmentList(Plan(store), "Parts", parts)
            store.setValue("GtvOffered", True)


def setPlanning(store: Store, image: "slicer.vtkMRMLScalarVolumeNode | None") -> None:
    """What belonged to the last planning image is not kept for the next. Its targets stay in the scene."""
    before = store.node("Planning") or store.node("LastPlanning")
    with store.batch():
        if (
            image is not None
            and image is not before
            and (before or store.node("Targets") or store.value("PlanningChosen"))
        ):
            _leave(store, before, image)
        store.setNode("Planning", image)
        store.setNode("LastPlanning", image or before)
        store.setValue("PlanningChosen", True)


def _wantsGtv(store: Store) -> bool:
    """Not once the user has taken ours off the list."""
    plan = Plan(store)
    declined = store.value("GtvOffered") and not plan.value("Parts")
    return not (declined or segmentList(plan, "Parts") or plan.target("GTV"))


def _leave(store: Store, before: Any, image: "slicer.vtkMRMLScalarVolumeNode") -> None:
    volumes = [channel.node for channel in store.channels()]
    onePatient = before is not None and samePatient(before, image)

    def stays(choice: SegmentChoice) -> bool:
        if choice.node is store.node("Anatomy"):
            return False
        return (
            onePatient
            or samePatient(choice.node, image)
            or any(scanOf(choice.node) is node for node in volumes)
        )

    for holder, key in [
        (store, "Others"),
        *((plan, key) for plan in allPlans(store) for key in ("Parts", "Barriers")),
    ]:
        setSegmentList(holder, key, [item for item in segmentList(holder, key) if stays(item.segment)])
    for plan in allPlans(store):
        if (inside := plan.segment("Inside")) and not stays(inside):
            plan.setSegment("Inside", None)
        for kind in () if onePatient else KINDS:
            plan.setValue(kind, None)
    for node in filter(None, (store.node("Anatomy"), None if onePatient else store.node("Targets"))):
        node.SetDisplayVisibility(False)
    for key in ("Anatomy", "Fixed", *(() if onePatient else ("Targets", "TargetTable"))):
        store.setNode(key, None)
    for key in ("SeriesFolder", "ExportFile", "StructureSet"):
        store.setValue(key, "")
