"""The buttons, keys and mouse that make gestures in a slice view."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from MultispectralSlicer.ui.controls import button, row

from ..outlining.gestures import BOX, CLICK, LASSO, MOVE, SCRIBBLE, Gesture
from .overlay import Overlay, isOnSlice, toPixels

PRESS, MOTION, RELEASE, KEY = EVENTS = (
    vtk.vtkCommand.LeftButtonPressEvent,
    vtk.vtkCommand.MouseMoveEvent,
    vtk.vtkCommand.LeftButtonReleaseEvent,
    vtk.vtkCommand.KeyPressEvent,
)
# A hand that means a click moves up to this many pixels, and one that means a mark comes this near to it.
_STILL_PIXELS = 5


def instructions() -> str:
    return _("Click in the lesion, or drag a box around it. Further marks add to it; with Ctrl they remove.")


@dataclass
class _Drag:
    """The view's matrix is that of the press, so that scrolling meanwhile leaves the stroke flat."""

    view: "slicer.vtkMRMLSliceNode"
    toWorld: np.ndarray
    tool: str
    inside: bool
    grabbed: Gesture | None
    path: list[tuple[int, int]] = field(default_factory=list)

    def gesture(self) -> Gesture:
        path = np.array(self.path)
        (left, bottom), (right, top) = path[0], path[-1]
        width, height = np.ptp(path, axis=0)
        if max(width, height) <= _STILL_PIXELS:
            return self._at(CLICK, path[:1])
        if self.grabbed is not None:
            return Gesture.at(
                MOVE, self.grabbed.inside, [*self.grabbed.points, *self._at(MOVE, path[-1:]).points]
            )
        if self.tool != BOX:
            return self._at(self.tool if len(path) > 2 else SCRIBBLE, path)
        if min(abs(right - left), abs(top - bottom)) <= _STILL_PIXELS:  # a box without width is a line
            return self._at(SCRIBBLE, path[[0, -1]])
        return self._at(BOX, np.array([(left, bottom), (right, bottom), (right, top), (left, top)]))

    def _at(self, kind: str, pixels: np.ndarray) -> Gesture:
        return Gesture.at(kind, self.inside, pixels @ self.toWorld[:3, :2].T + self.toWorld[:3, 3])


class MarkTools:
    """`marked` gets each finished gesture, in world coordinates, and its view. `keys` are further shortcuts.

    If it is `optional`, pressing the chosen tool again gives the mouse back to Slicer.
    """

    def __init__(
        self,
        marked: Callable[[Gesture, "slicer.vtkMRMLSliceNode"], None],
        keys: Mapping[str, Callable[[], None]] | None = None,
        optional: bool = False,
    ) -> None:
        self._marked, self._optional = marked, optional
        self._overlay = Overlay()
        self._drag: _Drag | None = None
        self._marks: Sequence[Gesture] = ()
        self.tool: str | None = BOX
        tools = {
            BOX: (
                _("Click or box"),
                "c",
                _("Click in the lesion, or drag a box around it. Drag a click to move it."),
            ),
            SCRIBBLE: (_("Scribble"), "s", _("Draw a line through tissue that belongs to the lesion.")),
            LASSO: (_("Lasso"), "l", _("Draw around an area. All of it belongs to the lesion.")),
        }
        self.buttons = {
            tool: button(text, f"{toolTip} ({key.upper()})", partial(self._press, tool))
            for tool, (text, key, toolTip) in tools.items()
        }
        self._keys = {key: partial(self.choose, tool) for tool, (_text, key, _tip) in tools.items()} | dict(
            keys or {}
        )
        self.removeButton = button(
            _("Remove"), _("Marks take tissue out, as they do while you hold Ctrl."), lambda: None
        )
        for made in (*self.buttons.values(), self.removeButton):
            made.checkable = True
        self.widget = row(*self.buttons.values(), self.removeButton)
        self.choose(BOX)

    def choose(self, tool: str | None) -> None:
        self.tool, self._drag = tool, None
        for name, made in self.buttons.items():
            made.checked = name == tool
        self._draw()

    def showMarks(self, gestures: Sequence[Gesture]) -> None:
        self._marks = gestures
        self._draw()

    def rest(self) -> None:
        """Drop an unfinished gesture, and take the marks out of the views."""
        self._drag = None
        self.showMarks(())

    def begins(self, interactor: vtk.vtkRenderWindowInteractor, event: int) -> bool:
        """Whether the event starts a gesture. With Shift or Alt, a drag pans or turns the view as ever."""
        return (
            event == PRESS
            and self.tool is not None
            and not (interactor.GetShiftKey() or interactor.GetAltKey())
        )

    def handle(
        self, interactor: vtk.vtkRenderWindowInteractor, event: int, view: "slicer.vtkMRMLSliceNode"
    ) -> bool:
        """Whether the event was used."""
        if event == KEY:
            action = self._keys.get((interactor.GetKeySym() or "").lower())
            if action is None or interactor.GetControlKey() or interactor.GetAltKey():
                return False
            action()
            return True
        if self.begins(interactor, event):
            self._drag = self._startDrag(interactor, view)
        elif self._drag is None or self._drag.view is not view or event not in (MOTION, RELEASE):
            return False
        drag = self._drag
        drag.path.append(interactor.GetEventPosition())
        self._drag = None if event == RELEASE else drag
        self._draw()
        if event == RELEASE:
            self._marked(drag.gesture(), view)
        return True

    def _startDrag(self, interactor: vtk.vtkRenderWindowInteractor, view: "slicer.vtkMRMLSliceNode") -> _Drag:
        def isUnderMouse(gesture: Gesture) -> bool:
            pixels = toPixels(gesture.points, view)
            return (
                isOnSlice(pixels)
                and np.abs(pixels[0, :2] - interactor.GetEventPosition()).max() <= _STILL_PIXELS
            )

        clicks = (gesture for gesture in self._marks if gesture.kind == CLICK and self.tool == BOX)
        inside = not (interactor.GetControlKey() or self.removeButton.checked)
        toWorld = slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())
        return _Drag(view, toWorld, self.tool or BOX, inside, next(filter(isUnderMouse, clicks), None))

    def _press(self, tool: str) -> None:
        self.choose(None if self._optional and tool == self.tool else tool)

    def _draw(self) -> None:
        self._overlay.show([*self._marks, *([self._drag.gesture()] if self._drag else [])])
