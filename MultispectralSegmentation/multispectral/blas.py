"""Keeping numpy's BLAS library on one thread while our jobs run.

Our products are small and already spread over our own threads. OpenBLAS's threads wait for each other by
spinning, which makes a job ten times slower as soon as another program wants a core. threadpoolctl does
this for every BLAS, but Slicer does not bundle it.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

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
