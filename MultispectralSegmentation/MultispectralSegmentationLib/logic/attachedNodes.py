"""Nodes that are made from another node's result, and are made again with it."""

from collections.abc import Collection
from typing import NamedTuple

import slicer
import vtk

from multispectral.base.tables import Table
from multispectral.image.volume import Volume
from MultispectralSlicer.scene.edits import Foreseen, edited, stamp
from MultispectralSlicer.scene.frame import Frame, imageArray
from MultispectralSlicer.scene.tables import writeTable
from MultispectralSlicer.scene.volumes import addNode, imageOf, writeVolume

SCALAR = "vtkMRMLScalarVolumeNode"
LABELMAP = "vtkMRMLLabelMapVolumeNode"
TABLE = "vtkMRMLTableNode"

_REFERENCE = "MultispectralCompanion"
_KEY = "Multispectral.Key"
_WRITTEN = "Multispectral.Written"


class Staged(NamedTuple):
    """A volume with the work of writing it done beforehand. It serves once."""

    volume: Volume
    image: vtk.vtkImageData
    foreseen: Foreseen

    @classmethod
    def of(cls, volume: Volume) -> "Staged":
        image = imageOf(volume)
        stored = Volume(imageArray(image), volume.grid)
        return cls(stored, image, Foreseen.of(stored, volume.grid))


class AttachedNodes:
    """The nodes that `owner` refers to, each known by its class and a key, and named `prefix` and key."""

    def __init__(self, owner: "slicer.vtkMRMLNode", prefix: str) -> None:
        self._owner, self._prefix = owner, prefix
        self._obtained: list[slicer.vtkMRMLNode] = []

    def nodes(self, className: str) -> dict[str, "slicer.vtkMRMLNode"]:
        return {
            node.GetAttribute(_KEY): node
            for node in self._references().values()
            if node.GetClassName() == className
        }

    def obtain(self, className: str, key: str) -> "slicer.vtkMRMLNode":
        node = self.nodes(className).get(key)
        if node is None:
            folder = self._folder()
            node = addNode(className, f"{self._prefix} {key}")
            node.SetAttribute(_KEY, key)
            node.SetHideFromEditors(False)  # the Save dialog leaves hidden nodes out
            self._owner.AddNodeReferenceID(_REFERENCE, node.GetID())
            slicer.mrmlScene.GetSubjectHierarchyNode().CreateItem(folder, node)
        self._obtained.append(node)
        return node

    def writeVolume(
        self, key: str, staged: Staged, frame: Frame, className: str = SCALAR
    ) -> "slicer.vtkMRMLNode":
        node = self.obtain(className, key)
        writeVolume(staged.volume, node, frame, staged.image)
        node.SetAttribute(_WRITTEN, stamp(node, staged.foreseen))
        return node

    def writeTable(self, table: Table) -> "slicer.vtkMRMLTableNode":
        node = self.obtain(TABLE, table.title)
        writeTable(table, node)
        return node

    def releaseEdited(self, inputs: Collection["slicer.vtkMRMLNode"]) -> None:
        """Leave to the user the volumes that they renamed, changed or now use as inputs."""
        for index, node in reversed(self._references().items()):
            if node.IsA(SCALAR) and (node in inputs or edited(node, node.GetAttribute(_WRITTEN))):
                self._owner.RemoveNthNodeReferenceID(_REFERENCE, index)

    def removeStale(self) -> None:
        """Delete what was not obtained through this object: it describes an earlier result."""
        hierarchy, folder = slicer.mrmlScene.GetSubjectHierarchyNode(), self._existingFolder()
        for node in self._references().values():
            if node not in self._obtained:
                slicer.mrmlScene.RemoveNode(node)
        if folder and not hierarchy.GetNumberOfItemChildren(folder):
            hierarchy.RemoveItem(folder)

    def _references(self) -> dict[int, "slicer.vtkMRMLNode"]:
        indices = range(self._owner.GetNumberOfNodeReferences(_REFERENCE))
        nodes = {index: self._owner.GetNthNodeReference(_REFERENCE, index) for index in indices}
        return {index: node for index, node in nodes.items() if node and node.GetScene()}

    def _existingFolder(self) -> int | None:
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        items = filter(None, map(hierarchy.GetItemByDataNode, self._references().values()))
        folders = map(hierarchy.GetItemParent, items)
        return next((folder for folder in folders if hierarchy.HasItemAttribute(folder, _KEY)), None)

    def _folder(self) -> int:
        """One folder in the Data module keeps the many tables and plots out of the way."""
        hierarchy, folder = slicer.mrmlScene.GetSubjectHierarchyNode(), self._existingFolder()
        if folder is None:
            folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), f"{self._prefix} details")
            hierarchy.SetItemAttribute(folder, _KEY, "details")
            hierarchy.SetItemExpanded(folder, False)
        return folder
