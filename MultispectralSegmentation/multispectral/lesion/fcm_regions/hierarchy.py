"""Hierarchical segmentation: regions split, again and again, where a falling gradient threshold parts them.

Components at a lower threshold nest inside those at a higher one, so one labelling of the image for each
threshold serves every region of the tree.
"""

from __future__ import annotations

import numpy as np

from ...base.progress import Progress, part, silent
from ...base.sampling import sample_indices
from ...image.neighbours import Lattice

_LEVELS = 32
_SAMPLE = 100_000
# The paper's f: the share of a region's variance that a split must remove.
_LEAST_GAIN = 0.01
# A part needs the voxels of a square or cube of this side, or specks would count as a split.
_LEAST_SIDE = 2
# In deviations of the noise. At a low enough threshold pure noise falls apart too, and passes the f test.
_LEAST_CONTRAST = 2.0
_HISTOGRAM_BINS = 16
# A gradient histogram with this share of the largest possible entropy counts as uniform.
_UNIFORM = 0.98


def split_regions(
    lattice: Lattice, values: np.ndarray, gradient: np.ndarray, noise: float, progress: Progress = silent
) -> np.ndarray:
    """Each voxel's leaf of the hierarchy, numbered from 1.

    `values` are `(channels, voxels)`, and `noise` is their deviation within one tissue.
    """
    thresholds = _thresholds(gradient)
    regions = np.ones(lattice.size, np.int32)
    divisible = np.array([False, True])  # 0 marks the edges between regions
    least = _LEAST_SIDE ** len(lattice.axes)
    for level, threshold in enumerate(thresholds):
        progress(0.7 * level / len(thresholds), "Splitting regions")
        candidates = (gradient < threshold) & divisible.take(regions)
        if not candidates.any():
            break
        parts, count = lattice.components(candidates)
        voxels = np.flatnonzero(candidates)
        split, children = _worthwhile(
            regions[voxels], parts[voxels], values.take(voxels, axis=1), least, len(divisible), noise
        )
        if not split.any():
            continue
        numbers = np.where(children, len(divisible) - 1 + np.cumsum(children), 0).astype(np.int32)
        regions = np.where(split.take(regions), numbers.take(parts), regions)
        uniform = _is_uniform(parts[voxels], gradient[voxels] / threshold, count + 1)
        divisible = np.concatenate([divisible, ~uniform[children]])
    regions = _join_edges(lattice, values, regions, part(progress, 0.7, 1))
    islands, _ = lattice.components(regions == 0)
    regions = np.where(regions == 0, regions.max() + islands, regions)
    return np.cumsum(np.bincount(regions) > 0, dtype=np.int32).take(regions)


def _thresholds(gradient: np.ndarray) -> np.ndarray:
    """Falling quantiles. Flat voxels, which fill most of a drawing, lie below all of them."""
    sloped = gradient[gradient > 0]
    sample = np.sort(sloped[sample_indices(len(sloped), _SAMPLE)])
    return np.unique(sample[:: max(len(sample) // _LEVELS, 1)][1:])[::-1]


def _worthwhile(
    regions: np.ndarray, parts: np.ndarray, values: np.ndarray, least: int, region_count: int, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which regions split, and which parts become their children.

    The variance before and after is that of the same voxels: those in parts of at least `least` voxels.
    Only parts that stand out of the noise count as removing any, so it takes two parts to split.
    """
    parts = parts.astype(np.intp)
    sizes = np.bincount(parts)
    parents = np.zeros(len(sizes), np.intp)
    parents[parts] = regions
    large = sizes >= least

    def by_region(of_parts: np.ndarray) -> np.ndarray:
        return np.bincount(parents[large], of_parts[large], region_count)

    contrast, scatter = np.zeros((2, len(sizes)))
    for channel in values:
        sums = np.bincount(parts, channel)
        means = sums / np.maximum(sizes, 1)
        contrast += (means - (by_region(sums) / np.maximum(by_region(sizes), 1))[parents]) ** 2
        scatter += np.bincount(parts, np.square(channel, dtype=float)) - sums * means
    distinct = contrast > (_LEAST_CONTRAST * noise) ** 2 + 1e-9
    removed, total = by_region(sizes * contrast * distinct), by_region(sizes * contrast + scatter)
    split = (removed > 0) & (removed > _LEAST_GAIN * total)
    return split, large & split[parents]


def _is_uniform(parts: np.ndarray, gradient: np.ndarray, count: int) -> np.ndarray:
    """The paper's entropy rule for each part, from gradients as shares of the part's threshold."""
    bins = np.minimum((gradient * _HISTOGRAM_BINS).astype(np.intp), _HISTOGRAM_BINS - 1)
    counts = np.bincount(parts * np.intp(_HISTOGRAM_BINS) + bins, minlength=count * _HISTOGRAM_BINS).reshape(
        count, -1
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    entropy = -(shares * np.log(np.maximum(shares, 1e-30))).sum(axis=1)
    return entropy >= _UNIFORM * np.log(_HISTOGRAM_BINS)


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
