"""The marks that a user might make on a known lesion, and the score of an outline of it."""

from dataclasses import dataclass, replace

import numpy as np
from common import dice
from scipy import ndimage

from multispectral import Grid
from multispectral.image.grid import bounding_box


@dataclass
class Lesion:
    """The largest lesion of a reference. The `others` count neither way."""

    grid: Grid
    mask: np.ndarray
    others: np.ndarray

    @classmethod
    def largest(cls, grid, reference):
        pieces, _ = ndimage.label(reference, np.ones((3, 3, 3)))
        mask = pieces == np.bincount(pieces[reference]).argmax()
        return cls(grid, mask, reference & ~mask)

    def dice(self, result):
        return dice(self.mask, (result.array > 0) & ~self.others)

    def clicks(self, random, count, least_depth):
        """Random voxels that lie at least this share of the greatest depth inside."""
        grid, depth = self._depth(self.mask)
        return grid.to_ras(
            random.choice(np.argwhere((depth > 0) & (depth >= least_depth * depth.max())), count)
        )

    def box(self, random):
        """The rectangle around its largest slice, up to 10% loose on each side."""
        k = np.count_nonzero(self.mask, axis=(1, 2)).argmax()
        voxels = np.argwhere(self.mask[k])
        low, high = voxels.min(axis=0) - 0.5, voxels.max(axis=0) + 0.5
        slack = random.uniform(0, 0.1, (2, 2)) * (high - low)
        return self.grid.to_ras([[k, *(low - slack[0])], [k, *(high + slack[1])]])

    def corrected(self, settings, result):
        """One more click, at the deepest point of the deeper error."""
        found = (result.array > 0) & ~self.others
        (missed, seed), (leaked, exclusion) = map(self._deepest, (self.mask & ~found, found & ~self.mask))
        if missed >= leaked:
            return replace(settings, seeds=[*settings.seeds, seed]) if missed else settings
        return replace(settings, exclusions=[*settings.exclusions, exclusion])

    def _depth(self, mask):
        box = bounding_box(mask, 1)
        return self.grid.crop(box), ndimage.distance_transform_edt(mask[box], self.grid.spacing)

    def _deepest(self, mask):
        if not mask.any():
            return 0, None
        grid, depth = self._depth(mask)
        return depth.max(), grid.to_ras(np.unravel_index(depth.argmax(), depth.shape))
