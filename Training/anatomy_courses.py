"""How the anatomy networks learn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from multispectral.anatomy import inputs

from .anatomy_examples import Example, blurred, part_examples, pose_examples
from .generator.canvas import Dice
from .generator.heads import Head
from .trainer import Course, Trainer

# Patches that are long in one direction teach a network how things look far from any edge, as they will
# in a whole scan.
_POSE_PATCHES = ((32, 32, 32), (48, 32, 24), (24, 48, 32), (32, 24, 48))
_PART_PATCHES = ((40, 40, 40), (72, 32, 32), (32, 80, 32), (32, 32, 72), (48, 48, 48), (48, 64, 56))
_CELLS_PER_STEP = 330_000
_PART_WEIGHTS = {
    "brain": 2.0,
    "left": 2.0,
    "bridge": 0.3,
    "brainstem": 3.0,
    "ventricles": 2.5,
    "cerebellum": 2.5,
}


def _pose_lessons(trainer: Trainer, dice: Dice, heads: Sequence[Head]) -> Iterator[list[float]]:
    for batch in _batches([pose_examples(dice, heads, shape) for shape in _POSE_PATCHES], dice):
        odds, truth, weights = _predicted(trainer, batch)
        entropy = functional.binary_cross_entropy_with_logits(odds[:, 0], truth[:, 0], weights[:, 0])
        errors = functional.smooth_l1_loss(odds[:, 1:], truth[:, 1:], reduction="none", beta=0.1)
        trainer.descend(8 * entropy + 3 * (errors * weights[:, 1:]).sum() / (weights[:, 1:].sum() + 1))
        yield [_dice(odds[:, 0], truth[:, 0], weights[:, 0])]


def _part_lessons(trainer: Trainer, dice: Dice, heads: Sequence[Head]) -> Iterator[list[float]]:
    importance = trainer.tensor([_PART_WEIGHTS.get(name, 1.0) for name in inputs.PART_OUTPUTS])
    bridge, ventricles = map(inputs.PART_OUTPUTS.index, ("bridge", "ventricles"))
    importance[bridge] *= 6  # it counts in a sixth of the cells
    for batch in _batches([part_examples(dice, heads, shape) for shape in _PART_PATCHES], dice):
        odds, truth, weights = _predicted(trainer, batch)
        # The cross-entropy's slope is written out, as the loss itself would take a quarter of the step.
        slope = odds.detach().sigmoid().sub_(truth).mul_(weights).mul_(importance[:, None])
        trainer.descend(torch.dot(odds.ravel(), slope.ravel()) * (4 / odds[:, 0].numel()))
        yield [_dice(odds[:, ventricles], truth[:, ventricles], weights[:, ventricles])]


def _batches(sources: Sequence[Iterator[Example]], dice: Dice) -> Iterator[list[Example]]:
    """Of one patch size each. The scans of one scene go to different batches."""
    waiting: list[list[Example]] = [[] for _ in sources]
    while True:
        choice = dice.count(0, len(sources) - 1)
        if not waiting[choice]:
            first = next(sources[choice])
            some = [first, *islice(sources[choice], 2 * round(_CELLS_PER_STEP / first.truth[0].size) - 1)]
            batch, waiting[choice] = some[::2], some[1::2]
        else:
            batch, waiting[choice] = waiting[choice], []
        yield batch


def _predicted(trainer: Trainer, batch: Sequence[Example]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    odds = trainer.predict([example.maps for example in batch])
    truth = trainer.tensor([example.truth for example in batch]).flatten(2)
    return odds, truth, trainer.tensor([example.weights for example in batch]).flatten(2)


def _dice(odds: torch.Tensor, truth: torch.Tensor, weights: torch.Tensor) -> float:
    found, wanted = (odds > 0) & (weights > 0), (truth > 0.5) & (weights > 0)
    return float(np.divide(2 * int((found & wanted).sum()) + 1, int(found.sum() + wanted.sum()) + 1))


COURSES = {
    "head-pose": Course(
        3, (32, 48, 64), inputs.IMAGE_MAPS, (), inputs.POSE_OUTPUTS, 7_500, _pose_lessons, blurred
    ),
    "head-parts": Course(3, (32, 64, 96), inputs.PART_MAPS, (), inputs.PART_OUTPUTS, 19_000, _part_lessons),
}
