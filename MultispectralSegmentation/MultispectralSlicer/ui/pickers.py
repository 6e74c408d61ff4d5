"""Controls that choose nodes and segments. Each writes to the store, and shows it on `refresh`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.base.limits import MAX_CHANNELS
from multispectral.image.roles import ROLES

from ..scene.segments import sceneSegments
from ..scene.store import Channel, Store
from .controls import Choice, Rows, nodeSelector, row, showNode

_ROLE_SPELLINGS = {"t1c": "T1c", "tmax": "Tmax"}


def roleChoice(chosen: Callable[[str | None], Any]) -> Choice:
    return Choice(
        [(None, _("Other")), *((role, _ROLE_SPELLINGS.get(role, role.upper())) for role in ROLES)],
        _("The kind of image, guessed from its name. ADC, MTT, Tmax, PET and CT keep their units."),
        chosen,
    )


class NodePicker:
    """`choose` stores the user's choice, where that takes more than setting `key`."""

    def __init__(
        self,
        store: Store,
        key: str,
        className: str,
        noneText: str,
        toolTip: str,
        choose: Callable[[Any], None] | None = None,
    ) -> None:
        self._store, self._key = store, key
        self.widget = nodeSelector(className, noneText, toolTip, choose or partial(store.setNode, key))

    def refresh(self) -> None:
        showNode(self.widget, self._store.node(self._key))


class SegmentPicker:
    """One list of every segment in the scene."""

    def __init__(self, store: Store, key: str, noneText: str, toolTip: str) -> None:
        self._store, self._key, self._noneText = store, key, noneText
        self._choice = Choice([], toolTip, lambda choice: store.setSegment(key, choice))
        self.widget = self._choice.widget

    def refresh(self) -> None:
        self._choice.setItems([(None, self._noneText), *sceneSegments()])
        self._choice.show(self._store.segment(self._key))


class ChannelPicker:
    """A row for each volume, with its role, and an empty row that adds one.

    A first volume of another scan brings that scan's last rows, or else the ones that `fill` gives.
    """

    def __init__(
        self, store: Store, fill: Callable[[Any], list[Channel]] = lambda node: [Channel.guessed(node)]
    ) -> None:
        self._store, self._fill = store, fill
        self._rows = Rows(self._makeRow)
        self.widget = self._rows.widget
        self.selectors: list[slicer.qMRMLNodeComboBox] = []
        self.roles: list[Choice] = []

    def refresh(self) -> None:
        channels = self._store.channels()
        self._rows.show(min(len(channels) + 1, MAX_CHANNELS))
        for index, (selector, roles) in enumerate(zip(self.selectors, self.roles, strict=True)):
            node, role = channels[index] if index < len(channels) else (None, None)
            showNode(selector, node)
            roles.show(role)
            roles.widget.enabled = node is not None

    def _makeRow(self, index: int) -> "qt.QWidget":
        selector = nodeSelector(
            "vtkMRMLScalarVolumeNode",
            _("Add a volume") if index else _("Select a volume"),
            _("Volumes of one patient. Results lie on the first one's grid."),
            lambda node: self._setVolume(index, node),
        )
        roles = roleChoice(lambda role: self._setRole(index, role))
        self.selectors.append(selector)
        self.roles.append(roles)
        return row(selector, roles.widget)

    def _setVolume(self, index: int, node: "slicer.vtkMRMLScalarVolumeNode | None") -> None:
        channels = self._store.channels()
        if index < len(channels) and channels[index].node is node:
            return
        with self._store.batch():
            if index == 0 and node is not None:
                self._store.selectScan(node)
                channels = self._store.channels() or self._fill(node)
            known = next((channel for channel in channels if channel.node is node), None)
            if known is None:
                channels[index : index + 1] = [Channel.guessed(node)] if node else []
            else:  # it changes rows, rather than filling two
                channels.remove(known)
                channels.insert(index, known)
            self._store.setChannels(channels)
        self.refresh()

    def _setRole(self, index: int, role: str | None) -> None:
        channels = self._store.channels()
        channels[index] = Channel(channels[index].node, role)
        self._store.setChannels(channels)
