"""From an outline on one image to a guideline's targets on the planning image, in one step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..alignment.channels import in_place
from ..alignment.registration import DoubtfulAlignment, register
from ..anatomy.parts import NoHead, anatomy_of
from ..base.checkpoints import cancellable
from ..base.errors import InputError
from ..base.progress import Progress, part, silent
from ..image.body import check_on_patient
from ..image.grid import Grid
from ..image.identity import one_patient
from ..image.placement import check_no_failed_click, check_one_frame, is_drawn_on, lone_voxels, trimmed
from ..image.segmentation import Segmentation
from ..image.volume import Volume
from ..io.transforms import Transform
from ..radiotherapy.margins import Barrier
from ..radiotherapy.targets import Targets, plan_targets
from ..settings.targets import PRESETS, GuidelineSettings
from .channels import checked_channels

# A motion this small is within the alignment's own error, and would only blur the GTV.
_NO_SHIFT_MM, _NO_TURN_DEGREES = 0.4, 0.4


@cancellable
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
    """On the grid of `planning`, or else of `image`, on which the masks were drawn.

    A mask that plainly belongs to `planning` stays there. `transform` takes the place of aligning the two,
    and `anatomy` that of finding it: it is an earlier result's, perhaps edited.
    """
    settings = settings or GuidelineSettings()
    drawn = [*gtv_parts, *(barrier.mask for barrier in barriers), *filter(None, [inside])]
    one_patient([image, planning, anatomy, *drawn], settings.same_patient)
    scans = _Scans(image, planning, transform, settings)
    for mask in drawn:
        check_one_frame(mask, scans.own_image(mask), settings.same_patient)
    outlines = list(map(trimmed, gtv_parts))
    for mask in outlines:
        _check_outlined(mask)
        if not settings.anywhere:
            check_on_patient(mask, scans.own_image(mask))
    warnings: list[str] = []
    if planning and planning is not image and transform is None and settings.align == "auto":
        matrix, warnings = _alignment(image, planning, settings, part(progress, 0, 0.4))
        scans = replace(scans, transform=Transform(matrix, image.identity, planning.identity))
    outlines = list(map(scans.placed, outlines))
    if planning and not settings.anywhere:
        for mask in outlines:
            check_on_patient(mask, planning)
    if anatomy is not None:
        anatomy = scans.placed_anatomy(anatomy)
    elif settings.guideline in PRESETS:
        try:
            anatomy = anatomy_of(scans.aligned(), part(progress, 0.4, 0.7)).segmentation
        except NoHead:
            warnings.append(f"No head was found in {image}, so no anatomy limits the CTV.")
    targets = plan_targets(
        scans.aligned()[0],
        outlines,
        # The patients were checked above, and with align off the user has vouched for the frames.
        replace(settings, same_patient=settings.same_patient or settings.align == "off"),
        barriers=[replace(barrier, mask=scans.placed(barrier.mask)) for barrier in barriers],
        inside=inside and scans.placed(inside),
        anatomy=anatomy,
        suffix=suffix,
        progress=part(progress, 0.7, 1),
    )
    return replace(targets, warnings=warnings + targets.warnings)


@dataclass(frozen=True)
class _Scans:
    """What was drawn on `image` goes to `planning` by the `transform`."""

    image: Volume
    planning: Volume | None
    transform: Transform | None
    settings: GuidelineSettings

    def own_image(self, mask: Volume) -> Volume:
        return self.planning if self.planning and is_drawn_on(mask, self.planning, self.image) else self.image

    def placed(self, volume: Volume) -> Volume:
        if self.transform is None or self.own_image(volume) is not self.image:
            return volume
        return self.transform.apply(volume, self.planning, self.settings.same_patient)

    def placed_anatomy(self, anatomy: Segmentation) -> Segmentation:
        if not (self.planning and self.transform and is_drawn_on(anatomy, self.image, self.planning)):
            return anatomy
        self.transform.check(anatomy, self.planning, self.settings.same_patient)
        grid = Grid(anatomy.grid.shape, self.transform.matrix @ anatomy.grid.ijk_to_ras)
        return replace(anatomy, grid=grid, identity=self.planning.identity)

    def aligned(self) -> list[Volume]:
        """First the image that the targets lie on."""
        return list(dict.fromkeys(filter(None, [self.planning, self.placed(self.image)])))


def _alignment(
    image: Volume, planning: Volume, settings: GuidelineSettings, progress: Progress
) -> tuple[np.ndarray, list[str]]:
    """Unlike a job's channels, these are aligned even within 2 mm, as that is most of a PTV's margin.

    In one frame of reference they are like channels, though: only a head that has moved is aligned.
    """
    if image.identity.shares_frame_with(planning.identity):
        channels = checked_channels([planning, image], settings, progress=progress)
        return next((matrix for _, matrix in channels.motions), np.eye(4)), channels.warnings
    try:
        found = register(image, planning, same_patient=settings.same_patient, progress=progress)
    except DoubtfulAlignment as error:
        if in_place(image, planning):
            return np.eye(4), []
        advice = "Give a transform of your own or, if they are aligned already, --align off."
        raise InputError(f"{error.reason} {advice}") from error
    if found.shift_mm < _NO_SHIFT_MM and found.rotation_degrees < _NO_TURN_DEGREES:
        return np.eye(4), found.warnings
    motion = f"{found.shift_mm:.1f} mm and {found.rotation_degrees:.1f} degrees"
    return found.matrix, [
        f"{image} was aligned to {planning}, by {motion}. Check the targets.",
        *found.warnings,
    ]


def _check_outlined(mask: Volume) -> None:
    check_no_failed_click(mask)
    if np.array_equal(lone_voxels(mask.array), mask.array):
        raise InputError(
            f"{mask} holds only single voxels, as detect leaves where it finds no lesion. Outline it again."
        )
