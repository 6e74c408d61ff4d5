"""What lies where, before any scanner has seen it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .canvas import Canvas


@dataclass
class Layer:
    """A tissue painted over what lies below. A `sheer` one shifts intensities, and keeps the anatomy's pattern."""

    tissue: str
    share: np.ndarray
    texture: np.ndarray | None = None
    sheer: float = 0


@dataclass
class Scene:
    """`fractions` is `(k, j, i, tissues)`. `whole`, `core` and `enhancing` are the lesion's shares of each cell.

    `normal` is where a user might click and mean nothing. `brain` is what skull stripping would keep.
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

    def paint_other_lesion(self, tissue: str, share: np.ndarray) -> None:
        """One that is neither the target nor normal."""
        self.paint(tissue, share)
        self.normal = self.normal * (share < 0.1)
