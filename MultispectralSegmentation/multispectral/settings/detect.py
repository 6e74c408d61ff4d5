"""Settings of outlining a lesion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..base.errors import InputError
from .base import option
from .inputs import ChannelSettings

Point = Sequence[float]

_PUBLISHED = ("fcm-regions",)


@dataclass(frozen=True, kw_only=True)
class DetectSettings(ChannelSettings):
    """`seeds` lie in the lesion and `exclusions` outside it. Points are RAS millimetres.

    `box` is two opposite corners of a rectangle around the lesion in one slice, or of a 3D box.
    """

    seeds: Sequence[Point] = ()
    exclusions: Sequence[Point] = ()
    box: Sequence[Point] = ()
    window: float | None = option(
        None,
        "the side in mm of a cube, centred on the first seed, that holds the lesion",
        number=float,
        bounds=(1, 10_000),
    )
    target: str = option(
        "whole",
        "whole is all abnormal tissue; core leaves out the oedema; parts gives enhancing tumour, necrosis or "
        "cavity, and oedema",
        words=("whole", "core", "parts"),
        methods=("auto",),
    )
    percent_of_max: float | None = option(
        None,
        "outline what reaches this share of the lesion's hottest voxel, as is usual on PET",
        number=float,
        bounds=(1, 100),
        methods=("auto",),
    )
    method: str = option(
        "auto",
        "fcm-regions is the published method, for lesions of one intensity",
        words=("auto", "fcm-regions"),
    )
    classes: int = option(4, "the number of fuzzy classes", number=int, bounds=(2, 16), methods=_PUBLISHED)
    norm: str = option(
        "euclidean",
        "how fuzzy c-means measures distance",
        words=("euclidean", "diagonal", "mahalanobis"),
        methods=_PUBLISHED,
    )
    fuzziness: float = option(
        2.0, "the exponent m of fuzzy c-means", number=float, bounds=(1.05, 10), methods=_PUBLISHED
    )
    adaptive: bool = option(False, "start with m = 6.5 and lower it to the fuzziness", methods=_PUBLISHED)
    features: tuple[str, ...] = option(
        (), "further inputs of the classes, such as mean, variance or location", many=True, methods=_PUBLISHED
    )
    split_gain: float = option(
        0.01,
        "f: how far a split must lower a region's variance, as a share of the scan's",
        number=float,
        bounds=(0, 1),
        methods=_PUBLISHED,
    )
    entropy_limit: float = option(
        0.995,
        "a region stays whole if its gradients' entropy reaches this share of the largest possible",
        number=float,
        bounds=(0, 1),
        methods=_PUBLISHED,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("seeds", "exclusions", "box"):
            given = getattr(self, name)
            object.__setattr__(self, name, _points(name, () if given is None else given))
        if len(self.box) not in (0, 2):
            raise InputError(f"box must be two opposite corners, not {len(self.box)} points.")


def _points(name: str, given: Any) -> tuple[Point, ...]:
    try:
        points = tuple(tuple(float(value) for value in point) for point in given)
        if all(len(point) == 3 and all(map(math.isfinite, point)) for point in points):
            return points
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a list of points, each three finite numbers R, A, S, not {given!r}.")
