"""Mutual information between a sample of one image and another image, with Newton's steps to more of it.

A pose takes RAS points of the sampled image, the probe, to those of the target. Many are scored at once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..image.samples import interpolated
from ..image.volume import Volume
from .poses import Cloud, newton_steps
from .subject import Subject

_CHUNK_POINTS = 30_000
# Pairs of tones that never occur are taken to have this share of the count that chance would give them.
_STRAYS = 0.03


class Sample:
    """The tones of a `subject`, or of a coarser `level` of it, at about `count` points, in `bins`."""

    def __init__(self, subject: Subject, count: int, bins: int, level: Volume | None = None) -> None:
        level = level or subject.image
        self.cloud = Cloud(subject.points(count))
        self.bins = bins
        indices = np.array(level.grid.to_index(self.cloud.points).T, np.float32, order="C")
        tones = subject.tones(*interpolated(level.array, indices))
        self.rows = np.rint(tones * (self.bins - 1)).astype(np.intp) * self.bins


class _Seen(NamedTuple):
    """For `(poses, points)`: the joint histogram's cell, and the point's weights in it and in the next."""

    cells: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    slopes: list[np.ndarray]


class Information:
    """`level` is a copy of the target in its tones. Without one, the target's own voxels are read.

    Tones are taken before interpolation. After it, they would leap as a CT's edge passes through the values
    of soft tissue, and the climb would stall on those leaps.
    """

    def __init__(self, sample: Sample, target: Subject, level: Volume | None = None) -> None:
        self.cloud = sample.cloud
        self._sample, self._level = sample, level or target.image
        self._read = np.asarray if level else target.tones
        self._to_index = np.linalg.inv(self._level.grid.index_to_ras)
        bins = np.arange(sample.bins)
        self._blur = np.exp(-np.square(bins[:, None] - bins) / 0.8)
        self._blur /= self._blur.sum(axis=0)

    def scores(self, poses: np.ndarray) -> np.ndarray:
        """In nats, times the share of the points that fall in the target."""
        return np.concatenate([self._gains(self._look(some))[0] for some in self._chunks(poses)])

    def step(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the steps that `Cloud.climb` takes."""
        scores, steps = zip(*map(self._step, self._chunks(poses)), strict=True)
        return np.concatenate(scores), np.concatenate(steps)

    def point_scores(self, poses: np.ndarray) -> np.ndarray:
        """`(poses, points)`: what each point adds, by the first pose's histogram. NaN beyond the target.

        Each half of the points is judged by the other's histogram, or noise would fit the first pose best.
        """
        first = self._look(poses[:1])
        half = np.arange(first.cells.size) // 256 % 2
        others = np.array([half == 1, half == 0])
        own = first.cells + np.array([[0], [self._sample.bins**2]])
        gains = self._gains(_Seen(own, first.lower * others, first.upper * others, []))[1].ravel()
        size = len(gains) // 2
        scores = []
        for cells, lower, upper, _ in map(self._look, self._chunks(poses)):
            cells, weights = cells % size + half * size, lower + upper
            sums = gains.take(cells) * lower + gains[1:].take(cells) * upper
            scores.append(sums / np.where(weights > 0.5, weights, np.nan))
        return np.concatenate(scores)

    def _chunks(self, poses: np.ndarray) -> list[np.ndarray]:
        size = max(_CHUNK_POINTS // len(self.cloud.points), 1)
        return [poses[start : start + size] for start in range(0, len(poses), size)]

    def _look(self, poses: np.ndarray, with_slopes: bool = False) -> _Seen:
        bins, cloud = self._sample.bins, self.cloud
        to_index = (self._to_index @ poses)[:, :3]
        linear = to_index[..., :3].astype(np.float32)
        middles = (to_index @ [*cloud.middle, 1]).astype(np.float32)
        indices = np.ascontiguousarray(
            (cloud.radius * linear @ cloud.arms + middles[..., None]).swapaxes(0, 1)
        )
        ends = np.array(self._level.grid.shape, np.float32)[:, None, None] - 1
        # Points fade out at the border, so that the score has no jumps.
        weights = (np.minimum(indices, ends - indices).min(axis=0) + 0.5).clip(0, 1)
        tones, *slopes = interpolated(self._level.array, indices, with_slopes, self._read)
        tones *= bins - 1.001
        columns = np.floor(tones)
        cells = columns.astype(np.intp) + self._sample.rows + np.arange(len(poses))[:, None] * bins**2
        upper = weights * (tones - columns)
        return _Seen(cells, weights - upper, upper, slopes)

    def _gains(self, seen: _Seen) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and for each pair of tones the log of how much more often it occurs than by chance."""
        bins = self._sample.bins
        size = len(seen.cells) * bins**2
        counts = np.bincount(seen.cells.ravel(), seen.lower.ravel(), size)
        counts[1:] += np.bincount(seen.cells.ravel(), seen.upper.ravel(), size)[:-1]
        joint = self._blur @ counts.reshape(-1, bins, bins) @ self._blur.T + 1e-9
        chance = joint.sum(1, keepdims=True) * joint.sum(2, keepdims=True) / joint.sum((1, 2), keepdims=True)
        gains = np.log((joint / chance + _STRAYS) / (1 + _STRAYS))
        scores = (joint * gains).sum(axis=(1, 2)).clip(0) / len(self.cloud.points)
        return scores, (self._blur.T @ gains @ self._blur).astype(np.float32)

    def _step(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature is the sum of the squares of the points' own slopes, as for any likelihood."""
        seen, arms = self._look(poses, with_slopes=True), self.cloud.arms
        scores, gains = self._gains(seen)
        rises = np.diff(gains.ravel())
        pulls = rises.take(seen.cells) * (seen.lower + seen.upper)
        forces = np.empty((len(poses), 6, arms.shape[1]), np.float32)
        to_probe = (self._sample.bins * self._to_index @ poses)[:, :3, :3].astype(np.float32).swapaxes(1, 2)
        forces[:, :3] = to_probe @ np.stack(seen.slopes, axis=1) * pulls[:, None]
        for axis, (one, other) in enumerate(((1, 2), (2, 0), (0, 1))):
            forces[:, 3 + axis] = arms[one] * forces[:, other] - arms[other] * forces[:, one]
        return scores, newton_steps(forces @ forces.swapaxes(1, 2), forces.sum(axis=2))
