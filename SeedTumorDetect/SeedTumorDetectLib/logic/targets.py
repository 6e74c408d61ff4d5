"""Making GTV, CTV and PTV as segments."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import slicer
from slicer.i18n import tr as _

from multispectral import radiotherapy
from multispectral.base.errors import InputError
from multispectral.base.progress import Progress, part
from multispectral.base.tables import Table
from multispectral.image.volume import Volume
from multispectral.settings.targets import TargetSettings
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.motion import needsAligning
from MultispectralSlicer.scene.scans import checkOnePatient, roleOf, scanOf
from MultispectralSlicer.scene.segments import readSegment, removeSegments, writeSegments
from MultispectralSlicer.scene.store import SegmentChoice, Store
from MultispectralSlicer.scene.tables import writeTable
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.undo import UndoHistory
from MultispectralSlicer.scene.volumes import addNode, readVolume

from ..outlining.outliner import Outliner
from .alignment import Alignment, alignTask
from .anatomy import findAnatomy, readAnatomy, writeAnatomy
from .oedema import Cores, partsToCut
from .outputs import addOutlineNode
from .placing import partedFromScan, partedObstacle, unalignedScans, vouchedFor
from .plans import KINDS, Plan, gtvParts, segmentList, usesAnatomy
from .signatures import nearlyEqual
from .targetStates import TargetState, TargetStates

if TYPE_CHECKING:
    from multispectral.radiotherapy.targets import Targets as Computed


class TargetSegments(NamedTuple):
    gtv: SegmentChoice
    ctv: SegmentChoice
    ptv: SegmentChoice
    warnings: list[str]


class Targets(TargetStates):
    def __init__(self, store: Store, outliner: Outliner) -> None:
        super().__init__(store)
        self.cores = Cores(store, outliner)
        self.history = UndoHistory(depth=1)

    def obstacle(self, plan: Plan) -> str:
        """Why the targets cannot be made yet, or ""."""
        if self.planning is None:
            return _("Choose the planning image.")
        if not gtvParts(plan) and "GTV" not in self.states(plan):
            return _("Accept a lesion, or choose a segment for the GTV.")
        return partedObstacle(self._store, self.placedSegments(plan))

    def placedSegments(self, plan: Plan) -> list[SegmentChoice]:
        """All that must lie in the planning image's place: the plan's, and those exported with it."""
        return [*_chosen(plan), *(item.segment for item in segmentList(self._store, "Others"))]

    def nextToAlign(self, plan: Plan) -> "slicer.vtkMRMLScalarVolumeNode | None":
        if vouchedFor(self._store) or self.obstacle(plan):
            return None
        return next(iter(unalignedScans(self._store, self.placedSegments(plan))), None)

    def nextToCut(self, plan: Plan) -> SegmentChoice | None:
        """A lesion whose core must be found first."""
        needless = self.obstacle(plan) or self._gtvStands(plan)
        return None if needless else next(iter(self.cores.missing(plan)), None)

    def alignTask(self, scan: "slicer.vtkMRMLScalarVolumeNode") -> Task[Alignment]:
        """The chosen volumes go along, if it is one of them."""
        volumes = [channel.node for channel in self._store.channels()]
        others = [node for node in volumes if node is not scan and needsAligning(node, self.planning)]
        return alignTask(scan, self.planning, others if scan in volumes else ())

    def updateTask(self, plan: Plan) -> Task[TargetSegments]:
        """Run the steps again. A target that was edited by hand stays, unless it is out of date."""
        if obstacle := self.obstacle(plan):
            raise InputError(obstacle)
        plan, states = Plan(self._store, plan.number), self.states(plan)
        checkOnePatient([self.planning, *(choice.node for choice in _chosen(plan))])
        frame = Frame(self.planning)
        kept = {kind: state.segment for kind, state in states.items() if state.edited and not state.outOfDate}
        stands = self._gtvStands(plan)
        parts = [states["GTV"].segment] if stands else gtvParts(plan)
        barriers, inside = segmentList(plan, "Barriers"), plan.segment("Inside")
        drawn = {kind: readSegment(*segment, frame) for kind, segment in kept.items() if kind != "GTV"}
        limits = {
            "barriers": [radiotherapy.Barrier(readSegment(*segment, frame), mm) for segment, mm in barriers],
            "inside": inside and readSegment(*inside, frame),
            "ctv": drawn.get("CTV"),
            "ptv": drawn.get("PTV"),
            "suffix": plan.suffix,
        }
        image = readVolume(frame.reference, frame, "ct" if roleOf(frame.reference) == "ct" else None)
        masks = [readSegment(*parts[0], frame)] if stands else self.cores.masks(plan, frame)
        # The patients were checked above, and without aligning the user vouches for the frames of reference.
        stored = plan.settings(TargetSettings)
        settings = replace(stored, same_patient=vouchedFor(self._store), bone=stored.bone and self.showsBone)
        anatomy = readAnatomy(self._store, frame) if usesAnatomy(plan) else None
        seeking = usesAnatomy(plan) and anatomy is None
        seen = _scansOf(gtvParts(plan), frame) if seeking else []
        used = [*parts, *_chosen(plan)]
        started, misplaced = self._snapshot(plan), partedFromScan(used)

        def compute(progress: Progress) -> "Computed":
            found = findAnatomy([image, *seen], part(progress, 0, 0.5)) if seeking else anatomy
            step = part(progress, 0.5 * seeking, 1)
            return radiotherapy.plan_targets(image, masks, settings, anatomy=found, progress=step, **limits)

        def finish(computed: "Computed") -> TargetSegments:
            if not nearlyEqual(started, self._snapshot(plan)):
                raise InputError(_("The segments or settings changed meanwhile. Make the targets again."))
            notes = []
            with self._store.batch():
                plan.setValue("UseAnatomy", usesAnatomy(plan))
                if seeking and computed.anatomy is not None:
                    writeAnatomy(self._store, computed.anatomy, frame)
                elif seeking:
                    notes.append(
                        _("No head was found in {name}, so no anatomy limits the CTV.").format(name=image)
                    )
                targets = self._write(computed, plan, states, frame)
            return targets._replace(warnings=misplaced + notes + targets.warnings)

        return Task(compute, finish, [frame.reference, *(choice.node for choice in used)]).watching()

    def forget(self) -> None:
        self.history.clear()
        self.signatures.clear()
        self.cores.forget()

    def _gtvStands(self, plan: Plan) -> bool:
        """Whether the GTV is taken as it is: it is up to date, and its parts alone would not give it."""
        state = self.states(plan).get("GTV")
        if state is None or state.outOfDate:
            return False
        return bool(state.edited or partsToCut(plan) or not gtvParts(plan))

    def _write(
        self, computed: "Computed", plan: Plan, states: dict[str, TargetState], frame: Frame
    ) -> TargetSegments:
        node = self._store.node("Targets") or addOutlineNode(_("Targets"))
        ids = [plan.segmentId(kind) for kind in KINDS]
        old = {id: _copy(segment) for id in ids if (segment := node.GetSegmentation().GetSegment(id))}
        records = {kind: plan.value(kind) for kind in KINDS}
        edits = {kind for kind, state in states.items() if state.edited}
        staying = {kind for kind in edits if not states[kind].outOfDate}
        made = computed.segmentation
        segments = [
            replace(segment, name=old[id].GetName(), color=old[id].GetColor()) if id in old else segment
            for id, segment in zip(ids, made.segments, strict=True)
        ]
        with self._store.batch():
            self._store.setNode("Targets", node)
            writeSegments(replace(made, segments=segments), node, ids, frame)
            notes = [_setAside(old[plan.segmentId(kind)], node) for kind in KINDS if kind in edits - staying]
            written = self._fingerprints(plan)
            for kind, fingerprint in zip(KINDS, written, strict=True):
                original = records[kind]["made"] if kind in staying else fingerprint
                plan.setValue(kind, {"inputs": self._inputs(plan, kind), "made": original})
            self.history.record(
                lambda: self._restore(plan, old, records), safe=lambda: self._fingerprints(plan) == written
            )
            self._writeTable()
        allowOverlap()
        gtv, ctv, ptv = (SegmentChoice(node, id) for id in ids)
        return TargetSegments(gtv, ctv, ptv, computed.warnings + notes)

    def _restore(self, plan: Plan, segments: dict[str, "slicer.vtkSegment"], records: dict[str, Any]) -> None:
        node = self._store.node("Targets")
        with self._store.batch():
            removeSegments(node, [plan.segmentId(kind) for kind in KINDS])
            for segmentId, segment in segments.items():
                node.GetSegmentation().AddSegment(segment, segmentId)
            for kind, record in records.items():
                plan.setValue(kind, record)
            self._writeTable()

    def _writeTable(self) -> None:
        node = self._store.node("TargetTable") or addNode("vtkMRMLTableNode", _("Target volumes"))
        rows = [(state.name, state.volumeMl, self.brainstemMl(state.segment)) for state in self.allStates()]
        columns = [_("Name"), _("Volume (mL)")]
        if any(stemMl is not None for _name, _ml, stemMl in rows):
            columns.append(_("In the brainstem (mL)"))
        writeTable(Table("Targets", columns, [row[: len(columns)] for row in rows]), node)
        self._store.setNode("TargetTable", node)


def allowOverlap() -> None:
    """By default Segment Editor's brush erases other segments, so painting the CTV would eat the GTV."""
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    if editor is None:
        editor = slicer.vtkMRMLSegmentEditorNode()
        editor.SetSingletonTag("SegmentEditor")
        slicer.mrmlScene.AddNode(editor)
    editor.SetOverwriteMode(editor.OverwriteNone)


def _chosen(plan: Plan) -> list[SegmentChoice]:
    listed = (item.segment for key in ("Parts", "Barriers") for item in segmentList(plan, key))
    return [*listed, *filter(None, [plan.segment("Inside")])]


def _scansOf(segments: list[SegmentChoice], frame: Frame) -> list[Volume]:
    """The images that they were drawn on, but for the frame's own."""
    scans = dict.fromkeys(scanOf(choice.node) for choice in segments)
    others = [node for node in scans if node is not frame.reference and node.IsA("vtkMRMLScalarVolumeNode")]
    return [readVolume(node, frame, roleOf(node)) for node in others]


def _copy(segment: "slicer.vtkSegment") -> "slicer.vtkSegment":
    copy = slicer.vtkSegment()
    copy.DeepCopy(segment)
    return copy


def _setAside(replaced: "slicer.vtkSegment", node: "slicer.vtkMRMLSegmentationNode") -> str:
    """Keep a replaced segment's edits, hidden, under a name that TG-263 marks as not clinical."""
    copy, segmentId = _copy(replaced), node.GetSegmentation().GenerateUniqueSegmentID()
    copy.SetName(f"z{replaced.GetName()}_edited")
    node.GetSegmentation().AddSegment(copy, segmentId)
    node.GetDisplayNode().SetSegmentVisibility(segmentId, False)
    note = _("Your edited {name} is kept as the hidden segment {copy}.")
    return note.format(name=replaced.GetName(), copy=copy.GetName())
