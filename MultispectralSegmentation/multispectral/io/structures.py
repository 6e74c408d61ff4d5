"""What the commands that take several label files read from them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..base.errors import InputError
from ..image.given_masks import as_mask
from ..image.segmentation import Segment, Segmentation
from ..image.sparse import Patch
from ..image.structures import Structure, structures_of
from .paths import PathLike, existing, is_dicom, stem
from .reading import OnGrid, has_named_segments, read_mask, read_segmentation

# Enough voxels to tell labels from a probability map.
_SAMPLE_VOXELS = 2**24


def read_structures(path: PathLike, name: str = "", *, like: OnGrid | None = None) -> list[Structure]:
    """One structure called `name`. Without a name, one for each segment or label. Masks are cropped."""
    file, choice = existing(path)
    if not name and has_named_segments(path):
        return structures_of(read_segmentation(path, like=like))
    if not name and not choice:
        with suppress(InputError):  # it may still be a mask
            if _are_labels(labels := read_segmentation(path)):
                pairs = zip(structures_of(labels), labels.segments, strict=True)
                return [Structure(_name(segment, stem(file)), one.mask) for one, segment in pairs]
    mask = read_mask(path, like=like)
    box, inside = Patch.at((0, 0, 0), mask.array)
    return [Structure(name or mask.name, replace(mask, array=inside, grid=mask.grid.crop(box)))]


def read_pair(first: PathLike, second: PathLike, *, merged: bool) -> tuple[Segmentation, Segmentation]:
    """Two segmentations. Contours whose series is absent are drawn on the grid of the other.

    If each is to be `merged` into one mask, a plan's structure must be chosen as for any mask.
    """

    def read(path: PathLike, like: Segmentation | None) -> Segmentation:
        if merged and is_dicom(existing(path)[0]):
            mask = read_mask(path, like=like)
            return Segmentation.from_mask(mask, mask.name)
        return read_segmentation(path, like=like)

    if is_dicom(existing(first)[0]) and not is_dicom(existing(second)[0]):
        return read(first, other := read(second, None)), other
    return (one := read(first, None)), read(second, one)


def _name(segment: Segment, file_name: str) -> str:
    return f"{file_name[:48]}_{segment.label}" if segment.name == f"Label {segment.label}" else segment.name


def _are_labels(labels: Segmentation) -> bool:
    """Whether there are several, and they are not the levels of a probability map or an image."""
    if len(labels.segments) < 2:
        return False
    volume = labels.labels
    counts = np.array([np.count_nonzero(plane) for plane in volume.array])
    planes = max(_SAMPLE_VOXELS // volume.array[0].size, 1)
    start = int(np.convolve(counts, np.ones(min(planes, len(counts))), "valid").argmax())
    fullest = volume.crop(np.s_[start : start + planes, :, :])
    return np.count_nonzero(as_mask(fullest).array) == counts[start : start + planes].sum()
