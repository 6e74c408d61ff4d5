"""The parts of a head, from one or more images of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..anatomy.head import Anatomy
from ..anatomy.parts import anatomy_of
from ..base.checkpoints import cancellable
from ..base.progress import Progress, silent
from ..image.volume import Volume
from ..settings.inputs import ChannelSettings
from .channels import checked_channels


@cancellable
def find_anatomy(
    images: Sequence[Volume], settings: ChannelSettings | None = None, *, progress: Progress = silent
) -> Anatomy:
    """On the first image's grid. What is not a head is refused."""
    progress(0, "Preparing the images")
    channels = checked_channels(images, settings or ChannelSettings())
    return replace(anatomy_of(channels.images, progress), warnings=channels.warnings)
