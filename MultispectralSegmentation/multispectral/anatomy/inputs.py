"""What the anatomy networks are shown. Training uses this file too: a change here needs new weights."""

from __future__ import annotations

import numpy as np

POSE_CELL_MM = 6.0
PART_CELL_MM = 2.0
BRAIN_SPREAD_MM = np.array([27.0, 38.0, 31.5])
"""An adult brain's standard deviations along its own axes: to superior, posterior and left.

A *place* in the head is the offset from the brain's centre along those axes, in units of these.
"""
IMAGE_MAPS = ("contrast", "brightness", "unseen")
POSE_OUTPUTS = ("brain", "superior", "posterior", "left")
"""The log-odds of brain, and each cell's place."""
PART_MAPS = (*IMAGE_MAPS, "superior", "posterior", "left")
PART_OUTPUTS = (
    "brain",
    "left",
    "below tentorium",
    "bridge",
    "cerebellum",
    "brainstem",
    "ventricles",
    "grey",
    "white",
    "lesion",
)
"""Log-odds. Falx and tentorium lie where the second and third pass zero, except across a "bridge"."""
ODDS_PER_MM = 1.25
"""Near a part's surface its log-odds grow in step with the depth, which places it between cells' centres."""
# Scanners pad a CT with numbers far below air's.
_LEAST_VALUE = -1024


def pose_maps(image: np.ndarray) -> np.ndarray:
    """`(k, j, i, IMAGE_MAPS)` from cells that are NaN where unseen, scaled by all that is not air."""
    dark, bright = dark_level(image), np.percentile(image[np.isfinite(image)], 98)
    return _image_maps(image, image[image > dark + 0.2 * (bright - dark)], dark)


def part_maps(image: np.ndarray, brain: np.ndarray, dark: float, places: np.ndarray) -> np.ndarray:
    """`(k, j, i, PART_MAPS)`, scaled by a sample of the values in the `brain`."""
    return np.concatenate([_image_maps(image, brain, dark), places / 2], axis=-1, dtype=np.float32)


def dark_level(image: np.ndarray) -> float:
    """What air would be: zero, unless the image has lower values."""
    return float(np.clip(np.percentile(image[np.isfinite(image)], 1), _LEAST_VALUE, 0))


def _image_maps(image: np.ndarray, tissue: np.ndarray, dark: float) -> np.ndarray:
    """No role is needed. On a CT, one map shows the brain's few units and the other air and bone."""
    unseen = ~np.isfinite(image)
    sample = tissue[np.isfinite(tissue)]
    sample = sample[:: len(sample) // 5000 | 1] if len(sample) else np.zeros(1)
    centre = float(np.median(sample))
    height = max(centre - dark, 1e-30)
    spread = float(np.median(np.abs(sample - centre))) + 0.002 * height
    offsets = np.where(unseen, 0, np.maximum(image, dark) - centre)
    contrast = np.arcsinh((offsets / spread).clip(-30, 30)) * 0.6
    return np.stack([contrast, np.minimum(offsets / height, 2) * 1.5, unseen], axis=-1, dtype=np.float32)
