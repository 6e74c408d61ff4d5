"""Segmentation of co-registered medical images. Research software, not a medical device.

Names load on first use, because Slicer imports this package while it starts.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "Cancelled": "errors",
    "InputError": "errors",
    "Grid": "volume",
    "Volume": "volume",
    "Segment": "segmentation",
    "Segmentation": "segmentation",
    "Table": "table",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
