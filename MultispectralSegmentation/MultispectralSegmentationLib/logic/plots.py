"""A result's figures in Slicer's own plot nodes."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import slicer

from multispectral.base.tables import Table
from multispectral.image.segmentation import Segment

from .attachedNodes import AttachedNodes

CHART = "vtkMRMLPlotChartNode"
SCATTER = "Scatter"

_INK = (0.0, 0.45, 0.70)
_INPUTS = "Multispectral.Inputs"
_CLASS = "Multispectral.Class"


def writePlot(attached: AttachedNodes, table: Table, node: "slicer.vtkMRMLTableNode") -> None:
    """Only some tables have a plot."""
    if table.plot is None:
        return
    across, up = table.columns[table.plot.across], table.columns[table.plot.up]
    bars = table.plot.kind == "bars"
    series = _series(attached, table.title, node)
    series.SetColor(_INK)
    series.SetYColumnName(up)
    if bars:
        series.SetPlotType(series.PlotTypeBar)
        series.SetLabelColumnName(across)
    else:
        series.SetXColumnName(across)
    chart = _chart(attached, table.title, [series])
    chart.SetXAxisTitle("" if bars else across)
    chart.SetYAxisTitle(up)


def writeScatter(
    attached: AttachedNodes,
    inputs: Sequence[str],
    samples: Mapping[int, np.ndarray],
    segments: Sequence[Segment],
) -> None:
    """One table holds every input of every class, so that any two can be chosen later."""
    segments = [segment for segment in segments if len(samples[segment.label])]
    # A table's columns have one length, so a small class repeats its points.
    length = max(map(len, samples.values()))
    values = np.hstack([np.resize(samples[segment.label], (length, len(inputs))) for segment in segments])
    headings = [_heading(segment.label, name) for segment in segments for name in inputs]
    node = attached.writeTable(Table(SCATTER, headings, values.tolist()))
    allSeries = []
    for segment in segments:
        series = _series(attached, f"{SCATTER} {segment.label}", node)
        series.SetAttribute(_CLASS, str(segment.label))
        series.SetLineStyle(series.LineStyleNone)
        series.SetMarkerSize(4)
        allSeries.append(series)
    chart = _chart(attached, SCATTER, allSeries)
    chart.SetAttribute(_INPUTS, json.dumps(inputs))
    restyleScatter(chart, segments)
    axes = scatterAxes(chart)
    setScatterAxes(chart, *(axes if set(axes) <= set(inputs) else (inputs[0], inputs[:2][-1])))


def restyleScatter(chart: "slicer.vtkMRMLPlotChartNode", segments: Sequence[Segment]) -> None:
    styles = {str(segment.label): segment for segment in segments}
    for series in _allSeries(chart):
        if style := styles.get(series.GetAttribute(_CLASS)):
            series.SetName(style.name)  # the legend shows it
            series.SetColor(style.color)


def scatterInputs(chart: "slicer.vtkMRMLPlotChartNode") -> list[str]:
    return json.loads(chart.GetAttribute(_INPUTS))


def scatterAxes(chart: "slicer.vtkMRMLPlotChartNode") -> tuple[str, str]:
    return chart.GetXAxisTitle(), chart.GetYAxisTitle()


def setScatterAxes(chart: "slicer.vtkMRMLPlotChartNode", across: str, up: str) -> None:
    for series in _allSeries(chart):
        with slicer.util.NodeModify(series):
            series.SetXColumnName(_heading(series.GetAttribute(_CLASS), across))
            series.SetYColumnName(_heading(series.GetAttribute(_CLASS), up))
    chart.SetXAxisTitle(across)
    chart.SetYAxisTitle(up)


def _allSeries(chart: "slicer.vtkMRMLPlotChartNode") -> list["slicer.vtkMRMLPlotSeriesNode"]:
    return [chart.GetNthPlotSeriesNode(index) for index in range(chart.GetNumberOfPlotSeriesNodes())]


def _heading(label: int | str, name: str) -> str:
    return f"{name} of class {label}"


def _series(
    attached: AttachedNodes, key: str, table: "slicer.vtkMRMLTableNode"
) -> "slicer.vtkMRMLPlotSeriesNode":
    series = attached.obtain("vtkMRMLPlotSeriesNode", f"{key} series")
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(series.MarkerStyleCircle)
    return series


def _chart(
    attached: AttachedNodes, title: str, allSeries: Sequence["slicer.vtkMRMLPlotSeriesNode"]
) -> "slicer.vtkMRMLPlotChartNode":
    chart = attached.obtain(CHART, f"{title} plot")
    with slicer.util.NodeModify(chart):
        chart.SetTitle(title)
        chart.SetLegendVisibility(len(allSeries) > 1)
        chart.RemoveAllPlotSeriesNodeIDs()
        for series in allSeries:
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart
