"""Threads for numpy work. The pieces and their order never depend on the number of cores.

numpy's BLAS library is kept on one thread meanwhile. Our products are small and already spread over our own
threads, and OpenBLAS's wait for each other by spinning, which makes a job ten times slower as soon as another
program wants a core. threadpoolctl does this for every BLAS, but Slicer does not bundle it.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import TypeVar

from .progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")

# More threads than this queue for the interpreter lock.
MAX_THREADS = 4
# A chunk's working arrays should fit the processor's second-level cache.
CHUNK_VOXELS = 16384
_REPORT_SECONDS = 0.1

_lock = threading.Lock()
# The thread count that each running job found. The first entry is the program's own.
_found: list[int] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. The program's own setting returns when the last job ends."""
    library = _bundled_openblas()
    if library is None:
        yield
        return
    with _lock:
        _found.append(library.scipy_openblas_get_num_threads64_())
        library.scipy_openblas_set_num_threads64_(1)
    try:
        yield
    finally:
        with _lock:
            library.scipy_openblas_set_num_threads64_(_found.pop())


@cache
def _bundled_openblas() -> ctypes.CDLL | None:
    """The library in numpy's wheels, which are what pip and Slicer install."""
    import numpy

    package = Path(numpy.__file__).parent
    folders = (package.with_name("numpy.libs"), package / ".dylibs")
    files = [file for folder in folders for file in folder.glob("libscipy_openblas64_*")]
    return ctypes.CDLL(str(files[0])) if files else None


@one_blas_thread()
def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], progress: Progress = silent, activity: str = ""
) -> list[Result]:
    """`[function(item) for item in items]` on threads.

    Progress is called on the caller's thread, also while that waits for an item that takes long.
    """
    items = list(items)
    threads = min(MAX_THREADS, os.cpu_count() or 1, len(items))
    pool = ThreadPoolExecutor(max(threads, 1))
    results: list[Result] = []

    def report() -> None:
        progress(len(results) / len(items), activity)

    try:
        futures = [pool.submit(copy_context().run, function, item) for item in items] if threads > 1 else []
        for result in (awaited(future, report) for future in futures) if futures else map(function, items):
            results.append(result)
            report()
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def awaited(future: Future[Result], meanwhile: Callable[[], None]) -> Result:
    while not (future.done() or wait([future], _REPORT_SECONDS).done):
        meanwhile()
    return future.result()


def map_chunks(
    function: Callable[[slice], Result],
    count: int,
    progress: Progress = silent,
    activity: str = "",
    size: int = CHUNK_VOXELS,
) -> list[Result]:
    """Call `function` with consecutive slices of `range(count)`, and return its results in order."""
    chunks = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    # One task per chunk would spend as long on handing over as on a cheap function.
    batches = [chunks[start : start + 4] for start in range(0, len(chunks), 4)]
    done = map_threads(lambda batch: [function(chunk) for chunk in batch], batches, progress, activity)
    return [result for batch in done for result in batch]
