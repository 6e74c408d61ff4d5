"""What the commands that take several label files read from them."""

import os
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..base.errors import InputError
from ..image.given_masks import as_mask
from ..image.segmentation import Segment, Segmentation
from ..image.sparse import Patch
from ..image.structures import Structure, structures_of
from .paths import PathLike, existing, stem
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
            labels = read_segmentation(path, like=like)
            if len(labels.segments) == 1:
                only = replace(labels.cropped(labels.segments[0]), name=stem(file), source=os.fspath(path))
                return [Structure(only.name, only)]
            if _are_labels(labels):
                pairs = zip(structures_of(labels), labels.segments, strict=True)
                return [Structure(_name(segment, stem(file)), one.mask) for one, segment in pairs]
    mask = read_mask(path, like=like)
    box, inside = Patch.at((0, 0, 0), mask.array)
    return [Structure(name or mask.name, replace(mask, array=inside, grid=mask.grid.crop(box)))]


def read_merged(path: PathLike, *, like: OnGrid | None = None) -> Segmentation:
    """A mask as the only segment."""
    mask = read_mask(path, like=like)
    return Segmentation.from_mask(mask, mask.name)


def _name(segment: Segment, file_name: str) -> str:
    return segment.name if segment.is_named else f"{file_name[:48]}_{segment.label}"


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
