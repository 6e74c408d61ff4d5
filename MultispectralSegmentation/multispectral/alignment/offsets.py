"""A quick look at whether two images lie in one place. It reads only scattered voxels."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from .information import Information, Sample
from .poses import mirrors
from .subject import Subject

TOLERATED_MM = 2.0
_STEP_MM = 2.5
_STEPS = _STEP_MM * np.concatenate([np.zeros((1, 6)), np.eye(6), -np.eye(6)])
# The share of the score that a step must lose on average, for a peak not to be noise.
_LEAST_LOSS = 0.04
_MIRRORED = 1.1
# Points and bins, and how near the tolerance an offset must be for a closer look.
_GLANCE = (2000, 16)
_LOOKS = ((4000, 24, 0.4), (16_000, 48, 0))


class OffsetCheck:
    def __init__(self, reference: Subject) -> None:
        self._sample = cache(partial(Sample, reference))

    def in_place(self, other: Subject, matters: Callable[[], bool]) -> bool:
        """True if `other` plainly lies within the tolerance. False also where this look cannot tell.

        After a first glance it looks closer only if the answer `matters`.
        """
        pose, grid = np.eye(4), other.image.grid
        glance = Information(self._sample(*_GLANCE), other)
        # A head in an atlas's space lies on its own mirror image, with the lesion on the other side.
        own, *flipped = glance.scores(np.array([pose, *mirrors(grid, grid.corners().mean(axis=0))]))
        if max(flipped) > _MIRRORED * own:
            return False
        if _is_peak(glance, pose):
            return True
        for points, bins, doubt_mm in _LOOKS if matters() else ():
            look = Information(self._sample(points, bins), other)
            (pose,), _ = look.cloud.climb(look.step, pose[None], 6, TOLERATED_MM)
            beyond = look.cloud.distances(pose, np.eye(4)) - TOLERATED_MM
            if abs(beyond) >= doubt_mm:
                return bool(beyond < 0) and _is_peak(look, pose)
        return False


def _is_peak(information: Information, pose: np.ndarray) -> bool:
    """Whether a step each way in every shift and turn loses, and about as much on both sides."""
    scores = information.scores(pose @ information.cloud.motions(_STEPS))
    losses = scores[0] - scores[1:].reshape(2, 6)
    if losses.min() <= 0 or losses.mean() < _LEAST_LOSS * scores[0]:
        return False
    # Mutual information falls away from its peak more like a cone than a parabola.
    offsets = _STEP_MM * (losses[0] - losses[1]) / (2 * losses.max(axis=0))
    return bool(np.linalg.norm(offsets) < 0.65 * TOLERATED_MM)
