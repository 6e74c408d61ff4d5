"""Class files: versioned JSON. docs/class-files.md describes the format."""

import json
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...classifiers.descriptions import Gaussian, Samples
from ...io.atomic import whole_file
from .channels import Channel, Channels
from .names import shareable_names
from .nodes import Group, Node, TissueClass
from .tree import ClassTree

FORMAT = "multispectral-classes"
VERSION = 2
MAX_FILE_BYTES = 256 * 2**20

_NUMBER = (int, float)
_NOTHING = type(None)
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    list: "a list",
    bool: "true or false",
    _NOTHING: "null",
}
# The keys of each kind of entry, with their types. Those after the first dictionary may be left out.
_Keys = dict[str, tuple[type, ...]]
_FILE: tuple[_Keys, _Keys] = (
    {"format": (str,), "version": (int,), "channels": (list,), "classes": (list,)},
    {
        "normalisation": (str,),
        "features": (list,),
        "last_label": (int,),
        "subjects": (int,),
        "overview": (list, _NOTHING),
    },
)
_CHANNEL: tuple[_Keys, _Keys] = (
    {"name": (str,)},
    {"role": (str, _NOTHING), "centre": _NUMBER, "scale": _NUMBER, "normal": (list,)},
)
_NAMED: _Keys = {"label": (int,), "name": (str,), "color": (list,)}
_LEAF: _Keys = {
    "share": _NUMBER,
    "prior": (*_NUMBER, _NOTHING),
    "reach": (str,),
    "segment": (int, _NOTHING),
    "lesion": (bool,),
}


def read_classes(path: str | PathLike[str]) -> ClassTree:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: a class file may hold at most {MAX_FILE_BYTES // 2**20} MB.")
    return classes_from_json(content, str(path))


def write_classes(classes: ClassTree, path: str | PathLike[str]) -> None:
    """The file is written whole or not at all. Saved classes no longer follow the training segments.

    The channels lose the names of their files, which may be a patient's.
    """
    if Path(path).suffix.lower() != ".json":
        raise InputError(f"{path}: the name of a class file ends in .json.")
    classes = classes.with_channel_names(shareable_names(classes.channels.names, classes.channels.roles))
    text = classes_to_json(classes.with_leaves(lambda leaf: replace(leaf, segment=None)))
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


def classes_to_json(tree: ClassTree) -> str:
    overview = tree.channels.overview
    channels = [asdict(channel) for channel in tree.channels.items]
    for entry in channels:
        if entry["normal"] is None:
            del entry["normal"]
    is_newer = any("normal" in entry for entry in channels) or any(leaf.lesion for leaf in tree.leaves)
    content = {
        "format": FORMAT,
        # Without what version 2 added, a file opens in the first release too.
        "version": VERSION if is_newer else 1,
        "channels": channels,
        "normalisation": tree.channels.normalisation,
        "features": tree.features,
        "last_label": tree.last_label,
        "subjects": tree.subjects,
        "classes": [_node_entry(node) for node in tree.classes],
        "overview": None if overview is None else overview.tolist(),
    }
    return json.dumps(content, indent=1) + "\n"


def classes_from_json(text: str | bytes, source: str = "The class description") -> ClassTree:
    try:
        return _tree(json.loads(text))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (ValueError, RecursionError, OverflowError) as error:
        raise InputError(f"{source}: not a valid class file ({error}).") from None


def _node_entry(node: Node) -> dict[str, Any]:
    entry = {key: getattr(node, key) for key in _NAMED}
    if isinstance(node, Group):
        return entry | {"members": [_node_entry(member) for member in node.members]}
    entry |= {key: getattr(node, key) for key in _LEAF if getattr(node, key) is not None}
    if not node.lesion:
        del entry["lesion"]
    described = node.description
    if isinstance(described, Samples):
        return entry | {"samples": described.values.tolist()}
    return entry | {"mean": described.mean.tolist(), "covariance": described.covariance.tolist()}


def _tree(content: Any) -> ClassTree:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f'not a class file: it lacks "format": "{FORMAT}".')
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"this is format version {version}, from a newer release. Update to read it.")
    _check_keys(content, *_FILE, "the file")
    if content["version"] < 1:
        raise InputError(f"there is no format version {version}.")
    normalisation = content.get("normalisation", "none")
    for entry in content["channels"]:
        _check_keys(entry, *_CHANNEL, "a channel")
        if normalisation != "none" and not {"centre", "scale"} <= entry.keys():
            raise InputError(f'the channel {entry["name"]} needs "centre" and "scale" to be normalised.')
    channels = tuple(Channel(**entry) for entry in content["channels"])
    features = content.get("features", [])
    if not all(isinstance(name, str) for name in features):
        raise InputError('"features" must be a list of names.')
    return ClassTree(
        Channels(channels, normalisation, content.get("overview")),
        tuple(map(_node, content["classes"])),
        tuple(features),
        content.get("last_label", 0),
        content.get("subjects", 1),
    )


def _node(entry: Any) -> Node:
    keys = entry if isinstance(entry, dict) else {}
    what = f"the class {keys['name']}" if "name" in keys else "a class"
    body = next(([key] for key in ("members", "samples") if key in keys), ["mean", "covariance"])
    _check_keys(entry, _NAMED | dict.fromkeys(body, (list,)), {} if "members" in keys else _LEAF, what)
    if not all(type(part) in _NUMBER for part in entry["color"]):
        raise InputError(f'"color" of {what} must be three numbers from 0 to 1.')
    named = (entry["label"], entry["name"], tuple(entry["color"]))
    if "members" in entry:
        return Group(*named, tuple(map(_node, entry["members"])))
    try:
        described = (
            Samples(entry["samples"]) if "samples" in entry else Gaussian(entry["mean"], entry["covariance"])
        )
    except InputError as error:
        raise InputError(f"{entry['name']}: {error}") from None
    return TissueClass(*named, described, **{key: entry[key] for key in _LEAF if key in entry})


def _check_keys(entry: Any, required: _Keys, optional: _Keys, what: str) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{what} must be a JSON object.")
    for key in required:
        if key not in entry:
            raise InputError(f'{what} lacks "{key}".')
    for key, value in entry.items():
        types = (required | optional).get(key)
        if types is None:
            raise InputError(f'{what} has the unknown key "{key}".')
        if type(value) not in types:
            kinds = [_KINDS[kind] for kind in types if not (kind is int and float in types)]
            raise InputError(f'"{key}" of {what} must be {" or ".join(kinds)}.')
