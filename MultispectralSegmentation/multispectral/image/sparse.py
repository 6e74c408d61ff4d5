"""Layers of which only the segments' boxes are stored, so that memory follows their size, not the grid's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.checkpoints import checkpoint
from .grid import Box, bounding_box, first_corner

_ENCLOSED_SHARE = 0.9


class Patch(NamedTuple):
    """A boolean mask that covers `box` of a grid, and is False beyond."""

    box: Box
    inside: np.ndarray

    @classmethod
    def at(cls, corner: Sequence[int] | np.ndarray, inside: np.ndarray) -> Patch:
        """A copy of the box around what `inside` holds, or of its first voxel if that is nothing."""
        box = bounding_box(inside) if inside.any() else (slice(0, 1),) * 3
        return cls(box, inside[box].copy()).shifted(corner)

    def shifted(self, offset: Sequence[int] | np.ndarray) -> Patch:
        starts = (first_corner(self.box) + offset).tolist()
        return Patch(tuple(map(slice, starts, np.add(starts, self.inside.shape).tolist())), self.inside)

    def overlaps(self, other: Patch) -> bool:
        return any(np.any(ours & theirs) for ours, theirs in self._shared_planes(other))

    def shared_voxels(self, other: Patch) -> int:
        return sum(int(np.count_nonzero(ours & theirs)) for ours, theirs in self._shared_planes(other))

    def _shared_planes(self, other: Patch) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        pairs = list(zip(self.box, other.box, strict=True))
        if any(ours.stop <= theirs.start or theirs.stop <= ours.start for ours, theirs in pairs):
            return ()
        ours, theirs = (
            tuple(slice(max(b.start - a.start, 0), b.stop - a.start) for a, b in order)
            for order in (pairs, [pair[::-1] for pair in pairs])
        )
        return zip(self.inside[ours], other.inside[theirs], strict=True)


class SparseLayers(Sequence[np.ndarray]):
    """Each layer is given as a patch for each label, and is drawn whenever it is asked for."""

    def __init__(self, shape: tuple[int, ...], patches: Sequence[dict[int, Patch]]) -> None:
        self.shape, self.patches = shape, patches

    @classmethod
    def packed(cls, shape: tuple[int, ...], patches: dict[int, Patch]) -> SparseLayers:
        """Each label in the first layer in which it overlaps no other."""
        layers: list[dict[int, Patch]] = [{}]
        for label, patch in patches.items():
            checkpoint()
            free = next((layer for layer in layers if not any(map(patch.overlaps, layer.values()))), None)
            if free is None:
                layers.append(free := {})
            free[label] = patch
        return cls(shape, layers)

    def layer_of(self, label: int) -> int:
        return next(number for number, layer in enumerate(self.patches) if label in layer)

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return SparseLayers(self.shape, self.patches[index])
        return drawn(self.shape, self.patches[index])


def outermost_first(patches: dict[int, Patch]) -> dict[int, Patch]:
    """In their order, except that each comes after those that enclose it, and so is not hidden by them."""
    sizes = {label: int(np.count_nonzero(patch.inside)) for label, patch in patches.items()}

    def depth(label: int) -> int:
        larger = (patches[other] for other in patches if sizes[other] > sizes[label])
        return sum(patches[label].shared_voxels(patch) > _ENCLOSED_SHARE * sizes[label] for patch in larger)

    return {label: patches[label] for label in sorted(patches, key=depth)}


def drawn(shape: tuple[int, ...], patches: dict[int, Patch]) -> np.ndarray:
    """A label array, in which later patches win."""
    array = np.zeros(shape, np.min_scalar_type(max(patches, default=0)))
    for label, (box, inside) in patches.items():
        np.copyto(array[box], label, where=inside)
    return array
