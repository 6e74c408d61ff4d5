"""The way back from the changes that a module made."""

from collections import deque
from collections.abc import Callable

from slicer.i18n import tr as _

from multispectral.base.errors import InputError


class UndoHistory:
    """The last `depth` changes, each as a function that restores what was there before it."""

    def __init__(self, depth: int) -> None:
        self._steps: deque[tuple[Callable[[], None], Callable[[], bool]]] = deque(maxlen=depth)

    def record(self, restore: Callable[[], None], safe: Callable[[], bool] = lambda: True) -> None:
        """`safe` says whether restoring would, by then, leave the user's own work alone."""
        self._steps.append((restore, safe))

    @property
    def canUndo(self) -> bool:
        return bool(self._steps) and self._steps[-1][1]()

    def undo(self) -> None:
        if not self.canUndo:
            raise InputError(_("There is nothing to undo."))
        restore, _safe = self._steps.pop()
        restore()

    def clear(self) -> None:
        self._steps.clear()
