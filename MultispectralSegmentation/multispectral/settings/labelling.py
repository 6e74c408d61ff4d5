"""Settings that `cluster` and `classify` share."""

from dataclasses import dataclass

from .base import option
from .inputs import ChannelSettings


@dataclass(frozen=True, kw_only=True)
class LabellingSettings(ChannelSettings):
    mask: str = option(
        "auto",
        "what to label if no mask is given: the brain, or all but air; auto takes the brain of a head MR",
        words=("auto", "brain", "all"),
    )
    anatomy: str = option(
        "auto",
        "let a brain's anatomy guide the classes and the bias field, and name the normal tissues",
        words=("auto", "off"),
    )
    context: str | float = option(
        "auto",
        "how strongly neighbours influence a voxel's class; auto sets it from the image's noise",
        words=("auto", "off"),
        number=float,
        bounds=(0, 1),
    )
    bias: str = option(
        "auto",
        "correct slow intensity drift in MR; never applied to quantitative maps",
        words=("auto", "off"),
    )
    group: tuple[str, ...] = option(
        (), "classes to join into one segment, by name or label, such as Fluid=1+2,Brain=4+5+6", many=True
    )
    prior: tuple[str, ...] = option(
        (), "the share of the voxels expected in a class or group, such as Fluid=0.2,3=0.05", many=True
    )
    random_seed: int = option(
        0, "seed of the voxel samples and starting points", number=int, bounds=(0, 2**32 - 1)
    )
