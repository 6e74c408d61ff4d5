"""What a class tree remembers of its scan, so that it can find the same channels and scale in another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...base.errors import InputError
from ...base.limits import check_channels
from ...base.sampling import sample_rows
from ...classifiers.descriptions import finite_array
from ...features.normalisation import Normalisation
from ...image.roles import QUANTITATIVE_ROLES, ROLES
from .names import is_same_name

NORMALISATIONS = ("robust", "reference", "none")
_OVERVIEW_VOXELS = 500

# Different patients with the same sequences stay below both. Swapped T1 and T2 pass the first, and wrong
# units the second.
_MOST_CORRELATION_CHANGE = 1.0
_MOST_ENERGY_DISTANCE = 0.04


@dataclass(frozen=True)
class Channel:
    """`centre` and `scale` are the level and spread of the intensities in which the classes are given.

    If the scan was a brain, `normal` has the same two figures for its normal tissue alone.
    """

    name: str
    role: str | None = None
    centre: float = 0.0
    scale: float = 1.0
    normal: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.role is not None and self.role not in ROLES:
            raise InputError(f"{self.name}: {self.role!r} is not a role. Choose from {', '.join(ROLES)}.")
        if not (math.isfinite(self.centre) and 0 < self.scale < math.inf):
            raise InputError(f"{self.name}: the centre must be finite and the scale above zero.")
        if self.normal is not None:
            normal = finite_array(self.normal, 1, f"{self.name}: the normal tissue")
            if len(normal) != 2 or normal[1] <= 0:
                raise InputError(f"{self.name}: give the normal tissue's centre, and a scale above zero.")
            object.__setattr__(self, "normal", tuple(normal.tolist()))

    def with_levels(self, centre: float, scale: float) -> Channel:
        """In other intensities."""
        factor = scale / self.scale
        normal = self.normal and (centre + (self.normal[0] - self.centre) * factor, self.normal[1] * factor)
        return replace(self, centre=centre, scale=scale, normal=normal)

    def levels_in(self, other: Channel) -> tuple[float, float]:
        """What `centre` and `scale` correspond to in another scan: by normal tissue, if both are brains."""
        if self.normal is None or other.normal is None:
            return other.centre, other.scale
        factor = other.normal[1] / self.normal[1]
        return other.normal[0] + (self.centre - self.normal[0]) * factor, self.scale * factor

    def __str__(self) -> str:
        return self.name if self.role in (None, self.name) else f"{self.name} ({self.role})"


@dataclass(frozen=True, eq=False)
class Channels:
    """The channels in column order.

    `normalisation` says where centres and scales are measured: in the whole scan ("robust"), in a reference
    tissue, or not at all. `overview` holds a few voxels of the scan, to recognise one that is unlike it.
    """

    items: tuple[Channel, ...]
    normalisation: str = "none"
    overview: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_channels(len(self.items))
        if len(set(self.names)) < len(self.items):
            raise InputError("Two channels have the same name.")
        if self.normalisation not in NORMALISATIONS:
            raise InputError(f"The normalisation must be one of {', '.join(NORMALISATIONS)}.")
        if self.overview is not None:
            overview = finite_array(self.overview, 2, "The overview")
            if overview.shape[1] != len(self.items):
                raise InputError("The overview must have one column for each channel.")
            object.__setattr__(self, "overview", overview)

    @classmethod
    def measure(
        cls,
        names: Sequence[str],
        roles: Sequence[str | None],
        voxels: np.ndarray,
        reference: np.ndarray | None = None,
    ) -> Channels:
        """From a scan's `(voxels, channels)`, and those of a reference tissue if there is one."""
        measured = Normalisation.robust(voxels if reference is None else reference)
        items = map(Channel, names, roles, measured.centre.tolist(), measured.scale.tolist())
        kind = "robust" if reference is None else "reference"
        return cls(tuple(items), kind, sample_rows(voxels, _OVERVIEW_VOXELS))

    def with_normal(self, voxels: np.ndarray) -> Channels:
        """As those of a brain, whose normal tissue has these `(voxels, channels)`."""
        levels = Normalisation.robust(voxels)
        each = zip(self.items, levels.centre, levels.scale, strict=True)
        return replace(
            self, items=tuple(replace(item, normal=(centre, scale)) for item, centre, scale in each)
        )

    @property
    def of_brain(self) -> bool:
        """Whether the scan was a brain and no more, so that no class lies outside it."""
        return all(channel.normal for channel in self.items)

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.items]

    @property
    def roles(self) -> list[str | None]:
        return [channel.role for channel in self.items]

    @property
    def levels(self) -> Normalisation:
        return Normalisation(*np.array([(channel.centre, channel.scale) for channel in self.items]).T)

    def levels_in(self, other: Channels) -> Normalisation:
        """What `levels` corresponds to in a scan with the same channels. Physical units stay as they are."""
        levels = [
            (ours.centre, ours.scale)
            if self.normalisation == "none" or {ours.role, theirs.role} & QUANTITATIVE_ROLES
            else ours.levels_in(theirs)
            for ours, theirs in zip(self.items, other.items, strict=True)
        ]
        return Normalisation(*np.array(levels).T)

    def find_in(self, names: Sequence[str], roles: Sequence[str | None]) -> list[int]:
        """For each channel, the position of the image that has its role or else its name."""
        found: dict[int, int] = {}
        offered = [Channel(name, role) for name, role in zip(names, roles, strict=True)]
        for matches in (_same_role_and_name, _same_role, _same_name):
            for column, channel in enumerate(self.items):
                free = [index for index in range(len(offered)) if index not in found.values()]
                candidates = [index for index in free if matches(channel, offered[index])]
                if column not in found and len(candidates) == 1:
                    found[column] = candidates[0]
        missing = [str(channel) for column, channel in enumerate(self.items) if column not in found]
        if missing:
            raise InputError(
                f"The classes need the channel {' and '.join(missing)}, but the images are "
                f"{', '.join(map(str, offered))}. Add it, or give one image that role or name."
            )
        return [found[column] for column in range(len(self.items))]


def _same_role(first: Channel, second: Channel) -> bool:
    return first.role is not None and first.role == second.role


def _same_name(first: Channel, second: Channel) -> bool:
    roles_agree = first.role == second.role or None in (first.role, second.role)
    return roles_agree and is_same_name(first.name, second.name)


def _same_role_and_name(first: Channel, second: Channel) -> bool:
    return _same_role(first, second) and _same_name(first, second)


def is_unlike(trained: Channels, scan: Channels) -> bool:
    """Whether a scan's overview is far from the training scans', both being in the scan's intensities."""
    if trained.overview is None or scan.overview is None:
        return False
    levels = Normalisation.robust(trained.overview)
    ours, theirs = (levels.apply(sample_rows(rows, 1000)) for rows in (trained.overview, scan.overview))
    change = np.abs(_correlations(ours) - _correlations(theirs)).max()
    return bool(change > _MOST_CORRELATION_CHANGE or _energy_distance(ours, theirs) > _MOST_ENERGY_DISTANCE)


def _correlations(values: np.ndarray) -> np.ndarray:
    """Clipped so that a lesion has little say. 0 for a constant channel."""
    clipped = np.clip(values, *np.percentile(values, [10, 90], axis=0))
    standard = Normalisation.standard(clipped).apply(clipped)
    return standard.T @ standard / len(standard)


def _energy_distance(first: np.ndarray, second: np.ndarray) -> float:
    """As a share of the mean distance between the two sets: 0 if they are alike, and at most 1."""
    from scipy.spatial.distance import cdist

    between = 2 * cdist(first, second).mean()
    return 1 - (cdist(first, first).mean() + cdist(second, second).mean()) / between if between else 0.0
