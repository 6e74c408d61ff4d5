"""Fluid, grey and white matter: a mixture with blends, whose weights follow the anatomy from voxel to voxel.

In coarse voxels hardly any cortex is pure. Given a spread of its own, fluid then widens over the blends and
takes the outer cortex, and grey matter shrinks onto the brightest of its voxels. So the tissues share one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...classifiers.base import softmax
from ...classifiers.gaussian import (
    density_coefficients,
    floored,
    parameters_from_sums,
    weighted_moments,
)
from ...classifiers.partial_volume import Tissues

FLUID, GREY, WHITE = range(3)
# The anatomy never makes a tissue less likely than this.
_DOUBT = 0.02
# At the start a voxel counts for a tissue by its chance to this power.
_SURENESS = 4
_RARE_WALL = 0.1
# Anatomical labels keep narrow sulci in the cortex, the gyri's thin cores in the white matter, and the
# cerebellum's in its cortex. In coarse voxels none of these is pure, so the tissue that fills most of a voxel
# is not its label. These odds of fluid, grey and white matter were set on real heads to make up for that.
_FINE_MM, _COARSE_MM = 1.2, 2.0
_FINE_ODDS, _COARSE_ODDS, _CEREBELLAR_WHITE_ODDS = (1, 1, 0.53), (0.1, 1, 4), 0.1
_FINE_TRUST = 0.3
# In units of a channel's variance.
LEAST_VARIANCE = 1e-3


def tissue_chances(expected: np.ndarray) -> np.ndarray:
    """`(fluid, grey, white; n)` for voxels that are normal, from the rows of `expected_tissues`."""
    chances = np.stack([np.maximum(1 - expected[:3].sum(axis=0), 0), *expected[:2]]) + np.float32(1e-3)
    return chances / chances.sum(axis=0)


def trust_in_anatomy(finest_mm: float) -> float:
    """Its cells are 2 mm wide, and blur what finer voxels show."""
    return float(np.interp(finest_mm, (_FINE_MM, _COARSE_MM), (_FINE_TRUST, 1)))


def leanings(finest_mm: float, cerebellum: np.ndarray) -> np.ndarray:
    """Factors `(tissues, n)` on the posteriors, for voxels that a border runs through."""
    coarseness = np.interp(finest_mm, (_FINE_MM, _COARSE_MM), (0, 1))
    logarithms = (1 - coarseness) * np.log(_FINE_ODDS) + coarseness * np.log(_COARSE_ODDS)
    factors = np.repeat(np.exp(logarithms, dtype=np.float32)[:, None], len(cerebellum), axis=1)
    if coarseness:
        factors[WHITE] *= np.exp(np.float32(coarseness * np.log(_CEREBELLAR_WHITE_ODDS)) * cerebellum)
    return factors


@dataclass(frozen=True, eq=False)
class NormalTissues:
    """Of standardised points. `terms` are their `quadratic_terms`, and `chances` their `tissue_chances`."""

    tissues: Tissues

    @classmethod
    def start(cls, points: np.ndarray, chances: np.ndarray, normal: np.ndarray) -> NormalTissues:
        _, means, covariances = weighted_moments(points.T, (chances * normal) ** _SURENESS + 1e-12)
        shared = floored(covariances[[GREY, WHITE]].mean(axis=0), LEAST_VARIANCE)
        start = Tissues.start(np.ones(3) / 3, means, np.array([shared] * 3))
        # Fluid meets white matter only at the ventricles. On one channel that blend is just like grey matter.
        is_wall = start.fractions[:, FLUID] * start.fractions[:, WHITE] > 0
        if len(points) == 1:
            return cls(start.taken(~is_wall))
        return cls(replace(start, weights=start.weights * np.where(is_wall, _RARE_WALL, 1)))

    @cached_property
    def members(self) -> np.ndarray:
        """`(tissues, components)`: 1 where the tissue fills most of the component."""
        return (self.tissues.fractions.T > 0.5).astype(np.float32)

    def priors(self, chances: np.ndarray, trust: float = 1) -> np.ndarray:
        """`(components, n)`. A blend's is the geometric mean of its tissues', to the power `trust`."""
        priors = (trust * self.tissues.fractions).astype(np.float32) @ np.log(chances + np.float32(_DOUBT))
        priors += np.log(self.tissues.weights + 1e-12).astype(np.float32)[:, None]
        softmax(priors)
        return priors

    def expect(self, terms: np.ndarray, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The components' posteriors, and each point's log density."""
        scores = self._coefficients @ terms
        scores += np.log(priors)
        return scores, softmax(scores)

    def improved(self, terms: np.ndarray, weights: np.ndarray, priors: np.ndarray) -> NormalTissues:
        """The M step, from posteriors that are weighted by how normal each point is."""
        old, counted = self.tissues, weights.sum(axis=0)
        sums = (weights @ terms.T).astype(float) / counted.sum()
        totals, centres, scatters = parameters_from_sums(sums, old.means.shape[1])
        new = old.improved(totals, centres, scatters)
        shares = old.weights * new.weights / old.evened(priors @ counted)
        covariances = floored(_shared(new.means, new.covariances), LEAST_VARIANCE)
        return NormalTissues(replace(new, weights=shares / shares.sum(), covariances=covariances))

    @cached_property
    def _coefficients(self) -> np.ndarray:
        _, means, covariances = self.tissues.components()
        return density_coefficients(np.ones(len(means)), means, covariances).astype(np.float32)


def _shared(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """One spread for grey and white matter, and for fluid the same one in the direction that tells it apart.

    In other directions fluid keeps its own, as it holds vessels, membranes and flow.
    """
    solid, fluid = covariances[[GREY, WHITE]].mean(axis=0), covariances[FLUID]
    apart = np.linalg.solve(solid + fluid, means[FLUID] - means[GREY])
    pair = np.array([fluid, solid])
    along = pair @ apart
    variances = along @ apart + 1e-30
    common = (variances[0] + 2 * variances[1]) / 3
    pair += along[:, :, None] * along[:, None] * ((common / variances - 1) / variances)[:, None, None]
    return pair[[0, 1, 1]]
