"""The panel: the common path on top, and the rest folded away."""

from collections.abc import Callable
from importlib.util import find_spec

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.settings.classify import ClassifySettings
from multispectral.settings.compare import CompareSettings
from multispectral.settings.measure import MeasureSettings
from MultispectralSlicer.samples import Sample, addExampleStrokes, loadHeadPhantom, loadStrokePhantom
from MultispectralSlicer.scene.inputs import readInputs
from MultispectralSlicer.scene.store import SegmentChoice
from MultispectralSlicer.scene.tasks import Task
from MultispectralSlicer.ui.controls import button, label, row, section, showText
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.panel import Panel
from MultispectralSlicer.ui.pickers import ChannelPicker, NodePicker, SegmentPicker

from ..logic.logic import Measured, MultispectralSegmentationLogic, Result, Textures
from ..logic.output import UNCERTAINTY, Extras
from ..logic.preview import showUncertainty
from ..logic.training import withStrokes
from ..logic.workspace import AUTOMATIC, PAINTED, Workspace
from .classSection import ClassSection
from .livePreview import LivePreview
from .mapGrid import MapGrid
from .methodSection import MethodSection
from .resultSection import ResultSection

_SEGMENTATION = "vtkMRMLSegmentationNode"


class MultispectralSegmentationWidget(Panel):
    logicClass = MultispectralSegmentationLogic

    def build(self, layout: "qt.QVBoxLayout") -> None:
        self.workspace = Workspace(self.logic, self.store)
        self.preview = self.follow(LivePreview(self.workspace, self.store, self.jobs))
        self._buildInputs(section(layout, _("Inputs")))
        common, advanced = section(layout, _("Method")), section(layout, _("Advanced"), collapsed=True)
        self.method = self.follow(
            MethodSection(self.store, self.workspace, self.jobs, common, advanced, self.preview.box)
        )
        self._buildApply(layout)
        results = section(layout, _("Results"))
        self.results = self.follow(ResultSection(self.logic, self.workspace, results))
        self.mapGrid = self.follow(MapGrid(self.workspace, results))
        self.classes = self.follow(
            ClassSection(self.workspace, self.jobs, section(layout, _("Classes"), collapsed=True))
        )
        self._buildOutputs(section(layout, _("Outputs"), collapsed=True))
        self._buildComparison(section(layout, _("Compare"), collapsed=True))
        self._buildMeasurement(section(layout, _("Measure"), collapsed=True))

    def refresh(self) -> None:
        super().refresh()
        editing = self.classes.edits.running
        busy = self.jobs.runningForAnother(self.preview) and not editing
        obstacle = self.workspace.obstacle()
        showText(self.reason, obstacle or self.workspace.warning())
        self.applyButton.enabled = not busy and not obstacle
        self.undoButton.enabled = not busy and (editing or self.workspace.history.canUndo)
        self.textureButton.enabled = not busy and bool(self.store.channels())
        comparable = bool(self.store.node("Output") and self.store.node("Reference"))
        self.compareButton.enabled = not busy and comparable
        self.compareReason.visible = not comparable
        self.measureButton.enabled = not busy and bool(self.store.node("Output") and self.store.channels())
        for widget in self.classes.widgets:
            widget.enabled = not busy

    def segmentsEdited(self, node: "slicer.vtkMRMLSegmentationNode") -> None:
        self.preview.segmentsEdited(node)

    def sceneClosing(self) -> None:
        self.preview.stop()
        super().sceneClosing()
        self.workspace.forget()

    def _buildInputs(self, layout: "qt.QFormLayout") -> None:
        self.channels = self.follow(ChannelPicker(self.store))
        self.mask = self.follow(
            SegmentPicker(
                self.store,
                "Mask",
                _("Automatic"),
                _("Only this segment is labelled. Automatic: the brain of a head MR, else all but air."),
            )
        )
        self.headButton = button(
            _("Head with a tumour"),
            _("Load a generated T1, T1c, T2 and FLAIR."),
            self._loader(loadHeadPhantom),
        )
        self.strokeButton = button(
            _("Stroke"), _("Load a generated ADC and MTT."), self._loader(loadStrokePhantom)
        )
        layout.addRow(_("Volumes:"), self.channels.widget)
        layout.addRow(_("Mask:"), self.mask.widget)
        layout.addRow(_("Load a phantom:"), row(self.headButton, self.strokeButton))

    def _buildApply(self, layout: "qt.QVBoxLayout") -> None:
        self.applyButton = self._button(
            _("Apply"), _("Segment the volumes. Your own edits are kept."), self._apply
        )
        self.undoButton = self._button(_("Undo"), _("Take back the last Apply or class edit."), self._undo)
        self.reason = label()
        buttons = row(self.applyButton, self.undoButton)
        buttons.layout().setStretch(0, 1)
        for widget in (buttons, self.reason, self.jobs.widget):
            layout.addWidget(widget)

    def _buildOutputs(self, layout: "qt.QFormLayout") -> None:
        toolTip = _("Apply replaces the segments that it made here, unless you have changed them.")
        self.output = self.follow(
            NodePicker(self.store, "Output", _SEGMENTATION, _("New segmentation"), toolTip)
        )
        layout.addRow(_("Segmentation:"), self.output.widget)
        labels = {
            "posteriors": _("Class probabilities:"),
            "uncertainty": _("Uncertainty map:"),
            "bias": _("Bias fields:"),
            "corrected": _("Corrected volumes:"),
            "features": _("Derived images:"),
            "iterations": _("Each iteration:"),
        }
        self.extras = self.follow(SettingsForm(self.store, Extras, labels, self.jobs.attempt))
        self.extras.addTo(layout)
        self.textureButton = self._button(
            _("Make texture maps"),
            _("Fractal dimension and Hurst exponent of each volume, ranked by KLD if segments are painted."),
            lambda: self.jobs.start(self._textureTask, self._showTextures),
        )
        layout.addRow(self.textureButton)

    def _buildComparison(self, layout: "qt.QFormLayout") -> None:
        toolTip = _("The segmentation to measure the result against.")
        self.reference = self.follow(NodePicker(self.store, "Reference", _SEGMENTATION, _("None"), toolTip))
        layout.addRow(_("Reference:"), self.reference.widget)
        labels = {"pairing": _("Pair segments by:"), "tolerance": _("Surface tolerance (mm):")}
        words = {"labels": _("Name or label"), "overlap": _("Best overlap"), "merged": _("All as one")}
        self.comparison = self.follow(
            SettingsForm(self.store, CompareSettings, labels, self.jobs.attempt, words)
        )
        self.comparison.addTo(layout)
        self.compareButton = self._button(
            _("Compare"), _("Overlap, distances in mm and volumes in mL."), self._compare
        )
        self.compareReason = label(_("Comparing needs a result and a reference."))
        layout.addRow(self.compareButton)
        layout.addRow(self.compareReason)

    def _buildMeasurement(self, layout: "qt.QFormLayout") -> None:
        toolTip = _(
            "An earlier segmentation of this patient, aligned to this scan, to measure the change from."
        )
        self.baseline = self.follow(NodePicker(self.store, "Baseline", _SEGMENTATION, _("None"), toolTip))
        layout.addRow(_("Baseline:"), self.baseline.widget)
        labels = {
            "lesions": _("Each lesion:"),
            "percent_of_max": _("PET threshold (%):"),
            "pair_within": _("Pair within (mm):"),
        }
        self.measuring = self.follow(SettingsForm(self.store, MeasureSettings, labels, self.jobs.attempt))
        self.measuring.addTo(layout)
        self.measureButton = self._button(
            _("Measure"), _("Volumes, diameters and intensities of the output's segments."), self._measure
        )
        layout.addRow(self.measureButton)

    def _button(self, text: str, toolTip: str, action: Callable[[], None]) -> "qt.QPushButton":
        """One that starts a job, once an edit of the classes has taken effect."""
        return button(text, toolTip, lambda: self.classes.edits.whenDone(action)())

    def _loader(self, load: Callable[[], Sample]) -> Callable[[], None]:
        def loadAndSelect() -> None:
            sample = load()
            strokes = addExampleStrokes(sample)
            with self.store.batch():
                self.store.setChannels(sample.channels)
                self.store.setSegment("Mask", SegmentChoice(sample.brain, "Brain"))
                self.store.setNode("Training", strokes)
                self.store.setNode("Reference", sample.truth)

        return loadAndSelect

    def _apply(self) -> None:
        def prepare() -> Task[Result]:
            self._ensurePackages()
            return self.workspace.applyTask()

        self.preview.stop()
        self.jobs.start(prepare, self._showResult)

    def _undo(self) -> None:
        self.jobs.perform(lambda: self.jobs.write(self.workspace.history.undo))

    def _compare(self) -> None:
        nodes, settings = map(self.store.node, ("Output", "Reference")), self.store.settings(CompareSettings)
        self.jobs.start(lambda: self.logic.compareTask(*nodes, settings), self.results.showTable)

    def _measure(self) -> None:
        def prepare() -> Task[Measured]:
            store, inputs = self.store, readInputs(self.store.channels(), copy=False)
            settings = store.settings(MeasureSettings)
            return self.logic.measureTask(store.node("Output"), inputs, settings, store.node("Baseline"))

        self.jobs.start(prepare, self._showMeasured)

    def _showMeasured(self, measured: Measured) -> None:
        self.jobs.report(measured.warnings)
        if measured.tables:
            self.results.showTable(next(iter(measured.tables.values())))

    def _textureTask(self) -> Task[Textures]:
        training = self.store.node("Training") if self.workspace.source == PAINTED else None
        return self.logic.textureTask(withStrokes(self.workspace.inputs(copy=False), training))

    def _showTextures(self, textures: Textures) -> None:
        slicer.util.setSliceViewerLayers(background=next(iter(textures.volumes.values())))
        self.jobs.report(textures.warnings)
        if textures.ranking is not None:
            self.results.showTable(textures.ranking)

    def _showResult(self, result: Result) -> None:
        result.segmentation.SetDisplayVisibility(True)
        if UNCERTAINTY in result.volumes:
            showUncertainty(result.volumes[UNCERTAINTY])
        if self.workspace.source == AUTOMATIC and self.store.settings(CompareSettings).pairing == "labels":
            self.store.changeSettings(CompareSettings, pairing="overlap")  # a cluster's label means nothing
        self.jobs.report(result.warnings)

    def _ensurePackages(self) -> None:
        settings = self.store.settings(ClassifySettings)
        needed = settings.method in ("forest", "network")
        if self.workspace.source == AUTOMATIC or not needed or find_spec("sklearn"):
            return
        from slicer.packaging import pip_ensure

        try:
            pip_ensure("scikit-learn", requester=_("Multispectral Segmentation"))
        except Exception as error:  # declined, or pip failed, as it does without a network
            problem = _(
                "This needs scikit-learn, which was not installed ({error}). The other methods do not."
            )
            raise InputError(problem.format(error=error)) from error
