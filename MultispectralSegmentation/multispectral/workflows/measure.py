"""Measuring segments: their size, what images show in them, and their change since a baseline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..base.checkpoints import cancellable, checkpoint
from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..base.threads import map_threads
from ..image.identity import one_patient
from ..image.placement import check_one_frame
from ..image.resampling import checked_matrix
from ..image.segmentation import Segment, Segmentation
from ..image.volume import Volume
from ..measures.agreement import as_segments, pairs_by_label
from ..measures.change import change, lesion_changes
from ..measures.intensities import intensities, is_pet
from ..measures.measurement import Figures, Measurement, SegmentChange
from ..measures.sizes import Lesions
from ..settings.measure import MeasureSettings
from .channels import checked_channels

if TYPE_CHECKING:
    from ..io.transforms import Transform

__all__ = ["Measurement", "measure"]

# Less than this of a segment lies past an image only by the rounding of its edge.
_NOTABLE_SHARE = 0.005


@cancellable
def measure(
    segmentation: Segmentation | Volume,
    images: Sequence[Volume] = (),
    settings: MeasureSettings | None = None,
    *,
    baseline: Segmentation | Volume | None = None,
    transform: Transform | np.ndarray | None = None,
    progress: Progress = silent,
) -> Measurement:
    """The figures of each segment. `transform`, as from `register`, moves the `baseline` to them."""
    settings = settings or MeasureSettings()
    if transform is not None and baseline is None:
        raise InputError("A transform moves the baseline, but no baseline was given.")
    progress(0, "Measuring")
    labels = as_segments(segmentation)
    earlier = None if baseline is None else as_segments(baseline)
    one_patient([labels, *images, earlier], settings.same_patient)
    matrix = _checked_motion(earlier, labels, transform, settings) if earlier else np.eye(4)
    images, warnings = _placed(images, labels, settings) if images else ([], [])

    def figures_of(segment: Segment) -> Figures:
        def figures(mask: Volume, numbers: Sequence[int], lesion: int | None = None) -> Figures:
            shown = [intensities(image, mask, settings.percent_of_max) for image in images]
            return Figures(segment.label, segment.name, lesions.size(numbers), shown, lesion)

        lesions = _lesions(labels, segment)
        whole = figures(labels.cropped(segment), lesions.all)
        if not settings.lesions:
            return whole
        return replace(whole, lesions=[figures(lesions.mask(one), [one], one) for one in lesions.all])

    def change_of(pair: tuple[Segment | None, Segment | None]) -> SegmentChange:
        assert earlier is not None
        after, before = _lesions(labels, pair[0]), _lesions(earlier, pair[1])
        imaged = _own_image(images, labels).grid if images else None
        pairs = lesion_changes(before, after, matrix, settings.pair_within, imaged)
        seen = sorted(one for item in pairs if item.status != "not imaged" for one in item.baseline_lesions)
        whole = change(before, after, tuple(seen), tuple(after.all))
        named = next(filter(None, pair))
        now = measured[labels.segments.index(named)] if pair[0] else None
        return SegmentChange(named.label, named.name, whole, pairs, now)

    share = 0.5 if earlier else 1
    measured = map_threads(figures_of, labels.segments, part(progress, 0, share), "Measuring")
    paired = pairs_by_label(labels, earlier, across_names=False) if earlier else []
    changes = map_threads(change_of, paired, part(progress, share, 1), "Pairing lesions")
    if not labels.segments and not changes:
        warnings.append(f"{labels} holds no label.")
    warnings += [*_image_warnings(images, measured), *_change_warnings(changes, paired)]
    return Measurement(measured, changes, warnings)


def _lesions(labels: Segmentation, segment: Segment | None) -> Lesions:
    planes, rows, columns = labels.grid.canonical().shape
    return Lesions(labels.cropped(segment), has_axial_slices=planes == 1 or min(rows, columns) > 1)


def _checked_motion(
    baseline: Segmentation,
    labels: Segmentation,
    transform: Transform | np.ndarray | None,
    settings: MeasureSettings,
) -> np.ndarray:
    if transform is None:
        check_one_frame(baseline, labels, settings.same_patient)
        return np.eye(4)
    if isinstance(transform, np.ndarray):
        return checked_matrix(transform)
    transform.check(baseline, labels, settings.same_patient)
    return transform.matrix


def _own_image(images: Sequence[Volume], labels: Segmentation) -> Volume:
    """The image that the labels were drawn on: the first that has their voxels, or else the first."""
    for image in images:
        box = image.grid.box_around(labels.grid)
        if box and image.grid.crop(box).canonical().same_as(labels.grid.canonical()):
            return image
    return images[0]


def _placed(
    images: Sequence[Volume], labels: Segmentation, settings: MeasureSettings
) -> tuple[list[Volume], list[str]]:
    """The images, aligned to the labels' own and each with a name of its own, and warnings."""
    own = _own_image(images, labels)
    check_one_frame(labels, own, settings.same_patient)
    place = images.index(own)
    channels = checked_channels([own, *images[:place], *images[place + 1 :]], settings, progress=checkpoint)
    aligned = channels.images[1:]
    aligned.insert(place, channels.images[0])
    names = [image.name or image.role or "image" for image in aligned]
    for number, (image, name) in enumerate(zip(aligned, names, strict=True)):
        if image.grid.box_around(labels.grid) is None:
            raise InputError(f"{labels} does not overlap {image}. Are they of the same scan?")
        aligned[number] = replace(image, name=f"{name} {number + 1}" if names.count(name) > 1 else name)
    return aligned, list(channels.warnings)


def _image_warnings(images: Sequence[Volume], measured: Sequence[Figures]) -> Iterator[str]:
    for number, image in enumerate(images):
        if is_pet(image) and not (image.uptake and image.uptake.suv_per_unit):
            reason = image.uptake.reason if image.uptake else "it has no DICOM header with dose and weight"
            yield f"{image} is not converted to SUV, because {reason}. Its figures are in its own units."
        for item in measured:
            if item.size.volume_ml and (lacking := 1 - item.images[number].covered) > _NOTABLE_SHARE:
                yield f"{image} has no data in {lacking:.0%} of {item.name}, which its figures leave out."


def _change_warnings(
    changes: Sequence[SegmentChange], paired: Sequence[tuple[Segment | None, Segment | None]]
) -> Iterator[str]:
    for item in changes:
        if unseen := item.count("not imaged"):
            yield f"{item.name}: the change leaves out {unseen} of the baseline's lesions, outside the image."
    statuses = {pair.status for item in changes for pair in item.lesions}
    new = ", ".join(now.name for now, before in paired if now and not before)
    gone = ", ".join(before.name for now, before in paired if before and not now)
    if new and gone:
        yield f"Segments pair by name, so {new} counts as new and {gone} as gone. Rename any that are one."
    elif statuses - {"not imaged"} == {"new", "gone"}:
        yield "No lesion lies where one lay at baseline. If the scans are not aligned, give a transform."
