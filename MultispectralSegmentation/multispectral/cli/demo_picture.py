"""The picture that `demo` writes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..batch.overlay import draw_slice
from ..image.segmentation import Segmentation
from ..io.atomic import whole_file
from ..phantom import Phantom


def write_demo_picture(phantom: Phantom, tissues: Segmentation, targets: Segmentation, path: Path) -> None:
    """Above, the four sequences; below, what was made of them."""
    figure = Figure(figsize=(12, 7.8), facecolor="black", layout="constrained")
    above, below = figure.subplots(2, 4)
    t1, t1c, *_ = phantom.images
    for axes, image in zip(above, phantom.images, strict=True):
        draw_slice(axes, image, phantom.seed)
    draw_slice(below[0], t1, phantom.seed, filled=tissues, opacity=0.9)
    gtv = Segmentation(targets.layers[:1], targets.grid, targets.segments[:1])
    draw_slice(below[1], t1c, phantom.seed, outlined=gtv)
    _, row, column = t1c.grid.canonical().to_index(phantom.seed)
    below[1].plot(column, row, "+", color="cyan", markersize=13, markeredgewidth=2)
    centre = targets.grid.to_ras(np.argwhere(targets.layers[0]).mean(axis=0))
    draw_slice(below[2], phantom.ct, phantom.seed, outlined=targets)
    draw_slice(below[3], t1c, centre, axis=1, outlined=targets)
    titles = ["T1", "T1 with contrast", "T2", "FLAIR", "Tissues, without training", "Tumour from one click"]
    titles += ["Targets on the planning CT", "The CTV stops at the skull"]
    for axes, title in zip((*above, *below), titles, strict=True):
        axes.set_title(title, color="white", fontsize=12)
        axes.set_anchor("N")
    keys = [Line2D([], [], color=segment.color, label=segment.name) for segment in targets.segments]
    figure.legend(handles=keys, loc="lower right", ncols=len(keys), frameon=False, labelcolor="white")
    with whole_file(path) as draft:
        figure.savefig(draft, format="png", dpi=110)
