"""What only a process of our own may set, and a library may not."""

import atexit
import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec
from warnings import filterwarnings

# Imports make many objects and no garbage. At Python's 700, searching them takes a fifth of their time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def prepare_process() -> None:
    """Call it before numpy is imported."""
    import logging

    # The jobs run their own threads over small products, and idle BLAS threads spin in their way.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Real files are full of odd values that do no harm, and what does harm is refused with a message.
    filterwarnings("ignore", module="pydicom|PIL")
    logging.disable()  # Dask logs a traceback for each call that finds its cluster gone
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python searches every module for garbage on leaving
    _defer_numpy_tools()


def _defer_numpy_tools() -> None:
    """scipy touches every name in numpy, and spends half of its import on these two, which no job uses."""
    import numpy

    for name in ("testing", "f2py"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
