"""Slices with segments drawn over them, as radiologists view them: the patient's right on the left."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from ..image.grid import Box, Grid, enclosing
from ..image.resampling import resample_image, resample_labels
from ..image.segmentation import Color, Segmentation
from ..image.structures import Structure, color_of, structures_of
from ..image.volume import Volume
from ..measures.sizes import Lesions

_WHITE = (1.0, 1.0, 1.0)
# A view is this many times as wide as the lesion, and shows enough voxels to tell where that lies.
_VIEW_TO_LESION, _LEAST_VIEW_VOXELS = 1.6, 48
# What is wider than this share of the image is no lesion.
_LESION_SHARE = 0.5
_LETTERING: dict[str, Any] = {
    "color": "0.9",
    "fontsize": 9,
    "path_effects": [withStroke(linewidth=2, foreground="black")],
}
_SCALE_BARS_MM = (100, 50, 20, 10, 5, 2, 1, 0.5, 0.2, 0.1)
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
    plane = _draw_plane(axes, image, point, axis, _window(image))
    if filled:
        colours = np.zeros((*np.delete(plane.shape, axis), 4))
        for mask, colour in _masks(structures_of(filled), plane, axis):
            colours[mask] = (*np.clip(colour, 0, 1), opacity)
        axes.imshow(colours, aspect=axes.get_aspect(), interpolation="nearest")
    _outline(axes, structures_of(outlined) if outlined else [], plane, axis, linewidths=line_width)


def three_views(
    image: Volume,
    result: Sequence[Structure],
    reference: Sequence[Structure] = (),
    seeds: Sequence[Sequence[float]] = (),
    tissues: bool = False,
) -> bytes:
    """A JPEG of outlines in the planes through the largest lesion, or else a seed. A 2D image has one.

    `tissues` are shown whole.
    """
    grid = image.grid.canonical()
    views = [grid.shape.index(1)] if 1 in grid.shape else [0, 1, 2]
    lesions = _largest_pieces([*result, *reference], grid)
    if len(result) > 1 and not tissues:
        # Painted classes of normal tissue fill the head, and a lesion among them is what matters.
        lesions = [piece for piece in lesions if _width(piece.grid) < _LESION_SHARE * _width(grid)] or lesions
    if lesions:
        point, around = _busiest_point(lesions[0]), [lesion.grid for lesion in lesions]
        near = grid.crop(_view_box(grid, around))
    else:
        point, near = np.array(seeds[0]) if seeds else grid.to_ras(np.array(grid.shape) // 2), grid
    shown = replace(image, array=resample_image(image, near), grid=near)
    figure, window = Figure(figsize=(9, 3), facecolor="black"), _window(shown)
    for place, axis in enumerate(views):
        axes = figure.add_axes((place / len(views) + 0.005, 0.01, 1 / len(views) - 0.01, 0.98))
        plane = _draw_plane(axes, shown, point, axis, window)
        white = [replace(item, color=_WHITE) for item in reference]
        _outline(axes, white, plane, axis, linewidths=0.9, linestyles=[(0, (3, 2))])
        _outline(axes, result, plane, axis, linewidths=1.1)
        if seeds and not lesions:
            row, column = np.delete(plane.to_index(point), axis)
            axes.plot(column, row, "+", color="orange", markersize=12)
        _scale_bar(axes, plane, axis)
    picture = BytesIO()
    figure.savefig(picture, format="jpeg", dpi=110, pil_kwargs={"quality": 85, "subsampling": 0})
    return picture.getvalue()


def _draw_plane(
    axes: Axes, image: Volume, point: Sequence[float] | np.ndarray, axis: int, window: tuple[float, float]
) -> Grid:
    grid = image.grid.canonical()
    index = int(np.clip(np.rint(grid.to_index(point)[axis]), 0, grid.shape[axis] - 1))
    box = [slice(None, None, -1), slice(None), slice(None)]  # superior at the top
    box[axis] = slice(index, index + 1)
    plane = grid.crop(tuple(box))
    height, width = np.delete(plane.spacing, axis)
    grey = resample_image(image, plane).squeeze(axis).astype(np.float32)
    axes.imshow(grey, "gray", Normalize(*window), aspect=height / width, interpolation="bilinear")
    axes.set(xlim=(-0.5, grey.shape[1] - 0.5), ylim=(grey.shape[0] - 0.5, -0.5))
    axes.set_axis_off()
    for side, x, align in zip(_SIDES[axis], (0.01, 0.99), ("left", "right"), strict=True):
        axes.text(x, 0.5, side, ha=align, va="center", transform=axes.transAxes, **_LETTERING)
    return plane


def _outline(axes: Axes, structures: Sequence[Structure], plane: Grid, axis: int, **style: Any) -> None:
    for mask, colour in _masks(structures, plane, axis):
        rows, columns = (np.arange(-2, side + 2) for side in mask.shape)
        # Where the view cuts a mask, its outline closes out of sight.
        axes.contour(columns, rows, np.pad(np.pad(mask, 1, "edge"), 1), [0.5], colors=[colour], **style)


def _scale_bar(axes: Axes, plane: Grid, axis: int) -> None:
    width_mm = np.delete(plane.spacing * plane.shape, axis)[1]
    if mm := next((mm for mm in _SCALE_BARS_MM if mm < width_mm / 4), None):
        place = {"transform": axes.transAxes, "path_effects": _LETTERING["path_effects"]}
        axes.plot([0.04, 0.04 + mm / width_mm], [0.04, 0.04], color="0.9", linewidth=1, **place)
        axes.text(0.04, 0.06, f"{mm:g} mm", transform=axes.transAxes, **_LETTERING)


def _masks(structures: Sequence[Structure], plane: Grid, axis: int) -> list[tuple[np.ndarray, Color]]:
    masks = [
        (resample_labels(item.mask, plane).squeeze(axis) != 0, color_of(item, number))
        for number, item in enumerate(structures, 1)
        if plane.box_around(item.mask.grid)
    ]
    return [(mask, colour) for mask, colour in masks if mask.any()]


def _largest_pieces(structures: Sequence[Structure], grid: Grid) -> list[Volume]:
    found = (Lesions(item.mask) for item in structures if grid.box_around(item.mask.grid))
    return [lesions.mask(1) for lesions in found if lesions.count]


def _width(grid: Grid) -> float:
    return float((grid.spacing * grid.shape).max())


def _view_box(grid: Grid, around: Sequence[Grid]) -> Box:
    """A cube around these grids, moved where it would pass the image's edge."""
    box = enclosing([grid.box_around(item) or tuple(map(slice, (0, 0, 0), grid.shape)) for item in around])
    starts, stops = np.transpose([(cut.start, cut.stop) for cut in box])
    side_mm = max(
        _VIEW_TO_LESION * ((stops - starts) * grid.spacing).max(), _LEAST_VIEW_VOXELS * grid.spacing.min()
    )
    sides = np.minimum(np.ceil(side_mm / grid.spacing), grid.shape).astype(int)
    firsts = ((starts + stops - sides) // 2).clip(0, grid.shape - sides)
    return tuple(map(slice, firsts, firsts + sides))


def _window(image: Volume) -> tuple[float, float]:
    sample = image.array.flat[:: max(1, image.array.size // 100_000) | 1].astype(np.float32)
    sample = sample[np.isfinite(sample)]
    if not sample.size or sample.min() == sample.max():
        return 0.0, 1.0
    if image.role == "ct":
        return -160.0, 240.0  # the soft-tissue window
    top = 100 if image.role == "pet" else 99.5
    return float(sample.min()), float(np.percentile(sample[sample > sample.min()], top))


def _busiest_point(lesion: Volume) -> np.ndarray:
    """In the fullest axial slice, the lesion's voxel that is nearest to its middle."""
    counts = np.count_nonzero(lesion.array, axis=(1, 2))
    fullest = np.flatnonzero(counts == counts.max())
    plane = fullest[len(fullest) // 2]
    voxels = np.argwhere(lesion.array[plane])
    return lesion.grid.to_ras([plane, *voxels[np.square(voxels - voxels.mean(axis=0)).sum(axis=1).argmin()]])
