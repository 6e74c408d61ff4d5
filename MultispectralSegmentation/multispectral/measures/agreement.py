"""How well two segmentations agree: overlap, surface distances and volumes, for each label.

With a voxels in both, b and c in only one, and d in neither, Dice is 2a / (2a + b + c), Jaccard is a / (a +
b + c), Sokal-Sneath is a / (a + 2(b + c)) and Rogers-Tanimoto is (a + d) / (a + d + 2(b + c)), which grows
with the field of view. A surface is the voxels that share a face with the outside. Distances run between
their centres, and each voxel counts once, whatever its area.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from ..base.checkpoints import cancellable, checkpoint
from ..base.errors import InputError
from ..base.limits import MAX_CLASSES, check_voxels
from ..base.progress import Progress, silent
from ..base.tables import Table
from ..base.threads import map_threads
from ..image.distance import nearest_distances
from ..image.given_masks import as_mask
from ..image.grid import Grid
from ..image.identity import one_patient
from ..image.morphology import surface
from ..image.placement import check_one_frame
from ..image.resampling import resample_labels
from ..image.segmentation import Segment, Segmentation
from ..image.slabs import gathered
from ..image.volume import Volume
from ..settings.compare import CompareSettings

_Pair = tuple[Segment | None, Segment | None]


class Agreement(NamedTuple):
    """Of one pair of segments. The fields are the keys of `compare --json`."""

    label: int
    name: str
    dice: float
    jaccard: float
    sokal_sneath: float
    rogers_tanimoto: float
    hausdorff95_mm: float
    surface_dice: float
    first_ml: float
    second_ml: float


HEADINGS = {
    "label": "Label",
    "name": "Name",
    "dice": "Dice",
    "jaccard": "Jaccard",
    "sokal_sneath": "Sokal-Sneath",
    "rogers_tanimoto": "Rogers-Tanimoto",
    "hausdorff95_mm": "Hausdorff 95% (mm)",
    "surface_dice": "Surface Dice",
    "first_ml": "First (mL)",
    "second_ml": "Second (mL)",
}


@cancellable
def compare(
    first: Segmentation | Volume,
    second: Segmentation | Volume,
    settings: CompareSettings | None = None,
    *,
    progress: Progress = silent,
) -> Table[Agreement]:
    """One row for each pair of segments, and for each segment without a partner.

    Overlap is counted on the first one's grid, extended where the second reaches past it. Each volume is
    measured on its own grid. A figure that is undefined, such as the distance to nothing, is NaN.
    """
    settings = settings or CompareSettings()
    progress(0, "Comparing")
    one_patient([first, second], settings.same_patient)
    check_one_frame(first, second, settings.same_patient)
    ours, theirs = (as_segments(labels, settings.pairing == "merged") for labels in (first, second))
    low, high = _covered_indices(theirs.grid, ours.grid)
    if (high <= 0).any() or (low >= ours.grid.shape).any():
        raise InputError(f"{theirs} does not overlap {ours}. Are they of the same scan?")

    def row(pair: _Pair) -> Agreement:
        masks = ours.cropped(pair[0]), theirs.cropped(pair[1])
        segments = [segment for segment in pair if segment]
        name = " / ".join(dict.fromkeys(segment.name for segment in segments))
        volumes = [int(np.count_nonzero(mask.array)) * mask.grid.voxel_ml for mask in masks]
        return Agreement(
            segments[0].label, name, *_agreement(*masks, ours.grid, settings.tolerance), *volumes
        )

    pairs = _pairs_by_overlap(ours, theirs) if settings.pairing == "overlap" else pairs_by_label(ours, theirs)
    return Table("Comparison", tuple(HEADINGS.values()), map_threads(row, pairs, progress, "Comparing"))


def as_segments(labels: Segmentation | Volume, merge: bool = False) -> Segmentation:
    if merge:
        return Segmentation.from_mask(
            labels.labels if isinstance(labels, Segmentation) else as_mask(labels), "All"
        )
    segmentation = labels if isinstance(labels, Segmentation) else Segmentation.from_labels(labels)
    if (count := len(segmentation.segments)) > MAX_CLASSES:
        raise InputError(f"{labels}: {count} labels is more than the limit of {MAX_CLASSES}. Is it an image?")
    return segmentation


def pairs_by_label(first: Segmentation, second: Segmentation, *, across_names: bool = True) -> list[_Pair]:
    """Segments of one name, then of one value. The first's come first, and None is no partner.

    Unless `across_names`, a value does not pair two segments that were each given a name.
    """
    values = [[segment.label for segment in labels.segments] for labels in (first, second)]
    if len(first.segments) == len(second.segments) == 1:
        only = first.segments[0], second.segments[0]
        # Masks are saved with 1 by some tools and with 255 by others, and a structure has any number.
        if any(segment.is_named for segment in only) or sorted(values) in ([[1], [255]], [[1], [65535]]):
            return [only]
    # Segments in layers of their own, such as GTV and CTV, all have the value 1.
    across_names &= all(len(set(own)) == len(own) for own in values)
    tests: list[Callable[[Segment, Segment], bool]] = [
        lambda ours, theirs: ours.name.casefold() == theirs.name.casefold(),
        lambda ours, theirs: (
            ours.label == theirs.label and (across_names or not (ours.is_named and theirs.is_named))
        ),
    ]
    partners: dict[int, int] = {}
    for match in tests:
        for (index, ours), (other, theirs) in product(enumerate(first.segments), enumerate(second.segments)):
            if match(ours, theirs) and index not in partners and other not in partners.values():
                partners[index] = other
    return _with_leftovers(first, second, partners)


def _pairs_by_overlap(first: Segmentation, second: Segmentation) -> list[_Pair]:
    """The pairing with the highest sum of Dice coefficients."""
    from scipy.optimize import linear_sum_assignment

    layers = [resample_labels(Volume(layer, second.grid), first.grid) for layer in second.layers]
    sizes = [size.voxels for size in Segmentation(layers, first.grid, second.segments).volumes().rows]
    dice = np.zeros((len(first.segments), len(second.segments)))
    for scores, ours in zip(dice, first.segments, strict=True):
        box, inside = first.patch(ours)
        under = [gathered(layer[box], inside) for layer in layers]
        shared = [np.count_nonzero(under[theirs.layer] == theirs.label) for theirs in second.segments]
        scores[:] = 2 * np.array(shared) / np.maximum(np.add(sizes, len(under[0])), 1)
    best = zip(*linear_sum_assignment(dice, maximize=True), strict=True)
    return _with_leftovers(first, second, {index: other for index, other in best if dice[index, other] > 0})


def _with_leftovers(first: Segmentation, second: Segmentation, partners: dict[int, int]) -> list[_Pair]:
    left = dict(enumerate(second.segments))
    pairs: list[_Pair] = [
        (ours, left.pop(partners.get(index, -1), None)) for index, ours in enumerate(first.segments)
    ]
    return pairs + [(None, theirs) for theirs in left.values()]


def _covered_indices(grid: Grid, onto: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop, in the indices of `onto`, of the box that holds all of `grid`."""
    corners = onto.to_index(grid.corners(0.5))
    return np.ceil(corners.min(axis=0)).astype(int), np.floor(corners.max(axis=0)).astype(int) + 1


def _agreement(first: Volume, second: Volume, grid: Grid, tolerance: float) -> list[float]:
    """The four overlap coefficients, the Hausdorff distance and surface Dice."""
    filled = [mask for mask in (first, second) if mask.array.any()]
    if not filled:
        return [math.nan] * 6
    lows, highs = zip(*(_covered_indices(mask.grid, grid) for mask in filled), strict=True)
    low = np.min(lows, axis=0)
    shape = np.maximum(np.max(highs, axis=0) - low, 1)
    check_voxels(shape, f"{second} on the grid of {first}")
    box = grid.subgrid(low, 1, shape)
    ours, theirs = resample_labels(first, box), resample_labels(second, box)
    both, one = int(np.count_nonzero(ours & theirs)), int(np.count_nonzero(ours ^ theirs))
    checkpoint()
    in_grid = tuple(
        slice(max(-start, 0), max(side - start, 0)) for start, side in zip(low, grid.shape, strict=True)
    )
    agreed = both + math.prod(grid.shape) - int(np.count_nonzero(ours[in_grid] | theirs[in_grid]))
    return [
        2 * both / max(2 * both + one, 1),
        both / max(both + one, 1),
        both / max(both + 2 * one, 1),
        agreed / (agreed + 2 * one),
        *_surface_agreement(
            surface(ours, grid.axes or (0,)), surface(theirs, grid.axes or (0,)), box, tolerance
        ),
    ]


def _surface_agreement(first: np.ndarray, second: np.ndarray, grid: Grid, tolerance: float) -> list[float]:
    """The larger of the two directed 95th percentiles, and the share of both surfaces within tolerance."""
    if not (first.any() and second.any()):
        return [math.nan, 0.0]
    directed = [_distances(first, second, grid), _distances(second, first, grid)]
    # Spacings stored in single precision must not decide whether two steps of 1 mm are within 2 mm.
    near = np.concatenate(directed) <= tolerance * (1 + 1e-5)
    return [max(float(np.percentile(distances, 95)) for distances in directed), float(near.mean())]


def _distances(start: np.ndarray, goal: np.ndarray, grid: Grid) -> np.ndarray:
    """Millimetres from each voxel of `start` to the nearest of `goal`, in no order.

    A tree of surface points is faster than a distance map of the volume, and right on sheared grids too.
    """
    distances = np.zeros(np.count_nonzero(start))
    apart = grid.to_ras(_indices(start & ~goal))
    if len(apart):
        distances[: len(apart)] = nearest_distances(apart, grid.to_ras(_indices(goal)))
    return distances


def _indices(mask: np.ndarray) -> np.ndarray:
    """As `np.argwhere`, which is several times slower in three dimensions."""
    checkpoint()
    return np.transpose(np.unravel_index(np.flatnonzero(mask), mask.shape))
