"""Training strokes such as a user would paint on a phantom."""

import numpy as np

from ..image.segmentation import Segmentation
from .anatomy import Tissue
from .scanner import Phantom

_BRUSH_MM = 6.0
_GAP_MM = 6.0


def example_strokes(phantom: Phantom) -> Segmentation:
    """Bands of paint on three orthogonal slices through the lesion, with the truth's labels and names.

    Every tissue in view is painted, away from its edges where it is thick enough. Skull and scalp are
    painted only if the images show them.
    """
    from scipy import ndimage

    labels, grid = phantom.truth.layers[0], phantom.truth.grid
    lesion = np.isin(labels, (Tissue.NECROSIS, Tissue.INFARCT))
    centre = np.argwhere(lesion).mean(axis=0) if lesion.any() else grid.to_index(phantom.seed)
    visible = labels * (phantom.images[0].array != 0)
    painted = np.zeros_like(labels)
    for axis, index in enumerate(np.rint(centre).astype(int)):
        plane, canvas = np.moveaxis(visible, axis, 0)[index], np.moveaxis(painted, axis, 0)[index]
        position = np.tensordot(np.delete(grid.spacing, axis), np.indices(plane.shape), 1) / np.sqrt(2)
        bands = position % (_BRUSH_MM + _GAP_MM) < _BRUSH_MM
        for segment in phantom.truth.segments:
            tissue = plane == segment.label
            inner = ndimage.binary_erosion(tissue)
            canvas[bands & (inner if 8 * inner.sum() > tissue.sum() else tissue)] = segment.label
    segments = [segment for segment in phantom.truth.segments if (painted == segment.label).any()]
    return Segmentation([painted], grid, segments, "The example strokes")
