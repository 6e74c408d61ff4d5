"""Paths as a sheet gives them, and as a table that is shared may show them."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from ..io.paths import split_choice


def located(text: str, folder: Path) -> str:
    """A cell's path from anywhere. Windows' backslashes and macOS' accents work on other systems too."""
    forward = text.replace("\\", "/")
    spellings = (text, *(unicodedata.normalize(form, forward) for form in ("NFC", "NFD")), forward)
    paths = [os.path.join(folder, os.path.expanduser(system_name(one))) for one in spellings]
    path = next((path for path in paths if split_choice(path)[0].exists()), paths[-1])
    choice = split_choice(path)[1]
    return path.removesuffix(choice) + readable(choice)


def system_name(text: str) -> str:
    """The name in UTF-8, even where the locale, as in many containers and job schedulers, is ASCII."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


def readable(text: str) -> str:
    """Undoes `system_name` wherever it occurs in the text."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def without_folders(text: str, inside: Iterable[Path], files: Iterable[str]) -> str:
    """Paths in the text become relative to the first of the folders `inside` that holds them.

    Of the `files` that lie elsewhere, the names are left, since their folders tell of users and patients.
    """
    inside = list(inside)
    short = {str(folder): "" for folder in inside}
    for file in files:
        path = split_choice(file)[0]
        real = Path(os.path.normpath(path.parent))
        base = next((folder for folder in inside if real.is_relative_to(folder)), real)
        for folder in (str(path.parent), os.path.dirname(file[: file.rfind(path.name) + 1])):
            short[folder] = "".join(f"{part}/" for part in real.relative_to(base).parts)
    starts = sorted((folder for folder in short if Path(folder).name), key=len, reverse=True)
    if not starts:
        return readable(text)
    pattern = rf"(?<![\w./\\-])({'|'.join(map(re.escape, starts))})[/\\]+"
    return readable(re.sub(pattern, lambda found: short[found[1]], text))
