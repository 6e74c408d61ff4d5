"""Threads for numpy work. The pieces and their order never depend on the number of cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .blas import one_blas_thread
from .progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")

# More threads than this queue for the interpreter lock.
MAX_THREADS = 4
# A chunk's working arrays should fit the processor's second-level cache.
CHUNK_VOXELS = 16384


@one_blas_thread()
def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], progress: Progress = silent, activity: str = ""
) -> list[Result]:
    """`[function(item) for item in items]` on threads. Progress is called on the caller's thread."""
    items = list(items)
    threads = min(MAX_THREADS, os.cpu_count() or 1, len(items))
    pool = ThreadPoolExecutor(max(threads, 1))
    results = []
    try:
        for result in pool.map(function, items) if threads > 1 else map(function, items):
            results.append(result)
            progress(len(results) / len(items), activity)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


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
