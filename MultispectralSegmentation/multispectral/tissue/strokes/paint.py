"""From training segments to classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.errors import InputError
from ...base.limits import MAX_CLASSES
from ...base.sampling import sample_indices, sample_rows
from ...classifiers.descriptions import MAX_SAMPLES, Description
from ...image.resampling import resample_labels
from ...image.scan import Scan
from ...image.segmentation import Segment, Segmentation
from ...image.slabs import map_masked, map_slabs
from ..classes import ClassTree, Samples, TissueClass

Strokes = Sequence[np.ndarray]
"""For each class, the rows of the voxels that are painted with it. There may be none."""


@dataclass(frozen=True, eq=False)
class Paint:
    """The rows that each segment covers in a scan, by its label. Segments without any are left out.

    `outside` is the greatest share of a segment that lies outside the scan's mask.
    """

    rows: dict[int, np.ndarray]
    segments: Sequence[Segment]
    outside: float
    source: str

    @classmethod
    def on(cls, scan: Scan, training: Segmentation) -> Paint:
        training = training.merged()
        if len(training.segments) > MAX_CLASSES:
            raise InputError(
                f"{training}: {len(training.segments)} labels is more than the limit of {MAX_CLASSES}. "
                "Is this an image?"
            )
        placed = resample_labels(training.labels, scan.grid)

        def paint_in(planes: slice, rows: slice) -> tuple[np.ndarray, np.ndarray]:
            values = placed[planes][scan.mask[planes]] if placed[planes].any() else np.empty(0, placed.dtype)
            own = np.flatnonzero(values != 0)
            return own + rows.start, values[own]

        painted, labels = map(np.concatenate, zip(*map_masked(paint_in, scan.mask), strict=True))
        layer = training.layers[0]
        everywhere = np.concatenate(map_slabs(lambda cut: layer[cut][layer[cut] != 0], layer.shape))
        rows = {segment.label: painted[labels == segment.label] for segment in training.segments}
        outside = [
            1 - len(inside) * scan.grid.voxel_ml / (count * training.grid.voxel_ml)
            for label, inside in rows.items()
            if (count := np.count_nonzero(everywhere == label))
        ]
        rows = {label: inside for label, inside in rows.items() if len(inside)}
        return cls(rows, training.segments, max(outside, default=0), str(training))

    @property
    def warnings(self) -> list[str]:
        return [
            f"{segment.name} was left out: none of it is painted inside the mask and the images."
            for segment in self.segments
            if segment.label not in self.rows
        ]

    def strokes(self, tree: ClassTree) -> Strokes:
        return [self.rows.get(leaf.segment or 0, np.empty(0, int)) for leaf in tree.leaves]

    def linked(self, tree: ClassTree) -> ClassTree:
        """Classes whose segment has gone are removed. A new segment takes over a class of its name."""
        for leaf in tree.leaves:
            if leaf.segment is not None and leaf.segment not in self.rows:
                tree = tree.removed(leaf.label)
        for segment in self._unclaimed(tree):
            namesakes = [leaf for leaf in tree.leaves if leaf.segment is None and leaf.name == segment.name]
            if namesakes:
                samples = namesakes[0].description.as_samples()
                tree = tree.with_fields(namesakes[0].label, segment=segment.label, description=samples)
        return tree

    def sampled(self, tree: ClassTree, voxels: np.ndarray) -> ClassTree:
        """A linked tree with fresh samples, and a class for each new segment.

        Painted classes get shares like those of their paint.
        """
        for leaf in tree.leaves:
            if follows_paint(leaf):
                tree = tree.with_fields(
                    leaf.label, description=Samples(values_at(voxels, self.rows[leaf.segment or 0]))
                )
        # Segments whose own label is free go first, so that no other is given it.
        taken = {node.label for node in tree.nodes()}
        for segment in sorted(self._unclaimed(tree), key=lambda segment: segment.label in taken):
            samples = Samples(values_at(voxels, self.rows[segment.label]))
            tree = tree.with_class(
                TissueClass(segment.label, segment.name, segment.color, samples, segment=segment.label)
            )
        strokes = self.strokes(tree)
        counts = np.array([len(rows) for rows in strokes])
        return with_shares(
            tree, strokes, counts / max(counts.sum(), 1) * len(self.rows) / max(len(counts), 1)
        )

    def _unclaimed(self, tree: ClassTree) -> list[Segment]:
        claimed = {leaf.segment for leaf in tree.leaves}
        return [segment for segment in self.segments if segment.label in self.rows.keys() - claimed]


NO_PAINT = Paint({}, (), 0, "")


def follows_paint(leaf: TissueClass) -> bool:
    """Whether the class takes its samples from the strokes. A Gaussian is the user's own, and stays."""
    return leaf.segment is not None and isinstance(leaf.description, Samples)


def with_shares(tree: ClassTree, strokes: Strokes, shares: np.ndarray) -> ClassTree:
    """New shares for the classes that are painted. The others keep those of their own scans."""
    for leaf, rows, share in zip(tree.leaves, strokes, shares.tolist(), strict=True):
        if len(rows):
            tree = tree.with_fields(leaf.label, share=min(share, 1))
    return tree


def enriched(description: Description, values: np.ndarray) -> Description:
    """With further samples, which cannot crowd out the first ones. A Gaussian stays as it is."""
    if not isinstance(description, Samples) or len(values) == 0:
        return description
    return Samples(
        np.concatenate([sample_rows(rows, MAX_SAMPLES // 2) for rows in (description.values, values)])
    )


def values_at(voxels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """As many of these rows as a class keeps."""
    return voxels[rows[sample_indices(len(rows), MAX_SAMPLES)]]
