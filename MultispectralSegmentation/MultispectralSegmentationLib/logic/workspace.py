"""What the panel is working on: the stored choices and classes, the last result, and the way back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from multispectral.base.progress import Progress
from multispectral.image.scan import Scan
from multispectral.image.segmentation import Segmentation
from multispectral.settings.classify import ClassifySettings
from multispectral.settings.cluster import ClusterSettings
from multispectral.tissue.classes import Channels, ClassTree, classes_from_json, classes_to_json
from multispectral.tissue.map_nodes import MapNode
from multispectral.tissue.strokes.paint import follows_paint
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.inputs import Inputs, readInputs
from MultispectralSlicer.scene.scans import drawnOn
from MultispectralSlicer.scene.segments import segmentIds
from MultispectralSlicer.scene.store import SegmentChoice, Store
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.scene.undo import UndoHistory

from .logic import MultispectralSegmentationLogic, Result
from .output import Extras, Output, OutputData
from .training import TrainingSegment, paintedSegments, withSegmentEdits, withStrokes

# Where the classes come from. Scenes store these words.
AUTOMATIC, PAINTED, LISTED = "automatic", "painted", "listed"

_UNDO_STEPS = 20


@dataclass(frozen=True)
class ClassList:
    """The class list. `painted` describes the segments of `trainedOn` that its classes follow.

    `shownIn` holds their result, and they are `pending` if they have edits that it does not show.
    `reaches` says, by label, which classes that result kept "near" their strokes, and `mapNodes` are those of
    the self-organizing map that found them.
    """

    tree: ClassTree | None = None
    origin: str = LISTED
    trainedOn: slicer.vtkMRMLSegmentationNode | None = None
    painted: dict[str, TrainingSegment] | None = None
    shownIn: slicer.vtkMRMLSegmentationNode | None = None
    pending: bool = False
    reaches: Mapping[int, str] = field(default_factory=dict)
    mapNodes: Sequence[MapNode] = ()


class Workspace:
    def __init__(self, logic: MultispectralSegmentationLogic, store: Store) -> None:
        self._logic, self._store = logic, store
        self._parsed: tuple[str, ClassTree | None] = ("", None)
        self._result: Result | None = None
        self.history = UndoHistory(_UNDO_STEPS)

    @property
    def source(self) -> str:
        return self._store.value("Source", AUTOMATIC)

    @property
    def classes(self) -> ClassTree | None:
        text = self._store.parameterNode().GetParameter("Classes")
        if text != self._parsed[0]:
            self._parsed = (text, classes_from_json(text, _("The scene's classes")) if text else None)
        return self._parsed[1]

    @property
    def pending(self) -> bool:
        return self._store.value("ClassState", {}).get("pending", False)

    @property
    def output(self) -> Output | None:
        node = self._store.node("Output")
        return Output(node) if node else None

    @property
    def hasVolumes(self) -> bool:
        return bool(self._store.channels())

    def chosenReaches(self) -> Mapping[int, str]:
        """What the last run made of each class's reach, by label."""
        return self._load().reaches

    def mapNodes(self) -> Sequence[MapNode]:
        return self._load().mapNodes

    def obstacle(self) -> str:
        """Why Apply cannot run, or else ""."""
        training = self._store.node("Training")
        if not self.hasVolumes:
            return _("Select at least one volume.")
        if self.source == PAINTED and not (training and segmentIds(training)):
            return _("Press Paint, then add a segment for each tissue and paint a few strokes of it.")
        if self.source == LISTED and not (self.classes and self.classes.classes):
            return _("There are no classes yet. Load or add some under Classes.")
        return ""

    def warning(self) -> str:
        """What to know before pressing Apply, or else ""."""
        volumes = [channel.node for channel in self._store.channels()]
        training = self._store.node("Training") if self.source == PAINTED else None
        mask = self._store.segment("Mask")
        for node in filter(None, (mask and mask.node, training)):
            if drawnOn(node) not in (None, *volumes):
                text = _("{name} was drawn on {volume}, which is not selected. Check that it fits this scan.")
                return text.format(name=node.GetName(), volume=drawnOn(node).GetName())
        return _("The result does not show these classes yet. Press Apply.") if self.pending else ""

    def forget(self) -> None:
        """Let go of the fits in memory, as the scene is closing or another scan was chosen."""
        self._result = None
        self.history.clear()

    def inputs(self, reference: SegmentChoice | None = None, copy: bool = True) -> Inputs:
        return readInputs(self._store.channels(), self._store.segment("Mask"), reference, copy)

    def startingClasses(self) -> ClassList:
        """The classes that painted segments start from: not those of a clustering or of other strokes."""
        stored, training = self._load(), self._store.node("Training")
        if stored.tree is None or stored.trainedOn is not training:
            tree = stored.tree if stored.origin == LISTED else None
            return ClassList(tree, PAINTED, training, paintedSegments(training))
        painted = paintedSegments(training, stored.painted)
        tree = withSegmentEdits(stored.tree, stored.painted or {}, painted)
        return ClassList(tree, PAINTED, training, painted)

    def applyTask(self) -> Task[Result]:
        store = self._store
        output, extras = store.node("Output"), store.settings(Extras)
        if self.source == AUTOMATIC:
            clustering = store.settings(ClusterSettings)
            task = self._logic.clusterTask(self.inputs(), clustering, output, extras, self.classes)
            return self._recorded(task, ClassList(origin=AUTOMATIC))
        inputs, classes = self.inputs(store.segment("ReferenceTissue")), self._load()
        if self.source == PAINTED:
            classes = self.startingClasses()
            inputs = withStrokes(inputs, classes.trainedOn, classes.painted)
        settings = store.settings(ClassifySettings)
        return self._recorded(
            self._logic.classifyTask(inputs, settings, classes.tree, output, extras), classes
        )

    def restyle(self, tree: ClassTree) -> None:
        """Take classes that differ in names or colours alone."""
        self.history.record(self._restorer())
        self._save(replace(self._load(), tree=tree))
        self._showStyles()

    def regroupTask(self, tree: ClassTree) -> Task[Result] | None:
        """Take classes with other groups or priors. Without their fit at hand, they wait for Apply."""
        if self._result is None or self.pending or not self._isShowing(self._result):
            self._keepForApply(tree)
            return None
        task = self._logic.regroupTask(self._result, tree, self._store.settings(Extras))
        return self._recorded(task, self._load(), refits=False)

    def redescribe(self, tree: ClassTree) -> None:
        """Take classes that only classifying again can show."""
        self._keepForApply(tree)
        if self.source == AUTOMATIC:
            self._store.setValue("Source", LISTED)

    def emptyClassesTask(self) -> Task[ClassTree]:
        """A tree without classes that knows the volumes' intensities, to add the first class to."""
        inputs = self.inputs()

        def measure(progress: Progress) -> ClassTree:
            scan = Scan.from_images(inputs.images, inputs.mask)
            return ClassTree(Channels.measure(scan.names, scan.roles, scan.voxels()))

        return Task(measure, lambda tree: tree, inputs.nodes)

    def addClass(self, tree: ClassTree) -> None:
        """Take these classes and a new one, which starts at the middle of the scan's intensities."""
        levels, features = tree.channels.levels, len(tree.features)
        spread = np.append(levels.scale, np.ones(features)) / 2
        name = _("Class {label}").format(label=tree.last_label + 1)
        self.redescribe(tree.added(name, np.append(levels.centre, np.zeros(features)), np.diag(spread**2)))

    def replaceClasses(self, tree: ClassTree | None) -> None:
        """Take classes that have nothing to do with the present ones."""
        self.history.record(self._restorer())
        self._result = None
        self._save(ClassList(tree, pending=tree is not None))
        if tree is not None:
            self._store.setValue("Source", LISTED)

    def _restorer(self) -> Callable[[], None]:
        """A function that brings back the present classes, their source and their fit."""
        classes, source, result = self._load(), self.source, self._result

        def restore() -> None:
            self._result = result
            if result is not None and result.segmentation.GetScene():
                self._store.setNode("Output", result.segmentation)
            self._save(classes)
            self._store.setValue("Source", source)
            self._showStyles()

        return restore

    def _restoreOutput(self, output: Output, held: Segmentation, frame: Frame, result: Result | None) -> None:
        """With the earlier `result` at hand, its tables, plots and volumes come back too."""
        if result is not None and result.segmentation is output.segmentation:
            data, frame = OutputData.of(result.classification, result.extras), result.frame
        else:
            data = OutputData.ofSegments(held, [held.volumes()] if held.segments else [])
        if output.segmentation.GetScene() and frame.reference.GetScene():
            frame.check()
            output.write(data, frame, [node for node, _role in self._store.channels()])
            if not segmentIds(output.segmentation):
                slicer.mrmlScene.RemoveNode(output.segmentation)

    def _recorded(self, task: Task[Result], classes: ClassList, refits: bool = True) -> Task[Result]:
        """The task, made to remember the way back and to store its classes."""

        def finish(computed: Any) -> Result:
            before = self.output
            shown = before.snapshot() if before else None
            restoreClasses, earlier = self._restorer(), self._result
            result = task.finish(computed)
            if before is None or shown is None or before.segmentation is not result.segmentation:
                shown = replace(result.classification.segmentation, segments=[]), result.frame

            def restore() -> None:
                self._restoreOutput(result, *shown, earlier)
                restoreClasses()

            if refits:  # a fit takes much memory, so undo reaches back to the one before and no further
                self.history.clear()
            self.history.record(restore)
            self._result = result
            node, found = result.segmentation, result.classification
            kept = replace(classes, reaches=found.reaches, mapNodes=found.map_nodes)
            # The next Apply learns painted classes afresh. Others would drift if it began from adapted ones.
            repainted = classes.origin == PAINTED == self.source and all(
                map(follows_paint, found.classes.leaves)
            )
            tree = found.starting_classes if refits and not repainted else found.classes
            with self._store.batch():
                self._store.setNode("Output", node)
                self._save(replace(kept, tree=tree, shownIn=node, pending=False))
            return result

        return replace(task, finish=finish)

    def _keepForApply(self, tree: ClassTree) -> None:
        self.history.record(self._restorer())
        self._save(replace(self._load(), tree=tree, pending=True))

    def _isShowing(self, result: Result) -> bool:
        shown = result.segmentation is self._store.node("Output")
        return shown and result.source is not None and result.frame.usable

    def _showStyles(self) -> None:
        classes = self._load()
        if classes.tree and classes.shownIn and not classes.pending:
            Output(classes.shownIn).restyle(classes.tree.segments())

    def _load(self) -> ClassList:
        state = self._store.value("ClassState", {})
        origin = state.get("origin", LISTED)
        if state.get("scan", 0) != self._store.scan:  # the classes go along, but not their strokes or result
            return ClassList(self.classes, origin, pending=self.pending)
        painted = {id: TrainingSegment(*values) for id, values in (state.get("painted") or {}).items()}
        trainedOn, shownIn = self._store.node("TrainedOn"), self._store.node("ShownIn")
        reaches = dict(state["reaches"]) if "reaches" in state else _reachesOfFirstRelease(shownIn)
        nodes = [MapNode(*values) for values in state.get("mapNodes", ())]
        return ClassList(self.classes, origin, trainedOn, painted, shownIn, self.pending, reaches, nodes)

    def _save(self, classes: ClassList) -> None:
        text = classes_to_json(classes.tree) if classes.tree else ""
        self._parsed = (text, classes.tree)
        state = {
            "origin": classes.origin,
            "painted": classes.painted,
            "pending": classes.pending,
            "reaches": list(classes.reaches.items()),
            "mapNodes": classes.mapNodes,
            "scan": self._store.scan,
        }
        with self._store.batch() as node:
            node.SetParameter("Classes", text)
            self._store.setValue("ClassState", state)
            self._store.setNode("TrainedOn", classes.trainedOn)
            self._store.setNode("ShownIn", classes.shownIn)


def _reachesOfFirstRelease(shownIn: slicer.vtkMRMLSegmentationNode | None) -> dict[int, str]:
    """Scenes of 0.1.0 have them only in a table node, under the headings of that release."""
    table = Output(shownIn).tables.get("Classes") if shownIn else None
    if table is None:
        return {}
    label, reach = table.GetColumnIndex("Label"), table.GetColumnIndex("Reach")
    rows = range(table.GetNumberOfRows())
    return {int(table.GetCellText(row, label)): table.GetCellText(row, reach) for row in rows}
