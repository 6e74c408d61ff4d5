"""Controls that choose nodes and segments. Each writes to the store, and shows it on `refresh`."""

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.base.limits import MAX_CHANNELS
from multispectral.image.roles import ROLES

from ..scene.segments import sceneSegments
from ..scene.store import Channel, Store
from .controls import Choice, Rows, nodeSelector, row

_ROLE_SPELLINGS = {"t1c": "T1c", "tmax": "Tmax"}


class NodePicker:
    def __init__(self, store: Store, key: str, className: str, noneText: str, toolTip: str) -> None:
        self._store, self._key = store, key
        self.widget = nodeSelector(className, noneText, toolTip, lambda node: store.setNode(key, node))

    def refresh(self) -> None:
        self.widget.setCurrentNode(self._store.node(self._key))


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
    """A row for each volume, with its role, and an empty row that adds one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rows = Rows(self._makeRow)
        self.widget = self._rows.widget
        self.selectors: list[slicer.qMRMLNodeComboBox] = []
        self.roles: list[Choice] = []

    def refresh(self) -> None:
        channels = self._store.channels()
        self._rows.show(min(len(channels) + 1, MAX_CHANNELS))
        for index, (selector, roles) in enumerate(zip(self.selectors, self.roles, strict=True)):
            node, role = channels[index] if index < len(channels) else (None, None)
            selector.setCurrentNode(node)
            roles.show(role)
            roles.widget.enabled = node is not None

    def _makeRow(self, index: int) -> "qt.QWidget":
        selector = nodeSelector(
            "vtkMRMLScalarVolumeNode",
            _("Add a volume") if index else _("Select a volume"),
            _("Volumes of the same patient, already aligned. Results lie on the first one's grid."),
            lambda node: self._setVolume(index, node),
        )
        roles = Choice(
            [(None, _("No role")), *((role, _ROLE_SPELLINGS.get(role, role.upper())) for role in ROLES)],
            _("The kind of image, guessed from its name. ADC, MTT, Tmax, PET and CT keep their units."),
            lambda role: self._setRole(index, role),
        )
        self.selectors.append(selector)
        self.roles.append(roles)
        return row(selector, roles.widget)

    def _setVolume(self, index: int, node: "slicer.vtkMRMLScalarVolumeNode | None") -> None:
        channels = self._store.channels()
        if index >= len(channels) or channels[index].node is not node:
            channels[index : index + 1] = [Channel.guessed(node)] if node else []
            self._store.setChannels(channels)

    def _setRole(self, index: int, role: str | None) -> None:
        channels = self._store.channels()
        channels[index] = Channel(channels[index].node, role)
        self._store.setChannels(channels)
