"""The host must not accept what the application would refuse."""

import gc
import json
import weakref
from pathlib import Path

import ctk
import pytest
import qt
import slicer
from PySide6.QtTest import QTest

from host import editor, pythonqt, scenes, user, views, widgets

REAL = json.loads(Path(widgets.__file__).with_name("real_members.json").read_text())["classes"]
STAND_INS = [
    kind
    for module in (widgets, views, editor)
    for kind in vars(module).values()
    if pythonqt.StandIn in getattr(kind, "__bases__", ())
]


@pytest.mark.parametrize("stand_in", STAND_INS)
def test_a_stand_in_has_only_members_of_the_real_widget(stand_in):
    real = REAL[stand_in.__name__]
    base = stand_in.__bases__[0]
    assert base.__name__ == real["base"]
    assert set(getattr(stand_in, "SIGNALS", ())) <= set(real["signals"].split())
    for name, member in vars(stand_in).items():
        if not name.startswith("_") and name != "SIGNALS" and not hasattr(base, name):
            kind = (
                "properties"
                if isinstance(member, property)
                else "methods"
                if callable(member)
                else "constants"
            )
            assert name in real[kind].split(), name


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: qt.QComboBox().currentText(),
        lambda: qt.QWidget().width(),
        lambda: qt.QPushButton(text="Apply"),
        lambda: qt.QLabel().setText(text="a"),
        lambda: qt.QPushButton().connect("clicked(int)", print),
        lambda: qt.QComboBox().connect("currentIndexChanged(QString)", print),
        lambda: setattr(qt.QLabel(), "note", 1),
        lambda: setattr(qt.QComboBox(), "count", 1),
        lambda: setattr(qt.QTimer(), "singleShot", True),
        lambda: qt.Qt.CheckState.Checked,
        lambda: qt.QComboBox().addItems(text for text in "ab"),
        lambda: qt.QComboBox().addItems({"a": 1}.keys()),
        lambda: setattr(qt.QSpinBox(), "value", "3"),
        lambda: slicer.qMRMLNodeComboBox().setNoneEnabled(True),
        lambda: ctk.ctkCollapsibleButton().setCollapsed(True),
    ],
)
def test_what_pythonqt_refuses_is_refused(mistake):
    with pytest.raises((AttributeError, TypeError)):
        mistake()


def test_what_pythonqt_accepts_is_accepted():
    box = qt.QComboBox()
    box.addItems(["a", "b"])
    box.setCurrentIndex(1)
    assert (box.currentText, box.count) == ("b", 2)
    item = qt.QTreeWidgetItem()
    item.setFlags(item.flags() & ~qt.Qt.ItemIsEnabled | qt.Qt.ItemIsEditable)
    assert item.flags() & (qt.Qt.ItemIsEnabled | qt.Qt.ItemIsEditable) == 2
    assert qt.QTreeWidget().selectedItems() == ()
    assert not qt.QColor()


def test_a_signal_fills_defaulted_parameters():
    heard = []
    button = qt.QPushButton()
    button.connect("clicked(bool)", lambda key="mine": heard.append(key))
    button.connect("clicked()", lambda key="mine": heard.append(key))
    button.click()
    assert heard == [False, "mine"]


def test_an_exception_in_a_slot_or_an_observer_is_collected():
    button = qt.QPushButton()
    button.connect("clicked()", lambda: 1 / 0)
    button.click()
    node = slicer.vtkMRMLTextNode()
    node.AddObserver("ModifiedEvent", lambda *_: 1 / 0)
    node.Modified()
    assert len(pythonqt.slot_errors) == 2
    with pytest.raises(ZeroDivisionError):
        user.raise_slot_errors()


def test_an_object_without_a_parent_dies_with_its_last_reference():
    heard, parent = [], qt.QWidget()
    for owner, name in ((None, "orphan"), (parent, "child")):
        timer = qt.QTimer(owner)
        timer.setSingleShot(True)
        timer.connect("timeout()", lambda name=name: heard.append(name))
        timer.start(0)
    del timer, owner
    QTest.qWait(5)
    assert heard == ["child"]
    child = qt.QLabel(parent)
    del parent
    assert not child
    with pytest.raises(ValueError):
        child.text = "a"


def test_a_timer_keeps_its_slots_owner_until_it_is_disconnected():
    class Owner:
        def tick(self):
            pass

    owner = Owner()
    owner.timer = qt.QTimer()
    owner.timer.connect("timeout()", owner.tick)
    owner = weakref.ref(owner)
    gc.collect()
    assert owner().timer.disconnect("timeout()", owner().tick)
    assert owner() is None


def test_an_empty_layout_is_false_and_a_folded_child_is_not_visible():
    box = ctk.ctkCollapsibleButton()
    layout, child = qt.QVBoxLayout(box), qt.QLabel()
    assert not layout
    layout.addWidget(child)
    box.show()
    assert layout and child.visible
    box.collapsed = True
    assert not child.visible


def test_a_path_edit_reports_only_what_matches_its_filters():
    edit, paths, texts = ctk.ctkPathLineEdit(), [], []
    edit.nameFilters = ["DICOM (*.dcm)"]
    edit.connect("currentPathChanged(QString)", paths.append)
    edit.findChild(qt.QLineEdit).connect("textChanged(QString)", texts.append)
    for path in (typed := ["a.dcm", "b", "C.DCM", ""]):
        edit.currentPath = path
    assert (paths, texts) == (["a.dcm"], typed)


def test_a_node_selector_needs_a_scene_and_reports_the_programs_choice():
    selector, heard = slicer.qMRMLNodeComboBox(), []
    selector.nodeTypes, selector.noneEnabled = ["vtkMRMLTransformNode"], True
    assert not selector.enabled
    selector.setMRMLScene(slicer.mrmlScene)
    selector.connect("nodeActivated(vtkMRMLNode*)", heard.append)
    selector.setCurrentNode(node := scenes.add_linear_transform())
    assert selector.enabled and heard == [node]


def test_a_subclass_overrides_an_event_handler():
    class Counting(qt.QWidget):
        shown = 0

        def showEvent(self, event):
            self.shown += 1
            qt.QWidget.showEvent(self, event)

    widget = Counting()
    widget.show()
    assert widget.shown == 1


def test_the_warp_is_no_matrix():
    warp = scenes.add_warp(scenes.bend(6)).GetTransformToParent()
    assert [warp.TransformPoint(0, front, 0)[0] for front in (0, 40, 80)] == pytest.approx(
        [0, 6, 0], abs=1e-6
    )
