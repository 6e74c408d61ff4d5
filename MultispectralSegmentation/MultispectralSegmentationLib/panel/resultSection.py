"""A result's tables in the panel, and its plots in Slicer's plot view."""

import qt
import slicer
from slicer.i18n import tr as _

from MultispectralSlicer.ui.controls import Choice, button, fitRows, label, row

from ..logic.logic import MultispectralSegmentationLogic
from ..logic.plots import SCATTER, scatterAxes, scatterInputs, setScatterAxes
from ..logic.workspace import Workspace


class ResultSection:
    def __init__(
        self, logic: MultispectralSegmentationLogic, workspace: Workspace, layout: "qt.QFormLayout"
    ) -> None:
        self._logic, self._workspace = logic, workspace
        self._title, self._plotTitle = "Volumes", SCATTER
        self.table = Choice([], _("Tables are saved with the scene."), self._chooseTable)
        self.view = slicer.qMRMLTableView()
        self.view.verticalHeader().visible = False  # row numbers would be taken for labels
        self.plot = Choice([], _("The plot that Show opens."), self._choosePlot)
        self.showButton = button(_("Show"), _("Show the plot beside the slice views."), self._showPlot)
        self.across = Choice([], _("The input on the horizontal axis."), self._setAxes)
        self.up = Choice([], _("The input on the vertical axis."), self._setAxes)
        self._axes = (label(_("Axes:")), row(self.across.widget, self.up.widget))
        layout.addRow(_("Table:"), self.table.widget)
        layout.addRow(self.view)
        layout.addRow(_("Plot:"), row(self.plot.widget, self.showButton))
        layout.addRow(*self._axes)

    def showTable(self, node: "slicer.vtkMRMLTableNode") -> None:
        for title, table in self._tables().items():
            if table is node:
                self._chooseTable(title)

    def refresh(self) -> None:
        tables, plots = self._tables(), self._plots()
        for choice, nodes, title in ((self.table, tables, self._title), (self.plot, plots, self._plotTitle)):
            choice.setItems([(key, key) for key in nodes])
            choice.show(title)
            choice.widget.enabled = bool(nodes)
        node = tables.get(self.table.value())
        if node is not self.view.mrmlTableNode():
            self.view.setMRMLTableNode(node)
        self.view.visible = node is not None
        if node is not None:
            self.view.resizeColumnsToContents()
            fitRows(self.view, min(node.GetNumberOfRows(), 10))
        self.showButton.enabled = bool(plots)
        for widget in self._axes:
            widget.visible = self.plot.value() == SCATTER
        if SCATTER in plots:
            for choice, name in zip((self.across, self.up), scatterAxes(plots[SCATTER]), strict=True):
                choice.setItems([(column, column) for column in scatterInputs(plots[SCATTER])])
                choice.show(name)

    def _tables(self) -> dict[str, "slicer.vtkMRMLTableNode"]:
        # The integrated method has tables with the titles of the texture maps'.
        text, output = _("{title} of the texture maps"), self._workspace.output
        textures = {text.format(title=title): node for title, node in self._logic.textureTables().items()}
        return (output.tables if output else {}) | textures

    def _plots(self) -> dict[str, "slicer.vtkMRMLPlotChartNode"]:
        return self._workspace.output.plots if self._workspace.output else {}

    def _chooseTable(self, title: str) -> None:
        self._title = title
        self.refresh()

    def _choosePlot(self, title: str) -> None:
        self._plotTitle = title
        self.refresh()
        self._showPlot()

    def _setAxes(self, name: str) -> None:
        setScatterAxes(self._plots()[SCATTER], self.across.value(), self.up.value())
        self._showPlot()

    def _showPlot(self) -> None:
        slicer.modules.plots.logic().ShowChartInLayout(self._plots()[self.plot.value()])
