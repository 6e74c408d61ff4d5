"""What kind of image a channel is."""

import re

_SPELLINGS = {
    "t1": "t1 t1w t1n t1pre mprage spgr",
    "t1c": "t1c t1ce t1gd t1gad t1post t1postgd t1wce t1wc t1wgd t1wpost t1contrast cet1 t1km",
    "t2": "t2 t2w",
    "flair": "flair t2flair t2f t2wflair darkfluid",
    "pd": "pd pdw protondensity",
    "dwi": "dwi hbv b1000 trace tracew",
    "adc": "adc",
    "mtt": "mtt",
    "tmax": "tmax",
    "pet": "pet suv fdg",
    "ct": "ct",
}
_ROLE_OF = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_CONTRAST_WORDS = {"c", "ce", "gd", "gad", "gado", "post", "contrast", "km"}
_NO_CONTRAST_WORDS = {"pre", "no", "non", "without", "wo"}
# Phrases that hold one of these words and mean something else.
_MISLEADING = re.compile(
    r"""\b(
        (?<=\s)(to|on|onto|in)\s(t1\w*|t2\w*|flair|ct|pet|adc|dwi)  # the image that it was aligned with
        | (pre|post)\s(op|operative|surgery|rt|treatment|therapy)
        | (sub|subject|patient|case|ses|session)\sc
        | t2w?\sstar | t[12]\smap
    )\b""",
    re.VERBOSE,
)

ROLES = tuple(_SPELLINGS)
QUANTITATIVE_ROLES = frozenset({"adc", "mtt", "tmax", "pet", "ct"})
"""Maps in physical units: never bias-corrected, and their saved classes keep those units."""
FITTED_ROLES = frozenset({"adc", "mtt", "tmax"})
"""Maps computed from other images. Their low values are tissue, and in air they may hold anything."""


def known_role(text: str) -> str | None:
    """The role that `text` spells, in any letter case: "T1-Gd" gives "t1c"."""
    return _ROLE_OF.get(re.sub(r"[^a-z0-9*]", "", text.lower().replace("+c", "c")))


def guess_role(name: str) -> str | None:
    """The role that a file, series or node name implies, or None if it implies none or several."""
    text = " ".join(re.findall(r"[a-z0-9]+", name.lower().replace("*", " star")))
    words = set(_MISLEADING.sub("", text).split())
    found = {_ROLE_OF[word] for word in words if word in _ROLE_OF}
    if "t1" in found and ("t1c" in found or (words & _CONTRAST_WORDS and not words & _NO_CONTRAST_WORDS)):
        found = found - {"t1"} | {"t1c"}
    # Derived images carry the name of their parent too, and "T1 FLAIR" is a T1.
    for specific, general in (("t1", "flair"), ("t1c", "flair"), ("flair", "t2"), ("adc", "dwi")):
        if specific in found:
            found.discard(general)
    return found.pop() if len(found) == 1 else None
