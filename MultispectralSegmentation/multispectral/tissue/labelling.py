"""The last step of `cluster` and `classify`: posteriors -> groups -> context -> labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..base.errors import InputError
from ..base.progress import Progress, nth_part, part, silent
from ..base.tables import Table
from ..base.threads import one_blas_thread
from ..image.resampling import resample_labels
from ..image.scan import Scan
from ..image.segmentation import Segmentation
from ..image.slabs import from_slabs, gathered, map_slabs, rows_holding
from ..image.volume import Volume
from .bias import BiasField
from .classes import ClassTree
from .classes.nodes import splice
from .context import Context
from .map_nodes import MapNode


@dataclass(frozen=True, eq=False)
class Fit:
    """What a method found, before context. Its arrays have one row for each voxel of the scan's mask.

    `voxels` are the bias-corrected values of `classes.columns`, in their own units, and `posteriors` have
    a column for each of `classes.leaves`. Each of `iterations` makes the fit of one pass of a loop, and
    `start` has the classes that the loop began with.
    """

    scan: Scan
    voxels: np.ndarray
    classes: ClassTree
    posteriors: np.ndarray
    bias: BiasField | None = None
    tables: Sequence[Table] = ()
    warnings: Sequence[str] = ()
    reaches: Mapping[int, str] = field(default_factory=dict)
    iterations: Sequence[Callable[[Progress], Fit]] = ()
    map_nodes: Sequence[MapNode] = ()
    start: ClassTree | None = None
    local_priors: bool = False  # so the classes' shares of the scan are not what the posteriors hold

    def labelled(
        self, context: str | float, progress: Progress = silent, classes: ClassTree | None = None
    ) -> Classification:
        """`context` is "auto", "off" or a strength. `classes` may have other groups and priors."""
        return _label(self, classes or self.classes, context, progress)


@dataclass(frozen=True, eq=False)
class Classification:
    """The result of `cluster` and `classify`. Every volume lies on the first image's grid.

    `tables` are keyed by title and `volumes_ml` by label, and `context` is the strength that was used.
    """

    segmentation: Segmentation
    classes: ClassTree
    tables: Mapping[str, Table]
    warnings: list[str]
    context: float
    volumes_ml: Mapping[int, float]
    _fit: Fit
    _context_setting: str | float

    @property
    def reaches(self) -> Mapping[int, str]:
        """By the label of each leaf, whether `classify` kept it "near" its strokes or "everywhere"."""
        return self._fit.reaches

    @property
    def starting_classes(self) -> ClassTree:
        """`classes` as they were before the integrated loop adapted them. These repeat the result."""
        if (start := self._fit.start) is None:
            return self.classes
        leaves = {
            leaf.label: [replace(leaf, description=start[leaf.label].leaves[0].description)]
            for leaf in self.classes.leaves
        }
        return replace(self.classes, classes=splice(self.classes.classes, leaves), features=start.features)

    @property
    def map_nodes(self) -> Sequence[MapNode]:
        """Those of a self-organizing map, row by row."""
        return self._fit.map_nodes

    def iterations(self, progress: Progress = silent) -> Iterator[Classification]:
        """The result of each iteration of the integrated loop, made when it is asked for. Else none."""
        for index in range(count := len(self._fit.iterations)):
            yield self._iteration(index, nth_part(progress, index, count))

    def posteriors(self) -> list[Volume]:
        """One probability map for each segment, in their order."""
        pairs = zip(self._probabilities(), self.segmentation.segments, strict=True)
        return [self._volume(values, segment.name) for values, segment in pairs]

    def uncertainty(self) -> Volume:
        """The probability that a voxel's label is wrong: high where more strokes would help most."""
        return self._volume(1 - self._probabilities().max(axis=0), "Uncertainty")

    def bias_fields(self) -> list[Volume]:
        """The gain of each channel that was corrected, and 0 outside the mask."""
        scan, bias = self._fit.scan, self._fit.bias
        if bias is None:
            return []
        return [self._volume(bias.gain(index)[scan.mask], scan.names[index]) for index in bias.channels]

    def corrected(self) -> list[Volume]:
        """The same channels divided by their gain."""
        fit = self._fit
        return [
            replace(self._volume(fit.voxels[:, index], fit.scan.names[index]), role=fit.scan.roles[index])
            for index in (fit.bias.channels if fit.bias else ())
        ]

    def feature_maps(self) -> list[Volume]:
        """The further inputs that were computed from the channels."""
        columns = enumerate(self.classes.features, len(self._fit.scan.channels))
        return [self._volume(self._fit.voxels[:, index], name) for index, name in columns]

    def samples(self, most: int = 500) -> dict[int, np.ndarray]:
        """By label, some of each segment's voxels as `(voxels, classes.columns)`, for a scatter plot."""
        scan = self._fit.scan
        labels = gathered(resample_labels(self.segmentation.labels, scan.grid), scan.mask)
        return {
            item.label: self._fit.voxels[rows_holding(labels, item.label, most)]
            for item in self.segmentation.segments
        }

    @one_blas_thread()
    def regrouped(self, classes: ClassTree, progress: Progress = silent) -> Classification:
        """The result with other groups, names, colours or priors, or fewer classes, without fitting again."""
        fitted = {leaf.label for leaf in self._fit.classes.leaves}
        if not classes.leaves or any(leaf.label not in fitted for leaf in classes.leaves):
            raise InputError("These classes are not those of this result. Classify again to use them.")
        return _label(self._fit, classes, self._context_setting, progress)

    @one_blas_thread()
    def _iteration(self, index: int, progress: Progress) -> Classification:
        fit = self._fit.iterations[index](part(progress, 0, 0.8))
        leaves = {
            leaf.label: [replace(leaf, description=then.description, share=then.share)]
            for leaf in self.classes.leaves
            for then in fit.classes[leaf.label].leaves
        }
        classes = replace(fit.classes, classes=splice(self.classes.classes, leaves))
        return _label(fit, classes, self._context_setting, part(progress, 0.8, 1))

    def _probabilities(self) -> np.ndarray:
        return _context(self._fit, self.classes).probabilities(self.context)

    def _volume(self, values: np.ndarray, name: str) -> Volume:
        return self._fit.scan.to_output(self._fit.scan.unmask(values), name)


def _label(fit: Fit, classes: ClassTree, setting: str | float, progress: Progress) -> Classification:
    scan, context, segments = fit.scan, _context(fit, classes), classes.segments()
    strength = (
        context.automatic_strength() if setting == "auto" else 0.0 if setting == "off" else float(setting)
    )
    values = np.array([segment.label for segment in segments])
    values, winning = values.astype(np.min_scalar_type(values.max())), context.labels(strength, progress)
    labels = from_slabs(lambda rows: values.take(winning[rows]), winning.shape, values.dtype)
    volume = scan.to_output(scan.unmask(labels))
    segmentation = Segmentation([volume.array], volume.grid, segments, identity=volume.identity)
    coverage = [scan.coverage()] if scan.excluded else []
    volumes = segmentation.volumes()
    tables = {table.title: table for table in (*coverage, *fit.tables, volumes)}
    volumes_ml = {row.label: row.volume_ml for row in volumes.rows}
    return Classification(
        segmentation, classes, tables, [*scan.warnings, *fit.warnings], strength, volumes_ml, fit, setting
    )


def _context(fit: Fit, classes: ClassTree) -> Context:
    """The posteriors of the tree's top-level entries: a group has the sum of its members'."""
    before, after = fit.classes.priors(), classes.priors()
    columns = {label: index for index, label in enumerate(before)}
    mixing = np.zeros((len(classes.classes), len(columns)), np.float32)
    for row, node in zip(mixing, classes.classes, strict=True):
        for leaf in node.leaves:
            row[columns[leaf.label]] = after[leaf.label] / before[leaf.label]
    posteriors = fit.posteriors.T
    if not np.array_equal(mixing, np.eye(len(columns))):
        own, posteriors = posteriors, np.empty((len(mixing), len(fit.posteriors)), np.float32)

        def mix(rows: slice) -> None:
            mixed = mixing @ own[:, rows] + np.float32(1e-30)  # for voxels that only a removed class explains
            posteriors[:, rows] = mixed / mixed.sum(axis=0)

        map_slabs(mix, fit.posteriors.shape)
    priors = np.array([sum(after[leaf.label] for leaf in node.leaves) for node in classes.classes])
    return Context(
        posteriors, np.ones_like(priors) if fit.local_priors else priors, fit.scan.mask, fit.scan.grid
    )
