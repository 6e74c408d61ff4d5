"""Settings of unsupervised segmentation."""

from dataclasses import dataclass

from ..base.limits import MAX_CLASSES
from .base import option
from .labelling import LabellingSettings


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(LabellingSettings):
    method: str = option("em", "the clustering method", words=("em", "kmeans", "fcm", "som"))
    classes: int | str = option(
        6,
        "the number of classes; auto chooses it by minimum description length",
        words=("auto",),
        number=int,
        bounds=(2, MAX_CLASSES),
    )
    max_classes: int = option(12, "the most classes that auto tries", number=int, bounds=(2, 32))
    covariance: str = option(
        "auto",
        "auto also models voxels that mix two tissues; full and shared are the plain mixtures",
        words=("auto", "full", "shared"),
        methods=("em",),
    )
    momentum: float = option(
        0.5,
        "the share of the previous step that each EM step adds",
        number=float,
        bounds=(0, 0.95),
        methods=("em",),
    )
    fuzziness: float = option(
        2.0, "the exponent m of fuzzy c-means", number=float, bounds=(1.05, 10), methods=("fcm",)
    )
    adaptive: bool = option(False, "start with m = 6.5 and lower it to the fuzziness", methods=("fcm",))
    norm: str = option(
        "diagonal",
        "how distance is measured: in the images' own units, in their deviations, or by their covariance",
        words=("euclidean", "diagonal", "mahalanobis"),
        methods=("fcm",),
    )
    map_side: int = option(
        5, "nodes along each side of the map", number=int, bounds=(2, 16), methods=("som",)
    )
    conscience: float = option(
        1.0,
        "how strongly nodes are made to win equally often; lower it to keep small lesions",
        number=float,
        bounds=(0, 100),
        methods=("som",),
    )
    features: tuple[str, ...] = option(
        (), "further inputs, such as t2-t1, mean:3, variance or location; sizes are in mm", many=True
    )
