"""The nodes of a self-organizing map on their grid, each in the colour of its class."""

from html import escape

import qt
from slicer.i18n import tr as _

from MultispectralSlicer.ui.controls import fitRows, label

from ..logic.workspace import Workspace
from .classEditor import qtColor

_REMOVED = (0.5, 0.5, 0.5)


class MapGrid:
    def __init__(self, workspace: Workspace, layout: "qt.QFormLayout") -> None:
        self._workspace = workspace
        self._shown: object = None
        self._caption = label(_("The map's nodes, with their share of the voxels in per cent:"))
        self.table = qt.QTableWidget()
        self.table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self.table.setSelectionMode(qt.QAbstractItemView.NoSelection)
        self.table.horizontalHeader().visible = self.table.verticalHeader().visible = False
        self.table.horizontalHeader().minimumSectionSize = 1
        self.table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self.table.verticalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        layout.addRow(self._caption)
        layout.addRow(self.table)

    def refresh(self) -> None:
        nodes, classes = self._workspace.mapNodes(), self._workspace.classes
        self._caption.visible = self.table.visible = bool(nodes)
        if not nodes or classes is None or self._shown == (nodes, classes):
            return
        self._shown = nodes, classes
        segments = {leaf.label: entry for entry in classes.classes for leaf in entry.leaves}
        self.table.rowCount, self.table.columnCount = nodes[-1].row + 1, nodes[-1].column + 1
        fitRows(self.table, self.table.rowCount)
        for node in nodes:
            segment = segments.get(node.label)
            color = qtColor(segment.color if segment else _REMOVED)
            cell = qt.QTableWidgetItem(f"{100 * node.share:.1f}")
            cell.setTextAlignment(qt.Qt.AlignCenter)
            cell.setBackground(qt.QBrush(color))
            cell.setForeground(qt.QBrush(qt.QColor("black" if color.lightness() > 110 else "white")))
            lines = [
                segment.name if segment else _("Removed"),
                *(f"{k}: {v:.4g}" for k, v in node.values.items()),
            ]
            cell.setToolTip(f"<p>{'<br>'.join(map(escape, lines))}</p>")
            self.table.setItem(node.row, node.column, cell)
