"""Further clicks. A seed adds and an exclusion removes, each around its own place."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..image.morphology import dilate, erode, pieces_touching
from .appearance import squash
from .outline import Outline
from .shapes import Cell, distances_from, gap
from .smoothing import flatten
from .window import Window

# A click's influence fades over this many cells, plus so many for each cell that it lies from the border.
_RADIUS = 2.5
_RADIUS_PER_DEPTH = 2.5
_DEEPEST_CELLS = 12
# Cells that differ from the clicked ones by this many deviations feel a little over half of it.
_LIKENESS = 0.8
# The log-odds that the click's own cell is given.
_CONVICTION = 1.7
# Contrast below this is that of normal tissue.
_ORDINARY = 0.6
_GENEROSITY_PER_CLICK = 0.08


def correct(
    outline: Outline, seeds: Sequence[np.ndarray], exclusions: np.ndarray, window: Window
) -> tuple[np.ndarray, float]:
    """The outline's mask, changed until it holds every seed and no exclusion, and its border's generosity.

    A user who has to add more than remove draws more widely than we do, and the reverse. Points are RAS.
    """
    patch = outline.patch
    wishes = {patch.cell_at(point): False for point in exclusions if patch.holds(point)}
    wishes |= {patch.cell_at(point): True for point in seeds}
    seeded = np.zeros_like(outline.mask)
    seeded[tuple(np.transpose([cell for cell, inside in wishes.items() if inside]))] = True
    allowed = window.holds(patch.grid) | seeded
    mask, balance = outline.mask, 0
    # No click's change reaches an opposed click, so each is put right once.
    while wrong := {
        cell: gap(mask == inside, cell) for cell, inside in wishes.items() if mask[cell] != inside
    }:
        cell = max(wrong, key=wrong.__getitem__)
        inside = wishes[cell]
        opposed = [other for other in wishes if wishes[other] != inside]
        mistake = _mistake(outline, mask == inside, cell, 1 if inside else -1, opposed)
        mask = mask | (mistake & allowed) if inside else mask & ~mistake
        balance += 1 if inside else -1
    cut_off = pieces_touching(mask, dilate(outline.mask & ~mask))
    return pieces_touching(mask, seeded) | (mask & ~cut_off), _GENEROSITY_PER_CLICK * min(max(balance, -2), 2)


def _mistake(
    outline: Outline, right: np.ndarray, cell: Cell, sign: int, opposed: Sequence[Cell]
) -> np.ndarray:
    """The cells that are wrong for the same reason as the clicked one. `right` is the side that they join."""
    distances = distances_from(cell, right.shape)
    depth = min(gap(right, cell), _DEEPEST_CELLS)
    free = ~right & outline.patch.tissue
    for other in opposed:
        free &= distances < 2 * distances_from(other, right.shape)
    clicked = (distances <= 1.5) & free
    clicked[cell] = True
    nearness = np.exp(-0.5 * np.square(distances / _radius(outline, clicked, depth, sign)))
    score = sign * outline.score
    # A core is only estimated where the images do not show it, so there place alone counts.
    likeness = 1 if outline.estimated else _likeness(outline, clicked, sign)
    push = (max(-score[clicked].mean(), 0) + _CONVICTION) * nearness * likeness
    odds = np.where(right, np.maximum(score + push, 0.5), np.minimum(score, 0) + push).astype(np.float32)
    surely = distances <= min(0.6 * depth, 2.5)
    changed = ((flatten(odds, outline.costs, 1) > 0) | surely) & free
    body = pieces_touching((erode(changed | right) & changed) | surely, surely)
    return pieces_touching(dilate(body, 2, changed), surely) | (distances == 0)


def _radius(outline: Outline, clicked: np.ndarray, depth: float, sign: int) -> float:
    """How far a click reaches, in cells. The deeper the error, the wider it is."""
    if sign < 0:
        # One exclusion must not take most of the lesion with it.
        return min(_RADIUS + _RADIUS_PER_DEPTH * depth, outline.width_mm / outline.patch.cell_mm / 2)
    if outline.contrast[clicked].mean() < _ORDINARY and not outline.estimated:
        # Half the brain is like this seed, so it adds a bulge, or if it lies apart a spot.
        depth = min(depth, 2.5) if depth < 5 else 0
    return _RADIUS + _RADIUS_PER_DEPTH * depth


def _likeness(outline: Outline, clicked: np.ndarray, sign: int) -> np.ndarray:
    """From 0 to 1. What is brighter than a seed, or darker than an exclusion, is no less like it for that."""
    features = squash(outline.patch.channels)
    in_channels = np.square(features - features[:, clicked].mean(axis=1)[:, None, None, None]).mean(axis=0)
    in_contrast = np.square(np.minimum(sign * (outline.contrast - outline.contrast[clicked].mean()), 0))
    return np.exp(-0.5 * (0.4 * in_channels + 0.6 * in_contrast) / _LIKENESS**2)
