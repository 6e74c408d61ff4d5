"""What a lesion looks like in this scan: mixtures of all images, fitted inside and around an outline."""

from __future__ import annotations

import numpy as np

from ..classifiers.class_mixtures import ClassMixtures
from ..classifiers.descriptions import Samples
from ..image.grid import Box
from ..image.morphology import dilate, erode
from ..image.smoothing import masked_mean
from .border import Border
from .inputs import COMPRESSION
from .looks import View

# Lengths are in a fortieth of the view, which is a cell in 3D.
_AROUND = 6
_SMOOTHING = 0.6
_SIDES = 1.5
_VOXEL_SMOOTHING = 0.3
_COMPONENTS = 4
_SAMPLE = 1200
# One cell's looks never count for more than these log-odds, so that the network can outvote them.
_CERTAIN = 6.0
_TRUST = 0.6
# A voxel belongs to the lesion if this much of it does. Clinicians draw outside the half-way point.
_SHARE = 0.38
# Where the two sides differ by little more than the root of this, the voxels' own values count for less.
_DOUBT = 0.4
_LOG_ODDS_PER_SHARE = 6.0
_MOST_SHARE = 0.45


class Appearance:
    """Fitted to `mask`, on the cells of `view`. It serves other views of the same lesion too."""

    def __init__(self, view: View, mask: np.ndarray) -> None:
        around = dilate(mask, round(_AROUND * view.fortieth)) & ~mask & view.seen
        sides = [view.features[:, side].T for side in (around, mask)]
        samples = [Samples(side[:: len(side) // _SAMPLE + 1]) for side in sides if len(side)]
        self._mixtures = ClassMixtures(samples, most=_COMPONENTS) if len(samples) == 2 else None

    def odds(self, view: View, network_odds: np.ndarray) -> np.ndarray:
        """The network's log-odds as the prior, with the looks of the cells that it is unsure of."""
        unsure = np.abs(network_odds) < 2 * _TRUST * _CERTAIN
        if self._mixtures is None or not unsure.any():
            return network_odds
        outside, inside = self._mixtures.log_densities(view.features[:, unsure].T)
        looks = np.zeros_like(network_odds)
        looks[unsure] = (inside - outside).clip(-_CERTAIN, _CERTAIN)
        return network_odds + _TRUST * masked_mean(looks, unsure, _SMOOTHING * view.fortieth) * unsure


def voxel_mask(view: View, odds: np.ndarray, mask: np.ndarray, crop: Box) -> np.ndarray:
    """The voxels of the cells `mask`, in the box of the cells `crop`.

    Each one at the border is unmixed between the two sides as they look just there.
    """
    # In a close view, the border's doubt is as wide as a voxel, however small the cells are.
    width = max(view.fortieth, 1 / view.cell)
    steps = round(width)
    cells, mask, seen, features = (
        view.cells.crop(crop),
        mask[crop],
        view.seen[crop],
        _linear(view.features[:, *crop]),
    )
    odds = np.where(mask, odds[crop].clip(0.1, 8), -np.abs(odds[crop]).clip(0.1, 8))
    border = Border.of(cells, dilate(mask, steps) & dilate(~mask, steps), seen)
    inside, outside = (
        masked_mean(features, seen * (side.astype(np.float32) + erode(side)), _SIDES * width)
        for side in (mask, ~mask)
    )
    difference = inside - outside
    slopes = difference / (np.square(difference).sum(axis=0) + _DOUBT)
    prior, offset, *voxel_slopes = border.spread(
        np.array([odds, (slopes * (outside + _SHARE * difference)).sum(axis=0), *slopes])
    )
    excess = (_linear(view.voxel_features(cells.box, border.mask)) * voxel_slopes).sum(axis=0) - offset
    scores = prior * view.fortieth / width + _LOG_ODDS_PER_SHARE * excess.clip(-_MOST_SHARE, _MOST_SHARE)
    sigma = _VOXEL_SMOOTHING * view.span / 40 / view.images.spacing
    voxels = cells.nearest(mask)
    voxels[border.mask] = border.posteriors(np.array([0 * scores, scores]), sigma)[1] > 0.5
    return voxels


def _linear(features: np.ndarray) -> np.ndarray:
    """Tissues mix in intensities. Half-way between compressed ones lies outside a bright lesion."""
    return COMPRESSION * np.sinh(features / COMPRESSION)
