"""The segmentations that this module makes."""

import slicer

from MultispectralSlicer.scene.frame import nodeGrid
from MultispectralSlicer.scene.scans import drawnOn
from MultispectralSlicer.scene.segments import ownGrid
from MultispectralSlicer.scene.volumes import addNode

_FILL_OPACITY = 0.1
_OURS = "SeedTumorDetect.Lesions"


def addOutlineNode(name: str) -> "slicer.vtkMRMLSegmentationNode":
    """A segmentation that is drawn as outlines, so that the image can be judged through it."""
    node = addNode("vtkMRMLSegmentationNode", name)
    node.SetAttribute(_OURS, "1")
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(_FILL_OPACITY)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    return node


def isOurs(node: "slicer.vtkMRMLNode") -> bool:
    return bool(node.GetAttribute(_OURS))


def takeAlong(volume: "slicer.vtkMRMLScalarVolumeNode") -> None:
    """Give our segmentations of a volume its transform.

    Not once that is hardened into the volume: they are then in the right place under the old one.
    """
    for node in filter(isOurs, slicer.util.getNodesByClass("vtkMRMLSegmentationNode")):
        if drawnOn(node) is volume and node.GetTransformNodeID() != volume.GetTransformNodeID():
            grid = ownGrid(node)
            if (
                grid is not None
                and volume.GetImageData()
                and grid.canonical().same_as(nodeGrid(volume).canonical())
            ):
                node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
