"""A module's choices, kept in its parameter node so that they are saved with the scene."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import slicer
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.base.limits import MAX_CHANNELS, check_channels
from multispectral.settings.base import Settings

from .scans import rememberFolders, roleOf, sameScan

S = TypeVar("S", bound=Settings)

FORMAT_VERSION = 2

Volumes = Sequence["slicer.vtkMRMLScalarVolumeNode | tuple[slicer.vtkMRMLScalarVolumeNode, str | None]"]
"""Nodes, whose roles are guessed from their names, or (node, role) pairs."""

AnySegment = tuple["slicer.vtkMRMLSegmentationNode", str]
"""A segmentation node, and the ID or name of one of its segments."""


class Channel(NamedTuple):
    """A volume node and what kind of image it is: one of `multispectral.image.roles.ROLES`, or None."""

    node: "slicer.vtkMRMLScalarVolumeNode"
    role: str | None

    @classmethod
    def guessed(cls, node: "slicer.vtkMRMLScalarVolumeNode") -> "Channel":
        return cls(node, roleOf(node))


def asChannels(volumes: Volumes) -> list[Channel]:
    check_channels(len(volumes))
    if any((item[0] if isinstance(item, tuple) else item) is None for item in volumes):
        raise InputError(_("One of the volumes is None."))
    return [Channel(*item) if isinstance(item, tuple) else Channel.guessed(item) for item in volumes]


class SegmentChoice(NamedTuple):
    node: "slicer.vtkMRMLSegmentationNode"
    segmentId: str

    @classmethod
    def existing(cls, node: "slicer.vtkMRMLSegmentationNode | None", id: str) -> "SegmentChoice | None":
        return cls(node, id) if node and node.GetSegmentation().GetSegment(id) else None

    @property
    def segment(self) -> "slicer.vtkSegment":
        return self.node.GetSegmentation().GetSegment(self.segmentId)

    @property
    def name(self) -> str:
        return self.segment.GetName()


def asSegment(item: AnySegment) -> SegmentChoice:
    node, text = item
    for id in (text, node.GetSegmentation().GetSegmentIdBySegmentName(text)):
        if choice := SegmentChoice.existing(node, id):
            return choice
    raise InputError(_("{name} has no segment {id}.").format(name=node.GetName(), id=text))


class Store:
    """Values are JSON, and nodes are references, which Slicer keeps right when it changes their IDs.

    Every node that is chosen belongs to the scan of the first volume. Each scan has its own, so that none of
    one patient's stays selected for the next, and going back to a scan brings them back.
    """

    def __init__(self, getParameterNode: Callable[[], "slicer.vtkMRMLScriptedModuleNode"]) -> None:
        self.parameterNode = getParameterNode

    def problem(self) -> str:
        """A message if a later release wrote these choices, or else ""."""
        if json.loads(self.parameterNode().GetParameter("FormatVersion") or "0") <= FORMAT_VERSION:
            return ""
        return _("This scene was saved by a later release of the extension. Update the extension to use it.")

    def batch(self) -> AbstractContextManager["slicer.vtkMRMLScriptedModuleNode"]:
        """A context whose changes reach the panel as one."""
        return slicer.util.NodeModify(self.parameterNode())

    def value(self, key: str, default: Any = None) -> Any:
        text = self.parameterNode().GetParameter(self._valueKey(key))
        return json.loads(text) if text else default

    def setValue(self, key: str, value: Any) -> None:
        with self.batch() as node:
            self._stampVersion()
            node.SetParameter(self._valueKey(key), json.dumps(value))

    def node(self, key: str) -> Any:
        return self.parameterNode().GetNodeReference(self._scanKey(key))

    def setNode(self, key: str, node: "slicer.vtkMRMLNode | None") -> None:
        with self.batch() as parameters:
            self._stampVersion()
            parameters.SetNodeReferenceID(self._scanKey(key), node.GetID() if node else None)

    def nodes(self) -> list["slicer.vtkMRMLNode"]:
        """All that are chosen for the present scan."""
        parameters, prefix = self.parameterNode(), _prefix(self.scan)
        roles = map(parameters.GetNthNodeReferenceRole, range(parameters.GetNumberOfNodeReferenceRoles()))
        own = (role for role in roles if "".join(re.findall(r"^Scan\d+\.", role)) == prefix)
        return list(filter(None, map(parameters.GetNodeReference, own)))

    def settings(self, kind: type[S]) -> S:
        return kind.from_dict(self.value(kind.__name__, {}))

    def changeSettings(self, kind: type[Settings], **values: Any) -> None:
        self.setSettings(replace(self.settings(kind), **values))

    def setSettings(self, settings: Settings) -> None:
        self.setValue(type(settings).__name__, settings.to_dict())

    def segment(self, key: str) -> SegmentChoice | None:
        """None if nothing was chosen, or if it has been deleted."""
        return SegmentChoice.existing(self.node(key), _ScanValues(self).value(key, ""))

    def setSegment(self, key: str, choice: SegmentChoice | None) -> None:
        with self.batch():
            self.setNode(key, choice.node if choice else None)
            _ScanValues(self).setValue(key, choice.segmentId if choice else "")

    def channels(self) -> list[Channel]:
        # Each channel has a reference of its own, as deleting a node shifts those that share one.
        roles = _ScanValues(self).value("Roles", [])
        slots = [Channel(self.node(f"Channel{n}"), role) for n, role in enumerate(roles)]
        return [channel for channel in slots if channel.node]

    def setChannels(self, channels: Sequence[Channel]) -> None:
        with self.batch():
            if channels:
                self.selectScan(channels[0].node)
            for slot in range(max(len(channels), len(_ScanValues(self).value("Roles", [])))):
                self.setNode(f"Channel{slot}", channels[slot].node if slot < len(channels) else None)
            _ScanValues(self).setValue("Roles", [channel.role for channel in channels])

    @property
    def scan(self) -> int:
        """The number of the scan whose choices are in use."""
        return int(self.parameterNode().GetParameter("Scan") or 0)

    def selectScan(self, volume: "slicer.vtkMRMLScalarVolumeNode") -> None:
        """Go over to the choices that were made for this volume's scan, which may be none yet."""
        rememberFolders()
        with self.batch() as parameters:
            count = int(parameters.GetParameter("Scans") or 1)
            numbers = (self.scan, *range(count))
            known = (n for n in numbers if (first := self._firstOf(n)) and sameScan(first, volume))
            unused = not (self._firstOf(self.scan) or _ScanValues(self).value("Roles"))
            number = next(known, self.scan if unused else count)
            parameters.SetParameter("Scans", str(max(count, number + 1)))
            parameters.SetParameter("Scan", str(number))
            self.setNode("First", volume)

    def _firstOf(self, scan: int) -> "slicer.vtkMRMLScalarVolumeNode | None":
        """The scan's last first volume or, if that is gone, another of its volumes."""
        keys = ("First", *(f"Channel{slot}" for slot in range(MAX_CHANNELS)))
        return next(
            filter(None, (self.parameterNode().GetNodeReference(_prefix(scan) + k) for k in keys)), None
        )

    def _isShared(self, key: str) -> bool:
        """Whether a value outlives a change of scan."""
        return True

    def _valueKey(self, key: str) -> str:
        return self._storedKey(key) if self._isShared(key) else self._scanKey(key)

    def _scanKey(self, key: str) -> str:
        return _prefix(self.scan) + self._storedKey(key)

    def _storedKey(self, key: str) -> str:
        """A subclass may keep to its own part of the parameter node."""
        return key

    def _stampVersion(self) -> None:
        if not self.problem():
            self.parameterNode().SetParameter("FormatVersion", str(FORMAT_VERSION))


class _ScanValues(Store):
    """The values that go with another store's nodes, and so with a scan."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.parameterNode)
        self._store = store

    def _valueKey(self, key: str) -> str:
        return self._store._scanKey(key)


def _prefix(scan: int) -> str:
    """The first scan has none, so that scenes of version 1, which knew one scan, open as they are."""
    return f"Scan{scan}." if scan else ""
