"""Heads from label maps: tissue fractions that can be sampled at any place, turn and scale."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from multispectral import read_volume
from multispectral.image.resampling import resample_labels
from multispectral.phantom.anatomy import Space, Tissue, tissue_shares

from .canvas import Canvas, Dice
from .scene import AROUND, WIDE_MM, Scene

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
_DEPTH, _FROM_VENTRICLE = len(TISSUES), len(TISSUES) + 1
_SITES = 4000


@dataclass(frozen=True, eq=False)
class Head:
    """`fine` and `coarse` are `(k, j, i, 16)` bytes at 1 and 2 mm. `sites` are points in mm along those axes.

    The axes run to superior, posterior and left.
    """

    fine: np.ndarray
    coarse: np.ndarray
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
        depth = _distance(~cranial) - _distance(cranial)
        dura = (tissue == _INDEX["fluid"]) & ((depth < 1.6) | _folds(labels))
        tissue[dura] = _INDEX["dura"]
        # The orbits are filled with fat.
        tissue[(labels == 207) & (_distance(np.isin(labels, (208, 230))) < 6)] = _INDEX["skin"]
        fine = np.empty((*labels.shape, 16), np.uint8)
        for index in range(len(TISSUES)):
            fine[..., index] = ndimage.gaussian_filter((tissue == index) * np.float32(255), 0.45).round()
        fine[..., _DEPTH] = (4 * (depth + 16)).clip(0, 255)
        fine[..., _FROM_VENTRICLE] = (4 * _distance(np.isin(labels, (4, 43)))).clip(0, 255)
        corners = [fine[k::2, j::2, i::2].astype(np.uint16) for k, j, i in np.ndindex(2, 2, 2)]
        places = {
            "brain": (tissue >= 0) & (tissue <= _INDEX["nuclei"]) & (depth > 7),
            "white": np.isin(labels, (2, 41)),
            "dura": dura,
            "head": (tissue >= 0) & (depth > -12),
        }
        rng = np.random.default_rng(0)
        sites = {name: rng.choice(np.argwhere(mask), _SITES) for name, mask in places.items() if mask.any()}
        if (chiasm := labels == 85).any():
            sites["sella"] = np.argwhere(chiasm).mean(axis=0, keepdims=True) - [9, 0, 0]
        return cls(fine, np.asarray(sum(corners) // 8, np.uint8), sites)

    @classmethod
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
        deep = _distance(~ndimage.binary_fill_holes(np.isin(labels, (2, 3, 24)))) > 35
        labels[(labels == 24) & deep] = 4
        labels[np.isin(labels, (2, 3, 4)) & ~left] += 39
        return cls.from_labels(labels)

    @classmethod
    def from_file(cls, path: Path, cache: Path) -> Head:
        """The fractions are slow to make and large, so they are kept in `cache` and mapped from there."""
        fine, coarse, sites = (cache / f"{path.name}.{part}" for part in ("1.npy", "2.npy", "sites.npz"))
        if not sites.exists():
            volume = read_volume(path)
            head = cls.from_labels(resample_labels(volume, volume.grid.canonical()))
            cache.mkdir(parents=True, exist_ok=True)
            np.save(fine, head.fine)
            np.save(coarse, head.coarse)
            np.savez(sites, allow_pickle=False, **head.sites)
        fractions = (np.asarray(np.load(file, mmap_mode="r")) for file in (fine, coarse))
        return cls(next(fractions), next(fractions), dict(np.load(sites)))


class PlacedHead:
    """A head, turned and scaled so that one of its `site` points lies at the canvas's origin."""

    def __init__(self, head: Head, site: str, canvas: Canvas) -> None:
        dice = canvas.dice
        self._head, self._canvas = head, canvas
        points = head.sites.get(site, head.sites["brain"])
        self._origin = points[dice.count(0, len(points) - 1)] + dice.rng.normal(0, 1, 3)
        self.axes = _orientation(dice, canvas.flat)
        """Rows are the head's superior, posterior and left on the canvas."""
        self._matrix = self.axes * dice.rng.uniform(0.9, 1.12, (3, 1))
        self.depth = self._sample(None, (_DEPTH,))[..., 0] * np.float32(0.25) - 16
        """Millimetres under the inner table of the skull."""

    def scene(self, pushing_radius: float) -> Scene:
        """The healthy tissues, with the brain pushed aside by a mass of this radius."""
        canvas, dice = self._canvas, self._canvas.dice
        k, j, i = canvas.points
        cubed = np.power(k * k + j * j + i * i + 1e-3, 1.5)
        shrink = np.cbrt(np.maximum(1 - pushing_radius**3 / cubed, 0.02))
        columns = self._sample(1 + (shrink - 1) * np.clip(self.depth / 6, 0, 1), None)
        fractions = columns[..., : len(TISSUES)] * np.float32(1 / 255)
        scene = Scene.healthy(canvas, TISSUES, fractions)
        self.white, self.ventricle, self.fluid, self.soft, self.skin = (
            np.ascontiguousarray(fractions[..., _INDEX[name]])
            for name in ("white", "ventricle", "fluid", "soft", "skin")
        )
        self.from_ventricle = columns[..., _FROM_VENTRICLE] * np.float32(0.25)
        self.cranial = canvas.inside(dice.between(0, 1.5) - self.depth)
        scene.brain = self.depth + dice.between(0, 1) * canvas.noise(8) > dice.between(-1, 4)
        scene.normal = (self.depth > (-14 if dice.chance(0.85) else -17)).astype(np.float32)
        scene.surroundings = self._surroundings()
        if dice.chance(0.9):
            self._add_detail(scene, np.exp(-cubed / (2 * pushing_radius + 1) ** 3))
        return scene

    def _surroundings(self) -> dict[str, np.ndarray]:
        canvas, table = self._canvas, self._head.coarse
        offsets = canvas.dice.rng.uniform(-0.5, 0.5, (AROUND, 3)) * [not canvas.flat, 1, 1]
        points = (self._origin + WIDE_MM * offsets @ self._matrix.T) / 2
        columns = table[tuple(points.clip(0, np.subtract(table.shape[:3], 1)).astype(int).T)] / 255
        shares = dict(zip(TISSUES, columns.T, strict=False))
        tight = canvas.dice.between(0, 0.7) * shares["fluid"]
        fatty = shares["soft"] * (canvas.dice.rng.random(AROUND) < 0.5)
        shares |= {"fluid": shares["fluid"] - tight, "cortex": shares["cortex"] + tight}
        return shares | {"soft": shares["soft"] - fatty, "fat": fatty}

    def _add_detail(self, scene: Scene, squeezed: np.ndarray) -> None:
        """What the label maps lack. They are of old heads too, whose sulci are wider than most."""
        canvas, dice = self._canvas, self._canvas.dice
        tight = np.maximum(squeezed * min(dice.between(0, 1.7), 1), dice.between(-0.3, 0.9)) * np.clip(
            self.depth / 2 - 0.5, 0, 1
        )
        scene.paint("cortex", self.fluid * tight)
        streaks = canvas.patches(dice.log_between(2, 7), dice.between(-0.5, 0.8), dice.between(1, 3))
        scene.paint(
            "fat", self.soft * np.maximum(streaks, np.clip(self.depth / 3 + 5, 0, 1) * dice.between(0, 0.8))
        )
        scene.paint(
            "marrow", canvas.shell(self.depth + 2, dice.between(1, 4)) * (1 - self.soft) * dice.between(0, 1)
        )
        vessels = canvas.threads(dice.between(4, 9), dice.between(0.4, 1.3))
        scene.paint(dice.pick({"vein": 2, "artery": 1}), vessels * self.cranial * (1 - 0.9 * self.white))
        if dice.chance(0.6):
            lining = np.exp(-self.from_ventricle / dice.log_between(1, 4)) * (1 - self.ventricle)
            scene.paint("gliosis", lining * np.clip(1 + 0.7 * canvas.noise(8), 0, 1.0) * dice.between(0.4, 1))
        if dice.chance(0.5):
            scene.paint("plexus", self.ventricle * canvas.patches(4, dice.between(0.5, 1.5)))
        if dice.chance(0.25):
            spots = canvas.patches(dice.between(2, 4), dice.between(1.8, 2.8))
            scene.paint_other_lesion("gliosis", spots * self.white)

    def _sample(self, shrink: np.ndarray | None, columns: tuple[int, ...] | None) -> np.ndarray:
        canvas = self._canvas
        step, table = (2, self._head.coarse) if canvas.cell > 1.8 else (1, self._head.fine)
        rows = np.zeros(canvas.shape, np.int32)
        for direction, origin, side in zip(self._matrix, self._origin, table.shape, strict=False):
            offsets = canvas.along(direction / step)
            if shrink is not None:
                offsets *= shrink
            offsets += float((origin + 0.5) / step)
            if canvas.cell < 0.8:
                # Dithering, which the scanner's blur turns into interpolation: no steps show in a close view.
                offsets += 0.25 * canvas.dice.white_noise(canvas.shape)
            rows *= side
            rows += offsets.clip(0, side - 1).astype(np.int32)
        if columns is None:
            return table.reshape(-1, 16).take(rows, axis=0)
        return table.reshape(-1).take(16 * rows[..., None] + columns)


def _orientation(dice: Dice, flat: bool) -> np.ndarray:
    order = dice.rng.permutation(3) if flat or dice.chance(0.3) else np.arange(3)
    tilt = Rotation.from_rotvec(dice.rng.normal(0, 0.15, 3)).as_matrix()
    return tilt @ (np.eye(3)[order] * dice.rng.choice([-1, 1], (3, 1)))


def _distance(mask: np.ndarray) -> np.ndarray:
    if not mask.any():
        return np.full(mask.shape, 1000, np.float32)
    return ndimage.distance_transform_edt(~mask).astype(np.float32)


def _folds(labels: np.ndarray) -> np.ndarray:
    """The sheets half-way between the hemispheres, and between them and the cerebellum."""
    parts = [_distance(np.isin(labels, numbers)) for numbers in ((2, 3), (41, 42), (7, 8, 46, 47))]
    nearest, second, _ = np.sort(parts, axis=0)
    return (second - nearest < 1.2) & (nearest < 8)
