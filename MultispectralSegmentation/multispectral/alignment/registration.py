"""Rigid alignment by Mattes mutual information, with SimpleITK."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from ..base.errors import InputError
from ..base.progress import Progress, nth_part, part, silent
from ..base.threads import one_blas_thread
from ..image.cells import Cells
from ..image.grid import Grid, bounding_box, is_sheared
from ..image.resampling import checked_matrix, moved, resample_image
from ..image.volume import Volume
from ..io.itk import place_image
from ..io.transforms import matrix_of

_LEAST_SLICES = 4
# The smaller image is reduced to about this many voxels: 1.5 mm ones for a head.
_WORKING_VOXELS = 1_500_000
_MOST_VOXELS = 20_000_000
_HISTOGRAM_BINS = 40
_ITERATIONS = 100
# Further from its start than a head can lie differently in two scanners, a fit is a coincidence.
_NOTABLE_DEGREES = 30


@dataclass(frozen=True)
class _Level:
    """One round of the search. `blur` is in working voxels, and sets the first step too."""

    blur: float
    samples: int


_COARSE, _MIDDLE, _FINE = _Level(3, 15_000), _Level(1.5, 40_000), _Level(0.5, 150_000)


@dataclass(frozen=True, eq=False)
class Registration:
    """`matrix` (4x4) takes RAS points of the moving image to the fixed one, as a Slicer transform does.

    `shift_mm` is how far the middle of the moving image travels.
    """

    matrix: np.ndarray
    rotation_degrees: float
    shift_mm: float
    warnings: list[str]


def register(
    moving: Volume, fixed: Volume, *, initial: np.ndarray | None = None, progress: Progress = silent
) -> Registration:
    """Find the rigid motion that aligns `moving` with `fixed`. The same input gives the same matrix.

    The search starts from the images' own positions, their centres and their tops; given an `initial`
    matrix, from that alone. The result includes `initial`.
    """
    progress(0, "Aligning")
    start = np.eye(4) if initial is None else checked_matrix(initial)
    pair = [_cropped(moved(moving, start)), _cropped(fixed)]
    sizes_ml = [image.array.size * image.grid.voxel_ml for image in pair]
    voxel_mm = (1000 * max(min(sizes_ml) / _WORKING_VOXELS, max(sizes_ml) / _MOST_VOXELS)) ** (1 / 3)
    progress(0.05, "Aligning")
    # Samples are drawn in the smaller image, so that the larger one covers them wherever the search goes.
    swapped = sizes_ml[1] < sizes_ml[0]
    small, large = (_working_image(image, voxel_mm) for image in (pair[::-1] if swapped else pair))
    starts = [np.eye(4)] if initial is not None else _starts(small, large)
    found = _search(small, large, starts, voxel_mm, progress)
    if found is None:
        raise InputError(f"{moving} and {fixed} overlap too little to be aligned.")
    motion = np.linalg.inv(found) if swapped else found
    matrix = motion @ start
    middle = np.append(moving.grid.to_ras(np.subtract(moving.grid.shape, 1) / 2), 1)
    warnings = []
    if _degrees(motion) > _NOTABLE_DEGREES:
        warnings.append(
            f"{moving} was turned by {_degrees(motion):.0f} degrees. The alignment may have failed."
        )
    return Registration(matrix, _degrees(matrix), float(np.linalg.norm(matrix @ middle - middle)), warnings)


def _degrees(matrix: np.ndarray) -> float:
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return float(np.degrees(np.arccos(np.clip((np.trace(left @ right) - 1) / 2, -1, 1))))


def _cropped(image: Volume) -> Volume:
    """In canonical order and without most of the air, which would waste samples."""
    if min(image.grid.shape) < _LEAST_SLICES:
        raise InputError(f"{image}: alignment needs a 3D image of at least {_LEAST_SLICES} slices.")
    grid = image.grid.canonical()
    array = resample_image(image, grid)
    sparse = array[:, ::2, ::2]
    finite = sparse[np.isfinite(sparse)]
    if not finite.size or finite.min() == finite.max():
        raise InputError(f"{image}: the image is blank, so it cannot be aligned.")
    box = bounding_box(array > finite.mean(dtype=float), np.array(grid.shape) // 16 + _LEAST_SLICES)
    return replace(image, array=array, grid=grid).crop(box)


def _working_image(image: Volume, voxel_mm: float) -> Volume:
    """Reduced, with right angles, and with intensities from 0 to 1."""
    factors = np.clip(np.rint(voxel_mm / image.grid.spacing), 1, np.array(image.grid.shape) // _LEAST_SLICES)
    image = _block_means(image, factors.astype(int))
    if is_sheared(image.grid):
        upright = _upright_grid(image.grid)
        image = Volume(resample_image(image, upright), upright)
    return replace(image, array=_equalised(image.array))


@one_blas_thread()
def _block_means(image: Volume, factors: np.ndarray) -> Volume:
    """Of whole blocks only. One with a voxel that is not finite is NaN."""
    whole = image.crop(tuple(map(slice, image.grid.shape // factors * factors)))
    cells = Cells.covering(whole.grid, factors)
    if whole.array.dtype.kind != "f" or (finite := np.isfinite(whole.array)).all():
        return Volume(cells.sums(whole.array) / int(factors.prod()), cells.grid)
    (means,), shares = cells.means([whole.array], finite)
    return Volume(np.where(shares < 1 - 1e-5, np.float32(np.nan), means), cells.grid)


def _upright_grid(grid: Grid) -> Grid:
    """The same slice planes, stacked along their normal."""
    directions, steps = np.linalg.qr(grid.ijk_to_ras[:3, :3])
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, :3] = directions * steps.diagonal()
    upright = Grid(grid.shape, matrix)
    corners = upright.to_index(grid.corners())
    return upright.subgrid(corners.min(axis=0), 1, np.rint(np.ptp(corners, axis=0)) + 1)


def _equalised(array: np.ndarray) -> np.ndarray:
    """Half value and half rank: by value alone, all of a CT's soft tissue would share one histogram bin."""
    finite = np.isfinite(array)
    sample = array[finite][:: max(array.size // 200_000, 1) | 1]
    levels = np.unique(np.percentile(sample, np.linspace(0.5, 99.5, 100)))
    if len(levels) < 2:
        levels = np.array([array[finite].min(), array[finite].max()])
    shares = ((levels - levels[0]) / np.ptp(levels) + np.linspace(0, 1, len(levels))) / 2
    return np.where(finite, np.interp(array, levels, shares), 0).astype(np.float32)


def _starts(small: Volume, large: Volume) -> list[np.ndarray]:
    """No shift, centre to centre, and crown to crown for when one image goes on to the shoulders."""
    points = [
        image.grid.to_ras(np.argwhere(image.array > image.array.mean())[::7]) for image in (small, large)
    ]
    height = np.ptp(points[0][:, 2])
    crowns = [cloud[cloud[:, 2] >= np.percentile(cloud[:, 2], 99.9) - 0.7 * height] for cloud in points]
    starts = [np.eye(4) for _ in range(3)]
    for start, (first, second) in zip(starts[1:], (points, crowns), strict=True):
        start[:3, 3] = second.mean(axis=0) - first.mean(axis=0)
    return starts


def _search(
    small: Volume, large: Volume, starts: list[np.ndarray], voxel_mm: float, progress: Progress
) -> np.ndarray | None:
    """The matrix from points of `small` to those of `large`. Only the best start goes on to finer levels."""
    for level, begin, end in ((_COARSE, 0.1, 0.4), (_MIDDLE, 0.4, 0.6), (_FINE, 0.6, 1)):
        sampled, searched = (_blurred(image, level.blur * voxel_mm) for image in (small, large))
        fits = []
        for number, start in enumerate(starts):
            report = nth_part(part(progress, begin, end), number, len(starts))
            fits += _fit(sampled, searched, start, level, voxel_mm, report)
        if not fits:
            return None
        starts = [min(fits, key=lambda fit: fit[0])[1]]
    return starts[0]


def _blurred(volume: Volume, sigma_mm: float) -> sitk.Image:
    """An ITK image whose physical space is RAS."""

    image = sitk.GetImageFromArray(volume.array)
    place_image(image, volume.grid.ijk_to_ras)
    shrink = np.clip(sigma_mm // volume.grid.spacing[::-1], 1, np.array(image.GetSize()) // _LEAST_SLICES)
    return sitk.Shrink(sitk.SmoothingRecursiveGaussian(image, sigma_mm), shrink.astype(int).tolist())


def _fit(
    small: sitk.Image,
    large: sitk.Image,
    start: np.ndarray,
    level: _Level,
    voxel_mm: float,
    progress: Progress,
) -> list[tuple[float, np.ndarray]]:
    """The cost and matrix at which the descent from `start` ends; nothing if the images part on the way."""

    centre = np.array(small.TransformContinuousIndexToPhysicalPoint([side / 2 for side in small.GetSize()]))
    transform = sitk.VersorRigid3DTransform()
    transform.SetCenter(centre.tolist())
    transform.SetMatrix(start[:3, :3].ravel().tolist(), 1e-6)
    transform.SetTranslation((start[:3, :3] @ centre + start[:3, 3] - centre).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfThreads(1)  # threads add up the histogram in an order that varies
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(_HISTOGRAM_BINS)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(level.samples / small.GetNumberOfPixels(), 1), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetSmoothingSigmasPerLevel([0])
    method.SetInterpolator(sitk.sitkLinear)
    step = level.blur * voxel_mm
    method.SetOptimizerAsRegularStepGradientDescent(step, step / 100, _ITERATIONS, 0.7, 1e-12)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform)
    stops: list[BaseException] = []

    def report() -> None:
        try:
            progress(method.GetOptimizerIteration() / _ITERATIONS, "Aligning")
        except BaseException as stop:  # ITK would print it and go on
            stops.append(stop)
            method.StopRegistration()

    method.AddCommand(sitk.sitkIterationEvent, report)
    try:
        method.Execute(small, large)
    except RuntimeError:  # ITK's way of saying that no sample falls in the other image
        return []
    finally:
        method.RemoveAllCommands()
    if stops:
        raise stops[0]
    return [(method.GetMetricValue(), matrix_of(transform))]
