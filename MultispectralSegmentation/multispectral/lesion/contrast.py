"""In which direction a lesion differs from normal tissue, for each kind of image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .fluid import without_fluid
from .patch import Patch

Roles = Sequence[str | None]

_ALWAYS_BRIGHT = {"flair", "dwi", "pet", "mtt", "tmax", "t2", "pd"}
# Beside these, the others add nothing but the risk of taking a ventricle or a bone for a lesion.
_OUTRANKS: dict[str | None, set[str | None]] = {
    "flair": {"t1", "t1c", "t2", "pd", "ct", "adc", None},
    "pet": {"t1", "ct"},
}
# Normal fluid is brighter on T2 than oedema, so brightness beyond this many deviations says no more.
_FLUID = 2.5
# White matter is this bright on T1: about the upper quartile of the brain.
_WHITE_MATTER = 0.7


@dataclass(frozen=True, eq=False)
class Clues:
    """Maps in which a lesion may be bright. Where normal anatomy is bright too, shape must decide."""

    maps: list[np.ndarray]
    fallback: bool = False
    least_roundness: float = 0.13
    least_width_mm: float = 0
    widest_unclear_mm: float = np.inf


def clues_in_order(patch: Patch, roles: Roles) -> Iterator[Clues]:
    """Later clues matter only if the earlier show no lesion."""
    named = _by_role(patch, roles)
    outranked = set().union(*(_OUTRANKS.get(role, set()) for role in roles))
    channels = list(zip(patch.channels, roles, strict=True))
    plain = [m for channel, role in channels if role not in outranked for m in _maps(channel, role, named)]
    if "t2" in named and set(roles) <= {"t1", "t1c", "t2", "pd"} and patch.spans_head:
        # Grey matter is bright on T2 as well: a quarter of a brain without a clear edge is a flood.
        yield Clues([without_fluid(named["t2"], patch)], widest_unclear_mm=70)
        # For a lesion on the midline. Normal fluid is bright here too, but is not round.
        yield Clues(plain, True, least_roundness=0.45, widest_unclear_mm=70)
        return
    yield Clues(plain)
    if "flair" not in named:
        return
    # What FLAIR can miss: a tumour without oedema, a fresh infarct, and whatever an unnamed image shows.
    others = [-channel for channel, role in channels if role in ("adc", None)]
    others += [channel for channel, role in channels if role is None]
    uptake = enhancement(patch, roles)
    yield Clues(others if uptake is None else [uptake, *others], True, least_roundness=0.45, least_width_mm=3)
    if "t2" in named:
        # A cyst or a resection cavity is round, and a ventricle is not.
        yield Clues([named["t2"]], True, least_roundness=0.8, least_width_mm=9)


def _maps(channel: np.ndarray, role: str | None, named: dict[str | None, np.ndarray]) -> list[np.ndarray]:
    if role == "flair" and "t2" in named:
        return [0.75 * channel + 0.35 * np.minimum(named["t2"], _FLUID)]
    if role == "t2" and (t1 := named.get("t1", named.get("t1c"))) is not None:
        # Fluid is darker on T1 than oedema, which gives something like a FLAIR.
        return [np.minimum(channel, _FLUID) + np.minimum(t1 + 1, 0)]
    return [channel] if role in _ALWAYS_BRIGHT else [channel, -channel]


def enhancement(patch: Patch, roles: Roles) -> np.ndarray | None:
    """The uptake of contrast agent, if an image shows it."""
    named = _by_role(patch, roles)
    if "t1c" not in named:
        return None
    # With nothing to subtract, normal tissue must not pass for enhancing just because oedema is darker.
    return named["t1c"] - named["t1"] if "t1" in named else np.maximum(named["t1c"], _WHITE_MATTER)


def infer_roles(patch: Patch, roles: Roles) -> Roles:
    """The roles of three or four unnamed channels, if they relate as brain MR sequences do.

    T2 runs against the others, as it alone shows fluid bright. Outside fluid, FLAIR follows T2 and the T1s
    do not. Vessels give the T1 with contrast agent the longer bright tail.
    """
    if any(roles) or len(roles) not in (3, 4):
        return roles
    values = patch.channels[:, patch.inner]
    if values.shape[1] < 100:
        return roles
    together = _correlations(values)
    t2 = int(together.sum(axis=0).argmin())
    outside_fluid = _correlations(values[:, values[t2] <= np.percentile(values[t2], 65)])[t2]
    flair, *t1s = sorted(set(range(len(roles))) - {t2}, key=lambda channel: -outside_fluid[channel])
    if together[t2, t1s].min() > -0.05 or outside_fluid[flair] < 0.15:
        return roles
    t1s.sort(key=lambda channel: -np.percentile(values[channel], 99.5))
    found = {t2: "t2", flair: "flair", **dict(zip(t1s, ("t1c", "t1"), strict=False))}
    return [found[channel] for channel in range(len(roles))]


def _correlations(values: np.ndarray) -> np.ndarray:
    """Of clipped values, so that the lesion has little say. A constant channel correlates with none."""
    offsets = values.clip(-_FLUID, _FLUID).astype(float)
    offsets -= offsets.mean(axis=1, keepdims=True)
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-6
    return offsets @ offsets.T


def _by_role(patch: Patch, roles: Roles) -> dict[str | None, np.ndarray]:
    """The first channel of each role."""
    return dict(zip(roles[::-1], patch.channels[::-1], strict=True))
