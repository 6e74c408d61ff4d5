"""Heads from label maps: tissue fractions that can be sampled at any place, turn and scale."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from multispectral import read_volume
from multispectral.image.resampling import resample_labels
from multispectral.phantom.anatomy import Space, Tissue, tissue_shares

from .head_parts import distance_to, part_table

# FreeSurfer's numbers, and SynthSeg's for what lies outside the brain. Dura is derived.
LABELS = {
    "white": (2, 41, 7, 46, 16, 28, 60, 85, 212, 230, 25, 57, 77),
    "cortex": (3, 42, 8, 47, 17, 53, 18, 54),
    "nuclei": (10, 49, 11, 50, 12, 51, 13, 52, 26, 58),
    "ventricle": (4, 43, 5, 44, 14, 15, 72),
    "fluid": (24,),
    "bone": (215,),
    "marrow": (216,),
    "soft": (207, 208),
    "skin": (211,),
    "artery": (202,),
    "vein": (214, 30, 62, 31, 63, 136, 137, 163, 164),
    "mucosa": (209,),
    "eye": (206,),
    "dura": (),
}
TISSUES = tuple(LABELS)
_INDEX = {name: index for index, name in enumerate(TISSUES)}
# Two further columns, in quarter millimetres: the depth under the skull from -16, and the way to a ventricle.
DEPTH, FROM_VENTRICLE = len(TISSUES), len(TISSUES) + 1
_SITES = 4000


@dataclass(frozen=True, eq=False)
class Head:
    """`fine` and `coarse` are `(k, j, i, 16)` bytes at 1 and 2 mm. `sites` are points in mm along those axes.

    The axes run to superior, posterior and left. `parts` and `places` are what `part_table` gives.
    """

    fine: np.ndarray
    coarse: np.ndarray
    parts: np.ndarray
    places: np.ndarray
    sites: dict[str, np.ndarray]

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> Head:
        labels = np.pad(labels, [(2, 2 + side % 2) for side in labels.shape])
        lookup = np.full(256, -1, np.int8)
        for index, numbers in enumerate(LABELS.values()):
            lookup[list(numbers)] = index
        tissue = lookup[labels]
        cranial = (tissue >= 0) & (tissue <= _INDEX["fluid"]) & ~np.isin(labels, (212, 230))
        cranial = ndimage.binary_fill_holes(ndimage.gaussian_filter(cranial.astype(np.float32), 2) > 0.5)
        depth = distance_to(~cranial) - distance_to(cranial)
        dura = (tissue == _INDEX["fluid"]) & ((depth < 1.6) | _folds(labels))
        tissue[dura] = _INDEX["dura"]
        # The orbits are filled with fat.
        tissue[(labels == 207) & (distance_to(np.isin(labels, (208, 230))) < 6)] = _INDEX["skin"]
        fine = np.empty((*labels.shape, 16), np.uint8)
        for index in range(len(TISSUES)):
            fine[..., index] = ndimage.gaussian_filter((tissue == index) * np.float32(255), 0.45).round()
        fine[..., DEPTH] = (4 * (depth + 16)).clip(0, 255)
        fine[..., FROM_VENTRICLE] = (4 * distance_to(np.isin(labels, (4, 43)))).clip(0, 255)
        corners = [fine[k::2, j::2, i::2].astype(np.uint16) for k, j, i in np.ndindex(2, 2, 2)]
        places = {
            "brain": (tissue >= 0) & (tissue <= _INDEX["nuclei"]) & (depth > 7),
            "white": np.isin(labels, (2, 41)),
            "dura": dura,
            "head": (tissue >= 0) & (depth > -12),
            "hindbrain": np.isin(labels, (7, 8, 46, 47, 16)),
            "ventricle": tissue == _INDEX["ventricle"],
        }
        rng = np.random.default_rng(0)
        sites = {name: rng.choice(np.argwhere(mask), _SITES) for name, mask in places.items() if mask.any()}
        if (chiasm := labels == 85).any():
            sites["sella"] = np.argwhere(chiasm).mean(axis=0, keepdims=True) - [9, 0, 0]
        return cls(fine, np.asarray(sum(corners) // 8, np.uint8), *part_table(labels), sites)

    @classmethod
    @functools.cache
    def from_phantom(cls) -> Head:
        """The project's own healthy phantom: a young, smooth head, as test images have."""
        shares = tissue_shares(Space.around_head(np.ones(3)), None)
        numbers = {
            Tissue.CSF: 24,
            Tissue.GREY_MATTER: 3,
            Tissue.WHITE_MATTER: 2,
            Tissue.SKULL: 215,
            Tissue.SCALP: 211,
        }
        fullest = np.stack(
            [1 - np.sum(list(shares.values()), 0), *(shares[name] for name in numbers)]
        ).argmax(axis=0)
        labels = np.array([0, *numbers.values()], np.uint8)[fullest]
        left = np.arange(labels.shape[2]) >= labels.shape[2] // 2
        deep = distance_to(~ndimage.binary_fill_holes(np.isin(labels, (2, 3, 24)))) > 35
        labels[(labels == 24) & deep] = 4
        labels[np.isin(labels, (2, 3, 4)) & ~left] += 39
        return cls.from_labels(labels)

    @classmethod
    def from_file(cls, path: Path, cache: Path) -> Head:
        """The fractions are slow to make and large, so they are kept in `cache` and mapped from there."""
        tables = {name: cache / f"{path.name}.{name}.npy" for name in ("fine", "coarse", "parts", "places")}
        if not (sites := cache / f"{path.name}.sites.npz").exists():
            volume = read_volume(path)
            head = cls.from_labels(resample_labels(volume, volume.grid.canonical()))
            cache.mkdir(parents=True, exist_ok=True)
            for name, file in tables.items():
                np.save(file, getattr(head, name))
            np.savez(sites, allow_pickle=False, **head.sites)
        mapped = {name: np.asarray(np.load(file, mmap_mode="r")) for name, file in tables.items()}
        return cls(**mapped, sites=dict(np.load(sites)))


def _folds(labels: np.ndarray) -> np.ndarray:
    """The sheets half-way between the hemispheres, and between them and the cerebellum."""
    parts = [distance_to(np.isin(labels, numbers)) for numbers in ((2, 3), (41, 42), (7, 8, 46, 47))]
    nearest, second, _ = np.sort(parts, axis=0)
    return (second - nearest < 1.2) & (nearest < 8)
