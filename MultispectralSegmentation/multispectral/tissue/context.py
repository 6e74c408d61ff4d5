"""Haslett's contextual step (first paper): each voxel's posteriors are weighed by its face neighbours.

P(k|v) is multiplied, for each neighbour x, by the sum over l of T(l|k) p(v_x|l), with the transition
T(l|k) = a [l = k] + (1 - a) / K. Along an axis a = strength ** spacing, so `strength` is a at 1 mm.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.progress import Progress, silent
from ..base.threads import map_threads
from ..classifiers.base import winners
from ..image.grid import Grid
from ..image.runs import padded_strides
from ..image.slabs import first_rows, map_masked, map_slabs

_SLAB_VOXELS = 150_000
# At a = 1 one sure neighbour on each side would rule out every class.
_STRONGEST = 0.999
# For the finest axis. On simulated brains the best a is within a factor of two of this at every noise level.
_AGREEMENT_PER_SPECKLE, _STRONGEST_AUTOMATIC = 7.0, 0.65


@dataclass(frozen=True, eq=False)
class Context:
    """`posteriors` are `(classes, voxels of mask)`; divided by `priors` they serve as p(v|l)."""

    posteriors: np.ndarray
    priors: np.ndarray
    mask: np.ndarray
    grid: Grid

    def speckle(self) -> float:
        """The share of voxels whose class differs from the class that both neighbours along an axis have."""
        labels = np.zeros(self.mask.shape, np.uint8)

        def label(planes: slice, rows: slice) -> None:
            labels[planes][self.mask[planes]] = winners(self.posteriors[:, rows]) + 1

        def count(axis: int, planes: slice) -> tuple[int, int]:
            lines = np.moveaxis(labels[planes.start : planes.stop + 2 * (axis == 0)], axis, 0)
            flanked = (lines[:-2] == lines[2:]) & (lines[2:] > 0) & (lines[1:-1] > 0)
            odd = flanked & (lines[1:-1] != lines[2:])
            return int(np.count_nonzero(odd)), int(np.count_nonzero(flanked))

        map_masked(label, self.mask)
        shares = []
        for axis in self.grid.axes:
            if self.grid.spacing[axis] < 1.5 * self._finest_mm:
                odd, flanked = np.sum(map_slabs(partial(count, axis), labels.shape), axis=0)
                shares.append(odd / (flanked or 1))
        return float(np.mean(shares) if shares else 0)

    def automatic_strength(self) -> float:
        """Context mends noise but also erases thin structures, so it grows with the labels' speckle."""
        agreement = min(_AGREEMENT_PER_SPECKLE * self.speckle(), _STRONGEST_AUTOMATIC)
        return float(agreement ** (1 / self._finest_mm))

    @property
    def _finest_mm(self) -> float:
        return float(min(self.grid.spacing[list(self.grid.axes)], default=1))

    def labels(self, strength: float, progress: Progress = silent) -> np.ndarray:
        """Each voxel's winning row."""
        return self._map(strength, winners, progress)

    def probabilities(self, strength: float, progress: Progress = checkpoint) -> np.ndarray:
        """New posteriors `(classes, voxels)`."""
        return self._map(strength, lambda scores: scores / scores.sum(axis=0), progress)

    def _map(
        self, strength: float, finish: Callable[[np.ndarray], np.ndarray], progress: Progress
    ) -> np.ndarray:
        """Slab by slab, so that the dense copy that neighbour look-ups need stays small."""
        starts = first_rows(self.mask)
        example = finish(self.posteriors[:, :1])
        result = np.empty((*example.shape[:-1], starts[-1]), example.dtype)

        def fill(planes: slice) -> None:
            voxels = slice(starts[planes.start], starts[planes.stop])
            scores = self.posteriors[:, voxels]
            if strength > 0:
                support = self._support(planes, starts, strength)
                scores = np.multiply(support, scores, out=support)
            result[..., voxels] = finish(scores)

        thickness = max(4, _SLAB_VOXELS // self.mask[0].size)
        cuts = [slice(k, min(k + thickness, len(self.mask))) for k in range(0, len(self.mask), thickness)]
        map_threads(fill, cuts, progress, "Weighing neighbours")
        return result

    def _support(self, planes: slice, starts: np.ndarray, strength: float) -> np.ndarray:
        """The product over the neighbours, for the mask's voxels in `planes`."""
        classes = len(self.priors)
        first, last = max(planes.start - 1, 0), min(planes.stop + 1, len(self.mask))
        priors = self.priors[:, None].astype(np.float32)
        likelihoods = self.posteriors[:, starts[first] : starts[last]] / priors
        likelihoods *= classes / likelihoods.sum(axis=0)
        rims = (first - planes.start + 1, planes.stop + 1 - last)
        inside = np.pad(self.mask[first:last], (rims, (1, 1), (1, 1)))
        steps = padded_strides(self.mask.shape)
        inside = inside.ravel()
        centre = slice(steps[0], inside.size - steps[0])
        dense = np.ones(inside.size, np.float32)
        support = np.empty((classes, starts[planes.stop] - starts[planes.start]), np.float32)
        factor, product = np.empty_like(dense), np.empty_like(dense[centre])
        agreements = [min(strength ** float(mm), _STRONGEST) for mm in self.grid.spacing]
        for likelihood, row in zip(likelihoods, support, strict=True):
            dense[inside] = likelihood
            product.fill(1)
            last_agreement = None
            for axis in self.grid.axes:
                if agreements[axis] != last_agreement:
                    last_agreement = agreements[axis]
                    np.multiply(dense, last_agreement, out=factor)
                    factor += 1 - last_agreement
                for step in (-steps[axis], steps[axis]):
                    product *= factor[centre.start + step : centre.stop + step]
            row[...] = product[inside[centre]]
        return support
