"""The segments that `#CHOICE` names."""

from collections.abc import Sequence
from pathlib import Path

from ..base.errors import InputError
from ..image.segmentation import Segment

_LISTED = 200


def chosen_segments(segments: Sequence[Segment], choice: str, path: Path) -> list[Segment]:
    """A list of values may name absent ones, as "1,4" does for a tumour without necrosis."""
    names = [segment.name.casefold() for segment in segments]
    words = [choice] if choice.casefold() in names else [word.strip() for word in choice.split(",")]
    chosen: list[Segment] = []
    for word in words if choice else ():
        matches = [segment for segment in segments if segment.name == word]
        matches = matches or [segment for segment in segments if segment.name.casefold() == word.casefold()]
        if not matches and word.isdecimal():
            matches = [segment for segment in segments if segment.label == int(word)]
        if len(matches) > 1 or not (matches or word.isdecimal()):
            chosen = []
            break
        chosen += matches
    if not chosen:
        listed = ", ".join(f"{segment.name} ({segment.label})" for segment in segments[:_LISTED]) or "none"
        cause = f"{choice!r} names no segment, or several" if choice else f"choose by name, as in {path}#NAME"
        raise InputError(f"{path}: {cause}. Its segments: {listed}.")
    return [segment for segment in segments if segment in chosen]
