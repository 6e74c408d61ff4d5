import sys

import pytest

import host
from host import pythonqt, user

# Test files import `qt` and the modules, so the application must exist before they are collected.
host.start()


@pytest.fixture(autouse=True)
def app(monkeypatch, caplog):
    """The application with an empty scene. An exception in a slot, observer or job fails the test."""
    # VTK prints an observer's exception through this hook, and carries on.
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: pythonqt.slot_errors.append(error))
    application = host.start()
    yield application
    application.reset()
    user.raise_slot_errors()
    assert not [record.exc_info[1] for record in caplog.get_records("call") if record.exc_info]
