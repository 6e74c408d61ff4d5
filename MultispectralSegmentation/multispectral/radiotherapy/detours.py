"""Lengths of shortest paths round walls: straight where the source is in sight, and pulled taut elsewhere.

Both steps pass from a voxel only to those that share a face with it, so neither can slip through a slanting
wall. Arrays are padded by one voxel and flat, so that a neighbour is a fixed offset.
"""

import numpy as np

from ..base.checkpoints import checkpoint
from ..image.distance import ROUNDING
from ..image.grid import Box, Grid, bounding_box
from ..image.neighbours import padded_strides
from .reach import Reach

# Shadows blur as they travel. Their true edge is where they are half dark.
_LIT_BELOW = 0.3
# Each voxel needs a neighbour in an earlier shell. At a corner, that one is only 0.32 voxels nearer.
_SHELL_VOXELS = 0.3
_SAMPLES_PER_VOXEL = 3
_LEAST_GAIN_VOXELS = 0.05


def within_reach(
    source: np.ndarray, grid: Grid, reach: Reach, blocked: np.ndarray | None = None
) -> np.ndarray:
    """The voxels that a path within `reach` joins to `source` without touching a blocked voxel."""
    reached = np.zeros(grid.shape, bool)
    free = np.broadcast_to(True, grid.shape) if blocked is None else ~blocked
    source = source & free
    if source.any():
        box, lengths = path_lengths(source, grid, reach, blocked)
        reached[box] = lengths <= reach.mm * ROUNDING
        _add_last_slices(reached[box], source[box], free[box], reach)
    return reached


def path_lengths(
    source: np.ndarray, grid: Grid, reach: Reach, blocked: np.ndarray | None
) -> tuple[Box, np.ndarray]:
    """A box around a source that is not empty or blocked, and the lengths in it. Exact within `reach`."""
    box = bounding_box(source, reach.extent)
    near = grid.crop(box)
    lengths = reach.from_source(source[box], near)
    if blocked is not None and (blocked[box] & (lengths <= reach.mm * ROUNDING)).any():
        lengths = _lengths_round_walls(lengths, blocked[box], near, reach)
    return box, lengths


def _add_last_slices(reached: np.ndarray, source: np.ndarray, free: np.ndarray, reach: Reach) -> None:
    """Where the nearest whole slice lies past the margin, the source goes straight on to it."""
    counts = reach.last_steps()
    for axis, forwards in np.argwhere(counts):
        way = slice(None, None, 1 if forwards else -1)
        target, front, open_ = (array.swapaxes(0, axis)[way] for array in (reached, source, free))
        for step in range(1, counts[axis, forwards] + 1):
            front = front[:-1] & open_[step:]
            target[step:] |= front


def _lengths_round_walls(straight: np.ndarray, walls: np.ndarray, grid: Grid, reach: Reach) -> np.ndarray:
    """Path lengths, given the straight ones from the source. Those past the reach may be infinite."""
    strides, limit_mm, step_mm = padded_strides(grid.shape), reach.mm * ROUNDING, float(grid.spacing.min())
    length = np.pad(np.where(straight <= limit_mm, straight, np.inf), 1, constant_values=np.inf).ravel()
    solid = np.pad(walls, 1).ravel()
    hidden = (_shadow(length, solid, strides, reach.step_lengths, step_mm) > _LIT_BELOW) & ~solid
    direct = length.copy() if reach.is_ragged else None
    length[hidden | solid] = np.inf
    _TautPaths(length, hidden, solid, strides, reach, step_mm).spread(limit_mm)
    if direct is not None:
        _fill_gaps(length, direct, np.flatnonzero(hidden & (length > limit_mm)), strides)
    return length.reshape(np.add(grid.shape, 2))[1:-1, 1:-1, 1:-1]


def _fill_gaps(length: np.ndarray, straight: np.ndarray, gaps: np.ndarray, strides: np.ndarray) -> None:
    """Voxels that no path came to, for lack of a shared face, take the least detour of their neighbours."""
    neighbours = gaps[:, None] + np.concatenate([strides, -strides])
    known = np.isfinite(straight[neighbours])
    detours = np.subtract(
        length[neighbours], straight[neighbours], out=np.full(known.shape, np.inf), where=known
    )
    length[gaps] = straight[gaps] + detours.min(axis=1)


def _shadow(
    straight: np.ndarray, solid: np.ndarray, strides: np.ndarray, step_lengths: np.ndarray, step_mm: float
) -> np.ndarray:
    """From 0 to 1, how much of the way from the source the walls hide. It is carried outwards in shells."""
    voxels = np.flatnonzero(np.isfinite(straight) & (straight >= straight[solid].min()) & ~solid)
    shells = (straight[voxels] / (_SHELL_VOXELS * step_mm)).astype(np.uint16)
    voxels = voxels[np.argsort(shells, kind="stable")]
    shadow = solid.astype(np.float32)
    settled = straight.copy()
    settled[voxels] = np.inf
    for shell in np.split(voxels, np.cumsum(np.bincount(shells))[:-1]):
        checkpoint()
        own = straight[shell]
        # Dark unless an earlier neighbour says otherwise.
        dark, total = np.full((2, len(shell)), 1e-9, np.float32)
        for stride, (back, forth) in zip(strides, step_lengths.tolist(), strict=True):
            before, after = settled[shell - stride], settled[shell + stride]
            onwards = before < after
            step = forth if back == forth else np.where(onwards, forth, back)
            weight = np.maximum(own - np.minimum(before, after), 0) / step**2
            dark += weight * shadow[shell + np.where(onwards, -stride, stride)]
            total += weight
        shadow[shell], settled[shell] = dark / total, own
    return shadow


class _TautPaths:
    """Any-angle paths into the shadows, in the manner of Theta*.

    A voxel remembers the last bend of its path, and offers it to its neighbours. One that cannot see that
    bend gets a new one, where the wall came in the way. A lit voxel is its own bend.
    """

    def __init__(
        self,
        length: np.ndarray,
        hidden: np.ndarray,
        solid: np.ndarray,
        strides: np.ndarray,
        reach: Reach,
        step_mm: float,
    ) -> None:
        self.length, self.hidden, self.solid, self.strides = length, hidden, solid, strides
        self.offsets = np.concatenate([strides, -strides])
        self.span, self.step_mm = reach.lengths, step_mm
        self.bends = np.zeros((len(length), 3), np.float32)
        self.at_bend = np.zeros(len(length), np.float32)

    def spread(self, limit_mm: float) -> None:
        """Fill in `length` for hidden voxels, nearest first."""
        beside = np.zeros_like(self.hidden)
        for offset in self.offsets:
            beside |= np.roll(self.hidden, offset)
        waiting = np.flatnonzero(beside & np.isfinite(self.length))
        self.bends[waiting], self.at_bend[waiting] = self._places(waiting), self.length[waiting]
        front = 0.0
        while len(waiting := waiting[self.length[waiting] <= limit_mm]):
            checkpoint()
            # The front never waits for late gains behind it: they catch up in the same rounds.
            front = max(front, self.length[waiting].min()) + self.step_mm / 2
            due = self.length[waiting] < front
            waiting = np.concatenate([waiting[~due], self._offer(np.unique(waiting[due]))])

    def _offer(self, givers: np.ndarray) -> np.ndarray:
        """Offer these voxels' bends to their neighbours, and return the neighbours that gained."""
        rows, sides = np.nonzero(self.hidden[givers[:, None] + self.offsets])
        givers = givers[rows]
        takers = givers + self.offsets[sides]
        hopes = self.at_bend[givers] + self.span(self._places(takers) - self.bends[givers])
        kept = np.flatnonzero(self._gains(takers, hopes))
        kept = kept[np.argsort(hopes[kept], kind="stable")]
        kept = kept[np.unique(takers[kept], return_index=True)[1]]
        givers, takers = givers[kept], takers[kept]
        places, old, start = self._places(takers), self.bends[givers], self._places(givers)
        bends = start + self._clear_share(places, old)[:, None] * (old - start)
        at_bend = self.at_bend[givers] + self.span(bends - old)
        lengths = at_bend + self.span(places - bends)
        gained = self._gains(takers, lengths)
        takers = takers[gained]
        self.length[takers] = lengths[gained]
        self.bends[takers], self.at_bend[takers] = bends[gained], at_bend[gained]
        return takers

    def _gains(self, voxels: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return lengths < self.length[voxels] - _LEAST_GAIN_VOXELS * self.step_mm

    def _places(self, voxels: np.ndarray) -> np.ndarray:
        planes, rest = np.divmod(voxels, self.strides[0])
        return np.column_stack([planes, *np.divmod(rest, self.strides[1])]).astype(np.float32)

    def _clear_share(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """How far along each line, from 0 to 1, the first wall comes."""
        count = int(_SAMPLES_PER_VOXEL * np.abs(ends - starts).max(initial=0)) + 2
        shares = np.linspace(0, 1, count, dtype=np.float32)
        voxels = np.zeros((len(starts), count), np.int32)
        for start, end, stride in zip(starts.T, ends.T, self.strides.tolist(), strict=True):
            voxels += (np.outer(end - start, shares) + (start[:, None] + 0.5)).astype(np.int32) * stride
        hits = self.solid.take(voxels)
        hits[:, -1] = True
        return shares[hits.argmax(axis=1)]
