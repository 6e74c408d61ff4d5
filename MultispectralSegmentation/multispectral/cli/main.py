"""From the words typed to an exit status, with progress, tables and warnings on the terminal."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from .. import __version__
from ..base.errors import InputError
from ..base.process import prepare_process
from ..base.progress import Progress, silent
from ..base.tables import format_table
from .commands import SUMMARIES
from .parser import Parser, command_parser

if TYPE_CHECKING:
    from ..batch.session import Session

REFUSED, INTERRUPTED = 2, 130
_QUIET_SECONDS = 0.5


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0, or 2 after a refusal, or 130 after Ctrl-C."""
    words = [os.fspath(word) for word in (sys.argv[1:] if argv is None else argv)]
    try:
        with _stopping_cleanly():
            return _run(words, is_own_process=argv is None)
    except SystemExit as stop:  # --help and --version
        return int(stop.code or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains on leaving
        return 0
    except (InputError, OSError) as error:
        print(f"multispectral: {error}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        print("multispectral: interrupted. No unfinished file was kept.", file=sys.stderr)
        return INTERRUPTED


def _run(words: list[str], is_own_process: bool) -> int:
    command = _program_parser().parse_args(words[:1]).command
    if command is None:
        raise InputError(f"give a command.\n\n{_program_parser().format_help()}")
    arguments = command_parser(command).parse(words[1:])
    if is_own_process:
        prepare_process()
    from ..batch.session import run_command

    with _terminal_progress() as progress:
        session = run_command(arguments, progress)
    _print_report(session)
    return session.status


def _program_parser() -> Parser:
    commands = "\n".join(f"  {name:10}{summary}" for name, summary in SUMMARIES.items())
    parser = Parser(
        prog="multispectral",
        usage="multispectral COMMAND ...",
        description="Segment co-registered medical images. Research software, not a medical device.\n\n"
        f"commands:\n{commands}",
        epilog="multispectral COMMAND --help describes a command.",
    )
    parser.add_argument("command", nargs="?", choices=SUMMARIES, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"multispectral {__version__}")
    return parser


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """A job scheduler's request to stop removes unfinished files, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _terminal_progress() -> Iterator[Progress]:
    """A bar for work that takes a while. Logs and pipes get none."""
    if not sys.stderr.isatty():
        yield silent
        return
    started = time.time()
    with ExitStack() as shown:

        @cache
        def bar() -> Any:
            from tqdm import tqdm  # which takes a tenth of a quick command's time

            layout = "{desc}{percentage:3.0f}% |{bar}| {elapsed}"
            made = shown.enter_context(tqdm(total=1, bar_format=layout, leave=False, miniters=0))
            made.start_t = started
            return made

        def show(share: float, activity: str) -> None:
            if time.time() > started + _QUIET_SECONDS:
                bar().set_description(activity, refresh=False)
                bar().update(min(share, 1) - bar().n)

        yield show


def _print_report(session: Session) -> None:
    blocks = [format_table(table) for table in session.tables if table.rows]
    if session.lines:
        blocks.append("\n".join(session.lines))
    if blocks:
        encoding = sys.stdout.encoding or "utf-8"
        print("\n\n".join(blocks).encode(encoding, "replace").decode(encoding), flush=True)
    for warning in session.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
