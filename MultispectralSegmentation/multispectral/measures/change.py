"""How lesions changed since a baseline.

Lesions pair where they overlap, or else where their centroids are close. Each is "paired", "merged",
"split", "new" or "gone". One that lies beyond the present scan is "not imaged", and does not count as gone.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ..image.grid import Grid, on_array
from ..image.resampling import moved, resample_labels
from ..image.volume import Volume
from .sizes import Lesions, Size

Status = Literal["paired", "merged", "split", "new", "gone", "not imaged"]


class Change(NamedTuple):
    """From the `baseline_lesions` to the `lesions`, by their numbers. A percentage of nothing is NaN."""

    status: Status
    baseline_lesions: tuple[int, ...]
    lesions: tuple[int, ...]
    volume_percent: float
    diameter_percent: float
    axial_product_percent: float
    product_sum_percent: float
    baseline: Size
    now: Size


def change(before: Lesions, after: Lesions, earlier: tuple[int, ...], later: tuple[int, ...]) -> Change:
    """Each size is taken on its own scan, so the transform between the two cannot alter it."""
    old, new = before.size(earlier), after.size(later)
    status: Status = "paired"
    if bool(earlier) != bool(later):
        status = "new" if later else "gone"
    return Change(
        status,
        earlier,
        later,
        _percent(old.volume_ml, new.volume_ml),
        _percent(old.diameter_mm, new.diameter_mm),
        _percent(old.axial_product_mm2, new.axial_product_mm2),
        _percent(old.product_sum_mm2, new.product_sum_mm2),
        old,
        new,
    )


def lesion_changes(
    before: Lesions, after: Lesions, matrix: np.ndarray, within_mm: float, imaged: Grid | None
) -> list[Change]:
    """`matrix` moves the baseline to the present scan, which covers the grid `imaged` if that is known."""
    centroids = before.centroids @ matrix[:3, :3].T + matrix[:3, 3]
    links = _overlapping(moved(before.numbers, matrix), after.numbers)
    links += _nearby(centroids, after.centroids, links, within_mm)
    changes = []
    for earlier, later in _groups(links, before.count, after.count):
        found = change(before, after, earlier, later)
        if earlier and later and len(earlier) != len(later):
            found = found._replace(status="merged" if len(earlier) > len(later) else "split")
        elif not later and imaged and not _holds(imaged, centroids[earlier[0] - 1]):
            found = change(before, after, (), ())._replace(
                status="not imaged", baseline_lesions=earlier, baseline=found.baseline
            )
        changes.append(found)
    return changes


def _percent(old: float, new: float) -> float:
    return 100 * (new - old) / old if old else math.nan


def _holds(grid: Grid, point: np.ndarray) -> bool:
    return bool(len(on_array(np.rint(grid.to_index([point])), grid.shape)))


def _overlapping(before: Volume, after: Volume) -> list[tuple[int, int]]:
    """Each is sampled on the other's grid, as a small lesion can fall between thick slices."""
    pairs = set()
    for earlier, later in (
        (before.array, resample_labels(after, before.grid)),
        (resample_labels(before, after.grid), after.array),
    ):
        shared = (earlier > 0) & (later > 0)
        codes = np.unique(earlier[shared].astype(np.int64) << 32 | later[shared])
        pairs |= {divmod(code, 2**32) for code in codes.tolist()}
    return sorted(pairs)


def _nearby(
    before: np.ndarray, after: np.ndarray, links: list[tuple[int, int]], within_mm: float
) -> list[tuple[int, int]]:
    """Pairs among the lesions that overlap none, by their centroids, nearest first."""
    from scipy.spatial import KDTree

    used_before, used_after = {earlier for earlier, _ in links}, {later for _, later in links}
    near = KDTree(before).sparse_distance_matrix(KDTree(after), within_mm, output_type="ndarray")
    pairs = []
    for row, column, _ in np.sort(near, order=["v", "i", "j"]).tolist():
        if row + 1 not in used_before and column + 1 not in used_after:
            pairs.append((row + 1, column + 1))
            used_before.add(row + 1)
            used_after.add(column + 1)
    return pairs


def _groups(
    links: list[tuple[int, int]], before: int, after: int
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The lesions at baseline and now that links join, in the order of the present ones."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet([*range(1, after + 1), *range(-1, -before - 1, -1)])
    for earlier, later in links:
        joined.merge(-earlier, later)
    for group in joined.subsets():
        numbers = sorted(group, key=abs)
        yield tuple(-item for item in numbers if item < 0), tuple(item for item in numbers if item > 0)
