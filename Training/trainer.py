"""A network in training: its weights, their optimisers and running average, and checkpoints."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from multispectral.networks.unet import UNet

from . import torch_layers
from .generator.canvas import Dice
from .generator.heads import Head

_RATES = (1e-3, 3e-3)
_WARM_UP_STEPS = 100
_COOLING_SHARE = 0.4
_AVERAGING = 0.995


@dataclass(frozen=True)
class Course:
    """What a network is and how it learns. `lessons` yields a list of scores after each step."""

    axes: int
    widths: tuple[int, ...]
    maps: Sequence[str]
    facts: Sequence[str]
    outputs: Sequence[str]
    steps: int
    lessons: Callable[[Trainer, Dice, Sequence[Head]], Iterator[list[float]]]
    prepare: Callable[[Head], Head] = lambda head: head


class Trainer:
    def __init__(self, course: Course, steps: int, seed: int, device: str) -> None:
        torch.manual_seed(seed)
        self.steps, self.device, self.step = steps, device, 0
        sizes = map(len, (course.maps, course.facts, course.outputs))
        weights = torch_layers.new_weights(course.axes, course.widths, *sizes)
        self.weights = {name: tensor.to(device).requires_grad_() for name, tensor in weights.items()}
        self.average = {name: tensor.detach().clone() for name, tensor in self.weights.items()}
        plain = [name for name in weights if name.endswith(("bias", "facts", "maps", "stem", "head"))]
        inner = [tensor for name, tensor in self.weights.items() if name not in plain]
        self.optimisers = [
            torch.optim.Muon(inner, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([self.weights[name] for name in plain], betas=(0.9, 0.98), weight_decay=0.01),
        ]

    def predict(self, maps: Sequence[np.ndarray], facts: Sequence[np.ndarray] = ()) -> torch.Tensor:
        """`(examples, outputs, cells)`."""
        network = UNet({name: tensor.bfloat16() for name, tensor in self.weights.items()}, torch_layers)
        stack = torch.stack([torch.from_numpy(one).bfloat16() for one in maps]).to(self.device)
        odds = network(stack, self.tensor(facts).bfloat16() if facts else None)
        return odds.flatten(1, -2).transpose(1, 2).contiguous().float()

    def descend(self, loss: torch.Tensor) -> None:
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 2)
        pace = min(
            (self.step + 1) / _WARM_UP_STEPS, 1, (self.steps - self.step) / (_COOLING_SHARE * self.steps)
        )
        for optimiser, rate in zip(self.optimisers, _RATES, strict=True):
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        for name, tensor in self.average.items():
            tensor.lerp_(self.weights[name].detach(), max(1 - _AVERAGING, 10 / (self.step + 10)))

    def tensor(self, arrays: Sequence) -> torch.Tensor:
        return torch.from_numpy(np.array(arrays, np.float32)).to(self.device)

    def save(self, checkpoint: Path) -> None:
        """Plain arrays throughout, written beside the checkpoint first so that a break cannot spoil it."""
        arrays = {"step": np.array(self.step)}
        for name, tensor in self.weights.items():
            states = [
                state for optimiser in self.optimisers for state in optimiser.state.get(tensor, {}).items()
            ]
            for part, value in [("weights", tensor), ("average", self.average[name]), *states]:
                arrays[f"{name}/{part}"] = value.detach().cpu().numpy()
        np.savez(unfinished := checkpoint.with_suffix(".part.npz"), allow_pickle=False, **arrays)
        unfinished.replace(checkpoint)

    def load(self, checkpoint: Path) -> None:
        arrays = dict(np.load(checkpoint))
        self.step = int(arrays.pop("step"))
        owners = {id(tensor): one for one in self.optimisers for tensor in one.param_groups[0]["params"]}
        for key, array in arrays.items():
            name, part = key.split("/")
            value, tensor = torch.from_numpy(array), self.weights[name]
            if part in ("weights", "average"):
                getattr(self, part)[name].detach().copy_(value)
            else:
                owners[id(tensor)].state[tensor][part] = value if part == "step" else value.to(self.device)

    def start_from(self, weights: Path) -> None:
        for name, array in np.load(weights).items():
            for tensors in (self.weights, self.average):
                tensors[name].detach().copy_(torch.from_numpy(array))

    def export(self, path: Path) -> None:
        arrays = {name: tensor.half().cpu().numpy() for name, tensor in self.average.items()}
        np.savez(path, allow_pickle=False, **arrays)
