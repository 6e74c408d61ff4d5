"""Plain controls, made the same way in both panels."""

from collections.abc import Callable, Sequence
from typing import Any

import ctk
import qt
import slicer


def section(layout: "qt.QLayout", title: str, collapsed: bool = False) -> "qt.QFormLayout":
    """Add a folding section to a layout, and return the form inside it."""
    box = ctk.ctkCollapsibleButton()
    box.text = title
    layout.addWidget(box)
    form = qt.QFormLayout(box)
    form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    box.collapsed = collapsed
    return form


def button(text: str, toolTip: str, action: Callable[[], Any]) -> "qt.QPushButton":
    made = qt.QPushButton(text)
    made.toolTip = toolTip
    made.connect("clicked()", action)
    return made


def checkBox(text: str, toolTip: str, clicked: Callable[[bool], Any]) -> "qt.QCheckBox":
    """`clicked` hears the user only, not the program."""
    made = qt.QCheckBox(text)
    made.toolTip = toolTip
    made.connect("clicked(bool)", clicked)
    return made


def label(text: str = "") -> "qt.QLabel":
    """Wrapped plain text, so that a node's name is never read as HTML."""
    made = qt.QLabel()
    made.setTextFormat(qt.Qt.PlainText)
    made.wordWrap = True
    made.text = text
    return made


def row(*widgets: "qt.QWidget") -> "qt.QWidget":
    made = qt.QWidget()
    layout = qt.QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return made


def fitRows(table: "qt.QTableView", count: int) -> None:
    """Make a table as high as this many close rows, its heading and a scroll bar."""
    height = table.fontMetrics().height() + 6
    table.verticalHeader().minimumSectionSize = height
    table.verticalHeader().defaultSectionSize = height
    table.setFixedHeight(height * (count + 2))


def nodeSelector(
    className: str, noneText: str, toolTip: str, chosen: Callable[[Any], Any]
) -> "slicer.qMRMLNodeComboBox":
    """`chosen` hears the user only: by itself a selector jumps to another node when its own is deleted."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = [className]
    selector.noneEnabled = True
    selector.noneDisplay = noneText
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.toolTip = toolTip
    selector.setMRMLScene(slicer.mrmlScene)
    selector.connect("nodeActivated(vtkMRMLNode*)", chosen)
    return selector


class Choice:
    """A combo box of (value, text) pairs. `chosen` gets the value, and hears the user only."""

    def __init__(self, items: Sequence[tuple[Any, str]], toolTip: str, chosen: Callable[[Any], Any]) -> None:
        self.widget = qt.QComboBox()
        self.widget.toolTip = toolTip
        # Long names must not widen the module panel.
        self.widget.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.widget.minimumContentsLength = 6
        self.widget.connect("activated(int)", lambda index: chosen(self._items[index][0]))
        self._items: list[tuple[Any, str]] = []
        self.setItems(items)

    def setItems(self, items: Sequence[tuple[Any, str]]) -> None:
        if list(items) != self._items:
            self._items = list(items)
            self.widget.clear()
            self.widget.addItems([text for _value, text in items])

    def value(self) -> Any:
        index = self.widget.currentIndex
        return self._items[index][0] if index >= 0 else None

    def show(self, value: Any) -> None:
        """Select the item with this value, or else the first."""
        values = [item[0] for item in self._items]
        self.widget.setCurrentIndex(values.index(value) if value in values else 0)
