"""What a user does to a panel. Each action fails on a control that a user could not reach."""

import os
import time
from pathlib import Path
from unittest import mock

from PIL import Image
from PySide6 import QtCore, QtWidgets
from PySide6.QtTest import QTest

from . import pythonqt, start, widgets

_PATIENCE_SECONDS = 120


def click(button):
    _reach(button).click()
    raise_slot_errors()


def choose(selector, choice):
    """Pick a node (or None) in a node selector, or a text in a combo box."""
    box = _reach(selector)
    if isinstance(box, widgets.qMRMLNodeComboBox):
        box, index = box._box, box._nodes.index(choice)
    else:
        index = [box.itemText(index) for index in range(box.count())].index(choice)
    box.setCurrentIndex(index)
    box.activated.emit(index)
    raise_slot_errors()


def enter(field, value):
    """Type over the text of a line edit or spin box, and press Enter."""
    edit = _reach(field)
    if isinstance(edit, widgets.ctkPathLineEdit):
        edit = edit._edit
    edit.selectAll()
    QTest.keyClick(edit, QtCore.Qt.Key_Delete)
    folder, name = os.path.split(str(value)) if isinstance(value, Path) else ("", str(value))
    if folder:  # pasted, as each key refreshes the panel
        edit.insert(folder + os.sep)
    QTest.keyClicks(edit, name)
    QTest.keyClick(edit, QtCore.Qt.Key_Return)
    raise_slot_errors()


def select(tree, *items):
    """Click one item of a tree, and add the others with Ctrl."""
    view = _reach(tree)
    for number, item in enumerate(pythonqt.unwrap(items)):
        view.scrollToItem(item)
        keys = QtCore.Qt.ControlModifier if number else QtCore.Qt.NoModifier
        QTest.mouseClick(view.viewport(), QtCore.Qt.LeftButton, keys, view.visualItemRect(item).center())
    raise_slot_errors()


def enter_cell(table, row, column, text):
    _reach(table).item(row, column).setText(str(text))
    raise_slot_errors()


def answering(dialog, function, answer):
    """A context in which a file or colour dialog gives this answer at once."""
    answer = (str(answer), "") if dialog == "QFileDialog" else pythonqt.unwrap(answer)
    reply = mock.Mock(return_value=answer, __name__=function)
    return mock.patch.object(getattr(QtWidgets, dialog), function, reply)


def wait_until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        pythonqt.destroy_unreferenced()
        QtWidgets.QApplication.processEvents()
        raise_slot_errors()
        if condition():
            return
        assert time.monotonic() < deadline, "The panel never got there."
        time.sleep(0.002)


def wait(panel):
    """Until the panel's job, and any that follows from it, has finished."""
    wait_until(lambda: getattr(panel, "settled", not panel.jobs.running))


def raise_slot_errors():
    if pythonqt.slot_errors:
        error = pythonqt.slot_errors[0]
        pythonqt.slot_errors.clear()
        raise error


def screenshot(panel, point, views=("Red", "Green"), field_mm=None, width=420, extra=()):
    """A panel or widget beside a column of slice views through a RAS point, and any `extra` pictures.

    An entry of `extra` is a function from a size to a picture.
    """
    widget = pythonqt.unwrap(panel if isinstance(panel, pythonqt.Wrapper) else panel.parent)
    for _ in range(3):  # nested layouts settle one level at a time
        QtWidgets.QApplication.processEvents()
        widget.resize(width, max(widget.heightForWidth(width), widget.minimumSizeHint().height(), 600))
    assert widget.width() == width, f"The panel needs {widget.width()} pixels."
    grabbed = widget.grab().toImage()
    grabbed.convertTo(grabbed.Format.Format_RGBA8888)
    left = Image.frombytes("RGBA", (grabbed.width(), grabbed.height()), bytes(grabbed.constBits()))
    size = (width, left.height // (len(views) + len(extra)))
    pictures = [start().views.render(view, point, size, field_mm) for view in views]
    whole = Image.new("RGB", (left.width + width, left.height))
    whole.paste(left)
    for row, picture in enumerate(pictures + [draw(size) for draw in extra]):
        whole.paste(picture, (left.width, row * size[1]))
    return whole


def _reach(control):
    """The control itself, after opening the folded sections around it."""
    widget = parent = pythonqt.unwrap(control)
    while parent := parent.parentWidget():
        if isinstance(parent, widgets.ctkCollapsibleButton):
            parent.collapsed = False
    QtWidgets.QApplication.sendPostedEvents()
    assert widget.isVisible(), "The control is hidden."
    assert widget.isEnabled(), "The control is disabled."
    return widget
