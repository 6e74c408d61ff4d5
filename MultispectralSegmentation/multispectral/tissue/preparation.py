"""The work on a scan before any class is fitted: anatomy, mask, bias field and features."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anatomy.head import Anatomy
from ..base.cache import Cache
from ..base.errors import InputError
from ..base.limits import MAX_CHANNELS
from ..base.progress import Progress, part, silent
from ..features.derived import feature_names, renamed_features, with_features
from ..features.texture import TEXTURES
from ..image.resampling import resample_mask
from ..image.roles import known_role
from ..image.scan import Scan
from ..image.volume import Volume
from ..settings.classify import ClassifySettings
from ..settings.cluster import ClusterSettings
from ..settings.labelling import LabellingSettings
from .bias import BiasField, estimate_bias
from .brain.model import BrainModel, fit_brain
from .brain.region import brain_scan, expected_tissues, head_of, is_brain
from .classes import Channels, ClassTree
from .classes.names import is_same_name
from .voxels import ScanVoxels

_LEAST_TEXTURE_SIDE = 5


@dataclass(frozen=True, eq=False)
class Prepared:
    """The corrected channels and the features, and the channels as measured in this scan."""

    voxels: ScanVoxels
    channels: Channels
    features: tuple[str, ...]
    unused: Sequence[str]


class Preparation:
    """Each step keeps its last result. The images must not change meanwhile."""

    def __init__(
        self, images: Sequence[Volume], mask: Volume | None, reference: Volume | None = None
    ) -> None:
        self._images, self.mask, self._reference = list(images), mask, reference
        self._kept = Cache()
        self._brain: Scan | None = None

    def head(self, progress: Progress = silent) -> Anatomy | None:
        return self._kept.get("head", None, lambda: head_of(self._images, progress))

    def brain(self, wish: str, progress: Progress = silent) -> Scan | None:
        """The scan within the brain, if that is what the setting `mask` and the images call for."""
        if self.mask is not None or wish == "all":
            return None
        if (head := self.head(progress)) is not None:
            self._brain = self._brain or brain_scan(self._images, head)
            return self._brain
        if wish == "brain":
            raise InputError(
                f"No head was found in an MR image among {', '.join(map(str, self._images))}, so there is "
                "no brain to label. Give a mask, or label all."
            )
        return None

    def scan(self, with_air: bool = False) -> Scan:
        def make() -> Scan:
            if not with_air:
                return Scan.from_images(self._images, self.mask)
            grid = self._images[0].grid
            return Scan.from_images(self._images, Volume(np.ones(grid.shape, bool), grid, source="the image"))

        return self._kept.get(f"scan, air {with_air}", None, make)

    def prepare(
        self,
        scan: Scan,
        settings: ClusterSettings | ClassifySettings,
        progress: Progress,
        model: ClassTree | None = None,
        guided: bool = False,
    ) -> Prepared:
        """With a `model`, the columns are that tree's. A brain's fit can be `guided` by its anatomy."""
        guided = guided and settings.anatomy == "auto" and not all(scan.quantitative)
        head = self.head(part(progress, 0, 0.3)) if guided or scan is self._brain else None
        expected = self._kept.get("expected", (scan, head), lambda: self._expected(head, scan))
        order = tuple(model.channels.find_in(scan.names, scan.roles) if model else range(len(scan.names)))
        names = tuple(model.channels.names if model else scan.names)
        known = model.channels.roles if model else scan.roles
        roles = tuple(scan.roles[index] or role for index, role in zip(order, known, strict=True))
        # A class file has a role or a code in the place of a file's name, which the user may still type.
        pairs = zip(names, (scan.names[index] for index in order), strict=True)
        typed = [own if known_role(name) or is_same_name(name, own) else name for name, own in pairs]
        features = tuple(renamed_features(feature_names(settings.features, typed, roles), typed, names))
        if model is not None:
            self._check_usable(model, features)
            features = model.features
        elif _wants_texture(settings) and _has_room_for_texture(scan, features):
            features = feature_names((*features, *TEXTURES), names, roles)
        unused = [name for index, name in enumerate(scan.names) if index not in order]
        key: Hashable = (scan, order, names, roles, settings.bias, settings.random_seed, guided, head)
        scan = replace(scan, channels=[scan.channels[index] for index in order], names=names, roles=roles)
        guide, step = expected if guided else None, part(progress, 0.3, 0.7)
        voxels, bias, brain = self._kept.get("bias", key, lambda: _corrected(scan, guide, settings, step))
        by_reference = self._reference is not None and (
            not model or model.channels.normalisation == "reference"
        )
        key = (key, by_reference)
        channels = self._kept.get(
            "channels",
            key,
            lambda: self._measured(scan, voxels, _normal_voxels(voxels, expected, brain), by_reference),
        )
        levels = model.channels.levels_in(channels) if model else channels.levels
        key = (key, features, features and (levels.centre.tobytes(), levels.scale.tobytes()))
        step = part(progress, 0.7, 1)
        columns = self._kept.get(
            "features",
            key,
            lambda: ScanVoxels(scan, with_features(scan, voxels, features, levels, step), bias, brain),
        )
        return Prepared(columns, channels, features, unused)

    def _expected(self, head: Anatomy | None, scan: Scan) -> np.ndarray | None:
        if head is None or not (scan is self._brain or is_brain(head, scan)):
            return None
        return expected_tissues(head, scan)

    def _check_usable(self, model: ClassTree, features: Sequence[str]) -> None:
        if features and set(features) != set(model.features):
            raise InputError(
                f"The classes were made with the features [{', '.join(model.features)}], so they cannot use "
                f"[{', '.join(features)}]. Leave the features empty, or train new classes."
            )
        if model.channels.normalisation == "reference" and self._reference is None:
            raise InputError(
                "The classes are normalised by a reference tissue. Give its mask in this scan too."
            )

    def _measured(
        self, scan: Scan, voxels: np.ndarray, normal: np.ndarray | None, by_reference: bool
    ) -> Channels:
        if self._reference is None or not by_reference:
            tissue = None
        elif len(tissue := voxels[resample_mask(self._reference, scan.grid)[scan.mask]]) == 0:
            raise InputError(f"{self._reference}: the reference tissue lies outside the mask.")
        channels = Channels.measure(scan.names, scan.roles, voxels, tissue)
        return channels if normal is None else channels.with_normal(normal if tissue is None else tissue)


def _normal_voxels(
    voxels: np.ndarray, expected: np.ndarray | None, brain: BrainModel | None
) -> np.ndarray | None:
    """Some of a brain's. Without its model, the anatomy's rough guess at a lesion has to do."""
    if expected is None:
        return None
    rows, abnormal = (brain.lattice.rows, brain.abnormal) if brain else (slice(None), expected[2])
    return voxels[rows][abnormal <= max(0.5, np.median(abnormal))]


def _wants_texture(settings: LabellingSettings) -> bool:
    return isinstance(settings, ClassifySettings) and settings.method == "integrated" and settings.texture


def _has_room_for_texture(scan: Scan, features: Sequence[str]) -> bool:
    columns = (1 + len(TEXTURES)) * len(scan.channels) + len(features)
    return columns <= MAX_CHANNELS and sorted(scan.grid.shape)[1] >= _LEAST_TEXTURE_SIDE


def _corrected(
    scan: Scan, expected: np.ndarray | None, settings: LabellingSettings, progress: Progress
) -> tuple[np.ndarray, BiasField | None, BrainModel | None]:
    voxels, bias, brain = scan.voxels(), None, None
    if expected is not None:
        brain = fit_brain(scan, voxels, expected, settings.bias == "auto", settings.random_seed, progress)
        bias = brain.bias
    elif settings.bias == "auto" and not all(scan.quantitative):
        bias = estimate_bias(scan, voxels, settings.random_seed, progress)
    if bias is not None:
        bias.correct(voxels, scan.mask)
    return voxels, bias, brain
