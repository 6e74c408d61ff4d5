"""The parts of a head, found by two networks: one for its pose, and one for the parts."""

from ..base.lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__, {"head": "Anatomy", "parts": "NoHead anatomy_of", "pose": "is_head"}
)
