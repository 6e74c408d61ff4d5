"""The kinds of argument that commands share.

Paths are parsed into `Input` and `Output`, by which `run_command` knows what to check and protect.
"""

import math
import os
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from functools import partial
from typing import Any

from ..base.errors import InputError
from ..image.roles import ROLES
from ..io.guard import Input, Output, OutputKind
from ..io.paths import split_choice
from ..settings.base import Option, Settings


def named_input(text: str) -> Input:
    """The argparse type of `[NAME=]PATH`. A `=` in the path of something that exists is kept."""
    name, equals, path = text.partition("=")
    if not equals or os.path.exists(split_choice(text)[0]):
        return Input(text)
    if not os.path.exists(split_choice(path)[0]) and os.sep in name:
        return Input(text)
    return Input(path, name.strip())


def add_images(parser: ArgumentParser) -> None:
    parser.add_argument(
        "images",
        nargs="+",
        type=named_input,
        metavar="IMAGE",
        help="[ROLE=]PATH of a NIfTI, NRRD, MetaImage, PNG or TIFF file, or a DICOM folder. "
        f"Roles ({' '.join(ROLES)}) are otherwise taken from the header or the file's name. "
        "Results lie on the first image's grid",
    )


def add_output(
    parser: ArgumentParser,
    metavar: str,
    help: str,
    *,
    option: str | None = None,
    kind: OutputKind = "volume",
    extensions: tuple[str, ...] = (),
    default: str | None = None,
) -> None:
    """Add `-o`, which is required unless it has a default, or else a further, optional output."""
    parser.add_argument(
        *([option] if option else ["-o", "--output"]),
        type=lambda text: Output(text, kind, extensions),
        required=option is None and default is None,
        default=default,
        metavar=metavar,
        help=help,
    )
    parser.set_defaults(writes=True)


def add_points(parser: ArgumentParser, option: str, help: str, *, dest: str, count: int = 1) -> None:
    """An option of `count` points `R A S` that may be repeated. Gives a list of floats for each time."""
    parser.add_argument(
        option,
        dest=dest,
        action="append",
        nargs=3 * count,
        type=_coordinate,
        default=[],
        metavar=("R", "A", "S") * count,
        help=help,
    )


def add_settings(parser: ArgumentParser, settings: type[Settings], **metavars: str) -> None:
    """One option for each declared setting. `metavars` rename the values in the help, as `window="MM"`."""
    for name, accepts in settings.options().items():
        flag, help = "--" + name.replace("_", "-"), _help(accepts, getattr(settings, name))
        if accepts.is_flag:
            action = BooleanOptionalAction if getattr(settings, name) else "store_true"
            parser.add_argument(flag, action=action, default=None, help=help)  # type: ignore[arg-type]
        else:
            metavar = metavars.get(name, _metavar(accepts))
            repeated = "extend" if accepts.many else "store"
            parser.add_argument(
                flag, action=repeated, type=partial(_checked, accepts), metavar=metavar, help=help
            )


def _coordinate(text: str) -> float:
    """Also as pasted from Slicer or a document: in brackets, with commas, with a typographic minus."""
    try:
        value = float(text.strip("()[], ").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ArgumentTypeError(f"{text!r} is not a coordinate in millimetres, such as -12.5")
    return value


def _checked(accepts: Option, text: str) -> Any:
    try:
        return accepts.checked("the value", text)
    except InputError as error:
        raise ArgumentTypeError(str(error).rstrip(".")) from error


def _metavar(accepts: Option) -> str:
    if accepts.many:
        return "NAME,..."
    if accepts.number is None:
        return "|".join(accepts.words)
    return "|".join(["N" if accepts.number is int else "X", *accepts.words])


def _help(accepts: Option, default: object) -> str:
    notes = [f"for {', '.join(accepts.methods)}"] if accepts.methods else []
    if accepts.number is float and all(map(math.isfinite, accepts.bounds)):
        notes.append("{:g} to {:g}".format(*accepts.bounds))
    if not accepts.is_flag and default not in (None, ()):
        notes.append(f"default {default}")
    return (accepts.help + (f" ({'; '.join(notes)})" if notes else "")).replace("%", "%%")
