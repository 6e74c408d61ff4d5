"""What kind of image a channel is. A wrong role does more harm than none, so a doubtful name gives none."""

import re

_SPELLINGS = {
    "t1": "t1 t1w t1wi t1n t1pre mprage spgr fspgr bravo",
    "t1c": "t1c t1ce t1gd t1gad t1post t1postgd t1wce t1wc t1wgd t1wpost t1contrast cet1 t1km",
    "t2": "t2 t2w t2wi",
    "flair": "flair t2flair t2f t2wflair darkfluid",
    "pd": "pd pdw protondensity",
    "dwi": "dwi hbv b1000 trace tracew",
    "adc": "adc",
    "mtt": "mtt",
    "tmax": "tmax",
    "pet": "pet suv fdg",
    "ct": "ct",
}
_ROLE_OF = {word: role for role, words in _SPELLINGS.items() for word in words.split()}
_IMAGE = "|".join(sorted(_ROLE_OF, key=len, reverse=True))
_AGENT = (
    "gadolinium|gadovist|gadavist|dotarem|magnevist|multihance|prohance|contraste|contrast|kontrastmittel"
    "|kontrast|enhancement|enhanced|clariscan|gadoterate|gadobutrol|injection|inj|gado|gad|mdc|gd|km|ce|cm|c"
)
_WITHOUT = (
    "without|before|minus|avant|ohne|senza|sans|zonder|uden|uten|utan|bez|non|not|sin|sem|pre|vor|no|wo|un"
)
_VIEW = r"axial|ax|tra|sag|cor|3d|2d|fs|tirm|tse|fse|se"
# Words that are often written without a gap, as in "T1postcontrast" and "3DFLAIR".
_PIECE = re.compile(
    rf"t[12]w?(?=cont|gado|pre|post|fs)|{_IMAGE}|{_AGENT}|{_WITHOUT}|post|axial|ax|sag|cor|3d|fs"
)
_PHRASES = {
    r"\b(w/o\b|s/|prior to\b)": " without ",
    r"(?<![a-z])(contrast|gadolinium|gad|gd|km)[\W_]?fre[ei](?![a-z])": " no contrast ",
    r"(?<![a-z])wc(?![a-z])": " contrast ",
    r"\bw(ith)?\W*(and\W*)?(wo|without)\b": " pre post ",
    r"(?<![a-z0-9])((c|gd|km|ce)-(?![a-z0-9])|-(c|gd|km)(?![a-z0-9]))": " no contrast ",
    r"\+\s*c(?![a-z])|(?<![a-z])c\+": " contrast ",
    r"\*": " star ",
    r"dark[\W_]fluid|(?<![a-z])da-fl|fluid[\W_]attenuated": "darkfluid",
    r"apparent[\W_]diffusion": "adc",
    rf"({_IMAGE})(?:2|to)({_IMAGE})": r"\1 to \2",
}
_JOINED = r"(to|on|onto|in|into|2|for|vs|(co)?reg|(co)?registered|aligned|resampled|resliced|warped)"
# The image that this one was aligned with or made for.
_REFERENCE = re.compile(
    rf"( {_JOINED})+( planning| the)? ({_IMAGE}|mri?)( post| {_AGENT.replace('|', '| ')})*\b"
)
# Phrases in which "pre", "post" or "c" say nothing of a contrast agent.
_OTHER_SENSE = re.compile(
    r"""\b( (pre|post)\s(op|operative|surgery|resection|rt|srs|treatment|therapy|proc\w*|norm\w*|bias|n4)
        | post\sfossa
        | (sub|subject|patient|case|ses|session|visit|scan|study)\s(c|pre|post) | c\sspine | \d+\scm )\b""",
    re.VERBOSE,
)
# Named after an image, but of another contrast.
_DERIVED = re.compile(
    r"""\b( t2w?\s(\w+\s)*(star|gre|ffe|swi|hemo) | t[12]\s(map|mapping|rho) | subtraction | subtracted
        | exponential | dwi\sb0 | b0\sdwi | mri?\sct | ct\smri? )\b""",
    re.VERBOSE,
)
_ENTITIES = "sub|ses|task|acq|ce|trc|rec|dir|run|mod|echo|flip|inv|mt|part|space|res|label|desc|from|to|param"
_ENTITY = re.compile(rf"(?:^|_)({_ENTITIES})-([a-z0-9+]+)(?=_|\.|$)")
_BIDS = re.compile(rf"(^|_)(sub|ses)-[a-z0-9]+_|^(({_ENTITIES})-[a-z0-9]+_)+[a-z0-9]+(\.|$)")
_NO_AGENT = re.compile(r"\W*(none|no|non|false|0|n/?a|off|native?|pre|without|)\W*", re.IGNORECASE)
_MODALITY_ROLES = {"CT": "ct", "PT": "pet"}
_UNCLEAR = "?"

ROLES = tuple(_SPELLINGS)
QUANTITATIVE_ROLES = frozenset({"adc", "mtt", "tmax", "pet", "ct"})
"""Maps in physical units: never bias-corrected, and their saved classes keep those units."""
FITTED_ROLES = frozenset({"adc", "mtt", "tmax"})
"""Maps computed from other images. Their low values are tissue, and in air they may hold anything."""


def known_role(text: str) -> str | None:
    """The role that `text` spells, in any letter case: "T1-Gd" gives "t1c"."""
    role = _ROLE_OF.get(re.sub(r"[^a-z0-9*]", "", text.lower()))
    return "t1" if role == "t1c" and guess_role(text) == "t1" else role  # as in "T1 C-"


def guess_role(name: str) -> str | None:
    """The role that a file, series or node name implies, or None if it implies none or several."""
    return choose_role(name)


def choose_role(*names: str, modality: str = "", contrast_agent: str = "") -> str | None:
    """The role by DICOM's Modality and ContrastBolusAgent, and by `names`, the most trusted first.

    The first name that speaks of a role decides, even if it speaks of two and so gives none.
    """
    if modality in _MODALITY_ROLES:
        return _MODALITY_ROLES[modality]
    for name in names:
        text = _words(name)
        found = _roles(text) - set(_MODALITY_ROLES.values() if modality == "MR" else ())
        if found == {"t1"}:
            return _kind_of_t1(text, injected=not _NO_AGENT.fullmatch(contrast_agent))
        if found:
            return found.pop() if len(found) == 1 and _UNCLEAR not in found else None
    return None


def _words(name: str) -> str:
    """The words that describe the image itself, in lower case and with a space between them."""
    text = name.lower()
    if _BIDS.search(text):
        text = _bids_words(text)
    for phrase, plain in _PHRASES.items():
        text = re.sub(phrase, plain, text)
    words = []
    for word in re.findall(r"[a-z0-9]+", text):
        pieces = _PIECE.findall(word)
        words += pieces if "".join(pieces) == word else [word]
    text = _OTHER_SENSE.sub("x", " ".join(words))
    reference = _REFERENCE.search(text)
    # In "case 2 t1" and "reg t1", the T1 is the image itself.
    if reference and (_roles(text[: reference.start()]) or re.match(" (to|on|onto|in|for) ", reference[0])):
        text = text[: reference.start()] + text[reference.end() :]
    return text


def _bids_words(name: str) -> str:
    """The suffix, and what the entities add to it. Those such as `space` and `ses` describe other things."""
    words = [_ENTITY.sub(" ", name)]
    for key, value in _ENTITY.findall(name):
        if key == "ce":
            words.append("no contrast" if _NO_AGENT.fullmatch(value) else f"{value} contrast")
        elif key in ("acq", "rec", "desc", "param"):
            words.append(value)
    return " ".join(words)


def _roles(text: str) -> set[str]:
    words = text.split()
    found = {_ROLE_OF[word] for word in words if word in _ROLE_OF}
    if found and (_DERIVED.search(text) or ({"mr", "mri"} & set(words) and found == {"ct"})):
        found.add(_UNCLEAR)
    if re.search(rf"\bt1w?( ({_VIEW}))* (flair|darkfluid)\b", text):  # a T1 by inversion recovery
        found.discard("flair")
    # A derived image carries its parent's name too, and a T1 with contrast that of its sequence.
    for specific, general in (("flair", "t2"), ("adc", "dwi"), ("t1c", "t1")):
        if specific in found and not (general == "t1" and {"t1", "t1w", "t1n"} & set(words)):
            found.discard(general)
    return {"t1"} if found == {"t1c"} else found


def _kind_of_t1(text: str, injected: bool) -> str | None:
    text, denials = re.subn(rf"\b({_WITHOUT})( iv)?( ({_AGENT}))+\b", "x", text)
    before = denials or re.search(r"\b(pre|t1pre|t1n|nati[vf]e?|plain)\b|\b(wo|without|ohne)$", text)
    if re.search(r"\bc\b.*\bt1", text):  # as likely a case's letter
        return None
    after = re.search(rf"\b(post|{_AGENT}|{_SPELLINGS['t1c'].replace(' ', '|')})\b", text)
    if before:
        return None if after else "t1"
    return "t1c" if after or injected else "t1"
