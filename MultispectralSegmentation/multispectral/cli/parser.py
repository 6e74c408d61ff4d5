"""The argument parser of a command."""

import argparse
import re
from collections.abc import Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import Any, NoReturn

from ..base.errors import InputError
from ..batch.jobs import Parameter


class Parser(argparse.ArgumentParser):
    """Refuses with `InputError`, and takes no abbreviations, which a later option could make ambiguous.

    It notes its `parameters` for `batch`. `for_cohort`, it takes only options and insists on none, since the
    sheet gives the rest.
    """

    def __init__(self, for_cohort: bool = False, **options: Any) -> None:
        self.parameters: list[Parameter] = []
        self._for_cohort = for_cohort
        self._number_lists: set[str] = set()
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        # argparse takes "-1e-3" and "-12.5," for options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def add_argument(
        self, *names: Any, alternative: bool = False, numbers: bool = False, **options: Any
    ) -> argparse.Action:
        """Exactly one of the options that are an `alternative` must be given.

        An option of `numbers` gets all the numbers that follow it, as one text.
        """
        if numbers:
            self._number_lists.update(names)
        if self._for_cohort and not names[0].startswith("-"):
            action = argparse.ArgumentParser().add_argument(*names, **options)
        elif alternative:
            action = self._alternatives.add_argument(*names, **options)
        else:
            action = super().add_argument(*names, **options)
        self.parameters.append(
            Parameter(
                name=action.dest,
                title=action.option_strings[0] if action.option_strings else str(action.metavar),
                read=partial(_read, action),
                count=action.nargs if isinstance(action.nargs, int) else 1,
                listed=action.nargs in ("+", "*") or options.get("action") == "append",
                required=action.required,
                alternative=alternative,
            )
        )
        action.required &= not self._for_cohort
        return action

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """Words that the command does not know are refused, or kept as `further` if it has that default."""
        words = self._with_numbers_joined(words)
        if self.get_default("further") is None:
            return self.parse_intermixed_args(words)
        arguments, further = self.parse_known_args(words)
        arguments.further = further
        return arguments

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def _with_numbers_joined(self, words: Sequence[str]) -> list[str]:
        """argparse's own lists would also take a file name that follows the numbers."""
        joined: list[str] = []
        for word in words:
            if len(joined) > 1 and joined[-2] in self._number_lists and re.fullmatch(r"[-+]?[\d.,]+", word):
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return joined

    @cached_property
    def _alternatives(self) -> Any:
        return self.add_mutually_exclusive_group(required=not self._for_cohort)


def command_parser(name: str, for_cohort: bool = False) -> Parser:
    command = import_module(f"{__package__}.commands.{name}")
    parser = Parser(for_cohort, prog=f"multispectral {name}", description=command.__doc__)
    command.add_arguments(parser)
    if parser.get_default("writes"):
        parser.add_argument("--force", action="store_true", help="replace existing results; never an input")
    parser.set_defaults(run=command.run, force=False)
    return parser


def _read(action: argparse.Action, text: str) -> Any:
    try:
        value = action.type(text) if callable(action.type) else text
    except (argparse.ArgumentTypeError, ValueError) as error:
        raise InputError(f"{action.dest}: {error}.") from error
    if action.choices and value not in action.choices:
        raise InputError(f"{action.dest} must be {' or '.join(action.choices)}, not {text!r}.")
    return value
