"""Train a lesion network on generated scans: `python -m Training.train NETWORK LABEL_MAPS FOLDER`.

FOLDER gets the checkpoint and the weights. Run the same command again to go on from the checkpoint.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from multispectral.base.threads import one_blas_thread
from multispectral.lesion import inputs
from multispectral.networks.unet import UNet

from . import torch_layers
from .examples import Example, corrected, examples
from .generator.canvas import Dice
from .generator.heads import Head

WIDTHS = {"lesion-3d": (32, 64, 96), "lesion-2d": (32, 48, 64, 80)}
STEPS = {"lesion-3d": 24_500, "lesion-2d": 31_000}
_BATCH = 8
_RATES = (1e-3, 3e-3)
_WARM_UP_STEPS = 100
_COOLING_SHARE = 0.4
# Each stretch of this many steps has its own seed and ends in a checkpoint, so a break changes nothing.
_STRETCH = 100
_AVERAGING = 0.995


class Trainer:
    def __init__(self, network: str, seed: int, device: str) -> None:
        torch.manual_seed(seed)
        self.shape, self.device, self.step = inputs.SIDES[network], device, 0
        sizes = map(len, (inputs.MAPS, inputs.FACTS, inputs.OUTPUTS))
        weights = torch_layers.new_weights(2 + (self.shape[0] > 1), WIDTHS[network], *sizes)
        self.weights = {name: tensor.to(device).requires_grad_() for name, tensor in weights.items()}
        self.average = {name: tensor.detach().clone() for name, tensor in self.weights.items()}
        plain = [name for name in weights if name.endswith(("bias", "facts")) or name in ("stem", "head")]
        inner = [tensor for name, tensor in self.weights.items() if name not in plain]
        self.optimisers = [
            torch.optim.Muon(inner, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([self.weights[name] for name in plain], betas=(0.9, 0.98), weight_decay=0.01),
        ]

    def learn(self, batch: Sequence[Example], pace: float) -> tuple[np.ndarray, np.ndarray]:
        """One step. Gives the masks that the network found, and their Dice."""
        maps = [example.maps | inputs.mark_maps(example.marks) for example in batch]
        facts = [inputs.facts(example.maps, example.marks, example.core) for example in batch]
        network = UNet({name: tensor.bfloat16() for name, tensor in self.weights.items()}, torch_layers)
        stack = torch.stack([torch.from_numpy(inputs.stacked(one)).bfloat16() for one in maps])
        odds = network(stack.to(self.device), self._tensor(facts).bfloat16())
        odds = odds.reshape(len(batch), -1, len(inputs.OUTPUTS)).transpose(1, 2).contiguous().float()
        loss, overlap = self._loss(odds, batch, maps)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 2)
        for optimiser, rate in zip(self.optimisers, _RATES, strict=True):
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        for name, tensor in self.average.items():
            tensor.lerp_(self.weights[name].detach(), max(1 - _AVERAGING, 10 / (self.step + 10)))
        targets = (range(len(batch)), [int(example.core) for example in batch])
        found = (odds.detach()[targets] > 0).reshape(-1, *self.shape)
        return found.cpu().numpy(), overlap.detach()[targets].cpu().numpy()

    def _loss(
        self, odds: torch.Tensor, batch: Sequence[Example], maps: Sequence[dict[str, np.ndarray]]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Dice and cross-entropy of the outlines, more of it near marks, and cross-entropy of "present"."""
        truth = self._tensor([example.truth.reshape(3, -1) for example in batch])
        nothing = np.zeros(self.shape, np.float32)
        near = self._tensor(
            [(one.get("inside", nothing) + one.get("outside", nothing)).ravel() for one in maps]
        )
        sizes = truth.sum(2)
        is_target = self._tensor([(not example.core, example.core, False) for example in batch])
        size = (sizes * is_target).sum(1, keepdim=True)
        present = self._tensor([example.present for example in batch])
        outlines, presence = odds.split([3, 1], 1)
        chances = outlines.sigmoid()
        overlap = (2 * (chances * truth).sum(2) + 1) / ((chances * chances + truth * truth).sum(2) + 1)
        entropy = functional.binary_cross_entropy_with_logits(outlines, truth, reduction="none")
        per_output = 1 - overlap + entropy.sum(2) / (2 * torch.maximum(sizes, size) + 0.03 * truth.shape[2])
        near = near.square() / (near.square().sum(1, keepdim=True) + 1)
        at_marks = (entropy * near[:, None]).sum(2)
        outline_loss = (0.3 * per_output + is_target * (0.7 * per_output + 0.3 * at_marks)).sum(1)
        clicked = self._tensor([example.marks.inside.ravel() for example in batch])
        first_click = self._tensor([example.corrections == 0 for example in batch]) * (clicked.sum(1) == 1)
        at_click = (presence[:, 0] * clicked).sum(1)
        presence_loss = functional.binary_cross_entropy_with_logits(at_click, present, reduction="none")
        # Asking the same of every cell teaches what normal tissue is many times faster.
        anywhere = functional.binary_cross_entropy_with_logits(presence[:, 0], truth[:, 0], reduction="none")
        loss = outline_loss * present + 0.45 * presence_loss * first_click + anywhere.mean(1)
        return loss.mean(), overlap

    def _tensor(self, arrays: Sequence) -> torch.Tensor:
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


def train_stretch(trainer: Trainer, heads: Sequence[Head], seed: int, steps: int) -> float:
    """Poor results come back with a correcting mark. Gives the mean Dice of first marks."""
    dice = Dice([seed, trainer.step])
    again: list[Example] = []
    fresh, scores = examples(dice, heads, trainer.shape), []
    for _ in range(min(_STRETCH, steps - trainer.step)):
        batch = again[:3]
        batch += islice(fresh, _BATCH - len(batch))
        share = min((trainer.step + 1) / _WARM_UP_STEPS, 1, (steps - trainer.step) / (_COOLING_SHARE * steps))
        masks, overlaps = trainer.learn(batch, share)
        again = []
        for example, mask, overlap in zip(batch, masks, overlaps, strict=True):
            if not example.present:
                continue
            if not example.corrections:
                scores.append(overlap)
            if example.corrections < 5 and dice.chance(min(0.15 + 1.2 * (1 - overlap), 0.5)):
                again += filter(None, [corrected(example, mask, dice)])
    return float(np.mean(scores))


@one_blas_thread()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=WIDTHS)
    parser.add_argument("label_maps", type=Path, help="a folder of SynthSeg's training label maps")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0, help="below 1000: the tests use those above")
    parser.add_argument("--start", type=Path, help="weights to start from, in place of random ones")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    files = sorted(options.label_maps.glob("*.nii.gz"))
    if not files:
        parser.error(f"{options.label_maps} has no .nii.gz files.")
    heads = [Head.from_file(file, options.folder / "heads") for file in files] + [Head.from_phantom()] * 2
    trainer = Trainer(options.network, options.seed, options.device)
    checkpoint = options.folder / f"{options.network}.checkpoint.npz"
    if checkpoint.exists():
        trainer.load(checkpoint)
    elif options.start:
        trainer.start_from(options.start)
    steps = options.steps or STEPS[options.network]
    while trainer.step < steps:
        started = time.monotonic()
        score = train_stretch(trainer, heads, options.seed, steps)
        trainer.save(checkpoint)
        trainer.export(options.folder / f"{options.network}.npz")
        print(f"step {trainer.step}: Dice {score:.3f} in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
