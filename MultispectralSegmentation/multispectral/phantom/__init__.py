"""Generated scans with known truth, for the demo, the tutorial and the tests."""

from .anatomy import CORE, WHOLE, Tissue
from .painting import example_strokes
from .scanner import Phantom, make_phantom, make_stroke_phantom

__all__ = ["CORE", "WHOLE", "Phantom", "Tissue", "example_strokes", "make_phantom", "make_stroke_phantom"]
