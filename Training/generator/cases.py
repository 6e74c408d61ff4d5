"""A generated patient: a kind of lesion, the images that a clinic might take of it, and the true outlines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from . import bodies, brain_lesions
from .canvas import Dice, Frame
from .contrasts import Contrasts
from .heads import TISSUES, Head
from .placement import PlacedHead
from .scanner import Protocol, drawn, scan
from .scene import AROUND, WIDE_MM, Scene

_GLIOMA = {
    "t1 t1c t2 flair": 11,
    "t1c flair": 1.5,
    "t1 t1c flair": 1,
    "t1c t2": 1.3,
    "t1 t2 flair": 0.4,
    "t2 flair": 0.4,
    "t1 t2": 0.3,
    "t2": 2.8,
    "t1c flair adc": 0.3,
    "any": 0.3,
    "any any": 0.2,
    "t1c flair pet": 0.1,
}
_ENHANCING = {"t1c": 8, "t1 t1c": 1, "t1 t1c t2 flair": 2, "t1c flair": 0.7, "t1c t2": 0.3, "ct": 0.5}
_BODY = {
    "ct": 4,
    "t1": 1.5,
    "t2": 1.2,
    "t1c": 1,
    "pet": 2,
    "pet ct": 1,
    "t2 adc dwi": 1,
    "t1 t2": 0.3,
    "adc": 0.2,
}
_PLAIN = {"any": 6, "any any": 1, "t2": 1, "t1": 0.5, "t1c": 0.5, "flair": 1}
_INFARCT = {"dwi": 3, "adc": 3, "dwi adc": 3, "dwi adc flair": 2, "flair": 1, "t2": 0.3, "ct": 0.5}


@dataclass(frozen=True)
class Kind:
    """`exams` are sets of sequences with their odds. `share` weighs the kind in volumes and in slices."""

    paint: Callable[..., Scene]
    in_head: bool
    exams: dict[str, float]
    share: tuple[float, float]


KINDS = {
    "glioblastoma": Kind(
        brain_lesions.glioblastoma, True, _GLIOMA | {"flair": 3, "t1c": 7, "t1 t1c": 0.7, "ct": 0.3}, (34, 14)
    ),
    "low-grade glioma": Kind(
        brain_lesions.low_grade_glioma, True, _GLIOMA | {"flair": 14, "t1c": 2.5, "t1": 0.4}, (17, 9)
    ),
    "cavity": Kind(brain_lesions.cavity, True, _GLIOMA | {"flair": 4, "t1c": 3, "t1 t1c": 1}, (6, 3)),
    "metastasis": Kind(brain_lesions.metastasis, True, _ENHANCING, (6, 5)),
    "meningioma": Kind(brain_lesions.meningioma, True, _ENHANCING, (5, 20)),
    "pituitary adenoma": Kind(brain_lesions.pituitary_adenoma, True, _ENHANCING, (1.5, 18)),
    "infarct": Kind(brain_lesions.infarct, True, _INFARCT, (5, 2)),
    "plaque": Kind(brain_lesions.plaque, True, {"flair": 3, "t1 t2 flair": 2, "t2": 1}, (1.5, 1)),
    "lung tumour": Kind(bodies.lung_tumour, False, {"ct": 8, "pet": 1, "pet ct": 1}, (5, 3)),
    "organ tumour": Kind(bodies.organ_tumour, False, _BODY | {"ct": 10}, (6, 4)),
    "soft tissue tumour": Kind(bodies.soft_tissue_tumour, False, _BODY, (8, 4)),
    "plain shape": Kind(bodies.plain_shape, False, _PLAIN, (18, 6)),
    "healthy head": Kind(
        brain_lesions.healthy_head,
        True,
        _GLIOMA | {"flair": 9, "t1c": 8, "t1": 1, "dwi adc": 1, "adc": 0.5, "ct": 1},
        (23, 13),
    ),
    "healthy plain": Kind(bodies.plain_ground, False, _PLAIN, (1, 1)),
    "healthy body": Kind(bodies.healthy_body, False, _BODY, (2, 2)),
}


@dataclass(frozen=True, eq=False)
class Case:
    """`images` is `(sequences, k, j, i)`, and `surroundings` their values in a wide view.

    The outlines are shares of each cell.
    """

    sequences: Sequence[str]
    images: np.ndarray
    surroundings: Sequence[np.ndarray]
    whole: np.ndarray
    core: np.ndarray
    enhancing: np.ndarray
    normal: np.ndarray


def make_case(kind: Kind, sequences: Sequence[str], dice: Dice, frame: Frame, head: Head | None) -> Case:
    scene = (
        kind.paint(dice, frame, partial(PlacedHead, head))
        if head and kind.in_head
        else kind.paint(dice, frame)
    )
    canvas, contrasts = scene.canvas, Contrasts(dice)
    # Nobody outlines a lesion on slices that are thicker than it is.
    width = float(np.cbrt(scene.core.sum() * canvas.spacing.prod()))
    thickest = max(width / 2.5, 0.8) if width and not canvas.flat else 8
    first = Protocol.draw(canvas, sequences[0], thickest)
    alike = dice.chance(0.5) and "pet" not in sequences
    stripped = scene.brain is not None and dice.chance(
        0.7 if len(sequences) > 3 else 0.25 - 0.2 * canvas.flat
    )
    stripped &= not {"ct", "pet"} & set(sequences)
    images, surroundings = [], []
    for number, sequence in enumerate(sequences):
        protocol = first if alike or not number else Protocol.draw(canvas, sequence, thickest, 0.7)
        image, around = contrasts.image(scene, sequence)
        if scene.spotless:
            image, around = drawn(image, around, canvas, protocol)
        else:
            image, around = scan(image, around, canvas, sequence, protocol)
        images.append(image)
        surroundings.append(around)
    kept = first.outline(np.maximum(scene.brain, scene.core)) if stripped and scene.brain is not None else 1
    kept = np.clip(2 * kept - 0.5, 0, 1, dtype=np.float32)
    outlines = [
        first.outline(share) * kept for share in (scene.whole, scene.core, scene.enhancing, scene.normal)
    ]
    stack, wide = np.stack(images) * kept, np.stack(surroundings)
    if stripped:
        wide *= sum(scene.surroundings[tissue] for tissue in TISSUES[:5]) > 0.5
    own = int(AROUND * min(canvas.span / (0.8 * WIDE_MM), 1) ** (3 - canvas.flat))
    wide[:, :own] = stack.reshape(len(stack), -1)[:, dice.rng.integers(stack[0].size, size=own)]
    return Case(sequences, stack, list(wide), *outlines)
