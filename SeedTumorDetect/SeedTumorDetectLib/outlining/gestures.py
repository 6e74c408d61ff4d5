"""What a hand does in a slice view, and the voxels or the box that it means."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from multispectral.image.grid import Grid

# Scenes store these words.
CLICK, BOX, SCRIBBLE, LASSO, MOVE = "click", "box", "scribble", "lasso", "move"

# Strokes are sampled this finely, in voxels, so that they miss none that they cross.
_STEP = 0.4


class Gesture(NamedTuple):
    """It adds if it is `inside`, and removes otherwise.

    A box has a rectangle's four corners in turn, or two opposite ones as `DetectSettings` takes them.
    A move has the old and the new place of a click.
    """

    kind: str
    inside: bool
    points: list[list[float]]

    @classmethod
    def at(cls, kind: str, inside: bool, points: ArrayLike) -> "Gesture":
        return cls(kind, inside, np.reshape(points, (-1, 3)).astype(float).round(5).tolist())

    @property
    def centre(self) -> np.ndarray:
        return np.mean(self.points, axis=0)

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.points - self.centre, axis=1).max())

    def moved(self, move: Callable[[ArrayLike], np.ndarray]) -> "Gesture":
        return Gesture.at(self.kind, self.inside, move(self.points))


def coveredVoxels(gesture: Gesture, grid: Grid) -> np.ndarray:
    """Indices `(n, 3)` under a scribble, or within a lasso or rectangle. They may lie beyond the grid."""
    points, step = np.array(gesture.points), _STEP * grid.spacing.min()
    if gesture.kind == SCRIBBLE:
        lines = [np.linspace(a, b, int(np.linalg.norm(b - a) / step) + 2) for a, b in pairwise(points)]
        samples = np.concatenate([points, *lines])
    else:
        samples = _filled(points, step)
    return np.unique(np.rint(grid.to_index(samples).round(3)).astype(int), axis=0)


def oppositeCorners(box: Gesture, grid: Grid) -> list[list[float]]:
    """Two corners say nothing of a tilt, so a tilted rectangle is laid into the image's nearest plane."""
    if len(box.points) == 2:
        return box.points
    first, second, third, _fourth = np.array(box.points)
    sides = np.array([second - first, third - second])
    if (np.sort(np.abs(sides))[:, 1] < 1e-3).all():
        return [box.points[0], box.points[2]]
    # The ellipse within the rectangle stands for the lesion.
    halfSides = np.linalg.norm(grid.to_index(box.centre + sides / 2) - grid.to_index(box.centre), axis=0)
    normal = np.cross(*sides) @ grid.index_to_ras[:3, :3] / grid.spacing
    halfSides[np.abs(normal).argmax()] = 0
    return grid.to_ras(grid.to_index(box.centre) + np.outer([-1, 1], halfSides)).tolist()


def _filled(polygon: np.ndarray, step: float) -> np.ndarray:
    """Points `step` apart that cover a flat polygon in any plane."""
    from PIL import Image, ImageDraw

    centre = polygon.mean(axis=0)
    axes = np.linalg.svd(polygon - centre)[2][:2]
    flat = (polygon - centre) @ axes.T / step
    low = flat.min(axis=0)
    picture = Image.new("1", tuple(np.ceil(flat.max(axis=0) - low).astype(int) + 1))
    ImageDraw.Draw(picture).polygon(np.rint(flat - low).ravel().tolist(), fill=1)
    return centre + (np.argwhere(np.array(picture))[:, ::-1] + low) * step @ axes
