"""The marks, drawn in each slice view that passes through them."""

from collections.abc import Iterator, Sequence

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from ..outlining.gestures import BOX, CLICK, LASSO, MOVE, Gesture
from .views import ViewWatch

_COLORS = {True: (50, 255, 100), False: (255, 75, 75)}
_SIGN_PIXELS = 5


def toPixels(points: ArrayLike, view: "slicer.vtkMRMLSliceNode") -> np.ndarray:
    """The third coordinate counts slices from the one on view."""
    matrix = np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()))
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def isOnSlice(pixels: np.ndarray) -> bool:
    return bool(np.abs(pixels[:, 2]).max() <= 0.5)


class Overlay:
    def __init__(self) -> None:
        self.gestures: Sequence[Gesture] = ()
        self._drawings: list[tuple[slicer.qMRMLSliceWidget, vtk.vtkPolyData]] = []
        self._watch = ViewWatch(self._attach)

    def show(self, gestures: Sequence[Gesture]) -> None:
        """In world coordinates. Without any, nothing of ours is left in the views."""
        if gestures != self.gestures:
            self.gestures = gestures
            self._watch.set(bool(gestures))
            for drawing in self._drawings:
                self._draw(*drawing)

    def _attach(self, widget: "slicer.qMRMLSliceWidget") -> None:
        drawing = widget, vtk.vtkPolyData()
        mapper, actor = vtk.vtkPolyDataMapper2D(), vtk.vtkActor2D()
        mapper.SetInputData(drawing[1])
        mapper.SetScalarModeToUseCellData()
        actor.SetMapper(mapper)
        actor.GetProperty().SetLineWidth(2)
        renderer = widget.sliceView().renderWindow().GetRenderers().GetFirstRenderer()
        renderer.AddViewProp(actor)
        self._drawings.append(drawing)

        def detach() -> None:
            renderer.RemoveViewProp(actor)
            self._drawings.pop()
            if widget:  # a closing scene destroys its extra views
                widget.sliceView().scheduleRender()

        self._watch.whenOff(detach)
        self._watch.observe(
            widget.mrmlSliceNode(), vtk.vtkCommand.ModifiedEvent, lambda: self._draw(*drawing)
        )
        self._draw(*drawing)

    def _draw(self, widget: "slicer.qMRMLSliceWidget", drawing: vtk.vtkPolyData) -> None:
        if not widget:
            return
        points, lines, colors = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkUnsignedCharArray()
        colors.SetNumberOfComponents(3)
        for gesture in self.gestures:
            for line in _lines(
                gesture.kind, gesture.inside, toPixels(gesture.points, widget.mrmlSliceNode())
            ):
                lines.InsertNextCell(len(line), [points.InsertNextPoint(x, y, 0) for x, y in line.tolist()])
                colors.InsertNextTuple3(*_COLORS[gesture.inside])
        drawing.SetPoints(points)
        drawing.SetLines(lines)
        drawing.GetCellData().SetScalars(colors)
        widget.sliceView().scheduleRender()


def _lines(kind: str, inside: bool, pixels: np.ndarray) -> Iterator[np.ndarray]:
    if not isOnSlice(pixels):
        return
    flat = pixels[:, :2]
    if kind in (CLICK, MOVE):  # a plus or a minus
        for arm in np.eye(2)[: 1 + inside] * _SIGN_PIXELS:
            yield flat[-1] + [-arm, arm]
    elif kind != BOX or len(flat) > 2:
        yield np.vstack([flat, flat[:1]]) if kind in (BOX, LASSO) else flat
