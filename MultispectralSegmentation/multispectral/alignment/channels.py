"""Which channels lie off the first, and the motions that bring them onto it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import anatomy
from ..base.errors import InputError
from ..base.progress import Progress, nth_part
from ..image.volume import Volume
from .offsets import TOLERATED_MM, OffsetCheck
from .poses import degrees
from .search import Search
from .subject import Subject

# These show a head's detail, so two that cannot be aligned are not of one head.
_ANATOMICAL_ROLES = {"t1", "t1c", "t2", "flair", "pd"}
# Mutual information that no fit to noise gains, in nats.
_CLEAR_GAIN = 0.15


@dataclass(frozen=True, eq=False)
class Placement:
    """`matrix` is None for a channel that stays where it is. `note` is for the user."""

    matrix: np.ndarray | None = None
    note: str = ""


def in_place(first: Volume, second: Volume) -> bool:
    """Whether two images plainly lie within 2 mm of each other. It takes some milliseconds."""
    return _Channel(first).holds(_Channel(second))


def placements(images: Sequence[Volume], progress: Progress) -> list[Placement]:
    """One for each image."""
    channels = [_Channel(image) for image in images]
    first = channels[0]
    found, is_body = [Placement()], False
    for number, channel in enumerate(channels[1:]):
        is_moot = is_body and not first.is_other_frame(channel)
        if is_moot or not (first.subject and channel.subject) or first.holds(channel, for_job=True):
            found.append(Placement())
        elif is_body := is_body or not (first.is_head or channel.is_head):
            found.append(_left_by_the_scanner(channel.subject, first.subject))
        else:
            # Images of one sitting go together, so that they stay as well aligned as they were.
            earlier = zip(channels[1:], found[1:], strict=False)
            moves = (
                place.matrix for other, place in earlier if place.matrix is not None and other.holds(channel)
            )
            shared, report = next(moves, None), nth_part(progress, number, len(images) - 1)
            if shared is None:
                found.append(_searched(channel.subject, first.subject, report))
            else:
                found.append(_moved(channel.subject, first.subject, shared))
    return found


@dataclass(frozen=True, eq=False)
class _Channel:
    image: Volume

    @cached_property
    def subject(self) -> Subject | None:
        """None for a single slice or a blank image, which has no place to find."""
        try:
            return Subject(self.image)
        except InputError:
            return None

    @cached_property
    def is_head(self) -> bool:
        """It takes longer than a glance at the offset, so it is asked only after that."""
        return anatomy.is_head(self.image)

    @cached_property
    def _check(self) -> OffsetCheck | None:
        return OffsetCheck(self.subject) if self.subject else None

    def is_other_frame(self, other: _Channel) -> bool:
        return other.image.identity.is_other_frame(self.image.identity)

    def holds(self, other: _Channel, for_job: bool = False) -> bool:
        """Samples are drawn in the smaller image, as a slab would catch few of a whole head's."""

        def matters() -> bool:
            """A job leaves a body where the scanner put it."""
            return not for_job or self.is_other_frame(other) or self.is_head or other.is_head

        if not (self._check and other._check and self.subject and other.subject):
            return False
        if other.subject.volume_ml < 0.5 * self.subject.volume_ml:
            return other._check.in_place(self.subject, matters)
        return self._check.in_place(other.subject, matters)


def _searched(moving: Subject, first: Subject, progress: Progress) -> Placement:
    search = Search(moving, first, progress)
    fit = search.nearby()
    if fit.doubt or (fit.distance_mm > TOLERATED_MM and not fit.is_plain):
        fit = search.anywhere()
    if not fit.doubt:
        return _moved(moving, first, fit.matrix)
    if {moving.image.role, first.image.role} <= _ANATOMICAL_ROLES or fit.gain > _CLEAR_GAIN:
        raise InputError(
            f"{moving} does not lie on {first}, and could not be aligned with it: {fit.doubt}. Are they of "
            "one patient? To use them as they are, give --align off."
        )
    if fit.distance_mm <= TOLERATED_MM:
        return Placement()
    return Placement(note=f"{moving} shares too little with {first} to check its place, and was not moved.")


def _moved(moving: Subject, first: Subject, matrix: np.ndarray) -> Placement:
    distance = moving.travel_mm(matrix)
    if distance <= TOLERATED_MM:
        return Placement()
    turn = f" and {degrees(matrix):.1f} degrees" if degrees(matrix) >= 0.5 else ""
    return Placement(matrix, f"{moving} was {distance:.1f} mm{turn} off {first}, and was aligned with it.")


def _left_by_the_scanner(moving: Subject, first: Subject) -> Placement:
    """Two frames of reference must be seen to agree, as they do where an anonymiser has made them up."""
    ours, theirs = moving.image, first.image
    if ours.identity.is_other_frame(theirs.identity) and not ours.grid.same_as(theirs.grid):
        fit = Search(moving, first).nearby()
        if not fit.is_idle and (fit.doubt or fit.distance_mm > TOLERATED_MM):
            raise InputError(
                f"{moving} and {first} lie in different DICOM frames of reference, and only heads are "
                "aligned for you. Register them first or, if they are aligned already, give --align off."
            )
    return Placement()
