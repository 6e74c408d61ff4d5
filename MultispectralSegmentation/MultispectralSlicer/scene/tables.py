"""The core's tables as table nodes."""

from collections.abc import Sequence
from numbers import Integral, Real

import slicer
import vtk

from multispectral.base.tables import Table

# Table views show every digit that is stored.
_SIGNIFICANT_DIGITS = 6


def writeTable(table: Table, node: "slicer.vtkMRMLTableNode") -> None:
    """Replace the node's contents. Columns of numbers stay numbers, so that they can be plotted."""
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        for index, name in enumerate(table.columns):
            column = _column([row[index] for row in table.rows])
            column.SetName(name)
            node.AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)


def _column(values: Sequence[str | int | float]) -> vtk.vtkAbstractArray:
    if all(isinstance(value, Integral) for value in values):
        column, cells = vtk.vtkIntArray(), list(values)
    else:
        cells = [float(f"{v:.{_SIGNIFICANT_DIGITS}g}") if isinstance(v, float) else v for v in values]
        if all(isinstance(value, Real) for value in values):
            column = vtk.vtkDoubleArray()
        else:
            column, cells = vtk.vtkStringArray(), [str(cell) for cell in cells]
    for cell in cells:
        column.InsertNextValue(cell)
    return column
