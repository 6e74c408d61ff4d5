"""The first step of every job on several images: they are of one patient, and lie in one place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar
from weakref import WeakKeyDictionary, ref

import numpy as np

from ..alignment.channels import Placement, placements
from ..base.limits import check_channels
from ..base.progress import Progress, silent
from ..base.threads import one_blas_thread
from ..image.grid import Grid
from ..image.identity import Identity, one_patient
from ..image.placement import check_one_frame, is_drawn_on
from ..image.resampling import moved
from ..image.segmentation import Segmentation
from ..image.volume import Volume
from ..settings.inputs import ChannelSettings

Drawing = TypeVar("Drawing", bound=Volume | Segmentation | None)

# For each first image, the images that were last checked against it. Nothing here keeps one alive.
_checked: WeakKeyDictionary[Volume, tuple[list[ref[Volume]], list[Placement]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Channels:
    """The `images` to work on. The first has the `identity` that results carry.

    An image that was aligned has the same voxels in another place, so that a job resamples it only once.
    `motions` has each such image where it lay, and its matrix.
    """

    images: list[Volume]
    warnings: list[str]
    motions: Sequence[tuple[Volume, np.ndarray]] = ()

    @property
    def identity(self) -> Identity:
        return self.images[0].identity

    def along(self, drawing: Drawing) -> Drawing:
        """A mask or segmentation, moved with the image that it was drawn on."""
        for image, matrix in self.motions:
            if drawing is not None and is_drawn_on(drawing, image, self.images[0]):
                place = Grid(drawing.grid.shape, matrix @ drawing.grid.ijk_to_ras)
                return replace(drawing, grid=place, identity=self.identity)  # type: ignore[return-value]
        return drawing


def checked_channels(
    images: Sequence[Volume],
    settings: ChannelSettings,
    *drawings: Volume | Segmentation | None,
    progress: Progress = silent,
) -> Channels:
    """`drawings` must be of the same patient too, and in the frame of reference of one of the images."""
    check_channels(len(images))
    identity = one_patient([*images, *drawings], settings.same_patient)
    for drawing in filter(None, drawings):
        own = next((image for image in images if is_drawn_on(drawing, image, images[0])), images[0])
        check_one_frame(drawing, own, settings.same_patient)
    placed, motions = [replace(images[0], identity=identity), *images[1:]], []
    warnings: list[str] = []
    if settings.align == "auto" and len(images) > 1:
        for number, place in enumerate(_placements(images, progress)):
            warnings += filter(None, [place.note])
            if place.matrix is not None:
                placed[number] = moved(images[number], place.matrix)
                motions.append((images[number], place.matrix))
    return Channels(placed, warnings, motions)


@one_blas_thread()
def _placements(images: Sequence[Volume], progress: Progress) -> list[Placement]:
    known, found = _checked.get(images[0], ([], []))
    if [image() for image in known] != list(images):
        found = placements(images, progress)
        _checked[images[0]] = list(map(ref, images)), found
    return found
