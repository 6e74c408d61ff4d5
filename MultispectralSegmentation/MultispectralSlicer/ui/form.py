"""Controls for a job's settings, built from the dataclass that declares them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import qt
from slicer.i18n import tr as _

from multispectral.settings.base import Option, Settings

from ..scene.store import Store
from .controls import Choice, checkBox, row, showNumber, spinBox

_LARGEST_INT = 2**31 - 1
_NUMBER = object()


class SettingsForm:
    """A row for each setting in `labels`, shown only while the chosen method uses it.

    `words` gives the text of choices such as "kmeans". `attempt` runs an edit and shows a refusal.
    """

    def __init__(
        self,
        store: Store,
        kind: type[Settings],
        labels: Mapping[str, str],
        attempt: Callable[[Callable[[], None]], None],
        words: Mapping[str, str] | None = None,
    ) -> None:
        self._store, self._kind, self._attempt = store, kind, attempt
        self.fields = {
            name: Field(kind.options()[name], getattr(kind, name), words or {}, self._setter(name))
            for name in labels
        }
        self._labels = {name: qt.QLabel(text) for name, text in labels.items()}

    @cached_property
    def widget(self) -> "qt.QWidget":
        """The rows in a widget of their own. Unlike a form of Qt 5, it closes up around hidden ones."""
        holder = qt.QWidget()
        layout = qt.QGridLayout(holder)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setColumnStretch(1, 1)
        for line, (name, field) in enumerate(self.fields.items()):
            layout.addWidget(self._labels[name], line, 0)
            layout.addWidget(field.widget, line, 1)
        return holder

    def addTo(self, layout: "qt.QFormLayout") -> None:
        """Or else, the rows in line with those of a form."""
        for name, field in self.fields.items():
            layout.addRow(self._labels[name], field.widget)

    def refresh(self, shown: bool = True, hidden: Sequence[str] = ()) -> None:
        settings = self._store.settings(self._kind)
        for name, field in self.fields.items():
            used = not field.option.methods or getattr(settings, "method", None) in field.option.methods
            field.widget.visible = self._labels[name].visible = shown and used and name not in hidden
            field.show(getattr(settings, name))

    def _setter(self, name: str) -> Callable[[Any], None]:
        def store(value: Any) -> None:
            self._attempt(lambda: self._store.changeSettings(self._kind, **{name: value}))
            self.fields[name].show(getattr(self._store.settings(self._kind), name))

        return store


class Field:
    """The controls of one setting. Those that it does not need are None."""

    def __init__(
        self, option: Option, default: Any, words: Mapping[str, str], changed: Callable[[Any], None]
    ) -> None:
        self.option, self._changed = option, changed
        toolTip = f"{option.help[0].upper()}{option.help[1:]}."
        items: list[tuple[Any, str]] = [(None, _("Automatic"))] if default is None else []
        items += [(word, words.get(word, word.capitalize())) for word in option.words]
        if items and option.number:
            items.append((_NUMBER, _("Set to")))
        self.choice = Choice(items, toolTip, self._choose) if items else None
        self.number = self._spinBox(toolTip, default) if option.number else None
        self.check = checkBox("", toolTip, changed) if option.is_flag else None
        self.text = self._lineEdit(toolTip) if option.many else None
        parts = (self.choice and self.choice.widget, self.number, self.check, self.text)
        self.widget = row(*(part for part in parts if part is not None))

    def show(self, value: Any) -> None:
        isNumber = isinstance(value, int | float)
        if self.choice is not None:
            self.choice.show(_NUMBER if isNumber else value)
        if self.number is not None:
            self.number.enabled = isNumber
            if isNumber:
                showNumber(self.number, min(value, self.number.maximum))
        if self.check is not None:
            self.check.checked = value
        if self.text is not None and not self.text.modified:
            self.text.text = ", ".join(value)

    def _choose(self, value: Any) -> None:
        self._changed(self.number.value if self.number is not None and value is _NUMBER else value)

    def _spinBox(self, toolTip: str, default: Any) -> "qt.QAbstractSpinBox":
        low, high = (min(max(bound, -_LARGEST_INT), _LARGEST_INT) for bound in self.option.bounds)
        decimals = 0 if self.option.number is int else 3 if high <= 1 else 2
        box = spinBox((low, high), toolTip, self._changed, decimals)
        if self.option.number is not int:
            box.singleStep = min(10 ** math.floor(math.log10((high - low) / 5)), 1)
        showNumber(box, default if isinstance(default, int | float) else (low + high) / 2)
        return box

    def _lineEdit(self, toolTip: str) -> "qt.QLineEdit":
        edit = qt.QLineEdit()
        edit.toolTip = toolTip

        def finished() -> None:
            edit.modified = False
            self._changed(edit.text)

        edit.connect("editingFinished()", finished)
        return edit
