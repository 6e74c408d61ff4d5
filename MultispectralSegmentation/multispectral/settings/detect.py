"""Settings of one-click lesion detection."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..base.errors import InputError
from .base import Settings, option

Point = Sequence[float]

_PUBLISHED = ("fcm-regions",)


@dataclass(frozen=True, kw_only=True)
class DetectSettings(Settings):
    """`seeds` lie in the lesion and `exclusions` outside it. Both are RAS points in millimetres."""

    seeds: Sequence[Point] = ()
    exclusions: Sequence[Point] = ()
    window: float | None = option(
        None,
        "the side in mm of a cube, centred on the first seed, that holds the lesion",
        number=float,
        bounds=(1, 10_000),
    )
    target: str = option(
        "whole",
        "whole is all abnormal tissue; core leaves out the oedema",
        words=("whole", "core"),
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
    adaptive: bool = option(False, "lower the fuzziness from 6.5 as the classes settle", methods=_PUBLISHED)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("seeds", "exclusions"):
            object.__setattr__(self, name, _points(name, getattr(self, name)))


def _points(name: str, given: Any) -> tuple[Point, ...]:
    try:
        points = tuple(tuple(float(value) for value in point) for point in given)
        if all(len(point) == 3 and all(map(math.isfinite, point)) for point in points):
            return points
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a list of points, each three finite numbers R, A, S, not {given!r}.")
