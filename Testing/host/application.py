"""The application around slicer-core's scene: module logics, `slicer.app`, and loading scripted modules."""

import importlib
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from . import editor, pythonqt, scripted, widgets
from .views import SliceViews

_LOGICS = {
    "Colors": "vtkMRMLColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Data": "vtkSlicerDataModuleLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
}
_DIALOGS = ("errorDisplay", "warningDisplay", "infoDisplay", "confirmOkCancelDisplay", "confirmYesNoDisplay")


@dataclass(slots=True)
class ModuleDescription:
    """What qSlicerScriptedLoadableModule lets a module set."""

    path: str
    title: str = ""
    categories: list = field(default_factory=list)
    dependencies: list = field(default_factory=list)
    contributors: list = field(default_factory=list)
    helpText: str = ""
    acknowledgementText: str = ""


class _QSlicerApplication(QtCore.QObject, pythonqt.StandIn):
    SIGNALS = ("startupCompleted()",)

    def __init__(self, application):
        super().__init__()
        self._application = application

    @property
    def temporaryPath(self):
        return self._application.folder.name

    def applicationLogic(self):
        return self._application.logic

    def layoutManager(self):
        return self._application.views.layout_manager

    def processEvents(self):
        QtWidgets.QApplication.processEvents()


class _DicomDatabase:
    def __init__(self):
        self.files = {}

    def fileForInstance(self, uid):
        return self.files.get(uid, "")

    def instanceValue(self, uid, tag):
        import pydicom

        header = pydicom.dcmread(self.files[uid], stop_before_pixels=True) if uid in self.files else {}
        element = header.get(int(tag.replace(",", ""), 16))
        return "" if element is None else str(element.value)


class Application:
    """`dialogs` lists the (function, text) of every message box, which are answered with `answer`."""

    def __init__(self):
        QtCore.qInstallMessageHandler(_print_qt_message)
        self.qt = QtWidgets.QApplication([])
        self.qt.setStyle("Fusion")
        self.folder = tempfile.TemporaryDirectory()
        self.dialogs, self.answer, self.samples = [], True, {}
        self._panels, self._modules, self._editor = [], {}, None
        self._make_scene()
        self.views = SliceViews(self.logic)
        self._install_modules()
        self._replace_windows()

    def load(self, name):
        """Instantiate a scripted module whose folder is on the path, as Slicer does while it starts."""
        if name not in self._modules:
            source = importlib.import_module(name)
            description = ModuleDescription(source.__file__)
            setattr(slicer.modules, name.lower(), description)
            self._modules[name] = getattr(source, name)(description)
            pythonqt.unwrap(slicer.app)._emit("startupCompleted()")
            slicer.app.disconnect("startupCompleted()")  # the application starts once
        return self._modules[name]

    def open(self, name):
        """A module's panel, set up, shown and entered."""
        self.load(name)
        qt = sys.modules["qt"]
        parent = qt.QWidget()
        parent.setLayout(qt.QVBoxLayout())
        panel = getattr(sys.modules[name], f"{name}Widget")(parent)
        self._panels.append(panel)
        panel.setup()
        parent.show()
        if hasattr(panel, "enter"):
            panel.enter()
        return panel

    @property
    def editor(self):
        """The Segment Editor module's editor, made on first use."""
        if self._editor is None:
            self._editor = editor.qMRMLSegmentEditorWidget(self)
        return pythonqt.wrap(self._editor)

    def reset(self):
        """Unload the panels and the editor, and close the scene."""
        while self._panels:
            self._panels[-1].cleanup()
            self._panels.pop().parent.deleteLater()
        if self._editor is not None:
            self._editor._close()
            self._editor = None
        self.qt.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
        pythonqt.release_destroyed()
        slicer.mrmlScene.Clear(0)
        self.dialogs.clear()
        self.answer = True
        slicer.util.selectModule.reset_mock()
        slicer.packaging.pip_ensure.reset_mock(side_effect=True)

    def reopen_scene(self):
        """Save the scene as a bundle, close it and load it again."""
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "scene.mrb")
            assert slicer.mrmlScene.WriteToMRB(path)
            slicer.mrmlScene.Clear(0)
            assert slicer.mrmlScene.ReadFromMRB(path)

    def _make_scene(self):
        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        cache, files = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(self.folder.name)
        files.SetCacheManager(cache)
        scene.SetDataIOManager(files)
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetMRMLScene(scene)
        slicer.modules = SimpleNamespace()
        for name, kind in _LOGICS.items():
            logic = getattr(slicer, kind)()
            logic.SetMRMLApplicationLogic(self.logic)
            self.logic.SetModuleLogic(name, logic)
            logic.SetMRMLScene(scene)
            setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
        scene.AddNode(slicer.vtkMRMLLayoutNode())
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_hierarchy_item)

    def _install_modules(self):
        sys.modules["qt"] = pythonqt.make_module()
        ctk = _module("ctk")
        for widget in widgets.STAND_INS:
            home = ctk if widget.__name__.startswith("ctk") else slicer
            setattr(home, widget.__name__, pythonqt.wrapper_class(widget))
        slicer.qSlicerSegmentEditorEffectFactory = editor.EffectFactory
        adaptor = pythonqt.wrapper_class(editor.qSlicerSegmentEditorScriptedEffect)
        slicer.qSlicerSegmentEditorAbstractEffect = adaptor
        _module("qSlicerSegmentationsEditorEffectsPythonQt", qSlicerSegmentEditorScriptedEffect=adaptor)
        _module("SegmentEditorEffects", AbstractScriptedSegmentEditorEffect=editor.AbstractScriptedEffect)
        slicer.app = pythonqt.wrap(_QSlicerApplication(self))
        slicer.dicomDatabase = _DicomDatabase()
        slicer.ScriptedLoadableModule = sys.modules["slicer.ScriptedLoadableModule"] = scripted
        slicer.i18n = _module("slicer.i18n", tr=_translate, translate=lambda context, text: _translate(text))
        slicer.packaging = _module("slicer.packaging", pip_ensure=mock.Mock())
        _module("SampleData", SampleDataLogic=SimpleNamespace(registerCustomSampleDataSource=self._register))

    def _replace_windows(self):
        def dialog(name):
            def show(text, windowTitle=None, parent=None, detailedText=""):
                self.dialogs.append((name, text))
                return self.answer

            return show

        for name in _DIALOGS:
            setattr(slicer.util, name, dialog(name))
        slicer.util.selectModule = mock.Mock(side_effect=self._leave_panels)
        slicer.util.getModuleWidget = {"SegmentEditor": self}.__getitem__

    def _leave_panels(self, module):
        for panel in self._panels:
            if hasattr(panel, "exit"):
                panel.exit()

    def _register(
        self, category, sampleName, uris, fileNames, nodeNames, customDownloader, thumbnailFileName
    ):
        assert isinstance(uris, str) and Path(thumbnailFileName).is_file()
        self.samples[sampleName] = lambda: customDownloader(SimpleNamespace(sampleName=sampleName))


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_hierarchy_item(scene, event, node):
    """In the application, the subject hierarchy's plugin logic does this."""
    if not scene.IsClosing() and not node.IsA("vtkMRMLSubjectHierarchyNode"):
        hierarchy = scene.GetSubjectHierarchyNode()
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.RemoveItem(item, False, False)


def _translate(text):
    assert threading.current_thread() is threading.main_thread(), "Translating calls Qt."
    return text


def _print_qt_message(kind, context, text):
    if "propagateSizeHints" not in text:  # the offscreen platform says so at every change of layout
        print(text, file=sys.stderr)


def _module(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    return module
