"""How large each target is, and whether it is out of date."""

from itertools import pairwise
from typing import Any, NamedTuple

from slicer.i18n import tr as _

from multispectral.base.cache import Cache
from multispectral.base.errors import InputError
from multispectral.image.resampling import resample_labels
from multispectral.settings.targets import TargetSettings
from MultispectralSlicer.scene.changes import segmentState, volumeState
from MultispectralSlicer.scene.edits import edited
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.scans import roleOf
from MultispectralSlicer.scene.segments import croppedMask, readSegment
from MultispectralSlicer.scene.store import SegmentChoice, Store

from .anatomy import brainstem, limitingSegments
from .oedema import partsToCut
from .plans import KINDS, Plan, allPlans, gtvParts, segmentList, usesAnatomy
from .signatures import Signature, nearlyEqual, readSignature

_AIR_HU = -900


class TargetState(NamedTuple):
    """`edited` means changed by hand since it was made; `outOfDate`, that what it was made from changed."""

    segment: SegmentChoice
    name: str
    volumeMl: float
    edited: bool
    outOfDate: bool


class TargetStates:
    """Each step records its inputs' signatures and its result's fingerprint in the scene."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.signatures = Cache()  # reading one takes a moment on a large CT

    @property
    def planning(self) -> Any:
        """The planning image's node, or None if none is chosen or it has no voxels."""
        node = self._store.node("Planning")
        return node if node and node.GetImageData() else None

    @property
    def showsBone(self) -> bool:
        """Whether the planning image is a CT, by its role or else by the Hounsfield value of air."""
        node = self.planning
        return bool(node) and (roleOf(node) == "ct" or node.GetImageData().GetScalarRange()[0] <= _AIR_HU)

    def states(self, plan: Plan) -> dict[str, TargetState]:
        """Of those of the three that exist. A step is out of date if an earlier one is, or is gone."""
        states: dict[str, TargetState] = {}
        stale = False
        for kind in KINDS if self.planning else ():
            segment, record = plan.target(kind), plan.value(kind)
            if segment is None or record is None:
                stale = True
                continue
            inputs = self._inputs(plan, kind)
            # A GTV stands by itself once the segments that it came from are tidied away.
            stale = stale or (bool(inputs) and not nearlyEqual(inputs, record["inputs"]))
            signature = self._signature(segment)
            stale = stale or not signature.volumeMl  # an emptied one is made again
            byHand = bool(signature.volumeMl) and edited(segment, record["made"], signature.fingerprint)
            states[kind] = TargetState(segment, segment.name, signature.volumeMl, byHand, stale)
        return states

    def allStates(self) -> list[TargetState]:
        return [state for plan in allPlans(self._store) for state in self.states(plan).values()]

    def brainstemMl(self, target: SegmentChoice) -> float | None:
        """How much of a target lies in the brainstem, if that has been found."""
        stem = brainstem(self._store)
        if stem is None:
            return None

        def overlap() -> float | None:
            from multispectral.radiotherapy.head_limits import overlap_ml

            frame, organ = Frame(self.planning), croppedMask(*stem)
            if organ is None:
                return None
            return overlap_ml(
                readSegment(*target, frame), frame.fromNode(organ, stem.node, interpolate=False)
            )

        key = "brainstem", target.node.GetID(), target.segmentId
        return self.signatures.get(key, (segmentState(target), segmentState(stem)), overlap)

    def checkNesting(self) -> None:
        """Refuse a CTV or PTV that has been edited so that it no longer holds the target within it."""
        frame = Frame(self.planning)
        for plan in allPlans(self._store):
            for inner, outer in pairwise(self.states(plan).values()):
                if outer.edited:
                    held = readSegment(*inner.segment, frame)
                    if (held.array & ~resample_labels(readSegment(*outer.segment, frame), held.grid)).any():
                        problem = _("{outer} does not contain all of {inner}. Update the targets first.")
                        raise InputError(problem.format(outer=outer.name, inner=inner.name))

    def _signature(self, choice: SegmentChoice) -> Signature:
        key = choice.node.GetID(), choice.segmentId
        state = segmentState(choice), volumeState(self.planning)
        return self.signatures.get(key, state, lambda: readSignature(choice, Frame(self.planning)))

    def _inputs(self, plan: Plan, kind: str) -> list[Any]:
        planning, settings = self.planning, plan.settings(TargetSettings)

        def signature(choice: SegmentChoice | None) -> Any:
            return choice and self._signature(choice)

        if kind == "GTV":
            cut = partsToCut(plan)
            return [[signature(part), "core"] if part in cut else signature(part) for part in gtvParts(plan)]
        if kind == "PTV":
            return [signature(plan.target("CTV")), settings.ptv_mm]
        intensities = planning.GetImageData().GetScalarRange()
        bone = [settings.bone_hu, settings.bone_allowed_mm, intensities] if settings.bone else None
        barriers = [[signature(segment), mm] for segment, mm in segmentList(plan, "Barriers")]
        anatomy = [signature(choice) for choice in limitingSegments(self._store) if usesAnatomy(plan)]
        return [
            signature(plan.target("GTV")),
            settings.ctv_mm,
            bone,
            barriers,
            signature(plan.segment("Inside")),
            *([anatomy, settings.ventricles_mm] if any(anatomy) else []),
        ]

    def _snapshot(self, plan: Plan) -> list[Any]:
        inputs = [self._inputs(plan, kind) for kind in KINDS if self.planning]
        return [self.planning, inputs, self._fingerprints(plan)]

    def _fingerprints(self, plan: Plan) -> list[str]:
        segments = filter(None, map(plan.target, KINDS)) if self.planning else ()
        return [self._signature(segment).fingerprint for segment in segments]
