"""Running cases in local processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from ..base.errors import Cancelled
from ..base.process import prepare_process
from ..base.progress import Progress

Work = Callable[[Any, Progress], Any]
Submit = Callable[[Work, Any], Future]

# How long a worker whose parent has gone may take to notice, and remove its unfinished files.
_GRACE_SECONDS = 5
_stopping = threading.Event()


@contextmanager
def local_processes(count: int) -> Iterator[Submit]:
    """Each process is a pool of its own, so one that the system kills takes no other case with it."""
    context = multiprocessing.get_context("spawn")  # forking would copy locks that other threads hold
    lifeline, held = context.Pipe(duplex=False)
    idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()

    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, context, _start_worker, (lifeline,))

    def call(work: Work, item: Any) -> Any:
        pool = idle.get()
        try:
            return pool.submit(work, item, _stop_if_asked).result()
        except BrokenProcessPool:
            pool.shutdown()
            pool = new_pool()
            raise
        finally:
            idle.put(pool)

    for _ in range(count):
        idle.put(new_pool())
    threads = ThreadPoolExecutor(count)
    try:
        yield lambda work, item: threads.submit(call, work, item)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        held.close()
        threads.shutdown()
        for _ in range(count):
            idle.get().shutdown()
        lifeline.close()


def _start_worker(lifeline: Connection) -> None:
    """Ctrl-C is the parent's business. It closes the lifeline, as its death does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    prepare_process()

    def watch() -> None:
        try:
            lifeline.recv_bytes()
        except EOFError:
            _stopping.set()
            threading.Event().wait(_GRACE_SECONDS)
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _stop_if_asked(share: float, activity: str) -> None:
    if _stopping.is_set():
        raise Cancelled
