"""Smoothing that stays within the tissue, and smoothing that stops at edges."""

import numpy as np
from scipy import ndimage

from ..image.morphology import neighbour_pairs

_STEPS = 25
_STEP_SIZE = 0.3


def blur(values: np.ndarray, within: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian mean over the cells of `within`, and 0 elsewhere."""
    sigmas = [sigma if side > 1 else 0 for side in values.shape]
    weights = within.astype(np.float32)
    total, weight = (
        ndimage.gaussian_filter(array, sigmas, truncate=2.5) for array in (values * weights, weights)
    )
    return total * weights / np.maximum(weight, 1e-6)


def boundary_costs(guide: np.ndarray, tissue: np.ndarray) -> list[np.ndarray]:
    """A boundary's cost between neighbours: 1 where `guide` is flat, half at a step of 1, 0 beside air."""
    return [
        (tissue[here] & tissue[there]) / (1 + np.square(guide[there] - guide[here]))
        for here, there in neighbour_pairs(guide.shape)
    ]


def flatten(evidence: np.ndarray, costs: list[np.ndarray], strength: float) -> np.ndarray:
    """Weighted total-variation smoothing (Rudin, Osher and Fatemi 1992), by projected steps on its dual.

    At convergence, each threshold of the result is the minimum graph cut for the evidence less that
    threshold (Chambolle 2005). So one solution holds the strict and the generous outlines as well.
    """
    result = evidence.copy()
    limits = [(-strength * cost, strength * cost) for cost in costs]
    flows = [np.zeros_like(cost) for cost in costs]
    pairs = neighbour_pairs(evidence.shape)
    for _ in range(_STEPS):
        for axis, (here, there) in enumerate(pairs):
            flow = result[there] - result[here]
            flow *= _STEP_SIZE
            flow += flows[axis]
            np.maximum(flow, limits[axis][0], out=flow)
            np.minimum(flow, limits[axis][1], out=flow)
            change = np.subtract(flow, flows[axis], out=flows[axis])
            result[here] += change
            result[there] -= change
            flows[axis] = flow
    return result
