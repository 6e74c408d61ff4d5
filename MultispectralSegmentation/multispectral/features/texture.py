"""The second paper's two textures, both slopes across scales in a window around each voxel.

One is the fractal dimension by triangular prisms (Clarke 1986), and the other the Hurst exponent of
multifractional Brownian motion.

Unlike the paper's, both have a value for each voxel, not for each block. Prisms are scaled by the channel's
spread, and the wavelet is an undecimated B-spline, which is faster than a continuous one and reaches down
to one voxel. Scales are in voxels, so maps of different resolutions are not comparable.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, pairwise, product

import numpy as np

from ..base.errors import InputError
from ..base.progress import Progress, silent
from ..base.sampling import sample_indices
from ..base.threads import map_threads
from ..image.cells import along
from ..image.grid import Box, bounding_box, first_corner
from ..image.runs import Runs
from .normalisation import Normalisation

SCALES = (1, 2, 4)
"""In voxels. Three octaves fit inside a small lesion.

Their logarithms are evenly spaced, so the middle one has no say in a least-squares slope.
"""
_END_SCALES = (SCALES[0], SCALES[-1])

# Three passes of [1 2 1] with these steps make a bell 11 voxels wide.
_WINDOW_STEPS = (1, 2, 2)
# Across slices that are thicker than this many pixels, the finest scales were never measured.
_MOST_ANISOTROPY = 1.5
_TILE_SIDE = 64
_SAMPLE = 100_000

# Area mixes intensity with length. Unless relief dominates, every surface has a dimension of nearly 2.
_PIXELS_PER_SPREAD = 1000.0

_WAVELET_RADIUS = sum(SCALES)
# Far below any noise, and above rounding error. It grows with scale as a smooth surface's energy does.
_LEAST_ENERGY = 1e-6


def _texture_axes(shape: Sequence[int], spacing: np.ndarray) -> list[int]:
    """All three axes, or the two within the slices of a 2D or thick-sliced image."""
    axes = [axis for axis, side in enumerate(shape) if side > SCALES[-1]]
    if len(axes) < 2:
        least = SCALES[-1] + 1
        raise InputError(f"Texture needs a region of at least {least} x {least} voxels, not {tuple(shape)}.")
    in_plane = sorted(spacing[axes])[1]
    # The margin keeps a file's rounding from deciding a common ratio such as 1.5 mm to 1 mm.
    return [axis for axis in axes if spacing[axis] <= 1.001 * _MOST_ANISOTROPY * in_plane]


def _map_tiles(
    measure: Callable[[np.ndarray, np.ndarray, Box], Sequence[np.ndarray]],
    from_slope: Callable[[np.ndarray], np.ndarray],
    channel: np.ndarray,
    mask: np.ndarray,
    halo: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """A map of the whole image, in tiles that overlap by `halo` voxels along each axis and bound the memory.

    `measure(heights, inside, own)` gives the tile's `own` box at each of `_END_SCALES`. Heights are in units
    of the channel's spread, and 0 outside the mask.
    """
    sample = Runs(mask).indices(sample_indices(int(np.count_nonzero(mask)), _SAMPLE))
    unit = Normalisation.robust(channel[tuple(sample.T)][:, None])
    result = np.zeros(mask.shape, np.float32)

    def fill(tile: Box) -> None:
        if not mask[tile].any():
            return
        tile = _shifted(bounding_box(mask[tile]), first_corner(tile))
        wide = tuple(slice(max(cut.start - by, 0), cut.stop + by) for cut, by in zip(tile, halo, strict=True))
        inside = np.ascontiguousarray(mask[wide])
        heights = np.where(inside, channel[wide], np.float32(unit.centre[0])).astype(np.float32, order="C")
        fine, coarse = measure(unit.apply(heights, out=heights), inside, _shifted(tile, -first_corner(wide)))
        np.copyto(result[tile], from_slope(_log_slope(fine, coarse)), where=mask[tile])

    map_threads(fill, product(*map(_cuts, mask.shape)), progress, "Measuring texture")
    return result


def _halo(axes: Sequence[int], radius: int) -> np.ndarray:
    """For a measure that looks `radius` voxels along `axes`, apart from its `_window`."""
    return np.isin(range(3), axes) * (radius + sum(_WINDOW_STEPS))


def _shifted(box: Box, by: np.ndarray) -> Box:
    return tuple(slice(cut.start + step, cut.stop + step) for cut, step in zip(box, by.tolist(), strict=True))


def _along(array: np.ndarray, axis: int, start: int | None, stop: int | None) -> np.ndarray:
    return array[(slice(None),) * axis + (slice(start, stop),)]


def _blur(array: np.ndarray, axes: Sequence[int], step: int) -> np.ndarray:
    """The sum with weights [1 2 1], `step` voxels apart, along each axis. Beyond the array lie zeros."""
    for axis in axes:
        total = array + array
        _along(total, axis, step, None)[...] += _along(array, axis, None, -step)
        _along(total, axis, None, -step)[...] += _along(array, axis, step, None)
        array = total
    return array


def _window(array: np.ndarray, axes: Sequence[int], own: Box) -> np.ndarray:
    """The weighted sum over the window around each voxel of `own`."""
    for axis in range(3):
        if axis in axes:
            array = along(array, _window_matrix(array.shape[axis])[own[axis]], axis)
    return array


@lru_cache(256)
def _window_matrix(side: int) -> np.ndarray:
    matrix = np.eye(side, dtype=np.float32)
    for step in _WINDOW_STEPS:
        matrix = _blur(matrix, [0], step)
    return matrix


def _log_slope(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Of log measure on log scale, from positive measures at `_END_SCALES`."""
    return np.log(coarse / fine) / math.log(SCALES[-1] / SCALES[0])


def _cuts(side: int) -> list[slice]:
    count = math.ceil(side / _TILE_SIDE)
    return [slice(*ends) for ends in pairwise(side * index // count for index in range(count + 1))]


def fractal_dimension(
    channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, progress: Progress = silent
) -> np.ndarray:
    """The dimension of the intensity surface around each voxel: 2 if smooth, 3 for white noise.

    Arrays have three axes in canonical order. The result is float32, and 0 outside the mask.
    """
    axes = _texture_axes(mask.shape, spacing)
    relief = (_PIXELS_PER_SPREAD * spacing[axes].min() / spacing).tolist()

    def areas(heights: np.ndarray, inside: np.ndarray, own: Box) -> list[np.ndarray]:
        sums = (_prism_tops(heights, inside, axes, relief, side) for side in _END_SCALES)
        # Where no square fits, the surface counts as flat.
        return [
            (_window(tops, axes, own) / 4 + 1e-6) / (_window(counts.astype(np.float32), axes, own) + 1e-6)
            for tops, counts in sums
        ]

    return _map_tiles(areas, lambda slope: 2 - slope, channel, mask, _halo(axes, SCALES[-1] // 2), progress)


def _prism_tops(
    heights: np.ndarray, inside: np.ndarray, axes: Sequence[int], relief: Sequence[float], side: int
) -> tuple[np.ndarray, np.ndarray]:
    """At each voxel, the squares around it that lie in the mask: their triangles' areas, and their count."""
    slopes, whole = {}, {}
    for axis in axes:
        slopes[axis] = np.subtract(*_ends(heights, axis, side))
        slopes[axis] *= relief[axis] / side
        whole[axis] = np.logical_and(*_ends(inside, axis, side))
    areas, counts = np.zeros_like(heights), np.zeros(heights.shape, np.uint8)
    for first, second in combinations(axes, 2):
        tops = _triangles(slopes[first], slopes[second], first, second, side)
        tops += _triangles(slopes[second], slopes[first], second, first, side)
        counted = np.logical_and(*_ends(whole[first], second, side))
        tops *= counted
        start, stop = side // 2, side // 2 - side
        _along(_along(areas, first, start, stop), second, start, stop)[...] += tops
        _along(_along(counts, first, start, stop), second, start, stop)[...] += counted
    return areas, counts


def _triangles(edges: np.ndarray, crossing: np.ndarray, axis: int, across: int, side: int) -> np.ndarray:
    """Area over base, summed for the two triangles of each square whose outer edges run along `axis`.

    With the apex at the corners' mean, both rise towards it by the mean slope of the crossing edges.
    """
    shared = np.add(*_ends(crossing, axis, side))
    shared *= shared
    shared *= 0.25
    shared += 1
    near, far = _ends(edges * edges, across, side)
    tops = shared + near
    np.sqrt(tops, out=tops)
    shared += far
    tops += np.sqrt(shared, out=shared)
    return tops


def _ends(array: np.ndarray, axis: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    return _along(array, axis, None, -side), _along(array, axis, side, None)


def hurst_exponent(
    channel: np.ndarray, mask: np.ndarray, spacing: np.ndarray, progress: Progress = silent
) -> np.ndarray:
    """How fast wavelet energy grows with scale around each voxel: 0 for white noise, 1 or more if smooth.

    Arrays have three axes in canonical order. The result is float32, and 0 outside the mask.
    """
    axes = _texture_axes(mask.shape, spacing)
    calibration = _calibration(tuple(spacing[axes].tolist()))

    def energies(heights: np.ndarray, inside: np.ndarray, own: Box) -> list[np.ndarray]:
        details = zip(_END_SCALES, _wavelet_details(heights, inside, axes), strict=True)
        return [_window(detail**2, axes, own) + _LEAST_ENERGY * scale**2 for scale, detail in details]

    halo = _halo(axes, _WAVELET_RADIUS)
    return _map_tiles(energies, lambda slope: np.interp(slope, *calibration), channel, mask, halo, progress)


def _wavelet_details(heights: np.ndarray, inside: np.ndarray, axes: Sequence[int]) -> Iterator[np.ndarray]:
    """The undecimated (a trous) transform at `_END_SCALES`. Means are over the mask: its edge is none."""
    sums, finer, weights = heights, heights, inside.astype(np.float32)
    for scale in SCALES:
        sums, weights = _blur(sums, axes, scale), _blur(weights, axes, scale)
        coarser = sums / np.maximum(weights, 1)
        coarser *= inside
        if scale in _END_SCALES:
            yield finer - coarser
        finer = coarser


@lru_cache(8)
def _calibration(spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Slopes of log energy, and the H that gives each.

    For a continuous wavelet of this normalisation the slope is 2H, but these are a few voxels wide.
    Their exact energy on fractional Brownian motion is -1/2 sum(autocorrelation(lag) * |lag|^2H).
    """
    axes = range(len(spacing))
    lags = np.indices((4 * _WAVELET_RADIUS + 1,) * len(spacing)) - 2 * _WAVELET_RADIUS
    distances = np.linalg.norm(np.moveaxis(lags, 0, -1) * spacing, axis=-1)
    impulse = (distances == 0).astype(float)
    autocorrelations = [
        np.fft.fftshift(np.fft.ifftn(np.abs(np.fft.fftn(detail)) ** 2).real).ravel()
        for detail in _wavelet_details(impulse, np.ones(impulse.shape, bool), axes)
    ]
    exponents = np.geomspace(0.001, 0.99, 40)
    energies = -0.5 * np.array(autocorrelations) @ distances.reshape(-1, 1) ** (2 * exponents)
    slopes = _log_slope(*energies)
    # Local estimates scatter beyond both ends. Straight continuations keep them from piling up there.
    gains, far = np.gradient(exponents, slopes), 100
    return (
        np.r_[slopes[0] - far, slopes, slopes[-1] + far],
        np.r_[exponents[0] - far * gains[0], exponents, exponents[-1] + far * gains[-1]],
    )


TEXTURES = {"fractal": fractal_dimension, "hurst": hurst_exponent}
