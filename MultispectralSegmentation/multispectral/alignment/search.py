"""The search for the pose at which two images agree best: many starts, of which fewer go on at each level."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.progress import Progress, silent
from ..image.grid import Grid
from ..image.resampling import moved
from ..image.slabs import from_slabs
from ..image.volume import Volume
from .evidence import agreement
from .information import Information, Sample
from .poses import degrees, mirrors
from .starts import ShiftSearch, all_turns, quarter_turns, slight_turns
from .subject import Subject

_COARSE, _MIDDLE, _FINE = range(3)
# Points and bins at those levels, and for the last tenths of a millimetre.
_SAMPLES, _LAST_SAMPLE = ((1000, 12), (4000, 24), (30_000, 48)), (100_000, 96)
_FINEST_MM = 1.2
_MOST_CELLS, _MOST_LAST_CELLS = 10_000_000, 20_000_000
# Unrelated images reach this much mutual information, in nats.
_CHANCE_SCORE = 0.08
# True poses have shown 0.5 or more. Wrong ones seldom pass 0.35, but a slab has reached 0.52.
_LEAST_AGREEMENT, _PLAIN_AGREEMENT = 0.45, 0.8
# Short of plain agreement, the fit must rest on this patient's own detail, which a mirror image lacks.
_TELLS_SIDES, _MIRRORED = 0.88, 1.08
# A pose elsewhere that reaches this share of the best score leaves the choice to chance.
_TIE = 0.97
# Soft tissue gives by this share of the patient's size between scans, and a rigid fit gains this share by it.
_SLACK, _IDLE_GAIN = 1 / 40, 0.12
# More than a patient lies differently in two scanners.
_UPRIGHT_DEGREES = 40


@dataclass(frozen=True, eq=False)
class Fit:
    """`matrix` takes the moving image to the fixed one, which moves the patient by `distance_mm` on average.

    `gain` is how much that raises the mutual information. `doubt` says why the fit may be wrong, if it may.
    It `is_idle` if it is hardly better, and hardly elsewhere, than where the images lie.
    """

    matrix: np.ndarray
    distance_mm: float
    gain: float
    agreement: float
    doubt: str
    is_idle: bool

    @property
    def is_plain(self) -> bool:
        """Whether a wider search is needless."""
        return not self.doubt and self.agreement >= _PLAIN_AGREEMENT


class Search:
    """Lengths are shares of the patient's size, so that a mouse is aligned as well as a person."""

    def __init__(self, moving: Subject, fixed: Subject, progress: Progress = silent) -> None:
        # Samples are drawn in the smaller image, so that the larger one covers them wherever the search goes.
        self._swapped = fixed.volume_ml < moving.volume_ml
        self._probe, self._target = (fixed, moving) if self._swapped else (moving, fixed)
        self._size = size = min(moving.size_mm, fixed.size_mm)
        grid, large = self._probe.image.grid, self._target.image.grid
        coarse = float(np.clip((grid.spacing * grid.shape).min() / 7, size / 56, size / 32))
        self._finest = min(size / 160, _FINEST_MM)
        fine = self._finest_on(large, _MOST_CELLS)
        self._cells = [max(coarse, fine), max((coarse * fine) ** 0.5, fine), fine]
        self._progress, self._done = progress, 0.0
        self._probes, self._targets = self._probe.pyramid(self._cells), self._target.pyramid(self._cells)
        self._levels = list(map(self._information, _SAMPLES, self._probes, self._targets))

    def overlaps(self) -> bool:
        """Whether the images share any of the patient where they lie now."""
        return bool(np.isfinite(self._levels[_COARSE].point_scores(np.eye(4)[None])).any())

    def nearby(self) -> Fit:
        """From where the images lie."""
        return self._fit(self._own)

    def anywhere(self) -> Fit:
        """At any shift and in any orientation. Unless the result is plain, with many more starts."""
        turned, scores = self._shifts.best(all_turns(300), report=self._report)
        starts = [self._shifts.best(quarter_turns())[0], turned[np.argsort(-scores)[:60]]]
        slight = slight_turns()
        upright = np.concatenate([self._shifts.best(slight[:1], 8)[0], self._shifts.best(slight[1:], 3)[0]])
        # Upright poses get a heat of their own: at first sight a slab fits a round head in countless ways.
        poses = [self._own, self._descend(upright, 10), self._descend(np.concatenate(starts), 12)]
        fit = self._fit(np.concatenate(poses))
        if fit.is_plain:
            return fit
        # The edge of a stripped brain is drawn to the scalp, now on this side and now on that.
        centred = self._at_their_mean_place(turned)
        line = self._size / 14 * np.concatenate([step * np.eye(3) for step in range(-5, 6) if step])
        along = self._levels[_MIDDLE].cloud.shifted(self._at_their_mean_place(upright)[0], line)
        poses.append(self._climb(_MIDDLE, np.concatenate([upright, along]), 14, 3)[0])
        return self._fit(np.concatenate([*poses, self._descend(np.concatenate([turned, centred]), 40)]))

    def _finest_on(self, grid: Grid, most_cells: int) -> float:
        return max(self._finest, (1000 * grid.voxel_ml * np.prod(grid.shape) / most_cells) ** (1 / 3))

    def _at_their_mean_place(self, poses: np.ndarray) -> np.ndarray:
        places = poses @ [*self._levels[_COARSE].cloud.middle, 1]
        centred = poses.copy()
        centred[..., 3] += places.mean(axis=0) - places
        return centred

    @cached_property
    def _own(self) -> np.ndarray:
        """With and without the coarse level, which can lead a thin slab astray."""
        start = np.eye(4)[None]
        return np.concatenate([self._descend(start, 1), self._climb(_MIDDLE, start, 14, 1)[0]])

    @cached_property
    def _shifts(self) -> ShiftSearch:
        probe, target = self._probes[_COARSE], self._targets[_COARSE]
        return ShiftSearch(probe, self._probe.air, target, self._target.air, self._size / 22)

    def _information(self, sample: tuple[int, int], probe: Volume, target: Volume) -> Information:
        tones = from_slabs(lambda cut: self._target.tones(target.array[cut]), target.grid.shape, np.float32)
        return Information(Sample(self._probe, *sample, probe), self._target, Volume(tones, target.grid))

    def _descend(self, starts: np.ndarray, kept: int) -> np.ndarray:
        return self._climb(_MIDDLE, self._climb(_COARSE, starts, 14, kept)[0], 14, 3)[0]

    def _climb(self, level: int, poses: np.ndarray, rounds: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The best distinct poses that these lead to, and their scores."""
        information, cell = self._levels[level], self._cells[level]

        def step(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            self._report()
            return information.step(some)

        poses, scores = information.cloud.climb(step, poses, rounds, 1.3 * cell)
        kept: list[int] = []
        for index in np.argsort(-scores, kind="stable"):
            if len(kept) < most and (information.cloud.distances(poses[kept], poses[index]) > cell).all():
                kept.append(index)
        return poses[kept], scores[kept]

    def _fit(self, poses: np.ndarray) -> Fit:
        poses = self._climb(_MIDDLE, poses, 10, 4)[0]
        # Scalp, skull and brain are layers, and a pose that is one layer off is a peak too.
        hops = self._size / 20 * np.concatenate([np.eye(6), -np.eye(6)])
        hopped = poses[0] @ self._levels[_MIDDLE].cloud.motions(hops)
        poses, scores = self._climb(_MIDDLE, np.concatenate([poses, hopped]), 12, 4)
        poses, scores = self._climb(_FINE, poses[scores >= 0.7 * scores[0]], 5, 4)
        tied = poses[scores >= _TIE * scores[0]]
        # Of poses that fit alike, as for a ball, the one that agrees with the scanners is meant.
        tied = np.array([pose for pose in tied if degrees(pose) < _UPRIGHT_DEGREES] or tied)
        information = self._levels[_FINE]
        (pose,), (score,) = self._climb(_FINE, tied[:1], 12, 1)
        voxel_mm = max(np.median(one.image.grid.spacing) for one in (self._probe, self._target))
        share = agreement(information, pose, max(self._size / 64, 1.4 * voxel_mm)) * bool(
            score > _CHANCE_SCORE
        )
        distance = self._probe.travel_mm(pose)
        gain = float(score - information.scores(np.eye(4)[None])[0])
        is_idle = score > 1.5 * _CHANCE_SCORE and distance < _SLACK * self._size and gain < _IDLE_GAIN * score
        mirrored = self._mirrored_score(pose) / score if is_idle or share > _LEAST_AGREEMENT / 2 else 0
        doubt = ""
        if mirrored > _MIRRORED:
            doubt = "one fits the other's mirror image better, as if its header had left and right swapped"
        elif share < (_LEAST_AGREEMENT if mirrored < _TELLS_SIDES else _PLAIN_AGREEMENT):
            doubt = f"at the best fit only {share:.0%} of the anatomy lies in place"
        elif information.cloud.distances(tied, tied[0]).max() > self._size / 25:
            doubt = "they fit equally well in several places"
        else:
            pose = self._polished(pose)
            distance = self._probe.travel_mm(pose)
        matrix = np.linalg.inv(pose) if self._swapped else pose
        return Fit(matrix, distance, gain, share, doubt, bool(is_idle and mirrored < _TELLS_SIDES))

    def _polished(self, pose: np.ndarray) -> np.ndarray:
        """On the part of the target that matters, since a whole body was searched on coarser cells."""
        probe, target = self._probes[_FINE], self._targets[_FINE]
        if (cell := self._finest_on(probe.grid, _MOST_LAST_CELLS)) < self._cells[_FINE]:
            (probe,) = self._probe.pyramid([cell])
            (target,) = self._target.pyramid([cell], moved(probe, pose).grid)
        last = self._information(_LAST_SAMPLE, probe, target)
        self._report()
        return last.cloud.settle(last.step, pose, 30, self._finest)

    def _mirrored_score(self, pose: np.ndarray) -> float:
        """A head is so nearly symmetric that its mirror image passes for it."""
        starts = pose @ mirrors(self._probe.image.grid, self._levels[_FINE].cloud.middle)
        starts = np.concatenate([starts, self._climb(_COARSE, starts, 14, 3)[0]])
        best = self._climb(_MIDDLE, starts, 14, 1)[0]
        return float(self._climb(_FINE, best, 4, 1)[1][0])

    def _report(self) -> None:
        """The number of steps is not known beforehand, so the share only nears 1."""
        self._done += (1 - self._done) / 300
        self._progress(self._done, "Aligning")
