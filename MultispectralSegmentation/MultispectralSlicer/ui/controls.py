"""Plain controls, made the same way in both panels."""

from collections.abc import Callable, Sequence
from typing import Any

import ctk
import qt
import slicer

from ..scene.sequences import volumesOnView

PROBLEM_COLOR = "#d9480f"  # legible in the dark theme too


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


def spinBox(
    bounds: tuple[float, float], toolTip: str, changed: Callable[..., Any], decimals: int = 2
) -> "qt.QAbstractSpinBox":
    """For whole numbers if `decimals` is 0. `changed` waits until a typed number is complete."""
    box = qt.QDoubleSpinBox() if decimals else qt.QSpinBox()
    if decimals:
        box.decimals = decimals
    box.setRange(*map(float if decimals else int, bounds))
    box.toolTip, box.keyboardTracking = toolTip, False
    box.connect("valueChanged(double)" if decimals else "valueChanged(int)", changed)
    return box


def label(text: str = "") -> "qt.QLabel":
    """Wrapped plain text, so that a node's name is never read as HTML."""
    made = qt.QLabel()
    made.setTextFormat(qt.Qt.PlainText)
    made.wordWrap = True
    made.text = text
    return made


def showText(shown: "qt.QLabel", text: str) -> None:
    """Without text, the label takes no room."""
    shown.text = text
    shown.visible = bool(text)


def showNumber(box: "qt.QAbstractSpinBox", value: float) -> None:
    """Without a signal, and without disturbing what is being typed if the value is the same."""
    if box.value != value:
        box.blockSignals(True)
        box.value = value
        box.blockSignals(False)


def row(*widgets: "qt.QWidget") -> "qt.QWidget":
    return _packed(qt.QHBoxLayout, widgets)


def column(*widgets: "qt.QWidget") -> "qt.QWidget":
    return _packed(qt.QVBoxLayout, widgets)


def _packed(layoutClass: type, widgets: Sequence["qt.QWidget"]) -> "qt.QWidget":
    made = qt.QWidget()
    layout = layoutClass(made)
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
    """With `showNode`, `chosen` hears the user only, and not the jump when the chosen node is deleted."""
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


def showNode(selector: "slicer.qMRMLNodeComboBox", node: "slicer.vtkMRMLNode | None") -> None:
    """Without a signal: a selector reports a node that the program sets as if the user had chosen it."""
    selector.blockSignals(True)
    selector.setCurrentNode(node)
    selector.blockSignals(False)


def pathEdit(filters: int, toolTip: str, changed: Callable[[str], Any]) -> "ctk.ctkPathLineEdit":
    edit = ctk.ctkPathLineEdit()
    edit.filters, edit.toolTip = filters, toolTip
    edit.showHistoryButton = False
    # Or a long path would widen the module panel.
    edit.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
    # Its own signal is silent about an empty path, and about one that does not match the name filters.
    edit.findChild(qt.QLineEdit).connect("textChanged(QString)", changed)
    return edit


class Rows:
    """A list of controls that grows as needed. `make` gets the index of a new row."""

    def __init__(self, make: Callable[[int], "qt.QWidget"]) -> None:
        self._make = make
        self._rows: list[qt.QWidget] = []
        self.widget = column()
        self.widget.layout().setSpacing(2)

    def show(self, count: int) -> None:
        # Rows are hidden, never deleted, since a row's own signal may be what brought us here.
        while len(self._rows) < count:
            self._rows.append(self._make(len(self._rows)))
            self.widget.layout().addWidget(self._rows[-1])
        for index, widget in enumerate(self._rows):
            widget.visible = index < count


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


def openSegmentEditor(
    node: "slicer.vtkMRMLSegmentationNode", *volumes: "slicer.vtkMRMLScalarVolumeNode"
) -> "slicer.qMRMLSegmentEditorWidget":
    """The views stay as they are if they show one of the `volumes`, which becomes the source volume."""
    node.SetDisplayVisibility(True)
    shown = [volume for volume in volumesOnView() if volume in volumes]
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    autoShow, editor.autoShowSourceVolumeNode = editor.autoShowSourceVolumeNode, False
    slicer.util.selectModule("SegmentEditor")
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode([*shown, *volumes][0])
    editor.autoShowSourceVolumeNode = autoShow
    if not shown:
        slicer.util.setSliceViewerLayers(background=volumes[0], foreground=None)
    return editor
