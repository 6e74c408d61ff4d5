"""A mouse and keyboard in a slice view. Events go through the view's interactor, as the application's do."""

from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import slicer
import vtk

from . import start, user

_SIZE = (400, 400)


class Mouse:
    """Use it in a `with` block, within which Slicer's markups react to it too. Points are RAS.

    A pixel is a millimetre.
    """

    def __init__(self, view="Red"):
        self._name, self._widget = view, start().views.widgets[view]
        self._interactor = self._widget.sliceView().interactor()

    def __enter__(self):
        self._view = self._widget.mrmlSliceNode()
        self._widget.sliceView().renderWindow().SetSize(*_SIZE)
        self._widget.sliceLogic().ResizeSliceNode(*_SIZE)
        self._exits = ExitStack()
        managers = self._exits.enter_context(start().views.displaying(self._name))
        self._markups = managers.GetDisplayableManagerByClassName("vtkMRMLMarkupsDisplayableManager")
        for event in ("MouseMoveEvent", "LeftButtonPressEvent", "LeftButtonReleaseEvent"):
            self._exits.callback(
                self._interactor.RemoveObserver, self._interactor.AddObserver(event, self._pass_on)
            )
        return self

    def __exit__(self, *error):
        self._exits.close()

    def hover(self, point):
        self._view.SetFieldOfView(*_SIZE, self._view.GetFieldOfView()[2])
        self._view.SetXYZOrigin(0, 0, 0)
        self._view.JumpSliceByCentering(0, 0, 0)
        self._view.JumpSliceByOffsetting(*point)
        self._send("MouseMoveEvent", point)

    def click(self, point, **keys):
        self.drag(point, **keys)

    def drag(self, *points, release=True, **keys):
        """Along points of one slice. `keys` are `control` and `shift`."""
        self.hover(points[0])
        self._send("LeftButtonPressEvent", points[0], **keys)
        for origin, target in pairwise(points):
            for point in np.linspace(origin, target, 5)[1:]:
                self._send("MouseMoveEvent", point, **keys)
        if release:
            self._send("LeftButtonReleaseEvent", points[-1], **keys)

    def press(self, key):
        self._interactor.SetKeyEventInformation(0, 0, key, 1, key)
        self._interactor.InvokeEvent("KeyPressEvent")
        user.raise_slot_errors()

    def _pass_on(self, interactor, name):
        """What no earlier observer has taken goes to the markups, as Slicer's interactor style has it."""
        pixel, event = interactor.GetEventPosition(), slicer.vtkMRMLInteractionEventData()
        event.SetType(getattr(vtk.vtkCommand, name))
        event.SetViewNode(self._view)
        event.SetRenderer(self._widget.sliceView()._renderer)
        event.SetDisplayPosition(pixel)
        event.SetWorldPosition(self._view.GetXYToRAS().MultiplyPoint([*pixel, 0, 1])[:3], True)
        event.SetMouseMovedSinceButtonDown(False)
        event.SetModifiers(0)
        if self._markups.CanProcessInteractionEvent(event, vtk.reference(0.0)):
            self._markups.ProcessInteractionEvent(event)

    def _send(self, event, point, control=False, shift=False):
        to_pixels = vtk.vtkMatrix4x4()
        vtk.vtkMatrix4x4.Invert(self._view.GetXYToRAS(), to_pixels)
        x, y = (round(value) for value in to_pixels.MultiplyPoint([*point, 1])[:2])
        self._interactor.SetEventInformation(x, y, control, shift)
        self._interactor.InvokeEvent(event)
        user.raise_slot_errors()
