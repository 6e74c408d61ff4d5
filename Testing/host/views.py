"""The red, yellow and green slice views, drawn offscreen by Slicer's own pipeline."""

from contextlib import contextmanager

import numpy as np
import slicer
import vtk
from PIL import Image
from PySide6 import QtCore, QtWidgets
from vtk.util.numpy_support import vtk_to_numpy

from .pythonqt import StandIn

_ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
_MANAGERS = ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager")


class qMRMLSliceView(QtWidgets.QWidget, StandIn):
    def __init__(self):
        super().__init__()
        self._renderer, self._window = vtk.vtkRenderer(), offscreen_window((400, 400))
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._window.AddRenderer(self._renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.SetInteractorStyle(None)

    def interactor(self):
        return self._interactor

    def renderWindow(self):
        return self._window

    def scheduleRender(self):
        """Nothing is drawn until a picture is asked for."""


class qMRMLSliceWidget(QtWidgets.QWidget, StandIn):
    def __init__(self, logic):
        super().__init__()
        self._logic, self._view = logic, qMRMLSliceView()

    def sliceLogic(self):
        return self._logic

    def mrmlSliceNode(self):
        return self._logic.GetSliceNode()

    def sliceView(self):
        return self._view


class qMRMLLayoutManager(QtCore.QObject, StandIn):
    SIGNALS = ("layoutChanged(int)",)

    def __init__(self, views):
        super().__init__()
        self._views = views

    def mrmlSliceLogics(self):
        return self._views.logics

    def resetThreeDViews(self):
        """The host has none."""

    def sliceViewNames(self):
        return list(self._views.widgets)

    def sliceWidget(self, name):
        return self._views.widgets.get(name)


class SliceViews:
    def __init__(self, application_logic):
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(slicer.mrmlScene)
        self.logics, self.widgets = vtk.vtkCollection(), {}
        self.layout_manager = qMRMLLayoutManager(self)
        for name, orientation in _ORIENTATIONS.items():
            logic = slicer.vtkMRMLSliceLogic()
            logic.SetMRMLApplicationLogic(application_logic)
            logic.SetMRMLScene(slicer.mrmlScene)
            logic.AddSliceNode(name).SetDefaultOrientation(orientation)
            self.logics.AddItem(logic)
            self.widgets[name] = qMRMLSliceWidget(logic)
        application_logic.SetSliceLogics(self.logics)
        self._factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self._factory.SetMRMLApplicationLogic(application_logic)
        for manager in _MANAGERS:
            self._factory.RegisterDisplayableManager(manager)

    def render(self, view="Red", point=None, size=(400, 400), field_mm=None):
        """A picture of one view through a RAS point, showing the volumes and nodes that are switched on."""
        logic, shown = self.widgets[view].sliceLogic(), self.widgets[view].sliceView()
        node = logic.GetSliceNode()
        node.SetOrientation(_ORIENTATIONS[view])
        logic.ResizeSliceNode(*size)
        logic.FitSliceToAll()
        if point is not None:
            node.JumpSliceByOffsetting(*point)
        if field_mm is not None:
            node.SetFieldOfView(field_mm * size[0] / size[1], field_mm, node.GetFieldOfView()[2])
            node.JumpSliceByCentering(*point)
        image = _image_actor(logic)
        shown.renderWindow().SetSize(*size)
        shown._renderer.AddViewProp(image)
        with self.displaying(view):
            picture = capture(shown.renderWindow())
        shown._renderer.RemoveViewProp(image)
        return picture

    @contextmanager
    def displaying(self, view):
        """Slicer's displayable managers exist only within this block, as they slow every change."""
        widget = self.widgets[view]
        managers = self._factory.InstantiateDisplayableManagers(widget.sliceView()._renderer)
        managers.UnRegister(None)
        managers.SetMRMLDisplayableNode(widget.mrmlSliceNode())
        try:
            yield managers
        finally:
            managers.SetMRMLDisplayableNode(None)


def render_chart(node, size):
    """A scatter or line chart node, drawn by VTK's charts as Slicer's plot view has it drawn."""
    chart = vtk.vtkChartXY()
    chart.SetShowLegend(node.GetLegendVisibility())
    chart.GetAxis(vtk.vtkAxis.BOTTOM).SetTitle(node.GetXAxisTitle())
    chart.GetAxis(vtk.vtkAxis.LEFT).SetTitle(node.GetYAxisTitle())
    for series in map(node.GetNthPlotSeriesNode, range(node.GetNumberOfPlotSeriesNodes())):
        plot = chart.AddPlot(chart.POINTS if series.GetLineStyle() == series.LineStyleNone else chart.LINE)
        plot.SetInputData(series.GetTableNode().GetTable(), series.GetXColumnName(), series.GetYColumnName())
        plot.SetLabel(series.GetName())
        plot.SetColorF(*series.GetColor())
        plot.SetMarkerSize(series.GetMarkerSize())
    actor = vtk.vtkContextActor()
    actor.GetScene().AddItem(chart)
    renderer = vtk.vtkRenderer()
    renderer.SetBackground(1, 1, 1)
    renderer.AddViewProp(actor)
    window = offscreen_window(size)
    window.AddRenderer(renderer)
    return capture(window)


def offscreen_window(size):
    window = vtk.vtkRenderWindow()
    window.SetOffScreenRendering(True)
    window.SetSize(*size)
    return window


def capture(window):
    window.Render()
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(window)
    grabber.ReadFrontBufferOff()
    grabber.Update()
    width, height = window.GetSize()
    pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars()).reshape(height, width, 3)
    return Image.fromarray(np.flipud(pixels).copy())


def _image_actor(logic):
    mapper = vtk.vtkImageMapper()
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    mapper.SetInputConnection(logic.GetImageDataConnection())
    actor = vtk.vtkActor2D()
    actor.SetMapper(mapper)
    actor.SetVisibility(logic.GetImageDataConnection() is not None)
    actor.GetProperty().SetDisplayLocationToBackground()
    return actor
