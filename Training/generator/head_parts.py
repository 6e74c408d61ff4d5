"""The parts of a labelled head, as signed distances, and the brain's own axes."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from multispectral.image.grid import bounding_box
from multispectral.image.morphology import dilate

PARTS = ("brain", "left", "below tentorium", "bridge", "cerebellum", "brainstem", "ventricles")
_LEFT = (2, 3, 4, 5, 10, 11, 12, 13, 17, 18, 25, 26, 28, 30, 31)
_RIGHT = (41, 42, 43, 44, 49, 50, 51, 52, 53, 54, 57, 58, 60, 62, 63)
_CEREBELLUM = (7, 8, 46, 47)
_BRAINSTEM = 16
_VENTRICLES = (4, 5, 14, 15, 31, 43, 44, 63, 72, 136, 137, 163, 164)
# What lies on the midline only where the two sides are joined.
_JOINING = (2, 41, 4, 43, 14, 10, 49, 28, 60, 85, _BRAINSTEM)
_STEPS_PER_MM = 4


def part_table(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(k, j, i, PARTS)` for `in_mm`, and the 3x4 matrix from a voxel to its place in the head."""
    tissue = np.isin(labels, (*_LEFT, *_RIGHT, *_CEREBELLUM, *_VENTRICLES, _BRAINSTEM))
    box = bounding_box(tissue, 14)
    near = labels[box]
    to_left, to_right, to_stem, to_cerebellum = (
        distance_to(np.isin(near, numbers)) for numbers in (_LEFT, _RIGHT, _BRAINSTEM, _CEREBELLUM)
    )
    ventricles = np.isin(near, _VENTRICLES)
    depths = {
        "brain": _closed(distance_to(tissue[box]), 4),
        "left": ndimage.gaussian_filter((to_right - to_left) / 2, 1.5),
        "below tentorium": ndimage.gaussian_filter(
            (np.minimum(to_left, to_right) - np.minimum(to_stem, to_cerebellum)) / 2, 1.5
        ),
        "brainstem": _closed(to_stem, 1),
        "ventricles": distance_to(~ventricles) - distance_to(ventricles) + 0.5 - ventricles,
    }
    others = np.maximum(np.maximum(depths["brainstem"], depths["ventricles"]), -depths["below tentorium"])
    depths["cerebellum"] = np.minimum(_closed(to_cerebellum, 2.5), -others)
    depths["bridge"] = _bridge(near, depths, to_stem)
    stack = np.stack([depths[name] for name in PARTS], axis=-1)
    table = (stack * _STEPS_PER_MM).round().clip(-127, 127).astype(np.int8)
    widths = [(cut.start, side - cut.stop) for cut, side in zip(box, labels.shape, strict=True)]
    places = _own_axes(depths)
    places[:, 3] -= places[:, :3] @ [cut.start for cut in box]
    return np.pad(table, [*widths, (0, 0)], mode="edge"), places


def in_mm(rows: np.ndarray) -> dict[str, np.ndarray]:
    """How deep within each part some rows of the table lie."""
    return {name: rows[..., index] * np.float32(1 / _STEPS_PER_MM) for index, name in enumerate(PARTS)}


def distance_to(mask: np.ndarray) -> np.ndarray:
    if not mask.any():
        return np.full(mask.shape, 1000, np.float32)
    return ndimage.distance_transform_edt(~mask).astype(np.float32)


def _closed(distance: np.ndarray, radius: float) -> np.ndarray:
    """The depth in a mask after closing it with a ball, from the distance to it."""
    reached = distance <= radius
    return np.where(reached, distance_to(~reached) - radius - 0.3, 0.5 - distance)


def _bridge(labels: np.ndarray, depths: dict[str, np.ndarray], to_stem: np.ndarray) -> np.ndarray:
    """Positive where the nearest dividing surface is open: corpus callosum, diencephalon and notch."""
    near = depths["brain"] > -8
    midline = near & (np.abs(depths["left"]) < 0.6) & (depths["below tentorium"] < 0)
    floor = near & (np.abs(depths["below tentorium"]) < 0.6)
    joined = (midline & np.isin(labels, _JOINING)) | (floor & (to_stem < 4))
    pieces, _ = ndimage.label(dilate(joined, 2))
    joined &= pieces == np.bincount(pieces[joined]).argmax()
    # Closing within the surfaces takes in the fluid between corpus callosum, fornix and third ventricle.
    surfaces = midline | floor
    is_open = surfaces & (distance_to(surfaces & (distance_to(joined) > 8)) > 7.5) | joined
    return (distance_to(surfaces & ~is_open) - distance_to(is_open)) / 2


def _own_axes(depths: dict[str, np.ndarray]) -> np.ndarray:
    brain = depths["brain"] > 0
    cerebrum = brain & (depths["below tentorium"] < 0)
    left = _principal_axes(np.argwhere(cerebrum & (np.abs(depths["left"]) < 1)))[0]
    points = np.argwhere(cerebrum)[::11]
    back = _principal_axes(points - np.outer(points @ left, left))[2]
    axes = np.array([np.cross(back, left), back, left])
    axes *= np.sign(axes.diagonal())[:, None]
    points = np.argwhere(brain)[::11]
    axes /= (points @ axes.T).std(axis=0)[:, None]
    return np.column_stack([axes, -axes @ points.mean(axis=0)])


def _principal_axes(points: np.ndarray) -> np.ndarray:
    """Rows, the shortest first."""
    return np.linalg.eigh(np.cov(points.T))[1].T
