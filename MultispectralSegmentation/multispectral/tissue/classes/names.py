"""Channel names that can be shared. An image is named after its file, and that often after the patient."""

import re
from collections.abc import Sequence
from zlib import crc32

from ...image.roles import ROLES, known_role

_CODED = re.compile(rf"(?:image\d+|{'|'.join(ROLES)})_([0-9a-f]{{4}})")


def shareable_names(names: Sequence[str], roles: Sequence[str | None]) -> list[str]:
    """The role where that tells a channel from the others, or else a code that the name still matches."""
    shared = []
    for number, (name, role) in enumerate(zip(names, roles, strict=True), 1):
        if _CODED.fullmatch(name) or (name.isascii() and known_role(name)):
            shared.append(name)
        elif role and roles.count(role) == 1 and role not in names:
            shared.append(role)
        else:
            coded = f"{role}_{_code(name)}"
            shared.append(coded if role and coded not in shared else f"image{number}_{_code(name)}")
    return shared


def is_same_name(first: str, second: str) -> bool:
    """In any letter case, and whether or not either has been replaced by its code."""
    if _CODED.fullmatch(first) or _CODED.fullmatch(second):
        return _code(first) == _code(second)
    return first.casefold() == second.casefold()


def _code(name: str) -> str:
    """16 bits are too few to work the name out from."""
    coded = _CODED.fullmatch(name)
    return coded[1] if coded else f"{crc32(name.casefold().encode(errors='replace')) % 2**16:04x}"
