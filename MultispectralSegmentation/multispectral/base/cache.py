"""Results that are kept for as long as what they came from stays the same."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache:
    """One value for each key, made again when the state of what it came from differs."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Any, Any]] = {}

    def get(self, key: Hashable, state: Any, make: Callable[[], T]) -> T:
        if key not in self._entries or self._entries[key][0] != state:
            self._entries[key] = state, make()
        return self._entries[key][1]

    def clear(self) -> None:
        self._entries.clear()
