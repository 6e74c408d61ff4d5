"""The grid that a scene is painted on, with the random shapes and fields that scenes are made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from multispectral.image.cells import rescale


class Dice:
    """Random numbers as Python floats, which leave float32 arrays float32."""

    def __init__(self, seed: int | Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log_between(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def pick(self, weights: Mapping[str, float]) -> str:
        totals = np.cumsum(list(weights.values()))
        return list(weights)[int(totals.searchsorted(self.between(0, totals[-1])))]

    def direction(self) -> np.ndarray:
        vector = self.rng.normal(size=3)
        return vector / np.linalg.norm(vector)

    def rotation(self) -> np.ndarray:
        return Rotation.from_quat(self.rng.normal(size=4)).as_matrix()

    def white_noise(self, shape: Sequence[int]) -> np.ndarray:
        """A read-only stretch of one long table, which is many times quicker than drawing anew."""
        table, size = _noise_table(), int(np.prod(shape))
        start = self.count(0, len(table) - size)
        return table[start : start + size].reshape(shape)


class Canvas:
    """Cells of `spacing` mm around `centre`. The lesion lies at the origin, and lengths are millimetres.

    A `flat` canvas is one slice: its first axis samples the slice's thickness.
    """

    def __init__(
        self, dice: Dice, shape: Sequence[int], spacing: ArrayLike, centre: ArrayLike, flat: bool = False
    ) -> None:
        self.dice, self.shape, self.flat = dice, tuple(shape), flat
        self.spacing, self.centre = np.broadcast_to(spacing, 3), np.asarray(centre, float)
        self.cell = float(self.spacing[-1])
        self.span = self.cell * self.shape[-1]
        indices = np.ogrid[tuple(slice(side) for side in shape)]
        self.points = [
            ((index - (side - 1) / 2) * step + middle).astype(np.float32)
            for index, side, step, middle in zip(indices, shape, self.spacing, self.centre, strict=True)
        ]

    def along(self, direction: ArrayLike, origin: ArrayLike = (0, 0, 0)) -> np.ndarray:
        """Each cell's offset from `origin`, times `direction`."""
        a, b, c = np.asarray(direction, float).tolist()
        k, j, i = self.points
        return (a * k + b * j - float(np.dot(direction, origin))) + c * i

    def direction(self) -> np.ndarray:
        """At random, and in a flat canvas near its plane, where it shows."""
        vector = self.dice.direction() * [0.25 if self.flat else 1, 1, 1]
        return vector / np.linalg.norm(vector)

    def noise(self, scale: float) -> np.ndarray:
        """A smooth field with features of `scale` mm and unit variance, or less if cells average it out."""
        matrices = [
            _smoother(side, round(4 * np.log2(max(scale / step, 0.35))))
            for side, step in zip(self.shape, self.spacing, strict=True)
        ]
        field = rescale(self.dice.white_noise([matrix.shape[1] for matrix in matrices]), matrices)
        return field if scale > 0.35 * self.cell else field * (scale / (0.35 * self.cell))

    def texture(self, scale: float) -> np.ndarray:
        """Noise with finer detail on it."""
        return 0.85 * self.noise(scale) + 0.5 * self.noise(scale / 2.7)

    def ellipsoid(
        self, radius: float, centre: ArrayLike = (0, 0, 0), stretch: float = 1.4, boxy: bool = False
    ) -> np.ndarray:
        """Roughly the distance outside a turned ellipsoid, or a `boxy` shape like it. Negative inside."""
        radii = np.array([self.dice.log_between(1 / stretch, stretch) for _ in range(3)])
        axes = self.dice.rotation() / (radii / radii.prod() ** (1 / 3))[:, None]
        squares = [np.square(self.along(axis, centre)) for axis in axes]
        if not boxy:
            return np.sqrt(squares[0] + squares[1] + squares[2]) - radius
        return np.sqrt(np.maximum(np.maximum(squares[0], squares[1]), squares[2])) - 0.8 * radius

    def lump(
        self,
        radius: float,
        centre: ArrayLike = (0, 0, 0),
        roughness: float = 0.12,
        lobes: int = 0,
        stretch: float = 1.4,
    ) -> np.ndarray:
        """The distance outside an uneven ellipsoid with further `lobes`."""
        dice = self.dice
        distance = self.ellipsoid(radius * (0.85 if lobes > 0 else 1), centre, stretch)
        for _ in range(lobes):
            size = dice.between(0.35, 0.75)
            place = centre + self.direction() * radius * (0.45 + size * dice.between(0.1, 1.1))
            np.minimum(distance, self.ellipsoid(radius * size, place), out=distance)
        return distance + roughness * radius * self.texture(radius * dice.between(0.25, 0.6))

    def tube(self, radius: float, through: ArrayLike, direction: ArrayLike | None = None) -> np.ndarray:
        """The distance outside a straight tube."""
        axis = self.dice.direction() if direction is None else np.asarray(direction)
        first = np.cross(axis, self.dice.direction())
        first /= np.linalg.norm(first)
        across = np.square(self.along(first, through)) + np.square(self.along(np.cross(axis, first), through))
        return np.sqrt(across) - radius

    def threads(self, scale: float, radius: float) -> np.ndarray:
        """The share of each cell that winding vessels fill: they run where two fields both pass zero."""
        width = max(radius, 0.5 * self.cell)
        distance = np.square(self.noise(scale)) + np.square(self.noise(scale))
        return np.exp(distance * (-2 * (scale / width) ** 2)) * (radius / width) ** 2

    def sheets(self, scale: float, thickness: float) -> np.ndarray:
        """The share of each cell that winding walls fill."""
        return self.shell(1.4 * scale * self.noise(scale) - thickness / 2, thickness)

    def inside(self, distance: np.ndarray, edge: float = 0) -> np.ndarray:
        """The share of each cell in which `distance` is negative, with a border `edge` mm wide."""
        return np.clip(0.5 - distance * (1 / float(np.hypot(self.cell, edge))), 0, 1)

    def shell(self, distance: np.ndarray, thickness: float | np.ndarray) -> np.ndarray:
        """The share of each cell that lies within `thickness` under the surface."""
        return np.maximum(self.inside(distance) - self.inside(distance + thickness), 0)

    def patches(self, scale: float, level: float, sharpness: float = 2) -> np.ndarray:
        """From 0 to 1: high where a texture exceeds `level` deviations."""
        return np.clip(0.5 + (self.texture(scale) - level) * sharpness, 0, 1)


Frame = Callable[[float, float], Canvas]
"""Gives the canvas for a lesion, from the rough widths in mm of its core and of all of it."""


@cache
def _noise_table() -> np.ndarray:
    table = np.random.default_rng(0).standard_normal(2**23, np.float32)
    table.flags.writeable = False
    return table


@lru_cache(1024)
def _smoother(side: int, quarter_octaves: int) -> np.ndarray:
    """The matrix that spreads independent values, a little over one deviation apart, onto `side` cells."""
    sigma = 2 ** (quarter_octaves / 4)
    step = max(1.3 * sigma, 1)
    knots = np.arange(-2, (side - 1) / step + 3) * step
    weights = np.exp(-0.5 * np.square((np.arange(side)[:, None] - knots) / sigma))
    weights[weights < 1e-4] = 0
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


def blurring(side: int, sigma: float) -> np.ndarray:
    """The matrix that blurs `side` cells along an axis."""
    weights = np.exp(-0.5 * np.square((np.arange(side)[:, None] - np.arange(side)) / sigma))
    weights[weights < 1e-4] = 0
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
