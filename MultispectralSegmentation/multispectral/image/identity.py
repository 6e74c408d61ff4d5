"""Whose data these are, in a form that may be stored with a result.

The digests of the patient's ID and name are only 16 bits long. A full digest of a short ID could be undone
by trying every ID, whereas each of these fits one ID or name in 65,536. They do not make a file anonymous:
whoever has a list of patients, or the original series, can tell which one a result belongs to.
"""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Protocol

from ..base.errors import InputError

_PATIENT_DIGITS, _FRAME_DIGITS = 4, 16
_TEXT = re.compile(r"\bidentity1:([0-9a-f]{4}|):([0-9a-f]{4}|):([0-9a-f]{16}|);(lone-seeds;)?")


@dataclass(frozen=True)
class Identity:
    """Digests of a patient's ID and name, and of a frame of reference. An empty one is unknown.

    `lone_seeds` marks an outline in which a click that found nothing left its voxel.
    """

    patient: str = ""
    name: str = ""
    frame: str = ""
    lone_seeds: bool = False

    @classmethod
    def from_dicom(
        cls, patient_id: object = "", patient_name: object = "", frame_uid: object = ""
    ) -> Identity:
        """From PatientID, PatientName and FrameOfReferenceUID, any of which may be empty or None."""
        number, name, frame = (
            str(value or "").strip("\0 ") for value in (patient_id, patient_name, frame_uid)
        )
        number, name = number.casefold(), _plain_name(name)
        return cls(
            _digest(number, _PATIENT_DIGITS),
            # With the ID, so that a table of common names does not undo it.
            _digest(name and f"{number}\\{name}", _PATIENT_DIGITS),
            _digest(frame, _FRAME_DIGITS),
        )

    @classmethod
    def from_text(cls, text: str) -> Identity:
        """The first that `to_text` wrote anywhere in `text`; unknown if there is none."""
        found = _TEXT.search(text)
        return cls(found[1], found[2], found[3], bool(found[4])) if found else cls()

    def to_text(self) -> str:
        """At most 48 ASCII characters without spaces, and none if nothing is known."""
        mark = "lone-seeds;" if self.lone_seeds else ""
        return f"identity1:{self.patient}:{self.name}:{self.frame};{mark}" if self else ""

    def __bool__(self) -> bool:
        return bool(self.patient or self.name or self.frame or self.lone_seeds)

    def is_other_patient(self, other: Identity) -> bool:
        """Whether the IDs differ or, since hospitals number their patients alike, the names under one ID."""
        if self.patient != other.patient:
            return _differ(self.patient, other.patient)
        return _differ(self.name, other.name)

    def is_other_frame(self, other: Identity) -> bool:
        """Whether the coordinates are known to be unrelated, so that only a transform can join them."""
        return _differ(self.frame, other.frame)

    def shares_frame_with(self, other: Identity) -> bool:
        """Whether the coordinates are known to be the same."""
        return bool(self.frame) and self.frame == other.frame


UNKNOWN = Identity()


class Identified(Protocol):
    """A volume, segmentation, series or transform. Messages name it by `str`."""

    @property
    def identity(self) -> Identity: ...


class DifferentPatients(InputError):
    """What `same_patient` overrules."""


def one_patient(inputs: Iterable[Identified | None], same_patient: bool = False) -> Identity:
    """Refuse inputs of different patients, unless the user has said that they are the `same_patient`.

    Returns the identity of a result that lies where the first input does.
    """
    given = [item for item in inputs if item is not None]
    named = [item for item in given if item.identity.patient or item.identity.name]
    for first, second in combinations(() if same_patient else named, 2):
        if first.identity.is_other_patient(second.identity):
            raise DifferentPatients(
                f"{first} and {second} are of different patients, by their DICOM ID or name. If they are one "
                'patient under two labels, say so with --same-patient, or "Same patient" in Slicer.'
            )
    own = given[0].identity if given else UNKNOWN
    return replace(named[0].identity if named else own, frame=own.frame, lone_seeds=False)


def _plain_name(name: str) -> str:
    """Family and given name in either order, without what scanners write differently: case and accents."""
    parts = " ".join(name.split("=")[0].split("^")[:2])
    letters = "".join(c for c in unicodedata.normalize("NFKD", parts) if not unicodedata.combining(c))
    return " ".join(sorted(re.findall(r"[^\W_]+", letters.casefold())))


def _digest(text: str, digits: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits] if text else ""


def _differ(first: str, second: str) -> bool:
    return bool(first and second and first != second)
