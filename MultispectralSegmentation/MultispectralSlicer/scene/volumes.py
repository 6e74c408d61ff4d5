"""Volume nodes as the core's volumes, and back."""

from dataclasses import replace

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.image.volume import Volume

from .frame import Frame, fillImage, imageArray, movedVolume, nodeGrid, placedIdentity
from .scans import MADE_FROM


def readVolume(
    node: "slicer.vtkMRMLScalarVolumeNode", frame: Frame | None, role: str | None = None
) -> Volume:
    """A copy of the voxels, so that a background job is safe from changes to the scene.

    Without a frame, all of it lies in world coordinates, however far from any other volume.
    """
    grid = nodeGrid(node)
    voxels = imageArray(node.GetImageData())
    if voxels.ndim > 3:
        colors = voxels[..., : 1 if voxels.shape[3] == 2 else 3]  # without the alpha of a picture
        if voxels.shape[3] > 4 or (colors != colors[..., :1]).any():
            problem = _("{name} has several values in each voxel. Split it with Vector to Scalar Volume.")
            raise InputError(problem.format(name=node.GetName()))
        voxels = voxels[..., 0]
    own, smooth = Volume(voxels.copy(), grid), not node.IsA("vtkMRMLLabelMapVolumeNode")
    placed = frame.fromNode(own, node, smooth) if frame else movedVolume(own, node, None, smooth)
    return replace(
        placed, name=node.GetName(), role=role, source=node.GetName(), identity=placedIdentity(node)
    )


def writeVolume(volume: Volume, node: "slicer.vtkMRMLScalarVolumeNode", frame: Frame | None = None) -> None:
    """Replace a node's voxels and geometry. Without a frame, the volume is in the node's own coordinates."""
    if frame is not None:
        frame.adopt(node)
        node.SetNodeReferenceID(MADE_FROM, frame.reference.GetID())
        volume = frame.toNode(volume, node)
    image = vtk.vtkImageData()
    # Slicer cannot draw 64-bit integers.
    fillImage(image, volume.array.astype(np.int32) if volume.array.dtype == np.int64 else volume.array)
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.grid.ijk_to_ras))
        node.SetAndObserveImageData(image)
    node.CreateDefaultDisplayNodes()


def addNode(className: str, name: str) -> "slicer.vtkMRMLNode":
    """A new node. Its name gets a number only if the scene already has it."""
    scene = slicer.mrmlScene
    return scene.AddNewNodeByClass(
        className, scene.GenerateUniqueName(name) if scene.GetFirstNodeByName(name) else name
    )
