"""The cube at which the outline is cut off: its controls, and a box in the views that can be resized."""

from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.volumes import addNode
from MultispectralSlicer.ui.controls import checkBox, row, showNumber, spinBox
from MultispectralSlicer.ui.panel import Panel

from ..outlining.gestures import CLICK

_COLOR = (0.4, 0.8, 1.0)
_FIRST_MM = 80
_SAME_MM = 1e-4
_BOUNDS = DetectSettings.options()["window"].bounds


class SearchLimit:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._store = panel, panel.store
        self._placing = False
        toolTip = _("Cut the outline off at a cube of this side around the first mark. Drag it to resize it.")
        self.check = checkBox(_("Search only within"), toolTip, self._set)
        self.size = spinBox(_BOUNDS, toolTip, lambda: self._set(True), decimals=1)
        self.size.singleStep, self.size.suffix = 5, _(" mm")
        showNumber(self.size, _FIRST_MM)
        self.widget = row(self.check, self.size)
        self.widget.layout().setStretch(1, 1)

    @property
    def box(self) -> "slicer.vtkMRMLMarkupsROINode | None":
        return self._store.node("Window")

    def refresh(self) -> None:
        side = self._store.settings(DetectSettings).window
        self.check.checked = self.size.enabled = side is not None
        if side is not None:
            showNumber(self.size, side)

    def placeBox(self) -> None:
        """Around the first click, or else the first mark. It is hidden if there is none, or no limit."""
        lesions, side = self._panel.logic.lesions, self._store.settings(DetectSettings).window
        marks = [mark for mark in lesions.outliner.gesturesInWorld(lesions.draft.segment) if mark.inside]
        shown = side is not None and bool(marks)
        if shown and self.box is None:
            self._store.setNode("Window", _newBox())
        if (box := self.box) is None:
            return
        if not self._panel.hasObserver(box, vtk.vtkCommand.ModifiedEvent, self._onResized):
            self._panel.addObserver(box, vtk.vtkCommand.ModifiedEvent, self._onResized)
        box.SetDisplayVisibility(shown)
        if side is not None and marks:
            self._placing = True
            _placeCube(box, min(marks, key=lambda mark: mark.kind != CLICK).centre.tolist(), side)
            self._placing = False

    def _set(self, wanted: bool) -> None:
        self._store.changeSettings(DetectSettings, window=self.size.value if wanted else None)
        self.placeBox()

    def _onResized(self, box: "slicer.vtkMRMLMarkupsROINode", event: Any) -> None:
        """A handle moves one face. The cube stays centred, so all faces follow."""
        side = self._store.settings(DetectSettings).window
        if side is None or box != self.box or self._placing or slicer.mrmlScene.IsBatchProcessing():
            return
        change = max((length - side for length in box.GetSize()), key=abs)
        if abs(change) > _SAME_MM:
            self._store.changeSettings(DetectSettings, window=float(np.clip(side + 2 * change, *_BOUNDS)))
            self.placeBox()


def _placeCube(box: "slicer.vtkMRMLMarkupsROINode", centre: list[float], side: float) -> None:
    if not np.allclose([*box.GetCenterWorld(), *box.GetSize()], [*centre, side, side, side], 0, _SAME_MM):
        with slicer.util.NodeModify(box):
            box.SetSize([side] * 3)
            box.SetCenterWorld(centre)
            # The box's own control point lies on the first click, and would be dragged in its place.
            for index in range(box.GetNumberOfControlPoints()):
                box.SetNthControlPointVisibility(index, False)


def _newBox() -> "slicer.vtkMRMLMarkupsROINode":
    node = addNode("vtkMRMLMarkupsROINode", _("Lesion search limit"))
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(_COLOR)
    display.SetFillVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetHandlesInteractive(True)
    display.SetScaleHandleVisibility(True)
    display.SetRotationHandleVisibility(False)
    display.SetTranslationHandleVisibility(False)
    return node
