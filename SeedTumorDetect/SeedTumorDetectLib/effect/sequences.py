"""The source volume's kind, and the patient's other images that are read with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from multispectral.base.limits import MAX_CHANNELS
from MultispectralSlicer.scene.scans import identityOf, images, samePatient
from MultispectralSlicer.scene.sequences import withSequences
from MultispectralSlicer.scene.store import Channel, Store
from MultispectralSlicer.ui.controls import Choice, Rows, checkBox, row
from MultispectralSlicer.ui.pickers import roleChoice


class SequencePicker:
    """A row for each of the patient's images. Until the user chooses, those of the source's scan are ticked.

    `usual` holds the rows of Seed Tumor Detect, which are taken over if the source is among them.
    """

    def __init__(
        self, store: Store, usual: Store, source: Callable[[], Any], changed: Callable[[], None]
    ) -> None:
        self._store, self._usual, self._source, self._changed = store, usual, source, changed
        self._offered: list[slicer.vtkMRMLScalarVolumeNode] = []
        self._rows = Rows(self._makeRow)
        self.widget = self._rows.widget
        self.checks: list[qt.QCheckBox] = []
        self.roles: list[Choice] = []

    def channels(self) -> list[Channel]:
        source = self._source()
        if source is None or source.GetImageData() is None:
            return []
        for store in (self._store, self._usual):
            if any(channel.node is source for channel in store.channels()):
                return sorted(store.channels(), key=lambda channel: channel.node is not source)
        return withSequences(source)

    def refresh(self) -> None:
        channels = dict(self.channels())
        source = next(iter(channels), None)
        others = [node for node in images() if source and node is not source]
        self._offered = [source] * bool(source) + [
            node for node in others if node in channels or _mayGoWith(node, source)
        ]
        self._rows.show(len(self._offered))
        for node, check, roles in zip(self._offered, self.checks, self.roles, strict=False):
            check.text = node.GetName().replace("&", "&&")  # one would mark a shortcut
            check.checked, check.enabled = node in channels, node is not source
            roles.show(channels.get(node))
            roles.widget.visible = node in channels

    def _makeRow(self, index: int) -> "qt.QWidget":
        check = checkBox(
            "", _("Read this image too. The source volume is always read."), partial(self._tick, index)
        )
        # Or a long name would widen the module panel.
        check.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.checks.append(check)
        self.roles.append(roleChoice(partial(self._setRole, index)))
        made = row(check, self.roles[-1].widget)
        made.layout().setStretch(0, 1)
        return made

    def _tick(self, index: int, ticked: bool) -> None:
        node = self._offered[index]
        others = [channel for channel in self.channels() if channel.node is not node]
        self._set([*others, Channel.guessed(node)] if ticked else others)

    def _setRole(self, index: int, role: str | None) -> None:
        node = self._offered[index]
        self._set([Channel(node, role) if channel.node is node else channel for channel in self.channels()])

    def _set(self, channels: list[Channel]) -> None:
        self._store.setChannels(channels[:MAX_CHANNELS])
        self._changed()


def _mayGoWith(node: "slicer.vtkMRMLScalarVolumeNode", source: "slicer.vtkMRMLScalarVolumeNode") -> bool:
    """Only the user can tell whose a file without a patient is."""
    return samePatient(node, source) or not (identityOf(node).patient and identityOf(source).patient)
