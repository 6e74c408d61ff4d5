"""The first step of every job on several images: they are of one patient, and lie in one place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..base.limits import check_channels
from ..image.identity import Identified, Identity, one_patient
from ..image.volume import Volume
from ..settings.inputs import ChannelSettings


@dataclass(frozen=True, eq=False)
class Channels:
    """The `images` to work on. The first has the `identity` that results carry."""

    images: list[Volume]
    warnings: list[str]

    @property
    def identity(self) -> Identity:
        return self.images[0].identity


def checked_channels(
    images: Sequence[Volume], settings: ChannelSettings, *others: Identified | None
) -> Channels:
    """`others` are the job's masks and segmentations, which must be of the same patient too."""
    check_channels(len(images))
    identity = one_patient([*images, *others], settings.same_patient)
    return Channels([replace(images[0], identity=identity), *images[1:]], [])
