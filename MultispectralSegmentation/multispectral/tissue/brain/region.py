"""Whether a scan is a brain, and which tissues the anatomy expects in its voxels."""

from collections.abc import Sequence

import numpy as np

from ...anatomy.head import Anatomy
from ...anatomy.parts import NoHead, anatomy_of
from ...base.progress import Progress
from ...image.resampling import resample_image, resample_mask
from ...image.scan import Scan
from ...image.slabs import gathered
from ...image.volume import Volume
from ...lesion.overview import role_by_units

# A mask is a brain's if this much of it lies in the brain, and it holds this much of the brain: a hemisphere
# does, and a tumour's region does not.
_LEAST_INSIDE, _LEAST_HELD = 0.75, 0.3
# An image has lost its skull if this much of what it shows is brain. With the skull it is under two thirds.
_STRIPPED = 0.9
_PARTS = ("grey", "white", "lesion", "cerebellum")


def head_of(images: Sequence[Volume], progress: Progress) -> Anatomy | None:
    """None, unless an MR image shows a head."""
    scans = [image for image in images if role_by_units(image) not in ("ct", "pet")]
    try:
        return anatomy_of(scans, progress) if scans else None
    except NoHead:
        return None


def brain_scan(images: Sequence[Volume], head: Anatomy) -> Scan:
    """A skull-stripped image keeps its own outline, so that nothing is lost at the rim."""
    every_third = np.s_[::3, ::3, ::3]
    sparse = Scan.from_images([images[0].crop(every_third), *images[1:]])
    is_stripped = resample_mask(head.brain, sparse.grid)[sparse.mask].mean() > _STRIPPED
    return Scan.from_images(images, None if is_stripped else head.brain)


def is_brain(head: Anatomy, scan: Scan) -> bool:
    """Whether the scan's mask is that of a brain."""
    inside = np.count_nonzero(resample_mask(head.brain, scan.grid) & scan.mask)
    held = inside * scan.grid.voxel_ml / max(np.count_nonzero(head.brain.array) * head.grid.voxel_ml, 1)
    return bool(inside >= _LEAST_INSIDE * np.count_nonzero(scan.mask) and held >= _LEAST_HELD)


def expected_tissues(head: Anatomy, scan: Scan) -> np.ndarray:
    """The chances `(grey, white, lesion, cerebellum; voxels)`."""
    chances = np.empty((len(_PARTS), np.count_nonzero(scan.mask)), np.float32)
    for part, row in zip(_PARTS, chances, strict=True):
        np.fmax(gathered(resample_image(head.chances(part), scan.grid), scan.mask, row), 0, out=row)
    return chances
