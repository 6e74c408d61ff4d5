"""Where the classes come from, the method, and the training segments."""

from functools import partial

import qt
from slicer.i18n import tr as _

from multispectral.settings.base import Settings
from multispectral.settings.classify import ClassifySettings
from multispectral.settings.cluster import ClusterSettings
from MultispectralSlicer.scene.channelAlignment import alignNow
from MultispectralSlicer.scene.store import Store
from MultispectralSlicer.scene.volumes import addNode
from MultispectralSlicer.ui.controls import Choice, button, label, openSegmentEditor, row
from MultispectralSlicer.ui.form import SettingsForm
from MultispectralSlicer.ui.jobs import JobRunner
from MultispectralSlicer.ui.pickers import NodePicker, SegmentPicker

from ..logic.workspace import AUTOMATIC, LISTED, PAINTED, Workspace

# The class list has these, class by class, and the top of the panel the last.
_ELSEWHERE = ("near", "everywhere", "group", "prior", "same_patient")


class MethodSection:
    """`common` and `advanced` are the two forms that it fills."""

    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        jobs: JobRunner,
        common: "qt.QFormLayout",
        advanced: "qt.QFormLayout",
        previewBox: "qt.QCheckBox",
    ) -> None:
        self._store, self._workspace, self._jobs = store, workspace, jobs
        self.source = Choice(
            [
                (AUTOMATIC, _("Automatic clustering")),
                (PAINTED, _("Painted segments")),
                (LISTED, _("The class list, saved or edited")),
            ],
            _("Find classes in the images, learn them from your strokes, or use those listed under Classes."),
            lambda source: store.setValue("Source", source),
        )
        common.addRow(_("Classes from:"), self.source.widget)
        form = partial(SettingsForm, store, attempt=jobs.attempt, words=_methodNames())
        self.cluster = form(ClusterSettings, {"method": _("Method:"), "classes": _("Number of classes:")})
        self.classify = form(ClassifySettings, {"method": _("Method:")})
        self.clusterAdvanced = form(ClusterSettings, _advanced(ClusterSettings))
        self.classifyAdvanced = form(ClassifySettings, _advanced(ClassifySettings))
        self.cluster.addTo(common)
        self.classify.addTo(common)
        advanced.addRow(self.clusterAdvanced.widget)
        advanced.addRow(self.classifyAdvanced.widget)
        self._addTraining(common, previewBox)
        self.reference = SegmentPicker(
            store,
            "ReferenceTissue",
            _("The whole scan"),
            _("Saved classes are scaled to another scan by the intensities of this tissue."),
        )
        self._referenceLabel = label(_("Normalise by:"))
        advanced.addRow(self._referenceLabel, self.reference.widget)

    def refresh(self) -> None:
        source = self._workspace.source
        self.source.show(source)
        for form in (self.cluster, self.clusterAdvanced):
            form.refresh(shown=source == AUTOMATIC)
        for form in (self.classify, self.classifyAdvanced):
            form.refresh(shown=source != AUTOMATIC)
        for widget in self._trainingWidgets:
            widget.visible = source == PAINTED
        self._referenceLabel.visible = self.reference.widget.visible = source != AUTOMATIC
        self.training.refresh()
        self.reference.refresh()
        self.paintButton.enabled = bool(self._store.channels())

    def _addTraining(self, layout: "qt.QFormLayout", previewBox: "qt.QCheckBox") -> None:
        self.training = NodePicker(
            self._store,
            "Training",
            "vtkMRMLSegmentationNode",
            _("New segmentation"),
            _("One segment for each class, painted with a few strokes. Include normal tissue."),
        )
        self.paintButton = button(_("Paint"), _("Open these segments in Segment Editor."), self._paint)
        self._trainingWidgets = (
            label(_("Training:")),
            row(self.training.widget, self.paintButton),
            previewBox,
        )
        layout.addRow(*self._trainingWidgets[:2])
        layout.addRow("", previewBox)

    def _paint(self) -> None:
        # Strokes that are painted on a volume which lies off the first one would land in the wrong place.
        channels, settings = self._store.channels(), self._store.settings(ClassifySettings)
        self._jobs.report(self._jobs.attempt(lambda: alignNow(channels, settings)) or [])
        volume = self._store.channels()[0].node
        node = self._store.node("Training")
        if node is None:
            node = addNode("vtkMRMLSegmentationNode", _("{volume} strokes").format(volume=volume.GetName()))
            node.CreateDefaultDisplayNodes()
            node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
            node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
            self._store.setNode("Training", node)
        openSegmentEditor(node, *(channel.node for channel in self._store.channels()))


def _methodNames() -> dict[str, str]:
    return {
        "em": _("Gaussian mixture (EM)"),
        "kmeans": _("k-means"),
        "fcm": _("Fuzzy c-means"),
        "som": _("Self-organizing map"),
        "bayes": _("Gaussian Bayes"),
        "knn": _("Nearest neighbours"),
        "forest": _("Random forest (scikit-learn)"),
        "network": _("Neural network (scikit-learn)"),
        "integrated": _("Integrated EM with texture"),
    }


def _advanced(kind: type[Settings]) -> dict[str, str]:
    """Every other setting of the job, so that none can be missing from the panel."""
    texts = {
        "align": _("Align the volumes:"),
        "mask": _("Without a mask, label:"),
        "anatomy": _("Use a brain's anatomy:"),
        "context": _("Spatial context:"),
        "bias": _("Bias correction:"),
        "random_seed": _("Random seed:"),
        "max_classes": _("Most classes to try:"),
        "covariance": _("Covariances:"),
        "momentum": _("Momentum:"),
        "fuzziness": _("Fuzziness:"),
        "adaptive": _("Adaptive fuzziness:"),
        "norm": _("Norm:"),
        "map_side": _("Nodes along the map:"),
        "conscience": _("Conscience:"),
        "features": _("Derived images to add:"),
        "neighbors": _("Neighbours:"),
        "texture": _("Texture maps:"),
        "selection": _("Select inputs by KLD:"),
        "adaptation": _("Adapt the classes:"),
        "iterations": _("Most iterations:"),
        "cross_validate": _("Confusion table:"),
    }
    return {
        name: texts.get(name, f"{name.replace('_', ' ').capitalize()}:")
        for name in kind.options()
        if name not in ("method", "classes", *_ELSEWHERE)
    }
