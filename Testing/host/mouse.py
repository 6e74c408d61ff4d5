"""A mouse in the red slice view. Its events go to Slicer's own markups widgets."""

import slicer
import vtk

from . import start, user
from .views import offscreen_window

_SIZE = (400, 400)


class Mouse:
    """Use it in a `with` block, within which the view exists. Points are RAS."""

    def __enter__(self):
        self._logic = start().views.logics.GetItemAsObject(0)
        self._view = self._logic.GetSliceNode()
        self._logic.ResizeSliceNode(*_SIZE)
        self._view.SetFieldOfView(400, 400, self._view.GetFieldOfView()[2])
        self._view.JumpSliceByCentering(0, 0, 0)
        self._renderer, self._window = vtk.vtkRenderer(), offscreen_window(_SIZE)
        self._window.AddRenderer(self._renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self._managers = factory.InstantiateDisplayableManagers(self._renderer)
        self._managers.UnRegister(None)
        self._managers.SetMRMLDisplayableNode(self._view)
        self._markups = self._managers.GetDisplayableManagerByClassName("vtkMRMLMarkupsDisplayableManager")
        return self

    def __exit__(self, *error):
        self._managers.SetMRMLDisplayableNode(None)

    def hover(self, point):
        self._view.JumpSliceByOffsetting(*point)
        self._send(vtk.vtkCommand.MouseMoveEvent, point)

    def click(self, point):
        self.drag(point, point)

    def drag(self, origin, target):
        """Both points lie in one axial slice."""
        self.hover(origin)
        self._send(vtk.vtkCommand.LeftButtonPressEvent, origin)
        if tuple(target) != tuple(origin):
            self._send(vtk.vtkCommand.MouseMoveEvent, target)
        self._send(vtk.vtkCommand.LeftButtonReleaseEvent, target)

    def leave(self):
        self._send(vtk.vtkCommand.LeaveEvent, (0, 0, 0))

    def _send(self, kind, point):
        to_pixels = vtk.vtkMatrix4x4()
        vtk.vtkMatrix4x4.Invert(self._view.GetXYToRAS(), to_pixels)
        event = slicer.vtkMRMLInteractionEventData()
        event.SetType(kind)
        event.SetViewNode(self._view)
        event.SetRenderer(self._renderer)
        event.SetDisplayPosition([round(value) for value in to_pixels.MultiplyPoint([*point, 1])[:2]])
        event.SetWorldPosition(point, True)
        event.SetMouseMovedSinceButtonDown(False)
        event.SetModifiers(0)
        if self._markups.CanProcessInteractionEvent(event, vtk.reference(0.0)):
            self._markups.ProcessInteractionEvent(event)
        user.raise_slot_errors()
