"""What only a process of our own may set, and a library may not."""

import os
import warnings


def prepare_process() -> None:
    """Call before numpy is imported."""
    # The jobs run their own threads over small products, and idle BLAS threads spin in their way.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Real files are full of odd values that do no harm, and what does harm is refused with a message.
    warnings.filterwarnings("ignore", module="pydicom|PIL")
