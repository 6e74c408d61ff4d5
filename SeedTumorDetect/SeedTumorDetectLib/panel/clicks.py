"""The user's clicks and the window around the first, as markups that can be dragged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.store import Store
from MultispectralSlicer.scene.volumes import addNode

SEED, EXCLUSION = "+", "-"
_SEED_COLOR, _EXCLUSION_COLOR, _WINDOW_COLOR = (0.2, 1.0, 0.4), (1.0, 0.3, 0.3), (0.4, 0.8, 1.0)
_SAME_MM = 1e-4


class Clicks:
    """One list holds both kinds of click, in the order they were made. A point's label is its kind."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def node(self) -> "slicer.vtkMRMLMarkupsFiducialNode | None":
        return self._store.node("Clicks")

    @property
    def window(self) -> "slicer.vtkMRMLMarkupsROINode | None":
        return self._store.node("Window")

    def indices(self) -> list[int]:
        """Without the point that follows the mouse before it is placed."""
        node = self.node
        count = node.GetNumberOfControlPoints() if node else 0
        return [
            n
            for n in range(count)
            if node and node.GetNthControlPointPositionStatus(n) == node.PositionDefined
        ]

    def settings(self) -> DetectSettings:
        """The stored settings, with the clicks in world coordinates."""
        node = self._store.node("Clicks")
        seeds: list[list[float]] = []
        exclusions: list[list[float]] = []
        for index in self.indices():
            point = [round(value, 4) for value in node.GetNthControlPointPositionWorld(index)]
            (exclusions if node.GetNthControlPointLabel(index) == EXCLUSION else seeds).append(point)
        return replace(self._store.settings(DetectSettings), seeds=seeds, exclusions=exclusions)

    def labelNew(self, kind: str) -> None:
        node = self._store.node("Clicks")
        with slicer.util.NodeModify(node):
            for index in self.indices():
                if node.GetNthControlPointLabel(index) not in (SEED, EXCLUSION):
                    node.SetNthControlPointLabel(index, kind)
                    node.SetNthControlPointSelected(index, kind == SEED)

    def remove(self, indices: list[int]) -> None:
        # Slicer's widget holds the index of the point that follows the mouse, until placing stops.
        resume = self.placing and bool(indices)
        if resume:
            self.stopPlacing()
        for index in sorted(indices, reverse=True):
            self._store.node("Clicks").RemoveNthControlPoint(index)
        if resume:
            self.startPlacing()

    @property
    def placing(self) -> bool:
        interaction, selection = _interactionAndSelection()
        placeMode = interaction.GetCurrentInteractionMode() == interaction.Place
        return placeMode and self.node is not None and selection.GetActivePlaceNodeID() == self.node.GetID()

    def startPlacing(self) -> None:
        if self.node is None:
            self._store.setNode("Clicks", _newClicks())
        slicer.modules.markups.logic().SetActiveList(self.node)
        interaction = _interactionAndSelection()[0]
        interaction.SetPlaceModePersistence(1)
        interaction.SetCurrentInteractionMode(interaction.Place)

    def stopPlacing(self) -> None:
        if self.placing:
            _interactionAndSelection()[0].SwitchToViewTransformMode()

    def showWindow(self) -> None:
        """Put the box around the first seed, or hide it if there is no window."""
        settings = self.settings()
        shown = settings.window is not None and bool(settings.seeds)
        if shown and self.window is None:
            self._store.setNode("Window", _newWindow())
        if (box := self.window) is None:
            return
        box.SetDisplayVisibility(shown)
        if settings.window is not None and settings.seeds:
            _placeCube(box, settings.seeds[0], [settings.window] * 3)

    def takeWindowSize(self) -> None:
        """After a handle has moved one face of the box: the cube stays centred, so all faces follow."""
        settings = self._store.settings(DetectSettings)
        if settings.window is not None and self.window is not None:
            change = max((side - settings.window for side in self.window.GetSize()), key=abs)
            if abs(change) > _SAME_MM:
                side = np.clip(settings.window + 2 * change, *DetectSettings.options()["window"].bounds)
                self._store.setSettings(replace(settings, window=float(side)))


def _interactionAndSelection() -> tuple["slicer.vtkMRMLInteractionNode", "slicer.vtkMRMLSelectionNode"]:
    logic = slicer.app.applicationLogic()
    return logic.GetInteractionNode(), logic.GetSelectionNode()


def _placeCube(box: "slicer.vtkMRMLMarkupsROINode", centre: Sequence[float], size: list[float]) -> None:
    if not np.allclose([*box.GetCenterWorld(), *box.GetSize()], [*centre, *size], 0, _SAME_MM):
        with slicer.util.NodeModify(box):
            box.SetSize(size)
            box.SetCenterWorld(centre)
            # The box's own control point lies on the first seed, and would be dragged in its place.
            for index in range(box.GetNumberOfControlPoints()):
                box.SetNthControlPointVisibility(index, False)


def _newClicks() -> "slicer.vtkMRMLMarkupsFiducialNode":
    node = addNode("vtkMRMLMarkupsFiducialNode", _("Lesion clicks"))
    node.SetControlPointLabelFormat(" ")
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(_SEED_COLOR)
    display.SetColor(_EXCLUSION_COLOR)
    display.SetPointLabelsVisibility(True)
    return node


def _newWindow() -> "slicer.vtkMRMLMarkupsROINode":
    node = addNode("vtkMRMLMarkupsROINode", _("Lesion window"))
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(_WINDOW_COLOR)
    display.SetFillVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetHandlesInteractive(True)
    display.SetScaleHandleVisibility(True)
    display.SetRotationHandleVisibility(False)
    display.SetTranslationHandleVisibility(False)
    return node
