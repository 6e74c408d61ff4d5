"""The text headers of NRRD and MetaImage files: where their voxels are, and what ITK overlooks in them."""

import os
import re
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

from ..base.errors import InputError

_LONGEST_LINE = 2**20
_NUMBERED_FILES = re.compile(r"([^%]*%\d{0,2}d[^%\s]*)((?:\s+-?\d+){0,4})")
_OTHER_LENGTHS = re.compile(r"\b([kdcuµμn]?m|(centi|micro|nano)?met(er|re)s?|microns?|inch(es)?|in)\b", re.I)


@dataclass(frozen=True)
class TextHeader:
    """`fields` are keyed in lower case without spaces. `listed` are the names that follow a `LIST`."""

    path: Path
    lines: list[str]
    fields: dict[str, str]
    listed: list[str]

    @property
    def data_files(self) -> list[Path]:
        """The files that hold the voxels, unless they follow the header."""
        named = self.fields.get("datafile") or self.fields.get("elementdatafile", "LOCAL")
        if named.upper() == "LOCAL":
            return []
        names = self.listed or [named]
        if numbered := _NUMBERED_FILES.fullmatch(named):
            numbers = [int(word) for word in numbered[2].split()]
            first, step = (*numbers, 1)[0], numbers[2] if len(numbers) > 2 else 1
            last = numbers[1] if len(numbers) > 1 else first + 2**31
            series = (numbered[1] % number for number in range(first, last + (step or 1), step or 1))
            names = list(takewhile(lambda name: os.path.exists(self.path.parent / name), series))
        # MetaImage also looks for a compressed copy.
        endings = ("", ".gz", ".Z") if "elementdatafile" in self.fields else ("",)
        return [self.path.parent / (name + ending) for name in names for ending in endings]


def read_header(path: Path, file_format: str) -> TextHeader:
    field = re.compile(r"([^#:][^:]*): (.*)" if file_format == "nrrd" else r"([^=]+)=(.*)")
    lines: list[str] = []
    fields: dict[str, str] = {}
    listed: list[str] = []
    with open(path, "rb") as file:
        text = (os.fsdecode(line.strip()) for line in iter(lambda: file.readline(_LONGEST_LINE), b""))
        for line in text:
            if "\0" in line or (file_format == "nrrd" and not line):
                break
            lines.append(line)
            if found := field.fullmatch(line):
                key = found[1].replace(" ", "").lower()
                fields[key] = found[2].strip()
                if key.endswith("datafile") and fields[key].split()[:1] == ["LIST"]:
                    listed = [name for name in islice(text, _LONGEST_LINE) if name]
                if key == "elementdatafile":
                    break
    return TextHeader(path, lines, fields, listed)


def check_space(header: TextHeader) -> None:
    """Refuse what Slicer places elsewhere than the header says: masks drawn there would be misplaced."""
    for key in ("spaceunits", "units", "distanceunits"):
        if unit := _OTHER_LENGTHS.search(header.fields.get(key, "")):
            raise InputError(
                f"{header.path}: its unit is {unit[0]!r}, which Slicer takes for millimetres. Save it in mm."
            )
    space = header.fields.get("space", "")
    if re.fullmatch(r"[RL]AST|(right|left).anterior.superior.time", space, re.I):
        raise InputError(
            f"{header.path}: its space is {space}, which Slicer takes for LPS, and so turns or mirrors. "
            "Save it in a space without time."
        )


def check_data_files(header: TextHeader) -> None:
    if (files := header.data_files) and not any(map(os.path.exists, files)):
        raise InputError(
            f"{header.path}: its voxels are in {files[0]}, which is missing. Copy that file too."
        )
