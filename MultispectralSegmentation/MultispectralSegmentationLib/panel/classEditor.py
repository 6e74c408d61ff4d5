"""The selected class: its name, colour, prior, reach, mean and covariance."""

import numpy as np
import qt
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.image.segmentation import Color
from multispectral.tissue.classes import ClassTree, TissueClass
from multispectral.tissue.classes.nodes import Node
from MultispectralSlicer.ui.controls import Choice, button, fitRows, row, showNumber, spinBox

from .classEdits import ClassEdits


class ClassEditor:
    def __init__(self, edits: ClassEdits) -> None:
        self._edits = edits
        self._node: Node | None = None
        self._cells: dict[tuple[int, int], qt.QTableWidgetItem] = {}
        self.name = qt.QLineEdit()
        self.name.connect("editingFinished()", self._rename)
        self.colorButton = button("", _("Choose the colour."), self._recolor)
        toolTip = _("The share of the voxels expected in this class. A higher one makes it grow.")
        self.prior = spinBox((0, 1), toolTip, self._setPrior, decimals=3)
        self.prior.singleStep, self.prior.specialValueText = 0.01, _("As in the scan")
        self.reach = Choice(
            list(reachNames().items()),
            _("Keep a lesion near its strokes, so that similar tissue elsewhere is left out."),
            lambda reach: edits.redescribe(lambda tree: tree.with_reach(self._label, reach)),
        )
        self.numbers = qt.QTableWidget()
        self.numbers.toolTip = _("The mean, then the covariance, in the volumes' own intensities.")
        self.numbers.connect("cellChanged(int,int)", self._setNumber)
        self.widget = qt.QWidget()
        layout = qt.QFormLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        layout.addRow(_("Name:"), row(self.name, self.colorButton))
        layout.addRow(_("Prior:"), self.prior)
        layout.addRow(_("Found:"), self.reach.widget)
        layout.addRow(self.numbers)

    @property
    def _label(self) -> int:
        assert self._node is not None
        return self._node.label

    def show(self, classes: ClassTree | None, node: Node | None) -> None:
        # A job that ends meanwhile must not wipe a name that is being typed.
        typing = self.name.modified and self._node and node and self._node.label == node.label
        self._node = node
        self.widget.visible = node is not None
        if classes is None or node is None:
            return
        if not typing:
            self.name.text = node.name
        self.colorButton.setIcon(swatch(node.color))
        priors = classes.priors()
        isSet = all(leaf.prior for leaf in node.leaves)
        showNumber(self.prior, sum(priors[leaf.label] for leaf in node.leaves) if isSet else 0)
        self.reach.show(node.leaves[0].reach)
        self.reach.widget.enabled = any(leaf.segment is not None for leaf in node.leaves)
        self.numbers.visible = isinstance(node, TissueClass)
        if isinstance(node, TissueClass):
            self._showNumbers(classes.columns, _numbers(node))

    def _showNumbers(self, columns: list[str], numbers: np.ndarray) -> None:
        self.numbers.blockSignals(True)
        # Cells are kept while the size is, since one of them may be in the middle of its own signal.
        if len(self._cells) != numbers.size:
            self._cells = {
                (line, column): qt.QTableWidgetItem() for line, column in np.ndindex(numbers.shape)
            }
            self.numbers.rowCount, self.numbers.columnCount = numbers.shape
            for (line, column), cell in self._cells.items():
                self.numbers.setItem(line, column, cell)
        self.numbers.setHorizontalHeaderLabels(columns)
        self.numbers.setVerticalHeaderLabels([_("Mean"), *(_("Cov. {name}").format(name=n) for n in columns)])
        for place, cell in self._cells.items():
            cell.setText(f"{numbers[place]:.6g}")
        self.numbers.resizeColumnsToContents()
        fitRows(self.numbers, min(len(numbers), 8))
        self.numbers.blockSignals(False)

    def _rename(self) -> None:
        self.name.modified = False
        if self._node is not None and self.name.text != self._node.name:
            self._edits.restyle(lambda tree: tree.renamed(self._label, self.name.text))

    def _recolor(self) -> None:
        assert self._node is not None
        label = self._label
        color = qt.QColorDialog.getColor(qtColor(self._node.color), self.widget)
        if color.isValid():
            chosen = (color.red() / 255, color.green() / 255, color.blue() / 255)
            self._edits.restyle(lambda tree: tree.recolored(label, chosen))

    def _setPrior(self, prior: float) -> None:
        self._edits.regroup(lambda tree: tree.with_prior(self._label, prior or None))

    def _setNumber(self, line: int, column: int) -> None:
        def edited(tree: ClassTree) -> ClassTree:
            numbers = _numbers(tree[self._label].leaves[0])
            _enter(numbers, line, column, _number(self._cells[line, column].text()))
            return tree.with_gaussian(self._label, numbers[0], numbers[1:])

        self._edits.redescribe(edited)


def reachNames() -> dict[str, str]:
    return {"auto": _("Automatic"), "near": _("Near strokes"), "everywhere": _("Everywhere")}


def swatch(color: Color) -> "qt.QIcon":
    square = qt.QPixmap(14, 14)
    square.fill(qtColor(color))
    return qt.QIcon(square)


def qtColor(color: Color) -> "qt.QColor":
    return qt.QColor(*(round(255 * part) for part in color))


def _numbers(leaf: TissueClass) -> np.ndarray:
    gaussian = leaf.description.as_gaussian()
    return np.vstack([gaussian.mean, gaussian.covariance])


def _enter(numbers: np.ndarray, line: int, column: int, value: float) -> None:
    """The covariance stays symmetric. A new variance keeps the correlations, or few would be valid."""
    covariance = numbers[1:]
    if line - 1 == column and value > 0 and covariance[column, column] > 0:
        factor = np.sqrt(value / covariance[column, column])
        covariance[column] *= factor
        covariance[:, column] *= factor
    numbers[line, column] = value
    if line > 0:
        covariance[column, line - 1] = value


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(_("{text} is not a number. Write it like 1250.5.").format(text=repr(text))) from None
