"""Hierarchical segmentation: regions split, again and again, where a falling gradient threshold parts them.

Components at a lower threshold nest inside those at a higher one, so one labelling of the image for each
threshold serves every region of the tree.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.progress import Progress, part, silent
from ...base.sampling import sample_indices
from ...image.neighbours import Lattice

_LEVELS = 32
_SAMPLE = 100_000
# In deviations of the noise. At a low enough threshold pure noise falls apart too, and passes the f test.
_LEAST_CONTRAST = 2.0
_HISTOGRAM_BINS = 16


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A tree of regions, of which each voxel has one of the `leaves`.

    Regions are numbered from 1, each after its parent. A root has the parent 0.
    """

    leaves: np.ndarray
    parents: np.ndarray

    def summed(self, of_leaves: np.ndarray) -> np.ndarray:
        """With each region's row added to those of all regions that hold it."""
        sums = of_leaves.copy()
        for generation in reversed(self._generations()):
            np.add.at(sums, self.parents[generation], sums[generation])
        return sums

    def inherited(self, chosen: np.ndarray) -> np.ndarray:
        """The `chosen` regions and all that they hold."""
        chosen = chosen.copy()
        for generation in self._generations():
            chosen[generation] |= chosen[self.parents[generation]]
        return chosen

    def _generations(self) -> list[np.ndarray]:
        """The roots' children, then theirs, and so on."""
        generations, members = [], self.parents == 0
        members[0] = False
        while (members := members[self.parents]).any():
            generations.append(np.flatnonzero(members))
        return generations


def split_regions(
    lattice: Lattice,
    values: np.ndarray,
    gradient: np.ndarray,
    noise: float,
    least_gain: float,
    entropy_limit: float,
    progress: Progress = silent,
) -> Hierarchy:
    """`values` are `(channels, voxels)` of unit variance, and `noise` is their deviation within one tissue.

    `least_gain` is the paper's f, and `entropy_limit` a share of the largest possible entropy.
    """
    thresholds = _thresholds(gradient)
    regions = np.ones(lattice.size, np.int32)
    divisible, parents = np.array([False, True]), np.zeros(2, np.intp)  # 0 marks the edges between regions
    least = least_voxels(lattice.mask.shape)
    for level, threshold in enumerate(thresholds):
        progress(0.7 * level / len(thresholds), "Splitting regions")
        candidates = (gradient < threshold) & divisible.take(regions)
        if not candidates.any():
            break
        parts, count = lattice.components(candidates)
        voxels = np.flatnonzero(candidates)
        owners = np.zeros(count + 1, np.intp)
        owners[parts[voxels]] = regions[voxels]
        large = np.bincount(parts[voxels]) >= least
        gains = _gains(owners * large, parts[voxels], values.take(voxels, axis=1), len(parents), noise)
        split = gains > least_gain
        if not split.any():
            continue
        children = large & split[owners]
        numbers = np.where(children, len(parents) - 1 + np.cumsum(children), 0).astype(np.int32)
        regions = np.where(split.take(regions), numbers.take(parts), regions)
        entropies = _entropies(parts[voxels], gradient[voxels] / threshold, count + 1)
        divisible = np.concatenate([divisible, entropies[children] < entropy_limit])
        parents = np.concatenate([parents, owners[children]])
    regions = _join_edges(lattice, values, regions, part(progress, 0.7, 1))
    islands, count = lattice.components(regions == 0)
    return Hierarchy(np.where(regions == 0, len(parents) - 1 + islands, regions), np.pad(parents, (0, count)))


def least_voxels(shape: tuple[int, ...]) -> int:
    """Anything smaller is a speck, and no part of a split."""
    return (1, 4, 16, 8)[sum(side > 1 for side in shape)]


def _thresholds(gradient: np.ndarray) -> np.ndarray:
    """Falling quantiles. Flat voxels, which fill most of a drawing, lie below all of them."""
    sloped = gradient[gradient > 0]
    sample = np.sort(sloped[sample_indices(len(sloped), _SAMPLE)])
    return np.unique(sample[:: max(len(sample) // _LEVELS, 1)][1:])[::-1]


def _gains(
    owners: np.ndarray, parts: np.ndarray, values: np.ndarray, region_count: int, noise: float
) -> np.ndarray:
    """How far each region's variance falls if it splits into its parts, as a mean over the channels.

    The variance before and after is that of the same voxels: those in parts whose owner is not 0. Only
    parts that stand out of the noise count as removing any, so it takes two parts to split.
    """
    parts = parts.astype(np.intp)
    sizes = np.bincount(parts)
    totals = np.maximum(np.bincount(owners, sizes, region_count), 1)
    contrast = np.zeros(len(sizes))
    for channel in values:
        sums = np.bincount(parts, channel)
        contrast += (
            sums / np.maximum(sizes, 1) - (np.bincount(owners, sums, region_count) / totals)[owners]
        ) ** 2
    distinct = (contrast > (_LEAST_CONTRAST * noise) ** 2 + 1e-9) & (owners > 0)
    return np.bincount(owners, sizes * contrast * distinct, region_count) / totals / len(values)


def _entropies(parts: np.ndarray, gradient: np.ndarray, count: int) -> np.ndarray:
    """Of each part's gradients, which are shares of its threshold. A uniform histogram has 1."""
    bins = np.minimum((gradient * _HISTOGRAM_BINS).astype(np.intp), _HISTOGRAM_BINS - 1)
    counts = np.bincount(parts * np.intp(_HISTOGRAM_BINS) + bins, minlength=count * _HISTOGRAM_BINS).reshape(
        count, -1
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return -(shares * np.log(np.maximum(shares, 1e-30))).sum(axis=1) / np.log(_HISTOGRAM_BINS)


def _join_edges(lattice: Lattice, values: np.ndarray, regions: np.ndarray, progress: Progress) -> np.ndarray:
    """Give each voxel of region 0 to the adjacent region whose mean is most like it.

    Only the better half of the waiting voxels joins in each round, so that an unlike region cannot win a
    voxel merely by arriving first.
    """
    sizes = np.maximum(np.bincount(regions), 1)
    means = np.array([np.bincount(regions, channel) / sizes for channel in values], np.float32)
    regions, offers = regions.copy(), np.zeros_like(regions)
    costs = np.full(lattice.size, np.inf, np.float32)
    joined, waiting = np.flatnonzero(regions), np.empty(0, np.intp)
    done = 0
    while True:
        done += len(joined)
        progress(done / lattice.size, "Joining edges to regions")
        for neighbours in lattice.neighbours(joined):
            free = regions.take(neighbours) == 0
            voxels, offered = neighbours[free], regions.take(joined[free])
            cost = np.square(values.take(voxels, axis=1) - means.take(offered, axis=1)).sum(axis=0)
            waiting = np.concatenate([waiting, voxels[offers.take(voxels) == 0]])
            better = cost < costs.take(voxels)
            costs[voxels[better]], offers[voxels[better]] = cost[better], offered[better]
        if not len(waiting):
            return regions
        waiting_costs = costs.take(waiting)
        accepted = waiting_costs <= np.median(waiting_costs)
        joined, waiting = np.sort(waiting[accepted]), waiting[~accepted]
        regions[joined] = offers[joined]
