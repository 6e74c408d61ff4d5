"""Rigid motions, and the climb from many of them at once. A pose is a 4x4 matrix between RAS points."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..image.grid import Grid

# Gradients hold noise, which makes Newton's steps too short.
_OVERSTEP, _MOMENTUM = 1.5, 0.6
_SETTLED = 0.01

Step = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From poses `(n, 4, 4)` to their scores and the steps `(n, 6)` that Newton's method would take."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """RAS `points` `(n, 3)`. Their steps are a shift and a turn, both in mm that a typical point travels."""

    points: np.ndarray

    @cached_property
    def middle(self) -> np.ndarray:
        return self.points.mean(axis=0)

    @cached_property
    def radius(self) -> float:
        return float(np.sqrt(self.points.var(axis=0).sum())) or 1.0

    @cached_property
    def arms(self) -> np.ndarray:
        """`(3, n)`: from the middle to each point, in radii."""
        return np.array((self.points - self.middle).T / self.radius, np.float32, order="C")

    def motions(self, steps: np.ndarray) -> np.ndarray:
        matrices = np.tile(np.eye(4), (len(steps), 1, 1))
        turns = rotations(np.column_stack([np.ones(len(steps)), steps[:, 3:] / (2 * self.radius)]))
        matrices[:, :3, :3] = turns
        matrices[:, :3, 3] = steps[:, :3] + self.middle - turns @ self.middle
        return matrices

    def shifted(self, pose: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The pose, and after it the pose with each of the `shifts` `(n, 3)` of the points."""
        return pose @ self.motions(np.pad(shifts, ((1, 0), (0, 3))))

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The mean distance between where two poses, or stacks of them, put the points."""
        apart = (first - second)[..., :3, :]
        return np.linalg.norm(apart[..., :3] @ self.points[:300].T + apart[..., 3:], axis=-2).mean(axis=-1)

    def climb(
        self, step: Step, poses: np.ndarray, rounds: int, reach: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The poses after `rounds` steps of at most `reach` mm, and their scores before the last."""
        poses, scores, taken = poses.copy(), np.zeros(len(poses)), np.zeros((len(poses), 6))
        active = np.arange(len(poses))
        for _ in range(rounds):
            scores[active], newton = step(poses[active])
            # Steps that keep their direction are creeping along a valley.
            onward = np.sum(newton * taken[active], axis=1, keepdims=True) > 0
            wanted = np.where(onward, _OVERSTEP * newton + _MOMENTUM * taken[active], newton)
            lengths = np.linalg.norm(wanted, axis=1)
            taken[active] = wanted * np.minimum(1, reach / (lengths + 1e-12))[:, None]
            poses[active] = poses[active] @ self.motions(taken[active])
            active = active[lengths > _SETTLED * reach]
            if not len(active):
                break
        return poses, scores

    def settle(self, step: Step, pose: np.ndarray, rounds: int, reach: float) -> np.ndarray:
        """The summit near a pose, by strides that are halved when they do not gain.

        On fine detail Newton's steps point the right way, but can be a hundred times too short.
        """
        (score,), (direction,) = step(pose[None])
        stride, last = reach / 3, np.zeros(6)
        for _ in range(rounds):
            heading = direction / (np.linalg.norm(direction) + 1e-12) + _MOMENTUM * last
            heading /= np.linalg.norm(heading) + 1e-12
            tried = pose @ self.motions(stride * heading[None])
            (reached,), (onward,) = step(tried)
            if reached > score:
                pose, score, direction, last = tried[0], reached, onward, heading
                stride = min(1.3 * stride, reach)
            else:
                stride, last = stride / 2, np.zeros(6)
            if stride < 2 * _SETTLED * reach:
                break
        return pose


def newton_steps(curvatures: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Of `(n, 6, 6)` and `(n, 6)`. What the images leave open, such as a ball's turn, stays as it is."""
    damping = 1e-3 * np.trace(curvatures, axis1=1, axis2=2)[:, None, None] + 1e-12
    return np.linalg.solve(curvatures + damping * np.eye(6), slopes[..., None])[..., 0]


def rotations(quaternions: np.ndarray) -> np.ndarray:
    """Matrices `(n, 3, 3)` of quaternions `(n, 4)` of any length, with the real part first."""
    unit = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
    cross = np.zeros((len(unit), 3, 3))
    cross[:, [2, 0, 1], [1, 2, 0]] = unit[:, 1:]
    cross -= cross.swapaxes(1, 2)
    return np.eye(3) + 2 * unit[:, :1, None] * cross + 2 * cross @ cross


def mirrors(grid: Grid, centre: np.ndarray) -> np.ndarray:
    """`(3, 4, 4)`: each voxel axis reversed about an RAS point, as a wrong header would have it."""
    normals = np.linalg.inv(grid.index_to_ras)[:3, :3]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    matrices = np.tile(np.eye(4), (3, 1, 1))
    matrices[:, :3, :3] -= 2 * normals[:, :, None] * normals[:, None]
    matrices[:, :3, 3] = centre - matrices[:, :3, :3] @ centre
    return matrices


def degrees(matrix: np.ndarray) -> float:
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return float(np.degrees(np.arccos(np.clip((np.trace(left @ right) - 1) / 2, -1, 1))))
