"""The host must not accept what the application would refuse."""

import json
from pathlib import Path

import ctk
import pytest
import qt
import slicer

from host import pythonqt, user, widgets

REAL = json.loads(Path(widgets.__file__).with_name("real_members.json").read_text())["classes"]


@pytest.mark.parametrize("stand_in", widgets.STAND_INS)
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
