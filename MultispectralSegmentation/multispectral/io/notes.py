"""What a reader has to say about a file that it reads all the same."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Outside `collected_notes`, a Python warning."""
    notes = _collected.get()
    if notes is None:
        warnings.warn(text, stacklevel=2)
    elif text not in notes:
        notes.append(text)


@contextmanager
def collected_notes(notes: list[str]) -> Iterator[None]:
    token = _collected.set(notes)
    try:
        yield
    finally:
        _collected.reset(token)
