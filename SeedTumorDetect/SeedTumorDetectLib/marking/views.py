"""The application's slice views, whichever the layout has."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk


class ViewWatch:
    """While it is on, `attach` has been called with each slice view, and again after a change of layout."""

    def __init__(self, attach: Callable[["slicer.qMRMLSliceWidget"], None]) -> None:
        self._attach = attach
        self._undoings: list[Callable[[], None]] = []
        self.on = False

    def set(self, on: bool) -> None:
        manager = slicer.app.layoutManager()  # None without a main window
        if on == self.on or manager is None:
            return
        self.on = on
        (manager.connect if on else manager.disconnect)("layoutChanged(int)", self._renew)
        self._renew()

    def observe(self, subject: vtk.vtkObject, event: int, handle: Callable[[], Any]) -> None:
        """Ahead of Slicer's own handlers, which do not get an event for which `handle` returns True."""

        def observer(caller: vtk.vtkObject, _event: str) -> None:
            command = caller.GetCommand(tag)
            command.SetAbortFlag(handle() is True)

        tag = subject.AddObserver(event, observer, 1.0)
        self.whenOff(lambda: subject.RemoveObserver(tag))

    def whenOff(self, undo: Callable[[], None]) -> None:
        self._undoings.append(undo)

    def _renew(self) -> None:
        while self._undoings:
            self._undoings.pop()()
        manager = slicer.app.layoutManager()
        for name in manager.sliceViewNames() if self.on else ():
            self._attach(manager.sliceWidget(name))
