"""From an outline on one image to a guideline's targets on the planning image, in one step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..alignment.channels import in_place
from ..alignment.registration import DoubtfulAlignment, register
from ..anatomy.parts import NoHead, anatomy_of
from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..image.identity import one_patient
from ..image.placement import check_one_frame, trimmed
from ..image.segmentation import Segmentation
from ..image.volume import Volume
from ..io.transforms import Transform
from ..radiotherapy.margins import Barrier
from ..radiotherapy.targets import Targets, plan_targets
from ..settings.targets import PRESETS, GuidelineSettings

# A motion this small is within the alignment's own error, and would only blur the GTV.
_NO_SHIFT_MM, _NO_TURN_DEGREES = 0.4, 0.4


def make_targets(
    gtv_parts: Sequence[Volume],
    image: Volume,
    settings: GuidelineSettings | None = None,
    *,
    planning: Volume | None = None,
    transform: Transform | None = None,
    anatomy: Segmentation | None = None,
    barriers: Sequence[Barrier] = (),
    inside: Volume | None = None,
    suffix: str = "",
    progress: Progress = silent,
) -> Targets:
    """On the grid of `planning`, or else of `image`, on which the GTV, `barriers` and `inside` were drawn.

    `transform` takes the place of aligning the two. `anatomy` takes the place of finding it: it is that of
    an earlier result, on the same grid as the targets, perhaps edited.
    """
    settings = settings or GuidelineSettings()
    drawn = [*gtv_parts, *(barrier.mask for barrier in barriers), *filter(None, [inside])]
    one_patient([image, planning, anatomy, *drawn], settings.same_patient)
    for mask in drawn:
        check_one_frame(mask, image, settings.same_patient)
    for mask in gtv_parts:
        _check_outlined(mask)
    warnings: list[str] = []
    if planning is not None and transform is None and _needs_aligning(image, planning, settings):
        matrix, warnings = _alignment(image, planning, settings, part(progress, 0, 0.4))
        transform = Transform(matrix, image.identity, planning.identity)

    def placed(volume: Volume) -> Volume:
        return transform.apply(volume, planning, settings.same_patient) if transform else volume

    images = [planning, placed(image)] if planning else [placed(image)]
    if anatomy is None and settings.guideline in PRESETS:
        try:
            anatomy = anatomy_of(images, part(progress, 0.4, 0.7)).segmentation
        except NoHead:
            warnings.append(f"No head was found in {image}, so no anatomy limits the CTV.")
    targets = plan_targets(
        images[0],
        [placed(mask) for mask in gtv_parts],
        # The patients were checked above, and with align off the user has vouched for the frames.
        replace(settings, same_patient=settings.same_patient or settings.align == "off"),
        barriers=[replace(barrier, mask=placed(barrier.mask)) for barrier in barriers],
        inside=inside and placed(inside),
        anatomy=anatomy,
        suffix=suffix,
        progress=part(progress, 0.7, 1),
    )
    return replace(targets, warnings=warnings + targets.warnings)


def _alignment(
    image: Volume, planning: Volume, settings: GuidelineSettings, progress: Progress
) -> tuple[np.ndarray, list[str]]:
    """Unlike a job's channels, these are aligned even within 2 mm, as that is most of a PTV's margin."""
    try:
        found = register(image, planning, same_patient=settings.same_patient, progress=progress)
    except DoubtfulAlignment as error:
        if in_place(image, planning):
            return np.eye(4), []
        advice = "Give a transform of your own or, if they are aligned already, --align off."
        raise InputError(f"{error.reason} {advice}") from error
    if found.shift_mm < _NO_SHIFT_MM and found.rotation_degrees < _NO_TURN_DEGREES:
        return np.eye(4), []
    motion = f"{found.shift_mm:.1f} mm and {found.rotation_degrees:.1f} degrees"
    return found.matrix, [
        f"{image} was aligned to {planning}, by {motion}. Check the targets.",
        *found.warnings,
    ]


def _check_outlined(mask: Volume) -> None:
    from scipy import ndimage

    voxels = trimmed(mask).array
    if ndimage.label(voxels)[1] == voxels.sum():
        raise InputError(
            f"{mask} holds only single voxels, as detect leaves where it finds no lesion. Outline it again."
        )


def _needs_aligning(image: Volume, planning: Volume, settings: GuidelineSettings) -> bool:
    """Not if the scanner or a planning system has put the two in one frame of reference."""
    frame = image.identity.frame
    return (
        settings.align == "auto"
        and image is not planning
        and not (frame and frame == planning.identity.frame)
    )
