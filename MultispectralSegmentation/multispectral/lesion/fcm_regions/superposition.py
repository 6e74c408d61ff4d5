"""The whole method: toboggan, then classes and regions side by side, then the regions of the seed's class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...base.progress import Progress, part, silent
from ...classifiers.fuzzy import FuzzyCMeans
from ...features.normalisation import Normalisation
from ...image.morphology import joined_to
from ...image.neighbours import Lattice
from .hierarchy import split_regions
from .toboggan import denoised, noise_level, toboggan


@dataclass(frozen=True, eq=False)
class Superposition:
    """The lesion, and the two partitions behind it, each numbered from 1 inside the mask."""

    lesion: np.ndarray
    classes: np.ndarray
    regions: np.ndarray


def fcm_regions(
    channels: Sequence[np.ndarray],
    mask: np.ndarray,
    spacing: np.ndarray,
    seeds: ArrayLike,
    exclusions: ArrayLike = (),
    *,
    window: np.ndarray | None = None,
    classes: int = 4,
    norm: str = "euclidean",
    adaptive: bool = False,
    progress: Progress = silent,
) -> Superposition:
    """Arrays are in canonical order. Seeds and exclusions are indices `(k, j, i)`; `window` is a mask."""
    window = mask if window is None else window & mask
    lattice = Lattice(mask, spacing)
    voxels = np.array([channel[mask] for channel in channels], np.float32).T
    values = Normalisation.standard(voxels).apply(voxels, out=voxels).T
    noise = noise_level(lattice, values)
    progress(0.04, "Sharpening edges")
    # Without this, one noisy voxel would give its value to all that slide to it.
    values = denoised(lattice, values)
    progress(0.08, "Sharpening edges")
    gradient = lattice.gradient(values)
    progress(0.12, "Sharpening edges")
    ends = toboggan(lattice, gradient)

    in_window = ends[window[mask]]
    # A drawing or a mask may hold fewer values than there are classes.
    distinct = len(np.unique(values.sum(axis=0).take(in_window)))
    model = FuzzyCMeans(min(classes, distinct), norm=norm, adaptive=adaptive, n_init=1)
    model.fit(values.take(in_window, axis=1).T, progress=part(progress, 0.16, 0.2))
    values = values.take(ends, axis=1)
    class_map = lattice.unmask(model.predict(values.T).astype(np.uint8) + 1)
    regions = lattice.unmask(split_regions(lattice, values, gradient, noise, part(progress, 0.2, 1)))

    seeds, exclusions = (np.asarray(points, int).reshape(-1, 3) for points in (seeds, exclusions))
    allowed = window & ~_excluded(regions, spacing, seeds, exclusions)
    return Superposition(superpose(class_map, regions, allowed, seeds), class_map, regions)


def superpose(classes: np.ndarray, regions: np.ndarray, window: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The regions that lie mostly in both the window and a seed's class, and are connected to a seed."""
    at_seeds = tuple(seeds.T)
    wanted = window & np.isin(classes, classes[at_seeds])
    sizes = np.bincount(regions.ravel())
    chosen = 2 * np.bincount(regions[wanted], minlength=len(sizes)) > sizes
    # If the hierarchy has not parted a seed from its surroundings, its class has to.
    lesion = (chosen[regions] & window) | (wanted & np.isin(regions, regions[at_seeds]))
    return joined_to(lesion, seeds)


def _excluded(
    regions: np.ndarray, spacing: np.ndarray, seeds: np.ndarray, exclusions: np.ndarray
) -> np.ndarray:
    """Each exclusion's region, or where that holds a seed too, the part that is nearer to the exclusion."""
    excluded = np.zeros(regions.shape, bool)
    for exclusion in exclusions:
        region = regions[tuple(exclusion)]
        voxels = np.argwhere(regions == region)
        for seed in seeds[regions[tuple(seeds.T)] == region]:
            to_exclusion, to_seed = (
                np.square((voxels - point) * spacing).sum(axis=1) for point in (exclusion, seed)
            )
            voxels = voxels[to_exclusion < to_seed]
        excluded[tuple(voxels.T)] = True
    return excluded
