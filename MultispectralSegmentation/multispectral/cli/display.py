"""Progress, tables and warnings on the terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..base.progress import Progress, silent
from ..base.tables import format_table

if TYPE_CHECKING:
    from ..batch.session import Session

_QUIET_SECONDS = 0.5


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A bar for work that takes a while. Logs and pipes get none."""
    if not sys.stderr.isatty():
        yield silent
        return
    from tqdm import tqdm

    layout = "{desc}{percentage:3.0f}% |{bar}| {elapsed}"
    with tqdm(total=1, bar_format=layout, leave=False, delay=_QUIET_SECONDS, miniters=0) as bar:

        def show(share: float, activity: str) -> None:
            bar.set_description(activity, refresh=False)
            bar.update(min(share, 1) - bar.n)

        yield show


def print_report(session: Session) -> None:
    blocks = [format_table(table) for table in session.tables if table.rows]
    if session.lines:
        blocks.append("\n".join(session.lines))
    if blocks:
        encoding = sys.stdout.encoding or "utf-8"
        print("\n\n".join(blocks).encode(encoding, "replace").decode(encoding), flush=True)
    for warning in session.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
