"""One batch at a time in a folder."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..base.errors import InputError


@contextmanager
def only_batch_in(folder: Path) -> Iterator[None]:
    """SQLite's file lock works on every system, and ends with a process that is killed."""
    path = folder / ".batch.lock"
    refusal = InputError(f"{folder}: another batch is writing here. Wait for it, or choose another folder.")
    path.touch()
    opened = path.stat()
    with closing(sqlite3.connect(path, timeout=0)) as database:
        try:
            database.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
        except sqlite3.OperationalError as error:  # some clusters' file systems have no locks at all
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise refusal from error
        # The batch before may have removed the file between our opening and our locking it.
        if not (path.exists() and os.path.samestat(opened, path.stat())):
            raise refusal
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
