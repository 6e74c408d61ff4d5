"""Segment Editor: Slicer's own logic, history and masking, under stand-ins for its Qt classes."""

import importlib.util
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtWidgets
from vtk.util.numpy_support import vtk_to_numpy

from .pythonqt import StandIn, unwrap, wrap
from .widgets import stored

_VIEW_EVENTS = ("LeftButtonPressEvent", "LeftButtonReleaseEvent", "MouseMoveEvent", "KeyPressEvent")
_MODES = slicer.vtkSlicerSegmentEditorLogic


class EffectFactory:
    effects: ClassVar = {}

    @classmethod
    def instance(cls):
        return cls

    @classmethod
    def registerEffect(cls, effect):
        assert effect.name not in cls.effects, "The effect is registered twice."
        cls.effects[effect.name] = effect


class AbstractScriptedEffect:
    """The members of Slicer's Python base class that the effect may use."""

    def __init__(self, scriptedEffect):
        self.scriptedEffect = scriptedEffect

    def register(self):
        EffectFactory.instance().registerEffect(self.scriptedEffect)

    def cleanup(self):
        pass


class qSlicerSegmentEditorScriptedEffect(QtCore.QObject, StandIn):
    """Like the real one, it loads its source under the folder's name, and hands edits on to the logic."""

    ModificationModeAdd, ModificationModeRemove = _MODES.ModificationModeAdd, _MODES.ModificationModeRemove
    NotConfirmed, ConfirmedWithoutDialog, ConfirmedWithDialog = range(3)

    name = stored("name", "")
    title = stored("title", "")
    perSegment = stored("perSegment", True)
    requireSegments = stored("requireSegments", True)

    def __init__(self, parent):
        super().__init__(parent)
        self._editor, self._frame = None, QtWidgets.QFrame()
        QtWidgets.QFormLayout(self._frame).setContentsMargins(4, 4, 4, 4)

    def setPythonSource(self, path):
        module, kind = Path(path).parent.name, Path(path).stem.removesuffix("Effect") + "Effect"
        if not hasattr(sys.modules.get(module), kind):
            spec = importlib.util.spec_from_file_location(module, path)
            sys.modules[module] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[module])
        self._python = getattr(sys.modules[module], kind)(wrap(self))
        return True

    def self(self):
        return self._python

    def active(self):
        return self._editor is not None and self._editor._active is self

    def parameterSetNode(self):
        return self._editor and self._editor.mrmlSegmentEditorNode()

    def addOptionsWidget(self, widget):
        self._frame.layout().addRow(widget)

    def confirmCurrentSegmentVisible(self):
        if self._editor._logic.IsSelectedSegmentVisible():
            return self.ConfirmedWithoutDialog
        agreed = slicer.util.confirmOkCancelDisplay("The currently selected segment is hidden.")
        return self.ConfirmedWithDialog if agreed else self.NotConfirmed

    def saveStateForUndo(self):
        self._editor._logic.SaveStateForUndo()

    def referenceGeometryImage(self):
        self._editor._logic.UpdateReferenceGeometryImage()
        return self._editor._logic.GetReferenceGeometryImage()

    def modifySelectedSegmentByLabelmap(self, labelmap, mode):
        self._editor._modify(labelmap, mode)

    def _call(self, method, *arguments):
        """A Python effect may leave out any method but `clone`."""
        return getattr(self._python, method, lambda *_: None)(*arguments)


class qMRMLSegmentEditorWidget(QtWidgets.QWidget, StandIn):
    """It shows the active effect's help and options, and passes it the slice views' events."""

    autoShowSourceVolumeNode = stored("autoShowSourceVolumeNode", True)

    def __init__(self, application):
        super().__init__()
        self._views, self._active, self._observed = application.views, None, []
        self._logic = slicer.vtkSlicerSegmentEditorLogic()
        self._logic.SetMRMLApplicationLogic(application.logic)
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self._logic.SetMaximumNumberOfUndoStates(10)
        self._help = QtWidgets.QLabel(wordWrap=True)
        QtWidgets.QVBoxLayout(self).addWidget(self._help)
        self._clones = {name: effect.self().clone() for name, effect in EffectFactory.effects.items()}
        for effect in unwrap(list(self._clones.values())):
            effect._editor = self
            effect._call("setupOptionsFrame")
            effect._call("setMRMLDefaults")
            assert not unwrap(effect._call("icon")).pixmap(20).isNull()
            self.layout().addWidget(effect._frame)
            effect._frame.hide()
        self.layout().addStretch(1)
        scene = slicer.mrmlScene
        self._closing = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.setSegmentationNode(None))
        self.show()

    def mrmlSegmentEditorNode(self):
        node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            slicer.mrmlScene.AddNode(node)
        self._logic.SetSegmentEditorNode(node)
        return node

    def segmentationNode(self):
        return self.mrmlSegmentEditorNode().GetSegmentationNode()

    def sourceVolumeNode(self):
        return self.mrmlSegmentEditorNode().GetSourceVolumeNode()

    def currentSegmentID(self):
        return self._logic.GetCurrentSegmentID()

    def setSegmentationNode(self, node):
        """This also selects the volume that gave it its grid, and its first segment."""
        if node is not self.segmentationNode():
            self.setActiveEffectByName("")
            self._logic.SetSegmentationNode(node)
            if node is not None:
                node.CreateDefaultDisplayNodes()
                self.setSourceVolumeNode(node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole()))
                self._logic.SelectFirstSegment(False)

    def setSourceVolumeNode(self, node):
        if node is self.sourceVolumeNode():
            return
        self._logic.SetSourceVolumeNode(node)
        for widget in self._views.widgets.values() if node and self.autoShowSourceVolumeNode else ():
            layers = widget.sliceLogic().GetSliceCompositeNode()
            if node.GetID() not in (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()):
                layers.SetBackgroundVolumeID(node.GetID())
                layers.SetForegroundVolumeID(None)
        for effect in unwrap(list(self._clones.values())):
            effect._call("sourceVolumeNodeChanged")

    def setCurrentSegmentID(self, id):
        self._logic.SetCurrentSegmentID(id)

    def activeEffect(self):
        return self._active

    def setActiveEffectByName(self, name):
        before, self._active = self._active, None
        while self._observed:
            interactor, tag = self._observed.pop()
            interactor.RemoveObserver(tag)
        if before is not None:
            before._frame.hide()
            before._call("deactivate")
        if name in self._clones:
            self._active = effect = unwrap(self._clones[name])
            assert self.sourceVolumeNode(), "Effects are disabled without a source volume."
            assert self.currentSegmentID() or not effect.requireSegments, "The effect's button is disabled."
            for widget in self._views.widgets.values():
                for event in _VIEW_EVENTS:
                    self._pass_on(widget, event)
            effect._frame.show()
            effect._call("updateGUIFromMRML")
            effect._call("activate")
        teaser = self._active._call("helpText").split("<br>")[0] if self._active else ""
        self._help.setText(teaser and f'{teaser}... <a href="#">Show details.</a>')

    def undo(self):
        self._logic.Undo()

    def redo(self):
        self._logic.Redo()

    def _pass_on(self, widget, event):
        def handle(interactor, _name):
            number = getattr(vtk.vtkCommand, event)
            used = self._active._call("processInteractionEvents", interactor, number, wrap(widget))
            assert type(used) is bool, "Slicer takes anything but a bool for False."
            interactor.GetCommand(tag).SetAbortFlag(used)

        tag = widget.sliceView().interactor().AddObserver(event, handle, 1.0)
        self._observed.append((widget.sliceView().interactor(), tag))

    def _modify(self, labelmap, mode):
        logic = self._logic
        node, id = logic.GetSegmentationNode(), logic.GetCurrentSegmentID()
        logic.ModifySegmentByLabelmap(node, id, labelmap, mode, True, False)

    def _close(self):
        self.setActiveEffectByName("")
        for effect in unwrap(list(self._clones.values())):
            effect._call("cleanup")
            effect._python = None
        slicer.mrmlScene.RemoveObserver(self._closing)
        self._logic.SetSegmentEditorNode(None)
        self._logic.SetMRMLScene(None)
        self._clones.clear()
        self.deleteLater()


def brush(editor, mask, erase=False):
    """One stroke of Paint or Erase in the selected segment. `mask` lies on the segmentation's grid."""
    editor = unwrap(editor)
    editor._logic.SaveStateForUndo()
    editor._logic.ResetModifierLabelmapToDefault()
    labelmap = editor._logic.GetModifierLabelmap()
    vtk_to_numpy(labelmap.GetPointData().GetScalars())[:] = np.ravel(mask)
    editor._modify(labelmap, _MODES.ModificationModeRemove if erase else _MODES.ModificationModeAdd)


def add_segment(editor):
    """The Add button."""
    return unwrap(editor)._logic.AddEmptySegment("", 0)
