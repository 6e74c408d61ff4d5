"""From a sketch to an outline: learn the lesion's look in all channels, redraw it, and repeat.

This is the scheme of GrabCut (Rother, Kolmogorov and Blake 2004), with the sketch in place of its box.
"""

import numpy as np

from ..base.progress import Progress
from ..image.grid import Box, bounding_box
from ..image.morphology import dilate, erode, pieces_touching
from .appearance import CERTAIN, Appearance, squash
from .outline import Outline
from .shapes import body_of, with_enclosed
from .sketch import LEVEL, Sketch, Sketcher
from .smoothing import boundary_costs, flatten

_MARGIN_CELLS = 12
_LESION_COMPONENTS = 2
_NORMAL_COMPONENTS = 5
_SMOOTHING = 1.25
_EDGE_GAIN = 1.5
# A lobe behind a narrow neck is kept if its log-odds reach this. Leaks are fainter.
_SURE_LOBE = 1.5


def grow(sketcher: Sketcher, sketch: Sketch, rounds: int, progress: Progress) -> Outline | None:
    """None if the lesion cannot be told from its surroundings."""
    mask, outline = sketch.mask, None
    for number in range(rounds):
        progress(number / rounds, "Outlining the lesion")
        box = bounding_box(mask, _MARGIN_CELLS)
        redrawn = _redraw(sketcher, sketch, mask[box], box)
        if redrawn is None:
            break
        outline, mask = redrawn, np.zeros_like(mask)
        mask[box] = outline.mask
    return outline


def _likely_body(score: np.ndarray, allowed: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The marked body of the cells with positive log-odds, and the sure lobes that hang on it."""
    likely = (score > 0) & allowed
    body = body_of(likely, marks)
    linked = pieces_touching(likely, body)
    return body | dilate(pieces_touching(erode(linked), score > _SURE_LOBE), 2, linked)


def _redraw(sketcher: Sketcher, sketch: Sketch, mask: np.ndarray, box: Box) -> Outline | None:
    patch, contrast, allowed = sketcher.patch.crop(box), sketcher.contrast[box], sketcher.allowed[box]
    around = patch.tissue & ~dilate(mask)
    if not around.any():
        return None
    features = squash(patch.channels)
    appearance = Appearance.learn(features, (mask, _LESION_COMPONENTS), (around, _NORMAL_COMPONENTS))
    odds = appearance.log_odds(features, patch.tissue)
    ceiling = (4 * (contrast - _least_contrast(sketcher, sketch))).clip(-CERTAIN, CERTAIN)
    np.minimum(odds, ceiling, out=odds, where=~erode(sketch.mask[box] | ~patch.tissue))
    costs = boundary_costs(_EDGE_GAIN * contrast, patch.tissue)
    score = flatten(odds, costs, _SMOOTHING)
    mask = with_enclosed(_likely_body(score, allowed, sketch.mask[box])) & allowed
    return Outline(patch, mask, score, costs, contrast) if mask.any() else None


def _least_contrast(sketcher: Sketcher, sketch: Sketch) -> float:
    """The contrast below which the outline may not spread.

    A large tumour fades into faint oedema, which belongs to it. Around a small or very bright lesion the
    faint part is the scanner's blur, which does not.
    """
    if sketch.share > LEVEL:
        return (sketch.share - 0.08) * sketch.height
    share = float(np.interp(sketcher.patch.width_mm(sketch.mask), [12, 24, 32], [0.35, 0, -0.3]))
    return max(share * sketch.height, 0.4 * sketch.height - 2.5)
