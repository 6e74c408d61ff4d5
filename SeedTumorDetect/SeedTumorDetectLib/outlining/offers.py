"""What can be outlined in the chosen images, in a clinician's words."""

from collections.abc import Sequence
from dataclasses import replace

from slicer.i18n import tr as _

from multispectral.settings.detect import DetectSettings
from MultispectralSlicer.scene.store import Channel


def targetsOffered(settings: DetectSettings, channels: Sequence[Channel]) -> list[tuple[str, str]]:
    """The whole lesion alone, unless an image can show a core."""
    roles = {channel.role for channel in channels}
    offered = [("whole", _("The whole lesion, with oedema"))]
    if settings.method == "auto" and not (takesThreshold(channels) and settings.percent_of_max):
        if roles - {"pet", "dwi", "adc", "mtt", "tmax"}:
            offered.append(("core", _("The core, without oedema")))
        if roles & {"t1c", "ct", None}:
            offered.append(("parts", _("Enhancing tumour, necrosis and oedema")))
    return offered


def targetTip() -> str:
    return _("The core is the enhancing tumour and the necrosis that it encloses.")


def takesThreshold(channels: Sequence[Channel]) -> bool:
    """An image of no known kind may be a PET."""
    return any(channel.role in ("pet", None) for channel in channels)


def settingLabels() -> dict[str, str]:
    return {"percent_of_max": _("PET threshold (% of maximum):"), "align": _("Align the images:")}


def unusedSettings(channels: Sequence[Channel]) -> list[str]:
    applies = {"percent_of_max": takesThreshold(channels), "align": len(channels) > 1}
    return [name for name, used in applies.items() if not used]


def applicable(settings: DetectSettings, channels: Sequence[Channel]) -> DetectSettings:
    """Without what is hidden for these images, such as the threshold of the last patient's PET."""
    target = settings.target if settings.target in dict(targetsOffered(settings, channels)) else "whole"
    threshold = settings.percent_of_max if takesThreshold(channels) else None
    return replace(settings, target=target, percent_of_max=threshold)
