"""From cells back to voxels: each voxel at the border goes to the side that it resembles there."""

import numpy as np
from scipy import ndimage

from ..base.progress import Progress
from ..image.grid import Box, bounding_box
from ..image.morphology import dilate, erode
from ..image.scan import Scan
from .patch import Patch, axis_weights, rescale
from .smoothing import blur

# A voxel belongs to the lesion if this much of it does. Clinicians draw outside the half-way point.
_SHARE = 0.37
_SIDE_CELLS = 1.5
# Where the two sides differ by little more than the root of this, the voxels' own values count for less.
_DOUBT = 3.0
# Below a half, so that the voxels move the border but decide nothing far from it.
_MOST_INFLUENCE = 0.45


def voxel_mask(
    scan: Scan, patch: Patch, mask: np.ndarray, generosity: float, progress: Progress
) -> tuple[Box, np.ndarray]:
    """A box of the scan, and the lesion's voxels in it. `generosity` lowers the share that a voxel needs."""
    cells = bounding_box(mask, 3)
    patch, mask = patch.crop(cells), mask[cells]
    box = _box_of(patch, scan)
    grid, tissue = scan.grid.crop(box), scan.mask[box]
    weights = axis_weights(patch.grid, grid)
    slopes, offset = _unmixing(patch, mask)
    excess = rescale(offset + np.float32(generosity), weights)
    scaling = patch.normalisation
    for channel, slope, centre, scale in zip(
        scan.channels, slopes, scaling.centre, scaling.scale, strict=True
    ):
        progress(0, "Refining the border")
        values = np.zeros(tissue.shape, np.float32)
        np.subtract(channel[box], np.float32(centre), out=values, where=tissue, casting="unsafe")
        excess += values * rescale(slope / np.float32(scale), weights)
    progress(0.6, "Refining the border")
    sigmas = np.where(np.array(grid.shape) > 1, 0.3 * patch.cell_mm / grid.spacing, 0)
    excess = ndimage.gaussian_filter(excess * tissue, sigmas, truncate=2.5).clip(
        -_MOST_INFLUENCE, _MOST_INFLUENCE
    )
    return box, (excess + rescale(_membership(patch, mask), weights) > 0.5) & tissue


def _membership(patch: Patch, mask: np.ndarray) -> np.ndarray:
    """The mask with a soft edge. It reaches into the cells of air beside it, which hold some tissue."""
    return np.where(
        patch.tissue | mask, blur(mask, patch.tissue | mask, 0.7), np.float32(0.6) * dilate(mask, 2)
    )


def _unmixing(patch: Patch, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and an offset that turn a voxel's channels into its share of lesion, less the share it needs."""
    inside, outside = (_local_means(patch, side) for side in (mask, ~mask))
    difference = inside - outside
    slopes = difference / (np.square(difference).sum(axis=0) + _DOUBT)
    return slopes, -(slopes * (outside + _SHARE * difference)).sum(axis=0)


def _local_means(patch: Patch, side: np.ndarray) -> np.ndarray:
    """Each channel's mean over one side, near each cell. Cells on the border are mixed, and count half."""
    weights = patch.tissue * (side.astype(np.float32) + erode(side))
    sigmas = [0, *(_SIDE_CELLS if length > 1 else 0 for length in side.shape)]
    sums = ndimage.gaussian_filter(
        np.concatenate([weights[None], patch.channels * weights]), sigmas, truncate=2.5
    )
    return sums[1:] / np.maximum(sums[0], 1e-6)


def _box_of(patch: Patch, scan: Scan) -> Box:
    """The scan's voxels that the patch overlaps."""
    corners = patch.grid.to_ras(np.stack([np.full(3, -0.49), np.subtract(patch.grid.shape, 0.51)]))
    first, last = np.rint(scan.grid.to_index(corners)).astype(int).clip(0, np.subtract(scan.grid.shape, 1))
    return tuple(slice(start, stop + 1) for start, stop in zip(first, last, strict=True))
