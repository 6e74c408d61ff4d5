"""Slices with segments drawn over them, as radiologists view them: the patient's right on the left."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..image.grid import Grid
from ..image.resampling import resample_image, resample_labels
from ..image.segmentation import Segmentation
from ..image.volume import Volume

# The sides at the left and right of each view, by the canonical array axis that it looks along.
_SIDES = ("RL", "RL", "AP")


def draw_slice(
    axes: Axes,
    image: Volume,
    point: Sequence[float] | np.ndarray,
    axis: int = 0,
    *,
    filled: Segmentation | None = None,
    outlined: Segmentation | None = None,
    opacity: float = 0.45,
    line_width: float = 1.4,
) -> None:
    """The image's plane through a RAS point that is nearest to axial (0), coronal (1) or sagittal (2)."""
    grid = image.grid.canonical()
    index = int(np.clip(np.rint(grid.to_index(point)[axis]), 0, grid.shape[axis] - 1))
    box = [slice(None, None, -1), slice(None), slice(None)]  # superior at the top
    box[axis] = slice(index, index + 1)
    plane = grid.crop(tuple(box))
    height, width = np.delete(plane.spacing, axis)
    low, high = _window(image)
    grey = resample_image(image, plane).squeeze(axis).astype(np.float32)
    axes.imshow(grey, cmap="gray", vmin=low, vmax=high, aspect=height / width, interpolation="bilinear")
    colours = np.zeros((*grey.shape, 4))
    for mask, colour in _masks(filled, plane, axis):
        colours[mask] = (*np.clip(colour, 0, 1), opacity)
    axes.imshow(colours, aspect=height / width, interpolation="nearest")
    for mask, colour in _masks(outlined, plane, axis):
        rows, columns = (np.arange(-1, side + 1) for side in mask.shape)
        axes.contour(columns, rows, np.pad(mask, 1), [0.5], colors=[colour], linewidths=line_width)
    axes.set(xlim=(-0.5, grey.shape[1] - 0.5), ylim=(grey.shape[0] - 0.5, -0.5))
    axes.set_axis_off()
    for side, x, align in zip(_SIDES[axis], (0.01, 0.99), ("left", "right"), strict=True):
        axes.text(x, 0.5, side, color="0.8", fontsize=9, ha=align, va="center", transform=axes.transAxes)


def three_views(image: Volume, filled: Segmentation | None, outlined: Segmentation | None) -> bytes:
    """A JPEG of the planes that hold most of the segments. A 2D image has one."""
    shape = image.grid.canonical().shape
    views = [shape.index(1)] if 1 in shape else [0, 1, 2]
    point = _busiest_point([item for item in (outlined, filled) if item], image.grid)
    figure = Figure(figsize=(9, 3), facecolor="black")
    for place, axis in enumerate(views):
        axes = figure.add_axes((place / len(views) + 0.005, 0.01, 1 / len(views) - 0.01, 0.98))
        draw_slice(axes, image, point, axis, filled=filled, outlined=outlined, line_width=0.8)
    picture = BytesIO()
    figure.savefig(picture, format="jpeg", dpi=100, pil_kwargs={"quality": 85, "subsampling": 0})
    return picture.getvalue()


def _masks(segmentation: Segmentation | None, plane: Grid, axis: int) -> list[tuple[np.ndarray, tuple]]:
    if segmentation is None:
        return []
    layers = [resample_labels(Volume(layer, segmentation.grid), plane) for layer in segmentation.layers]
    masks = [(layers[item.layer].squeeze(axis) == item.label, item.color) for item in segmentation.segments]
    return [(mask, colour) for mask, colour in masks if mask.any()]


def _window(image: Volume) -> tuple[float, float]:
    sample = image.array.ravel()[:: max(1, image.array.size // 100_000) | 1].astype(np.float32)
    sample = sample[np.isfinite(sample)]
    if not sample.size or sample.min() == sample.max():
        return 0.0, 1.0
    if image.role == "ct":
        return -160.0, 240.0  # the soft-tissue window
    return float(sample.min()), float(np.percentile(sample[sample > sample.min()], 99.5))


def _busiest_point(segmentations: Sequence[Segmentation], otherwise: Grid) -> np.ndarray:
    for segmentation in segmentations:
        inside = segmentation.labels.array != 0
        if inside.any():
            index = []
            for _ in range(3):  # the fullest plane, its fullest row, and the middle voxel of that
                counts = np.count_nonzero(inside.reshape(len(inside), -1), axis=1)
                fullest = np.flatnonzero(counts == counts.max())
                index.append(fullest[len(fullest) // 2])
                inside = inside[index[-1]]
            return segmentation.grid.to_ras(index)
    return otherwise.to_ras(np.array(otherwise.shape) // 2)
