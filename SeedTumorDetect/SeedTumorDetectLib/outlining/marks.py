"""All that the user has said about one outline. Where two marks disagree, the later one holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from multispectral.image.grid import Grid, on_array
from multispectral.image.placement import filled_part
from multispectral.image.volume import Volume

from .gestures import BOX, CLICK, MOVE, Gesture, coveredVoxels
from .patches import fromVoxels, gridAround, labelsOn, laidOver

# The values of `painted`, which scenes store. The first two are strokes, which the core spreads to the like
# tissue around them. The others come from other tools, and PART + n was painted into the nth part. They hold
# for their own voxels alone: the user has seen that result, and the next click must not change it far away.
INSIDE, OUTSIDE, ERASED, KEPT = 1, 2, 3, 4
PART = KEPT

# A click on paint of the other side frees this many voxels around it.
_OVERRULED_VOXELS = 8


@dataclass(frozen=True, eq=False)
class Marks:
    """`painted` has the voxels of strokes and of the brush. They end on their side, whatever is found."""

    gestures: tuple[Gesture, ...] = ()
    painted: Volume | None = None

    def clicks(self, inside: bool) -> list[list[float]]:
        return [item.points[0] for item in self.gestures if item.kind == CLICK and item.inside == inside]

    @property
    def boxes(self) -> list[Gesture]:
        return [item for item in self.gestures if item.kind == BOX and item.inside]

    def moved(self, points: Callable[[ArrayLike], np.ndarray], voxels: Callable[[Volume], Volume]) -> "Marks":
        painted = self.painted and filled_part(voxels(self.painted))
        return Marks(tuple(gesture.moved(points) for gesture in self.gestures), painted)

    def after(self, gesture: Gesture, lattice: Grid) -> "Marks":
        if gesture.kind == MOVE:
            return self._withMovedClick(*gesture.points)
        if gesture.kind == CLICK:
            return self._withClick(gesture, lattice)
        if gesture.kind == BOX and gesture.inside:
            # One box to a lesion.
            replaced = [
                box
                for box in self.boxes
                if np.linalg.norm(box.centre - gesture.centre) < max(box.radius, gesture.radius)
            ]
            return replace(self, gestures=(*(g for g in self.gestures if g not in replaced), gesture))
        stroke = fromVoxels(coveredVoxels(gesture, lattice), INSIDE if gesture.inside else OUTSIDE, lattice)
        return replace(self, gestures=(*self.gestures, gesture))._withPaint(stroke, lattice)

    def afterEdits(self, written: Volume | None, present: Volume | None, parts: bool) -> "Marks":
        """With what other tools have changed since the labels were `written`. Emptying them starts anew."""
        if present is None:
            return Marks()
        grid = gridAround(present.grid, (written, present))
        before, now = labelsOn(grid, written), labelsOn(grid, present)
        values = np.where(now == 0, ERASED, now + PART if parts else KEPT) * (before != now)
        edits = filled_part(Volume(values.astype(np.uint8), grid))
        return self if edits is None else self._withPaint(edits, grid)

    def _withPaint(self, paint: Volume, lattice: Grid) -> "Marks":
        # The first mark stays, as the whole outline hangs on it.
        kept = (
            *self.gestures[:1],
            *(gesture for gesture in self.gestures[1:] if not _contradicts(gesture, paint)),
        )
        return Marks(kept, laidOver(self.painted, paint, lattice))

    def _withClick(self, click: Gesture, lattice: Grid) -> "Marks":
        def overruled(other: Gesture) -> bool:
            steps = np.abs(lattice.to_index(other.centre) - lattice.to_index(click.centre))
            return other.kind == CLICK and other.inside != click.inside and steps.max() <= 1

        painted = self.painted
        if painted is not None and _contradicts(click, painted):
            voxels = np.argwhere(_opposed(painted.array, click.inside))
            distances = np.linalg.norm(painted.grid.to_ras(voxels) - click.centre, axis=1)
            array = painted.array.copy()
            array[tuple(voxels[distances <= _OVERRULED_VOXELS * lattice.spacing.min()].T)] = 0
            painted = filled_part(replace(painted, array=array))
        return Marks((*(other for other in self.gestures if not overruled(other)), click), painted)

    def _withMovedClick(self, old: list[float], new: list[float]) -> "Marks":
        clicks = [gesture for gesture in self.gestures if gesture.kind == CLICK]
        nearest = min(clicks, key=lambda click: float(np.linalg.norm(click.centre - old)), default=None)
        gestures = (item._replace(points=[new]) if item is nearest else item for item in self.gestures)
        return replace(self, gestures=tuple(gestures))


def isRemoved(paint: np.ndarray) -> np.ndarray:
    return (paint == OUTSIDE) | (paint == ERASED)


def _contradicts(gesture: Gesture, paint: Volume) -> bool:
    """Whether it is a click on paint of the other side."""
    voxel = on_array(np.rint(paint.grid.to_index(gesture.points)).astype(int), paint.grid.shape)
    return gesture.kind == CLICK and any(_opposed(paint.array[tuple(voxel.T)], gesture.inside))


def _opposed(values: np.ndarray, inside: bool) -> np.ndarray:
    return isRemoved(values) if inside else (values != 0) & ~isRemoved(values)
