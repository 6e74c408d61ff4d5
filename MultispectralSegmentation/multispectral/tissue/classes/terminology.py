"""The normal tissues of the brain, with the colours and codes of Slicer's general anatomy list."""

from typing import NamedTuple

from ...image.segmentation import Color

_LIST = "Segmentation category and type - 3D Slicer General Anatomy list"
_STRUCTURE, _SUBSTANCE = "SCT^123037004^Anatomical Structure", "SCT^91720002^Body Substance"


class Term(NamedTuple):
    name: str
    color: Color
    codes: str


BRAIN_TISSUES = (
    Term("CSF", (0.333, 0.737, 1.0), f"{_SUBSTANCE}~SCT^65216001^Cerebrospinal fluid"),
    Term("Grey matter", (0.784, 0.784, 0.922), f"{_STRUCTURE}~SCT^389081007^Gray Matter"),
    Term("White matter", (0.98, 0.98, 0.824), f"{_STRUCTURE}~SCT^389080008^White Matter"),
)


def tags_for(name: str) -> dict[str, str]:
    """A segment's tags go by its name, so that they follow a renaming and outlast a class file."""
    for term in BRAIN_TISSUES:
        if term.name.casefold() == name.casefold():
            return {"TerminologyEntry": f"{_LIST}~{term.codes}~^^~Anatomic codes - DICOM master list~^^~^^"}
    return {}
