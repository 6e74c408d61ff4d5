"""The core's alignment of a job's images, applied to their nodes so that marks on any of them agree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from multispectral.base.progress import Progress, silent
from multispectral.settings.inputs import ChannelSettings

from .frame import placement
from .inputs import Inputs, readInputs
from .motion import move
from .store import Channel

if TYPE_CHECKING:
    from multispectral.workflows.channels import Channels


def alignNow(channels: Sequence[Channel], settings: ChannelSettings) -> list[str]:
    """Before the user paints on any of them. It takes a moment only if one lies off."""
    inputs = readInputs(channels, copy=False)
    return (
        moveChannels(channels, inputs, checkChannels(inputs, settings, silent)) if canMove(channels) else []
    )


def checkChannels(inputs: Inputs, settings: ChannelSettings, progress: Progress) -> "Channels":
    """On a job's thread. The core remembers the answer, so the job itself does not check again."""
    from multispectral.workflows.channels import checked_channels

    return checked_channels(inputs.images, settings, progress=progress)


def canMove(channels: Sequence[Channel]) -> bool:
    """Under a warped first volume, a job's coordinates are not the world's."""
    return placement(channels[0].node, None) is not None


def moveChannels(channels: Sequence[Channel], inputs: Inputs, checked: "Channels") -> list[str]:
    """Put each volume that lay off the first under a transform. Returns what to tell the user."""
    warnings = list(checked.warnings)
    for channel, image, placed in zip(channels, inputs.images, checked.images, strict=True):
        if placed.grid is not image.grid:
            matrix = placed.grid.ijk_to_ras @ np.linalg.inv(image.grid.ijk_to_ras)
            others = [other.node for other in channels if other.node is not channel.node]
            warnings += move(matrix, [channel.node], others).warnings
    return warnings
