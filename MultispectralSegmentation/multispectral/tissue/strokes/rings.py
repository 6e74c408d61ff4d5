"""A ring of one class around the strokes of all others: its painter is outlining what lies within."""

import numpy as np

from ..voxels import ScanVoxels
from .paint import Strokes

_SECTORS = 16
# A ring may be open at the skin or where the brush was lifted.
_LEAST_CLOSED = 0.75
# Of the strokes in its slice, this share of the others' lies within the ring and of the ring's beyond them.
_MOSTLY = 0.9
# A ring is hollow or close, unlike normal tissue that is painted all over a slice.
_FURTHEST_MM = 30
# With less of the slice beyond it, a ring is the patient's own outermost layer, as the scalp is.
_LEAST_BEYOND = 0.25


def ring_among(voxels: ScanVoxels, strokes: Strokes) -> int | None:
    """The class that forms one on the slice with the most paint, if any does."""
    places = [voxels.places(rows) for rows in strokes]
    counts = [np.bincount(along) for along in np.concatenate(places).T]
    axis = max(range(3), key=lambda axis: counts[axis].max())
    fullest, spacing = int(counts[axis].argmax()), np.delete(voxels.scan.grid.spacing, axis)
    flat = [np.delete(own[own[:, axis] == fullest], axis, 1) * spacing for own in places]
    plane = np.argwhere(np.moveaxis(voxels.scan.mask, axis, 0)[fullest]) * spacing
    for index, ring in enumerate(flat):
        inner = np.concatenate([np.empty((0, 2)), *flat[:index], *flat[index + 1 :]])
        if (
            len(ring)
            and len(inner)
            and _surrounds(*(own - inner.mean(axis=0) for own in (ring, inner, plane)))
        ):
            return index
    return None


def _surrounds(ring: np.ndarray, inner: np.ndarray, plane: np.ndarray) -> bool:
    """Points are millimetres from the middle of `inner`. `plane` has all the voxels of their slice."""
    (ring_sectors, ring_radii), (sectors, radii) = map(_polar, (ring, plane))
    reach = _reach(inner)
    if (radii > _reach(ring)[sectors])[np.isin(sectors, ring_sectors)].mean() < _LEAST_BEYOND:
        return False
    is_closed = len(np.unique(ring_sectors)) >= _LEAST_CLOSED * _SECTORS
    is_beyond = (ring_radii > reach[ring_sectors]).mean() >= _MOSTLY
    return bool(is_closed and is_beyond and np.quantile(ring_radii, _MOSTLY) < reach.max() + _FURTHEST_MM)


def _reach(points: np.ndarray) -> np.ndarray:
    reach = np.zeros(_SECTORS)
    np.maximum.at(reach, *_polar(points))
    return reach


def _polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    turns = np.arctan2(*points.T) / (2 * np.pi) % 1
    return (turns * _SECTORS).astype(int) % _SECTORS, np.hypot(*points.T)
