"""A tree whose entries can be dragged onto each other."""

from collections.abc import Callable

import qt

# Qt draws a line between two rows while the pointer is within this share of a row's top or bottom.
_BETWEEN = 1 / 5.5


class ClassTreeWidget(qt.QTreeWidget):
    """`dropped` gets the entry that the selected ones are to join, or None for the top level.

    The widget moves nothing itself: it is filled again from the classes.
    """

    def __init__(self, dropped: Callable[["qt.QTreeWidgetItem | None"], None]) -> None:
        qt.QTreeWidget.__init__(self)
        self._dropped = dropped
        self.setSelectionMode(qt.QAbstractItemView.ExtendedSelection)
        self.setDragDropMode(qt.QAbstractItemView.InternalMove)

    def dropEvent(self, event: "qt.QDropEvent") -> None:
        # After an accepted move, Qt would delete the dragged rows.
        event.setDropAction(qt.Qt.IgnoreAction)
        event.ignore()
        item = self.itemAt(event.pos())
        if item is not None:
            box = self.visualItemRect(item)
            if not _BETWEEN <= (event.pos().y() - box.top()) / box.height() <= 1 - _BETWEEN:
                item = item.parent()
        self._dropped(item)
