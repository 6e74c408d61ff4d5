"""Poses worth refining: for each of many rotations, the shifts at which the images' edges run most alike.

All shifts are tried at once by FFT, as the correlation of the products of the edges' normals.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from ..image.volume import Volume
from .poses import rotations

_PROBE_EDGES = 4000
_LATTICE_CELLS = 40_000


@dataclass(frozen=True, eq=False)
class Edges:
    """RAS `points` and `normals`, both `(3, n)`. A normal's length nears 1 as the edge gets strong."""

    points: np.ndarray
    normals: np.ndarray

    @classmethod
    def of(cls, level: Volume, air: float, most: int | None = None) -> Edges:
        slopes = np.linalg.inv(level.grid.index_to_ras[:3, :3]).T @ np.reshape(
            np.gradient(level.array), (3, -1)
        )
        lengths = np.linalg.norm(slopes, axis=0)
        typical = float(lengths[level.array.ravel() > air].mean()) if level.array.max() > air else 0.0
        strong = np.flatnonzero(lengths >= min(0.3 * typical, lengths.max()))
        if most is not None:
            strong = np.random.default_rng(0).permutation(strong)[:most]
        points = level.grid.to_ras(np.transpose(np.unravel_index(strong, level.grid.shape)))
        return cls(points.T, slopes[:, strong] / np.hypot(lengths[strong], 0.7 * typical + 1e-30))


class ShiftSearch:
    def __init__(self, probe: Volume, probe_air: float, target: Volume, target_air: float, cell_mm: float):
        from scipy import fft

        self._probe, edges = Edges.of(probe, probe_air, _PROBE_EDGES), Edges.of(target, target_air)
        self._middle = self._probe.points.mean(axis=1)
        # The lattice wraps around, so what sticks out of the target needs room.
        lengths = np.ptp(edges.points, axis=1) + 0.3 * np.ptp(self._probe.points, axis=1).max()
        lengths = np.maximum(lengths, np.ptp(self._probe.points, axis=1).max()) + cell_mm
        self._cell = max(cell_mm, (lengths.prod() / _LATTICE_CELLS) ** (1 / 3))
        self._shape = tuple(fft.next_fast_len(int(side), real=True) for side in lengths / self._cell + 1)
        centre = (edges.points.min(axis=1) + edges.points.max(axis=1)) / 2
        self._origin = centre - self._cell * np.array(self._shape) / 2
        self._target = self._spectra(edges.points - self._origin[:, None], edges.normals)

    def best(
        self, turns: np.ndarray, peaks: int = 1, report: Callable[[], None] = lambda: None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Poses and their scores: the highest `peaks` for each of the rotations `(n, 3, 3)`."""
        from scipy import fft

        poses, scores = [], []
        for turn in turns:
            report()
            spectra = self._spectra(
                turn @ (self._probe.points - self._middle[:, None]), turn @ self._probe.normals
            )
            fits = fft.irfftn((self._target * spectra.conj()).sum(axis=0), self._shape)
            for _ in range(peaks):
                peak = np.unravel_index(fits.argmax(), self._shape)
                pose = np.eye(4)
                pose[:3, :3] = turn
                pose[:3, 3] = self._origin + self._cell * np.array(peak) - turn @ self._middle
                poses.append(pose)
                scores.append(fits[peak])
                fits[tuple(slice(max(at - 1, 0), at + 2) for at in peak)] = -np.inf
        return np.array(poses), np.array(scores)

    def _spectra(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Of five fields whose products sum to the squared cosine between two normals, less a third."""
        from scipy import fft

        cells = np.ravel_multi_index(
            tuple(np.rint(points / self._cell).astype(int)), self._shape, mode="wrap"
        )
        x, y, z = normals
        terms = (x * y, x * z, y * z, (x * x - y * y) / 2, (2 * z * z - x * x - y * y) / 12**0.5)
        fields = np.array([np.bincount(cells, term, int(np.prod(self._shape))) for term in terms], np.float32)
        return fft.rfftn(fields.reshape(-1, *self._shape), axes=(1, 2, 3))


def slight_turns() -> np.ndarray:
    """None, and 20 degrees about each axis: how differently a patient lies in two scanners."""
    axes = np.concatenate([np.zeros((1, 3)), np.eye(3), -np.eye(3)])
    return rotations(np.column_stack([np.ones(len(axes)), np.tan(np.radians(10)) * axes]))


def quarter_turns() -> np.ndarray:
    """The 23 ways in which a header can name the axes wrongly without mirroring them."""
    signed = [
        np.eye(3)[list(order)] * signs
        for order in permutations(range(3))
        for signs in product((1, -1), repeat=3)
    ]
    return np.array([turn for turn in signed if np.linalg.det(turn) > 0][1:])


def all_turns(count: int) -> np.ndarray:
    """Spread evenly over all rotations, on Alexa's super-Fibonacci spiral."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * np.pi * steps / 2**0.5, 2 * np.pi * steps / 1.533751168755204
    parts = (inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second))
    return rotations(np.column_stack(parts))
