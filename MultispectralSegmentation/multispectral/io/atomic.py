"""Writing files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from ..base.errors import InputError
from .paths import PathLike, extension

DRAFT_PREFIX = ".unfinished-"


@dataclass
class _Pending:
    check: Callable[[Path], None]
    drafts: dict[Path, Path] = field(default_factory=dict)


_pending: ContextVar[_Pending | None] = ContextVar("pending", default=None)


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yields a draft to write to, which becomes `path` if the block ends without an error."""
    target = Path(path)
    pending = _pending.get()
    if pending is None:
        with all_or_nothing(), whole_file(target) as draft:
            yield draft
        return
    pending.check(target)
    if target in pending.drafts.values():
        raise InputError(f"{target} would be written twice. Give the images and outputs different names.")
    # ITK's writers look at the extension, and only know it in lower case.
    draft = target.with_name(
        f"{DRAFT_PREFIX}{secrets.token_hex(8)}{extension(target) or target.suffix.lower()}"
    )
    pending.drafts[draft] = target
    with _naming(target):
        replaces = target.is_file()
        draft.touch(0o600 if replaces else 0o666, exist_ok=False)
        yield draft
        if replaces:
            _keep_access(target, draft)


def _keep_access(old: Path, new: Path) -> None:
    """Nobody may read the new file who could not read the old. If that cannot be copied, it stays private."""
    with suppress(OSError):
        if (group := old.stat().st_gid) != new.stat().st_gid:
            shutil.chown(new, group=group)
        shutil.copystat(old, new)  # with any access control list
        os.utime(new)


@contextmanager
def all_or_nothing(check: Callable[[Path], None] = lambda path: None) -> Iterator[None]:
    """The files that this thread writes with `whole_file` appear together when the block ends.

    `check` sees each path before it is written, and may refuse it.
    """
    pending = _Pending(check)
    token = _pending.set(pending)
    try:
        yield
        for draft, target in pending.drafts.items():
            with _naming(target):
                os.replace(draft, target)
    finally:
        _pending.reset(token)
        for draft in pending.drafts:
            with suppress(OSError):
                draft.unlink()


def drafts() -> dict[Path, Path]:
    """Within `all_or_nothing`: for each file written so far, where its content lies until the block ends."""
    pending = _pending.get()
    return {target: draft for draft, target in pending.drafts.items()} if pending else {}


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{target} could not be written: {error.strerror or error}.") from error
