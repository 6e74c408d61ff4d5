"""What a heading means to a command, and how its cells become words of a command line."""

import os
import re
from argparse import Action, ArgumentTypeError, _AppendAction
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...base.errors import InputError
from ...batch.session import values_of
from ...image.roles import known_role
from ...io.guard import Input
from ...io.paths import split_choice
from ..arguments import NAMES
from ..parser import Parser

_CASE = re.compile(r"(case|subject|patient|participant)( ?(id|name|number|no))?|id|name")
_REFERENCE = {"reference", "truth", "ground truth"}
_NOT_FOR_COLUMNS = {"help", "output", "force", "json"}
_YES, _NO = {"yes", "true", "1", "x", "on"}, {"no", "false", "0", "off"}


@dataclass(frozen=True)
class Column:
    """An "argument" fills the command's `action`, under `name` if it takes `NAME=PATH`.

    A "backdrop" is an image that the command does not take, and a "note" is only copied to the table.
    """

    heading: str
    kind: Literal["case", "reference", "argument", "backdrop", "note"]
    action: Action | None = None
    name: str = ""


def column_of(heading: str, parser: Parser) -> Column:
    plain = re.sub(r" (path|file|filename|folder|dir|\(mm\)|mm)$", "", _plain(heading))
    if _CASE.fullmatch(plain):
        return Column(heading, "case")
    if plain in _REFERENCE:
        return Column(heading, "reference")
    for action in parser.arguments:
        if action.dest in _NOT_FOR_COLUMNS:
            continue
        if action.nargs == "+":
            if (name := _item_name(heading, plain, action.dest)) is not None:
                return Column(heading, "argument", action, name)
        elif _option_named(plain, action):
            return Column(heading, "argument", action)
    return Column(heading, "note" if _item_name(heading, plain, "images") is None else "backdrop")


def words_of(action: Action, cells: list[tuple[Column, str]], folder: Path) -> list[str]:
    """What the filled cells of one argument say. Their paths are relative to `folder`."""
    flag = action.option_strings[0] if action.option_strings else ""
    if action.nargs == 3:
        return _points(flag, cells)
    if len(cells) > 1 and action.nargs != "+" and not _repeatable(action):
        raise InputError(f"the columns {cells[0][0].heading} and {cells[1][0].heading} say the same thing.")
    if action.nargs == 0:
        return _switch(action, *cells[0])
    words = []
    for column, cell in cells:
        several = _repeatable(action) or (action.nargs == "+" and not column.name)
        for item in _items(cell, folder) if several else [cell]:
            value = _value(action, item, folder)
            words.append(f"{flag or column.name}={value}" if flag or column.name else value)
    return words


def located(text: str, folder: Path) -> str:
    """A cell's path from anywhere. One that was typed on Windows works on other systems too."""
    path = os.path.join(folder, os.path.expanduser(text))
    return path if split_choice(path)[0].exists() else path.replace("\\", "/")


def _items(cell: str, folder: Path) -> list[str]:
    """Semicolons separate paths, unless they belong to the name of something that exists."""
    if split_choice(located(cell, folder))[0].exists() and "#" not in cell:
        return [cell]
    return [item.strip() for item in cell.split(";") if item.strip()]


def _plain(text: str) -> str:
    return re.sub(r"[\s_:-]+", " ", text).strip().casefold()


def _repeatable(action: Action) -> bool:
    return isinstance(action, _AppendAction)


def _option_named(plain: str, action: Action) -> bool:
    """Options that may be repeated also answer to "seed 2", and points to "seed r", "seed a", "seed s"."""
    names = {_plain(name) for name in (*action.option_strings[:1], action.dest)}
    if _repeatable(action):
        plain = re.sub(r" ?\d*( [ras]| ras)?$", "", plain)
    return plain in names


def _item_name(heading: str, plain: str, plural: str) -> str | None:
    """For images: "t1" and "image swi" give names, and "image" and "image 2" leave it to the file."""
    if plural == "images" and known_role(plain):
        return plain
    if plural == "images" and re.fullmatch(r"channels?|(channel|ch) ?\d+", plain):
        return ""
    if re.fullmatch(rf"{plural}? ?\d*", plain):
        return ""
    named = re.fullmatch(rf"{plural[:-1]}[\s_:-]+([^=]+)", heading, re.IGNORECASE)
    return named[1] if named else None


def _value(action: Action, cell: str, folder: Path) -> str:
    if action.metavar != NAMES and re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", cell):
        return cell.replace(",", ".")  # three digits after a comma could be thousands, and are refused
    try:
        source = next(values_of(Input, action.type(cell)), None) if callable(action.type) else None
    except (ArgumentTypeError, ValueError):
        return cell  # the parser will say what is wrong
    if source is None:
        return cell
    path = cell if split_choice(located(cell, folder))[0].exists() else source.path
    before, _, after = cell.rpartition(path)
    return before + located(path, folder) + after


def _switch(action: Action, column: Column, cell: str) -> list[str]:
    if cell.casefold() not in _YES | _NO:
        raise InputError(f"{column.heading} must be yes or no, not {cell!r}.")
    return list(action.option_strings[:1] if cell.casefold() in _YES else action.option_strings[1:])


def _points(flag: str, cells: list[tuple[Column, str]]) -> list[str]:
    """Commas separate the numbers, unless they can only be decimal commas."""
    axes = "".join(
        found[1] for column, _ in cells if (found := re.search(r" ([ras])$", _plain(column.heading)))
    )
    if axes != "ras" * (len(axes) // 3):
        raise InputError(f"{flag[2:]} needs its R, A and S columns filled, and in this order.")
    text = " ".join(cell for _, cell in cells)
    numbers = [item.strip(",") for item in re.findall(r"[^\s;|()\[\]]*[^\s;|()\[\],]", text)]
    if "." in text or any(number.count(",") > 1 for number in numbers):
        numbers = [part for number in numbers for part in number.split(",")]
    if len(numbers) % 3:
        raise InputError(f"{flag[2:]} must be three numbers R A S for each point, not {text!r}.")
    numbers = [number.replace(",", ".") for number in numbers]
    return [word for start in range(0, len(numbers), 3) for word in (flag, *numbers[start : start + 3])]
