"""A constant that a program has added to an image, which lifts its air above zero."""

from __future__ import annotations

import numpy as np

from .morphology import faces

_SAMPLES_ACROSS = 16
# The noise of MR lifts air by less than this share of the brightest tissue.
_LEAST_SHARE = 0.2


def added_offset(image: np.ndarray) -> float:
    """Air's value if it lies far above zero, and otherwise 0.

    Air is at the border, darker than the patient and much more even. The tissue that fills a cropped image,
    or the ground of a drawing, is as uneven as what lies in it.
    """
    across = _SAMPLES_ACROSS if min(image.shape) > 1 else _SAMPLES_ACROSS**1.5
    sample = image[tuple(slice(None, None, max(int(side / across), 1)) for side in image.shape)]
    border = np.sort(sample[faces(sample.shape) & np.isfinite(sample)]).astype(float)
    if not len(border) or (air := border[len(border) // 4]) <= 0:
        return 0
    values = sample[np.isfinite(sample)].astype(float)
    lowest, brightest = np.percentile(values, [2, 98])
    height = brightest - air
    patient = values[values > air + 0.15 * height]
    if air < _LEAST_SHARE * brightest or air - lowest > 0.05 * height or len(patient) < 0.08 * len(values):
        return 0
    unevenness = np.subtract(*np.percentile(patient, [75, 25]))
    return float(air) if unevenness > 5 * (border[len(border) // 2] - air) else 0
