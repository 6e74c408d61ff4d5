"""Stand-ins for the qMRML and CTK widgets that the panels use. real_members.json limits their members."""

import re
from fnmatch import fnmatchcase

import vtk
from PySide6 import QtCore, QtGui, QtWidgets

from .pythonqt import StandIn


def stored(name, default):
    """A property that only keeps its value."""
    return property(
        lambda self: vars(self).get(f"_{name}", default),
        lambda self, value: vars(self).update({f"_{name}": value}),
    )


def _fill(widget, *children):
    layout = QtWidgets.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class qMRMLNodeComboBox(QtWidgets.QWidget, StandIn):
    """Like the real one, it moves to a neighbouring node when the current one leaves the scene, is disabled
    until it has a scene, and reports a node that the program sets as activated.
    """

    SIGNALS = ("currentNodeChanged(vtkMRMLNode*)", "nodeActivated(vtkMRMLNode*)")

    nodeTypes = stored("nodeTypes", ())
    showChildNodeTypes = stored("showChildNodeTypes", True)
    noneEnabled = stored("noneEnabled", False)
    noneDisplay = stored("noneDisplay", "None")
    addEnabled = stored("addEnabled", True)
    removeEnabled = stored("removeEnabled", True)
    renameEnabled = stored("renameEnabled", False)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._nodes, self._current = None, [], None
        self._box = QtWidgets.QComboBox()
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._box.activated.connect(self._activate)
        self.setSizePolicy(QtWidgets.QSizePolicy.Expanding, QtWidgets.QSizePolicy.Fixed)
        self.setEnabled(False)
        _fill(self, self._box)

    def setMRMLScene(self, scene):
        self._scene = scene
        self.setEnabled(True)
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        tags = [scene.AddObserver(event, lambda *_: self._list(), 10) for event in events]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])
        self._list()

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        self._list()
        before = self._current
        self._select(node if node in self._nodes else None)
        if self._current is not before:
            self._emit("nodeActivated(vtkMRMLNode*)", self._current)

    def _list(self):
        position = self._box.currentIndex()
        nodes = [node for node in self._scene.GetNodes() if self._accepts(node)]
        self._nodes = [None] * self.noneEnabled + nodes
        self._box.clear()
        self._box.addItems([node.GetName() if node else self.noneDisplay for node in self._nodes])
        if self._current in self._nodes:
            self._select(self._current)
        else:
            self._select(self._nodes[min(max(position, 0), len(self._nodes) - 1)] if self._nodes else None)

    def _accepts(self, node):
        return not node.GetHideFromEditors() and any(
            node.IsA(kind) if self.showChildNodeTypes else node.GetClassName() == kind
            for kind in self.nodeTypes
        )

    def _select(self, node):
        self._box.setCurrentIndex(self._nodes.index(node) if node in self._nodes else -1)
        if node is not self._current:
            self._current = node
            self._emit("currentNodeChanged(vtkMRMLNode*)", node)

    def _activate(self, index):
        node = self._nodes[index]
        self._select(node)
        self._emit("nodeActivated(vtkMRMLNode*)", node)


class qMRMLTableView(QtWidgets.QTableView, StandIn):
    def __init__(self, parent=None):
        super().__init__(parent)
        self._node, self._tag = None, None
        self.setModel(QtGui.QStandardItemModel(self))
        self.destroyed.connect(lambda: self._node and self._node.RemoveObserver(self._tag))

    def mrmlTableNode(self):
        return self._node

    def setMRMLTableNode(self, node):
        if self._node:
            self._node.RemoveObserver(self._tag)
        self._node = node
        self._tag = node and node.AddObserver(vtk.vtkCommand.ModifiedEvent, lambda *_: self._show())
        self._show()

    def _show(self):
        model, node = self.model(), self._node
        model.clear()
        if node:
            columns = range(node.GetNumberOfColumns())
            model.setHorizontalHeaderLabels([node.GetColumnName(column) for column in columns])
            for row in range(node.GetNumberOfRows()):
                model.appendRow([QtGui.QStandardItem(node.GetCellText(row, column)) for column in columns])


class ctkCollapsibleButton(QtWidgets.QAbstractButton, StandIn):
    SIGNALS = ("contentsCollapsed(bool)",)
    _HEADER = 24

    def __init__(self, parent=None):
        super().__init__(parent)
        self._collapsed = False
        self.setContentsMargins(0, self._HEADER, 0, 0)
        self.clicked.connect(lambda: setattr(self, "collapsed", not self._collapsed))

    @property
    def collapsed(self):
        return self._collapsed

    @collapsed.setter
    def collapsed(self, collapsed):
        self._collapsed = bool(collapsed)
        self.setMinimumHeight(self._HEADER if collapsed else 0)
        self.setMaximumHeight(self._HEADER if collapsed else 2**24 - 1)
        self._emit("contentsCollapsed(bool)", self._collapsed)

    def paintEvent(self, event):
        option = QtWidgets.QStyleOptionButton()
        option.initFrom(self)
        option.rect = header = QtCore.QRect(0, 0, self.width(), self._HEADER)
        painter = QtWidgets.QStylePainter(self)
        painter.drawControl(QtWidgets.QStyle.CE_PushButtonBevel, option)
        title = f"{'▸' if self._collapsed else '▾'}  {self.text()}"
        painter.drawText(header.adjusted(8, 0, 0, 0), QtCore.Qt.AlignVCenter, title)


class ctkPathLineEdit(QtWidgets.QWidget, StandIn):
    """Like the real one, it reports only a path that is not empty and matches a filter, case included."""

    SIGNALS = ("currentPathChanged(QString)",)
    Dirs, Files, Readable, Writable = 0x1, 0x2, 0x10, 0x20

    filters = stored("filters", Files)
    nameFilters = stored("nameFilters", ())
    showHistoryButton = stored("showHistoryButton", True)
    currentPath = property(lambda self: self._edit.text(), lambda self, path: self._edit.setText(str(path)))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        self._edit.textChanged.connect(self._report)
        _fill(self, self._edit, QtWidgets.QToolButton(text="..."))

    def _report(self, path):
        patterns = re.findall(r"\*[^\s)]*", " ".join(self.nameFilters)) or ["*"]
        if path and any(fnmatchcase(path, pattern) for pattern in patterns):
            self._emit("currentPathChanged(QString)", path)


STAND_INS = (qMRMLNodeComboBox, qMRMLTableView, ctkCollapsibleButton, ctkPathLineEdit)
