"""How the lesion networks learn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from multispectral.lesion import inputs

from .generator.canvas import Dice
from .generator.heads import Head
from .lesion_examples import Example, corrected, examples
from .trainer import Course, Trainer

_BATCH = 8


def _lessons(network: str, trainer: Trainer, dice: Dice, heads: Sequence[Head]) -> Iterator[list[float]]:
    """Poor results come back with a correcting mark. The scores are the Dice of first marks."""
    again: list[Example] = []
    fresh = examples(dice, heads, inputs.SIDES[network])
    while True:
        batch = again[:3]
        batch += islice(fresh, _BATCH - len(batch))
        again, scores = [], []
        for example, mask, overlap in zip(batch, *_learn(trainer, batch), strict=True):
            if not example.present:
                continue
            if not example.corrections:
                scores.append(overlap)
            if example.corrections < 5 and dice.chance(min(0.15 + 1.2 * (1 - overlap), 0.5)):
                again += filter(None, [corrected(example, mask, dice)])
        yield scores


def _learn(trainer: Trainer, batch: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """One step. Gives the masks that the network found, and their Dice."""
    maps = [example.maps | inputs.mark_maps(example.marks) for example in batch]
    facts = [inputs.facts(example.maps, example.marks, example.core) for example in batch]
    odds = trainer.predict([inputs.stacked(one) for one in maps], facts)
    loss, overlap = _loss(trainer, odds, batch, maps)
    trainer.descend(loss)
    targets = (range(len(batch)), [int(example.core) for example in batch])
    found = (odds.detach()[targets] > 0).reshape(-1, *batch[0].target.shape)
    return found.cpu().numpy(), overlap.detach()[targets].cpu().numpy()


def _loss(
    trainer: Trainer, odds: torch.Tensor, batch: Sequence[Example], maps: Sequence[dict[str, np.ndarray]]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Dice and cross-entropy of the outlines, more of it near marks, and cross-entropy of "present"."""
    truth = trainer.tensor([example.truth.reshape(3, -1) for example in batch])
    nothing = np.zeros(batch[0].target.shape, np.float32)
    near = trainer.tensor(
        [(one.get("inside", nothing) + one.get("outside", nothing)).ravel() for one in maps]
    )
    sizes = truth.sum(2)
    is_target = trainer.tensor([(not example.core, example.core, False) for example in batch])
    size = (sizes * is_target).sum(1, keepdim=True)
    present = trainer.tensor([example.present for example in batch])
    outlines, presence = odds.split([3, 1], 1)
    chances = outlines.sigmoid()
    overlap = (2 * (chances * truth).sum(2) + 1) / ((chances * chances + truth * truth).sum(2) + 1)
    entropy = functional.binary_cross_entropy_with_logits(outlines, truth, reduction="none")
    per_output = 1 - overlap + entropy.sum(2) / (2 * torch.maximum(sizes, size) + 0.03 * truth.shape[2])
    near = near.square() / (near.square().sum(1, keepdim=True) + 1)
    at_marks = (entropy * near[:, None]).sum(2)
    outline_loss = (0.3 * per_output + is_target * (0.7 * per_output + 0.3 * at_marks)).sum(1)
    clicked = trainer.tensor([example.marks.inside.ravel() for example in batch])
    first_click = trainer.tensor([example.corrections == 0 for example in batch]) * (clicked.sum(1) == 1)
    at_click = (presence[:, 0] * clicked).sum(1)
    presence_loss = functional.binary_cross_entropy_with_logits(at_click, present, reduction="none")
    # Asking the same of every cell teaches what normal tissue is many times faster.
    anywhere = functional.binary_cross_entropy_with_logits(presence[:, 0], truth[:, 0], reduction="none")
    loss = outline_loss * present + 0.6 * presence_loss * first_click + anywhere.mean(1)
    return loss.mean(), overlap


_SIZES = inputs.MAPS, inputs.FACTS, inputs.OUTPUTS
COURSES = {
    "lesion-3d": Course(3, (32, 64, 96), *_SIZES, 70_000, partial(_lessons, "lesion-3d")),
    "lesion-2d": Course(2, (32, 48, 64, 80), *_SIZES, 53_000, partial(_lessons, "lesion-2d")),
}
