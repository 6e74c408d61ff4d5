"""The whole method: toboggan, then classes and regions side by side, then the regions of the seed's class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from ...base.progress import Progress, part, silent
from ...classifiers.fuzzy import FuzzyCMeans
from ...features.normalisation import Normalisation
from ...image.morphology import joined_to
from ...image.neighbours import Lattice
from ...image.smoothing import masked_mean
from ...settings.detect import DetectSettings
from .hierarchy import Hierarchy, least_voxels, split_regions
from .toboggan import denoised, noise_level, toboggan

# Canny's smoothing, in the finest voxels. Without it a lesion's texture has edges as strong as its border.
_EDGE_SIGMA = 1.0
# The shares of a region that must lie in the window, and in the class. A lesion often spans two classes.
_IN_WINDOW, _IN_CLASS = 0.95, 1 / 3
# A seed whose class fills less of its region than this lies in something that the hierarchy has missed.
_LEAST_SEED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Superposition:
    """The lesion, and the two partitions behind it, each numbered from 1 inside the mask.

    `unparted` are the seeds that lie in no region of their own, so that their class alone had to serve.
    """

    lesion: np.ndarray
    classes: np.ndarray
    regions: np.ndarray
    unparted: np.ndarray
    model: FuzzyCMeans


def fcm_regions(
    channels: Sequence[np.ndarray],
    mask: np.ndarray,
    spacing: np.ndarray,
    seeds: ArrayLike,
    exclusions: ArrayLike = (),
    *,
    window: np.ndarray | None = None,
    features: np.ndarray | None = None,
    settings: DetectSettings | None = None,
    progress: Progress = silent,
) -> Superposition:
    """Arrays are in canonical order. Seeds and exclusions are indices `(k, j, i)`; `window` is a mask.

    `features` are further inputs of the classes, as `(voxels of the mask, features)`.
    """
    settings = settings or DetectSettings()
    window = mask if window is None else window & mask
    lattice = Lattice(mask, spacing)
    values = _standardised(np.array([channel[mask] for channel in channels], np.float32).T)
    noise = noise_level(lattice, values)
    progress(0.04, "Sharpening edges")
    edges = _edge_strength(lattice, values)
    progress(0.08, "Sharpening edges")
    # Without this, one noisy voxel would give its value to all that slide to it.
    values = denoised(lattice, values)
    progress(0.12, "Sharpening edges")
    values = values.take(toboggan(lattice, lattice.gradient(values)), axis=1)

    inputs = values if features is None else np.vstack([values, _standardised(features)])
    model = _fitted(inputs.compress(window[mask], axis=1), settings, part(progress, 0.16, 0.2))
    classes = lattice.unmask(model.predict(inputs.T).astype(np.uint8) + 1)
    limits = (settings.split_gain, settings.entropy_limit)
    tree = split_regions(lattice, values, edges, noise, *limits, part(progress, 0.2, 1))
    tree = replace(tree, leaves=lattice.unmask(tree.leaves))

    seeds, exclusions = (np.asarray(points, int).reshape(-1, 3) for points in (seeds, exclusions))
    lesion, unparted = superpose(classes, tree, window, seeds)
    lesion = joined_to(lesion & ~_excluded(tree.leaves, spacing, seeds, exclusions), seeds)
    is_leaf = np.bincount(tree.leaves[mask]) > 0
    return Superposition(lesion, classes, np.cumsum(is_leaf, dtype=np.int32)[tree.leaves], unparted, model)


def superpose(
    classes: np.ndarray, tree: Hierarchy, window: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The regions, at any level, that lie in the window and in good part in a seed's class.

    A seed's class is the commonest in its own region, so that a speck under it cannot mislead. Also gives the
    seeds whose region is of no use, and for which their voxel's class is taken.
    """
    shape = (len(tree.parents), int(classes.max()) + 1)
    cells = np.ravel_multi_index((tree.leaves[window], classes[window]), shape)
    votes = tree.summed(np.bincount(cells, minlength=np.prod(shape)).reshape(shape))
    sizes = tree.summed(np.bincount(tree.leaves.ravel(), minlength=len(votes)))
    shares = votes / np.maximum(sizes, 1)[:, None]
    regions, own = tree.leaves[tuple(seeds.T)], classes[tuple(seeds.T)]
    pieces = [joined_to(window & (classes == classes[tuple(seed)]), seed[None]) for seed in seeds]
    solid = np.array([np.count_nonzero(piece) >= least_voxels(piece.shape) for piece in pieces])
    missed = solid & (shares[regions, own] < _LEAST_SEED_SHARE)
    parted = (shares[regions].sum(axis=1) > 0.5) & ~missed
    wanted = np.unique(shares[regions[parted]].argmax(axis=1))
    chosen = tree.inherited((shares.sum(axis=1) > _IN_WINDOW) & (shares[:, wanted].sum(axis=1) > _IN_CLASS))
    chosen[regions[parted]] = True
    lesion = np.logical_or.reduce([window & chosen[tree.leaves], *compress(pieces, ~parted)])
    return lesion, seeds[~parted]


def _standardised(voxels: np.ndarray) -> np.ndarray:
    return Normalisation.standard(voxels).apply(voxels).T


def _edge_strength(lattice: Lattice, values: np.ndarray) -> np.ndarray:
    sigma = _EDGE_SIGMA * lattice.spacing[lattice.axes].min(initial=np.inf) / lattice.spacing
    smooth = masked_mean(np.array([lattice.unmask(channel) for channel in values]), lattice.mask, sigma)
    return lattice.gradient(np.array([channel[lattice.mask] for channel in smooth]))


def _fitted(inputs: np.ndarray, settings: DetectSettings, progress: Progress) -> FuzzyCMeans:
    # A drawing or a mask may hold fewer values than there are classes.
    count = min(settings.classes, len(np.unique(inputs.sum(axis=0))))
    model = FuzzyCMeans(count, m=settings.fuzziness, norm=settings.norm, adaptive=settings.adaptive, n_init=1)
    return model.fit(inputs.T, progress=progress)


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
