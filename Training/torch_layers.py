"""`multispectral.networks.layers` in PyTorch, and new weights for a U-Net."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch.nn import functional

permute = torch.permute


def activate(values: torch.Tensor) -> torch.Tensor:
    return torch.relu(functional.layer_norm(values, values.shape[-1:]))


def linear(values: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.linear(values, weights.T, bias)


def blockwise(function: Callable[..., torch.Tensor], *tensors: torch.Tensor) -> torch.Tensor:
    return function(*tensors)


def kernel(weights: torch.Tensor, axes: int) -> torch.Tensor:
    return weights.reshape(len(weights), *[3] * axes, -1).movedim(-1, 1)


def convolve(values: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    convolution = functional.conv3d if values.ndim == 5 else functional.conv2d
    return convolution(values.movedim(-1, 1), kernel, bias, padding=1).movedim(1, -1)


def new_weights(
    axes: int, widths: Sequence[int], maps: int, facts: int, outputs: int
) -> dict[str, torch.Tensor]:
    """Each layer is a matrix `(outputs, inputs)` and a bias. Residual layers start small."""
    block, kernel, top, bottom = 2**axes, 3**axes, widths[0], widths[-1]
    layers = {
        "stem": (top, block * maps, 1.5),
        "stem mix": (top, top, 0.5),
        "head mix": (top, top, 0.5),
        "head": (block * outputs, top, 0.1),
    }
    if facts:
        layers |= {
            "stem facts": (top, facts, 1),
            "overview": (bottom, bottom, 1),
            "overview facts": (bottom, facts, 0.5),
            "overview spread": (bottom, bottom, 0.5),
        }
    if block * outputs > 2 * top:
        wide = 3 * top
        layers |= {
            "detail": (wide, top, 1),
            "detail maps": (wide, block * maps, 1),
            "detail head": (block * outputs, wide, 0.05),
        }
    layers |= dict.fromkeys(("bottom 0.0", "bottom 1.0", "bottom 1.1"), (bottom, kernel * bottom, 0.7))
    for level, (width, lower) in enumerate(pairwise(widths)):
        stages = [f"encode {level}.{number}" for number in range(2 if level else 1)]
        layers |= dict.fromkeys([*stages, f"decode {level}.0"], (width, kernel * width, 0.7))
        layers[f"down {level}"] = (lower, block * width, 1.3)
        layers[f"up {level}"] = (block * width, lower, 0.4)
    weights = {}
    for name, (rows, columns, gain) in layers.items():
        weights[name] = torch.randn(rows, columns) * gain / columns**0.5
        weights[f"{name} bias"] = torch.zeros(rows)
    return weights
