"""What a cohort keeps of a detection."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..image.segmentation import Segmentation
from ..workflows.detect import Detection


def without_lone_seeds(detection: Detection, seeds: Sequence[Sequence[float]]) -> Segmentation:
    """A seed that finds nothing leaves its voxel, of which the next job would make a GTV."""
    segmentation = detection.segmentation
    labels = segmentation.layers[0] * detection.found
    for seed in seeds:
        # Rounded twice, as the detector does.
        voxel = np.rint(segmentation.grid.to_index(seed).round(3)).astype(int)
        around = labels[tuple(slice(max(index - 1, 0), index + 2) for index in voxel)]
        if np.count_nonzero(around) == 1:
            labels[tuple(voxel)] = 0
    return replace(segmentation, layers=[labels])
