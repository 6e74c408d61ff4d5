"""A lesion that differs from its surroundings in texture alone."""

import numpy as np
from scipy import ndimage

from multispectral import Segmentation, Volume


def textured_lesion(seed=0):
    """The image, the lesion's mask, and strokes on one slice. Inside and outside have one histogram."""
    shape = (44, 50, 56)
    distance = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - (22, 24, 30), axis=-1)
    rough, smooth = np.random.default_rng(seed).normal(size=(2, *shape))
    smooth = ndimage.gaussian_filter(smooth, 1, mode="wrap")
    lesion = distance < 17
    image = Volume.from_array(500 + 40 * np.where(lesion, smooth / smooth.std(), rough), role="t2")
    strokes = np.zeros(shape, np.uint8)
    strokes[22] = np.select([distance > 20, distance < 14], [1, 2])[22]
    return image, lesion, Segmentation.from_labels(Volume(strokes, image.grid))
