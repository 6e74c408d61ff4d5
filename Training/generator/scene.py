"""What lies where, before any scanner has seen it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .canvas import Canvas

AROUND = 600
WIDE_MM = 130


@dataclass
class Layer:
    """A tissue painted over what lies below. Through a `sheer` one the anatomy's pattern shows."""

    tissue: str
    share: np.ndarray
    texture: np.ndarray | None = None
    sheer: float = 0


@dataclass
class Scene:
    """`fractions` is `(k, j, i, tissues)`. `whole`, `core` and `enhancing` are shares of each cell.

    `normal` is where a user might click and mean nothing. `brain` is what skull stripping would keep.
    `surroundings` has each tissue's share at `AROUND` points of a wide view, of which the canvas is a part.
    `shading` is 0 to 1, in the part of a head that MR shows with another gain than the rest.
    A `spotless` scene is a drawing: it has no texture, and gets at most a little noise.
    """

    canvas: Canvas
    tissues: tuple[str, ...]
    fractions: np.ndarray
    whole: np.ndarray
    core: np.ndarray
    enhancing: np.ndarray
    normal: np.ndarray
    brain: np.ndarray | None = None
    surroundings: dict[str, np.ndarray] = field(default_factory=dict)
    shading: np.ndarray | None = None
    spotless: bool = False
    layers: list[Layer] = field(default_factory=list)

    @classmethod
    def healthy(cls, canvas: Canvas, tissues: tuple[str, ...], fractions: np.ndarray) -> Scene:
        nothing = np.zeros(canvas.shape, np.float32)
        return cls(canvas, tissues, fractions, nothing, nothing, nothing, nothing + 1)

    def paint(
        self, tissue: str, share: np.ndarray, texture: np.ndarray | None = None, sheer: float = 0
    ) -> None:
        self.layers.append(Layer(tissue, share, texture, sheer))

    def surround_with(self, odds: dict[str, float]) -> None:
        """Surroundings of these tissues, in amounts that vary widely around `odds`."""
        rng = self.canvas.dice.rng
        chosen = rng.choice(len(odds), AROUND, p=rng.dirichlet(list(odds.values())))
        self.surroundings = {tissue: chosen == number for number, tissue in enumerate(odds)}

    def divide(self, body: np.ndarray, radius: float, tissues: Mapping[str, float]) -> None:
        """Compartments and septa. An edge within a tumour is often sharper than the one around it."""
        canvas, dice = self.canvas, self.canvas.dice
        for _ in range(dice.count(-1, 2)):
            nodule = canvas.ellipsoid(
                radius * dice.between(0.3, 0.8), canvas.direction() * radius * dice.between(0.2, 0.9)
            )
            strength = body * dice.between(0.4, 1)
            self.paint(dice.pick(tissues), canvas.inside(nodule, dice.between(0, 3)) * strength)
            if dice.chance(0.35):
                self.paint(dice.pick(tissues), canvas.shell(nodule, dice.between(0.6, 2)) * body)
        if dice.chance(0.2):
            self.paint(
                dice.pick(tissues),
                canvas.sheets(radius * dice.between(0.2, 0.6), dice.between(0.4, 1.5)) * body,
            )

    def paint_other_lesion(self, tissue: str, share: np.ndarray) -> None:
        """One that is neither the target nor normal."""
        self.paint(tissue, share)
        self.normal = self.normal * (share < 0.1)
