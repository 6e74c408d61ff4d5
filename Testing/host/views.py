"""The red, yellow and green slice views, drawn offscreen by Slicer's own pipeline."""

import numpy as np
import slicer
import vtk
from PIL import Image
from vtk.util.numpy_support import vtk_to_numpy

_ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
_MANAGERS = ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager")


class SliceViews:
    def __init__(self, application_logic):
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(slicer.mrmlScene)
        self.logics = vtk.vtkCollection()
        for name, orientation in _ORIENTATIONS.items():
            logic = slicer.vtkMRMLSliceLogic()
            logic.SetMRMLApplicationLogic(application_logic)
            logic.SetMRMLScene(slicer.mrmlScene)
            logic.AddSliceNode(name).SetDefaultOrientation(orientation)
            self.logics.AddItem(logic)
        application_logic.SetSliceLogics(self.logics)
        self._factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self._factory.SetMRMLApplicationLogic(application_logic)
        for manager in _MANAGERS:
            self._factory.RegisterDisplayableManager(manager)

    def render(self, view="Red", point=None, size=(400, 400), field_mm=None):
        """A picture of one view through a RAS point, showing the volumes and nodes that are switched on."""
        logic = self.logics.GetItemAsObject(list(_ORIENTATIONS).index(view))
        node = logic.GetSliceNode()
        node.SetOrientation(_ORIENTATIONS[view])
        logic.ResizeSliceNode(*size)
        logic.FitSliceToAll()
        if point is not None:
            node.JumpSliceByOffsetting(*point)
        if field_mm is not None:
            node.SetFieldOfView(field_mm * size[0] / size[1], field_mm, node.GetFieldOfView()[2])
            node.JumpSliceByCentering(*point)
        renderer = vtk.vtkRenderer()
        renderer.GetActiveCamera().ParallelProjectionOn()
        window = offscreen_window(size)
        window.AddRenderer(renderer)
        interactor = vtk.vtkGenericRenderWindowInteractor()
        interactor.SetRenderWindow(window)
        renderer.AddViewProp(_image_actor(logic))
        managers = self._factory.InstantiateDisplayableManagers(renderer)
        managers.UnRegister(None)
        managers.SetMRMLDisplayableNode(node)
        picture = capture(window)
        managers.SetMRMLDisplayableNode(None)
        return picture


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
