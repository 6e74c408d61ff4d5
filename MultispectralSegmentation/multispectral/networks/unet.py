"""A residual U-Net, written once for numpy here and for PyTorch in training."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from . import layers as numpy_layers

WEIGHTS = Path(__file__).with_name("weights")
SIDE_MULTIPLE = 8
"""The 3D networks halve a volume three times."""


class UNet:
    """The weights' names and shapes give the depth and the widths. `layers` is a module like `layers`.

    It works on blocks of two cells a side, folded into channels, which costs an eighth of working on cells.
    """

    def __init__(self, weights: Mapping[str, Any], layers: Any = numpy_layers) -> None:
        self._weights, self._layers = weights, layers
        self._kernels: dict[str, Any] = {}

    def __call__(self, maps: Any, facts: Any = None) -> Any:
        """Log-odds `(batch, *space, outputs)` from maps `(batch, *space, inputs)` and facts `(batch, n)`.

        A network that takes no facts takes no overview either, so a cell's result depends on those near it
        alone. It can then learn from patches and work on a whole scan.
        """
        activate = self._layers.activate
        blocks = self._fold(maps)
        values = self._linear("stem", blocks)
        if facts is not None:
            facts = facts.reshape(len(facts), *[1] * (maps.ndim - 2), -1)
            values = values + self._linear("stem facts", facts)
        values = values + self._linear("stem mix", activate(values))
        skips = []
        for level in range(self._count("down {}")):
            skips.append(values := self._convolutions(f"encode {level}", values))
            values = self._linear(f"down {level}", self._fold(activate(values)))
        values = self._convolutions("bottom 0", values)
        if facts is not None:
            mean = activate(values).mean(axis=tuple(range(1, maps.ndim - 1)), keepdims=True)
            overview = activate(self._linear("overview", mean) + self._linear("overview facts", facts))
            values = values + self._linear("overview spread", overview)
        values = self._convolutions("bottom 1", values)
        for level, skip in reversed(list(enumerate(skips))):
            values = skip + self._unfold(self._linear(f"up {level}", activate(values)))
            values = self._convolutions(f"decode {level}", values)
        return self._layers.blockwise(self._head, values, blocks)

    def _head(self, values: Any, blocks: Any) -> Any:
        activate = self._layers.activate
        odds = self._linear("head", values + self._linear("head mix", activate(values)))
        if "detail" in self._weights:
            # With many outputs, a block's few channels cannot say how each of its cells differs.
            detail = activate(self._linear("detail", activate(values)) + self._linear("detail maps", blocks))
            odds = odds + self._linear("detail head", detail)
        return self._unfold(odds)

    def _count(self, pattern: str) -> int:
        return len(list(takewhile(lambda number: pattern.format(number) in self._weights, count())))

    def _linear(self, name: str, values: Any) -> Any:
        return self._layers.linear(values, self._weights[name].T, self._weights[f"{name} bias"])

    def _convolutions(self, stage: str, values: Any) -> Any:
        for number in range(self._count(stage + ".{}")):
            if (name := f"{stage}.{number}") not in self._kernels:
                self._kernels[name] = self._layers.kernel(self._weights[name], values.ndim - 2)
            active, bias = self._layers.activate(values), self._weights[f"{name} bias"]
            values = values + self._layers.convolve(active, self._kernels[name], bias)
        return values

    def _fold(self, values: Any) -> Any:
        batch, *space, channels = values.shape
        split = values.reshape(batch, *(size for side in space for size in (side // 2, 2)), channels)
        last = split.ndim - 1
        blocks = self._layers.permute(split, [0, *range(1, last, 2), *range(2, last, 2), last])
        return blocks.reshape(batch, *(side // 2 for side in space), -1)

    def _unfold(self, values: Any) -> Any:
        batch, *space, _ = values.shape
        blocks = values.reshape(batch, *space, *[2] * len(space), -1)
        pairs = [axis for first in range(1, len(space) + 1) for axis in (first, first + len(space))]
        cells = self._layers.permute(blocks, [0, *pairs, blocks.ndim - 1])
        return cells.reshape(batch, *(2 * side for side in space), -1)


@cache
def shipped(name: str) -> UNet:
    """One of the networks in `weights/`. They are stored as half-precision arrays."""
    with np.load(WEIGHTS / f"{name}.npz") as arrays:
        return UNet({key: array.astype(np.float32) for key, array in arrays.items()})
