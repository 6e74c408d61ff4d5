"""Settings of supervised classification."""

from dataclasses import dataclass

from .base import option
from .labelling import LabellingSettings


@dataclass(frozen=True, kw_only=True)
class ClassifySettings(LabellingSettings):
    method: str = option(
        "auto",
        "the classifier; auto gives each class several Gaussians and learns from unpainted tissue too",
        words=("auto", "bayes", "knn", "forest", "network", "integrated"),
    )
    features: tuple[str, ...] = option(
        (),
        "further inputs, such as t1c-t1, mean:3, deviation:flair:5, fractal or hurst; sizes are in mm",
        many=True,
    )
    near: tuple[str, ...] = option(
        (), "classes, by name or label, that occur only around their strokes", many=True
    )
    everywhere: tuple[str, ...] = option(
        (), "classes, by name or label, that may occur far from their strokes", many=True
    )
    neighbors: int = option(15, "the number of neighbours, k", number=int, bounds=(1, 1000), methods=("knn",))
    texture: bool = option(
        True, "offer fractal and Hurst maps to the feature choice", methods=("integrated",)
    )
    selection: bool = option(True, "fit on the features that KLD picks, not on all", methods=("integrated",))
    adaptation: bool = option(True, "re-estimate the classes from the whole scan", methods=("integrated",))
    iterations: int = option(30, "the most iterations", number=int, bounds=(1, 200), methods=("integrated",))
    cross_validate: bool = option(
        False, "add a confusion table of the training segments, with folds split by place"
    )
