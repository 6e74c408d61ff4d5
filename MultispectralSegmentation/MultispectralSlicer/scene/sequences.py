"""The images that go with the one on view."""

import math

import slicer

from .frame import Frame
from .scans import images, roleOf, sameScan
from .store import Channel

# An image of the first kinds is read together with those of the second.
_READ_WITH = (
    (("t1", "t1c", "t2", "flair"), ("t1", "t1c", "t2", "flair")),
    (("dwi", "adc"), ("dwi", "adc")),
    (("pet",), ("ct",)),
)
# A slab of a few slices would leave most clicks without data.
_LEAST_COVERED = 0.5


def volumesOnView(view: "slicer.vtkMRMLSliceNode | None" = None) -> list["slicer.vtkMRMLScalarVolumeNode"]:
    """The background and then the foreground of a slice view, or else of each."""
    logics = slicer.app.applicationLogic().GetSliceLogics()
    layers = [logic.GetSliceCompositeNode() for logic in logics or () if view in (None, logic.GetSliceNode())]
    ids = [
        id
        for layer in layers
        if layer
        for id in (layer.GetBackgroundVolumeID(), layer.GetForegroundVolumeID())
    ]
    nodes = map(slicer.mrmlScene.GetNodeByID, dict.fromkeys(filter(None, ids)))
    return [node for node in nodes if node and node.IsA("vtkMRMLScalarVolumeNode") and node.GetImageData()]


def withSequences(first: "slicer.vtkMRMLScalarVolumeNode") -> list[Channel]:
    """The volume, and the finest of each other kind from the same scan that is read with it."""
    own = roleOf(first)
    wanted = next((others for kinds, others in _READ_WITH if own in kinds), ())
    candidates = [node for node in images() if roleOf(node) in wanted and sameScan(node, first)]
    candidates.sort(key=lambda node: node.GetImageData().GetNumberOfPoints())
    byRole = {roleOf(node): node for node in candidates if _covers(node, first)}
    return [
        Channel(first, own),
        *(Channel(byRole[role], role) for role in wanted if role in byRole.keys() - {own}),
    ]


def _covers(node: "slicer.vtkMRMLScalarVolumeNode", first: "slicer.vtkMRMLScalarVolumeNode") -> bool:
    grid = Frame(first).grid
    box = grid.box_around(Frame(node).grid)
    return box is not None and math.prod(grid.crop(box).shape) >= _LEAST_COVERED * math.prod(grid.shape)
