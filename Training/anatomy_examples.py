"""Training examples for the anatomy networks: a patch of a generated scan, and what lies where in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from multispectral.anatomy import inputs
from multispectral.image.cells import rescale

from .generator.canvas import Canvas, Dice, blurring
from .generator.cases import KINDS
from .generator.contrasts import Contrasts
from .generator.heads import Head
from .generator.scanner import Protocol, scan
from .generator.scene import Scene
from .generator.upright_heads import Upright

_HEADS = {
    "healthy head": 38,
    "glioblastoma": 22,
    "low-grade glioma": 17,
    "cavity": 11,
    "meningioma": 4,
    "infarct": 2,
    "metastasis": 2,
    "plaque": 2,
}
_BODIES = {"healthy body": 2, "organ tumour": 3, "soft tissue tumour": 4, "lung tumour": 1, "plain shape": 3}
_SEQUENCES = {
    "t1": 30,
    "t1c": 16,
    "t2": 13,
    "flair": 17,
    "ct": 14,
    "any": 6,
    "dwi": 1.5,
    "adc": 1.5,
    "pet": 1,
}
# A scene takes about as long to make as to learn from, so it is scanned more than once.
_SCANS = 2


@dataclass(frozen=True, eq=False)
class Example:
    """`maps` is `(k, j, i, inputs)`. `truth` and its `weights` in the loss are `(outputs, k, j, i)`."""

    maps: np.ndarray
    truth: np.ndarray
    weights: np.ndarray


def blurred(head: Head) -> Head:
    """For the pose network, whose cells are wider than the skull."""
    return replace(head, coarse=ndimage.gaussian_filter(head.coarse, 0.8, axes=(0, 1, 2), truncate=2.5))


def pose_examples(dice: Dice, heads: Sequence[Head], shape: Sequence[int]) -> Iterator[Example]:
    def frame(*_: float) -> Canvas:
        return Canvas(dice, shape, inputs.POSE_CELL_MM, dice.rng.normal(0, 18, 3))

    while True:
        truth = np.zeros((len(inputs.POSE_OUTPUTS), *shape), np.float32)
        if dice.chance(0.25):
            scene = KINDS[dice.pick(_BODIES)].paint(dice, frame)
        else:
            upright = Upright(heads[dice.count(0, len(heads) - 1)])
            scene = KINDS[dice.pick(_HEADS)].paint(dice, frame, upright.place)
            truth[0] = upright.placed.shares(scene)["brain"]
            truth[1:] = np.moveaxis(upright.placed.places(), -1, 0)
        for _ in range(_SCANS):
            image, _ = _scanned(scene, truth[0], cut=0.25)
            if (seen := np.isfinite(image)).any():
                yield Example(inputs.pose_maps(image), truth, np.stack([seen, *[seen * truth[0]] * 3]))


def part_examples(dice: Dice, heads: Sequence[Head], shape: Sequence[int]) -> Iterator[Example]:
    def frame(*_: float) -> Canvas:
        return Canvas(dice, shape, inputs.PART_CELL_MM, dice.rng.normal([-6, 0, 0], 14))

    while True:
        upright = Upright(heads[dice.count(0, len(heads) - 1)])
        scene = KINDS[dice.pick(_HEADS)].paint(dice, frame, upright.place)
        shares, parts, places = upright.placed.shares(scene), upright.placed.parts, upright.placed.places()
        truth = np.stack([shares[name] for name in inputs.PART_OUTPUTS])
        near = (parts["brain"] > -8) | (shares["brain"] > 0)
        above = parts["below tentorium"] < 4
        on_surface = (above & (np.abs(parts["left"]) < 4)) | (np.abs(parts["below tentorium"]) < 4)
        counted = {"left": near & above, "below tentorium": near, "bridge": near & on_surface}
        for _ in range(_SCANS):
            image, dark = _scanned(scene, shares["brain"], cut=0.06)
            seen = np.isfinite(image)
            if np.count_nonzero(brain := seen & (shares["brain"] > 0.5)) < 2000:
                continue
            # The pose is never found exactly.
            error = (np.eye(3) + dice.rng.normal(0, 0.05, (3, 3))).astype(np.float32)
            found = places @ error + dice.rng.normal(0, 0.1, 3).astype(np.float32)
            maps = inputs.part_maps(image, image[brain], dark, found)
            yield Example(
                maps, truth, np.stack([seen & counted.get(name, True) for name in inputs.PART_OUTPUTS])
            )


def _scanned(scene: Scene, brain: np.ndarray, cut: float) -> tuple[np.ndarray, float]:
    """The image, NaN outside the field of view, and air's value in it.

    `cut` is the chance that the field of view ends within the patch, on any one side.
    """
    canvas, dice = scene.canvas, scene.canvas.dice
    sequence = dice.pick(_SEQUENCES)
    image, _ = scan(
        *Contrasts(dice).image(scene, sequence), canvas, sequence, Protocol.draw(canvas, sequence, 8)
    )
    image = rescale(image, [blurring(side, dice.between(0.2, 0.62)) for side in canvas.shape])
    air = -1000 if sequence == "ct" else 0
    if brain.any() and dice.chance(0.04 if sequence == "ct" else 0.25):
        # Skull-stripped, by a program that kept more or less around the brain.
        rim = rescale(brain, [blurring(side, 3 / canvas.cell) for side in canvas.shape])
        kept = np.clip(
            (rim + dice.between(0, 0.1) * canvas.noise(10) - dice.between(0.12, 0.5)) * 5 + 0.5, 0, 1
        )
        image, air = image * np.maximum(kept, brain * dice.chance(0.7)), 0
    elif dice.chance(0.15):
        # Defaced, or resampled from a field of view that lay otherwise.
        beyond = canvas.along(canvas.direction(), canvas.centre) > dice.between(0.3, 0.5) * canvas.span
        image = np.where(beyond & (brain < 0.1), np.float32(air * dice.chance(0.7)), image)
    if sequence == "ct" and dice.chance(0.06):
        image, air = np.where(image < -500, np.float32(0), image), 0
    for axis, side in enumerate(canvas.shape):
        along = np.moveaxis(image, axis, 0)
        slab = dice.chance(cut / (2 if axis == 0 else 6))
        for end in (along, along[::-1]):
            if slab or dice.chance(cut):
                end[: int(side * (dice.between(0.2, 0.42) if slab else dice.between(0, 0.35)))] = np.nan
    return image, air
