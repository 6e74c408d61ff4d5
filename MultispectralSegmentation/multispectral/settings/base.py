"""How a job declares its settings, once, for Python, the command line, panels and stored scenes."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Self

from ..base.errors import InputError


@dataclass(frozen=True)
class Option:
    """What a setting accepts: one of `words`, a `number` type within `bounds`, or else a flag.

    `many` makes it a tuple of free-text names, and `counts` lets it be a tuple of so many numbers too.
    `methods` lists the methods that use it; empty means all.
    """

    help: str
    words: tuple[str, ...] = ()
    number: type[int] | type[float] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    many: bool = False
    methods: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()

    @property
    def is_flag(self) -> bool:
        return not (self.words or self.number or self.many)

    def checked(self, name: str, value: Any) -> Any:
        """The value in its proper type. Text is accepted as people type it."""
        if self.many:
            names = value.split(",") if isinstance(value, str) else value
            return tuple(str(item).strip() for item in names if str(item).strip())
        if self.counts and isinstance(value, Iterable):
            items = _numbers_in(value) if isinstance(value, str) else list(value)
            if len(items) in self.counts:
                return tuple(self._single(name, item) for item in items)
            value = items[0] if len(items) == 1 else str(value)
        return self._single(name, value)

    def _single(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            value = value.strip().lower()
            if value in self.words:
                return value
        if self.is_flag and value in (True, False):
            return bool(value)
        if self.number is not None and isinstance(value, str | Real) and not isinstance(value, bool):
            try:
                number = float(value)
            except ValueError:
                number = math.nan
            whole = isinstance(value, Integral) or number.is_integer()
            in_bounds = math.isfinite(number) and self.bounds[0] <= number <= self.bounds[1]
            if in_bounds and (whole or self.number is float):
                return self.number(number)
        raise InputError(f"{name} must be {self._accepted()}, not {value!r}.")

    def _accepted(self) -> str:
        choices = list(self.words)
        if self.number is not None:
            kind = "a whole number" if self.number is int else "a number"
            choices.append(f"{kind} from {self.bounds[0]:.10g} to {self.bounds[1]:.10g}")
        choices += [f"{count} of them" for count in self.counts]
        return " or ".join(choices or ["True", "False"])


def _numbers_in(text: str) -> list[str]:
    """Commas separate the numbers, unless something else does."""
    words = re.split(r",?[\s;]+", text.strip(" ()[]"))
    return words[0].split(",") if len(words) == 1 else [word.replace(",", ".") for word in words]


def option(default: Any, help: str, **accepts: Any) -> Any:
    """Declare a field of a settings dataclass. A default of None makes it optional."""
    return field(default=default, metadata={"option": Option(help, **accepts)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of every job's settings. Values are checked when the object is made."""

    def __post_init__(self) -> None:
        for name, accepts in self.options().items():
            value = getattr(self, name)
            if value is not None or getattr(type(self), name) is not None:
                object.__setattr__(self, name, accepts.checked(name, value))

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {item.name: item.metadata["option"] for item in fields(cls) if "option" in item.metadata}

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Settings from the entries of `values` that name a field; the rest take their defaults."""
        return cls(**{item.name: values[item.name] for item in fields(cls) if item.name in values})
