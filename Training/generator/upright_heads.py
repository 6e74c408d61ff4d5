"""Heads that lie as patients do, with their parts known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from multispectral.anatomy.inputs import ODDS_PER_MM

from .canvas import Canvas
from .heads import TISSUES, Head
from .placement import PlacedHead
from .scene import Scene


@dataclass(eq=False)
class Upright:
    """Places a head for a lesion to be painted in, and keeps how it was `placed`."""

    head: Head

    def place(self, site: str, canvas: Canvas) -> PlacedHead:
        self.placed = UprightHead(self.head, site, canvas)
        return self.placed


class UprightHead(PlacedHead):
    """The canvas's axes run roughly to superior, posterior and left. Half of the heads are mirrored."""

    _COARSE_FROM_MM = 3

    def scene(self, pushing_radius: float) -> Scene:
        """Oedema swells too, and pushes the midline further than the mass alone would."""
        return super().scene(pushing_radius * self._canvas.dice.between(1, 1.7))

    def places(self) -> np.ndarray:
        """`(k, j, i, 3)`: each cell's place in the head, were it not deformed."""
        rows = self._head.places * [[1], [1], [self._mirror]]
        return np.stack(
            [self._canvas.along(row[:3] @ self._matrix) + float(row @ [*self._origin, 1]) for row in rows], -1
        )

    def shares(self, scene: Scene) -> dict[str, np.ndarray]:
        """What the anatomy network is to find, with the lesion of `scene` in place."""
        parts = self.parts | {"left": self.parts["left"] * self._mirror}
        shares = {name: 0.5 + 0.5 * np.tanh(depth * (ODDS_PER_MM / 2)) for name, depth in parts.items()}
        shares["brain"] = np.maximum(shares["brain"], scene.whole)
        shares["ventricles"] *= 1 - scene.core
        normal = 1 - scene.whole
        grey = scene.fractions[..., TISSUES.index("cortex")] + scene.fractions[..., TISSUES.index("nuclei")]
        shares["grey"] = (grey + self._filled) * (1 - self._widened) * normal
        shares["white"] = (self.white + self._narrowed) * (1 - self._widened) * normal
        return shares | {"lesion": scene.whole}

    def _orientation(self) -> np.ndarray:
        dice = self._canvas.dice
        self._mirror = 1 if dice.chance(0.5) else -1
        turn = dice.rng.normal(0, [0.13, 0.11, 0.22]) * (2.2 if dice.chance(0.25) else 1)
        shear = np.eye(3)
        # A CT's gantry may be tilted.
        shear[1, 0] = dice.between(-0.45, 0.45) * dice.chance(0.1)
        size = dice.between(0.85, 1.12) if self._canvas.cell < 3 else dice.log_between(0.8, 1.45)
        return size * np.diag([1, 1, self._mirror]) @ Rotation.from_rotvec(turn).as_matrix() @ shear
