"""How bright each tissue is in each kind of image. The ranges are wide on purpose."""

from __future__ import annotations

import numpy as np

from .canvas import Dice
from .scene import Scene

# MR and PET are relative to white matter, and CT is in Hounsfield units. "uptake" is what contrast agent adds
# to T1. "grain" is the most by which a tissue varies, as a share of its brightness.
_TABLE = """
tissue        t1        uptake    t2        flair     dwi       adc       ct          pet      grain
air           0:0       0:0       0:0       0:0       0:0       0:0       -1000:-1000 0:0      0:0
white         1:1       0:.03     1:1       1:1       1:1       1:1       24:32       1:1      0:0
cortex        .62:.92   0:.12     1.1:1.6   1:1.33    1.05:1.4  1.05:1.3  34:44       2:4      0:0
limbic        .6:.85    0:.12     1.4:2     1.2:1.6   1.2:1.6   1.1:1.4   34:44       2:4      0:0
nuclei        .72:.95   0:.08     .8:1.45   .8:1.3    .75:1.25  .75:1.15  33:42       2:4      0:0
fluid         .15:.5    0:0       2.1:3.8   .1:.6     .1:.5     3:4.2     2:12        .1:.4    0:.1
bone          .05:.3    0:.05     .05:.35   .05:.35   0:.1      0:.5      700:1500    .1:.3    0:0
marrow        .5:1.9    0:.3      .5:1.8    .4:1.7    0:.3      0:.8      250:800     .2:.5    0:0
soft          .5:.9     .05:.35   .4:.9     .45:.95   .05:.4    .3:1.6    35:60       .2:.5    0:0
skin          .9:2.2    0:.25     .8:2.4    .7:2.3    .05:.5    0:1.2     -70:40      .1:.4    0:0
fat           1.3:2.6   0:.1      1.2:3     .9:2.5    0:.3      0:.6      -125:-70    .1:.35   0:.1
artery        .1:1      -.6:1.6   .05:.7    .05:.6    .1:.5     .5:2      35:200      .4:.9    0:0
vein          .35:.9    .3:1.7    .2:2      .2:1.2    .1:.6     1:3       35:180      .4:.9    0:0
mucosa        .5:.9     .3:1.3    1:3       .8:1.8    .1:.7     .8:2      -100:60     .4:1.2   0:0
eye           .2:.5     0:0       2.3:3.8   .1:.7     .1:.4     3:4       5:15        .1:.2    0:0
dura          .25:.65   0:1.1     .7:2.8    .2:.9     .1:.5     1.5:3.5   15:70       .2:.6    0:0
plexus        .5:.8     .4:1.2    1.3:2.3   .8:1.6    .5:1.2    1.5:2.5   30:150      .5:1     0:0
gliosis       .65:.92   0:0       1.4:2.2   1.35:2    1:1.3     1.2:1.8   16:26       .6:1     0:0
oedema        .5:.92    0:.03     1.6:2.9   1.4:2.6   .9:1.4    1.4:2.3   12:23       .5:1     .02:.12
infiltration  .45:.82   0:.08     1.6:3     1.3:2.4   .9:1.6    1.2:2.3   14:34       .6:2     .02:.16
enhancing     .55:.92   .35:1.8   1.2:2.6   1.15:2.4   1:1.8     .9:1.7    45:100      2.5:8    .03:.2
necrosis      .35:.75   0:.12     1.7:3.5   .8:2.3    .3:1.5    1.6:3.4   10:28       .2:.8    .02:.18
cyst          .2:.65    0:.03     2.3:3.8   .25:1.8   .15:.7    2.6:4     3:20        .1:.4    0:.1
microcysts    .35:.65   0:.05     2.3:3.5   .75:1.4   .5:1      2:3.2     10:22       .3:.8    .02:.14
blood         .7:1.8    0:.1      .3:2.2    .4:2.3    .3:2      .4:1.5    45:80       .1:.5    0:0
meningioma    .62:.95   .4:1.7    1.05:2    1.1:1.9   1:1.7     .9:1.4    55:130      1:6      .02:.14
adenoma       .65:1     .2:1.4    1.1:2.1   1.1:1.8   .8:1.4    .8:1.5    45:100      2:6      .02:.18
infarct       .62:.95   0:.08     1.2:2.3   1.15:2.1  1.6:3.4   .4:.78    12:25       .2:.7    .02:.14
muscle        .5:.9     .03:.25   .35:.8    .45:.9    .2:.6     1.3:2     35:65       .25:.6   0:.1
cancellous    .7:2      0:.3      .6:2      .5:1.7    .1:.6     .3:1      80:500      .3:1     0:0
lung          .03:.2    0:.1      .03:.3    .03:.2    0:.1      0:1       -900:-700   .1:.35   0:.3
liver         .7:1.4    .2:1      .5:1.9    .6:1.3    .4:1.2    1.1:2.2   45:170      .7:1.6   0:.08
blood_vessel  .2:.9     .5:1.7    .1:2.8    .1:1.2    .1:.4     1:3       35:260      .5:1.1   0:0
organ         .4:1.3    .1:1.3    .6:2.8    .6:1.8    .3:1.6    1:2.6     15:190      .4:3     0:0
tumour        .45:1     .1:1.4    1.1:2.9   1.1:2.3   1.2:3     .6:1.4    22:95       2.5:14   .02:.22
dead_tumour   .3:.9     0:.15     1.7:3.6   .9:2.4    .4:1.5    1.5:3.2   8:35        .5:2     .02:.2
"""
_HEADINGS, *_ROWS = (line.split() for line in _TABLE.strip().splitlines())
_RANGES = {
    row[0].replace("_", " "): {
        heading: tuple(map(float, cell.split(":")))
        for heading, cell in zip(_HEADINGS[1:], row[1:], strict=True)
    }
    for row in _ROWS
}
# The log of the gain in the lower head. On real FLAIR the cerebellum is often as bright as faint oedema.
_SHADING = {
    "flair": (-0.1, 0.36),
    "t2": (-0.15, 0.25),
    "dwi": (-0.15, 0.3),
    "t1": (-0.25, 0.25),
    "t1c": (-0.25, 0.25),
}
_FATTY = ("fat", "skin", "marrow", "cancellous")


class Contrasts:
    """One patient's tissues. The T1 with contrast agent is the plain one plus the uptake."""

    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._drawn: dict[tuple[str, str], float] = {}

    def image(self, scene: Scene, sequence: str) -> tuple[np.ndarray, np.ndarray]:
        """The scene and its surroundings in a perfect scanner. In the sequence "any", anything goes."""
        dice = self._dice
        fat = dice.between(0.12, 0.45) if sequence in ("t1c", "t2", "flair") and dice.chance(0.25) else 1
        levels = {
            tissue: self._level(tissue, sequence) * (fat if tissue in _FATTY else 1)
            for tissue in dict.fromkeys(
                ["air", *scene.tissues, *scene.surroundings, *(layer.tissue for layer in scene.layers)]
            )
        }
        _set_apart(levels, sequence, dice)
        air = levels["air"]
        image = (
            scene.fractions @ np.array([levels[tissue] - air for tissue in scene.tissues], np.float32) + air
        )
        anatomy = image - levels.get("white", 0)
        for layer in scene.layers:
            level = levels[layer.tissue]
            paint = level - image
            if layer.texture is not None and not scene.spotless:
                size = abs(level) if sequence != "ct" else 50 + 0.15 * abs(level)
                grain = self._level(layer.tissue, "grain") * dice.between(0.5, 1.2) * size
                paint += layer.texture * (grain if dice.chance(0.5) else -grain)
            if layer.sheer and sequence != "ct":
                paint += layer.sheer * anatomy.clip(-0.5, 0.5)
            paint *= layer.share
            image += paint
        if scene.shading is not None and sequence in _SHADING:
            image *= np.exp(dice.between(*_SHADING[sequence]) * (scene.shading - 0.15))
        around = np.sum([share * (levels[tissue] - air) for tissue, share in scene.surroundings.items()], 0)
        return image, around + air

    def _level(self, tissue: str, sequence: str) -> float:
        dice = self._dice
        tissue = "fluid" if tissue == "ventricle" else tissue
        if sequence == "grain" and tissue.startswith("any"):
            return dice.between(0, 0.2) * dice.between(0, 1)
        if sequence == "any" or tissue.startswith("any"):
            return 0 if tissue == "air" else dice.between(0.1, 2.2)
        if sequence == "t1c":
            return max(self._level(tissue, "t1") + self._level(tissue, "uptake"), 0.05 * (tissue != "air"))
        if (tissue, sequence) not in self._drawn:
            low, high = _RANGES[tissue.rstrip(" 0123456789")][sequence]
            hot = sequence == "pet" and tissue.startswith("organ") and dice.chance(0.2)
            self._drawn[tissue, sequence] = dice.between(low, high) * (5 if hot else 1)
        return self._drawn[tissue, sequence]


def _set_apart(levels: dict[str, float], sequence: str, dice: Dice) -> None:
    """A lesion that nobody could see would only teach the network to guess."""
    if sequence in ("t2", "flair") and "oedema" in levels:
        levels["oedema"] = max(levels["oedema"], levels["cortex"] * dice.between(1.15, 1.4))
        if "enhancing" in levels and dice.chance(0.6):
            # Then only the contrast agent tells the core from its oedema.
            for tissue in ("enhancing", "necrosis"):
                levels[tissue] = levels["oedema"] * dice.between(0.7, 1.1)
    hosts = {"any lesion": "any 0", "tumour": "liver"}
    if sequence == "any":
        hosts |= dict.fromkeys(("oedema", "enhancing", "infiltration", "meningioma", "infarct"), "white")
    for lesion, host in hosts.items():
        if lesion in levels and host in levels:
            least = 18 if sequence == "ct" else 0.2 * levels[host] + 0.05
            if abs(levels[lesion] - levels[host]) < least:
                step = least * dice.between(1, 2.5)
                darker = dice.chance(0.7 if sequence == "ct" else 0.4) and levels[host] > step
                levels[lesion] = levels[host] + (-step if darker else step)
