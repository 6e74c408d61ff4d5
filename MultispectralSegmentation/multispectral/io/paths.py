"""What a path says: the format, and the part of the file that `PATH#CHOICE` picks."""

import os
import re
from pathlib import Path

from ..base.errors import InputError
from .headers import read_header

PathLike = str | os.PathLike[str]

_FORMATS = {
    ".nii.gz": "nifti", ".nii": "nifti", ".seg.nrrd": "nrrd", ".nrrd": "nrrd", ".nhdr": "nrrd",
    ".mha": "meta", ".mhd": "meta", ".png": "png", ".tif": "tiff", ".tiff": "tiff",
    ".jpg": "jpeg", ".jpeg": "jpeg",
}  # fmt: skip
PICTURES = ("png", "tiff", "jpeg")
# Two files cannot be replaced in one step, and JPEG would change the labels.
_NEVER_WRITTEN = (".nhdr", ".mhd", ".jpg", ".jpeg")


def extension(path: Path) -> str:
    """The known extension in lower case, or an empty string."""
    return next((known for known in _FORMATS if path.name.lower().endswith(known)), "")


def format_of(path: Path) -> str | None:
    return _FORMATS.get(extension(path))


def is_dicom(path: Path) -> bool:
    """By its name alone: DICOM is the one format that needs no extension."""
    return path.is_dir() or format_of(path) is None


def takes_grid_of_image(source: PathLike) -> bool:
    """Whether labels here may lack a grid of their own, as contours and pictures do."""
    path = split_choice(source)[0]
    return is_dicom(path) or format_of(path) in PICTURES


def stem(path: Path) -> str:
    return path.name[: len(path.name) - len(extension(path))]


def file_name(text: str) -> str:
    """A user's text as a name that every system takes and that stays in its folder. It may be empty."""
    return re.sub(r"[^\w+-]+", "_", text).strip("_")[:80]


def output_format(path: Path) -> str:
    if not extension(path) or extension(path) in _NEVER_WRITTEN:
        known = ", ".join(known for known in _FORMATS if known not in _NEVER_WRITTEN)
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
    elif (file_format := format_of(path)) in ("nrrd", "meta"):
        return [path, *filter(os.path.isfile, read_header(path, str(file_format)).data_files)]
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
    if os.path.islink(path) and not os.path.exists(path):
        raise InputError(
            f"{path}: this is a link to {os.readlink(path)}, which is missing or not yet fetched."
        )
    if not os.fspath(text) or not os.path.exists(path):
        raise InputError(f"{os.fspath(text) or repr('')}: there is no such file or folder.")
    return path, choice
