"""The core of a tumour: what enhances and what that encloses, or else its most abnormal part."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..base.progress import Progress
from ..image.morphology import dilate
from .appearance import CERTAIN, Appearance, squash
from .contrast import Roles, enhancement
from .outline import Outline
from .patch import Patch
from .shapes import body_of, enclosure, roundness
from .smoothing import blur, boundary_costs, flatten
from .window import Window

# A rim's threshold, as a share of the way from oedema to its bright part. It is low, as rims are thin.
_RIM = 0.3
_FAINT_RIMS = (0.3, 0.45)
# The share of rays that must meet the rim. It has gaps, and none where the tumour meets the surface.
_ENCLOSED = 0.65
_ROUNDS = 2
# Less uptake or clarity than this is noise, vessels or a poor match of the two T1 images.
_LEAST_UPTAKE = 1.5
_LEAST_CLARITY = 3.0
_NEAR_MM = 6
# An enhancing part below this share of the whole lesion may be a mere speck.
_SPECK = 0.03
_MAIN_PART = 0.06
_REACH_MM = 70
# Of the outermost tissue, this share or more outshines the brain if the scalp is still there.
_FAT_SHARE = 0.25
_LEAST_ROUNDNESS = 0.3


def outline_core(
    whole: Outline, roles: Roles, seed: np.ndarray, window: Window, progress: Progress
) -> Outline:
    """The core within the outline of a whole lesion. With no image that shows oedema, they are one."""
    allowed = dilate(whole.mask) & whole.patch.tissue & window.holds(whole.patch.grid)
    core = _enhancing(whole.patch, whole.mask, allowed, roles, seed, progress)
    if core is not None and _is_speck(core, whole, seed, window):
        core = None
    core = core or _enhancing_elsewhere(whole, allowed, roles, progress)
    if core is not None or ("flair" not in roles and "t2" not in roles):
        return core or whole
    return replace(_without_enhancement(whole, roles, allowed, seed) or whole, estimated=True)


def outline_enhancing(
    patch: Patch, roles: Roles, seed: np.ndarray, window: Window, progress: Progress
) -> Outline | None:
    """The core, with no whole lesion to look in. Only its round shape then tells it from vessels and dura."""
    box, searched = Window(seed, 2 * _REACH_MM).box(patch.grid), _below_scalp(patch, roles, seed)
    patch = patch.crop(box)
    allowed = searched[box] & window.holds(patch.grid)
    core = _enhancing(patch, patch.tissue, allowed, roles, seed, progress) if allowed.any() else None
    return (
        core if core is not None and roundness(core.mask) >= _LEAST_ROUNDNESS and core.width_mm > 8 else None
    )


def _below_scalp(patch: Patch, roles: Roles, seed: np.ndarray) -> np.ndarray:
    """The tissue without a layer of bright fat around it, which would pass for a rim that encloses all."""
    t1c, below = patch.channels[roles.index("t1c")], dilate(patch.inner, 1, patch.tissue)
    outer = t1c[patch.tissue & ~below]
    has_fat = outer.size and (outer > np.percentile(t1c[below], 90)).mean() > _FAT_SHARE
    return below if has_fat and below[patch.cell_at(seed)] else patch.tissue


def _is_speck(core: Outline, whole: Outline, seed: np.ndarray, window: Window) -> bool:
    """Even a tumour that hardly enhances has spots that do. The click or window shows if more is meant."""
    if np.count_nonzero(core.mask) > _SPECK * np.count_nonzero(whole.mask):
        return False
    return core.gap_mm(seed) > core.patch.cell_mm or 0 < window.reach(core.patch.grid)[core.mask].max() < 0.25


def _enhancing_elsewhere(
    whole: Outline, allowed: np.ndarray, roles: Roles, progress: Progress
) -> Outline | None:
    """The lesion's main enhancing part, for a click in its oedema or in tumour that does not enhance."""
    patch, uptake = whole.patch, enhancement(whole.patch, roles)
    # Without a T1 to subtract, a rim that the click misses is too often just part of a fainter one.
    if uptake is None or "t1" not in roles:
        return None
    strongest = np.where(whole.mask & allowed, blur(uptake, whole.mask, 2), -np.inf).argmax()
    point = patch.grid.to_ras(np.unravel_index(strongest, uptake.shape))
    core = _enhancing(patch, whole.mask, allowed, roles, point, progress)
    return core if core and np.count_nonzero(core.mask) > _MAIN_PART * np.count_nonzero(whole.mask) else None


def _enhancing(
    patch: Patch, lesion: np.ndarray, allowed: np.ndarray, roles: Roles, seed: np.ndarray, progress: Progress
) -> Outline | None:
    uptake = enhancement(patch, roles)
    if uptake is None:
        return None
    distances = patch.distances_mm(seed)
    for rim in _rims(lesion, uptake, allowed, distances):
        progress(0, "Outlining the core")
        rough, enclosed = _close(rim, allowed, distances)
        core = _redraw(patch, lesion, rough, 2 * (enclosed - _ENCLOSED), uptake, allowed)
        if core and core.clarity >= _LEAST_CLARITY and core.gap_mm(seed) <= max(core.width_mm / 3, 3):
            return core
    return None


def _rims(
    lesion: np.ndarray, uptake: np.ndarray, allowed: np.ndarray, distances: np.ndarray
) -> Iterator[np.ndarray]:
    """The enhancing cells: first as for a large ring, then as for a small or faint nodule at the click."""
    oedema, typical = np.percentile(uptake[lesion], [25, 50])
    top = np.percentile(uptake[allowed & (distances <= max(25, distances[allowed].min()))], 98)
    rough, _ = _close((uptake > oedema + _RIM * (top - oedema)) & allowed, allowed, distances)
    if rough.any() and (rise := np.percentile(uptake[rough], 90) - oedema) > _LEAST_UPTAKE:
        yield (uptake > oedema + _RIM * rise) & allowed
    smooth = blur(uptake, allowed, 0.7)
    if (rise := smooth[distances <= 2 * _NEAR_MM].max() - typical) > _LEAST_UPTAKE:
        yield from ((smooth > typical + share * rise) & allowed for share in _FAINT_RIMS)


def _close(rim: np.ndarray, allowed: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The body that a rim encloses at the click, and how well it encloses each cell."""
    enclosed = enclosure(rim, 32)
    return body_of((rim | (enclosed >= _ENCLOSED)) & allowed, distances <= _NEAR_MM), enclosed


def _without_enhancement(
    whole: Outline, roles: Roles, allowed: np.ndarray, seed: np.ndarray
) -> Outline | None:
    """Tumour is darker on T1 than its oedema, deeper in the lesion, and where the user clicked."""
    patch = whole.patch
    t1 = next((roles.index(role) for role in ("t1", "t1c") if role in roles), None)
    abnormal = blur(whole.contrast if t1 is None else -patch.channels[t1], patch.tissue, 1)
    depth = blur(whole.mask, patch.tissue, 4)
    darker, deeper, nearer = (
        _standardised(values, whole.mask) for values in (abnormal, depth, -patch.distances_mm(seed))
    )
    # The constant keeps about two thirds of the lesion.
    rank = darker + (deeper + nearer) / 2 + 0.5
    return _redraw(
        patch, whole.mask, (rank > 0) & whole.mask, 2 * rank.clip(-1, 1), abnormal, allowed & whole.mask
    )


def _standardised(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return (values - values[mask].mean()) / max(values[mask].std(), 0.05)


def _redraw(
    patch: Patch,
    lesion: np.ndarray,
    rough: np.ndarray,
    prior: np.ndarray,
    contrast: np.ndarray,
    allowed: np.ndarray,
) -> Outline | None:
    """As the whole lesion is grown, but against oedema as well as normal tissue, and with prior log-odds."""
    features = squash(patch.channels)
    costs = boundary_costs(0.7 * contrast, patch.tissue)
    mask = rough
    for _ in range(_ROUNDS):
        rest = patch.tissue & ~dilate(mask)
        if not mask.any() or not rest.any():
            return None
        appearance = Appearance.learn(
            features, (mask, 3), (rest & lesion, 2 if (rest & ~lesion).any() else 5), (rest & ~lesion, 4)
        )
        odds = appearance.log_odds(features, dilate(allowed, 3) & patch.tissue) + prior
        score = flatten(np.where(allowed, odds, (odds - 1).clip(-CERTAIN, -1)), costs, 1)
        mask = body_of((score > 0) & allowed, rough) & allowed
    contrast = blur(contrast, patch.tissue, 0.7)
    return Outline(patch, mask, score, costs, contrast) if mask.any() else None
