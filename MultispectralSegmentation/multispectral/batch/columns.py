"""What a heading means to a command, and how its cells become the command's values."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..base.errors import InputError
from ..image.roles import known_role
from ..io.guard import Input, Output
from ..io.paths import split_choice
from .jobs import Parameter
from .places import located
from .session import values_of

_CASE = re.compile(r"(case|subject|patient|participant)( ?(id|name|number|no))?|id|name")
_REFERENCE = {"reference", "truth", "ground truth"}
_NOT_FOR_COLUMNS = {"help", "output", "force", "json"}
_YES, _NO = {"yes", "y", "true", "1", "x", "on"}, {"no", "n", "false", "0", "off"}


@dataclass(frozen=True)
class Column:
    """An "argument" fills the command's `parameter`, under `name` if it takes `NAME=PATH`.

    A "backdrop" is an image that the command does not take, and a "note" is only copied to the table.
    """

    heading: str
    kind: Literal["case", "reference", "argument", "backdrop", "note"]
    parameter: Parameter | None = None
    name: str = ""


def column_of(heading: str, parameters: Sequence[Parameter]) -> Column:
    plain = re.sub(r" (path|file|filename|folder|dir|\(mm\)|mm)$", "", _plain(heading))
    if _CASE.fullmatch(plain):
        return Column(heading, "case")
    if plain in _REFERENCE:
        return Column(heading, "reference")
    for parameter in parameters:
        if parameter.name in _NOT_FOR_COLUMNS:
            continue
        if parameter.listed and not parameter.is_option:
            if (name := _item_name(heading, plain, parameter.name)) is not None:
                return Column(heading, "argument", parameter, name)
        elif _option_named(plain, parameter):
            return Column(heading, "argument", parameter)
    return Column(heading, "note" if _item_name(heading, plain, "images") is None else "backdrop")


def value_of(parameter: Parameter, cells: list[tuple[Column, str]], folder: Path) -> Any:
    """What the filled cells of one parameter say. Their paths are relative to `folder`."""
    if parameter.count > 1:
        values = _points(parameter, cells)
    elif len(cells) > 1 and not parameter.listed:
        raise InputError(f"the columns {cells[0][0].heading} and {cells[1][0].heading} say the same thing.")
    elif parameter.count == 0:
        ((column, cell),) = cells
        if cell.casefold() not in _YES | _NO:
            raise InputError(f"{column.heading} must be yes or no, not {cell!r}.")
        return cell.casefold() in _YES
    else:
        values = [
            _item(parameter, text, column.name, folder)
            for column, cell in cells
            for text in (_items(cell, folder) if parameter.listed and not column.name else [cell])
        ]
    return values if parameter.listed else values[-1]


def with_paths(value: Any, change: Callable[[Any], Any]) -> Any:
    """With `change` applied to every input and output, however deep in lists or tuples."""
    if isinstance(value, list | tuple):
        return type(value)(with_paths(item, change) for item in value)
    return change(value) if isinstance(value, Input | Output) else value


def _items(cell: str, folder: Path) -> list[str]:
    """Semicolons separate paths, unless they belong to the name of something that exists."""
    if split_choice(located(cell, folder))[0].exists() and "#" not in cell:
        return [cell]
    return [item.strip() for item in cell.split(";") if item.strip()]


def _plain(text: str) -> str:
    return re.sub(r"[\s_:-]+", " ", text).strip().casefold()


def _option_named(plain: str, parameter: Parameter) -> bool:
    """Options that may be repeated also answer to "seed 2", and points to "seed r", "seed a", "seed s"."""
    if parameter.listed:
        plain = re.sub(r" ?\d*( [ras]| ras)?$", "", plain)
    return plain == _plain(parameter.name) or (parameter.is_option and plain == _plain(parameter.title))


def _item_name(heading: str, plain: str, plural: str) -> str | None:
    """For images: "t1" and "image swi" give names, and "image" and "image 2" leave it to the file."""
    if plural == "images" and known_role(plain):
        return plain
    if plural == "images" and re.fullmatch(r"channels?|(channel|ch) ?\d+", plain):
        return ""
    if re.fullmatch(rf"{plural.removesuffix('s')}s? ?\d*", plain):
        return ""
    named = re.fullmatch(rf"{plural.removesuffix('s')}[\s_:-]+([^=]+)", heading, re.IGNORECASE)
    return named[1] if named else None


def _item(parameter: Parameter, text: str, name: str, folder: Path) -> Any:
    if re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", text):  # three digits after a comma could be thousands
        with suppress(InputError):
            if not isinstance(number := parameter.read(text.replace(",", ".")), tuple):  # names "1,2"
                return number
    value = _read_switch(parameter, text)
    if not any(values_of(Input, value)):
        return value
    if split_choice(whole := located(text, folder))[0].exists():  # so a = or : in it belongs to the path
        value = parameter.read(whole)
    return with_paths(value, lambda source: Input(located(source.path, folder), name or source.name))


def _read_switch(parameter: Parameter, text: str) -> Any:
    """A cell's value. What can be "off" also answers to yes and no."""
    word = text.casefold()
    if word in _YES | _NO and not word.isdecimal():
        with suppress(InputError):
            if isinstance(off := parameter.read("off"), str):
                if word in _NO:
                    return off
                with suppress(InputError):
                    return parameter.read("on")
                return parameter.read("auto")
    return parameter.read(text)


def _points(parameter: Parameter, cells: list[tuple[Column, str]]) -> list[list[float]]:
    """Commas separate the numbers, unless they can only be decimal commas."""
    axes = "".join(
        found[1] for column, _ in cells if (found := re.search(r" ([ras])$", _plain(column.heading)))
    )
    if axes != "ras" * (len(axes) // 3):
        raise InputError(f"{parameter.title[2:]} needs its R, A and S columns filled, and in this order.")
    text = " ".join(cell for _, cell in cells)
    numbers = [item.strip(",") for item in re.findall(r"[^\s;|()\[\]]*[^\s;|()\[\],]", text)]
    if "." in text or any(number.count(",") > 1 for number in numbers):
        numbers = [part for number in numbers for part in number.split(",")]
    if len(numbers) % parameter.count or not numbers:
        raise InputError(f"{parameter.title[2:]} must be three numbers R A S for each point, not {text!r}.")
    values = [parameter.read(number.replace(",", ".")) for number in numbers]
    return [values[start : start + parameter.count] for start in range(0, len(values), parameter.count)]
