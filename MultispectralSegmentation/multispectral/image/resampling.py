"""Moving voxels from one grid to another through physical space."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..base.checkpoints import checkpoint
from ..base.errors import InputError
from .given_masks import as_mask
from .grid import SAME_PLACE_VOXELS, Grid
from .identity import one_patient
from .slabs import map_slabs
from .volume import Volume

# Planes and rows that ITK fills at a time, from a copy of only the voxels under them.
_TILE = (48, 256)


def resample_image(volume: Volume, grid: Grid) -> np.ndarray:
    """Intensities on `grid`, interpolated linearly, and NaN where the volume does not reach.

    A volume that has every voxel of the grid gives a view of its own array, in its own type.
    """
    return _resample(volume, grid, interpolate=True)


def resample_labels(volume: Volume, grid: Grid) -> np.ndarray:
    """Labels or a mask on `grid`, by nearest neighbour, and 0 where the volume does not reach.

    The result may be a view of the volume's array.
    """
    return _resample(volume, grid, interpolate=False)


def nonzero(array: np.ndarray) -> np.ndarray:
    """What counts as inside when an array is used as a mask: any value but 0 and NaN."""
    if array.dtype.kind == "f":
        return np.abs(array) > 0
    return array.astype(bool, copy=False)


def resample_mask(mask: Volume, grid: Grid) -> np.ndarray:
    """A boolean mask on `grid`. Refuses one that is empty or lies elsewhere."""
    mask = as_mask(mask)
    inside = resample_labels(mask, grid)
    if inside.any():
        return inside
    if mask.array.any():
        raise InputError(f"{mask}: the mask does not overlap the image. Are they of the same scan?")
    raise InputError(f"{mask}: the mask is empty.")


def _resample(volume: Volume, grid: Grid, interpolate: bool) -> np.ndarray:
    to_source = grid.index_map_to(volume.grid)
    whole = np.rint(to_source).astype(int)
    drift = np.abs(to_source - whole) @ [*np.subtract(grid.shape, 1), 1]
    runs_along = (whole[:3, :3] != 0).astype(int)
    if drift.max() < SAME_PLACE_VOXELS and (runs_along @ runs_along.T == np.eye(3)).all():
        return _rearrange(volume.array, whole, grid.shape, interpolate)
    return _resample_with_itk(volume, grid, interpolate)


def _rearrange(array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], image: bool) -> np.ndarray:
    """A grid whose voxel centres are among the array's differs by flips, axis order, cropping and strides."""
    source_axes = np.abs(to_source[:3, :3]).argmax(axis=0)
    array = array.transpose(source_axes)
    taken, placed = [], []
    for axis, source_axis in enumerate(source_axes):
        offset, step, length = to_source[source_axis, 3], to_source[source_axis, axis], array.shape[axis]
        if step < 0:
            array, offset, step = np.flip(array, axis), length - 1 - offset, -step
        first = max(-(offset // step), 0)
        stop = max(min(-((offset - length) // step), shape[axis]), first)
        taken.append(slice(offset + first * step, offset + stop * step, step))
        placed.append(slice(first, stop))
    shared = array[tuple(taken)]
    if shared.shape == shape:
        return shared
    result = _unreached(shape, array.dtype, image)
    map_slabs(lambda planes: np.copyto(result[tuple(placed)][planes], shared[planes]), shared.shape)
    return result


def _unreached(shape: tuple[int, ...], dtype: np.dtype, image: bool) -> np.ndarray:
    if not image:
        return np.zeros(shape, dtype)
    result = np.empty(shape, np.float32)
    map_slabs(lambda planes: result[planes].fill(np.nan), shape)
    return result


def _resample_with_itk(volume: Volume, grid: Grid, interpolate: bool) -> np.ndarray:
    import SimpleITK as sitk  # slow to import, and most jobs have one grid

    array, to_source = volume.array, grid.index_map_to(volume.grid)
    # Both images get unit geometry and the transform carries the rest, since ITK images cannot be sheared.
    transform = sitk.AffineTransform(to_source[2::-1, 2::-1].ravel().tolist(), to_source[2::-1, 3].tolist())
    dtype = np.float32 if interpolate else np.uint8 if array.dtype == bool else array.dtype.newbyteorder("=")
    resampler = sitk.ResampleImageFilter()
    resampler.SetTransform(transform)
    resampler.SetInterpolator(sitk.sitkLinear if interpolate else sitk.sitkNearestNeighbor)
    resampler.SetDefaultPixelValue(np.nan if interpolate else 0)
    result = _unreached(grid.shape, array.dtype, interpolate)
    for k, j in product(range(0, grid.shape[0], _TILE[0]), range(0, grid.shape[1], _TILE[1])):
        checkpoint()
        tile = np.s_[k : k + _TILE[0], j : j + _TILE[1], :]
        box = volume.grid.box_around(grid.crop(tile), 2)
        if box is None or not (interpolate or array[box].any()):
            continue
        source = sitk.GetImageFromArray(np.ascontiguousarray(array[box], dtype))
        source.SetOrigin([cut.start for cut in reversed(box)])
        resampler.SetOutputOrigin((0, j, k))
        resampler.SetSize(result[tile].shape[::-1])
        resampled = resampler.Execute(source)
        result[tile] = sitk.GetArrayViewFromImage(resampled)
    return result


def checked_matrix(matrix: np.ndarray, source: str = "The transform") -> np.ndarray:
    matrix = np.asarray(matrix, dtype=float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.linalg.det(matrix) > 0:
        raise InputError(f"{source} must be an invertible 4x4 matrix that does not mirror the patient.")
    return matrix


def moved(volume: Volume, matrix: np.ndarray) -> Volume:
    """The same voxels, at the place to which `matrix` takes them, and so out of their frame of reference."""
    grid = Grid(volume.grid.shape, checked_matrix(matrix) @ volume.grid.ijk_to_ras)
    return replace(volume, grid=grid, identity=replace(volume.identity, frame=""))


def resampled(moving: Volume, matrix: np.ndarray, fixed: Volume) -> Volume:
    """The moved image on the fixed one's grid. Where it does not reach, it has its lowest value."""
    array = resample_image(moved(moving, matrix), fixed.grid)
    filled = np.nan_to_num(array, nan=np.nanmin(moving.array))
    identity = one_patient([fixed, moving], same_patient=True)
    return replace(moving, array=filled, grid=fixed.grid, identity=identity)
