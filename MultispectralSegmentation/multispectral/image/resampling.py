"""Moving voxels from one grid to another through physical space."""

from dataclasses import replace

import numpy as np

from ..base.errors import InputError
from .given_masks import as_mask
from .grid import Grid
from .identity import one_patient
from .volume import Volume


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
    if grid.shares_voxels_with(volume.grid):
        return _rearrange(volume.array, np.rint(to_source).astype(int), grid.shape, interpolate)
    return _resample_with_itk(volume.array, to_source, grid.shape, interpolate)


def _rearrange(array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], image: bool) -> np.ndarray:
    """Grids that share their voxel centres differ by flips, axis order and cropping alone."""
    source_axes = np.abs(to_source[:3, :3]).argmax(axis=0)
    array = array.transpose(source_axes)
    taken, placed = [], []
    for axis, source_axis in enumerate(source_axes):
        offset, length = to_source[source_axis, 3], array.shape[axis]
        if to_source[source_axis, axis] < 0:
            array, offset = np.flip(array, axis), length - 1 - offset
        start = max(offset, 0)
        stop = max(min(offset + shape[axis], length), start)
        taken.append(slice(start, stop))
        placed.append(slice(start - offset, stop - offset))
    shared = array[tuple(taken)]
    if shared.shape == shape:
        return shared
    result = np.full(shape, np.nan, np.float32) if image else np.zeros(shape, array.dtype)
    result[tuple(placed)] = shared
    return result


def _resample_with_itk(
    array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], interpolate: bool
) -> np.ndarray:
    import SimpleITK as sitk  # slow to import, and most jobs have one grid

    # Both images get unit geometry and the transform carries the rest, since ITK images cannot be sheared.
    transform = sitk.AffineTransform(to_source[2::-1, 2::-1].ravel().tolist(), to_source[2::-1, 3].tolist())
    dtype = np.float32 if interpolate else np.uint8 if array.dtype == bool else array.dtype.newbyteorder("=")
    resampler = sitk.ResampleImageFilter()
    resampler.SetSize(shape[::-1])
    resampler.SetTransform(transform)
    resampler.SetInterpolator(sitk.sitkLinear if interpolate else sitk.sitkNearestNeighbor)
    resampler.SetDefaultPixelValue(np.nan if interpolate else 0)
    resampled = resampler.Execute(sitk.GetImageFromArray(np.ascontiguousarray(array, dtype)))
    result = sitk.GetArrayFromImage(resampled)
    return result if interpolate else result.astype(array.dtype, copy=False)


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
