"""The argument parser of a command."""

import argparse
import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ..base.errors import InputError


class Parser(argparse.ArgumentParser):
    """Refuses with `InputError`, and takes no abbreviations, which a later option could make ambiguous."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        # argparse takes "-1e-3" and "-12.5," for options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """Words that the command does not know are refused, or kept as `further` if it has that default."""
        if self.get_default("further") is None:
            return self.parse_intermixed_args(words)
        arguments, further = self.parse_known_args(words)
        arguments.further = further
        return arguments

    @property
    def arguments(self) -> list[argparse.Action]:
        return self._actions

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def command_parser(name: str) -> Parser:
    command = import_module(f"{__package__}.commands.{name}")
    parser = Parser(prog=f"multispectral {name}", description=command.__doc__)
    command.add_arguments(parser)
    if parser.get_default("writes"):
        parser.add_argument("--force", action="store_true", help="replace existing results; never an input")
    parser.set_defaults(run=command.run, force=False)
    return parser
