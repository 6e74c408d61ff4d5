"""What a path says: the format, and the part of the file that `PATH#CHOICE` picks."""

import os
import re
from pathlib import Path

from ..base.errors import InputError

PathLike = str | os.PathLike[str]

_FORMATS = {
    ".nii.gz": "nifti", ".nii": "nifti", ".seg.nrrd": "nrrd", ".nrrd": "nrrd", ".nhdr": "nrrd",
    ".mha": "meta", ".mhd": "meta", ".png": "png", ".tif": "tiff", ".tiff": "tiff",
}  # fmt: skip
# These headers keep their voxels in a second file, and two files cannot be replaced in one step.
DETACHED_HEADERS = (".nhdr", ".mhd")


def extension(path: Path) -> str:
    """The known extension in lower case, or an empty string."""
    return next((known for known in _FORMATS if path.name.lower().endswith(known)), "")


def format_of(path: Path) -> str | None:
    return _FORMATS.get(extension(path))


def stem(path: Path) -> str:
    return path.name[: len(path.name) - len(extension(path))]


def file_name(text: str) -> str:
    """A user's text as a name that every system takes and that stays in its folder. It may be empty."""
    return re.sub(r"[^\w+-]+", "_", text).strip("_")[:80]


def output_format(path: Path) -> str:
    if not extension(path) or extension(path) in DETACHED_HEADERS:
        known = ", ".join(known for known in _FORMATS if known not in DETACHED_HEADERS)
        raise InputError(f"{path}: the name must end in one of {known}.")
    return _FORMATS[extension(path)]


def split_choice(text: PathLike) -> tuple[Path, str]:
    """The file or folder, and what follows `#`. A `#` in the name of something that exists is kept."""
    text = os.path.expanduser(text)
    if not os.path.exists(text):
        for position, character in reversed(list(enumerate(text))):
            if character == "#" and os.path.exists(text[:position]):
                return Path(text[:position]), text[position + 1 :].strip()
    return Path(text), ""


def source_files(path: Path) -> list[Path]:
    """The files that reading this file or folder may draw on, in order."""
    if path.is_dir():
        found = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    elif extension(path) in DETACHED_HEADERS:
        found = [file for file in path.parent.iterdir() if file.name.startswith(f"{stem(path)}.")]
        found = [file for file in found if file == path or format_of(file) is None]
    elif format_of(path) is None and looks_like_dicom(path):  # a slice stands for its series
        found = [file for file in path.parent.iterdir() if file.is_file()]
    else:
        return [path]
    return sorted(file for file in found if file.is_file() and not file.name.startswith("."))


def looks_like_dicom(path: Path) -> bool:
    with open(path, "rb") as file:
        start = file.read(132)
    # Old files have no preamble, and begin with an attribute of group 8.
    return start[128:] == b"DICM" or start.startswith(b"\x08\x00")


def existing(text: PathLike) -> tuple[Path, str]:
    """As `split_choice`, but refuses what is not there."""
    path, choice = split_choice(text)
    if not os.fspath(text) or not os.path.exists(path):
        raise InputError(f"{os.fspath(text) or repr('')}: there is no such file or folder.")
    return path, choice
